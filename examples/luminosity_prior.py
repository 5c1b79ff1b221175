"""Faint sources outnumber bright ones, so a noisy flux is more often too high than too low."""

import numpy as np

import credfit as cf


def constant(x, flux):
    return flux


def main():
    measured, error = np.array([48.0, 51.7, 62.0]), 14
    priors = {"uniform": (0, 200), "luminosity function": cf.priors.LogNormal(35, 0.4)}
    fits = {}
    for name, prior in priors.items():
        post = cf.fit(constant, np.arange(3), measured, error, priors={"flux": prior}, seed=1)
        print(f"Prior: {name}\n{post}\n{post.prior_shift().round(2).to_string()}\n")
        fits[name] = post
    print(cf.compare(fits))
    fits["luminosity function"].plot.prior().savefig("luminosity_prior.png")


if __name__ == "__main__":
    main()
