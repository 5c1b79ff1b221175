"""The texts of --prior and --constraint."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from credfit import priors
from credfit.cli.formula import parameter_name, parse_condition
from credfit.cli.settings import (
    Call,
    about,
    by_name,
    constructed,
    finite,
    listed,
    number,
    parse_call,
)
from credfit.cli.user_code import from_file, names_a_file
from credfit.errors import InputError

_OF_NUMBERS = {
    name.lower(): name for name in ("Uniform", "LogUniform", "Normal", "LogNormal", "Periodic")
}
_FORMS = (
    "write NAME=LOW,HIGH or NAME=VALUE, or NAME= with normal(MEAN,SD), "
    "lognormal(MEDIAN,SD_OF_LOG), uniform, loguniform or periodic(LOW,HIGH), "
    "truncated(PRIOR,LOW,HIGH), tabulated(FILE), or one of SciPy's, as in stats.t(3)"
)


class FromColumns(NamedTuple):
    """A prior for each source. Each setting is a number, or the name of a column."""

    family: Callable[..., Any]
    settings: list[float | str]


def parse_priors(
    texts: Sequence[str], constraints: Sequence[str], *, per_source: bool = False
) -> dict[Any, Any]:
    """The ``priors`` of a fit. With ``per_source``, some may be ``FromColumns``."""
    found: dict[Any, Any] = {}
    parse = _own_prior if per_source else parse_prior
    for names, prior in by_name("--prior", texts, parse).items():
        several = tuple(parameter_name(name.strip()) for name in names.split(","))
        if len(several) == 1 or isinstance(prior, priors.JointNormal | priors.Ordered):
            found[several if len(several) > 1 else names] = prior
        else:
            raise InputError(f"--prior {names}: only jointnormal and ordered take several names")
    for text in constraints:
        with about("--constraint", text):
            condition = from_file(text) if names_a_file(text) else parse_condition(text)
            found[f"the constraint {text}"] = priors.Constraint(condition)
    return found


def parse_prior(text: str) -> Any:
    if names_a_file(text):
        return from_file(text)
    call = parse_call("ordered()" if text.lower() == "ordered" else text)
    if call.family in _COMPOUND:
        return _COMPOUND[call.family](call)
    if call.family.startswith(("stats.", "scipy.")):
        return _from_scipy(call)
    if call.family in _OF_NUMBERS:
        arguments, keywords = _numbers(call)
        return constructed(getattr(priors, _OF_NUMBERS[call.family]), *arguments, **keywords)
    if len(call.arguments) == 1 and not call.keywords:
        return finite(text if call.name else call.arguments[0])
    if call.name or call.keywords or len(call.arguments) != 2:
        raise InputError(_FORMS)
    return tuple(map(number, call.arguments))


def _own_prior(text: str) -> Any:
    call = parse_call(text)
    family = _OF_NUMBERS.get(call.family or "uniform")
    if family and len(call.arguments) == 2 and not call.keywords:
        settings = [_number_or_name(argument) for argument in call.arguments]
        if any(isinstance(setting, str) for setting in settings):
            return FromColumns(getattr(priors, family), settings)
    return parse_prior(text)


def _number_or_name(text: str) -> float | str:
    try:
        return number(text)
    except InputError:
        return text


def _numbers(call: Call, read: Callable[[str], Any] = number) -> tuple[list[Any], dict[str, Any]]:
    return [*map(read, call.arguments)], {key: read(t) for key, t in call.keywords.items()}


def _truncated(call: Call) -> Any:
    bounds, keywords = _numbers(call._replace(arguments=call.arguments[1:]))
    whole = [parse_prior(text) for text in call.arguments[:1]]
    return constructed(priors.Truncated, *whole, *bounds, **keywords)


def _ordered(call: Call) -> Any:
    return priors.Ordered(parse_prior(",".join(call.arguments)) if call.arguments else None)


def _joint_normal(call: Call) -> Any:
    def nested(text: str) -> Any:
        return [*map(nested, listed(text[1:-1]))] if text[:1] + text[-1:] == "[]" else number(text)

    arguments, keywords = _numbers(call, nested)
    return constructed(priors.JointNormal, *arguments, **keywords)


def _tabulated(call: Call) -> Any:
    from credfit.files.reading.columns import ReadOptions, open_columns

    if len(call.arguments) not in (1, 3) or call.keywords:
        raise InputError("write tabulated(FILE), or tabulated(FILE,VALUES,DENSITY) with columns")
    path, *names = call.arguments
    with open_columns(path, names, ReadOptions()) as columns:
        return priors.Tabulated(*(columns.plain(name).values for name in names or ("col1", "col2")))


def _from_scipy(call: Call) -> Any:
    from scipy import stats

    name = call.name.rpartition(".")[2]
    if not isinstance(family := getattr(stats, name, None), stats.rv_continuous):
        raise InputError(f"scipy.stats has no continuous distribution called {name}")
    arguments, keywords = _numbers(call)
    try:
        return family(*arguments, **keywords)
    except TypeError:
        takes = ", ".join(filter(None, [family.shapes, "loc", "scale"]))
        raise InputError(f"{name} takes {takes}") from None


_COMPOUND = {
    "truncated": _truncated,
    "ordered": _ordered,
    "jointnormal": _joint_normal,
    "tabulated": _tabulated,
}
