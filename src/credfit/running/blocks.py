"""Run a job on each block of a catalogue: here, on local cores, or on any executor."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from credfit.errors import InputError
from credfit.running.watch import Watch
from credfit.running.workers import keep_temporaries_in_memory, local_pool

_Block = TypeVar("_Block", bound=Hashable)
_Result = TypeVar("_Result")
Job = Callable[[Watch], _Result]

_WORTH_STARTING = 1.5  # seconds of work left
_SURELY_LONG = 6  # blocks
_TRIES = 3
_QUEUED_FOR_EXECUTOR = 512
_POLL = 0.2  # seconds between looks at the clock


class Failure(NamedTuple):
    """Why a block gave no result."""

    reason: str
    is_crash: bool = False  # it kills every worker that takes it


class Blocks(Generic[_Block, _Result]):
    """``job_of`` makes a block's job. One that crashes workers is ``split``, while it can be."""

    def __init__(
        self,
        job_of: Callable[[_Block], Job[_Result]],
        split: Callable[[_Block], Sequence[_Block]],
        watch: Watch,
        workers: int | None,
        executor: Any,
    ) -> None:
        self._job_of, self._split, self._watch, self._workers = job_of, split, watch, workers
        # A Dask client's own futures are not those of the standard library.
        self._executor = executor.get_executor() if hasattr(executor, "get_executor") else executor
        self._waiting: deque[_Block] = deque()
        self._tries: Counter[_Block] = Counter()

    def run(
        self, blocks: Sequence[_Block]
    ) -> Generator[tuple[_Block, _Result | Failure], None, None]:
        """Each block's result, as it finishes. Raises CutShort when the time is up."""
        waiting = self._waiting = deque(blocks)
        if self._executor is not None:
            yield from self._share(self._executor, _QUEUED_FOR_EXECUTOR)
            for block in waiting:
                yield block, Failure("the executor broke before it had its turn")
            return
        is_long = len(waiting) >= _SURELY_LONG
        while waiting:
            if self._workers != 1 and (self._workers or (is_long and len(waiting) > 1)):
                yield from self._share_locally()
                continue
            self._watch.advance(0)
            started, block = time.perf_counter(), waiting.popleft()
            yield block, self._job_of(block)(self._watch)
            is_long = (time.perf_counter() - started) * len(waiting) > _WORTH_STARTING

    def _share_locally(self) -> Iterator[tuple[_Block, _Result | Failure]]:
        """Falls back on this process for a model that cannot be sent to another."""
        import loky

        cores = self._workers or loky.cpu_count()
        payload = _packed(self._job_of(self._waiting[0]))
        if cores == 1 or not isinstance(payload, bytes):
            self._workers = 1
            return
        while self._waiting:
            pool = local_pool(count := min(cores, len(self._waiting)))
            try:
                if not self._tries and not pool.submit(_unpacks, payload).result():
                    self._workers = 1
                    return
                yield from self._share(pool, 2 * count)
            finally:
                pool.shutdown(kill_workers=True)

    def _share(self, executor: Any, queued: int) -> Iterator[tuple[_Block, _Result | Failure]]:
        """Until nothing is waiting, or the executor breaks."""
        running: dict[futures.Future[_Result], _Block] = {}
        waiting, is_broken = self._waiting, False
        try:
            while running or (waiting and not is_broken):
                while waiting and not is_broken and len(running) < queued:
                    # A crash fails all that a local pool holds, so a suspect runs by itself.
                    if self._executor is None and any(map(self._tries.get, running.values())):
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
                        result = task.result()
                    except (Exception, futures.CancelledError) as error:
                        is_broken |= isinstance(error, futures.BrokenExecutor)
                        yield from self._failed(block, error)
                    else:
                        yield block, result
                self._watch.advance(0)
        finally:
            for task in running:
                task.cancel()

    def _failed(self, block: _Block, error: BaseException) -> Iterator[tuple[_Block, Failure]]:
        self._tries[block] += 1
        if self._tries[block] < _TRIES:
            self._waiting.appendleft(block)
            return
        name = type(error).__name__
        is_crash = isinstance(error, futures.BrokenExecutor) or name == "KilledWorker"  # Dask's
        if is_crash and (parts := self._split(block)):
            self._waiting.extendleft(parts)
            self._tries.update(dict.fromkeys(parts, _TRIES - 1))
        elif is_crash:
            yield block, Failure("fitting it crashed the worker, or ran out of memory", True)
        else:
            first_line = str(error).partition("\n")[0]
            yield block, Failure(f"the worker that had it failed ({name}: {first_line})")


def check_executor(executor: Any) -> None:
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise InputError(f"executor must be a concurrent.futures executor, not {executor!r}")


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
