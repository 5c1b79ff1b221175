"""``cf.overlay``."""

from collections.abc import Mapping

from credfit.errors import InputError
from credfit.results.draws import Draws
from credfit.results.estimate import Estimate
from credfit.results.showing.overlay import Overlay


def overlay(results: Mapping[str, Draws | Estimate]) -> Overlay:
    """Several results for one picture: ``overlay({"old": a, "new": b}).corner()``.

    ``corner`` and ``marginal`` take posteriors, modes, prior draws and bootstraps. ``fit`` takes
    posteriors and estimates.
    """
    if not (isinstance(results, Mapping) and results):
        raise InputError("overlay takes a dict of results by name, as in {'old': a, 'new': b}")
    for name, result in results.items():
        if not isinstance(result, Draws | Estimate):
            raise InputError(f"{name!r} is a {type(result).__name__}, not the result of one fit")
    return Overlay({str(name): result for name, result in results.items()})
