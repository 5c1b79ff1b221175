"""The NAME=VALUE texts of --prior and --start."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from credfit import priors
from credfit.cli.formula import python_name
from credfit.errors import InputError

_Value = TypeVar("_Value")

_FAMILIES: dict[str, Callable[[float, float], Any]] = {
    "uniform": priors.Uniform,
    "loguniform": priors.LogUniform,
    "normal": priors.Normal,
    "lognormal": priors.LogNormal,
}
_PRIOR_FORMS = (
    "write NAME=LOW,HIGH or NAME=VALUE, or NAME= with normal(MEAN,SD), "
    "lognormal(MEDIAN,SD_OF_LOG), uniform(LOW,HIGH) or loguniform(LOW,HIGH)"
)
_BRACKETED = re.compile(r"([a-z_ -]*)[(\[](.*)[)\]]", re.IGNORECASE)


def parse_priors(texts: Sequence[str]) -> dict[str, Any]:
    return _by_name("--prior", texts, _prior)


def parse_start(texts: Sequence[str]) -> dict[str, float]:
    """Each text may hold several settings, as in ``m=2,b=1``."""
    return _by_name("--start", [t for text in texts for t in re.split(",(?=.*=)", text)], _finite)


def _by_name(
    option: str, texts: Sequence[str], parse: Callable[[str], _Value]
) -> dict[str, _Value]:
    settings = {}
    for text in texts:
        typed, _, value = (part.strip() for part in text.partition("="))
        try:
            if not typed or not value:
                raise InputError("write NAME=VALUE")
            if python_name(typed) in settings:
                raise InputError(f"{typed} is given twice")
            settings[python_name(typed)] = parse(value)
        except InputError as error:
            raise InputError(f"{option} {text}: {error}") from None
    return settings


def _prior(text: str) -> Any:
    bracketed = _BRACKETED.fullmatch(text)
    family, inside = bracketed.groups() if bracketed else ("", text)
    family = re.sub("[_ -]", "", family).lower()
    parts = inside.split(",")
    if not family and len(parts) == 1:
        return _finite(inside)
    if len(parts) != 2 or (family and family not in _FAMILIES):
        raise InputError(_PRIOR_FORMS)
    first, second = map(_number, parts)
    return _FAMILIES[family](first, second) if family else (first, second)


def _number(text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{text.strip()!r} is not a number")
    return value


def _finite(text: str) -> float:
    if math.isinf(value := _number(text)):
        raise InputError("the value must be finite")
    return value
