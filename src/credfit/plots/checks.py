"""Pictures that judge a fit: replicates, the prior's part in it, and profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, StepPatch

from credfit.arrays import Floats
from credfit.diagnostics import normal_quantile
from credfit.notation import as_p, tex_range
from credfit.plots import density
from credfit.plots.axes import name_text, set_axis, set_range, unit_text, widen
from credfit.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Place,
    ink,
    key,
    key_above,
    percent,
    tint,
)
from credfit.plots.marginal import as_column, draw_histogram
from credfit.plots.records import PriorCurve, ProfileCurve, Replicates, Variable

_FEWEST_IN_BIN = 10  # draws, for the ratio of posterior to prior to mean anything


def replicates(checks: Sequence[Replicates], place: Place) -> list[Axes]:
    axes = place.panels(len(checks), None if len(checks) == 1 else (4.0, 3.0))
    for ax, check in zip(axes, checks, strict=True):
        simulated = check.simulated
        log = bool(simulated.min() > 0 and check.observed > 10 * np.quantile(simulated, 0.99))
        column = as_column(simulated, log)
        heights, edges, _ = draw_histogram(ax, column, BLUE).get_data()
        shade: Any = {"facecolor": tint(BLUE, 0.3), "linewidth": 0}
        ax.add_artist(StepPatch(heights, edges.clip(check.observed), **shade))
        line = ax.axvline(check.observed, color=RED, linewidth=1.5, zorder=4)
        ends = [column.spread.low, column.spread.high]
        if np.isfinite(check.observed):
            ends.append(float(density.scaled(np.array(check.observed), log)))
        set_range(ax.xaxis, widen(sorted(ends), 0.04), log)
        set_axis(ax.xaxis, Variable("test statistic", label="test statistic $T$"), most=6)
        ax.set_ylabel("relative frequency")
        share = as_p(check.p_value, 1 / len(simulated))
        outline = Patch(fill=False, edgecolor=BLUE)
        entries = [(outline, f"{len(simulated)} replicates"), (line, "data")]
        title = f"{check.label}: " * bool(check.label) + check.verdict
        if not np.isnan(check.calibrated_p_value):
            title += f", calibrated {as_p(check.calibrated_p_value)}"
        key_above(ax, [*entries, (Patch(**shade), share)], title)
    return axes


def priors(
    curves: Sequence[PriorCurve],
    draws: Floats,
    variables: Sequence[Variable],
    place: Place,
) -> list[Axes]:
    """Prior, likelihood and posterior, each scaled to its own peak."""
    axes = place.panels(len(curves))
    for ax, curve, values, variable in zip(axes, curves, draws, variables, strict=True):
        log = curve.is_logarithmic
        column = as_column(values, log)
        outline = draw_histogram(ax, column, BLUE)
        outline.set(fill=True, facecolor=tint(BLUE, 0.25), zorder=1)
        # On a logarithmic axis, a histogram shows the density for each decade.
        prior = _to_peak(curve.log_prior + (np.log(curve.values) if log else 0))
        (prior_line,) = ax.plot(curve.values, prior, color=COLOURS[2], linestyle="--")
        if curve.log_likelihood is None:
            likelihood = ax.plot(*_ratio(column.spread, curve, prior), color=RED)[0]
        else:
            likelihood = ax.plot(curve.values, _to_peak(curve.log_likelihood), color=RED)[0]
        set_range(ax.xaxis, density.scaled(curve.values[[0, -1]], log).tolist(), log)
        set_axis(ax.xaxis, variable, most=6)
        if not curve.is_proper:
            ax.set_title("improper prior", fontsize="small", loc="right", y=1.0, pad=-11)
        ax.set_ylim(0, 1.15)
        if ax is axes[0]:
            entries = (prior_line, "prior"), (likelihood, "likelihood"), (outline, "posterior")
            key_above(ax, entries)
            ax.set_ylabel("relative to the peak")
    return axes


def _to_peak(logarithms: Floats) -> Floats:
    return np.exp(logarithms - logarithms[np.isfinite(logarithms)].max(initial=-1e300))


def _ratio(spread: density.Spread, curve: PriorCurve, prior: Floats) -> tuple[Floats, Floats]:
    """Posterior over prior: the likelihood, averaged over the priors of the other parameters."""
    counts, edges = density.histogram(spread)
    centres, log = (edges[1:] + edges[:-1]) / 2, curve.is_logarithmic
    heights = np.interp(centres, density.scaled(curve.values, log), prior)
    ratio = counts / np.where((counts >= _FEWEST_IN_BIN) & (heights > 0), heights, np.nan)
    return density.unscaled(centres, log), ratio / (np.nan_to_num(ratio).max() or 1)


def profiles(
    curves: Sequence[ProfileCurve], variables: Sequence[Variable], place: Place, level: float
) -> list[Axes]:
    axes = place.panels(len(curves))
    cut = float(normal_quantile(np.array(0.5 + level / 2))) ** 2
    for ax, curve, variable in zip(axes, curves, variables, strict=True):
        (line,) = ax.plot(curve.values, curve.delta_chi2, color=BLUE)
        threshold = ax.axhline(cut, color=GREY, linewidth=0.8, linestyle="--")
        best = float(curve.values[np.nanargmin(curve.delta_chi2)])
        low, high = (_crossing(curve, cut, side) for side in (-1, 1))
        for end in filter(np.isfinite, (low, high)):
            ax.plot([end, end], [0, cut], color=ink(), linewidth=0.8, linestyle="--")
        if np.isfinite([low, high]).all():
            title = f"{name_text(variable)} = ${tex_range(low, best, high)}$"
            ax.set_title(f"{title} {unit_text(variable.unit)}".strip(), fontsize="medium")
        log = density.is_logarithmic(curve.values)
        set_range(ax.xaxis, widen(density.scaled(curve.values, log).tolist(), 0.0), log)
        set_axis(ax.xaxis, variable, most=6)
        ax.set(ylim=(0, 9.5), ylabel=r"$\Delta\chi^2$")
        if ax is axes[0]:
            entries = [(line, "profile"), (threshold, f"{percent(level)}, in Gaussian theory")]
            key(ax, entries, loc="upper center")
    return axes


def _crossing(curve: ProfileCurve, cut: float, side: int) -> float:
    """Where the profile first rises past the cut; NaN if it never does. Its root is straight."""
    lowest = int(np.nanargmin(curve.delta_chi2))
    values, roots = curve.values[lowest::side], np.sqrt(curve.delta_chi2[lowest::side].clip(0))
    if not (beyond := np.flatnonzero(roots > np.sqrt(cut))).size or not beyond[0]:
        return np.nan
    pair = slice(beyond[0] - 1, beyond[0] + 1)
    return float(np.interp(np.sqrt(cut), roots[pair], values[pair]))
