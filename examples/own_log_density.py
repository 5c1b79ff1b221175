"""A line through a hand-written ln_prior and ln_likelihood, and the same through cf.fit."""

import numpy as np

import credfit as cf


def ln_prior(theta):
    m, b = theta
    return 0.0 if -10 < m < 10 and -50 < b < 50 else -np.inf


def ln_likelihood(theta, x, y, errors):
    m, b = theta
    return -0.5 * np.sum(((y - (m * x + b)) / errors) ** 2)


def ln_posterior(theta, x, y, errors):
    prior = ln_prior(theta)
    return prior + ln_likelihood(theta, x, y, errors) if np.isfinite(prior) else -np.inf


def main():
    x, errors = np.linspace(0, 10, 25), np.full(25, 0.8)
    y = np.random.default_rng(1).normal(2 * x + 1, errors)

    print("By hand:")
    print(cf.sample_density(ln_posterior, [0, 0], args=(x, y, errors), names=["m", "b"], seed=1))

    print("\nBy cf.fit:")
    priors = {"m": (-10, 10), "b": (-50, 50)}
    post = cf.fit(lambda x, m, b: m * x + b, x, y, errors, priors=priors, seed=1)
    print(post)
    print(post.goodness_of_fit())


if __name__ == "__main__":
    main()
