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
from credfit.engine.outcome import Fault, Finding

_FULL_CALL, _LARGEST_GROUP = 2500, 8  # parameter sets, at which overhead no longer dominates
_FIRST_EPOCH, _LONG_EPOCH = 20, 2000  # iterations; each is twice the one before
_LEARNED = 3  # effective draws from each chain in an epoch, and one more for each hyperparameter
# In iterations for each effective draw: a run of the first length ends if it would need the second.
# The first such run is tuned anew, and the second given up.
_LIMITS = ((5, 100), (25, 300))
_DRIFT = 4.0  # standard errors
_SOURCE_SHARE = 0.25  # of the wanted ESS, which every source must reach
_SOURCE_RHAT = 1.05
_SOURCE_PATIENCE = 4.0  # times the length that the hyperparameters needed
_PIECE = 512  # sources


class Run:
    """A small hierarchy runs more chains at no more cost, and shows them end to end in groups.

    What ``hypers`` and ``shown`` give is usable after any interruption.
    """

    def __init__(self, target: Hierarchy, ess: int, steps: int, monitor: Monitor) -> None:
        """``steps`` is the length of the chains that are kept for the sources."""
        self.target, self._ess, self._steps, self._monitor = target, ess, steps, monitor
        room = _FULL_CALL // (CHAINS * target.sources) if target.is_cheap else 1
        self._group = min(max(room, 1), _LARGEST_GROUP)
        self._chains = CHAINS * self._group
        self.findings: list[Finding] = []
        self.mixed_sources = np.zeros(target.sources, dtype=bool)
        self._vectors: list[Floats] = []  # (chains, coordinates), for each iteration
        self._shown: list[Floats] = []
        # Single precision is ample for offsets from a source's own place.
        slots = 2 * -(-steps // self._group)
        shape = slots, target.dimension, self._chains, target.sources
        self._offsets = np.empty(shape, np.float32)

    def run(self, archive: Floats, rng: np.random.Generator) -> None:
        self._monitor.stage("burning in")
        sampler = Sampler(self.target, archive, self._chains, rng)
        sampler.approach()
        iterations = _FIRST_EPOCH
        wanted = _LEARNED * self._chains + sampler.hyper.vectors.shape[1]
        for limits in _LIMITS:
            while True:
                ess = sampler.tune(iterations)
                self._vectors, self._shown = [sampler.hyper.vectors], []
                iterations *= 2
                if iterations > 4 * _FIRST_EPOCH and (ess > wanted or iterations > _LONG_EPOCH):
                    break
            if self._sample(sampler, *(limit * self._ess for limit in limits)):
                return
            self._monitor.stage("tuning anew")

    @property
    def has_draws(self) -> bool:
        return bool(self._vectors)

    def hypers(self) -> Hyper:
        """Every draw, chain after chain."""
        return Hyper.of(np.concatenate(np.array(self._vectors).swapaxes(0, 1)), self.target.members)

    def shown(self) -> Floats:
        """The same as the caller knows them, (names, chains, steps)."""
        if fresh := self._vectors[len(self._shown) :]:
            found = self.target.present(Hyper.of(np.vstack(fresh), self.target.members))
            self._shown += list(found.reshape(len(fresh), self._chains, -1))
        return np.array(self._shown).T.reshape(-1, CHAINS, self._group * len(self._shown))

    @property
    def kept(self) -> Indices:
        """The draws of ``hypers`` that go with the sources' draws, (chains, steps)."""
        chain, slot = self._kept_slots()
        return chain * len(self._vectors) + slot * self._every

    def points(self, sources: Indices | slice) -> Floats:
        """The draws (coordinates, sources, chains, steps)."""
        chain, slot = self._kept_slots()
        offsets = self._offsets[..., sources][slot, :, chain]
        return offsets.transpose(2, 3, 0, 1) + self._origin[:, sources, None, None]

    def _kept_slots(self) -> tuple[Indices, Indices]:
        stored, count = -(-len(self._vectors) // self._every), CHAINS * self._steps
        return np.divmod(
            (np.arange(count) * stored * self._chains // count).reshape(CHAINS, -1), stored
        )

    def _sample(self, sampler: Sampler, trial: int, most: int) -> bool:
        self._origin, self._every = sampler.state.points.mean(axis=1), 1
        vectors: list[Floats] = []
        wanted, enough, learned = max(len(self._offsets) // 2, 100), math.inf, 0
        while True:
            each = sampler.evaluations_per_step
            self._monitor.stage("sampling", round(each * (wanted - len(vectors))))
            while len(vectors) < wanted:
                sampler.step()
                self._keep(sampler.state.points, len(vectors))
                vectors.append(sampler.hyper.vectors)
                if self._vectors is not vectors:
                    self._vectors, self._shown = vectors, []
            lack = self._judge()
            if not self.findings:
                enough = min(enough, _SOURCE_PATIENCE * wanted)
                self.mixed_sources = self._mixed_sources()
                if self.mixed_sources.all() or wanted >= enough:
                    return True
                lack = 1.6
            elif wanted >= trial and not wanted * lack < most * (1 if enough == math.inf else 2):
                return False
            if wanted >= 1.5 * learned:  # ever more rarely, which keeps the limit exact
                sampler.learn_hypers(np.array(vectors).T)
                learned = wanted
            wanted = math.ceil(wanted * min(max(1.05 * lack, 1.1), 2.5))

    def _judge(self) -> float:
        """Settle the findings. Returns how much the chains must grow."""
        shown = self.shown()
        mixed = mixing(shown)
        self.findings = mixing_findings(mixed, self._ess)
        is_alike = bool((mixed.rhat < LARGEST_RHAT).all())
        if self._group > 1:  # end to end, a drift that the chains share would not show
            ranks = shown.reshape(len(shown), -1).argsort(axis=1).argsort(axis=1)
            early, late = np.array_split(ranks.reshape(len(shown), self._chains, -1), 2, axis=2)
            moved = late.mean(axis=2) - early.mean(axis=2)
            error = moved.std(axis=1, ddof=1) / math.sqrt(self._chains)
            if len(rows := np.flatnonzero(np.abs(moved.mean(axis=1)) > _DRIFT * error)):
                self.findings.append(Finding(Fault.DRIFTING, tuple(rows.tolist())))
                is_alike = False
        return max(float(shortfall(mixed, self._ess).max()), 1.0 if is_alike else 1.2)

    def _keep(self, points: Floats, iteration: int) -> None:
        """Keep evenly spaced iterations, dropping every other one when there is no more room."""
        slot, rest = divmod(iteration, self._every)
        if slot == len(self._offsets):
            slot, self._every = slot // 2, 2 * self._every
            for earlier in range(1, slot):
                self._offsets[earlier] = self._offsets[2 * earlier]
        if not rest:
            self._offsets[slot] = points - self._origin[:, None]

    def _mixed_sources(self) -> Mask:
        found = []
        for first in range(0, self.target.sources, _PIECE):
            mixed = mixing(self.points(slice(first, first + _PIECE)), tails=False)
            is_mixed = (mixed.bulk_ess >= _SOURCE_SHARE * self._ess) & (mixed.rhat < _SOURCE_RHAT)
            found.append(is_mixed.all(axis=0))
        return np.concatenate(found)
