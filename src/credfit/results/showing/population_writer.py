"""Writing up a Population."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import TYPE_CHECKING

import numpy as np

from credfit.report.content import Picture, Summary
from credfit.results.showing.catalogue_writer import MOST_PAIRS, CatalogueWriter
from credfit.results.showing.writer import first_of, picture

if TYPE_CHECKING:
    from credfit.results.population import Population


class PopulationWriter(CatalogueWriter):
    title = "Population report"
    _catalogue: "Population"

    def summary(self) -> Summary:
        population = self._catalogue
        hyper, sources = population.hyper._writer().summary(), super().summary()
        return Summary(
            sources.status if population.hyper.converged else "bad",
            hyper.verdict,
            [*hyper.remarks, sources.verdict, *sources.remarks],
            [
                hyper.tables[0]._replace(caption=population._heading()),
                *(table._replace(caption="Its sources") for table in sources.tables),
            ],
            [*hyper.notes, *sources.notes],
        )

    def short_latex(self) -> str:
        return self._catalogue.hyper.to_latex()

    def pictures(self, labels: Mapping[str, str]) -> Iterator[Picture]:
        hyper = self._catalogue.hyper
        if np.isfinite(hyper.draws).all():  # there are none if it was cut short early
            names, rest = first_of(hyper.names)
            caption = "Its means, spreads and correlations, and any shared parameters." + rest
            yield picture("The population", caption, hyper.plot.corner, names)
            yield from super().pictures(labels)
            yield picture("The population's chains", rest.strip(), hyper.plot.trace, names)

    def _sample_pictures(self) -> Iterator[Picture]:
        from credfit.results.showing.catalogue_plots import shrunk_names

        names = shrunk_names(self._catalogue)
        caption = "The population draws each source toward the others, as far as its data allow."
        for shown in islice(combinations(names, min(len(names), 2)), MOST_PAIRS):
            heading = f"Shrinkage of {' and '.join(shown)}"
            yield picture(heading, caption, self._catalogue.plot.shrinkage, *shown)
