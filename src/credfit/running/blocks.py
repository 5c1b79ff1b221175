"""Run a job on each block of a catalogue: here, on local cores, or on any executor."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any, Generic, TypeVar

from credfit.errors import InputError
from credfit.running.watch import Watch
from credfit.running.workers import keep_temporaries_in_memory, local_pool

_Result = TypeVar("_Result")
Job = Callable[[Watch], _Result]

_WORTH_STARTING = 1.5  # seconds of work left
_SURELY_LONG = 6  # blocks
_TRIES = 3
_QUEUED_FOR_EXECUTOR = 512
_POLL = 0.2  # seconds between looks at the clock


class Blocks(Generic[_Result]):
    """``job_of`` makes a block's job. ``failures`` says why some gave no result."""

    def __init__(
        self,
        job_of: Callable[[int], Job[_Result]],
        watch: Watch,
        workers: int | None,
        executor: Any,
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures executor, not {executor!r}")
        self._job_of, self._watch, self._workers = job_of, watch, workers
        # A Dask client's own futures are not those of the standard library.
        self._executor = executor.get_executor() if hasattr(executor, "get_executor") else executor
        self.failures: dict[int, str] = {}

    def run(self, blocks: Sequence[int]) -> Iterator[tuple[int, _Result]]:
        """Each block's result, as it finishes. Raises CutShort when the time is up."""
        waiting = deque(blocks)
        if self._executor is not None:
            yield from self._share(waiting, self._executor, _QUEUED_FOR_EXECUTOR)
            return
        is_long = len(waiting) >= _SURELY_LONG
        while waiting:
            if is_long and len(waiting) > 1 and self._workers != 1:
                yield from self._share_locally(waiting)
                continue
            self._watch.advance(0)
            started, block = time.perf_counter(), waiting.popleft()
            yield block, self._job_of(block)(self._watch)
            is_long = (time.perf_counter() - started) * len(waiting) > _WORTH_STARTING

    def _share_locally(self, waiting: deque[int]) -> Iterator[tuple[int, _Result]]:
        """Falls back on this process for a model that cannot be sent to another."""
        import loky

        count = min(self._workers or loky.cpu_count(), len(waiting))
        payload = _packed(self._job_of(waiting[0]))
        if count == 1 or not isinstance(payload, bytes):
            self._workers = 1
            return
        tries: Counter[int] = Counter()
        while waiting:
            pool = local_pool(count)
            try:
                if not pool.submit(_unpacks, payload).result():
                    self._workers = 1
                    return
                # After a crash, blocks go one at a time until its cause is known.
                yield from self._share(waiting, pool, 2 * count, tries)
            finally:
                pool.shutdown(kill_workers=True)

    def _share(
        self, waiting: deque[int], executor: Any, queued: int, crashes: Counter[int] | None = None
    ) -> Iterator[tuple[int, _Result]]:
        """With ``crashes`` to count them in, return when the pool breaks, for a new one."""
        running: dict[futures.Future[_Result], int] = {}
        tries = Counter() if crashes is None else crashes
        is_broken = False
        try:
            while running or (waiting and not is_broken):
                while waiting and not is_broken and len(running) < queued:
                    if crashes and running and any(map(crashes.get, running.values())):
                        break
                    try:
                        task = executor.submit(_run, _packed(self._job_of(waiting[0])))
                    except futures.BrokenExecutor:
                        is_broken = True
                    else:
                        running[task] = waiting.popleft()
                done, _ = futures.wait(running, _POLL, futures.FIRST_COMPLETED)
                while done:
                    block = running.pop(task := done.pop())
                    try:
                        yield block, task.result()
                    except (Exception, futures.CancelledError) as error:
                        is_broken |= isinstance(error, futures.BrokenExecutor)
                        tries[block] += 1
                        if tries[block] < _TRIES:
                            waiting.appendleft(block)
                        else:
                            self.failures[block] = _reason(error)
                self._watch.advance(0)
        finally:
            for task in running:
                task.cancel()
        if crashes is None:
            self.failures |= dict.fromkeys(waiting, "the executor broke before it had its turn")


def _reason(error: BaseException) -> str:
    first_line = str(error).partition("\n")[0]
    return f"the worker that had it failed ({type(error).__name__}: {first_line})"


def _packed(job: Job[_Result]) -> "bytes | Job[_Result]":
    """As bytes, so that lambdas reach any executor's workers."""
    import cloudpickle

    with suppress(Exception):  # threads can still run a model that holds a lock or an open file
        return cloudpickle.dumps(job)
    return job


def _unpacks(payload: bytes) -> bool:
    with suppress(Exception):
        return pickle.loads(payload) is not None
    return False


def _run(job: "bytes | Job[_Result]") -> _Result:
    keep_temporaries_in_memory()
    return (pickle.loads(job) if isinstance(job, bytes) else job)(Watch(None, progress=False))
