"""Five stars whose errors correlate one way, and whose fluxes the other."""

import matplotlib.pyplot as plt
import numpy as np

import credfit as cf


def fluxes(band, F, G):
    return np.where(band == 0, F, G)


def main():
    measured = np.array([[20.0, 62.0], [31.0, 50.0], [42.0, 36.0], [55.0, 30.0], [66.0, 14.0]])
    sd = np.array([6.0, 5.0])
    errors = cf.noise.Gaussian(covariance=np.outer(sd, sd) * [[1, 0.8], [0.8, 1]])
    cat = cf.fit_many(fluxes, [0, 1], measured, errors, ids=list("ABCDE"), ess=2000, seed=1)

    for star in cat.ids:
        post = cat.source(star)
        within = np.corrcoef(post["F"], post["G"])[0, 1]
        print(f"Star {star}: F = {post['F'].mean():.1f} ± {post['F'].std():.1f}", end=", ")
        print(f"correlation with G {within:+.2f}")
    for statistic in ("mean", "F"), ("sd", "F"), ("correlation", "F", "G"):
        draws = cat.across(*statistic)
        print(f"Across the stars, {' '.join(statistic)}: {draws.mean():.2f} ± {draws.std():.2f}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    cat.plot.ellipses("F", "G", ax=left)
    cat.plot.across("correlation", "F", "G", ax=right)
    figure.savefig("five_stars.png")


if __name__ == "__main__":
    main()
