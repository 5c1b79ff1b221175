"""One flux, measured three times, by both schools."""

import credfit as cf


def constant(x, flux):
    return flux


def main():
    data = cf.Dataset([1, 2, 3], [48.0, 51.7, 62.0], 14)
    post = cf.fit(constant, data, priors={"flux": (0, 200)}, seed=1)
    estimate = cf.maximum_likelihood(constant, data)
    print(cf.side_by_side(post, estimate), estimate.bootstrap(), sep="\n\n")
    probability = post.probability(lambda flux: flux > 40)
    print(f"\nThe probability that the flux is over 40: {probability:.2f}")
    print(estimate.test(flux=40, alternative="greater"))


if __name__ == "__main__":
    main()
