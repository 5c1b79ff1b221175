"""Keep a run to its time limit, and show its progress once it has taken a second."""

import math
import time
from typing import Any

from credfit.engine.monitor import CutShort, Monitor

_QUIET_SECONDS = 1.0


class Watch(Monitor):
    """The monitor of one call. Its bar goes to standard error."""

    def __init__(self, max_seconds: float | None, progress: bool) -> None:
        self._started = time.perf_counter()
        self._allowed = math.inf if max_seconds is None else max_seconds
        self._shown = progress
        self._bar: Any = None
        self._name = "starting"
        self._total: int | None = None
        self._done = 0

    def stage(self, name: str, evaluations: int | None = None) -> None:
        self._name, self._total, self._done = name, evaluations, 0
        if self._bar is not None:
            self.clear()

    def advance(self, evaluations: int) -> None:
        self._done += evaluations
        elapsed = time.perf_counter() - self._started
        if elapsed > self._allowed:
            raise CutShort
        if self._bar is not None:
            self._bar.update(evaluations)
        elif self._shown and elapsed > _QUIET_SECONDS:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._name, total=self._total, initial=self._done, unit=" calls", leave=False
            )

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
