"""The timed process: ``python -m benchmarks.worker JOB RESULT``. It imports as little as it can."""

import importlib
import os
import pickle
import sys


def main(job_path, result_path):
    with open(job_path, "rb") as file:
        # Libraries size their thread pools on import, and reading the arguments imports NumPy.
        os.sched_setaffinity(0, pickle.load(file))
        target, arguments = pickle.load(file)
    module, function = target.split(":")
    result = getattr(importlib.import_module(module), function)(**arguments)
    with open(result_path, "wb") as file:
        pickle.dump(result, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
