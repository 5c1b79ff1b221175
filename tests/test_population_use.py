"""What a population fit takes, refuses and gives back."""

import math
import pickle
import re
from types import SimpleNamespace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from checks import assert_same_posterior
from populations import PRIORS, X, fit, line, lines

import credfit as cf
from credfit.engine.hierarchy import schedule
from credfit.engine.hierarchy.sampler import Sampler
from credfit.engine.monitor import CutShort
from credfit.engine.outcome import Fault, Finding
from credfit.fitting.many.block import BlockJob
from credfit.fitting.population import wrap
from credfit.priors import Periodic

COUNT = 20
TRUTHS, Y = lines(COUNT)
Z = TRUTHS[:, 0]


def small(y=Y, **options):
    return fit(line, X, y, 0.5, **{"priors": PRIORS} | options)


@pytest.fixture(scope="module")
def pop():
    return small(pd.DataFrame(Y, index=[f"s{i}" for i in range(COUNT)]), population=["a", "b"])


def test_a_seed_repeats_for_any_workers_and_kind_of_list(pop):
    again = small(population={"b", "a"}, shared=None, workers=2)
    assert np.array_equal(again.hyper.draws, pop.hyper.draws)
    assert np.array_equal(again["b"], pop["b"])


def test_units_change_nothing_but_the_numbers(pop):
    priors = {"a": (-1000 * u.cm, 1000 * u.cm), "b": (0 * u.m / u.s, 20 * u.m / u.s)}
    priors["corr_b_a"] = (-1, 1)
    other = fit(line, X * u.s, Y * u.m, 50 * u.cm, priors=priors, population=["a", "b"], seed=2)
    assert other.hyper["sd_a"].unit == other["a"].unit == other.source(0)["a"].unit == u.cm
    in_metres = other.hyper.chains / [100, 1, 100, 1, 1]
    assert_same_posterior(pop.hyper, SimpleNamespace(chains=in_metres))


def test_a_hyperprior_and_a_propertys_errors_are_converted():
    found = small(
        population=[],
        properties={"Z": (np.where(Z < 4, Z, np.nan) * u.m, 1 * u.mm)},
        priors=PRIORS | {"mean_Z": (500 * u.cm, 600 * u.cm)},
    )
    assert 5 * u.m < found.hyper["mean_Z"].min() < found.hyper["mean_Z"].max() < 6 * u.m
    assert found["Z"][Z.argmin()].std().to_value(u.mm) == pytest.approx(1, rel=0.2)


def test_sources_derived_columns_and_statistics_share_the_joint_draws(pop, tmp_path):
    more = pop.derive(pull=lambda a, mean_a, sd_a: (a - mean_a) / sd_a, total=lambda a, b: a + b)
    one = more.source("s3")
    assert np.array_equal(one["a"], pop["a"][3])
    assert np.allclose(one["total"], one.predict([1.0])[:, 0])
    assert np.allclose(pop.across("mean", "a"), pop["a"].mean(axis=0))
    # Given the sources, the population's mean is known to sd / √count; unpaired draws lose that.
    offsets = more.across("mean", "pull") * math.sqrt(COUNT)
    assert abs(offsets.std() - 1) < 5 / math.sqrt(2 * 400)
    paired = pop.across(lambda a, sd_a: (a.std(), sd_a[0]))
    assert np.corrcoef(paired.T)[0, 1] > 5 / math.sqrt(len(paired))
    table = pd.read_csv(more.write(tmp_path / "sources.csv"), index_col="source")
    assert table.loc["s3", "pull_mean"] == pytest.approx(one["pull"].mean())
    with pytest.raises(cf.InputError, match="fit the population again"):
        one.update(X, Y[3], 0.5)
    with pytest.raises(KeyError, match=r"hyper\['sd_a'\]"):
        pop["sd_a"]


def test_it_prints_and_pickles(pop):
    back = pickle.loads(pickle.dumps(pop))
    assert str(back) == str(pop)
    assert re.search(r"\(normal\)\nConverged.*corr_a_b.*20 of 20 sources", str(pop), re.DOTALL)
    assert np.array_equal(back.source(1).draws, pop.source(1).draws)
    assert "corr_a_b" in repr(pop.unbounded)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_each_method_of_hyper_works_or_says_why_not(pop, is_loaded, tmp_path):
    hyper = cf.load(pop.hyper.save(tmp_path / "hyper.nc")) if is_loaded else pop.hyper
    share = (hyper["sd_a"] > hyper["sd_b"]).mean()
    hyper = hyper.derive(ratio=lambda sd_a, sd_b: sd_a / sd_b)
    assert hyper.probability(lambda ratio: ratio > 1) == share
    assert "prior_odds=" in str(hyper.test(lambda ratio: ratio > 1))
    weighed = hyper.test(lambda ratio: ratio > 1, prior_odds=2)
    assert weighed.bayes_factor == pytest.approx(share / (1 - share) / 2)
    assert list(hyper.summary().index) == list(hyper.best) == list(hyper.names)
    for name in "predict", "loo", "goodness_of_fit", "prior_predictive", "outlier_probability":
        with pytest.raises(cf.InputError, match=r"population\.source"):
            getattr(hyper, name)()
    for method in hyper.prior_draws, hyper.prior_shift:
        with pytest.raises(cf.InputError, match="no draws of their prior"):
            method()
    with pytest.raises(cf.InputError, match="lambda corr_a_b: corr_a_b > 0"):
        hyper.test(corr_a_b=0)


def test_sources_without_a_fit_are_left_out_and_the_model_need_not_batch():
    def model(x, a, b, source):
        if source == 1:
            raise ValueError("no spectrum")
        return float(a) + math.fabs(b) * x

    y = Y[:8].copy()
    y[0] = np.nan
    found = fit(model, X, y, 0.5, priors=PRIORS, constants={"source": np.arange(8)})
    assert found.converged.tolist() == [False] * 2 + [True] * 6
    assert "no data" in found.problems[0] and "no spectrum" in found.problems[1]
    assert "leaves out 2 of the sources" in str(found)
    assert_same_posterior(found.hyper, small(y[2:]).hyper)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, CutShort])
@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [(BlockJob, "run", 0), (Sampler, "approach", 0), (Sampler, "step", 30)],
)
def test_a_run_that_is_cut_short_returns_and_says_so(monkeypatch, stop, owner, name, calls):
    real, left = getattr(owner, name), iter(range(calls, -1, -1))

    def stopped(*arguments, **options):
        if not next(left):
            raise stop
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, stopped)
    with pytest.warns(cf.ConvergenceWarning, match="cut short"):
        found = small()
    assert "NOT CONVERGED" in str(found)
    assert not found.summary().converged.any()
    assert found.independent.converged.all() == (owner is Sampler)


def test_ctrl_c_at_the_very_end_keeps_the_hyperparameters(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(wrap, "_fill", interrupted)
    with pytest.warns(cf.ConvergenceWarning):
        found = small()
    assert found.hyper.summary().ess.min() > 100


def test_chains_that_never_mix_raise_with_the_result(monkeypatch):
    monkeypatch.setattr(schedule, "_LIMITS", ((0, 0),))
    monkeypatch.setattr(schedule, "mixing_findings", lambda *_: [Finding(Fault.DRIFTING, (1,))])
    with pytest.raises(cf.NotConverged, match="sd_a") as caught:
        small()
    assert not caught.value.posterior.converged.any()


def test_max_seconds_ends_the_run(tmp_path):
    with pytest.warns(cf.ConvergenceWarning, match="cut short"):
        found = small(max_seconds=1e-3)
    assert not cf.load(found.save(tmp_path / "short.nc")).hyper.converged


@pytest.mark.parametrize(
    ("x", "calibration", "names", "note"),
    [
        ([100, 100, 250, 1e3], 0.05, ["100", "250", "1000"], "each group of bands"),
        (X, 0.05, "0123", "one factor for each band"),
        (cf.PerSource(Y), 0.05, "0123", "one factor for each band"),
        (X, (0.05, ["all"] * 4), ["all"], "a single factor for all bands"),
        (X, 0.0025 * np.eye(4), "0123", "amplitudes"),
    ],
)
def test_the_print_says_what_the_calibration_is(x, calibration, names, note):
    data = cf.Dataset(x, Y, 0.5, calibration=calibration)
    with pytest.warns(cf.ConvergenceWarning):
        found = fit(line, data, priors=PRIORS, max_seconds=1e-3)
    assert found.hyper.names[2:] == tuple(f"calibration_{name}" for name in names)
    assert note in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": ["A"]}, "Did you mean 'a'"),
        ({"population": []}, "from 1 to 12"),
        ({"population": [0]}, "takes names"),
        ({"shared": ["a"]}, "both shared and in the population"),
        ({"shared": "c"}, "shared names 'c'"),
        ({"freedom": 2}, "3 or more"),
        ({"freedom": 4, "priors": {"a": (0, np.inf)}}, "range with two ends"),
        ({"priors": {"a": 2}}, "fixed"),
        ({"priors": {"a": Periodic(0, 9)}}, "periodic"),
        ({"priors": PRIORS | {"sd_b": (0, 1)}}, "has only mean_a, sd_a"),
        ({"priors": PRIORS | {"sd_a": (-3, -1)}}, "no population inside"),
        ({"priors": PRIORS | {"mean_a": (30, 40)}}, "no population inside"),
        ({"population": ["a", "b"], "priors": {"corr_a_b": (2, 3)}}, "no possible correlation"),
        ({"population": ["a", "b"], "priors": {"corr_a_b": (0, 1), "corr_b_a": (0, 1)}}, "both"),
        ({"priors": PRIORS | {"sd_a": 0}}, "it is shared"),
        ({"priors": PRIORS | {"sd_a": 11}}, "no population inside"),
        ({"priors": PRIORS | {"mean_a": 11}}, "no population inside"),
        ({"priors": PRIORS | {"mean_a": 1, "sd_a": 1}}, "every hyperparameter is fixed"),
        ({"population": ["a", "b"], "priors": {"corr_a_b": 1}}, "no possible correlation"),
        ({"properties": {"Z": Z}}, "must be a pair"),
        ({"properties": {3: (Z, 1)}}, "takes names"),
        ({"properties": {"Z": (Z, 0)}}, "source 0 .* positive"),
        ({"properties": {"Z": (Z[:5], 1)}}, "each of the 20 sources"),
        ({"properties": {"b": (Z, 1)}}, "also a parameter"),
        ({"properties": {"sd_a": (Z, 1)}}, "two things"),
        ({"properties": {"Z": (Z, 0.1)}, "priors": {"Z": (100, 200)}}, "far outside"),
        ({"y": Y[:2]}, "at least 3 sources"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(cf.InputError, match=message):
        small(**options)


def test_data_that_a_population_cannot_take():
    with pytest.raises(cf.InputError, match="x_errors"):
        fit(line, cf.Dataset(X, Y, 0.5, x_errors=0.1), priors=PRIORS)
    with pytest.raises(cf.InputError, match="which points share a factor"):
        fit(line, cf.Dataset(np.arange(99), np.ones((5, 99)), 0.5, calibration=0.1))
