"""Run the engine on one source."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.engine import schedule
from credfit.engine.chains.labels import label_draws
from credfit.engine.gaussian import draw_exactly
from credfit.engine.modes.best import highest_point
from credfit.engine.modes.confinement import unconfined
from credfit.engine.modes.peaks import Peaks, group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault, Finding, Outcome
from credfit.errors import ConvergenceWarning, ImproperPosterior, InputError, NotConverged
from credfit.fitting import wording
from credfit.fitting.options import Options
from credfit.fitting.wrap import Found, as_posterior
from credfit.problem.economy.sampling import sample_economically
from credfit.problem.function import BatchingFailed
from credfit.problem.likelihood import Likelihood
from credfit.problem.target import PosteriorTarget
from credfit.results.posterior import Posterior
from credfit.running.watch import Watch
from credfit.running.workers import Workers, keep_temporaries_in_memory

_KEPT_DRAWS = 8
_SHARP = 0.15  # a logarithm's deviation, under which its Jacobian hardly moves the peak


def run(
    kind: Callable[..., PosteriorTarget],
    likelihood: Likelihood,
    hint: Floats,
    options: Options,
    refit: Callable[..., Posterior] | None = None,
    earlier: Posterior | None = None,
) -> Posterior:
    """Raises NotConverged if the engine gave up, and warns if the user cut it short.

    ``refit`` serves the result's ``update``, and ``earlier`` is the posterior being updated.
    """
    with closing(Watch(options.max_seconds, options.progress)) as watch:
        posterior, faults = attempt(kind, likelihood, hint, options, watch, refit, earlier)
    reasons = "; ".join(posterior.problems)
    if Fault.UNCONFINED in faults:
        raise ImproperPosterior(reasons, posterior)
    if Fault.CUT_SHORT in faults:
        callers = 1 + (refit is not None) + (earlier is not None)  # up to the user's own line
        warnings.warn(reasons, ConvergenceWarning, stacklevel=2 + callers)
    elif faults:
        raise NotConverged(f"{reasons}. {wording.ADVICE}", posterior)
    return posterior


def attempt(
    kind: Callable[..., PosteriorTarget],
    likelihood: Likelihood,
    hint: Floats,
    options: Options,
    watch: Watch,
    refit: Callable[..., Posterior] | None = None,
    earlier: Posterior | None = None,
    stages: "Callable[..., Attempt] | None" = None,
) -> tuple[Posterior, set[Fault]]:
    """Whatever came of it, and what is wrong with that."""
    keep_temporaries_in_memory()
    with np.errstate(all="ignore"):
        for may_batch in (True, False):
            tried = (stages or Attempt)(kind(likelihood, hint, watch), options, may_batch)
            tried.target.evaluator = workers = Workers(options.workers)
            try:
                tried.run(earlier)
            except BatchingFailed:
                continue
            except (CutShort, KeyboardInterrupt):
                watch.stop()
                tried.found.findings.insert(0, Finding(Fault.CUT_SHORT))
            finally:
                workers.close()
            break
        found = tried.found
        found.peaks = None if tried.search is None else tried.search.peaks
        posterior = as_posterior(tried.target, found, tried.rng, options.seed, refit)
    return posterior, {finding.fault for finding in found.findings}


class Attempt:
    """The stages of a run. Each leaves enough behind for a result, should the next not end."""

    def __init__(self, target: PosteriorTarget, options: Options, may_batch: bool) -> None:
        self.target, self.options, self.may_batch = target, options, may_batch
        self.rng = np.random.default_rng(options.seed)
        self.search: Search | None = None
        self.found = Found()

    def run(self, earlier: Posterior | None) -> None:
        target, found = self.target, self.found
        target.prepare(self.rng, may_batch=self.may_batch)
        draws = self._draw_exactly()
        if draws is None:
            draws = self._search_and_sample(earlier)
        target.monitor.stage("checking")
        target.likelihood.recheck(target.probes(self.rng, near=draws))
        if found.outcome is not None:
            found.mode_of_draw = self._label(self._peaks, draws)
        if found.best is None:
            found.best = self._best(draws)
        if target.tally.met_nan and not target.unranged.any():
            self._note_undefined()

    def _draw_exactly(self) -> Floats | None:
        target, options = self.target, self.options
        if options.sampler is not None or target.given_starts is not None:
            return None
        if (exact := draw_exactly(target, self.rng, options.ess)) is None:
            return None
        self.search = Search(target, self.rng)
        self.search.peaks, self.found.best = exact.peaks, exact.best
        self._keep(exact.outcome)
        return exact.outcome.chains.reshape(target.dimension, -1)

    def _search_and_sample(self, earlier: Posterior | None) -> Floats:
        target, found = self.target, self.found
        likelihood, parameters = target.likelihood, target.parameters
        learned = _learned(target, earlier, self.rng)
        peaks = self._search(*learned) if learned else self._search(target.given_starts)
        if parameters.periodic or likelihood.approximate:
            peaks = self._adjusted(peaks)
        draws = self._sample(peaks)
        if target.withdraws_assumption(draws, self.rng):
            found.outcome = None
            draws = self._sample(self._search_again(_points(self._peaks).T))
        while likelihood.approximate and found.outcome is not None:
            from credfit.problem.adjustment import refine_at_draws

            if not refine_at_draws(target, draws):
                break
            found.outcome = None
            draws = self._sample(self._search_again(parameters.values(_points(self._peaks).T)))
        return draws

    def _best(self, draws: Floats) -> Floats:
        target = self.target
        likelihood, parameters = target.likelihood, target.parameters
        # With any other prior, the maximum need not be near the search's peaks.
        plain = np.array([prior.log_concave for prior in parameters.priors])
        if parameters.logarithmic.any():
            plain &= ~parameters.logarithmic | (draws.std(axis=1) < _SHARP)
        is_plain = target.has_residuals and bool((plain | likelihood.nuisance()).all())
        is_plain = is_plain and not parameters.walls.rows
        # Only least squares converges fast enough for every digit to be cheap.
        tolerance = 1e-10 if likelihood.is_least_squares else 1e-6
        tilt = -1.0 * parameters.logarithmic
        return highest_point(target, self._peaks, None if is_plain else draws, tilt, tolerance)

    @property
    def _peaks(self) -> Peaks:
        assert self.search is not None and self.search.peaks is not None
        return self.search.peaks

    def _search(self, summits: Floats | None = None, draws: Floats | None = None) -> Peaks:
        """Known ``summits`` are only kept in view, but ``draws`` count as the search's starts."""
        target = self.target
        target.monitor.stage("searching for modes")
        self.search = Search(target, self.rng)
        for values, hits in ((summits, 0), (draws, 1)):
            if values is not None:
                self.search.absorb(target.parameters.coordinates(values)[None], hits=hits)
        peaks = self.search.peaks = self.search.run()
        if peaks.log_mass[0, 0] == -np.inf:
            self._refuse_empty()
        if peaks.hits[0, 0] < peaks.hits.sum() or not peaks.converged.all():
            # A search that found a muddle may have been misled by a wrong batch.
            target.likelihood.recheck(target.probes(self.rng, near=_points(peaks).T))
        target.check_peak(peaks.point[0, 0])
        return peaks

    def _adjusted(self, peaks: Peaks) -> Peaks:
        """Now that the modes are known, move seams away from them and integrate finely enough."""
        from credfit.problem.adjustment import move_seams, refine_at_peaks

        target = self.target
        summits = target.parameters.values(_points(peaks).T)
        # The other samplers take steps in the user's own range.
        if self.options.sampler is None and move_seams(target, peaks):
            peaks = self._search_again(summits)
        while target.likelihood.approximate and refine_at_peaks(target, peaks, self.rng):
            peaks = self._search_again(target.parameters.values(_points(peaks).T))
        return peaks

    def _search_again(self, summits: Floats) -> Peaks:
        self.search = None
        self.target.evaluator.close()
        self.target.prepare(self.rng, may_batch=self.may_batch)
        return self._search(summits)

    def _sample(self, peaks: Peaks) -> Floats:
        """Returns the draws (coordinates, count) or, if there is no use in any, the peaks."""
        target, options, found = self.target, self.options, self.found
        assert self.search is not None
        found.findings = list(self.search.findings[0])
        if free := np.flatnonzero(unconfined(target, peaks)[0]).tolist():
            found.findings.append(Finding(Fault.UNCONFINED, tuple(free)))
            if target.adequacy(peaks.point[:, 0], peaks.value[:, 0])[0] < 0:
                found.findings.append(Finding(Fault.NO_GOOD_FIT))
        if found.findings:
            return _points(peaks).T
        if options.sampler is None:
            return sample_economically(
                target, peaks, options.ess, self.rng, partial(self._auto, peaks)
            )
        names = target.parameters.names
        outcome = options.sampler.run(
            target, names, peaks, self.rng, options.ess, target.monitor, self._keep
        )
        self._keep(outcome)
        return outcome.chains.reshape(target.dimension, -1)

    def _auto(self, peaks: Peaks, target: PosteriorTarget) -> Floats:
        ess = self.options.ess
        revised = schedule.sample(target, peaks, self.rng, ess, target.monitor, self._keep)
        assert self.search is not None and self.found.outcome is not None
        self.search.peaks = revised
        return self.found.outcome.chains.reshape(target.dimension, -1)

    def _keep(self, outcome: Outcome) -> None:
        self.found.outcome, self.found.findings = outcome, list(outcome.findings)

    def _label(self, peaks: Peaks, draws: Floats) -> Indices | None:
        modes = group_peaks(self.target, peaks)[0]
        if not modes.any():
            return None
        if len(mirrored := np.unique(modes[peaks.mirrored[0] & (peaks.log_mass[0] > -np.inf)])) > 1:
            self.found.notes.append(wording.mirror_note(len(mirrored)))
        return label_draws(self.target, peaks, modes, draws)

    def _note_undefined(self) -> None:
        if share := self.target.undefined_share(self.rng):
            role = self.target.likelihood.functions[0].role
            self.found.notes.append(
                f"the {role} is NaN or overflows in {100 * share:.2g} % of the prior, "
                "which was given zero probability"
            )

    def _refuse_empty(self) -> None:
        target = self.target
        probes = target.probes(self.rng)
        target.likelihood.recheck(probes)
        raise InputError(
            f"the {target.likelihood.functions[0].role} is NaN or infinite at every parameter set "
            f"tried, such as {target.parameters.describe(probes[:, 0])}; "
            "check it there, or give a start where it is finite"
        )


def _points(peaks: Peaks) -> Floats:
    points: Floats = peaks.point[0, peaks.log_mass[0] > -np.inf]
    return points


def _learned(target: PosteriorTarget, earlier: Posterior | None, rng: Any) -> list[Floats]:
    """The values at an earlier fit's peaks and at some of its draws. New parameters are drawn."""
    if earlier is None or earlier._summits is None:
        return []
    parameters, names = target.parameters, earlier._likelihood.parameters.names
    rows = [parameters.names.index(name) for name in names]
    learned = []
    for old in (earlier._summits, rng.choice(earlier.draws, _KEPT_DRAWS)[:, : len(rows)].T):
        learned.append(values := parameters.values(target.draw(rng, old.shape[1])[0]))
        values[rows] = old
    return learned
