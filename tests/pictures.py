"""Reading numbers and words back from matplotlib's figures."""

import re

import numpy as np
from matplotlib.text import Text

import credfit as cf

QUICK = {"seed": 1, "workers": 1, "progress": False}
X = np.linspace(1, 10, 12)
Y = np.random.default_rng(0).normal(2 * X + 1, 0.5)
PRIORS = {"m": (-10, 10), "b": (-20, 20)}


def line(x, m, b):
    return m * x + b


def fit(*data, model=line, priors=PRIORS, **options):
    return cf.fit(model, *(data or (X, Y, 0.5)), priors=priors, **QUICK | options)


def texts(figure):
    """What is written on a figure once it is drawn, which also parses all its mathtext."""
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def quoted_range(title):
    """The low end, the centre and the high end in a title, and the size of their last digit."""
    centre, plus, minus = re.search(r"(-?[\d.]+)\^\{\+([\d.]+)\}_\{-([\d.]+)\}", title).groups()
    power = re.search(r"\\times 10\^\{(-?\d+)\}", title)
    scale = 10.0 ** int(power[1]) if power else 1.0
    ends = float(centre) + np.array([-float(minus), 0, float(plus)])
    return ends * scale, scale / 10 ** len(centre.partition(".")[2])


def vertical_lines(ax):
    return [line.get_xdata()[0] for line in ax.lines if list(line.get_ydata()) == [0, 1]]


def model_curve(ax):
    (curve,) = (line for line in ax.lines if line.get_gid())
    return curve.get_xydata().T


def bars(ax):
    """The ends (points, 2, 2) of each set of error bars."""
    return [np.array(lines.get_segments()) for each in ax.containers for lines in each.lines[2]]
