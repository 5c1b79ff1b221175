"""Eight posteriors of posteriordb (Magnusson et al.), against its published reference draws."""

import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

from validation.problem import FLAT, POSITIVE, DensityProblem, Vector, data_file, log_normal
from validation.truth import Marginal, Truth, midpoints


def read_data(folder):
    data = json.loads(data_file(f"posteriordb/{folder}/data.json").read_text())
    return {key: np.array(value, dtype=float) for key, value in data.items()}


def published(folder):
    """The reference's moments, with its indices counted from 0."""
    reference = json.loads(data_file(f"posteriordb/{folder}/reference.json").read_text())
    marginals = {
        re.sub(r"\[(\d+)\]", lambda match: f"[{int(match[1]) - 1}]", name): Marginal(
            row["mean"], row["sd"], ess=reference["min_ess_bulk"]
        )
        for name, row in reference["parameters"].items()
    }
    return Truth(marginals, mean_limit=0.1, sd_limit=0.1)


def column(value):
    """A parameter, or a batch of them, ready to broadcast against the data."""
    return np.asarray(value)[..., None]


def log_normal_sum(y, mean, sd):
    squares = np.sum((y - mean) ** 2, axis=-1)
    return -0.5 * squares / sd**2 - y.size * np.log(np.sqrt(2 * np.pi) * sd)


def regression_truth(folder, design, y, sigma_prior):
    """Add the evidence for coefficients that are N(0, 10), by a quadrature over ln sigma."""
    basis, singular, _ = np.linalg.svd(design)
    explained = np.pad((10 * singular) ** 2, (0, y.size - singular.size))
    logs = midpoints(-6, 6, 2400)
    sigma = np.exp(logs)
    terms = log_normal(y @ basis, 0, np.sqrt(explained + sigma[:, None] ** 2)).sum(axis=-1)
    total = special.logsumexp(terms + sigma_prior.logpdf(sigma) + logs)
    return replace(published(folder), log_evidence=total + np.log(logs[1] - logs[0]))


def kilpisjarvi():
    data = read_data("kilpisjarvi")
    x, y = data["x"], data["y"]

    def log_likelihood(alpha, beta, sigma):
        return log_normal_sum(y, column(alpha) + column(beta) * x, sigma)

    priors = {
        "alpha": stats.norm(float(data["pmualpha"]), float(data["psalpha"])),
        "beta": stats.norm(float(data["pmubeta"]), float(data["psbeta"])),
        "sigma": POSITIVE,
    }
    find_truth = partial(published, "kilpisjarvi")
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def eight_schools():
    data = read_data("eight_schools")
    y, sigma = data["y"], data["sigma"]
    priors = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5), "eta": Vector(stats.norm(), 8)}

    def log_likelihood(mu, tau, eta):
        return np.sum(log_normal(y, column(mu) + column(tau) * eta, sigma), axis=-1)

    def effect(school, values):
        return values["mu"] + values["tau"] * values[f"eta[{school}]"]

    def find_truth():
        # Given mu and tau, each y is normal.
        mu, tau = midpoints(-40, 40, 400)[:, None], midpoints(0, 200, 2000)
        terms = log_normal(y, column(mu), np.hypot(sigma, column(tau))).sum(axis=-1)
        terms += priors["mu"].logpdf(mu) + priors["tau"].logpdf(tau)
        return replace(
            published("eight_schools"),
            log_evidence=special.logsumexp(terms) + np.log(80 * 200 / terms.size),
            derived={f"theta[{school}]": partial(effect, school) for school in range(8)},
        )

    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def lotka_volterra():
    data = read_data("lotka_volterra")
    log_counts = np.log(np.vstack([data["y_init"], data["y"]]))
    steps_per_year = 4
    step = 1 / steps_per_year

    @np.errstate(all="ignore")
    def log_likelihood(a, b, c, d, z_init, sigma):
        hares, lynxes = np.moveaxis(z_init, -1, 0)

        def rates(hares, lynxes):
            return (a - b * lynxes) * hares, (d * hares - c) * lynxes

        path = [(hares, lynxes)]
        for _ in data["ts"]:
            for _ in range(steps_per_year):
                h1, l1 = rates(hares, lynxes)
                h2, l2 = rates(hares + step / 2 * h1, lynxes + step / 2 * l1)
                h3, l3 = rates(hares + step / 2 * h2, lynxes + step / 2 * l2)
                h4, l4 = rates(hares + step * h3, lynxes + step * l3)
                hares = hares + step / 6 * (h1 + 2 * (h2 + h3) + h4)
                lynxes = lynxes + step / 6 * (l1 + 2 * (l2 + l3) + l4)
            path.append((hares, lynxes))
        log_path = np.moveaxis(np.log(path), (0, 1), (-2, -1))
        total = np.sum(log_normal(log_counts, log_path, sigma[..., None, :]), axis=(-2, -1))
        # Fixed steps blow up for rates far from the data's.
        return np.where(np.isnan(total), -np.inf, total)

    def find_truth():
        rates = {f"theta[{i}]": lambda values, n=n: values[n] for i, n in enumerate("abcd")}
        return replace(published("lotka_volterra"), derived=rates)

    growth, predation = stats.truncnorm(-2, np.inf, 1, 0.5), stats.truncnorm(-1, np.inf, 0.05, 0.05)
    priors = {
        "a": growth,
        "b": predation,
        "c": growth,
        "d": predation,
        "z_init": Vector(stats.lognorm(1, scale=10), 2),
        "sigma": Vector(stats.lognorm(1, scale=np.exp(-1)), 2),
    }
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def garch11():
    data = read_data("garch11")
    y, first_variance = data["y"], float(data["sigma1"]) ** 2

    def log_likelihood(mu, alpha0, alpha1, beta1):
        squares = np.subtract.outer(y, mu) ** 2
        variances = np.full_like(squares, first_variance)
        for t in range(1, y.size):
            variances[t] = alpha0 + alpha1 * squares[t - 1] + beta1 * variances[t - 1]
        total = -0.5 * np.sum(squares / variances + np.log(2 * np.pi * variances), axis=0)
        return np.where(alpha1 + beta1 < 1, total, -np.inf)

    priors = {"mu": FLAT, "alpha0": POSITIVE, "alpha1": (0, 1), "beta1": (0, 1)}
    find_truth = partial(published, "garch11")
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def regression(design, y):
    def log_likelihood(beta, sigma):
        return log_normal_sum(y, beta @ design.T, sigma)

    return log_likelihood


def sblrc():
    data = read_data("sblrc")
    design, y = data["X"], data["y"]
    priors = {"beta": Vector(stats.norm(0, 10), 5), "sigma": stats.halfnorm(0, 10)}
    find_truth = partial(regression_truth, "sblrc", design, y, priors["sigma"])
    return DensityProblem(
        log_likelihood=regression(design, y), priors=priors, find_truth=find_truth
    )


def kidiq():
    data = read_data("kidiq")
    school, iq = data["mom_hs"], data["mom_iq"]
    design = np.column_stack([np.ones_like(iq), school, iq, school * iq])
    return DensityProblem(
        log_likelihood=regression(design, data["kid_score"]),
        priors={"beta": Vector(FLAT, 4), "sigma": stats.halfcauchy(0, 2.5)},
        find_truth=partial(published, "kidiq"),
    )


def gp_regr():
    data = read_data("gp_regr")
    y, squared_gaps = data["y"], np.subtract.outer(data["x"], data["x"]) ** 2
    priors = {
        "rho": stats.gamma(25, scale=1 / 4),
        "alpha": stats.halfnorm(0, 2),
        "sigma": stats.halfnorm(0, 1),
    }

    def log_likelihood(rho, alpha, sigma):
        rho, alpha, sigma = (np.asarray(value)[..., None, None] for value in (rho, alpha, sigma))
        covariance = alpha**2 * np.exp(-squared_gaps / (2 * rho**2)) + sigma * np.eye(y.size)
        chi2 = np.linalg.solve(covariance, y) @ y
        return -0.5 * (chi2 + np.linalg.slogdet(2 * np.pi * covariance)[1])

    def find_truth():
        axes = midpoints(1, 16, 30), midpoints(0, 10, 50), midpoints(0, 6, 40)
        grid = dict(zip(priors, np.meshgrid(*axes, sparse=True), strict=True))
        terms = log_likelihood(**grid) + sum(priors[name].logpdf(grid[name]) for name in priors)
        log_evidence = special.logsumexp(terms) + np.log(15 * 10 * 6 / terms.size)
        return replace(published("gp_regr"), log_evidence=log_evidence)

    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


def ark():
    series, order = read_data("arK")["y"], 5
    y = series[order:]
    lagged = np.column_stack([series[order - lag : -lag] for lag in range(1, order + 1)])

    def log_likelihood(alpha, beta, sigma):
        return log_normal_sum(y, column(alpha) + beta @ lagged.T, sigma)

    priors = {
        "alpha": stats.norm(0, 10),
        "beta": Vector(stats.norm(0, 10), order),
        "sigma": stats.halfcauchy(0, 2.5),
    }
    design = np.column_stack([np.ones_like(y), lagged])
    find_truth = partial(regression_truth, "arK", design, y, priors["sigma"])
    return DensityProblem(log_likelihood=log_likelihood, priors=priors, find_truth=find_truth)


BUILDERS = {
    "posteriordb-kilpisjarvi": kilpisjarvi,
    "posteriordb-eight_schools": eight_schools,
    "posteriordb-lotka_volterra": lotka_volterra,
    "posteriordb-garch11": garch11,
    "posteriordb-sblrc": sblrc,
    "posteriordb-kidiq": kidiq,
    "posteriordb-gp_regr": gp_regr,
    "posteriordb-arK": ark,
}
