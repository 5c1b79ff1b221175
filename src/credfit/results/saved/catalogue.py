"""A Catalogue in a file. Its draws go in and out a block at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import at_most, evenly
from credfit.engine.bulk.dealing import CHAINS
from credfit.files.saved.archive import Archive, OnDisk, printable
from credfit.files.saved.netcdf import Pieces
from credfit.files.saved.survey import describe_survey, rebuild_survey
from credfit.files.saved.unsaved import arguments_of, unsaved_derivation
from credfit.files.shelves import Shelf
from credfit.problem.survey import Survey
from credfit.results.catalogue import Catalogue
from credfit.results.many.column import Column
from credfit.results.many.plan import Plan
from credfit.results.many.rows import FIGURES, STATISTICS
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.probe import PROBES, probe, verify_survey
from credfit.results.saved.problem import place_data

_PROBED_SOURCES = 3
_MOST_READ_AT_ONCE = 2**28  # bytes of draws; more stay in the file until they are wanted


def steps(cat: Catalogue) -> dict[str, Callable[[], Any]]:
    def probed(source: int) -> dict[str, Any]:
        draws = cat._draws_of(source, cat._plan.names)
        return probe(cat._survey.likelihood_of(source), draws[:, evenly(draws.shape[1], PROBES)])

    def probes() -> dict[int, Any]:
        good = np.flatnonzero(cat.converged)
        chosen = good[at_most(len(good), _PROBED_SOURCES)]
        return {source: probed(source) for source in chosen.tolist()}

    return {"the test of its model": lambda: cat._recall("probes", probes)}


def describe(cat: Catalogue, archive: Archive) -> dict[str, Any]:
    described = describe_columns(cat, archive, "posterior", "summary")
    survey = describe_survey(cat._survey)
    place_data(archive, survey["data"] | cat._survey.constants, leading=["source"])
    return described | {"survey": survey, "ids": cat._ids}


def describe_columns(cat: Catalogue, archive: Archive, draws: str, table: str) -> dict[str, Any]:
    """All that was found for each source. ``draws`` and ``table`` name the groups."""
    plan, ids = cat._plan, cat.ids
    if ids.dtype.kind == "U":
        ids = np.array([printable(each) for each in ids.tolist()])
    shape = CHAINS, plan.draws // CHAINS, len(cat)
    for dim, labels in {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}.items():
        archive.place(draws, dim, [dim], labels)
    for group in (draws, table):
        archive.place(group, archive.name(group, "source"), ["source"], ids)

    def pieces(name: str) -> Iterator[Any]:
        for piece in cat._pieces(name, np.ones(len(cat), dtype=bool)):
            yield piece.T.reshape(*shape[:2], -1)

    def placed(prefix: str, names: tuple[str, ...], numbers: Any) -> dict[str, Any]:
        pairs = zip(names, numbers.T, strict=True)
        return {key: archive.place(table, prefix + key, ["source"], own) for key, own in pairs}

    columns = {}
    for name, own in cat._columns.items():
        values = Pieces(shape, plan.block_size, partial(pieces, name))
        columns[name] = {
            "draws": archive.place(draws, name, ["chain", "draw", "source"], values, own.unit),
            "statistics": placed(f"{name}_", STATISTICS, own.statistics),
            "unit": own.unit,
            "function": own.function and arguments_of(own.function),
        }
    archive.place(table, "converged", ["source"], cat.converged)
    texts = {text: index for index, text in enumerate(dict.fromkeys(cat.problems.tolist()))}
    return {
        "plan": plan._asdict(),
        "columns": columns,
        "figures": placed("", FIGURES, cat._figures),
        "problems": {"texts": list(texts), "of_source": np.array([*map(texts.get, cat.problems)])},
        "notes": cat.notes,
    }


def rebuild(
    saved: Mapping[str, Any], code: Code, recalled: dict[str, Any], verbs: Verbs
) -> Catalogue:
    return Catalogue(**shared_fields(saved, code, recalled, verbs), **rebuild_columns(saved))


def shared_fields(
    saved: Mapping[str, Any], code: Code, recalled: dict[str, Any], verbs: Verbs
) -> dict[str, Any]:
    return {
        "_ids": saved["ids"],
        "_survey": _survey(saved["survey"], code, recalled),
        "_replay": verbs.replay,
        "_recalled": recalled,
        "_has_model": code.model is not None,
    }


def _survey(saved: Mapping[str, Any], code: Code, recalled: Mapping[str, Any]) -> Survey:
    model, arguments = code.function(saved["arguments"]), code.data(saved["data"])
    priors = code.all_priors(saved["priors"], saved["own_priors"])
    survey = rebuild_survey(saved, model, arguments, priors)
    if code.model is not None:
        verify_survey(survey, recalled)
    return survey


def rebuild_columns(saved: Mapping[str, Any]) -> dict[str, Any]:
    plan, problems = Plan(**saved["plan"]), saved["problems"]
    count, described = len(problems["of_source"]), saved["columns"]
    shelf: Shelf = _InFile({name: own["draws"] for name, own in described.items()}, plan)
    if 8 * count * plan.draws * len(described) <= _MOST_READ_AT_ONCE:
        in_file, shelf = shelf, Shelf()
        for block in range(len(plan.blocks(count))):
            shelf.put(block, {name: in_file.get(block, name) for name in described})

    def table(placed: Mapping[str, Any], names: tuple[str, ...]) -> Any:
        return np.column_stack([placed[name].read() for name in names])

    columns = {
        name: Column(
            shelf,
            name,
            table(own["statistics"], STATISTICS),
            own["unit"],
            None if own["function"] is None else unsaved_derivation(name, own["function"]),
        )
        for name, own in described.items()
    }
    texts = np.array(problems["texts"], dtype=object)[problems["of_source"]]
    figures = table(saved["figures"], FIGURES)
    found = {"problems": texts, "_figures": figures, "_columns": columns}
    return found | {"_plan": plan, "notes": saved["notes"]}


class _InFile(Shelf):
    def __init__(self, draws: Mapping[str, OnDisk], plan: Plan) -> None:
        self._draws, self._plan = draws, plan

    def get(self, block: int, name: str) -> Any:
        size = self._plan.block_size
        chains = self._draws[name].read(slice(block * size, (block + 1) * size))
        return chains.reshape(self._plan.draws, -1).T.copy()
