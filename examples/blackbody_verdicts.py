"""One star's fluxes, fitted well, poorly, and with no freedom left."""

import matplotlib.pyplot as plt
import numpy as np

import credfit as cf


def blackbody(microns, scale, temperature):
    return scale * microns**-3 / np.expm1(14387.77 / (microns * temperature))


def main():
    microns = np.array([0.64, 0.80, 1.235, 1.662])  # the R, I, J and H bands
    flux = np.array([0.9365, 1.0035, 0.8981, 0.6684])
    error = np.array([0.0184, 0.0205, 0.0178, 0.0135])
    free = {"scale": (1, 30), "temperature": (3000, 10000)}
    cases = {
        "All four bands": ([0, 1, 2, 3], free),
        "The temperature fixed at 7000 K": ([0, 1, 2, 3], free | {"temperature": 7000}),
        "R and H alone": ([0, 3], free),
    }
    figure, rows = plt.subplots(3, 2, figsize=(9, 9), layout="constrained")
    for (title, (bands, priors)), (left, right) in zip(cases.items(), rows, strict=True):
        post = cf.fit(blackbody, microns[bands], flux[bands], error[bands], priors=priors, seed=1)
        print(f"== {title}\n{post}\n{post.goodness_of_fit()}\n")
        post.plot.fit(ax=left, xlabel="wavelength [µm]", ylabel="flux")
        left.set_title(title)
        post.plot.goodness_of_fit(ax=right)
    figure.savefig("blackbody_verdicts.png")


if __name__ == "__main__":
    main()
