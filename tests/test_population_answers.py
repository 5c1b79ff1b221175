"""Population fits against answers that are known exactly."""

import json

import numpy as np
import pytest
from checks import assert_moments
from populations import (
    DESIGN,
    ESS,
    X,
    assert_exact,
    fit,
    gaussian_hierarchy,
    level,
    line,
    lines,
    on_a_grid,
    source_faults,
)
from scipy import stats

import credfit as cf
from credfit.priors import LogNormal, LogUniform, Normal, Periodic
from credfit.priors.adapters import as_prior
from credfit.problem.hierarchy.moments import moments
from credfit.problem.hierarchy.scales import Scale
from validation.harness import judge
from validation.truth import (
    Marginal,
    Truth,
    from_distribution,
    from_normals,
    from_weights,
    midpoints,
    normalise,
)

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # Rubin (1981)
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
WIDE = {"a": Normal(0, 5), "b": Normal(0, 5)}
NOISE = 0.25 * np.eye(4)


@pytest.fixture(scope="module")
def schools():
    priors = {"mean_a": Normal(0, 5), "sd_a": stats.halfcauchy(0, 5)}
    return fit(level, [0], EFFECTS, ERRORS, priors=priors)


def test_eight_schools_against_quadrature(schools):
    mean, shares = np.meshgrid(midpoints(-20, 30, 200), midpoints(0, 1, 400))
    mean, sd = mean.reshape(-1, 1), stats.halfcauchy(0, 5).ppf(shares).reshape(-1, 1)
    terms = stats.norm.logpdf(EFFECTS, mean, np.hypot(sd, ERRORS))
    weights = normalise(terms.sum(axis=1) + stats.norm.logpdf(mean[:, 0], 0, 5))[0]
    trust = sd**2 / (sd**2 + ERRORS**2)
    means, variances = mean + trust * (EFFECTS - mean), trust * ERRORS**2
    hyper = {"mean_a": from_weights(mean[:, 0], weights), "sd_a": from_weights(sd[:, 0], weights)}
    sources = {("a", j): from_normals(weights, means[:, j], variances[:, j]) for j in range(8)}
    assert_exact(schools, hyper, sources)


def test_eight_schools_against_posteriordb(schools, shared_data):
    published = json.loads((shared_data / "posteriordb/eight_schools/reference.json").read_text())
    known = {
        name: Marginal(own["mean"], own["sd"], ess=published["min_ess_bulk"])
        for name, own in published["parameters"].items()
    }
    sources = {("a", j): known[f"theta[{j + 1}]"] for j in range(8)}
    assert_exact(schools, {"mean_a": known["mu"], "sd_a": known["tau"]}, sources)


def test_two_correlated_parameters_with_gaps():
    y = lines(20)[1]
    y[0, 1:] = y[1, 2] = np.nan  # one source that its own data cannot confine
    pop = fit(line, X, y, 0.5, priors=WIDE, population=["a", "b"])
    hyper, sources = gaussian_hierarchy(y, ["a", "b"], lambda: (DESIGN, 0, NOISE), size=5)
    assert_exact(pop, hyper, sources)
    assert source_faults(pop.independent, sources)  # so the comparison can fail


def test_fixed_hyperparameters_leave_the_rest_exact(tmp_path):
    y, fixed = lines(20)[1], {"mean_a": 2.5, "sd_b": 1.0}
    pop = fit(line, X, y, 0.5, priors=WIDE | fixed, population=["a", "b"])
    exact = gaussian_hierarchy(y, ["a", "b"], lambda: (DESIGN, 0, NOISE), size=5, fixed=fixed)
    assert_exact(pop, *exact)
    loaded = cf.load(pop.save(tmp_path / "fixed.nc"), line)
    assert "sd_b is fixed at 1" in str(loaded)
    assert np.allclose(loaded.derive(up=lambda a, mean_a: a - mean_a)["up"], pop["a"] - 2.5)
    assert np.array_equal(loaded.source(0)["a"], pop["a"][0])


def test_a_property_with_gaps_and_a_shared_parameter():
    rng, (truths, _) = np.random.default_rng(1), lines(20)
    y, z = rng.normal(truths[:, :1] + 2 * X, 0.5), rng.normal(truths[:, 1], 0.3)
    z[::4] = np.nan
    priors = WIDE | {"Z": Normal(0, 5)}
    pop = fit(line, X, y, 0.5, priors=priors, shared=["b"], properties={"Z": (z, 0.3)})
    design, noise = np.array([[1.0, 0]] * 4 + [[0, 1]]), np.diag([0.25] * 4 + [0.09])
    exact = gaussian_hierarchy(
        np.column_stack([y, z]),
        ["a", "Z"],
        lambda b: (design, b * np.append(X, 0), noise),
        size=5,
        others={"b": stats.norm(0, 5)},
    )
    assert_exact(pop, *exact)


@pytest.mark.parametrize("noise", [NOISE, 0.15 * np.eye(4) + 0.1], ids=["errors", "covariance"])
def test_one_calibration_factor_for_each_band(noise):
    rng, bands, factors = np.random.default_rng(2), [100, 160, 250, 350], [1.1, 0.9, 1.05, 0.95]
    y = rng.multivariate_normal(np.zeros(4), noise, 20) + rng.normal(10, 2, (20, 1)) * factors
    errors = 0.5 if noise is NOISE else cf.noise.Gaussian(covariance=noise)
    pop = fit(level, cf.Dataset(bands, y, errors, calibration=0.1), priors={"a": Normal(0, 10)})
    exact = gaussian_hierarchy(
        y,
        ["a"],
        lambda *each: (np.concatenate(each, axis=1), 0, noise),
        size=10,
        others={f"calibration_{band}": stats.norm(1, 0.1) for band in bands},
    )
    assert_exact(pop, *exact)
    ratio = pop.hyper["calibration_100"] / pop.hyper["calibration_160"]
    assert abs(ratio.mean() - 1.1 / 0.9) < 4 * ratio.std() < 0.1
    assert "one factor for each band" in str(pop)


def test_named_factors_beside_a_covariance_are_those_that_were_integrated_out():
    errors = cf.noise.Gaussian(covariance=0.15 * np.eye(4) + 0.1)
    data = cf.Dataset(X, lines(1)[1][0], errors, calibration=(0.1, list("ppqq")))
    integrated = cf.fit(line, data, priors=WIDE, seed=1, ess=20_000)
    named = cf.fit(line, data, priors=WIDE | {"calibration_p": Normal(1, 0.1)}, seed=1, ess=1000)
    assert named.names == ("a", "b", "calibration_p", "calibration_q")
    assert_moments(named.chains[..., :2], integrated.draws.mean(0), integrated.draws.std(0))
    error = np.hypot(named.log_evidence_error, integrated.log_evidence_error)
    assert abs(named.log_evidence - integrated.log_evidence) < 5 * error


# A prior, and what the manual says that it makes of a standard normal.
RANGES = {
    "two-sided": ((0, 6), lambda u: 6 * stats.norm.cdf(u)),
    "logarithmic": (LogUniform(0.5, 20), lambda u: 0.5 * 40 ** stats.norm.cdf(u)),
    "one-sided": (LogNormal(3, 0.5), lambda u: 3 * np.exp(0.5 * u)),
    "from above": (-stats.exp(stats.Normal(sigma=0.5)) + 6, lambda u: 6 - np.exp(-0.5 * u)),
    "unbounded": (Normal(3, 2), lambda u: 3 + 2 * u),
}


@pytest.mark.parametrize(
    ("kind", "freedom"), [*((kind, None) for kind in RANGES), ("two-sided", 3)]
)
def test_each_kind_of_range_with_upper_limits(kind, freedom):
    (prior, to_value), rng = RANGES[kind], np.random.default_rng(3)
    y = rng.normal(to_value(rng.normal(0, 0.5, (25, 1))), 0.5, (25, 2))
    limit = np.quantile(y, 0.2)
    faint, y = y < limit, np.maximum(y, limit)

    def log_likelihood(a):
        law = stats.norm(a[..., None], 0.5)
        return np.where(faint, law.logcdf(y), law.logpdf(y)).sum(axis=-1)

    data = cf.Dataset([0, 1], y, 0.5, upper_limits=faint)
    pop = fit(level, data, priors={"a": prior}, freedom=freedom)
    law = stats.t(freedom) if freedom else stats.norm
    assert_exact(pop, *on_a_grid(log_likelihood, to_value, law))


def test_counts_with_constants_and_each_sources_own_x():
    rng = np.random.default_rng(4)
    times, area = [rng.uniform(0.5, 2, 1 + i % 3) for i in range(25)], rng.uniform(1, 2, 25)
    rates = 6 * stats.norm.cdf(rng.normal(0, 0.5, 25))
    counts = [rng.poisson(t * s * a) for t, s, a in zip(times, area, rates, strict=True)]
    exposure, total = area * list(map(sum, times)), np.array(list(map(sum, counts)))
    pop = fit(
        lambda time, a, area: a * area * time,
        cf.PerSource(times),
        counts,
        cf.noise.Poisson(),
        priors={"a": (0, 6)},
        constants={"area": area},
    )
    exact = on_a_grid(lambda a: stats.poisson.logpmf(total, a * exposure), RANGES["two-sided"][1])
    assert_exact(pop, *exact)


def test_a_prior_for_each_source_outside_the_population():
    truths, y = lines(20)
    priors = {"a": Normal(0, 5), "b": cf.PerSource(Normal, truths[:, 1], 0.2)}
    x, y = X + 1, y + truths[:, 1:]
    left = y - truths[:, 1:] * x
    measure = DESIGN[:, :1], 0, NOISE + 0.04 * np.outer(x, x)
    exact = gaussian_hierarchy(left, ["a"], lambda: measure, size=5)
    assert_exact(fit(line, x, y, 0.5, priors=priors), *exact)


def test_a_flat_prior_leaves_the_hyperpriors_weak():
    y = 1e6 + np.random.default_rng(5).normal(0, 2e-3, 40)
    pop = fit(level, [0], y, 1e-3)
    # With flat hyperpriors, which the weak ones must resemble to a tenth of a deviation.
    sd = midpoints(0, 0.01, 1000)
    total = sd**2 + 1e-6
    weights = normalise(-19.5 * np.log(total) - 20 * y.var() / total)[0]
    exact = {
        "mean_a": from_normals(weights, y.mean(), total / 40),
        "sd_a": from_weights(sd, weights),
    }
    for name, own in exact.items():
        error = pop.hyper.summary().loc[name, "mcse"]
        assert abs(pop.hyper[name].mean() - own.mean) < 0.1 * own.sd + 5 * error


@pytest.mark.parametrize("shared", [["phase"], []])
def test_a_phase_at_the_seam_is_like_any_other(shared):
    x, rng = np.linspace(0, 2 * np.pi, 6, endpoint=False), np.random.default_rng(6)
    y = rng.normal(rng.normal(3, 1, (10, 1)) + np.sin(x), 0.3)
    priors = {"a": Normal(0, 5), "phase": Periodic(0, 2 * np.pi)}
    pop = fit(lambda x, a, phase: a + np.sin(x + phase), x, y, 0.3, priors=priors, shared=shared)
    # Over a whole period, the level and the phase are independent.
    grid = midpoints(-np.pi, np.pi, 1000)
    terms = np.sin(x + grid[:, None]) @ y.T / 0.09
    exact = from_weights(grid, normalise(terms.sum(axis=1) if shared else terms[:, 0])[0])
    post = pop.hyper if shared else pop.source(0)
    turned = post.derive(turned=lambda phase: (phase + np.pi) % (2 * np.pi) - np.pi)
    assert not judge(turned, Truth({"turned": exact}), ess=ESS // 2).faults
    assert post.summary().loc["phase", "sd"] == pytest.approx(turned["turned"].std(), rel=0.01)


NARROW = {"mean_a": stats.norm(1.5, 1e-4), "corr_a_b": stats.uniform(-0.3, 1e-4)}


@pytest.mark.parametrize(
    ("fixed", "narrow"),
    [({}, {}), ({"mean_a": 1.5, "sd_b": 2.0, "corr_a_b": -0.3}, {}), ({}, NARROW)],
)
def test_without_data_the_draws_follow_the_hyperpriors(fixed, narrow):
    wanted = {
        "mean_a": stats.uniform(1, 1),
        "mean_b": stats.norm(3, 0.2),
        "sd_a": stats.uniform(0.8, 0.6),
        "sd_b": stats.lognorm(0.2, scale=2),
        "corr_a_b": stats.uniform(-0.4, 1),
    } | narrow
    priors = {"a": (0, 6), "b": LogNormal(3, 1), "sd_b": LogNormal(2, 0.2)}
    pop = fit(line, X, np.zeros((4, 4)), 1e6, priors=wanted | priors | fixed, population=["a", "b"])
    truth = Truth(
        {name: from_distribution(law) for name, law in wanted.items() if name not in fixed}
    )
    assert not judge(pop.hyper, truth, ess=ESS).faults
    scales = [Scale.of(as_prior(name, priors[name]), np.empty(0)) for name in "ab"]
    found = dict(zip(wanted, moments(scales, pop.unbounded.draws[::50].T, None), strict=True))
    assert all(np.allclose(found[name], value) for name, value in fixed.items())
    assert -0.4 <= found["corr_a_b"].min() <= found["corr_a_b"].max() <= 0.6


@pytest.mark.parametrize(
    ("kinds", "freedom"), [(list(RANGES), None), (["two-sided", "logarithmic", "unbounded"], 6)]
)
def test_the_moments_are_those_of_a_simulated_population(kinds, freedom):
    count, rng = len(kinds), np.random.default_rng(7)
    mean, sd = np.linspace(-1, 1, count), np.linspace(1.5, 0.5, count)
    matrix = (-0.7) ** abs(np.subtract.outer(range(count), range(count)))
    law = stats.multivariate_t(mean, matrix * np.outer(sd, sd), freedom or np.inf)
    u = law.rvs(400_000, rng).T
    values = np.array([RANGES[kind][1](row) for kind, row in zip(kinds, u, strict=True)])
    pairs = np.triu_indices(count, 1)
    batches = [
        [*each.mean(axis=1), *each.std(axis=1), *np.corrcoef(each)[pairs]]
        for each in np.split(values, 40, axis=1)
    ]
    scales = [Scale.of(as_prior("a", RANGES[kind][0]), np.empty(0)) for kind in kinds]
    found = moments(scales, np.concatenate([mean, sd, matrix[pairs]])[:, None], freedom)[:, 0]
    assert np.all(abs(found - np.mean(batches, axis=0)) < 5 * stats.sem(batches))
