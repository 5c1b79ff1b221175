"""What a result has worked out from its model, kept so that it prints and draws without it."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from credfit.files.saved.values import fields_of
from credfit.plots import records
from credfit.results.fit_check import FitCheck
from credfit.results.origin import Origin
from credfit.results.places import Point

_RECORD, _PAIR = "record", "pair"


@cache
def _classes() -> dict[str, type]:
    drawn = [each for each in vars(records).values() if isinstance(each, type)]
    found = [each for each in drawn if dataclasses.is_dataclass(each) or hasattr(each, "_fields")]
    return {each.__name__: each for each in (FitCheck, Origin, Point, *found)}


def describe_recalled(value: Any) -> Any:
    if _classes().get(type(value).__name__) is type(value):
        return {_RECORD: type(value).__name__, "fields": describe_recalled(fields_of(value))}
    if isinstance(value, np.ndarray) and value.ndim == 2 and len(value) == 2:
        # Each side of an error bar is most often the errors, which the file holds already.
        return {_RECORD: _PAIR, "fields": list(value)}
    return _each(value, describe_recalled)


def rebuild_recalled(described: Mapping[str, Any]) -> dict[str, Any]:
    """Records that this version no longer knows are dropped: the model can give them again."""
    recalled = {}
    for key, value in described.items():
        with suppress(KeyError, TypeError):
            recalled[key] = _rebuild(value)
    return recalled


def _rebuild(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get(_RECORD), str) and "fields" in value:
        name, fields = value[_RECORD], _rebuild(value["fields"])
        return np.array(fields) if name == _PAIR else _classes()[name](**fields)
    return _each(value, _rebuild)


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: change(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    return value
