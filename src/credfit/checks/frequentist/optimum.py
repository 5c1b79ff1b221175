"""Find the maximum of one likelihood."""

from dataclasses import replace

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.checks.frequentist.direct import direct_maximum, looks_like_noise
from credfit.checks.frequentist.examination import examine
from credfit.checks.frequentist.maximum import Maximum, with_batches
from credfit.checks.frequentist.refit import FINE, refit
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.algebra import column_norms
from credfit.engine.modes.climb import Ascent, Summits, climb
from credfit.engine.monitor import Monitor
from credfit.errors import InputError
from credfit.problem.measurements import Measurements
from credfit.problem.terms.least_squares import LeastSquares

_BETTER = 0.05  # in the log likelihood: more than rounding leaves between mirror images
_RIVALS = 64
_NEAR_ROUNDING = 1e3  # times the least scatter that can be told from rounding
_ENTANGLED = 1e7  # a marginal error over a conditional one


def maximise(likelihood: Measurements, hint: Floats, seed: int) -> Maximum:
    """The highest point of a likelihood that has flat priors."""
    least_scatter = {}
    for term in likelihood.terms.values():
        if type(term) is LeastSquares and term.scatter is not None:
            least_scatter[term.scatter] = term.least_scatter
            if likelihood.parameters.low[term.scatter] == -np.inf:  # or exact data have no top
                likelihood.parameters.low[term.scatter] = np.log(term.least_scatter / 2)
    target = LikelihoodTarget(likelihood, hint, Monitor())
    with np.errstate(all="ignore"):
        found = _directly(target, hint) or _by_engine(target, np.random.default_rng(seed))
    if least_scatter:
        values = target.parameters.values(found.point[:, None])[:, 0]
        if any(values[row] < _NEAR_ROUNDING * least for row, least in least_scatter.items()):
            undetermined = found.undetermined & ~target.of_noise
            found = replace(found, undetermined=undetermined, converged=True, is_rounding=True)
    return found


def _directly(target: LikelihoodTarget, hint: Floats) -> Maximum | None:
    term, *others = target.terms
    if others or type(term) is not LeastSquares or not (found := direct_maximum(term, hint)):
        return None
    value, none = found.log_likelihood + target.offset, np.zeros(len(hint), dtype=bool)
    return Maximum(target, found.point, value, found.factor, np.zeros(len(hint)), none, found.chi2)


def _by_engine(target: LikelihoodTarget, rng: np.random.Generator) -> Maximum:
    if target.dof < (target.scale is not None):
        fitted = target.dimension - int(target.measured.sum())
        raise InputError(
            f"{target.points} points cannot determine {fitted} parameters"
            f"{', the scatter among them' * (target.scale is not None)}; fix some of them"
        )

    def examined() -> Maximum:
        ends = _with_wall_as_bound(target, target.settled(_highest_summit(target, rng), FINE))
        found = examine(target, ends)
        is_walled = not found.sides.any() and _walls(target, ends).any()
        return replace(found, converged=False) if is_walled else found

    return with_batches(target, rng, examined, None)


def _highest_summit(target: LikelihoodTarget, rng: np.random.Generator) -> Summits:
    """Climb from the start and, if there is none or its end is in doubt, search."""
    ends = None
    if target.single_peaked or not np.isnan(target.hint[0, ~target.of_noise]).any():
        start = np.where(np.isnan(target.hint), target.draw_inside(rng, 1).T, target.hint)
        ends = refit(target, start, None, FINE)
    if ends is None or not _is_highest(target, ends, rng):
        found = refit(target, _search(target, rng)[None], None, FINE)
        if ends is None or not found.value[0] < ends.value[0] + _BETTER * _is_sound(ends):
            ends = found
    target.likelihood.recheck(target.probes(rng, near=ends.point.T))
    return ends


def _walls(target: LikelihoodTarget, ends: Summits) -> Mask:
    """Where (below or above, coordinates) the likelihood ends at the maximum, inside the bounds.

    Expected counts that would go negative do that. The curvature there is endless, so that the
    likelihood hardly falls over what seems to be an error.
    """
    moves = np.diag(1 / column_norms(ends.root[0]))
    trials = (ends.point.T + np.hstack([-moves, moves]))[None]
    is_inside = (target.log_prior(trials) > -np.inf).reshape(2, -1)
    falls = (ends.value - target.log_density(trials)).reshape(2, -1)
    mask: Mask = is_inside & (falls == np.inf) & (falls[::-1] < _BETTER)
    return mask


def _with_wall_as_bound(target: LikelihoodTarget, ends: Summits) -> Summits:
    """A wall that stops one parameter alone becomes its bound, which refits can slide along."""
    if len(found := np.argwhere(_walls(target, ends))) != 1:
        return ends
    (side, row), start = found[0], ends.point.copy()
    inward = (1, -1)[side] / column_norms(ends.root[0])[row]
    (target.parameters.low, target.parameters.high)[side][row] = start[0, row] + inward
    start[0, row] += 2 * inward
    return refit(target, start, None, FINE)


def _is_highest(target: LikelihoodTarget, ends: Summits, rng: np.random.Generator) -> bool:
    if (target.single_peaked and ends.converged[0]) or _is_beyond_doubt(target, ends):
        return True
    if not (ends.converged[0] and _is_sound(ends)) or target.adequacy(*ends[:2])[0] < 0:
        return False
    # Nothing says how good a fit should be, so see whether other starts do better.
    starts, owners = target.draw_inside(rng, _RIVALS).T, np.zeros(_RIVALS, np.intp)
    rivals = climb(target, starts, owners, Ascent(barrier=False), best=ends.value)
    return bool(rivals.value.max() < ends.value[0] + _BETTER)


def _search(target: LikelihoodTarget, rng: np.random.Generator) -> Floats:
    from credfit.engine.modes.best import highest_point
    from credfit.engine.modes.search import Search

    peaks = Search(target, rng).run()
    if peaks.log_mass[0, 0] == -np.inf:
        probes = target.probes(rng)
        target.likelihood.recheck(probes)
        raise InputError(
            "the likelihood is zero or undefined at every parameter set tried, such as "
            f"{target.parameters.describe(probes[:, 0])}; give a start where the model is finite"
        )
    return highest_point(target, peaks, None, np.zeros(target.dimension))


def _is_sound(ends: Summits) -> bool:
    """Whether the end is a true peak, and not a plateau or a ridge."""
    root = ends.root[0]
    ratios = column_norms(np.linalg.inv(root).T) * column_norms(root)
    return bool(((ratios < _ENTANGLED) & (np.abs(root.diagonal()) > 1e-140)).all())


def _is_beyond_doubt(target: LikelihoodTarget, ends: Summits) -> bool:
    """Whether the fit explains the data so well that no other could be much better."""
    if not (ends.converged[0] and _is_sound(ends)):
        return False
    adequacy = target.adequacy(ends.point, ends.value)[0]
    if adequacy or not all(type(term) is LeastSquares for term in target.terms):
        return bool(adequacy > 0)
    values = target.parameters.values(ends.point.T)
    return all(
        looks_like_noise(term.points.y, term.points.y - term.curve(values)[0], target.dimension)
        for term in target.terms
    )
