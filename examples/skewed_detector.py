"""A detector that often reads far too high, and hardly ever too low."""

import credfit as cf


def constant(x, flux):
    return flux


def main():
    data = cf.Dataset([1, 2, 3], [47.6, 60, 70], cf.noise.SplitNormal(below=0.3, above=15))
    post = cf.fit(constant, data, priors={"flux": (0, 200)}, seed=1)
    estimate = cf.maximum_likelihood(constant, data)
    print(cf.side_by_side(post, estimate), estimate.bootstrap(), sep="\n\n")
    print("\n95 % intervals:")
    for method in ("percentile", "profile", "simulation"):
        low, high = estimate.interval("flux", method=method)
        print(f"{method:>12}  {low:.1f} to {high:.1f}")
    post.plot.bootstrap(estimate).savefig("skewed_detector.png")


if __name__ == "__main__":
    main()
