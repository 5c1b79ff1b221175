"""What results that print as text have in common."""

import numpy as np


class Printed:
    """A base for frozen dataclasses: arrays are read-only, and a notebook shows the text."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(repr(self))}</pre>"
