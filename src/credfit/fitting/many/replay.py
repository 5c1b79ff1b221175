"""The Posterior of one source of a catalogue, around the draws that it already has."""

from dataclasses import replace
from functools import partial

import numpy as np

from credfit.arrays import Floats
from credfit.engine.bulk.dealing import CHAINS
from credfit.engine.modes.peaks import Peaks
from credfit.engine.outcome import Outcome
from credfit.fitting.fit import update
from credfit.fitting.many.alone import attempt_alone
from credfit.fitting.options import Options
from credfit.fitting.run import Attempt
from credfit.problem.survey import Survey
from credfit.problem.target import PosteriorTarget
from credfit.results.posterior import Posterior

_STARTS = 16


def replay(survey: Survey, source: int, draws: Floats, seed: int) -> Posterior:
    """``draws`` is (parameters, draws). The evidence is left for the caller to fill in."""
    refit, stages = partial(update, survey.alone(source)[1], {}), partial(_Replay, draws)
    post, _ = attempt_alone(survey, source, draws.shape[1], seed, refit=refit, stages=stages)
    return replace(post, draws=np.ascontiguousarray(draws.T))


class _Replay(Attempt):
    """Finds the best fit and the modes as a fit does, but from the draws, and samples nothing."""

    def __init__(
        self, draws: Floats, target: PosteriorTarget, options: Options, may_batch: bool
    ) -> None:
        super().__init__(target, options, may_batch)
        self._draws = draws
        target.given_starts = draws[:, :: draws.shape[1] // _STARTS]

    def _sample(self, peaks: Peaks) -> Floats:
        points = self.target.parameters.coordinates(self._draws)
        self._keep(Outcome(points.reshape(len(points), CHAINS, -1)))
        return points
