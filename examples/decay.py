"""Fit a decay on a background to made-up data, from Python and from the command line."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import credfit as cf


def decay(x, amplitude, lifetime, background):
    return amplitude * np.exp(-x / lifetime) + background


def main():
    truth = {"amplitude": 10.0, "lifetime": 2.5, "background": 1.0}
    time = np.linspace(0, 12, 60)
    errors = np.full(time.shape, 0.3)
    rate = np.random.default_rng(1).normal(decay(time, **truth), errors)
    print(f"{time.size} points made with {truth}\n\nFrom Python:\n")

    priors = {"amplitude": (0, 100), "lifetime": (0.1, 20), "background": cf.priors.Normal(0, 5)}
    post = cf.fit(decay, time, rate, errors, priors=priors, seed=1)
    print(post)
    print(f"P(lifetime > 2.5) = {post.probability(lambda lifetime: lifetime > 2.5):.2f}")

    command = (
        'credfit fit decay.csv "amplitude*exp(-x/lifetime) + background" '
        "--x time --y rate --errors error --seed 1 "
        '--prior amplitude=0,100 --prior lifetime=0.1,20 --prior "background=normal(0,5)"'
    )
    print(f"\nFrom the command line:\n\n$ {command}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        table = np.column_stack([time, rate, errors])
        np.savetxt(Path(folder, "decay.csv"), table, delimiter=",", header="time,rate,error")
        subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=folder, check=True)


if __name__ == "__main__":
    main()
