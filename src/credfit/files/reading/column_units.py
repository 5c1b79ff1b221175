"""Units as files state them. Texts are compared first, since astropy is slow to import."""

import re
import warnings
from typing import Any

from credfit.errors import InputError
from credfit.units import conversion

_SPELLINGS = {"milli": "m", "micro": "u", "nano": "n"}
_SPELT_PREFIX = re.compile(rf"\b({'|'.join(_SPELLINGS)})(?=[A-Z])")


def as_unit(stated: Any) -> Any:
    """The astropy unit, or None for a text that is not one, such as "a.u." or "2019"."""
    if not isinstance(stated, str):
        return None if stated is None or stated == "" else stated
    if not re.search(r"[^\W\d]|%", stated):
        return None
    from astropy.units import Unit

    try:
        with warnings.catch_warnings(action="ignore"):
            return Unit(_SPELT_PREFIX.sub(lambda prefix: _SPELLINGS[prefix[0]], stated))
    except (ValueError, TypeError):
        return None


def checked_unit(given: Any) -> Any:
    """A unit that the user states; a blank one takes away the file's."""
    if (unit := as_unit(given)) is None and given:
        raise InputError(f"{given!r} is not a unit that astropy knows, as it does mJy or km/s")
    return unit


def factor_between(stated: Any, wanted: Any, what: str) -> float | None:
    """The factor from one stated unit to another, or None if they differ and one is unknown."""
    if stated is None or wanted is None or str(stated) == str(wanted):
        return 1.0
    unit, target = as_unit(stated), as_unit(wanted)
    if unit is None or target is None:
        return None
    try:
        return conversion(unit, target, what)
    except InputError as error:
        raise InputError(f"{error}; if the file is wrong, state the unit with --units") from None
