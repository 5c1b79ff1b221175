"""Posteriors of small hierarchies, worked out without credfit."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy import optimize, stats

import credfit as cf
from validation.harness import judge
from validation.truth import Truth, from_normals, from_weights, normalise

ESS = 200
X = np.linspace(-1, 1, 4)
DESIGN = np.column_stack([np.ones(4), X])
PRIORS = {"a": (-10, 10), "b": (0, 20)}


def line(x, a, b):
    return a + b * x


def level(x, a):
    return a


def lines(count, seed=0):
    """Intercepts and slopes that are correlated, and their lines at X with errors of 0.5."""
    rng = np.random.default_rng(seed)
    truths = rng.multivariate_normal([3, 5], [[1, 0.4], [0.4, 0.5]], count)
    return truths, rng.normal(truths @ DESIGN.T, 0.5)


def fit(*arguments, **options):
    usual = {"population": ["a"], "ess": ESS, "seed": 1, "max_seconds": 120, "workers": 1}
    return cf.fit_population(*arguments, progress=False, **usual | options)


def assert_exact(pop, hyper, sources):
    """``hyper`` has marginals by name, and ``sources`` by name and position."""
    assert pop.hyper.names == tuple(hyper)
    assert not judge(pop.hyper, Truth(hyper), ess=ESS).faults
    assert not source_faults(pop, sources)


def source_faults(cat, sources):
    chains = np.stack([cat[name][source].reshape(4, -1) for name, source in sources], axis=-1)
    shrunk = SimpleNamespace(names=list(sources), chains=chains, log_evidence=None)
    return judge(shrunk, Truth(sources), ess=ESS // 2).faults


def gaussian_hierarchy(y, members, measure, *, size, others=None, fixed=None):
    """Members with the prior Normal(0, size), under the default hyperpriors.

    ``others`` has SciPy priors of shared parameters, or of hyperparameters. From the shared,
    ``measure`` gives the design, offset and noise covariance of a source's y. The sources are
    integrated out in closed form, and what remains is importance sampled.
    """
    pairs = list(itertools.combinations(range(len(members)), 2))
    priors = {f"mean_{name}": stats.norm(0, size) for name in members}
    priors |= {f"sd_{name}": stats.halfnorm(0, size) for name in members}
    priors |= {f"corr_{members[i]}_{members[j]}": stats.uniform(-1, 2) for i, j in pairs}
    shared = [name for name in others or {} if name not in priors]
    priors = {k: prior for k, prior in (priors | (others or {})).items() if k not in (fixed or {})}

    def joint(values):
        """The log likelihood, and each source's conditional means and variances."""
        named = dict(zip(priors, values.T, strict=True))
        named |= {name: np.full(len(values), value) for name, value in (fixed or {}).items()}
        mean, sd = (np.transpose([named[f"{k}_{n}"] for n in members]) for k in ("mean", "sd"))
        spread = np.tile(np.eye(len(members)), (len(values), 1, 1))
        for i, j in pairs:
            spread[:, i, j] = spread[:, j, i] = named[f"corr_{members[i]}_{members[j]}"]
        spread *= sd[:, None] * sd[..., None]
        design, offset, noise = measure(*(named[name][:, None, None] for name in shared))
        away = y - (mean[:, None] @ design.mT + offset)
        across, total = design @ spread, np.zeros(len(values))
        covariance, conditional = across @ design.mT + noise, {}
        for known in np.unique(~np.isnan(y), axis=0):
            rows = np.flatnonzero((~np.isnan(y) == known).all(axis=1))
            weight, own = np.linalg.inv(covariance[:, known][..., known]), across[:, known]
            pulls = away[:, rows][..., known] @ weight
            total += len(rows) * np.linalg.slogdet(weight)[1] / 2
            total -= (pulls * away[:, rows][..., known]).sum(axis=(1, 2)) / 2
            variance = (spread - own.mT @ weight @ own).diagonal(axis1=1, axis2=2)
            conditional[rows[0]] = mean + (pulls @ own)[:, 0], variance
        return total, conditional

    def weigh(probits):
        shares = stats.norm.cdf(probits.clip(-6, 6)).T
        values = np.transpose([p.ppf(s) for p, s in zip(priors.values(), shares, strict=True)])
        return values, joint(values)[0] - (probits**2).sum(axis=1) / 2

    values, weights, ess = _importance(weigh, len(priors))
    hyper = {name: from_weights(v, weights, ess) for name, v in zip(priors, values.T, strict=True)}
    sources = {
        (name, source): from_normals(weights, means[:, row], variances[:, row], ess)
        for source, (means, variances) in joint(values)[1].items()
        for row, name in enumerate(members)
    }
    return hyper, sources


def _importance(weigh, size):
    """From a Student-t that starts at the peak, and learns the moments of each round."""
    rng = np.random.default_rng(0)
    peak = optimize.minimize(lambda point: -weigh(point[None])[1][0], np.zeros(size), tol=0.01)
    centre, shape = peak.x, peak.hess_inv
    for count in (2000, 2000, 8000):
        law = stats.multivariate_t(centre, shape, 5)
        values, log_density = weigh(points := law.rvs(count, rng))
        weights = normalise(log_density - law.logpdf(points))[0]
        centre, shape = weights @ points, np.cov(points.T, aweights=weights)
    assert (ess := 1 / (weights @ weights)) > 2000
    return values, weights, ess


def on_a_grid(log_likelihood, to_value, law=stats.norm, reach=5.0):
    """One parameter ``a``, which is ``to_value(u)``, under the default hyperpriors of u."""
    edges = np.linspace(-reach, reach, 501)
    values = to_value((edges[1:] + edges[:-1]) / 2)
    edges[[0, -1]] = -np.inf, np.inf
    axes = np.linspace(-1.5, 1.5, 61), np.linspace(0.01, 1.5, 50)
    mean, sd = (axis.ravel() for axis in np.meshgrid(*axes))
    steps = np.sinh(np.linspace(-8, 8, 20_001))
    shares = np.diff(np.interp((edges - mean[:, None]) / sd[:, None], steps, law.cdf(steps)))
    likelihoods = np.exp(log_likelihood(values[:, None]))  # (values, sources)
    evidence = shares @ likelihoods + 1e-300
    weights = normalise(np.log(evidence).sum(axis=1) - (mean**2 + sd**2) / 2)[0]
    centre = shares @ values
    spread = np.sqrt(np.vecdot(shares, (values - centre[:, None]) ** 2))
    shrunk = shares.T @ (weights[:, None] / evidence) * likelihoods
    return (
        {"mean_a": from_weights(centre, weights), "sd_a": from_weights(spread, weights)},
        {("a", source): from_weights(values, shrunk[:, source]) for source in range(3)},
    )
