"""The texts of --band."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from credfit.cli.settings import about, finite, listed, parse_call
from credfit.cli.user_code import from_file, names_a_file
from credfit.errors import InputError
from credfit.files.reading.bands import Band
from credfit.files.reading.conditions import as_number


def parse_bands(
    texts: Sequence[str], model: Callable[..., Any]
) -> tuple[list[Band], Any, Callable[..., Any]]:
    """The bands' columns, their x, and the model as seen through any filters among them."""
    bands, places = [], []
    for text in texts:
        with about("--band", text):
            columns, _, place = text.partition("=")
            flux, *errors = listed(columns)
            if not (flux and place.strip()) or len(errors) > 2:
                raise InputError("write FLUX=X or FLUX,ERROR=X, where X is a number or a filter")
            bands.append(Band(flux, errors))
            places.append(_place(place.strip()))
    if all(isinstance(place, float) for place in places):
        return bands, np.array(places), model
    from credfit.sed import through_filters

    seen = through_filters(model, places)
    return bands, seen.wavelengths, seen


def _place(text: str) -> Any:
    """A number, or a filter: by its name, from a table, or from the user's Python file."""
    if as_number(text) is not None:
        return finite(text)
    if names_a_file(text):
        return from_file(text)
    from credfit.sed import Filter

    if (call := parse_call(text)).family == "filter":
        unknown = call.keywords.keys() - {"unit", "counting", "reference", "at"}
        if unknown or len(call.arguments) != 1:
            raise InputError("write filter(FILE), with any of unit=, counting=, reference=, at=")
        settings: dict[str, Any] = {
            key: finite(given) if key in ("reference", "at") else given
            for key, given in call.keywords.items()
        }
        return Filter.read(call.arguments[0], **settings)
    if Path(text).suffix and Path(text).is_file():
        raise InputError(f"for a file, write filter({text}), or filter({text},unit=AA)")
    return Filter.named(text)
