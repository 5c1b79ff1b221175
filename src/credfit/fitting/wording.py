"""Say in words what the engine found."""

from collections.abc import Sequence

import numpy as np

from credfit.arrays import Floats
from credfit.engine.outcome import Fault, Finding
from credfit.problem.parameters import Parameters

_NAMED = 6
_EDGE = 0.1  # of a standard deviation
_CUT_OFF_SHARE = 0.008  # within the edge: a Gaussian cut at about 1.8 deviations

_PROBLEMS = {
    Fault.CUT_SHORT: "the run was cut short before it had converged",
    Fault.FEW_DRAWS: "there are too few independent draws{of}",
    Fault.CHAINS_DISAGREE: "the chains disagree{on}",
    Fault.DRIFTING: "the estimates{of} have not been seen to settle",
    Fault.EVIDENCE_UNSTEADY: "the evidence has not settled",
    Fault.MODE_MISSED: "there is a mode that the chains do not visit in its right proportion",
    Fault.TOO_MANY_MODES: (
        "interchangeable terms or free signs make over a thousand mirror-image modes; "
        "give priors that tell the terms apart, and positive ranges for widths"
    ),
    Fault.UNCONFINED: (
        "the data do not confine {names}: the fit stays nearly as good, or improves, however "
        "far out, so the answer depends on a prior range. Give a prior for {names} (for an "
        "angle, credfit.priors.Periodic)"
    ),
    Fault.NO_GOOD_FIT: "nothing found so far fits the data, so a start may be all that it needs",
}
ADVICE = (
    "Try narrower priors, parameters that are less entangled, or a model with fewer of them. "
    "The unfinished result is in this exception's .posterior"
)


def describe(finding: Finding, names: Sequence[str]) -> str:
    listed = [repr(names[index]) for index in finding.coordinates]
    more = f" and {len(listed) - _NAMED} more" if len(listed) > _NAMED else ""
    joined = ", ".join(listed[:_NAMED]) + more
    return _PROBLEMS[finding.fault].format(
        names=joined, of=joined and f" of {joined}", on=joined and f" on {joined}"
    )


def left_out_note(count: int) -> str:
    return f"{count} masked or NaN {'points were' if count > 1 else 'point was'} left out"


def mirror_note(count: int) -> str:
    return (
        f"{count} modes are mirror images: the same fit, with terms swapped or signs changed. "
        "Keep one with credfit.priors.Ordered, or with positive ranges"
    )


def cut_off_note(parameters: Parameters, row: int, side: int) -> str:
    return (
        f"the prior cuts off {parameters.names[row]!r} at its {('lower', 'upper')[side]} edge, "
        f"{parameters.priors[row].support[side]:.12g}"
    )


def cut_off_edges(parameters: Parameters, coordinates: Floats) -> list[tuple[int, int]]:
    """Each parameter and side of its prior at which the draws (parameters, count) are dense."""
    edge = _EDGE * coordinates.std(axis=1, keepdims=True)
    gaps = coordinates - parameters.low[:, None], parameters.high[:, None] - coordinates
    shares = np.array([np.count_nonzero(gap < edge, axis=1) for gap in gaps]) / gaps[0].shape[1]
    edges = np.argwhere(shares.T > _CUT_OFF_SHARE).tolist()
    return [(row, side) for row, side in edges if row not in parameters.periodic]
