"""Make a Posterior of whatever a run has found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine.algebra import categories, normalised
from credfit.engine.modes.peaks import Peaks
from credfit.engine.outcome import Finding, Outcome
from credfit.engine.proposals.proposal import laplace_proposal
from credfit.fitting import wording
from credfit.problem.measurements import Measurements
from credfit.problem.target import PosteriorTarget
from credfit.results.posterior import Posterior

_ROUGH_CHAINS, _ROUGH_STEPS = 4, 100


@dataclass
class Found:
    """What a run has so far."""

    peaks: Peaks | None = None
    outcome: Outcome | None = None
    findings: list[Finding] = field(default_factory=list)
    best: Floats | None = None
    mode_of_draw: Indices | None = None
    notes: list[str] = field(default_factory=list)


def as_posterior(
    target: PosteriorTarget,
    found: Found,
    rng: np.random.Generator,
    seed: int,
    refit: Callable[..., Posterior] | None = None,
) -> Posterior:
    """For a target of one source."""
    likelihood, parameters, peaks = target.likelihood, target.parameters, found.peaks
    outcome = found.outcome or _rough_outcome(target, found, rng)
    if not target.has_evidence:
        outcome = replace(outcome, log_evidence=None, log_evidence_error=None)
    error = outcome.log_evidence_error
    coordinates = outcome.chains.reshape(len(parameters.names), -1)
    best = found.best
    if best is None:
        best = coordinates[:, 0] if peaks is None else peaks.point[0, peaks.value[0].argmax()]
    terms = list(likelihood.terms.values()) if isinstance(likelihood, Measurements) else []
    edges = wording.cut_off_edges(parameters, coordinates)
    limits = {}
    if terms and all(term.dataset.only_limits for term in terms):
        # Piled against one edge, a parameter is confined by the data on the other side alone.
        of_models = {slot for term in terms for slot in term.function.slots}
        sides = {row: [side for other, side in edges if other == row] for row in of_models}
        limits = {row: 1 - sides[row][0] for row in sorted(sides) if len(sides[row]) == 1}
    notes = [note for term in terms for note in term.notes] + found.notes
    notes += [wording.cut_off_note(parameters, *edge) for edge in edges]
    if left_out := sum(term.dataset.layout.left_out for term in terms):
        notes.insert(0, wording.left_out_note(left_out))
    labels = found.mode_of_draw
    summits = None if peaks is None else peaks.point[0, peaks.log_mass[0] > -np.inf].T
    return Posterior(
        names=parameters.names,
        draws=np.ascontiguousarray(parameters.values(coordinates).T),
        _slots=parameters.slots,
        units=dict(parameters.units),
        _circles={row: parameters.priors[row].support for row in parameters.periodic},
        _limits=limits,
        problems=tuple(
            wording.describe(finding, parameters.names) for finding in dict.fromkeys(found.findings)
        ),
        notes=tuple(dict.fromkeys(notes)),
        log_evidence=outcome.log_evidence,
        log_evidence_error=error and math.hypot(error, parameters.walls.log_share_error),
        evaluations=target.tally.evaluations,
        points=sum(term.dataset.layout.count for term in terms) or None,
        seed=seed,
        acceptance=outcome.acceptance,
        burn_in=None if outcome.burn_in is None else outcome.burn_in.transpose(1, 2, 0),
        _chain_count=outcome.chains.shape[1],
        _best=parameters.values(best[:, None])[:, 0],
        _mode_of_draw=np.zeros(coordinates.shape[1], np.intp) if labels is None else labels,
        _likelihood=likelihood,
        _summits=parameters.values(summits) if summits is not None and summits.size else None,
        _refit=refit,
    )


def _rough_outcome(target: PosteriorTarget, found: Found, rng: np.random.Generator) -> Outcome:
    """Stand-ins for chains that never ran, which cost no call of the user's function."""
    peaks, count = found.peaks, _ROUGH_CHAINS * _ROUGH_STEPS
    if peaks is None or peaks.log_mass[0, 0] == -np.inf:
        found.notes.append("no mode had been found yet, so the draws are from the prior")
        points = target.draw(rng, count)
    else:
        found.notes.append("no chain had run yet, so the draws only sketch the modes")
        laplace = laplace_proposal(target, peaks).laplace
        points = laplace.draw(rng, categories(normalised(peaks.log_mass), rng.random((1, count))))
        points = np.where(target.log_prior(points) > -np.inf, points, peaks.point[:, 0, :, None])
    return Outcome(points[0].reshape(-1, _ROUGH_CHAINS, _ROUGH_STEPS))
