"""``Catalogue.plot`` and ``Population.plot``."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from credfit.arrays import Floats, Indices, at_most
from credfit.diagnostics.summaries import unwrap
from credfit.errors import InputError
from credfit.plots import sources
from credfit.plots.axes import name_text
from credfit.plots.canvas import Place, finished, literal
from credfit.plots.density import is_logarithmic
from credfit.plots.marginal import marginals
from credfit.plots.records import Sample, Variable
from credfit.results.options import checked_level
from credfit.results.reportable import LEVEL
from credfit.results.showing.options import Labels, Names, pair_of, variables
from credfit.results.showing.overlay import Plots
from credfit.units import unit_name, unit_of

if TYPE_CHECKING:
    from credfit.results.catalogue import Catalogue
    from credfit.results.population import Population

_POOLED = 1000  # sources


class CataloguePlots(Plots):
    """Sources that did not converge are left out, as are those where ``where`` is false."""

    def __init__(self, catalogue: "Catalogue") -> None:
        self._catalogue = catalogue

    def ellipses(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        level: float = LEVEL,
        where: Any = None,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """Two parameters of every source, with the error ellipses of up to 40."""
        shown = pair_of(self._catalogue, x, y, labels)
        return self._ellipses({"": self._catalogue}, shown, level, where, Place(ax, fig))

    def sources(
        self,
        names: Names = None,
        *,
        where: Any = None,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """Each source's median and 95 % range; past 40 sources, a histogram of the medians."""
        shown = variables(self._catalogue, names, labels)
        is_few = len(self._rows([self._catalogue], where)) <= sources.MOST_LISTED
        label = "median and 95 % range" if is_few else "medians"
        return self._ranges({label: self._catalogue}, shown, where, Place(ax, fig))

    def across(
        self,
        statistic: str | Callable[..., Any],
        *names: str,
        level: float = LEVEL,
        where: Any = None,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """The posterior of a statistic across the sources. See ``Catalogue.across``."""
        draws = self._catalogue.across(statistic, *names, where=where)
        if np.ndim(draws) != 1:
            raise InputError("the statistic must be one number to be plotted")
        kind = statistic if isinstance(statistic, str) else getattr(statistic, "__name__", "")
        kind = "statistic" if kind in ("", "<lambda>") else kind
        of = " and ".join(name_text(Variable(n, label=(labels or {}).get(n))) for n in names)
        variable = Variable(kind, unit_name(unit_of(draws)), literal(kind) + f" of {of}" * bool(of))
        sample = Sample("", {kind: np.asarray(draws, dtype=float)}, {})
        return finished(marginals([sample], [variable], Place(ax, fig), checked_level(level), None))

    def goodness_of_fit(self, *, where: Any = None, ax: Any = None, fig: Any = None) -> Figure:
        """A histogram of the sources' p-values, which is flat if the model is right."""
        values = self._catalogue.p_value[self._rows([self._catalogue], where)]
        if np.isnan(values).all():
            raise InputError("no source's fit can be tested, since the noise's size was fitted")
        return finished(sources.p_values(values[~np.isnan(values)], Place(ax, fig)))

    def _rows(self, catalogues: Sequence["Catalogue"], where: Any) -> Indices:
        chosen = [catalogue._chosen(where) for catalogue in catalogues]
        return np.flatnonzero(np.all(chosen, axis=0))

    def _ellipses(
        self,
        catalogues: dict[str, "Catalogue"],
        shown: Sequence[Variable],
        level: float,
        where: Any,
        place: Place,
    ) -> Figure:
        rows, names = self._rows(list(catalogues.values()), where), [each.name for each in shown]
        chosen = at_most(len(rows), sources.MOST_LISTED)
        ids = list(map(str, self._catalogue.ids[rows[chosen]]))
        draws = {
            title: np.array([_draws(catalogue, name, rows[chosen]) for name in names])
            for title, catalogue in catalogues.items()
        }
        logs = [
            is_logarithmic(self._catalogue._columns[name].statistic("median")[rows])
            and all((each[index] > 0).all() for each in draws.values())
            for index, name in enumerate(names)
        ]
        clouds = []
        for title, catalogue in catalogues.items():
            kinds = zip(names, ("median" if log else "mean" for log in logs), strict=True)
            centres = np.array([catalogue._columns[n].statistic(kind)[rows] for n, kind in kinds])
            pooled = None
            if len(catalogues) > 1:  # shrunk means lie far closer together than the sources do
                many = rows[at_most(len(rows), _POOLED)]
                pooled = np.array([_draws(catalogue, name, many).ravel() for name in names])
            clouds.append(sources.Cloud(title, centres, draws[title], ids, pooled))
        return finished(sources.ellipses(clouds, shown, logs, place, checked_level(level)))

    def _ranges(
        self,
        catalogues: dict[str, "Catalogue"],
        shown: Sequence[Variable],
        where: Any,
        place: Place,
    ) -> Figure:
        rows, layers = self._rows(list(catalogues.values()), where), []
        for label, catalogue in catalogues.items():
            columns = [catalogue._columns[each.name] for each in shown]
            values = [
                [c.statistic(end)[rows] for end in ("low", "median", "high")] for c in columns
            ]
            layers.append(sources.Ranges(label, np.array(values)))
        if len(rows) > sources.MOST_LISTED:
            return finished(sources.counted(layers, shown, place))
        ids = list(map(str, self._catalogue.ids[rows]))
        return finished(sources.listed(layers, ids, shown, place))


class PopulationPlots(CataloguePlots):
    """The pictures of a Population: a catalogue's, and ``shrinkage``."""

    _catalogue: "Population"

    def shrinkage(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        level: float = LEVEL,
        where: Any = None,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """The sources as their own data have them, and as the population does.

        Two parameters are shown as by ``ellipses``, and one as by ``sources``. By default they
        are the first of the population's.
        """
        population = self._catalogue
        names = [name for name in (x, y) if name is not None] or shrunk_names(population)[:2]
        shown = variables(population, names, labels)
        if lacking := [each.name for each in shown if each.name not in population.independent]:
            raise InputError(f"{lacking[0]!r} is not in the independent fits, so it has no before")
        both = {"independent": population.independent, "in the population": population}
        if len(shown) == 1:
            return self._ranges(both, shown, where, Place(ax, fig))
        return self._ellipses(both, shown, level, where, Place(ax, fig))


def shrunk_names(population: "Population") -> list[str]:
    """The population's parameters but for measured properties or, if that leaves none, all."""
    fitted = [name for name in population.names if name in population.independent]
    return [name for name in population._roles["population"] if name in fitted] or fitted


def _draws(catalogue: "Catalogue", name: str, rows: Indices) -> Floats:
    """(rows, draws), without loading those of the other blocks."""
    chosen = np.isin(np.arange(len(catalogue)), rows)
    draws = np.concatenate(list(catalogue._pieces(name, chosen)))
    circle = catalogue._plan.circles.get(catalogue.names.index(name))
    return draws if circle is None else unwrap(draws[:, None], {0: circle})[:, 0]
