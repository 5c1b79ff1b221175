"""One data set of a fit, with its model."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from credfit.errors import InputError
from credfit.problem.dataset import Dataset
from credfit.problem.model import Model
from credfit.problem.signature import Signature, check_names, suffixed


class Part(NamedTuple):
    """The parameters named in ``own`` are not shared: their names end in ``suffix``.

    Calibration factors are never shared, and their names end in ``label``, unless that is empty.
    """

    label: str
    model: Callable[..., Any]
    dataset: Dataset
    own: Collection[str] = ()
    suffix: str = ""
    bind: Callable[..., Model] = Model


def joint_parts(data: Any, separate: Collection[str]) -> list[Part]:
    """From ``{label: (model, dataset)}``."""
    if not (isinstance(data, Mapping) and data):
        raise InputError("a joint fit takes a dict, {label: (model, dataset)}, that is not empty")
    separate = (separate,) if isinstance(separate, str) else tuple(separate)
    parts, known = [], []
    for label, entry in data.items():
        if not (isinstance(label, str) and label):
            raise InputError(f"a data set's label must be a word, not {label!r}")
        if not (
            isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], Dataset)
        ):
            raise InputError(f"the entry {label!r} must be a pair: (model, Dataset(x, y, errors))")
        model, dataset = entry
        signature = Signature(model, separate, 1)
        population = () if dataset.x_errors is None else dataset.x_errors.priors
        known += [*signature.known, *signature.names, *dataset.fitted.values(), *population]
        parts.append(Part(label, model, dataset, (*separate, *population), label))
    check_names(separate, list(dict.fromkeys(known)), "separate")
    if len({suffixed("", label) for label in data}) < len(data):
        raise InputError("the data sets' labels must differ in their letters or digits")
    return parts
