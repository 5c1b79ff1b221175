"""Writing up a Posterior and an Estimate."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from credfit.checks.goodness import POOR
from credfit.notation import as_p, tex_number, tex_plus_minus, tex_range
from credfit.problem.measurements import Measurements
from credfit.report.content import Picture, Summary, Table, status
from credfit.report.latex import tabular, unit_cell
from credfit.results import views
from credfit.results.draws import Draws
from credfit.results.formatting import note_lines, problem_lines, to_precision
from credfit.results.options import checked_level
from credfit.results.showing.options import Labels, Names, variables
from credfit.results.showing.writer import (
    UNCONVERGED,
    Writer,
    as_percent,
    axis_labels,
    first_of,
    name_cell,
    origin_recipe,
    picture,
)

if TYPE_CHECKING:
    from credfit.results.estimate import Estimate
    from credfit.results.posterior import Posterior

_MOST_DATA_SETS = 12
_MEANINGS = {
    "good": "Good fit: the data lie about as far from the model as their errors lead one to expect",
    "poor": "Poor fit: the model or the errors are wrong, so the ranges below may mislead. The "
    "data lie further from the model than their errors allow",
    "overfit": "Overfit: the parameters are valid, but the model has no freedom left, or the "
    "errors are too large",
    "not testable": "The size of the noise was fitted, so the residuals cannot test the model",
}
_RESIDUALS = "Residuals are those of the best fit, in units of the noise."


class PosteriorWriter(Writer):
    title = "Fit report"

    def __init__(self, post: "Posterior") -> None:
        self._post = post

    def summary(self) -> Summary:
        warnings = self._post._warnings()
        return self._summary(warnings, is_poor=bool(warnings))

    def explained(self) -> Summary:
        """By the full check, which the picture shows; printing makes a quicker one."""
        post = self._post
        if not post.converged:
            return self.summary()
        remarks = ["The sampling passed its checks: the numbers describe this model's posterior."]
        if not views.has_data(post):
            return self._summary(remarks, is_poor=False)
        whole, *parts = views.replicates(post)
        p_value = whole.calibrated_p_value
        remarks.append(_MEANINGS[whole.verdict] + f" ({as_p(p_value)})" * (p_value >= 0) + ".")
        # Among many data sets, one would often look poor by chance.
        poor = [part for part in parts if part.calibrated_p_value < POOR / len(parts)]
        remarks += [f"Poor fit to {p.label} ({as_p(p.calibrated_p_value)})." for p in poor]
        return self._summary(remarks, is_poor=whole.verdict == "poor" or bool(poor))

    def _summary(self, remarks: list[str], *, is_poor: bool) -> Summary:
        post = self._post
        tables = [Table("", post._rows())]
        remarks = [*problem_lines(post.problems), *remarks]
        if len(modes := post._separate_modes()) > 1:
            remarks.append(f"There are {len(modes)} separate modes; a mean may lie between them.")
            tables += [Table(f"Mode with weight {m.weight:.3f}", m._rows()) for m in modes[:4]]
        return Summary(
            status(is_bad=not post.converged, is_doubtful=is_poor),
            post._verdict(),
            remarks,
            tables,
            [*post._evidence_lines(), *note_lines(post.notes)],
        )

    def latex(self, names: Names, level: float, labels: Labels) -> str:
        post, rows = self._post, []
        columns = Draws.statistics(post, checked_level(level))
        for variable in variables(post, names, labels):
            row = post.names.index(variable.name)
            mean, sd, median, low, high = (float(column[row]) for column in columns.values())
            extent = tex_range(low, median, high)
            if (side := post._limits.get(row)) is not None:
                limit = tex_number(post._limit(row), (high - low) / 2)
                extent = rf"{'><'[side]} {limit}\ (95\,\%)"
            cells = f"${extent}$", f"${tex_plus_minus(mean, sd)}$"
            rows.append([name_cell(variable), unit_cell(variable.unit), *cells])
        header = [
            "Parameter",
            "Unit",
            f"Median, {as_percent(level)} credible range",
            r"Mean $\pm$ sd",
        ]
        remarks = [UNCONVERGED] * (not post.converged)
        if len(modes := post._separate_modes()) > 1:
            remarks.append(f"These ranges span {len(modes)} separate modes.")
        return tabular([header], rows, remarks)

    def pictures(self, labels: Mapping[str, str]) -> Iterator[Picture]:
        post, plot = self._post, self._post.plot
        names, rest = first_of(post.names)
        if views.has_data(post):
            caption = f"The bands hold the model with 68 % and 95 % probability. {_RESIDUALS}"
            yield from _fit_pictures(post, caption, labels)
        caption = "Titles give the median and the central 68 % credible range, as the lines do."
        yield picture("The parameters", caption + rest, plot.corner, names)
        if post.converged and views.has_data(post):
            caption = (
                "Data sets simulated from the fit, by how far each lies from their mean. The "
                "measured data should be one of the crowd.\n"
            )
            yield picture("Goodness of fit", caption + views.replicates(post)[0].text, self._check)
        if fitted := tuple(curve.name for curve in views.priors(post)):
            caption = "Where the posterior follows the likelihood, the data decide, not the prior."
            shown, more = first_of(fitted)
            yield picture("Priors and data", caption + more, plot.prior, shown)
        caption = "Chains that have converged overlap, and do not drift."
        yield picture("The chains", caption + rest, plot.trace, names)

    def _check(self, fig: Any) -> None:
        is_long = len(views.replicates(self._post)) > _MOST_DATA_SETS
        self._post.plot.goodness_of_fit(**{"ax": fig.add_subplot()} if is_long else {"fig": fig})

    def recipe(self) -> list[tuple[str, str]]:
        post = self._post
        chains, steps, _ = post.chains.shape
        run = (
            f"seed={post.seed}",
            f"{chains} chains of {steps} steps, {post.evaluations} evaluations",
        )
        return [*_data_recipe(post._likelihood), *origin_recipe(post._origin, *run)]


class EstimateWriter(Writer):
    title = "Maximum-likelihood report"

    def __init__(self, estimate: "Estimate") -> None:
        self._estimate = estimate

    def summary(self) -> Summary:
        estimate = self._estimate
        is_poor = estimate.converged and estimate.p_value is not None and estimate.p_value < POOR
        return Summary(
            status(is_bad=not estimate.converged, is_doubtful=is_poor),
            estimate._verdict(),
            [*problem_lines(estimate.problems), *[_MEANINGS["poor"] + "."] * is_poor],
            [Table("", estimate._rows())],
            note_lines(estimate.notes),
        )

    def explained(self) -> Summary:
        summary = self.summary()
        if not self._estimate.converged:
            return summary
        header, *rows = summary.tables[0].rows
        found = self._estimate.statistics()
        ends = zip(found["low"], found["high"], found["error"], strict=True)
        cells = [" to ".join(to_precision(end, error) for end in both) for *both, error in ends]
        rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
        return summary._replace(
            tables=[Table("", [[*header, "95 % confidence interval"], *rows])],
            notes=[*summary.notes, *note_lines(self._estimate._interval_notes())],
        )

    def latex(self, names: Names, level: float, labels: Labels) -> str:
        estimate, rows = self._estimate, []
        checked_level(level)
        found = estimate.statistics(level) if estimate.converged else None
        for variable in variables(estimate, names, labels):
            row = estimate.names.index(variable.name)
            value, error = float(estimate._best[row]), float(estimate._errors[row])
            extent = ""
            if found is not None:
                extent = (
                    f"${tex_range(float(found['low'][row]), value, float(found['high'][row]))}$"
                )
            cell = f"${tex_plus_minus(value, error)}$"
            rows.append([name_cell(variable), unit_cell(variable.unit), extent, cell])
        interval = f"Best fit, {as_percent(level)} confidence interval"
        header = ["Parameter", "Unit", interval, r"Best fit $\pm$ error"]
        if not estimate.converged:
            return tabular([header], rows, [UNCONVERGED])
        remark = "Some intervals are from the profile likelihood alone."
        return tabular([header], rows, [remark] * bool(estimate._interval_notes(level)))

    def short_latex(self) -> str:
        return self.latex(None, 0.95, None)  # as in the table, since intervals can be costly

    def pictures(self, labels: Mapping[str, str]) -> Iterator[Picture]:
        estimate = self._estimate
        yield from _fit_pictures(estimate, _RESIDUALS, labels)
        if estimate.converged:
            names, rest = first_of(estimate.names, views.MOST_PROFILES)
            caption = "How much worse the best fit is with one parameter held at each value."
            yield picture("Profiles", caption + rest, estimate.plot.profile, names)

    def recipe(self) -> list[tuple[str, str]]:
        estimate = self._estimate
        entries = origin_recipe(estimate._origin, f"seed={estimate.seed}")
        entries = [
            ("Bounds" if heading == "Priors" else heading, text) for heading, text in entries
        ]
        return [*_data_recipe(estimate._likelihood), *entries]


def _fit_pictures(
    result: "Posterior | Estimate", caption: str, labels: Mapping[str, str]
) -> Iterator[Picture]:
    found = views.views(result)
    shown, rest = first_of(tuple(dict.fromkeys(view.label for view in found)), _MOST_DATA_SETS)
    for label in shown:
        own = next(view for view in found if view.label == label)
        has_bands = own.curves is not None and len(own.predictors) == 1
        text = (caption if has_bands else _RESIDUALS) + rest * (label == shown[-1])
        heading = "The fit" + f" to {label}" * bool(label)
        yield picture(heading, text, result.plot.fit, label=label, **axis_labels(labels))


def _data_recipe(likelihood: Any) -> list[tuple[str, str]]:
    if not isinstance(likelihood, Measurements):
        return []
    lines = []
    for label, term in likelihood.terms.items():
        dataset, points = term.dataset, term.points
        facts = [f"{dataset.layout.count} points"]
        counts = {
            "left out": dataset.layout.left_out,
            "upper limits": 0 if points.upper is None else points.upper.sum(),
            "lower limits": 0 if points.lower is None else points.lower.sum(),
        }
        facts += [f"{count} {kind}" for kind, count in counts.items() if count]
        facts += ["errors in x"] * (dataset.x_errors is not None)
        facts += ["a calibration error"] * (dataset.calibration is not None)
        facts += ["a covariance matrix"] * (dataset.whitening is not None)
        facts.append(f"the sum of y is {points.y.sum():.12g} {dataset.unit or ''}".strip())
        lines.append(f"{label}: " * bool(label) + ", ".join(facts))
    return [("Data", "\n".join(lines))]
