"""An Estimate in a file."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from credfit.checks.frequentist.maximum import Maximum
from credfit.checks.frequentist.statement import restate_likelihood
from credfit.checks.frequentist.target import LikelihoodTarget
from credfit.engine.monitor import Monitor
from credfit.files.saved.archive import Archive, printable
from credfit.files.saved.values import fields_of
from credfit.results.estimate import Estimate
from credfit.results.reportable import LEVEL
from credfit.results.saved.code import Code, Verbs
from credfit.results.saved.probe import PROBES, probe, verify
from credfit.results.saved.problem import describe_problem, restate
from credfit.results.views import fill


def steps(estimate: Estimate) -> dict[str, Callable[[], Any]]:
    def probed() -> dict[str, Any]:
        # At the best fit alone, an amplitude of zero would hide the shape that it multiplies.
        maximum = estimate._maximum
        moves = np.random.default_rng(0).standard_normal((PROBES, len(maximum.point)))
        with np.errstate(all="ignore"):
            points = maximum.off_bounds(maximum.point + moves * maximum.strides)
        points[0] = maximum.point
        return probe(estimate._likelihood, estimate._parameters.values(points.T))

    found: dict[str, Callable[[], Any]] = {
        "the test of its model": lambda: estimate._recall("probe", probed),
        "some plots": lambda: fill(estimate),
    }
    if estimate.converged:
        found["its p-value"] = lambda: estimate.p_value
        found["its intervals"] = lambda: [estimate._intervals(level) for level in (0.95, LEVEL)]
    return found


def describe(estimate: Estimate, archive: Archive) -> dict[str, Any]:
    names = np.array([printable(name) for name in estimate.names])
    for dim in ("parameter", "other_parameter"):
        archive.place("estimate", dim, [dim], names)
    archive.place("estimate", "value", ["parameter"], estimate._best)
    archive.place("estimate", "error", ["parameter"], estimate._errors)
    archive.place("estimate", "covariance", ["parameter", "other_parameter"], estimate.covariance)
    maximum = fields_of(estimate._maximum)
    return {
        "problems": estimate.problems,
        "notes": estimate.notes,
        "seed": estimate.seed,
        "hint": maximum.pop("target").hint[0],
        "maximum": maximum,
        "problem": describe_problem(estimate._likelihood, archive),
    }


def rebuild(saved: Mapping[str, Any], code: Code, recalled: dict[str, Any], _: Verbs) -> Estimate:
    likelihood = restate(saved["problem"], code, restate_likelihood)
    if code.model is not None:
        verify(likelihood, recalled.get("probe", {}))
    maximum = Maximum(LikelihoodTarget(likelihood, saved["hint"], Monitor()), **saved["maximum"])
    return Estimate(
        saved["problems"],
        saved["notes"],
        saved["seed"],
        maximum,
        _recalled=recalled,
        _has_model=code.model is not None,
    )
