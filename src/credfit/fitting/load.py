"""``cf.load``."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from credfit.errors import InputError
from credfit.files.saved.archive import Unreadable, damaged, opened
from credfit.files.saved.unsaved import NotSaved
from credfit.fitting.fit import update
from credfit.noise import Noise
from credfit.problem.given_priors import GivenPriors
from credfit.results.posterior import Posterior
from credfit.results.saved.code import Code
from credfit.results.saved.kinds import rebuild


def load(
    path: str | os.PathLike[str],
    model: Callable[..., Any] | Mapping[str, Any] | None = None,
    *,
    priors: Mapping[Any, Any] | None = None,
    noise: Noise | Mapping[str, Noise] | None = None,
    x: Any = None,
) -> Any:
    """The result that ``save`` wrote. No code in the file is run, since it holds none.

    Args:
        model: The function that was fitted or sampled; for a joint fit, a dict by label. It
            must give the saved predictions. Without it the result prints, plots and reports,
            but cannot predict, be checked anew or be updated.
        priors: Any entries that were code: a Constraint, or a class of your own.
        noise: A noise of your own class. Its settings come from the file.
        x: An x that was an object of your own.

    Raises:
        InputError: The file is no saved result, is damaged or of a newer format; or the model
            is not the one that was fitted.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a file, not a {type(path).__name__}")
    code = Code(model, priors, noise, x)
    with opened(path) as (kind, saved), _explained(path, code):
        return _connected(rebuild(kind, saved, code))


def _connected(result: Any) -> Any:
    """With the verbs that a result calls, and that lie in a layer above it."""
    if isinstance(result, Posterior):
        given = result._likelihood.parameters.given
        return replace(result, _refit=partial(update, GivenPriors(given.priors), given.start))
    return result


@contextmanager
def _explained(path: str | os.PathLike[str], code: Code) -> Iterator[None]:
    """Whatever goes wrong in rebuilding is the fault of the code given, or else of the file."""
    try:
        yield
    except (NotSaved, Unreadable, MemoryError):
        raise
    except Exception as error:
        given = " or ".join(name for name, part in code._asdict().items() if part is not None)
        if not given:
            raise damaged(path, error) from error
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"the {given} given does not match the result in {os.fspath(path)}: {cause}"
        ) from error
