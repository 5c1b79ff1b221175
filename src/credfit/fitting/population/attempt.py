"""From each source's own fit to the chains of the whole hierarchy."""

import numpy as np

from credfit.arrays import Floats, Mask, evenly
from credfit.engine.bulk.dealing import steps_for
from credfit.engine.hierarchy.schedule import Run
from credfit.engine.monitor import CutShort
from credfit.errors import InputError
from credfit.fitting.many.block import RAISED
from credfit.fitting.options import Options
from credfit.problem.fit_target import FitTarget
from credfit.problem.function import BatchingFailed, probe_rows
from credfit.problem.hierarchy.roles import Roles
from credfit.problem.hierarchy.target import PopulationTarget
from credfit.problem.survey import Survey
from credfit.results.catalogue import Catalogue
from credfit.running.watch import Watch
from credfit.running.workers import Workers

_ARCHIVED = 32  # draws of each source's own fit
_CANDIDATES = 128
_TOO_DIFFERENT = (
    "a population fit needs sources that can be evaluated together, so: no x_errors; priors for "
    "each source only on the model's parameters, and all of one kind (Uniform, LogUniform, Normal "
    "or LogNormal); and a prior for every fitted setting of the noise"
)


class HierarchyAttempt:
    """``joined`` marks the sources in the hierarchy; ``chains`` is None if they never began."""

    def __init__(self, survey: Survey, roles: Roles, options: Options, watch: Watch) -> None:
        self.survey, self.roles, self.options, self._watch = survey, roles, options, watch
        self.rng = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=(0, 1)))
        self.is_cut_short = False
        self.chains: Run | None = None
        self.joined = np.ones(len(survey), dtype=bool)
        self.joined[[*survey.obstacles(), *survey.prior_faults()]] = False
        self._state()

    def run(self, independent: Catalogue) -> None:
        try:
            if independent._unfinished.any():
                raise CutShort
            self._leave_out(np.array([text.startswith(RAISED) for text in independent.problems]))
            try:
                self._sample(independent, may_batch=True)
            except BatchingFailed:
                self.chains = None
                self._sample(independent, may_batch=False)
        except (CutShort, KeyboardInterrupt):
            self.is_cut_short = True

    def _state(self) -> None:
        if self.joined.sum() < (least := len(self.roles.members) + 2):
            raise InputError(f"this population needs at least {least} sources that can be fitted")
        if (stated := self.survey.take(np.flatnonzero(self.joined)).together()) is None:
            raise InputError(_TOO_DIFFERENT)
        self.likelihood, self.differences = stated

    def _leave_out(self, sources: Mask) -> None:
        if (sources & self.joined).any():
            self.joined &= ~sources
            self._state()

    def _sample(self, independent: Catalogue, *, may_batch: bool) -> None:
        fit, fitted = self._prepared(independent, may_batch)
        rows = np.flatnonzero(self.joined)
        self._refuse_gaps(fitted)
        properties = {
            name: own._replace(values=own.values[rows], errors=own.errors[rows])
            for name, own in self.roles.properties.items()
        }
        for name, own in properties.items():
            known = np.flatnonzero(~np.isnan(own.values))
            shape = _ARCHIVED, len(rows)
            like = np.where(np.isnan(own.values), self.rng.choice(known, shape), range(len(rows)))
            drawn = self.rng.normal(own.values[like], own.errors[like])
            low, high = own.prior.support
            inset = 0.1 * np.minimum(own.errors[like], high - low)
            fitted[name] = drawn.clip(low + inset, high - inset)
        self.target = target = PopulationTarget(fit, self.roles, properties, fitted)
        pairs = zip(target.scales, target.names, strict=True)
        archive = np.array([scale.unbounded(fitted[name]) for scale, name in pairs])
        self.chains = Run(target, self.options.ess, steps_for(self.options.ess), self._watch)
        fit.evaluator = Workers(self.options.workers)
        try:
            self.chains.run(archive, self.rng)
        finally:
            fit.evaluator.close()
        count = probe_rows(self.survey.data.y.shape[1:])
        shared = self.chains.hypers().shared[:1].T
        sources = self.rng.integers(target.sources, size=count)
        values = target.values(self.chains.points(sources)[..., 0, 0], shared, sources)
        model = self.likelihood.terms[""].function
        model.recheck(model.tagged(target.arguments(values), sources))

    def _prepared(
        self, independent: Catalogue, may_batch: bool
    ) -> tuple[FitTarget, dict[str, Floats]]:
        """The target, and by name, values (draws, sources) at which its likelihood is finite."""
        parameters, rng = self.likelihood.parameters, self.rng
        fit = FitTarget(self.likelihood, parameters.hint({}), self._watch)
        fit.prepare(rng, may_batch=may_batch)
        if not (has_own := independent.converged[self.joined]).any():
            raise InputError(f"no source could be fitted by itself: {independent.problems[0]}")
        columns = evenly(independent._plan.draws, _ARCHIVED)
        values = np.empty((len(parameters.names), _ARCHIVED, fit.sources))
        for row, name in enumerate(parameters.names):
            if name in independent:
                values[row] = np.vstack(
                    [p[:, columns] for p in independent._pieces(name, self.joined)]
                ).T
            else:  # a calibration factor, which the sources' own fits integrated out
                values[row] = np.median(parameters.values(fit.draw_inside(rng, 1001))[row])
            if stretch := self.differences.stretches.get(name):
                values[row] = stretch.inverse()(values[row], slice(None))
        hopeless = np.zeros(len(self.survey), dtype=bool)
        for source in np.flatnonzero(~has_own):
            # A source that its data alone leave unconfined still belongs to the population.
            others = rng.choice(np.flatnonzero(has_own), _CANDIDATES)
            tried = values[:, rng.integers(_ARCHIVED, size=_CANDIDATES), others]
            found = np.fmax(fit.at_values(tried, np.full(_CANDIDATES, source)), -np.inf)
            best = (-found).argsort()[: min(_ARCHIVED, max(1, np.isfinite(found).sum()))]
            values[..., source] = tried[:, np.resize(best, _ARCHIVED)]
            hopeless[np.flatnonzero(self.joined)[source]] = found.max() == -np.inf
        if hopeless.any():
            self._leave_out(hopeless)
            return self._prepared(independent, may_batch)
        return fit, dict(zip(parameters.names, values, strict=True))

    def _refuse_gaps(self, fitted: dict[str, Floats]) -> None:
        values = np.array(list(fitted.values()))[:, :3].transpose(2, 0, 1)
        part = self.survey.take(np.flatnonzero(self.joined))
        if not part.ignores_gaps(self.likelihood, self.differences, np.arange(len(part)), values):
            raise InputError(
                "the model's value at one point depends on the other x, so in a population fit "
                "every source must have the same number of points"
            )
