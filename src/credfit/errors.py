"""The exceptions and warnings that credfit raises."""

from typing import Any


class InputError(ValueError):
    """The data, priors, model or options cannot be used; the message names the cause."""


class NotConverged(RuntimeError):
    """The engine gave up. ``posterior`` holds the unfinished result, for inspection only."""

    def __init__(self, message: str, posterior: Any = None) -> None:
        super().__init__(message)
        self.posterior = posterior


class ImproperPosterior(NotConverged, InputError):
    """The data do not confine a parameter that has no prior range."""


class ConvergenceWarning(UserWarning):
    """A run was cut short by the user, so its result is marked as not converged."""
