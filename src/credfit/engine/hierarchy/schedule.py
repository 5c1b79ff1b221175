"""Burn in, then sample a hierarchy until it can be trusted."""

import math

import numpy as np

from credfit.arrays import Floats, Indices, Mask
from credfit.diagnostics import LARGEST_RHAT, mixing
from credfit.engine.bulk.dealing import CHAINS
from credfit.engine.chains.verdict import mixing_findings, shortfall
from credfit.engine.hierarchy.sampler import Sampler
from credfit.engine.hierarchy.target import Hierarchy, Hyper
from credfit.engine.monitor import Monitor
from credfit.engine.outcome import Finding

_FIRST_EPOCH = 20  # iterations; each is twice the one before
_LEARNED = 12  # effective draws in an epoch, and one more for each hyperparameter
_LIMITS = (20, 60)  # iterations for each effective draw, before tuning anew and before giving up
_SOURCE_SHARE = 0.25  # of the wanted ESS, which every source must reach
_SOURCE_RHAT = 1.05
_SOURCE_PATIENCE = 4.0  # times the length that the hyperparameters needed
_PIECE = 512  # sources


class Run:
    """What is in ``vectors`` and ``findings`` is usable after any interruption."""

    def __init__(self, target: Hierarchy, ess: int, steps: int, monitor: Monitor) -> None:
        """``steps`` is how many of each chain's iterations are kept for the sources."""
        self.target, self._ess, self._steps, self._monitor = target, ess, steps, monitor
        self.vectors: list[Floats] = []  # (chains, coordinates), for each iteration
        self.findings: list[Finding] = []
        self.mixed_sources = np.zeros(target.sources, dtype=bool)
        self._shown: list[Floats] = []
        # Single precision is ample for offsets from a source's own place.
        self._offsets = np.empty((2 * steps, target.dimension, CHAINS, target.sources), np.float32)

    def run(self, archive: Floats, rng: np.random.Generator) -> None:
        self._monitor.stage("burning in")
        sampler = Sampler(self.target, archive, rng)
        sampler.approach()
        iterations, wanted = _FIRST_EPOCH, _LEARNED + sampler.hyper.vectors.shape[1]
        for limit in _LIMITS:
            while True:
                ess = sampler.tune(iterations)
                self.vectors, self._shown = [sampler.hyper.vectors], []
                iterations *= 2
                if iterations > 4 * _FIRST_EPOCH and (ess > wanted or iterations > 100 * limit):
                    break
            if self._sample(sampler, limit * self._ess):
                return
            self._monitor.stage("tuning anew")

    @property
    def kept(self) -> Indices:
        """The iterations that the sources' draws are from."""
        stored = -(-len(self.vectors) // self._every)
        return np.arange(self._steps) * stored // self._steps * self._every

    def points(self, sources: Indices | slice) -> Floats:
        """The draws (coordinates, sources, chains, steps)."""
        offsets = self._offsets[..., sources][self.kept // self._every]
        return offsets.transpose(1, 3, 2, 0) + self._origin[:, sources, None, None]

    def shown(self) -> Floats:
        """The hyperparameters as the caller knows them, (names, chains, iterations)."""
        if fresh := self.vectors[len(self._shown) :]:
            found = self.target.present(Hyper.of(np.vstack(fresh), self.target.members))
            self._shown += list(found.reshape(len(fresh), CHAINS, -1))
        return np.array(self._shown).T

    def _sample(self, sampler: Sampler, limit: int) -> bool:
        self._origin, self._every = sampler.state.points.mean(axis=1), 1
        vectors: list[Floats] = []
        wanted, enough = max(self._steps, self._ess // 2), math.inf
        learned = 0
        while True:
            rows = CHAINS * self.target.sources
            self._monitor.stage("sampling", round(3.25 * rows * (wanted - len(vectors))))
            while len(vectors) < wanted:
                sampler.step()
                self._keep(sampler.state.points, len(vectors))
                vectors.append(sampler.hyper.vectors)
                if self.vectors is not vectors:
                    self.vectors, self._shown = vectors, []
            mixed = mixing(self.shown())
            self.findings = mixing_findings(mixed, self._ess)
            lack = float(shortfall(mixed, self._ess).max())
            if not self.findings:
                enough = min(enough, _SOURCE_PATIENCE * wanted)
                self.mixed_sources = self._mixed_sources()
                if self.mixed_sources.all() or wanted >= enough:
                    return True
                lack = 1.6
            elif wanted >= limit and enough == math.inf or wanted >= 2 * limit:
                return False
            elif not (mixed.rhat < LARGEST_RHAT).all():
                lack = max(lack, 1.2)
            if wanted >= 1.5 * learned:  # ever more rarely, which keeps the limit exact
                sampler.learn_hypers(np.array(vectors).T)
                learned = wanted
            wanted = 2 * math.ceil(wanted * min(max(1.05 * lack, 1.1), 2.5) / 2)

    def _keep(self, points: Floats, iteration: int) -> None:
        """Keep evenly spaced iterations, dropping every other one when there is no more room."""
        slot, rest = divmod(iteration, self._every)
        if slot == len(self._offsets):
            for earlier in range(1, self._steps):
                self._offsets[earlier] = self._offsets[2 * earlier]
            slot, self._every = self._steps, 2 * self._every
        if not rest:
            self._offsets[slot] = points - self._origin[:, None]

    def _mixed_sources(self) -> Mask:
        found = []
        for first in range(0, self.target.sources, _PIECE):
            mixed = mixing(self.points(slice(first, first + _PIECE)), tails=False)
            is_mixed = (mixed.bulk_ess >= _SOURCE_SHARE * self._ess) & (mixed.rhat < _SOURCE_RHAT)
            found.append(is_mixed.all(axis=0))
        return np.concatenate(found)
