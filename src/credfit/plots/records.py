"""What the pictures show: plain data, which a saved result keeps in place of its model."""

from collections.abc import Mapping
from typing import NamedTuple

from credfit.arrays import Floats, Mask

BAND_LEVELS = (0.95, 0.68)


class Variable(NamedTuple):
    """``name`` and ``unit`` are plain text. A user's ``label``, if any, may hold mathtext."""

    name: str
    unit: str = ""
    label: str | None = None


class Sample(NamedTuple):
    """Draws by name. ``limits`` has the side, 0 or 1, of any that are confined on one only."""

    label: str
    columns: Mapping[str, Floats]
    limits: Mapping[str, int]


class Predictor(NamedTuple):
    """With ``ticks``, the values count categories of those names."""

    name: str
    unit: str
    values: Floats
    ticks: tuple[str, ...] = ()


class Measured(NamedTuple):
    """Each array has an entry for each point, on its last axis. Bars are (below, above)."""

    y: Floats
    model: Floats  # at the best fit, as the residuals are
    residuals: Floats
    upper: Mask
    lower: Mask
    suspect: Mask  # more probably an outlier than not
    bars: Floats  # zero where the user gave none
    widened: Floats  # with any fitted or added scatter
    x_bars: Floats


class Curves(NamedTuple):
    """The model over the posterior, on the grid ``x`` or, if that is None, at the points."""

    x: Floats | None
    median: Floats
    bands: Floats  # (BAND_LEVELS, 2, values)
    mean: Floats
    sd: Floats
    drawn: Floats  # (curves, values); one row only for a best fit


class DataView(NamedTuple):
    """One series of points. For an image, the two predictors are its columns' and its rows'."""

    label: str
    name: str  # of y
    unit: str
    points: Measured
    predictors: tuple[Predictor, ...]
    curves: Curves | None  # None if there are too many points to hold the model at each
    series: str = ""  # which row or column of y, if it has several


class PriorCurve(NamedTuple):
    """A parameter's prior on a grid, in logarithms and up to a constant."""

    name: str
    values: Floats
    is_logarithmic: bool  # the grid is
    log_prior: Floats
    is_proper: bool
    log_likelihood: Floats | None  # exact, if this is the only parameter


class Replicates(NamedTuple):
    """A posterior predictive check."""

    label: str
    simulated: Floats
    observed: float
    p_value: float
    calibrated_p_value: float
    verdict: str
    text: str


class ProfileCurve(NamedTuple):
    """In rising order of ``values``, with the best fit among them."""

    values: Floats
    delta_chi2: Floats
