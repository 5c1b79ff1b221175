"""Writing up a Catalogue."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.checks.goodness import verdicts
from credfit.notation import tex_range, tex_text
from credfit.report.content import Picture, Summary, Table, status
from credfit.report.latex import tabular, unit_cell
from credfit.results.formatting import labelled, note_lines, with_error
from credfit.results.many.text import overview, poor_fits, verdict_lines
from credfit.results.showing.options import Labels, Names, variables
from credfit.results.showing.writer import (
    Writer,
    as_percent,
    axis_labels,
    first_of,
    name_cell,
    origin_recipe,
    picture,
)

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue

_MOST_ROWS, _MOST_LATEX_ROWS = 200, 40
MOST_PAIRS, _MOST_ACROSS = 3, 4


class CatalogueWriter(Writer):
    title = "Catalogue report"

    def __init__(self, catalogue: "Catalogue") -> None:
        self._catalogue = catalogue

    def summary(self) -> Summary:
        catalogue = self._catalogue
        verdict, *remarks = verdict_lines(catalogue)
        converged, (poor, by_chance) = catalogue.converged, poor_fits(catalogue)
        is_poor = poor > by_chance + 3 * np.sqrt(by_chance) + 0.5
        if is_poor:
            remarks.append("That is more poor fits than chance explains: check model and errors.")
        return Summary(
            status(is_bad=not converged.any(), is_doubtful=is_poor or not converged.all()),
            verdict,
            remarks,
            [Table("", overview(catalogue))] if converged.any() else [],
            note_lines(catalogue.notes),
        )

    def appendix(self) -> list[Table]:
        catalogue = self._catalogue
        count, units = min(len(catalogue), _MOST_ROWS), catalogue.units
        judged = verdicts(catalogue.p_value[:count])
        rows = [["source", *(labelled(name, units.get(name)) for name in catalogue.names), "fit"]]
        for row, source in enumerate(catalogue.ids[:count]):
            numbers = (column.statistics[row, :2] for column in catalogue._columns.values())
            cells = [with_error(mean, sd) for mean, sd in numbers]
            if problem := catalogue.problems[row]:
                cells = [""] * len(cells)
            rows.append([str(source), *cells, problem or str(judged[row])])
        caption = "Each source's mean and standard deviation."
        if count < len(catalogue):
            caption += f" These are the first {count} of {len(catalogue)}."
        return [Table(caption, rows)]

    def latex(self, names: Names, level: float, labels: Labels) -> str:
        catalogue = self._catalogue
        shown, summary = variables(catalogue, names, labels), catalogue.summary(level)
        columns = [
            summary[[f"{each.name}_{end}" for end in ("low", "median", "high")]].to_numpy().tolist()
            for each in shown
        ]
        rows = [
            [tex_text(str(source)), *(f"${tex_range(*ends)}$" if is_good else "--" for ends in row)]
            for source, is_good, *row in zip(
                catalogue.ids, catalogue.converged, *columns, strict=True
            )
        ]
        headers = (
            ["Source", *map(name_cell, shown)],
            ["", *(unit_cell(each.unit) for each in shown)],
        )
        remarks = [f"Medians and central {as_percent(level)} credible ranges."]
        return tabular(
            headers, rows, remarks + ["--: no result."] * (not catalogue.converged.all())
        )

    def short_latex(self) -> str:
        return super().short_latex() if len(self._catalogue) <= _MOST_LATEX_ROWS else ""

    def pictures(self, labels: Mapping[str, str]) -> Iterator[Picture]:
        catalogue = self._catalogue
        if not catalogue.converged.any():
            return
        plot, (names, rest) = catalogue.plot, first_of(catalogue.names)
        yield picture("The sources", "Those that converged." + rest, plot.sources, names)
        yield from self._sample_pictures()
        if catalogue._has_model:
            yield from self._examples(labels)
        if not np.isnan(catalogue.p_value).all():
            caption = "A heap at 0 means poor fits, and one at 1 means errors that are too large."
            yield picture("Goodness of fit", caption, plot.goodness_of_fit)

    def _examples(self, labels: Mapping[str, str]) -> Iterator[Picture]:
        catalogue = self._catalogue
        rows = np.flatnonzero(catalogue.converged)
        rows = rows[catalogue.p_value[rows].argsort(kind="stable")]
        chosen = {int(rows[len(rows) // 2]): "A typical fit"}
        if not np.isnan(catalogue.p_value[rows[0]]):
            chosen.setdefault(int(rows[0]), "The poorest fit")
        for row, heading in chosen.items():
            plot, caption = catalogue.source(row).plot.fit, f"Source {catalogue.ids[row]}."
            yield picture(heading, caption, plot, **axis_labels(labels))

    def _sample_pictures(self) -> Iterator[Picture]:
        for x, y in islice(combinations(self._catalogue.names, 2), MOST_PAIRS):
            caption = "A trend along the ellipses' long axes may come from the errors alone."
            yield picture(f"{y} against {x}", caption, self._catalogue.plot.ellipses, x, y)
        if self._catalogue.converged.sum() > 1:
            names, rest = first_of(self._catalogue.names, _MOST_ACROSS)
            caption = "Noise inflates these spreads; a population fit removes that bias."
            yield picture("Across the sample", caption + rest, self._across, names)

    def _across(self, names: tuple[str, ...], fig: Any) -> None:
        from credfit.plots.canvas import Place

        catalogue = self._catalogue
        axes = iter(Place(fig=fig).panels(2 * len(names), (4.0, 2.4), columns=2))
        for name in names:
            for statistic in ("mean", "sd"):
                catalogue.plot.across(statistic, name, where=catalogue.converged, ax=next(axes))

    def recipe(self) -> list[tuple[str, str]]:
        catalogue = self._catalogue
        data = f"{len(catalogue)} sources, {catalogue._survey.data.counts.sum()} points in all"
        run = f"seed={catalogue.seed}", f"ess={catalogue._plan.ess}"
        return [("Data", data), *origin_recipe(catalogue._origin, *run)]
