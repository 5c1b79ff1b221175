"""The cost of an import, in a process that has loaded nothing else."""

import importlib
import time


def seconds_to_import(module):
    began = time.perf_counter()
    importlib.import_module(module)
    return time.perf_counter() - began
