"""Time pictures from the call to the saved file."""

import io
import time
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib import pyplot

import credfit as cf
from benchmarks import fit_models
from credfit.results.draws import Draws

RUNS = 2
matplotlib.use("agg")


def saved(draw, kind):
    """CPU seconds, and the bytes of the file."""
    file, began = io.BytesIO(), time.process_time()
    figure = draw()
    figure.savefig(file, format=kind)
    seconds = time.process_time() - began
    pyplot.close(figure)
    return seconds, file.tell()


def corner(program, parameters, draws, kind):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((draws, parameters)) @ rng.standard_normal((parameters,) * 2)
    names = [f"p{index}" for index in range(parameters)]

    def theirs():
        import corner

        return corner.corner(values, labels=names, show_titles=True, quantiles=(0.16, 0.5, 0.84))

    ours = Draws(tuple(names), values.copy(), {}).plot.corner
    return min(saved(ours if program == "credfit" else theirs, kind)[0] for _ in range(RUNS))


def much_data(points):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, points)
    post = cf.fit(fit_models.line, x, rng.normal(fit_models.line(x, 2, 1), 1), 1, seed=0, workers=1)
    kinds = "png", "pdf", "svg"
    return {kind: saved(replace(post, _recalled={}).plot.fit, kind) for kind in kinds}
