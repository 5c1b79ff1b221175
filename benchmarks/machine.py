"""The hardware and versions that a table was measured with."""

import platform
import re
from importlib import metadata
from pathlib import Path

PACKAGES = {
    *("credfit", "numpy", "scipy", "arviz", "jax", "blackjax", "numpyro", "nutpie", "pymc"),
    *("numba", "emcee", "nautilus-sampler", "dynesty", "ultranest", "matplotlib", "corner"),
}


def describe(cores):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    use = "one core, one thread"
    if len(cores) > 1:
        use = f"{len(cores)} cores, where an MCMC peer runs a copy on each and adds up their ESS"
    versions = {f"{d.name} {d.version}" for d in metadata.distributions() if d.name in PACKAGES}
    return (
        f"Hardware: {processor}, {platform.system()} {platform.machine()}; {use}.\n\n"
        f"Versions: Python {platform.python_version()}, {', '.join(sorted(versions))}."
    )
