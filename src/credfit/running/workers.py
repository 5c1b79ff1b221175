"""Spread a slow likelihood over processes. The chunks, and so the results, stay the same."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from credfit.problem.likelihood import Evaluator, Likelihood

_WORTH_STARTING = 0.6  # seconds spent in batches that could have been shared
_WORTH_SHARING = 0.008  # seconds for one batch
_TASK_SECONDS = 0.1  # long enough to hide the messages, short enough for the progress bar

_likelihood: Likelihood  # in a worker, its one copy


class Workers(Evaluator):
    """Evaluates here until that has proved slow, and from then on in ``count`` processes."""

    def __init__(self, count: int | None) -> None:
        self._count = count
        self._pool: Any = None
        self._shareable = 0.0
        self._seconds_per_chunk: dict[str, float] = {}

    def map(self, likelihood: Likelihood, method: str, chunks: Sequence[Any]) -> Iterator[Any]:
        run = getattr(likelihood, method)
        for done, chunk in enumerate(chunks):
            each = self._seconds_per_chunk.get(method, 0.0)
            if done < len(chunks) - 1 and each * (len(chunks) - done) > _WORTH_SHARING:
                self._shareable += each
                if self._shareable > _WORTH_STARTING and self._start(likelihood):
                    yield from self._share(method, chunks[done:], each)
                    return
            started = time.perf_counter()
            result = run(*chunk)
            if len(chunks) > 1 and done < len(chunks) - 1:
                self._seconds_per_chunk[method] = time.perf_counter() - started
            yield result

    def _start(self, likelihood: Likelihood) -> bool:
        if self._pool is None and self._count != 1:
            import loky

            self._count = self._count or loky.cpu_count()
            if self._count > 1:
                self._open(likelihood, loky)
        return self._pool is not None

    def _open(self, likelihood: Likelihood, loky: Any) -> None:
        import cloudpickle

        try:
            payload = cloudpickle.dumps(likelihood)
        except Exception:  # a model that holds a lock or an open file runs here instead
            self._count = 1
            return
        self._pool = local_pool(self._count or 1, payload)
        try:
            self._pool.submit(_run, "__call__", []).result()
        except loky.BrokenProcessPool:  # likewise one whose module the workers cannot import
            self.close()
            self._count = 1

    def _share(self, method: str, chunks: Sequence[Any], each: float) -> Iterator[Any]:
        even = -(-len(chunks) // (self._count or 1))
        size = -(-even // max(1, round(even * each / _TASK_SECONDS)))
        tasks = [
            self._pool.submit(_run, method, chunks[first : first + size])
            for first in range(0, len(chunks), size)
        ]
        for task in tasks:
            yield from task.result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


def local_pool(count: int, likelihood: bytes | None = None) -> Any:
    """Processes that share the cores between them."""
    import loky

    threads = str(max(1, (os.cpu_count() or 1) // count))
    return loky.ProcessPoolExecutor(
        count,
        initializer=_begin,
        initargs=(likelihood,),
        env={f"{name}_NUM_THREADS": threads for name in ("OMP", "OPENBLAS", "MKL")},
    )


def _begin(likelihood: bytes | None) -> None:
    import pickle
    import signal
    import threading

    global _likelihood
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    keep_temporaries_in_memory()
    if likelihood is not None:
        _likelihood = pickle.loads(likelihood)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run(method: str, chunks: Sequence[Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        return list(Evaluator().map(_likelihood, method, chunks))


def keep_temporaries_in_memory() -> None:
    """Stop glibc from returning each large temporary to the system, only to fault it back in.

    It raises its threshold for that to the size of the largest block freed, up to 32 MB.
    """
    np.empty(30 * 2**20, dtype=np.uint8)
