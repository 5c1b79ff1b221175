"""The prior of a parameter that is a vector."""

from collections.abc import Sequence
from typing import Any

from credfit.errors import InputError


class Vector:
    """Independent priors for the elements of one parameter.

    ``Vector((0, 1), 10)`` repeats one prior; ``Vector([(0, 1), Normal(0, 5)])`` lists them.
    """

    def __init__(self, prior: Any, size: int | None = None) -> None:
        if size is None and not isinstance(prior, list):
            raise InputError("Vector takes a prior and a size, or a list of priors")
        self.elements: Sequence[Any] = tuple(prior) if size is None else (prior,) * size
        if not self.elements:
            raise InputError("a Vector needs at least one element")

    def __repr__(self) -> str:
        return f"Vector({list(self.elements)!r})"
