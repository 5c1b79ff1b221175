"""The names by which the sources of a catalogue go."""

from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.problem.dataset import Dataset


def source_ids(ids: Any, x: Any, y: Any, count: int) -> Any:
    """Whole numbers or text; None where the sources go by their positions.

    By default they are a pandas index, so that the summary lines up with the user's own table.
    """
    y = x.given["y"] if isinstance(x, Dataset) else y
    if ids is None and hasattr(y, "isna") and hasattr(y, "index") and y.index.nlevels == 1:
        ids = y.index
    if ids is None:
        return None
    ids = np.array(ids)
    if ids.dtype == object and all(isinstance(each, int) for each in ids.flat):
        ids = np.array(ids.tolist())
    if ids.dtype.kind == "f" and (np.abs(ids) < 2**53).all() and not (ids % 1).any():
        ids = ids.astype(np.int64)  # as numpy.loadtxt leaves them
    if ids.shape != (count,):
        raise InputError(f"ids has shape {ids.shape}, but there are {count} sources")
    return ids if ids.dtype.kind in "iu" else ids.astype(str)
