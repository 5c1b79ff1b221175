"""The MODEL argument, and the functions of --derive."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from credfit.cli.formula import Formula, parse_expression, parse_formula
from credfit.cli.settings import by_name
from credfit.cli.user_code import from_file, names_a_file
from credfit.errors import InputError

_OF_SED = re.compile(r"(?:(?:cf\.|credfit\.)?(sed\.))?([a-z_]{8,})")


class Model(NamedTuple):
    function: Callable[..., Any]
    formula: Formula | None = None  # which, unlike Python, is arithmetic on plain numbers

    @property
    def notes(self) -> Sequence[str]:
        return self.formula.notes if self.formula else ()


def parse_model(text: str, predictors: int = 1) -> Model:
    if function := _named_function(text):
        return Model(function)
    formula = parse_formula(text, predictors)
    return Model(formula.function, formula)


def parse_derived(texts: Sequence[str]) -> dict[str, Callable[..., Any]]:
    return by_name("--derive", texts, lambda text: _named_function(text) or parse_expression(text))


def _named_function(text: str) -> Callable[..., Any] | None:
    """A function of the user's file or of ``credfit.sed``."""
    if names_a_file(text):
        if not callable(function := from_file(text)):
            raise InputError(f"{text} is not a function")
        return function
    if match := _OF_SED.fullmatch(text.strip()):
        from credfit import sed

        functions = [*sed.MODELS, "log_dust_mass", "log_infrared_luminosity", "peak_wavelength"]
        if match[2] in functions:
            return getattr(sed, match[2])
        if match[1]:
            raise InputError(f"there is no {text}; the choices are {', '.join(functions)}")
    return None
