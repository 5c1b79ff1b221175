"""A small survey of lines, and the check of a source against a fit of it alone."""

import numpy as np

import credfit as cf

X = np.linspace(1, 3, 6)
PRIORS = {"m": (-10, 10), "b": (-10, 20)}


def line(x, m, b):
    return m * x + b


def lines(count=5, *, gaps=True, seed=0):
    """y and its errors. With gaps, source 1 lacks a point and source 2 lacks two."""
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.2, 0.6, (count, len(X)))
    y = line(X, rng.uniform(1, 2, (count, 1)), rng.uniform(2, 4, (count, 1)))
    y += rng.normal(0, errors)
    if gaps:
        y[1, 2] = y[2, [0, 4]] = errors[2, 0] = np.nan
    return y, errors


def assert_agrees(cat, source, post):
    """Within five Monte Carlo errors."""
    row, alone = cat.summary().iloc[source], post.summary()
    assert row.converged, row.problem
    assert cat.names == post.names
    assert row.points == post.points
    for name, own in alone.iterrows():
        assert row[f"{name}_ess"] >= 400
        assert abs(row[f"{name}_mean"] - own["mean"]) < 5 * np.hypot(row[f"{name}_mcse"], own.mcse)
        squares = (np.asarray(post[name]) - own["mean"]) ** 2
        error = squares.std() / squares.mean() / 2 * np.sqrt(1 / 400 + 1 / own.ess)
        assert abs(np.log(row[f"{name}_sd"] / own.sd)) < 5 * min(error, 0.2), name
    if post.log_evidence is None:
        assert np.isnan(row.log_evidence)
    else:
        error = np.hypot(row.log_evidence_error, post.log_evidence_error)
        assert abs(row.log_evidence - post.log_evidence) < 5 * error
    # From seed to seed, a p-value scatters by 0.04 where it rests on 128 draws, and by 0.075
    # where on 44 refits. Under flat priors that play no part, it rests on the best fit alone.
    check, (term,) = post.fit_check, post._likelihood.terms.values()
    is_lawful = type(term.dataset.noise) is cf.noise.Gaussian and not term.points.has_limits
    is_exact = row.dof == check.dof and all(prior.flat for prior in term.parameters.priors)
    error = 0.075 if not is_lawful else 0.001 if is_exact else 0.04
    np.testing.assert_allclose(row.p_value, check.calibrated_p_value, atol=5 * np.sqrt(2) * error)


def assert_identical(first, second):
    assert first.summary().equals(second.summary())
    for name in first.names:
        np.testing.assert_array_equal(first[name], second[name])
