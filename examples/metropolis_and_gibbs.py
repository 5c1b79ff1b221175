"""How the step width sets what a Metropolis chain is worth, and how Gibbs does without one."""

import warnings

import credfit as cf


def two_fluxes(a, b):
    """Measured as 42 ± 12 and 36 ± 10, with errors correlated at 0.8."""
    u, v = (a - 42) / 12, (b - 36) / 10
    return -(u**2 - 1.6 * u * v + v**2) / 0.72


def report(name, method):
    with warnings.catch_warnings(action="ignore", category=cf.ConvergenceWarning):
        post = cf.sample(two_fluxes, method=method, ess=400, seed=1, progress=False)
    rejected = 0 if post.acceptance is None else 1 - post.acceptance
    steps = cf.diagnose(post.chains).autocorrelation_time[0]
    print(f"{name:<20}{rejected:9.2f}{steps:22.1f}{post.converged!s:>11}")


def main():
    print(f"{'':<20}{'rejected':>9}{'autocorrelation time':>22}{'converged':>11}")
    for scale in (0.1, 0.3, 1, 3, 10):
        widths = {"a": 12 * scale, "b": 10 * scale}
        method = cf.methods.Metropolis(width=widths, steps=12_000)
        report(f"Metropolis, s = {scale}", method)
    report("Gibbs", "gibbs")


if __name__ == "__main__":
    main()
