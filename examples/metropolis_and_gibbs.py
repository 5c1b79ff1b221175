"""How the step width sets what a Metropolis chain is worth, and how Gibbs does without one."""

import warnings

import matplotlib.pyplot as plt

import credfit as cf


def two_fluxes(a, b):
    """Measured as 42 ± 12 and 36 ± 10, with errors correlated at 0.8."""
    u, v = (a - 42) / 12, (b - 36) / 10
    return -(u**2 - 1.6 * u * v + v**2) / 0.72


def report(name, method, axes):
    with warnings.catch_warnings(action="ignore", category=cf.ConvergenceWarning):
        post = cf.sample(two_fluxes, method=method, ess=400, seed=1, progress=False)
    rejected = 0 if post.acceptance is None else 1 - post.acceptance
    steps = cf.diagnose(post.chains).autocorrelation_time[0]
    print(f"{name:<20}{rejected:9.2f}{steps:22.1f}{post.converged!s:>11}")
    post.plot.path(ax=axes[0])
    post.plot.trace("a", chains=1, ax=axes[1])
    post.plot.autocorrelation("a", ax=axes[2])
    post.plot.lag("a", ax=axes[3])
    axes[1].set_title(name)


def main():
    print(f"{'':<20}{'rejected':>9}{'autocorrelation time':>22}{'converged':>11}")
    figure, rows = plt.subplots(4, 4, figsize=(17, 13), layout="constrained")
    for scale, axes in zip((0.1, 1, 10), rows[:-1], strict=True):
        widths = {"a": 12 * scale, "b": 10 * scale}
        method = cf.methods.Metropolis(width=widths, steps=6000)
        report(f"Metropolis, s = {scale}", method, axes)
    report("Gibbs", "gibbs", rows[-1])
    figure.savefig("metropolis_and_gibbs.png")


if __name__ == "__main__":
    main()
