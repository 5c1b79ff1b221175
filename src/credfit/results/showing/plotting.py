"""``Posterior.plot`` and ``Estimate.plot``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.plots import chains, checks
from credfit.plots.canvas import Place, finished
from credfit.plots.records import Variable
from credfit.results import views
from credfit.results.estimate import Estimate
from credfit.results.frequentist import Bootstrap
from credfit.results.goodness import GoodnessOfFit
from credfit.results.options import checked_level, whole_number
from credfit.results.posterior import Posterior
from credfit.results.reportable import LEVEL
from credfit.results.showing.options import Labels, Names, checked_levels, pair_of, variables
from credfit.results.showing.overlay import LEVELS, DrawPlots, FitPlots, Overlay


class PosteriorPlots(DrawPlots, FitPlots):
    """The pictures of a Posterior: ``post.plot.corner()``."""

    def __init__(self, post: Posterior) -> None:
        super().__init__({"": post})
        self._post = post

    def trace(
        self,
        names: Names = None,
        *,
        chains: int = 4,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """The first few ``chains`` step by step, with any burn-in shaded."""
        from credfit.plots.chains import traces

        shown = variables(self._post, names, labels)
        count = whole_number(chains, "chains", 1)
        axes = traces(*self._with_burn_in(shown), shown, Place(ax, fig), count)
        return finished(axes, self._converged)

    def autocorrelation(
        self,
        names: Names = None,
        *,
        lags: int | None = None,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """Each parameter's autocorrelation up to ``lags``, with its integrated time marked."""
        shown = variables(self._post, names, labels)
        lags = None if lags is None else self._checked_lag(lags, "lags")
        axes = chains.autocorrelations(self._series(shown), shown, Place(ax, fig), lags)
        return finished(axes, self._converged)

    def lag(
        self,
        names: Names = None,
        *,
        lag: int = 1,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """Each draw against the one ``lag`` steps later."""
        shown, lag = variables(self._post, names, labels), self._checked_lag(lag, "lag")
        axes = chains.lag_plots(self._series(shown), shown, Place(ax, fig), lag)
        return finished(axes, self._converged)

    def path(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        chain: int = 0,
        steps: int = 100,
        levels: Sequence[float] = LEVELS,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """One chain's first ``steps``, burn-in included, over the contours of two parameters."""
        shown = pair_of(self._post, x, y, labels)
        if whole_number(chain, "chain", 0) >= len(self._post.chains):
            raise InputError(f"chain counts from 0, and there are {len(self._post.chains)}")
        walk = chain, whole_number(steps, "steps", 1)
        place, series = Place(ax, fig), self._with_burn_in(shown)
        axes = chains.path(*series, shown, place, walk, checked_levels(levels))
        return finished(axes, self._converged)

    def goodness_of_fit(
        self, check: GoodnessOfFit | None = None, *, ax: Any = None, fig: Any = None
    ) -> Figure:
        """The test statistic of the replicates, with that of the data marked.

        ``check`` is a result of ``post.goodness_of_fit(...)``, for other than its defaults.
        """
        if not isinstance(check, GoodnessOfFit | None):
            raise InputError("give the result of post.goodness_of_fit(...), or nothing")
        found = views.replicates(self._post) if check is None else views.as_replicates(check)
        place = Place(ax, fig)
        # One Axes takes the check of all the data, without those of a joint fit's data sets.
        found = found[:1] if len(place.given_axes()) == 1 else found
        return finished(checks.replicates(found, place), self._converged)

    def prior(
        self, names: Names = None, *, labels: Labels = None, ax: Any = None, fig: Any = None
    ) -> Figure:
        """The prior, the likelihood and the posterior of each fitted parameter, on one axis."""
        post = self._post
        curves = {curve.name: curve for curve in views.priors(post)}
        if not curves:
            raise InputError("a log density, or a population, has no prior apart from the rest")
        shown = variables(post, curves if names is None else names, labels)
        if derived := [each.name for each in shown if each.name not in curves]:
            raise InputError(f"{derived[0]!r} is derived, so it has no prior of its own")
        draws = self._series(shown).reshape(len(shown), -1)
        axes = checks.priors([curves[each.name] for each in shown], draws, shown, Place(ax, fig))
        return finished(axes, self._converged)

    def bootstrap(self, other: Estimate | Bootstrap, names: Names = None, **options: Any) -> Figure:
        """The posterior against an Estimate's bootstrap, with the options of ``marginal``."""
        if not isinstance(other, Estimate | Bootstrap):
            raise InputError("give the result of maximum_likelihood, or its bootstrap()")
        refits = other.bootstrap() if isinstance(other, Estimate) else other
        return Overlay({"posterior": self._post, "bootstrap": refits}).marginal(names, **options)

    def _series(self, shown: Sequence[Variable]) -> Floats:
        return self._post._series()[[self._post.names.index(each.name) for each in shown]]

    def _with_burn_in(self, shown: Sequence[Variable]) -> tuple[Floats, int]:
        """The whole chains, and their first step that was kept. Derived ones begin there."""
        post, kept = self._post, self._series(shown)
        if post.burn_in is None:
            return kept, 0
        early = np.full((*kept.shape[:2], post.burn_in.shape[1]), np.nan)
        for index, row in enumerate(post.names.index(each.name) for each in shown):
            if row < post.burn_in.shape[2]:
                early[index] = post.burn_in[..., row]
            if row in post._circles:
                turn = np.ptp(post._circles[row])
                early[index] -= turn * np.round((early[index] - np.median(kept[index])) / turn)
        return np.concatenate([early, kept], axis=2), early.shape[2]

    def _checked_lag(self, lag: Any, name: str) -> int:
        if whole_number(lag, name, 1) >= (steps := self._post.chains.shape[1]):
            raise InputError(f"{name} must be under the chains' length, which is {steps} steps")
        return int(lag)


class EstimatePlots(FitPlots):
    """The pictures of an Estimate: ``estimate.plot.profile()``."""

    def __init__(self, estimate: Estimate) -> None:
        super().__init__({"": estimate})
        self._estimate = estimate

    def profile(
        self,
        names: Names = None,
        *,
        level: float = LEVEL,
        labels: Labels = None,
        ax: Any = None,
        fig: Any = None,
    ) -> Figure:
        """Each parameter's profile likelihood out to 3 σ, with the interval at ``level``."""
        shown = variables(self._estimate, names, labels)
        curves = [views.profile_curve(self._estimate, each.name) for each in shown]
        axes = checks.profiles(curves, shown, Place(ax, fig), checked_level(level))
        return finished(axes, self._converged)
