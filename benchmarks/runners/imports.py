"""The cost of an import, in a process that has loaded nothing else."""

import importlib
import time


def seconds_to_import(module, name="__name__"):
    began = time.perf_counter()
    getattr(importlib.import_module(module), name)
    return time.perf_counter() - began
