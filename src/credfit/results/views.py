"""All that the default pictures need of a model. A saved result keeps it in the model's place."""

from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.errors import InputError
from credfit.plots.records import DataView, PriorCurve, ProfileCurve, Replicates
from credfit.problem.measurements import Measurements
from credfit.results.estimate import Estimate
from credfit.results.posterior import Posterior
from credfit.results.showing.data_views import data_views
from credfit.results.showing.prior_curves import prior_curves

if TYPE_CHECKING:
    from credfit.results.goodness import GoodnessOfFit

MOST_PROFILES = 12  # that a report shows, and a saved estimate keeps


def fill(result: object) -> None:
    """Work out now what will be shown later. A catalogue's own pictures need no model."""
    if isinstance(result, Estimate):
        views(result)
        if result.converged:
            for name in result.names[:MOST_PROFILES]:
                profile_curve(result, name)
    elif isinstance(result, Posterior):
        priors(result)
        if has_data(result):
            views(result)
            if result.converged:
                replicates(result)


def has_data(post: Posterior) -> bool:
    return isinstance(post._likelihood, Measurements)


def views(result: Posterior | Estimate, grid: Any = None) -> tuple[DataView, ...]:
    """The data sets with their curves, by default over the range of the data."""

    def compute() -> tuple[DataView, ...]:
        if isinstance(result, Posterior):
            draws = result._fitted_values()
            return data_views(result._measurements(), result._best[: len(draws)], draws, grid)
        maximum = result._maximum
        return maximum.run(lambda: data_views(maximum.target.likelihood, result._best, None, grid))

    if isinstance(result, Posterior) and not has_data(result):
        raise InputError("only the result of a fit has data to plot; try plot.corner()")
    if grid is None:
        return result._recall("views", compute)
    result._need_model("a curve at another x")
    return compute()


def priors(post: Posterior) -> tuple[PriorCurve, ...]:
    return post._recall("prior_curves", lambda: prior_curves(post))


def replicates(post: Posterior) -> tuple[Replicates, ...]:
    """The default check of all the data, and then of each data set of a joint fit."""
    post._measurements()
    return post._recall("replicates", lambda: as_replicates(post.goodness_of_fit()))


def as_replicates(check: "GoodnessOfFit") -> tuple[Replicates, ...]:
    parts = [("all data" if check.datasets else "", check), *check.datasets.items()]
    return tuple(
        Replicates(
            label,
            part.replicate_statistics.copy(),
            part.statistic,
            part.p_value,
            part.calibrated_p_value,
            part.verdict,
            repr(part),
        )
        for label, part in parts
    )


def profile_curve(estimate: Estimate, name: str) -> ProfileCurve:
    def compute() -> ProfileCurve:
        profile, best = estimate.profile(name), estimate._best[estimate._row(name)]
        values = np.asarray(getattr(profile.values, "value", profile.values))
        order = np.append(values, best).argsort()
        return ProfileCurve(np.append(values, best)[order], np.append(profile.delta_chi2, 0)[order])

    return estimate._recall(f"profile of {name}", compute)
