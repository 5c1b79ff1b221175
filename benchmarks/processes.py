"""Run a function in a fresh process on chosen cores."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
THREAD_VARIABLES = [
    f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
]
PEER_ENVIRONMENT = {
    "JAX_ENABLE_X64": "1",
    "JAX_PLATFORMS": "cpu",
    # Compiles a sampler's loops whole, which makes JAX several times faster on small models.
    "XLA_FLAGS": "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=10000000",
    # Keeps glibc from handing large temporary arrays back to the kernel after every operation.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


class RunFailed(Exception):
    """The process ended without a result."""


@dataclass(frozen=True)
class Finished:
    result: Any
    launched: float  # on the monotonic clock, which all processes share
    seconds: float


def run(target, arguments, cores, *, peer=False) -> Finished:
    """Call ``benchmarks.runners.<target>`` (``module:function``) with one thread per core."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(len(cores)))
    # An installed package has its bytecode cached, so a checkout must be allowed the same.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if peer:
        environment |= PEER_ENVIRONMENT
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder, "job"), Path(folder, "result")
        call = (f"benchmarks.runners.{target}", arguments)
        job.write_bytes(pickle.dumps(cores) + pickle.dumps(call))
        command = [sys.executable, "-m", "benchmarks.worker", job, result]
        launched = time.monotonic()
        process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        seconds = time.monotonic() - launched
        if process.returncode:
            lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
            raise RunFailed(lines[-1])
        return Finished(pickle.loads(result.read_bytes()), launched, seconds)


def run_on_each_core(target, arguments, cores) -> list[Finished]:
    """Run independent copies of an MCMC peer at once, which scales better than any pool."""

    def run_copy(seed, core):
        return run(target, arguments | {"seed": seed}, [core], peer=True)

    with ThreadPoolExecutor(len(cores)) as threads:
        return list(threads.map(run_copy, range(len(cores)), cores))
