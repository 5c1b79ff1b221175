"""Saving any kind of result, and making it again.

Each kind's module has ``steps``, which work out what will be wanted without the model;
``describe``, which fills the groups and returns the rest as plain values; and ``rebuild``.
"""

import json
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.errors import ConvergenceWarning
from credfit.files.atomic import destination
from credfit.files.saved import netcdf
from credfit.files.saved.archive import Archive, Unreadable
from credfit.results.saved import catalogue, estimate, population, posterior
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.recalled import describe_recalled, rebuild_recalled

if TYPE_CHECKING:
    import xarray as xr

_KINDS: dict[str, Any] = {
    "Posterior": posterior,
    "Estimate": estimate,
    "Catalogue": catalogue,
    "Population": population,
}


def save(result: Any, path: str | os.PathLike[str]) -> Path:
    destination(path)
    failures = _work_out(result) if result._has_model else []
    archive, kind = _archive(result), _kind(result)
    content = _KINDS[kind].describe(result, archive)
    archive.write(path, kind, content | {"recalled": describe_recalled(result._recalled)})
    if failures:
        warnings.warn(f"the result was saved without {'; '.join(failures)}", stacklevel=3)
    return Path(path).expanduser()


def as_datatree(result: Any) -> "xr.DataTree":
    archive = _archive(result)
    _KINDS[_kind(result)].describe(result, archive)
    return netcdf.as_datatree(archive.groups())


def rebuild(kind: str, saved: dict[str, Any], code: Code, verbs: Verbs) -> Any:
    if kind not in _KINDS:
        raise Unreadable(f"the file holds a {kind}, which is not a result that loads by itself")
    return _KINDS[kind].rebuild(saved, code, rebuild_recalled(saved["recalled"]), verbs)


def _kind(result: Any) -> str:
    return next(kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _KINDS)


def _archive(result: Any) -> Archive:
    archive = Archive()
    archive.attributes["priors"] = json.dumps(result._origin.priors)
    archive.attributes["converged"] = int(np.all(result.converged))
    return archive


def _work_out(result: Any) -> list[str]:
    """Returns what failed. The draws are worth saving even if the model no longer works."""
    failures = []
    steps = _KINDS[_kind(result)].steps(result)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for purpose, step in steps.items():
            try:
                step()
            except Exception as error:
                failures.append(f"{purpose} ({type(error).__name__}: {error})")
    return failures
