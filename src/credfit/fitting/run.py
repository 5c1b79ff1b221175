"""Run the engine on one source, and wrap what it found."""

import warnings
from dataclasses import replace

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine import schedule
from credfit.engine.algebra import categories, normalised
from credfit.engine.best import highest_point
from credfit.engine.confinement import unconfined
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.engine.peaks import Peaks, group_peaks
from credfit.engine.proposal import laplace_proposal
from credfit.engine.search import Search
from credfit.errors import ConvergenceWarning, ImproperPosterior, InputError, NotConverged
from credfit.fitting import wording
from credfit.fitting.options import Options
from credfit.problem.function import BatchingFailed
from credfit.problem.likelihood import Likelihood
from credfit.problem.measurements import Measurements
from credfit.problem.target import PosteriorTarget
from credfit.results.posterior import Posterior
from credfit.running.watch import Watch
from credfit.running.workers import Workers, keep_temporaries_in_memory

_ROUGH_CHAINS, _ROUGH_STEPS = 4, 100


def run(
    kind: type[PosteriorTarget], likelihood: Likelihood, hint: Floats, options: Options
) -> Posterior:
    """Raises NotConverged if the engine gave up, and warns if the user cut it short."""
    keep_temporaries_in_memory()
    watch = Watch(options.max_seconds, options.progress)
    with np.errstate(all="ignore"):
        for may_batch in (True, False):
            attempt = _Attempt(kind(likelihood, hint, watch), options)
            attempt.target.evaluator = workers = Workers(options.workers)
            try:
                attempt.run(may_batch=may_batch)
            except BatchingFailed:
                continue
            except (CutShort, KeyboardInterrupt):
                attempt.findings.insert(0, Finding(Fault.CUT_SHORT))
            finally:
                workers.close()
                watch.clear()
            break
        posterior = attempt.posterior()
    faults = {finding.fault for finding in attempt.findings}
    reasons = "; ".join(posterior.problems)
    if Fault.UNCONFINED in faults:
        raise ImproperPosterior(reasons, posterior)
    if Fault.CUT_SHORT in faults:
        warnings.warn(reasons, ConvergenceWarning, stacklevel=3)
    elif faults:
        raise NotConverged(f"{reasons}. {wording.ADVICE}", posterior)
    return posterior


class _Attempt:
    """The stages of a run. Each leaves enough behind for a result, should the next not end."""

    def __init__(self, target: PosteriorTarget, options: Options) -> None:
        self.target, self.options = target, options
        self.rng = np.random.default_rng(options.seed)
        self.search: Search | None = None
        self.outcome: Outcome | None = None
        self.findings: list[Finding] = []
        self.best: Floats | None = None
        self.mode_of_draw: Indices | None = None
        self.notes: list[str] = []

    def run(self, *, may_batch: bool) -> None:
        target = self.target
        target.prepare(self.rng, may_batch=may_batch)
        target.monitor.stage("searching for modes")
        self.search = Search(target, self.rng)
        peaks = self.search.run()
        if peaks.log_mass[0, 0] == -np.inf:
            self._refuse_empty()
        if peaks.hits[0, 0] < peaks.hits.sum() or not peaks.converged.all():
            # A search that found a muddle may have been misled by a wrong batch.
            target.likelihood.function.recheck(target.probes(self.rng, near=peaks.point[0].T))
        target.check_peak(peaks.point[0, 0])
        self.findings += self.search.findings[0]
        if free := np.flatnonzero(unconfined(target, peaks)[0]).tolist():
            self.findings.append(Finding(Fault.UNCONFINED, tuple(free)))
        if not self.findings:
            peaks = self.search.peaks = self._sample(peaks)
        target.monitor.stage("checking")
        found = peaks.point[0, peaks.log_mass[0] > -np.inf]
        draws = (
            found.T if self.outcome is None else self.outcome.chains.reshape(target.dimension, -1)
        )
        target.likelihood.function.recheck(target.probes(self.rng, near=draws))
        self.mode_of_draw = None if self.outcome is None else self._label(peaks, draws)
        tilt = -1.0 * target.parameters.logarithmic
        # With any other prior, the maximum need not be near the search's peaks.
        plain = [p.log_concave and not p.logarithmic for p in target.parameters.priors]
        is_plain = target.has_residuals and (plain | target.likelihood.nuisance()).all()
        self.best = highest_point(target, peaks, None if is_plain else draws, tilt)
        if target.met_nan and not target.unranged.any():
            self._note_undefined()

    @property
    def peaks(self) -> Peaks | None:
        return None if self.search is None else self.search.peaks

    def _sample(self, peaks: Peaks) -> Peaks:
        target, options = self.target, self.options
        if options.sampler is None:
            revised = schedule.sample(
                target,
                peaks,
                self.rng,
                options.ess,
                target.monitor,
                lambda _, kept: self._keep(kept),
            )
            return revised.get(0, peaks)
        names = target.parameters.names
        self._keep(
            options.sampler.run(
                target, names, peaks, self.rng, options.ess, target.monitor, self._keep
            )
        )
        return peaks

    def _keep(self, outcome: Outcome) -> None:
        self.outcome, self.findings = outcome, list(outcome.findings)

    def _label(self, peaks: Peaks, draws: Floats) -> Indices | None:
        modes = group_peaks(self.target, peaks)[0]
        if not modes.any():
            return None
        nearest = (
            laplace_proposal(self.target, peaks).laplace.log_terms(draws[None])[0].argmax(axis=0)
        )
        labels: Indices = modes[nearest]
        return labels

    def _note_undefined(self) -> None:
        if share := self.target.undefined_share(self.rng):
            role = self.target.likelihood.function.role
            self.notes.append(
                f"the {role} is NaN or overflows in {100 * share:.2g} % of the prior, "
                "which was given zero probability"
            )

    def _refuse_empty(self) -> None:
        target = self.target
        probes = target.probes(self.rng)
        target.likelihood.function.recheck(probes)
        raise InputError(
            f"the {target.likelihood.function.role} is NaN or infinite at every parameter set "
            f"tried, such as {target.parameters.describe(probes[:, 0])}; "
            "check it there, or give a start where it is finite"
        )

    def _rough_outcome(self) -> Outcome:
        """Stand-ins for chains that never ran, which cost no call of the user's function."""
        target, count = self.target, _ROUGH_CHAINS * _ROUGH_STEPS
        peaks = self.peaks
        if peaks is None or peaks.log_mass[0, 0] == -np.inf:
            self.notes.append("no mode had been found yet, so the draws are from the prior")
            points = target.draw(self.rng, count)
        else:
            self.notes.append("no chain had run yet, so the draws only sketch the modes")
            laplace = laplace_proposal(target, peaks).laplace
            chosen = categories(normalised(peaks.log_mass), self.rng.random((1, count)))
            points = laplace.draw(self.rng, chosen)
            points = np.where(
                target.log_prior(points) > -np.inf, points, peaks.point[:, 0, :, None]
            )
        return Outcome(points[0].reshape(-1, _ROUGH_CHAINS, _ROUGH_STEPS))

    def posterior(self) -> Posterior:
        likelihood, parameters = self.target.likelihood, self.target.parameters
        outcome = self.outcome or self._rough_outcome()
        if not self.target.has_evidence:
            outcome = replace(outcome, log_evidence=None, log_evidence_error=None)
        coordinates = outcome.chains.reshape(len(parameters.names), -1)
        best = self.best
        if best is None:
            peaks = self.peaks
            best = coordinates[:, 0] if peaks is None else peaks.point[0, peaks.value[0].argmax()]
        dataset = likelihood.dataset if isinstance(likelihood, Measurements) else None
        notes = self.notes + wording.cut_off_notes(parameters, coordinates)
        if dataset and dataset.left_out:
            notes.insert(0, wording.left_out_note(dataset.left_out))
        labels = self.mode_of_draw
        return Posterior(
            names=parameters.names,
            draws=np.ascontiguousarray(parameters.values(coordinates).T),
            _slots=parameters.slots,
            problems=tuple(
                wording.describe(f, parameters.names) for f in dict.fromkeys(self.findings)
            ),
            notes=tuple(notes),
            log_evidence=outcome.log_evidence,
            log_evidence_error=outcome.log_evidence_error,
            evaluations=self.target.evaluations,
            points=None if dataset is None else len(dataset.y),
            seed=self.options.seed,
            acceptance=outcome.acceptance,
            burn_in=None if outcome.burn_in is None else outcome.burn_in.transpose(1, 2, 0),
            _chain_count=outcome.chains.shape[1],
            _best=parameters.values(best[:, None])[:, 0],
            _mode_of_draw=np.zeros(coordinates.shape[1], np.intp) if labels is None else labels,
            _likelihood=likelihood,
        )
