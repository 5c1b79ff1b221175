"""Array type names, and the thinning of arrays, which every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def evenly(total: int, count: int) -> Indices:
    """``count`` indices spread over ``total``, which repeat if they must."""
    return np.arange(count) * total // count


def at_most(total: int, most: int) -> Indices:
    """Every index below ``total`` or, if there are more than ``most``, that many spread evenly."""
    return evenly(total, min(total, most))
