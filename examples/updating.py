"""Each posterior is the prior of the next measurement, and the end is that of one fit to all."""

import credfit as cf


def constant(x, flux):
    return flux


def describe(post):
    flux = post["flux"]
    return f"{flux.mean():5.1f} ± {flux.std():4.1f}   ln Z = {post.log_evidence:.2f}"


def main():
    nights, measured, error = [1, 2, 3], [48.0, 51.7, 62.0], 14
    priors = {"flux": (0, 200)}

    post = cf.fit(constant, nights[:1], measured[:1], error, priors=priors, seed=1)
    print("After night 1:", describe(post))
    stages = {"night 1": post}
    for night, flux in zip(nights[1:], measured[1:], strict=True):
        post = post.update([night], [flux], error, seed=night)
        print(f"After night {night}:", describe(post))
        stages[f"night {night}"] = post
    cf.overlay(stages).marginal().savefig("updating.png")

    print(
        "All at once:  ", describe(cf.fit(constant, nights, measured, error, priors=priors, seed=4))
    )


if __name__ == "__main__":
    main()
