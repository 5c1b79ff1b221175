"""``cf.fit_many``."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from credfit.engine.monitor import CutShort
from credfit.errors import ConvergenceWarning, InputError
from credfit.files.blocks import Folder, Shelf, shelf_for
from credfit.fitting.block import BlockJob
from credfit.fitting.options import Options, Seed, checked_options
from credfit.fitting.plan import plan_for
from credfit.fitting.replay import replay
from credfit.problem.dataset import Dataset
from credfit.problem.survey import Survey, as_survey
from credfit.results.catalogue import Catalogue
from credfit.results.plan import Plan
from credfit.results.rows import CUT_SHORT, Rows
from credfit.running.blocks import Blocks, Failure, Job, check_executor
from credfit.running.watch import SourceWatch
from credfit.running.workers import keep_temporaries_in_memory

if TYPE_CHECKING:
    from concurrent.futures import Executor

_PARTS = 8  # of a block that crashes its worker


class _Piece(NamedTuple):
    block: int
    part: range | None = None  # of its sources, if not all


def fit_many(
    model: Callable[..., Any],
    x: Any,
    y: Any = None,
    errors: Any = None,
    *,
    priors: Mapping[Any, Any] | None = None,
    constants: Mapping[str, Any] | None = None,
    ids: Any = None,
    ess: int = 400,
    executor: "Executor | None" = None,
    store: str | os.PathLike[str] | None = None,
    seed: Seed = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
    workers: int | None = None,
) -> Catalogue:
    """Fit one model to every source of a catalogue, each independently of the others.

    Args:
        x: The predictors that all sources share, or ``credfit.PerSource(x)``; or a ``Dataset``
            in place of ``x, y, errors``.
        y: The sources are on its first axis. NaN or a mask marks a missing point.
        errors: As in ``fit``. An array has the shape of y, or of one source.
        priors: As in ``fit``. ``credfit.PerSource`` gives each source its own.
        constants: By name, an argument of the model that is known for each source.
        ids: A name or number for each source, which labels its row; by default, the index of
            a y that is a DataFrame.
        ess: The smallest effective sample size wanted for each source.
        executor: Any ``concurrent.futures`` executor, or a Dask client, in place of local cores.
        store: A folder that keeps each finished block. The same call goes on from it.
        max_seconds: Return after this long, with the unfinished sources marked.
        workers: Local processes; all cores by default. The results do not depend on it.

    Raises:
        InputError: The data, priors, model or store cannot be used for any source.
    """
    options = checked_options("auto", ess, seed, max_seconds, progress, workers)
    check_executor(executor)
    survey = as_survey(model, x, y, errors, priors, constants)
    survey.check_data()
    ids = checked_ids(row_labels(x, y) if ids is None else ids, len(survey))
    shelf: Shelf
    if store is None:
        plan = plan_for(survey, options)
        shelf = shelf_for(plan.bytes_for(len(survey)))
    else:
        from credfit.fitting.resume import resume

        plan, shelf = resume(store, survey, ids, options, seed is not None)
    catalogue = fit_blocks(survey, plan, shelf, ids, options, executor)
    if unfinished := np.count_nonzero(catalogue._unfinished):
        advice = "" if store is None else "; the same call goes on from the store"
        reason = catalogue.problems[catalogue._unfinished][0]
        message = f"{unfinished} of {len(survey)} sources are unfinished: {reason}{advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return catalogue


def fit_blocks(
    survey: Survey, plan: Plan, shelf: Shelf, ids: Any, options: Options, executor: Any
) -> Catalogue:
    """Fit the blocks that the shelf lacks."""
    keep_temporaries_in_memory()
    count, size = len(survey), plan.block_size
    rows, missing = shelved_rows(shelf, plan, count)

    def job_of(piece: _Piece) -> Job[dict[str, Any]]:
        block, part = piece
        own = survey.take(np.arange(block * size, min(count, (block + 1) * size)))
        return BlockJob(own, plan.names, plan.circles, plan.ess, plan.seed, block, part).run

    def sources_of(piece: _Piece) -> range:
        return piece.part or range(min(size, count - piece.block * size))

    def split(piece: _Piece) -> list[_Piece]:
        own = sources_of(piece)
        step = -(-len(own) // _PARTS)
        parts = [_Piece(piece.block, own[i : i + step]) for i in range(0, len(own), step)]
        return parts if len(own) > 1 else []

    left = int(np.count_nonzero(rows.problems == CUT_SHORT))
    if isinstance(shelf, Folder):
        shelf.check_room(plan.bytes_for(left))
    watch = SourceWatch(options.max_seconds, options.progress, count, count - left)
    blocks = Blocks(job_of, split, watch, options.workers, executor)
    run = blocks.run([_Piece(block) for block in missing])
    with suppress(CutShort, KeyboardInterrupt), closing(watch), closing(run):
        for piece, arrays in run:
            if isinstance(arrays, Failure) or piece.part:
                length = len(sources_of(_Piece(piece.block)))
                arrays = _merged(shelf, plan, piece.block, length, sources_of(piece), arrays)
            is_whole = not np.char.startswith(arrays["problems"], CUT_SHORT).any()
            (shelf.put if is_whole else shelf.hold)(piece.block, arrays)
            rows.fill(piece.block * size, arrays)
            watch.finish(len(sources_of(piece)))
    return Catalogue.of(survey, plan, shelf, rows, ids, replay)


def _merged(
    shelf: Shelf, plan: Plan, block: int, length: int, part: range, found: Any
) -> dict[str, Any]:
    """What the shelf holds of a block, with what has come of one more part."""
    whole = Rows(length, len(plan.names)).arrays()
    for row in range(len(plan.names)):
        whole[f"draws_{row}"] = np.broadcast_to(np.nan, (length, plan.draws))  # takes no memory
    if shelf.get(block, "problems") is not None:
        whole = {name: shelf.get(block, name) for name in whole}
    problems = whole["problems"].astype(object)
    if isinstance(found, Failure):
        problems[part] = found.reason if found.is_crash else f"{CUT_SHORT}: {found.reason}"
    else:
        whole = {name: np.array(array) for name, array in whole.items()}
        for name, array in (whole | {"problems": problems}).items():
            array[part] = found[name][part]
    return whole | {"problems": problems.astype(str)}


def shelved_rows(shelf: Shelf, plan: Plan, count: int) -> tuple[Rows, list[int]]:
    """What the shelf has, and the blocks that it lacks."""
    rows, missing = Rows(count, len(plan.names)), []
    for block, first in enumerate(range(0, count, plan.block_size)):
        if shelf.get(block, "figures") is None:
            missing.append(block)
        else:
            names = "statistics", "figures", "problems"
            rows.fill(first, {name: shelf.get(block, name) for name in names})
    return rows, missing


def row_labels(x: Any, y: Any) -> Any:
    """A pandas index, so that the summary lines up with the user's own table."""
    y = x.given["y"] if isinstance(x, Dataset) else y
    return y.index if hasattr(y, "isna") and hasattr(y, "index") and y.index.nlevels == 1 else None


def checked_ids(ids: Any, count: int) -> Any:
    """Whole numbers or text; None where the sources go by their positions."""
    if ids is None:
        return None
    ids = np.array(ids)
    if ids.dtype == object and all(isinstance(each, int) for each in ids.flat):
        ids = np.array(ids.tolist())
    if ids.dtype.kind == "f" and (np.abs(ids) < 2**53).all() and not (ids % 1).any():
        ids = ids.astype(np.int64)  # as numpy.loadtxt leaves them
    if ids.shape != (count,):
        raise InputError(f"ids has shape {ids.shape}, but there are {count} sources")
    return ids if ids.dtype.kind in "iu" else ids.astype(str)
