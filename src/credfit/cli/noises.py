"""The texts of --noise and --calibration."""

from collections.abc import Sequence
from typing import Any

from credfit import noise
from credfit.cli.settings import (
    about,
    by_name,
    constructed,
    each_setting,
    number_or_text,
    parse_call,
)
from credfit.cli.user_code import from_file, names_a_file
from credfit.errors import InputError
from credfit.files.reading.conditions import as_number
from credfit.files.reading.matrix import read_matrix
from credfit.files.reading.noise_columns import IN_CELLS, bar_settings
from credfit.noise.gaussian import SCATTER

_FAMILIES = {name.lower(): name for name in noise.__all__ if name != "Noise"}
_FAMILIES |= {"normal": "Gaussian", "student": "StudentT"}


def parse_noise(text: str, errors: str | None) -> noise.Noise:
    """The noise as Python would write it, where ``errors`` fills in its one error bar."""
    with about("--noise", text):
        head, bracket, rest = _at_bracket(text)
        call = parse_call(f"noise({rest}" if bracket else "")
        family = _family(head.strip())
        if isinstance(family, noise.Noise):
            if errors is not None or bracket:
                raise InputError("this noise already has its settings")
            return family
        arguments = [number_or_text(argument) for argument in call.arguments]
        keywords = {key: number_or_text(setting) for key, setting in call.keywords.items()}
        bars = bar_settings(family)
        if errors is not None:
            if len(bars) != 1:
                raise InputError("give this noise's settings in its brackets, without --errors")
            arguments.insert(0, errors)
        elif not arguments and not keywords.keys() & {*bars, "sd_of_log"}:
            arguments = [SCATTER] if family.__name__ == "LogNormal" else [IN_CELLS] * len(bars)
        return constructed(family, *arguments, **keywords)


def _at_bracket(text: str) -> tuple[str, str, str]:
    """As ``partition("(")``, but the path of a file may hold brackets of its own."""
    path, colon, call = text.rpartition(".py:")
    name, bracket, rest = call.partition("(")
    return path + colon + name, bracket, rest


def _family(name: str) -> Any:
    if names_a_file(name):
        found = from_file(name)
        if not issubclass(found if isinstance(found, type) else type(found), noise.Noise):
            raise InputError("that is not a subclass of credfit.noise.Noise, nor one of them")
        return found
    if (family := parse_call(f"{name}()").family) not in _FAMILIES:
        raise InputError(f"the noises are {', '.join(_FAMILIES)}")
    return getattr(noise, _FAMILIES[family])


def _relative(text: str) -> float | None:
    value = as_number(text.removesuffix("%"))
    return value / 100 if value is not None and text.endswith("%") else value


def _deviation(text: str) -> float:
    if (value := _relative(text)) is None:
        raise InputError("write a relative deviation, such as 0.05 or 5%")
    return value


def parse_calibration(text: str | None, groups: str | None) -> Any:
    """The ``calibration`` of ``cf.read``, where ``groups`` is a column."""
    if text is None:
        return None
    deviations: Any = _relative(text)
    if "=" in text:
        deviations = by_name("--calibration", each_setting([text]), _deviation)
        if groups is None:
            raise InputError("with a calibration for each group, give --calibration-groups too")
    if groups is None:
        return read_matrix(text) if deviations is None else deviations
    return (text if deviations is None else deviations), groups


def parse_band_calibration(text: str | None, bands: Sequence[str]) -> Any:
    """A Dataset's ``calibration``. A band is in the group whose name its own begins with."""
    if text is None or "=" not in text:
        return parse_calibration(text, None)
    deviations = by_name("--calibration", each_setting([text]), _deviation)
    groups = [max(filter(band.startswith, deviations), key=len, default="") for band in bands]
    if unused := [name for name in deviations if name not in groups]:
        raise InputError(f"--calibration: no band's column begins with {unused[0]!r}")
    return deviations | {"": 0.0}, groups
