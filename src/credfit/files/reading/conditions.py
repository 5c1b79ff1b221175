"""Conditions on a column, such as ``band=V,R``, ``z<0.1`` or ``flag~C,N``."""

import re
from typing import NamedTuple

import numpy as np

from credfit.errors import InputError

ORDERINGS = {"<=": np.less_equal, ">=": np.greater_equal, "<": np.less, ">": np.greater}
_CONDITION = re.compile(r"(.+?)(<=|>=|<|>|!=|==?|!~|~)(.*)", re.DOTALL)


class Condition(NamedTuple):
    column: str
    operator: str
    values: tuple[str, ...]

    def accepts(self, cell: str) -> bool:
        """For the operators that are not orderings. Numbers are equal however they are written."""
        if "~" in self.operator:
            found = any(value in cell for value in self.values)
        else:
            numbers = {as_number(value) for value in self.values} - {None}
            found = cell in self.values or as_number(cell) in numbers
        return found != self.operator.startswith("!")


def as_number(text: str) -> float | None:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None


def parse_condition(text: str) -> Condition:
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(
            f"cannot read the condition {text!r}; write a column, then =, !=, <, >, <=, >=, "
            "~ (contains) or !~, then values, as in band=V,R"
        )
    column, operator, listed = match.groups()
    listed = listed.replace("−", "-") if operator in ORDERINGS else listed
    values = tuple(value.strip() for value in listed.split(","))
    if operator in ORDERINGS and (len(values) > 1 or as_number(values[0]) is None):
        raise InputError(f"the condition {text!r} must end in one number")
    return Condition(column.strip(), operator, values)
