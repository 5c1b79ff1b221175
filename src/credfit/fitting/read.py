"""``cf.read``."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from credfit.errors import InputError
from credfit.files.reading.columns import ReadOptions
from credfit.files.reading.dataset import Roles, read_dataset
from credfit.files.reading.noise_columns import as_noise
from credfit.problem.dataset import Dataset
from credfit.problem.predictors import as_floats
from credfit.running.workers import keep_temporaries_in_memory

_OPTION = re.compile(r'(?<= )--([a-z]+(?:-[a-z]+)*)( (?=[-\d"]))?')


def read(
    path: str | os.PathLike[str],
    *,
    x: str | Sequence[str] | None = None,
    y: str,
    errors: Any = None,
    covariance: Any = None,
    missing: Any = (),
    keep: Any = (),
    skip_bad_errors: bool = False,
    decimal: str | None = None,
    sheet: str | int | None = None,
    where: str | Sequence[str] = (),
    units: Mapping[str, Any] | None = None,
    **more: Any,
) -> Dataset:
    """A Dataset from named columns of a table, with their units, masks and limits.

    The file may be CSV, TSV or other text, xlsx, Parquet, ECSV, FITS, VOTable, IPAC, MRT or LaTeX.

    Args:
        x: A column, or a list of them, which the model gets as a tuple.
        errors: A column, a pair of them ``(minus, plus)``, a number, or one of ``credfit.noise``
            whose settings name columns. With None, they are those in cells like ``2.1 ± 0.3``.
        covariance: A matrix over all the rows, which adds to the squares of Gaussian errors.
        missing: Numbers and words that stand for no value.
        keep: Numbers that look like fillers but are real.
        skip_bad_errors: Leave out rows whose error is zero or less.
        decimal: The decimal mark, where the file leaves it in doubt.
        sheet: A name, or a number from 1, where several tables in the file have these columns.
        where: Conditions that rows must meet, such as ``"band=V,R"`` or ``"z<0.1"``.
        units: By column, in place of what the file says.
        more: The keywords of ``Dataset``. A column's name may stand for ``x_errors``,
            ``xy_correlation``, the limits, and either part of ``calibration``.

    Raises:
        InputError: The file cannot be read or is ambiguous; the message says where and why.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"give the path of a file, not a {type(path).__name__}; "
            "columns that are in memory go straight to credfit.Dataset"
        )
    roles = Roles(x, y, as_noise(errors, covariance), more)
    for name in (y, *_listed(x)):
        if not isinstance(name, str):
            raise InputError(f"name a column by text, or by position as 'col1', not by {name!r}")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    options = ReadOptions(
        missing=[str(word) for word in _listed(missing)],
        keep=as_floats(_listed(keep), "keep").tolist(),
        skip_bad_errors=skip_bad_errors,
        decimal=decimal,
        sheet=None if sheet is None else str(sheet),
        where=_listed(where),
        units=units or {},
    )
    keep_temporaries_in_memory()
    try:
        dataset = read_dataset(path, roles, options)
    except InputError as error:
        raise InputError(_as_keywords(str(error))) from error.__cause__
    dataset.notes = tuple(map(_as_keywords, dataset.notes))
    return dataset


def _listed(given: Any) -> list[Any]:
    return [] if given is None else [given] if np.isscalar(given) else list(given)


def _as_keywords(message: str) -> str:
    """The reader names its remedies as the command spells them: ``--missing -99``."""
    message = message.replace("--skip-bad-errors", "skip_bad_errors=True")
    return _OPTION.sub(lambda option: option[1].replace("-", "_") + "=", message)
