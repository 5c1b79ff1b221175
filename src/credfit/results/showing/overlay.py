"""Pictures of draws and of fits, from one result or from several."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from credfit.errors import InputError
from credfit.plots.canvas import Place, finished
from credfit.plots.corner import corner
from credfit.plots.fit import Choices, Layer, fits
from credfit.plots.marginal import marginals
from credfit.plots.records import Sample, Variable
from credfit.results.draws import Draws
from credfit.results.options import check_choice, checked_level
from credfit.results.reportable import LEVEL
from credfit.results.showing.options import Labels, Names, checked_levels, chosen_names, variables
from credfit.results.views import views
from credfit.units import conversion, unit_in

LEVELS = 0.68, 0.95


class Plots:
    """Each plot returns the matplotlib Figure, and draws on ``ax`` or ``fig`` if one is given.

    ``names`` chooses parameters, and ``labels`` maps their names to what the axes should say.
    """

    def __repr__(self) -> str:
        return "Plots: " + ", ".join(f"{name}()" for name in dir(self) if name[0] != "_")


class _OfResults(Plots):
    def __init__(self, results: Mapping[str, Any]) -> None:
        self._results = results
        self._converged = all(getattr(result, "converged", True) for result in results.values())


class DrawPlots(_OfResults):
    """The pictures of modes, bootstraps and prior draws: ``mode.plot.corner()``."""

    def corner(
        self,
        names: Names = None,
        *,
        level: float = LEVEL,
        levels: Sequence[float] = LEVELS,
        labels: Labels = None,
        log: Names = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """A histogram of each parameter, and contours of each pair.

        Args:
            level: The probability of the central range that the titles quote and the lines show.
            levels: The probabilities that the contours enclose.
            log: The parameters with logarithmic axes; by default, those that need one.
        """
        shown, samples, logs = self._samples(names, labels, log, in_all=True)
        options = checked_level(level), checked_levels(levels), logs
        return finished(corner(samples, shown, Place(ax, fig), *options), self._converged)

    def marginal(
        self,
        names: Names = None,
        *,
        level: float = LEVEL,
        labels: Labels = None,
        log: Names = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """A histogram of each parameter. The options are those of ``corner``."""
        shown, samples, logs = self._samples(names, labels, log, in_all=False)
        axes = marginals(samples, shown, Place(ax, fig), checked_level(level), logs)
        return finished(axes, self._converged)

    def _samples(
        self, names: Names, labels: Labels, log: Names, *, in_all: bool
    ) -> tuple[list[Variable], list[Sample], list[str] | None]:
        """Each parameter is in the unit of the first result that has it."""
        results = self._results.values()
        if not all(isinstance(result, Draws) for result in results):
            raise InputError("an Estimate has no draws to plot; give its bootstrap() instead")
        owners = {name: result for result in reversed(list(results)) for name in result.names}
        known = tuple(dict.fromkeys(name for result in results for name in result.names))
        shared = tuple(name for name in known if all(name in each.names for each in results))
        if not shared and (in_all or names is None):
            raise InputError("these results have no parameter in common")
        chosen = chosen_names(shared if in_all or names is None else known, names)
        samples = []
        for label, result in self._results.items():
            draws, columns = result.unwrapped, {}
            for name in filter(result.names.__contains__, chosen):
                units = unit_in(result.units, name), unit_in(owners[name].units, name)
                columns[name] = draws[:, result.names.index(name)] * conversion(*units, repr(name))
            limits = {result.names[row]: side for row, side in result._limits.items()}
            samples.append(Sample(label, columns, limits))
        logs = None if log is None else chosen_names(known, log, "log") if log else []
        for name in logs or ():
            if any(np.any(sample.columns.get(name, 1) <= 0) for sample in samples):
                raise InputError(f"{name!r} is not always positive, so it cannot have a log axis")
        return [variables(owners[name], [name], labels)[0] for name in chosen], samples, logs


class FitPlots(_OfResults):
    def fit(
        self,
        *,
        show: str = "bands",
        residuals: bool = True,
        label: str | None = None,
        x: Any = None,
        against: str | int | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
        xscale: str | None = None,
        yscale: str | None = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """The data and the model, over the residuals of the best fit.

        Args:
            show: ``"bands"`` (the median, 68 and 95 %), ``"sd"`` (the mean and one standard
                deviation) or ``"curves"`` (40 draws).
            label: One data set of a joint fit.
            x: Where to draw the model, if not over the range of the data.
            against: With several predictors, the name or index of the one to plot along.
            xscale: ``"linear"`` or ``"log"``; by default, whichever suits the data.
            ax: One Axes takes all the data, without residuals. Two take data and residuals.
        """
        check_choice("show", show, ("bands", "sd", "curves"))
        for option, scale in (("xscale", xscale), ("yscale", yscale)):
            check_choice(option, scale or "linear", ("linear", "log"))
        panels: dict[tuple[str, str], list[Layer]] = {}
        for name, result in self._results.items():
            if not hasattr(result, "_recall"):
                raise InputError(f"{name!r} has draws only, and no data to plot")
            for view in views(result, x):
                panels.setdefault((view.label, view.series), []).append(Layer(name, view))
        if label is not None:
            check_choice("label", label, dict.fromkeys(own for own, _ in panels))
        shown = [layers for (own, _), layers in panels.items() if label in (None, own)]
        choices = Choices(show, bool(residuals), against, xlabel, ylabel, xscale, yscale)
        return finished(fits(shown, Place(ax, fig), choices), self._converged)


class Overlay(DrawPlots, FitPlots):
    """Several results in one picture, each in its own colour."""
