"""Faint dust sources, whose temperature and emissivity index are truly correlated at +0.5."""

import numpy as np

import credfit as cf

WAVELENGTHS = np.array([100.0, 160, 250, 350, 500])  # µm
ERRORS = np.array([4, 2.5, 1, 0.8, 0.6])  # so the flux at 250 µm is its signal-to-noise
PRIORS = {"flux": cf.priors.LogUniform(0.3, 100), "T": (8, 50), "beta": (0.5, 3)}


def dust(wavelength, flux, T, beta):
    """A modified blackbody, scaled to ``flux`` at 250 µm."""
    planck = np.expm1(14387.77 / (250 * T)) / np.expm1(14387.77 / (wavelength * T))
    return flux * (250 / wavelength) ** (3 + beta) * planck


def simulate(count, rng):
    covariance = np.array([[1, 0.5], [0.5, 1]]) * np.outer([3, 0.25], [3, 0.25])
    T, beta = rng.multivariate_normal([22, 1.8], covariance, count).T
    flux = rng.uniform(10, 30, count)
    return T, beta, rng.normal(dust(WAVELENGTHS[:, None], flux, T, beta).T, ERRORS)


def main():
    T, beta, fluxes = simulate(300, np.random.default_rng(0))
    pop = cf.fit_population(
        dust, WAVELENGTHS, fluxes, ERRORS, priors=PRIORS, population=["T", "beta"], seed=1
    )
    print(pop, end="\n\n")
    alone = pop.independent.summary()
    rows = {"The true values": (T, beta), "Independent fits": (alone.T_median, alone.beta_median)}
    print(f"{'':18}sd of T  sd of beta  correlation")
    for label, (first, second) in rows.items():
        correlation = np.corrcoef(first, second)[0, 1]
        print(f"{label:18}{first.std():7.2f}{second.std():12.2f}{correlation:+13.2f}")
    sd_T, sd_beta, correlation = (pop.hyper[n].mean() for n in ("sd_T", "sd_beta", "corr_T_beta"))
    print(f"{'The population':18}{sd_T:7.2f}{sd_beta:12.2f}{correlation:+13.2f}")
    pop.plot.shrinkage("T", "beta").savefig("dust_population.png")


if __name__ == "__main__":
    main()
