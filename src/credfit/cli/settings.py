"""The small syntax that options share: NAME=VALUE, lists, numbers and calls."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from credfit.cli.formula import MOST_CHARACTERS, parameter_name, parse_constant
from credfit.errors import InputError
from credfit.files.reading.conditions import as_number

_Value = TypeVar("_Value")

_MOST_BRACKETS = 20
_CALL = re.compile(r"([a-z][\w. -]*?)? *[(\[](.*)[)\]]", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(r"(\w+) *=(.*)", re.DOTALL)


class Call(NamedTuple):
    """Such as ``normal(0, sd=5)``. The arguments stay text, since each family knows their kind."""

    name: str
    arguments: list[str]
    keywords: dict[str, str]

    @property
    def family(self) -> str:
        return re.sub("[_ -]", "", self.name).lower()


@contextmanager
def about(option: str, text: str) -> Iterator[None]:
    """Refusals inside name the option that caused them."""
    try:
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"it is longer than {MOST_CHARACTERS} characters")
        yield
    except InputError as error:
        raise InputError(f"{option} {text[:200]}: {error}") from None


def by_name(option: str, texts: Sequence[str], parse: Callable[[str], _Value]) -> dict[str, _Value]:
    settings = {}
    for text in texts:
        typed, _, value = (part.strip() for part in text.partition("="))
        with about(option, text):
            if not typed or not value:
                raise InputError("write NAME=VALUE")
            if parameter_name(typed) in settings:
                raise InputError(f"{typed} is given twice")
            settings[parameter_name(typed)] = parse(value)
    return settings


def each_setting(texts: Sequence[str]) -> list[str]:
    """A text may hold several, as in ``m=2,b=1``."""
    return [part for text in texts for part in re.split(",(?=[^,]*=)", text)]


def _depths(text: str) -> Iterator[int]:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if depth > _MOST_BRACKETS:
            raise InputError(f"its brackets are nested over {_MOST_BRACKETS} deep")
        yield depth


def listed(text: str) -> list[str]:
    """The parts between commas that are outside all brackets."""
    commas = [i for i, depth in enumerate(_depths(text)) if depth == 0 and text[i] == ","]
    ends = zip([-1, *commas], [*commas, len(text)], strict=True)
    return [text[start + 1 : end].strip() for start, end in ends]


def parse_call(text: str) -> Call:
    """A call; or a bracketed or bare list, which has no name."""
    match = _CALL.fullmatch(text := text.strip())
    whole = match and min(_depths(match[2]), default=0) >= 0
    name, inside = (match[1] or "", match[2]) if match and whole else ("", text)
    call = Call(name, [], {})
    for part in listed(inside) if inside.strip() else []:
        if keyword := _KEYWORD.fullmatch(part):
            call.keywords[keyword[1]] = keyword[2].strip().strip("'\"")
        else:
            call.arguments.append(part.strip("'\""))
    return call


def number(text: str) -> float:
    """A number, ``inf``, or arithmetic such as ``2*pi``."""
    value = as_number(text)
    if value is None or math.isnan(value):
        try:
            return parse_constant(text)
        except InputError:
            raise InputError(f"{text.strip()!r} is not a number") from None
    return value


def number_or_text(text: str | None) -> float | str | None:
    """Text that is not a plain number names a column or a parameter."""
    value = None if text is None else as_number(text)
    return text if value is None else value


def finite(text: str) -> float:
    if math.isinf(value := number(text)):
        raise InputError("the value must be finite")
    return value


def constructed(family: Callable[..., _Value], *arguments: object, **keywords: object) -> _Value:
    """``family(...)``, where arguments that do not fit it are the user's mistake."""
    import inspect

    signature = inspect.signature(family)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{error}; it takes {', '.join(signature.parameters)}") from None
    return family(*arguments, **keywords)
