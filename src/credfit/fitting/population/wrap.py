"""Turn the chains of a hierarchy into a Population."""

import numpy as np

from credfit.checks.goodness import judge
from credfit.engine.bulk.dealing import CHAINS
from credfit.engine.hierarchy.schedule import Run
from credfit.engine.outcome import Fault, Finding
from credfit.files.shelves import Shelf, shelf_for
from credfit.fitting import wording
from credfit.fitting.many.replay import replay
from credfit.fitting.population.attempt import HierarchyAttempt
from credfit.problem.hierarchy.bands import describe_calibration
from credfit.results.catalogue import Catalogue
from credfit.results.draws import Draws
from credfit.results.hyper import as_hyper
from credfit.results.many.plan import Plan
from credfit.results.many.rows import Rows, shelved, statistics_of
from credfit.results.population import Population
from credfit.units import with_unit

_BLOCK = 512  # sources; their draws are only shelved by block, not fitted so
_UNMIXED = "its chains did not mix"
_UNSETTLED = "the population did not converge"


def as_population(attempt: HierarchyAttempt, independent: Catalogue) -> Population:
    roles, run = attempt.roles, attempt.chains
    names = tuple(name for name in independent.names if name not in roles.shared)
    names += tuple(roles.properties)
    turning = {independent.names[row]: ends for row, ends in independent._plan.circles.items()}
    circles = {names.index(name): ends for name, ends in turning.items() if name in names}
    units = {name: unit for name, unit in roles.units.items() if name in names}
    plan = independent._plan._replace(names=names, units=units, circles=circles, block_size=_BLOCK)
    findings = [Finding(Fault.CUT_SHORT)] if attempt.is_cut_short or run is None else run.findings
    hyper_names = roles.reported
    shown, unbounded = (np.full((len(n), CHAINS, 1), np.nan) for n in (hyper_names, roles.names))
    if run is not None and run.has_draws:
        shown, unbounded = run.shown(), attempt.target.unbounded(run.hypers())
    rows, shelf = Rows(len(independent), len(names)), shelf_for(plan.bytes_for(len(independent)))
    rows.problems[:] = np.where(attempt.joined, _UNSETTLED, independent.problems)
    kept, notes = np.zeros(plan.draws, np.intp), []
    if run is not None and not findings:
        kept = run.kept.ravel()
        _fill(attempt, run, plan, shelf, rows)
    if left_out := np.count_nonzero(~attempt.joined):
        notes.append(f"the population leaves out {left_out} of the sources, for want of a fit")
    for name, value in roles.fixed.items():
        notes.append(f"{name} is fixed at {with_unit(value, roles.units.get(name)):g}")
    if (calibration := attempt.survey.data.arguments.get("calibration")) is not None:
        notes.append(describe_calibration(calibration))
    hyper = as_hyper(
        hyper_names,
        shown,
        roles.fixed,
        {name: unit for name, unit in roles.units.items() if name in {*hyper_names, *roles.fixed}},
        {hyper_names.index(name): ends for name, ends in turning.items() if name in roles.shared},
        problems=tuple(wording.describe(finding, hyper_names) for finding in findings),
        notes=tuple(notes),
        evaluations=0 if run is None else attempt.target.fit.tally.evaluations,
        points=int(attempt.survey.data.counts[attempt.joined].sum()),
        seed=plan.seed,
    )
    slots = {name: column for column, name in enumerate(roles.names)}
    return Population.of(
        attempt.survey,
        plan,
        shelf,
        rows,
        independent._ids,
        replay,
        hyper=hyper,
        unbounded=Draws(tuple(roles.names), unbounded.reshape(len(slots), -1).T, slots),
        independent=independent,
        freedom=roles.freedom,
        _kept=kept,
        _roles={"population": roles.members, "shared": roles.shared},
        _properties={
            name: (with_unit(own.values, own.unit), own.errors)
            for name, own in roles.properties.items()
        },
        _hyperpriors={k: given for k, given in roles._priors.items() if k not in roles.of_sources},
    )


def _fill(attempt: HierarchyAttempt, run: Run, plan: Plan, shelf: Shelf, rows: Rows) -> None:
    target, places = attempt.target, np.flatnonzero(attempt.joined)
    shared = run.hypers().shared.T[:, run.kept]
    rows.problems[places] = _UNMIXED
    for block, span in enumerate(plan.blocks(len(attempt.joined))):
        draws = np.full((len(plan.names), span.stop - span.start, plan.draws), np.nan)
        own = np.flatnonzero(run.mixed_sources & (places // plan.block_size == block))
        if len(own):
            values = target.values(run.points(own), shared, own[:, None, None])
            table = target.arguments(values).reshape(-1, len(own), plan.draws).swapaxes(0, 1)
            judged = judge(attempt.likelihood, table, attempt.rng, owners=own).whole
            chains = np.stack([values[target.names.index(name)] for name in plan.names], axis=1)
            for name, stretch in attempt.differences.stretches.items():
                row = plan.names.index(name)
                chains[:, row] = stretch(chains[:, row], own[:, None, None])
            done = places[own]
            draws[:, done - span.start] = chains.reshape(*chains.shape[:2], -1).swapaxes(0, 1)
            rows.statistics[done], rows.problems[done] = statistics_of(chains, plan.circles), ""
            rows["chi2"][done], rows["dof"][done], rows["p_value"][done] = judged
            rows["evaluations"][done] = target.fit.tally.evaluations // len(places)
        shelf.put(block, shelved(draws))
