"""Random problems. An index decides everything about one."""

from dataclasses import dataclass, replace
from functools import wraps
from typing import NamedTuple

import numpy as np

import credfit as cf
from validation.calibration import noises
from validation.calibration.experiment import GROUPS, STEEPEST, Experiment
from validation.calibration.models import FAMILIES
from validation.calibration.priors import Prior, Range, normal, pick, spread_over_decades
from validation.symmetry import Symmetry

POINTS = 3, 3000
SIGNAL_TO_NOISE = 1, 3000  # of all points together, for a typical curve of the prior
POPULATION = {"x_mean": Range(0.4, 0.6, x_power=1), "x_sd": Range(0.15, 0.3, x_power=1)}


class Measuring(NamedTuple):
    noises: tuple[type, ...]
    weight: int = 2  # how often it is drawn
    most_points: int = POINTS[1]
    limits: bool = False
    calibration: bool = False
    x_errors: bool = False


NORMAL = noises.Gaussian, noises.Scatter
OTHER = noises.SplitNormal, noises.Student, noises.Outliers, noises.LogNormal, noises.Poisson
MEASURINGS = {
    "gaussian": Measuring((noises.Gaussian,), 12),
    "scatter": Measuring((noises.Scatter,), 3),
    "no-errors": Measuring((noises.NoErrors,), 3),
    "covariance": Measuring((noises.Covariance, noises.CovarianceAndScatter), most_points=300),
    "split-normal": Measuring((noises.SplitNormal,)),
    "asymmetric": Measuring((noises.Asymmetric,), 1),
    "student": Measuring((noises.Student,), most_points=1000),
    "outliers": Measuring((noises.Outliers,), most_points=1000),
    "log-normal": Measuring((noises.LogNormal,)),
    "poisson": Measuring((noises.Poisson,), 3),
    "limits": Measuring(NORMAL * 4 + OTHER, 3, 100, limits=True),
    "calibration": Measuring(NORMAL * 4 + OTHER, 3, 300, calibration=True),
    "x-errors": Measuring(NORMAL, 1, 30, x_errors=True),
    "together": Measuring(NORMAL, 1, 15, limits=True, calibration=True, x_errors=True),
}


@dataclass(frozen=True)
class RandomProblem:
    index: int
    labels: tuple[str, str]  # keys of FAMILIES and MEASURINGS
    experiment: Experiment
    priors: dict[str, Prior]
    truth: dict[str, float]
    signal_to_noise: float
    is_ordered: bool  # the prior orders the terms that could trade places

    @property
    def is_batched(self):
        """Some small problems' models take only one parameter set at a time."""
        return len(self.priors) > 3 or self.index % 10 != 9

    @property
    def symmetry(self):
        return Symmetry(self.experiment.family.swaps)

    def values(self, scores):
        """The parameters at standard normal scores shaped (count, parameters)."""
        pairs = zip(self.priors.items(), scores.T, strict=True)
        return {name: prior.value(column) for (name, prior), column in pairs}

    def scores(self, values):
        return np.column_stack([prior.score(values[name]) for name, prior in self.priors.items()])

    def given_priors(self):
        given = {name: prior.given for name, prior in self.priors.items() if prior.given}
        if self.is_ordered:
            keys = tuple(group[0] for group in self.symmetry.swaps)
            given[keys] = cf.priors.Ordered([given.pop(key) for key in keys][0])
        return given

    def run(self, seed, **options):
        model, data = self.experiment.family.model, self.experiment.dataset()
        model = model if self.is_batched else _one_at_a_time(model)
        return cf.fit(model, data, priors=self.given_priors(), seed=seed, **options)

    def __str__(self):
        return (
            f"{self.labels[0]}, {self.labels[1]}, {len(self.priors)} parameters, "
            f"{self.experiment.x.size} points, S/N {self.signal_to_noise:.0f}"
            + ("" if self.is_batched else ", not batched")
        )


def choose(index):
    """The labels and the class of noise, which are quick to find, and the stream to go on with."""
    rng = np.random.default_rng(index)
    label = pick(rng, [name for name, way in MEASURINGS.items() for _ in range(way.weight)])
    noise = pick(rng, MEASURINGS[label].noises)
    suitable = [
        name
        for name, family in FAMILIES.items()
        if family.positive >= noise.needs_positive and family.smooth >= MEASURINGS[label].x_errors
        for _ in range(family.weight)
    ]
    return (pick(rng, suitable), label), noise, rng


def random_problem(index):
    labels, noise_class, rng = choose(index)
    family, way = FAMILIES[labels[0]], MEASURINGS[labels[1]]
    x_unit = spread_over_decades(rng, 1e-6, 1e6) if family.any_x_unit and rng.random() < 0.5 else 1
    y_unit = spread_over_decades(rng, 1e-15, 1e9) if rng.random() < 0.5 else 1
    priors = _model_priors(rng, family, x_unit, y_unit, way)
    # Small sets are favoured: they are the commoner, and have the odder posteriors.
    size = round(POINTS[0] * (way.most_points / POINTS[0]) ** rng.beta(1.2, 1.8))
    size = max(size, 2 * len(priors) - 3)  # from four parameters up, more points than those
    x = x_unit * np.sort(pick(rng, [np.arange(1, size + 1) / size, rng.uniform(0.01, 1, size)]))

    pilots = {name: prior.value(rng.standard_normal((200, 1))) for name, prior in priors.items()}
    curves = family.model(x, **pilots)
    signal_to_noise = spread_over_decades(rng, *SIGNAL_TO_NOISE)
    precision = signal_to_noise / np.sqrt(size)
    signal = np.median(np.sqrt(np.mean(curves**2, axis=1)))
    sd = signal / precision * np.exp(pick(rng, [0, 0.5]) * rng.uniform(-1, 1, size))
    experiment = Experiment(family, noise_class(rng, sd, precision), x, sd)
    priors |= {name: range_.prior(rng) for name, range_ in experiment.noise.ranges().items()}

    if way.limits:
        experiment = _with_limits(rng, experiment, priors, curves[:20])
    if way.x_errors:
        experiment = _with_x_errors(rng, experiment, pilots, x_unit)
        priors |= {name: range_.prior(rng, x_unit) for name, range_ in POPULATION.items()}
    factors = {}
    if way.calibration:
        experiment = replace(
            experiment, calibration=(error := spread_over_decades(rng, 0.01, 0.15))
        )
        factor = normal(1 - 2 * error, 1 + 2 * error)._replace(given=None)
        factors = {f"calibration_{group}": factor for group in GROUPS}

    truth = _draw(rng, priors | factors)
    if is_ordered := bool(family.swaps) and rng.random() < 0.5:
        truth = Symmetry(family.swaps).canonical(truth)
    experiment = experiment.measured(rng, truth)
    priors |= {name: factors[name] for name in experiment.factor_names}
    truth = {name: float(truth[name]) for name in priors}
    return RandomProblem(index, labels, experiment, priors, truth, signal_to_noise, is_ordered)


def _one_at_a_time(model):
    @wraps(model)
    def of_floats(x, *values, **named):
        return model(x, *map(float, values), **{name: float(v) for name, v in named.items()})

    return of_floats


def _draw(rng, priors):
    return {name: prior.value(rng.standard_normal()) for name, prior in priors.items()}


def _model_priors(rng, family, x_unit, y_unit, way):
    ranges = family.ranges
    if family.linear and not way.x_errors and rng.random() < 0.6:
        ranges = {name: range_._replace(kinds=(normal,)) for name, range_ in ranges.items()}
    # With errors in x the slopes need a bound, for the sum over the true x to be accurate.
    priors = {name: r.prior(rng, x_unit, y_unit, way.x_errors) for name, r in ranges.items()}
    for first, *others in zip(*family.swaps, strict=True):
        priors |= dict.fromkeys(others, priors[first])
    return priors


def _with_limits(rng, experiment, priors, curves):
    noise, sd = experiment.noise, experiment.sd
    if type(noise) is noises.Gaussian and rng.random() < 0.5:
        return replace(experiment, floor=3 * sd, limit_sigma=3)
    typical = [noise.simulate(rng, curve, sd, _draw(rng, priors)) for curve in curves]
    floor, ceiling = np.quantile(typical, [rng.uniform(0.1, 0.5), 0.9], method="lower")
    has_ceiling = ceiling > floor and rng.random() < 0.5
    return replace(experiment, floor=floor, ceiling=ceiling if has_ceiling else np.inf)


def _with_x_errors(rng, experiment, pilots, x_unit):
    x = np.linspace(-0.3, 1.3, 400) * x_unit
    slope = np.abs(np.gradient(experiment.curve(x, pilots), x, axis=1)).max()
    error = min(rng.uniform(0.3, 1) * STEEPEST * experiment.sd.min() / slope, 0.1 * x_unit)
    is_correlated = not experiment.limit_sigma and rng.random() < 0.5
    return replace(experiment, x_error=error, xy_correlation=is_correlated * rng.uniform(-0.6, 0.6))
