"""Large tables, and the time that it takes to read three of their columns."""

import time

import numpy as np
import pandas as pd

import credfit as cf

ROWS = 1_000_000
SEPARATORS = {"semicolons": {"sep": ";", "decimal": ","}, "spaces": {"sep": " "}}
# A table of spaces may be aligned, so neither reader may count on there being just one.
FOR_PANDAS = SEPARATORS | {"spaces": {"sep": r"\s+"}, "comments": {"comment": "#"}}


def write(problem, path):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 2000, ROWS))
    frame = pd.DataFrame(
        {"x": x, "y": rng.normal(2 * x - 500, 20), "err": rng.uniform(15, 25, ROWS)}
    )
    if problem != "full-precision":
        frame = frame.round(6)
    if problem == "labels-and-gaps":
        frame.insert(0, "name", "source-" + frame.index.astype(str))
        frame.loc[rng.random(ROWS) < 0.01, ["y", "err"]] = np.nan
    lines = frame.to_csv(index=False, **SEPARATORS.get(problem, {})).splitlines(keepends=True)
    if problem == "comments":
        lines.insert(ROWS // 2, "# the detector was restarted\n")
    path.write_text("".join(lines))


def seconds(reader, problem, path):
    """The CPU time of one reading, its imports left out, and the sum of the y that it found."""
    import credfit.files.tables.bulk  # noqa: F401

    read = cf.read
    start = time.process_time()
    if reader == "credfit":
        y = read(path, x="x", y="y", errors="err").y
    else:
        y = pd.read_csv(path, **FOR_PANDAS.get(problem, {}))["y"]
    return time.process_time() - start, float(y.sum())
