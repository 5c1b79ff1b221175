"""``cf.load``."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from credfit.errors import InputError
from credfit.files.saved.archive import Unreadable, damaged, read
from credfit.files.saved.unsaved import NotSaved
from credfit.files.store import is_store, open_store
from credfit.fitting.fit import update
from credfit.fitting.many.dispatch import shelved_rows
from credfit.fitting.many.replay import replay
from credfit.noise import Noise
from credfit.results.catalogue import Catalogue
from credfit.results.many.plan import Plan
from credfit.results.saved.catalogue import shared_fields
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.kinds import rebuild
from credfit.results.saved.recalled import rebuild_recalled

_VERBS = Verbs(update, replay)


def load(
    path: str | os.PathLike[str],
    model: Callable[..., Any] | Mapping[str, Any] | None = None,
    *,
    priors: Mapping[Any, Any] | None = None,
    noise: Noise | Mapping[str, Noise] | None = None,
    x: Any = None,
) -> Any:
    """The result that ``save`` wrote, or the catalogue in a ``store``. No code is run.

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
    if model is None and not (priors is None and noise is None and x is None):
        raise InputError("priors, noise and x are tested together with the model; give that too")
    code = Code(model, priors, noise, x)
    if os.path.isdir(os.path.expanduser(path)):
        return _load_store(path, code)
    kind, saved = read(path)
    with _explained(path, code):
        return rebuild(kind, saved, code, _VERBS)


def _load_store(path: str | os.PathLike[str], code: Code) -> Catalogue:
    """The draws stay in the folder."""
    if not is_store(path):
        raise Unreadable(f"{os.fspath(path)} is a folder, and not the store of a catalogue")
    folder, stored = open_store(path)
    assert stored is not None
    with _explained(path, code):
        fields = shared_fields(stored, code, rebuild_recalled(stored["recalled"]), _VERBS)
        survey, ids, plan = fields.pop("_survey"), fields.pop("_ids"), Plan(**stored["plan"])
        survey.notes = stored.get("notes", ())
    rows, _ = shelved_rows(folder, plan, len(survey))
    return Catalogue.of(survey, plan, folder, rows, ids, fields.pop("_replay"), **fields)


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
