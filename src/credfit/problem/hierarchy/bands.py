"""A sample's calibration, which is one factor for each band."""

import copy
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.problem.calibration import Calibration
from credfit.problem.dataset import Dataset
from credfit.problem.per_source import SourceData

_MOST_BANDS = 50


def by_band(data: Any) -> Any:
    """A Dataset whose calibration is a bare number gets a group for each band."""
    if not isinstance(data, Dataset):
        return data
    sd = data.given["calibration"]
    if isinstance(sd, tuple | list | dict | None) or np.ndim(sd) or not sd:
        return data
    bands = _bands(SourceData(data.given))
    if (count := len(np.unique(bands))) > _MOST_BANDS:
        raise InputError(
            f"calibration={sd} is a factor for each band, and {count} are too many. Say which "
            f"points share a factor, as in calibration=({sd}, groups)"
        )
    data = copy.copy(data)
    data.given = data.given | {"calibration": (sd, bands)}
    return data


def _bands(data: SourceData) -> Any:
    """Named after x where that is a wavelength or the like, and else by their positions."""
    x, shape = data.arguments["x"], data.y.shape[1:]
    if not data.own_x and getattr(x, "shape", None) == shape and np.all(np.asarray(x) >= 0):
        names = np.char.mod("%.4g", np.asarray(x))
        if len(np.unique(names)) == len(np.unique(x)):
            return names
    return np.arange(np.prod(shape)).reshape(shape)


def describe_calibration(calibration: Calibration) -> str:
    names = list(calibration.priors)
    if any(prior.mean == 0 for prior in calibration.priors.values()):
        return (
            "the whole sample has one calibration, whose matrix has independent components with "
            f"the amplitudes {', '.join(names)}"
        )
    if (np.count_nonzero(calibration.loadings, axis=1) == 1).all():
        return "the calibration is one factor for each band, the same for the whole sample"
    if len(names) == 1 and calibration.loadings.all():
        return "the calibration is a single factor for all bands, the same for the whole sample"
    return "the calibration is one factor for each group of bands, the same for the whole sample"
