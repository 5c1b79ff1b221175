"""Proposals draw what their density says, and moves leave the posterior as it is."""

import numpy as np
import pytest
from scipy import stats
from synthetic import SHAPES, Shapes, banana, box, truth

from credfit.engine.chains.moves import LocalMoves, independent_steps
from credfit.engine.modes.peaks import group_peaks
from credfit.engine.modes.search import Search
from credfit.engine.proposals.learning import Lesson, learn
from credfit.engine.proposals.proposal import Batch, laplace_proposal

MEMBERS = [(shape, 1) for shape in SHAPES]
TARGET = Shapes(MEMBERS)
FIVE_SIGMA = 2 * stats.norm.sf(5)


@pytest.fixture(autouse=True)
def quiet():
    """As in a fit, where infinities are everyday values."""
    with np.errstate(all="ignore"):
        yield


def exact_draws(shape, k, rng, count):
    """By rejection from the prior; no shape rises above 1."""
    low, high = np.transpose(list(box(k).values()))
    kept = np.empty((2, 0))
    while kept.shape[1] < count:
        points = rng.uniform(low, high, (500_000, 2)).T
        accepted = shape(*points, k) > -rng.standard_exponential(points.shape[1])
        kept = np.hstack([kept, points[:, accepted]])
    return kept[:, :count]


@pytest.fixture(scope="module")
def posterior_draws():
    rng = np.random.default_rng(0)
    return np.stack([exact_draws(*member, rng, 16_000) for member in MEMBERS])


@pytest.fixture(scope="module")
@np.errstate(all="ignore")
def proposals(posterior_draws):
    rng = np.random.default_rng(1)
    peaks = Search(TARGET, rng).run()
    modes, laplace = group_peaks(TARGET, peaks), laplace_proposal(TARGET, peaks)
    points = posterior_draws[..., :2000]
    lesson = Lesson(points, TARGET.log_density(points), np.full((len(points), 2000), 1 / 2000))
    learned = learn(TARGET, laplace, modes, lesson, rng)
    split = learn(TARGET, learned, modes, lesson, rng, split=True)
    return {"laplace": laplace, "learned": learned, "split": split}


def test_the_proposals_under_test_have_bounds_and_bends(proposals):
    for name in ("learned", "split"):
        assert np.isfinite(proposals[name].learned.low).any()
        assert proposals[name].learned.bend is not None


@pytest.mark.parametrize("name", ["laplace", "learned", "split"])
def test_importance_weights_give_the_known_integrals(proposals, name):
    batch = proposals[name].draw(TARGET, np.random.default_rng(2), 100_000)
    for member, points, log_weight in zip(MEMBERS, batch.points, batch.log_weight, strict=True):
        known = truth(*member)
        weights = np.exp(log_weight - known.log_evidence)
        integrands = [weights - 1]
        for values, marginal in zip(points, known.marginals.values(), strict=True):
            standard = np.where(weights > 0, (values - marginal.mean) / marginal.sd, 0)
            integrands += [weights * standard, weights * (standard**2 - 1)]
        errors = stats.sem(integrands, axis=1)
        assert (np.abs(np.mean(integrands, axis=1)) < 5 * errors).all(), member
        assert name == "laplace" or errors[0] < 0.005, member


@pytest.mark.parametrize("name", ["learned", "split"])
def test_draws_fall_in_each_cell_as_often_as_the_density_says(proposals, name):
    """The weights above feel only the posterior's bulk; this reaches the proposal's own tails."""
    source, count, edges = MEMBERS.index((banana, 1)), 100_000, np.linspace(0.1, 0.9, 9)
    middles = 0.1 + 0.8 * (np.arange(400) + 0.5) / 400
    shares = np.reshape(np.meshgrid(middles, middles, indexing="ij"), (2, -1))
    grid = TARGET.low[..., None] + TARGET.width[..., None] * shares
    density = np.exp(proposals[name].log_density(TARGET, grid, TARGET.log_prior(grid))[source])
    cell_area = TARGET.width[source].prod() * 0.1**2
    expected = count * cell_area * density.reshape(8, 50, 8, 50).mean(axis=(1, 3))
    points = proposals[name].draw(TARGET, np.random.default_rng(3), count).points[source]
    found, *_ = np.histogram2d(*((points.T - TARGET.low[source]) / TARGET.width[source]).T, edges)
    assert stats.chi2.sf(((found - expected) ** 2 / expected).sum(), found.size) > FIVE_SIGMA


class FixedExponentials:
    def __init__(self, value):
        self.value = value

    def standard_exponential(self, shape):
        return np.full(shape, self.value)


@pytest.mark.parametrize("minus_log_uniform", [0.05, 0.7, 3.0])
def test_independent_steps_match_an_obvious_loop(minus_log_uniform):
    rng, (sources, chains, steps) = np.random.default_rng(4), (3, 4, 25)
    state, offers = (
        Batch(rng.normal(size=(sources, 2, count)), *rng.normal(size=(2, sources, count)))
        for count in (chains, chains * steps)
    )
    offers.log_density[:, ::7] = -np.inf
    trace = independent_steps(state, offers, FixedExponentials(minus_log_uniform))
    for source, chain in np.ndindex(sources, chains):
        current = [field[source, ..., chain] for field in state]
        for step in range(steps):
            offer = [field[source, ..., step * chains + chain] for field in offers]
            if -minus_log_uniform < offer[1] - current[1] + current[2] - offer[2]:
                current = offer
            for field, value in zip(trace, current, strict=True):
                assert np.array_equal(field[source, ..., chain, step], value)


def assert_same_distribution(before, after):
    """Chains that start in the posterior gain nothing on average, in any function of the point."""

    def features(points):
        standard = (points - before.mean(axis=2, keepdims=True)) / before.std(axis=2, keepdims=True)
        return np.hstack([standard, standard**2, TARGET.log_density(points)[:, None]])

    change = features(after) - features(before)
    assert (np.abs(change.mean(axis=2)) < 5 * stats.sem(change, axis=2)).all()
    assert ((after != before).any(axis=1).mean(axis=1) > 0.8).all()


@pytest.mark.parametrize("name", ["laplace", "split"])
def test_local_moves_leave_the_posterior_invariant(proposals, posterior_draws, name):
    archive, start = posterior_draws[..., :2000], posterior_draws[..., 2000:]
    proposal, moves = proposals[name], LocalMoves(TARGET, np.random.default_rng(5))
    moved = moves.run(proposal.evaluate(TARGET, start), proposal, archive, 12, tune=False)
    assert_same_distribution(start, moved.points)
    for carried, fresh in zip(moved, proposal.evaluate(TARGET, moved.points), strict=True):
        assert np.allclose(carried, fresh)


def test_independent_steps_leave_the_posterior_invariant(proposals, posterior_draws):
    proposal, start, rng = proposals["split"], posterior_draws[..., 2000:], np.random.default_rng(6)
    offers = proposal.draw(TARGET, rng, 5 * start.shape[2])
    trace = independent_steps(proposal.evaluate(TARGET, start), offers, rng)
    assert_same_distribution(start, trace.points[..., -1])
