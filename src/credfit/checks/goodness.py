"""A p-value that is uniform when the model is right, and the verdict that follows from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from credfit.arrays import Floats, Indices, Mask
from credfit.checks.misfit import Columns, limited, misfit
from credfit.checks.tails import chi_square_tail
from credfit.noise import Gaussian
from credfit.noise.base import ANY
from credfit.noise.gaussian import SCATTER
from credfit.problem.measurements import Measurements
from credfit.problem.terms.base import Term

POOR, OVERFIT = 0.025, 0.975
_NO_FREEDOM, _NO_MISFIT = 0.5, 2.0
_QUICK_REFITS = 40  # and two for each parameter
_ENOUGH_TO_COUNT = 400  # refits; with fewer, a Gaussian fitted to them gives the tail better


class Calibrated(NamedTuple):
    """Each is (sources,). ``p_value`` is NaN where there is nothing to test."""

    chi2: Floats
    dof: Floats
    p_value: Floats


class Judgement(NamedTuple):
    """Of all the data that can be tested, and of each data set if there are several."""

    whole: Calibrated
    datasets: dict[str, Calibrated]
    residuals: Floats  # (sources, points)
    refits: int  # for each source; none where the chi-square law served


def verdicts(p_value: Floats) -> NDArray[np.str_]:
    cases = [p_value < POOR, p_value > OVERFIT, p_value >= POOR]
    return np.select(cases, ["poor", "overfit", "good"], "not testable")


def scale_is_fitted(term: Term) -> bool:
    """Whether the noise has no width but a fitted one, which then matches any residuals."""
    noise = term.dataset.noise
    widths = {name for name in noise.settings if noise.kinds.get(name, ANY).is_width}
    return bool(widths) and widths <= term.fitted.keys() and noise.covariance is None


def scatter_is_fitted(term: Term) -> bool:
    return SCATTER in term.fitted and not scale_is_fitted(term)


def dataset_columns(likelihood: Measurements) -> dict[str, Indices]:
    """The columns of each data set, with those of its updates."""
    return {
        label: _columns(likelihood, [term.part.suffix == label for term in _terms(likelihood)])
        for label in dict.fromkeys(term.part.suffix for term in _terms(likelihood))
    }


@np.errstate(all="ignore")
def judge(
    likelihood: Measurements,
    draws: Floats,
    rng: np.random.Generator,
    *,
    best: Floats | None = None,
    owners: Indices | None = None,
    refits: int | None = None,
) -> Judgement:
    """Test the size of the whitened residuals, for every source at once.

    Args:
        draws: Posterior draws (sources, parameters, draws), in the user's values.
        best: The best fits (sources, parameters); by default the medians of the draws.
        owners: Which of a stacked likelihood's sources these are; by default all, in order.
        refits: How many simulated data sets to refit wherever the chi-square law is not known
            to be accurate. By default the check is a quick one, which trusts the law for all
            Gaussian noise, and otherwise makes do with a few dozen refits.
    """
    if owners is None and likelihood.is_stacked:
        owners = np.arange(likelihood.sources)
    best = np.median(draws, axis=2) if best is None else best
    terms, dimension = _terms(likelihood), draws.shape[1]
    testable = [not scale_is_fitted(term) for term in terms]
    suffixes = np.array([term.part.suffix for term in terms], dtype=object)
    labels = list(dict.fromkeys(suffixes))
    labels = labels if len(labels) > 1 else []
    members = [testable, *((testable & (suffixes == label)).tolist() for label in labels)]
    groups = [slice(None) if all(each) else _columns(likelihood, each) for each in members]
    chi2, dof, regular, residuals = misfit(likelihood, draws, best, owners, groups)
    is_tested = np.array([any(each) for each in members])
    p_value = chi_square_tail(chi2, dof.clip(_NO_FREEDOM))
    is_spent = (dof < _NO_FREEDOM) & (chi2 < _NO_MISFIT)

    tested = [term for term, wanted in zip(terms, testable, strict=True) if wanted]
    is_large = dof > 50 + 10 * dimension
    lawful = np.full(dof.shape, all(map(_is_gaussian, tested))) & (
        regular | is_large | (refits is None) | any(map(scatter_is_fitted, tested))
    )
    lawful |= all(map(_has_normal_scores, tested)) & (dof > 200 * dimension)
    doubtful = ~lawful & ~is_spent & is_tested
    count = max(refits or 0, _QUICK_REFITS + 2 * dimension) * bool(doubtful.any())
    if count:
        rows = np.flatnonzero(doubtful.any(axis=1))
        own = None if owners is None else owners[rows]
        found = _by_refits(likelihood, draws[rows], best[rows], own, groups, count, rng)
        p_value[rows] = np.where(doubtful[rows] & ~np.isnan(found), found, p_value[rows])
    p_value[is_spent] = 1.0
    by_group = np.where(is_tested, [chi2, dof, p_value], np.nan).transpose(2, 0, 1)
    whole, *each = map(Calibrated._make, by_group)
    return Judgement(whole, dict(zip(labels, each, strict=True)), residuals, count)


def _by_refits(
    likelihood: Measurements,
    draws: Floats,
    best: Floats,
    owners: Indices | None,
    groups: Sequence[Columns],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    from credfit.checks.refits import refit, tail_share

    def roots(data: Measurements, values: Floats, sources: Indices | None) -> Floats:
        """The cube root of a chi-square is nearly Gaussian."""
        squares = data.residuals(values, sources) ** 2
        return np.cbrt([np.nansum(squares[:, columns], axis=1) for columns in groups]).T

    measured: Mask = ~np.isnan(likelihood.y) & ~np.logical_or(*limited(likelihood))
    per_parameter = float(np.median(measured.sum(axis=-1))) / draws.shape[1]
    terms = _terms(likelihood)
    # Empty bins do nothing to make a statistic of counts Gaussian.
    is_tame = np.median((measured & (likelihood.y != 0)).sum(axis=-1)) > 20 * draws.shape[1]
    is_tame = bool(is_tame) or all(isinstance(term.dataset.noise, Gaussian) for term in terms)
    rough = is_tame and count < _ENOUGH_TO_COUNT
    found = refit(likelihood, draws, best, owners, roots, count, rng, rough=rough)
    # With few points, or with a fitted scatter, the best fit tells nearly the whole statistic.
    adjust = per_parameter > 3 and not any(map(scatter_is_fitted, terms))
    smooth = tail_share(found, adjust=adjust, smooth=True)
    counted = smooth if rough else tail_share(found, adjust=adjust, smooth=False)
    return np.where(counted < 1 / (count + 1), np.fmin(counted, smooth), counted)


def _is_gaussian(term: Term) -> bool:
    return isinstance(term.dataset.noise, Gaussian) and not term.points.has_limits


def _has_normal_scores(term: Term) -> bool:
    """Whether the residuals are standard normal at the true parameters, with no noise fitted."""
    noise = term.dataset.noise
    return noise.has_cdf and noise.mean_square == 1 and not (term.points.has_limits or term.fitted)


def _terms(likelihood: Measurements) -> list[Term]:
    return list(likelihood.terms.values())


def _columns(likelihood: Measurements, wanted: Sequence[bool]) -> Indices:
    counts = [term.dataset.layout.count for term in _terms(likelihood)]
    return np.flatnonzero(np.repeat(wanted, counts))
