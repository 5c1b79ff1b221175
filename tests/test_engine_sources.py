"""The source axis: one search of a catalogue leads each source to its own posterior."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from synthetic import SHAPES, Shapes, truth

from credfit.engine import schedule
from credfit.engine.algebra import select
from credfit.engine.modes.search import Search
from credfit.engine.monitor import Monitor
from validation.harness import judge

MEMBERS = [(shape, k) for k in range(3) for shape in SHAPES]


@np.errstate(all="ignore")
def outcomes(members, seed, ess):
    target, rng, kept = Shapes(members), np.random.default_rng(seed), {}
    search = Search(target, rng)
    peaks = search.run()
    assert not any(search.findings)
    for source in range(len(members)):
        alone, own = target.take(np.array([source])), select(peaks, [source])
        schedule.sample(alone, own, rng, ess, Monitor(), partial(kept.__setitem__, source))
    return [kept[source] for source in range(len(members))]


def faults(outcome, member, ess):
    answer = SimpleNamespace(
        names=["a", "b"],
        chains=np.moveaxis(outcome.chains, 0, -1),
        log_evidence=outcome.log_evidence,
        log_evidence_error=outcome.log_evidence_error,
    )
    return judge(answer, truth(*member), ess=ess).faults


@pytest.mark.parametrize(("seed", "ess"), [(0, 400), (1, 400), (2, 2000), (3, 2000)])
def test_each_source_gets_its_own_moments_and_evidence(seed, ess):
    members = [MEMBERS[index] for index in np.random.default_rng(seed).permutation(len(MEMBERS))]
    for member, outcome in zip(members, outcomes(members, seed, ess), strict=True):
        assert not outcome.findings, member
        assert outcome.log_evidence_error < 0.1, member
        assert not faults(outcome, member, ess), member


def test_the_sources_can_be_told_apart():
    for outcome, other in zip(outcomes(MEMBERS[:4], 0, 2000), MEMBERS[8:], strict=True):
        assert faults(outcome, other, 2000), other


def test_copies_of_a_source_share_no_draws():
    first, second = outcomes([MEMBERS[0]] * 2, 0, 400)
    assert not np.isin(first.chains, second.chains).any()
