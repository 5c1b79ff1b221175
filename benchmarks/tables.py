"""Markdown tables of costs and their ratios to credfit's, printed a row at a time."""

from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.processes import RunFailed


@dataclass(frozen=True)
class Cost:
    """Seconds or evaluations. A failed run has no value, and its note says why."""

    value: float | None = None
    at_least: bool = False
    detail: str = ""
    note: str = ""


NOT_RUN = Cost(detail="not run")


def rounded(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def shown(cost, unit):
    return f"{'>' if cost.at_least else ''}{rounded(cost.value)}{unit}"


def ratio(cost, ours):
    if cost.value is None or ours.value is None:
        return Cost()
    return Cost(cost.value / ours.value, cost.at_least)


def best_of(costs):
    """The least cost. It is exact unless a capped run might have come in under it."""
    finished = [cost for cost in costs if cost.value is not None]
    return min(finished, key=lambda cost: cost.value, default=Cost())


def mean_ratio(ratios):
    known = [cost for cost in ratios if cost.value is not None]
    if not known:
        return "-"
    mean = Cost(geometric_mean(cost.value for cost in known), any(c.at_least for c in known))
    count = f" ({len(known)} of {len(ratios)})" if len(known) < len(ratios) else ""
    return f"**{shown(mean, 'x')}**{count}"


def cell(cost, ours, unit):
    if cost.value is None:
        return "-" if cost is NOT_RUN else "failed"
    text = shown(cost, unit)
    if cost is not ours and ours.value is not None:
        text += f" ({shown(ratio(cost, ours), 'x')})"
    return f"{text}, {cost.detail}" if cost.detail else text


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(title, caption, columns):
    print(f"\n## {title}\n\n{caption}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_comparison(
    title, caption, problems, samplers, measure, unit=" s", groups=None, ranked=False
):
    """``measure(problem, sampler, costs)`` gives a Cost; ``costs`` holds the row so far.

    ``groups`` maps a heading to the peers whose best ratio it shows; by default, all of them.
    ``ranked`` rows wait for the last one, and then come in the order of the last group's ratio.
    """
    if not problems or not samplers:
        return
    peers = [sampler for sampler in samplers if sampler != "credfit"]
    compared = bool(peers) and "credfit" in samplers
    groups = {
        f"{heading} / credfit": present
        for heading, members in (groups or {"Best peer": peers}).items()
        if compared and (present := [peer for peer in peers if peer in members])
    }
    print_header(title, caption, ["Problem", *samplers, *groups])
    ratios, notes, waiting = [], [], []
    for problem in problems:
        costs = {}
        for sampler in samplers:
            try:
                costs[sampler] = measure(problem, sampler, costs)
            except RunFailed as error:
                costs[sampler] = Cost(note=str(error))
        notes += [f"- {name} on {problem}: {c.note}" for name, c in costs.items() if c.note]
        ours = costs.get("credfit", Cost())
        theirs = [costs[peer] for peer in peers]
        bests = [ratio(best_of(costs[peer] for peer in group), ours) for group in groups.values()]
        ratios.append([*(ratio(cost, ours) for cost in theirs), *bests])
        last = ["-" if best.value is None else shown(best, "x") for best in bests]
        row = [problem, *(cell(cost, ours, unit) for cost in costs.values()), *last]
        if ranked and groups:
            waiting.append((bests[-1].value or 0, row))
        else:
            print_row(row)
    for _, row in sorted(waiting):
        print_row(row)
    if compared:
        print_row(["Geometric mean", "", *map(mean_ratio, zip(*ratios, strict=True))])
    if notes:
        print("", *notes, sep="\n", flush=True)
