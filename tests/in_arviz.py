"""Open a file in whichever ArviZ is installed, and leave it closed."""

import arviz


def in_arviz(path):
    if arviz.__version__.startswith("0."):
        with arviz.rc_context({"data.load": "eager"}):
            return arviz.from_netcdf(path)
    with arviz.from_netcdf(path) as tree:
        return tree.load()
