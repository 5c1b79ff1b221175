"""A data set's points as a picture needs them: bars for any noise, and what they lie along."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from credfit.arrays import Floats, Mask
from credfit.noise import Asymmetric, LogNormal, Poisson, SplitNormal
from credfit.noise.gaussian import SCATTER
from credfit.plots.records import Measured, Predictor
from credfit.priors.base import ONE_SIGMA
from credfit.problem.dataset import Dataset
from credfit.problem.draws import predict
from credfit.problem.measurements import in_chunks
from credfit.problem.predictors import arrays_in, squeezed
from credfit.problem.terms.base import Term
from credfit.units import unit_name

_OUTLIER_VALUES = 2**22
_MOST_CATEGORIES = 60


def settings_at(term: Term, values: Floats) -> Mapping[str, Any]:
    """The noise's settings; fitted ones are (columns of ``values``, 1)."""
    return term._points(values[..., None], None).settings


def as_measured(term: Term, model: Floats, settings: Mapping[str, Any]) -> Floats:
    """Counts are shown as they were counted, so the model takes on exposure and background."""
    if not isinstance(term.dataset.noise, Poisson):
        return model
    return model * settings.get("exposure", 1.0) + settings.get("background", 0.0)


def model_at_points(term: Term, values: Floats) -> Floats:
    if (x_errors := term.dataset.x_errors) is None:
        model = in_chunks(term, "predict", values, None)
    else:  # such a term holds the model at places of its own
        x, index = np.unique(x_errors.x, return_inverse=True)
        model = predict(term.signature, term.parameters, x, values)[:, index]
    return as_measured(term, model, settings_at(term, values))


def measured(term: Term, best: Floats, draws: Floats) -> Measured:
    """``best`` is (parameters, 1), and ``draws`` (parameters, draws)."""
    points, x_errors = term.points, term.dataset.x_errors
    nowhere = np.zeros(points.y.shape, dtype=bool)
    typical = settings_at(term, np.median(draws, axis=1, keepdims=True))
    widened = _bars(term, typical)
    given = {name: 0.0 if name in term.fitted else value for name, value in typical.items()}
    bars = widened
    if SCATTER in typical or typical.keys() == term.fitted.keys():
        bars = _bars(term, given | {SCATTER: 0.0} if SCATTER in typical else given)
    return Measured(
        y=points.y,
        model=model_at_points(term, best)[0],
        residuals=in_chunks(term, "residuals", best, None)[0],
        upper=nowhere if points.upper is None else points.upper,
        lower=nowhere if points.lower is None else points.lower,
        suspect=_suspects(term, draws) if hasattr(points.noise, "log_bad") else nowhere,
        bars=bars,
        widened=widened,
        x_bars=np.zeros(points.y.shape) if x_errors is None else x_errors.sd,
    )


def _bars(term: Term, settings: Mapping[str, Any]) -> Floats:
    """How far below and above each point the model may lie, at one sigma."""
    noise, y, whitening = term.dataset.noise, term.points.y, term.dataset.whitening
    sides: Any
    if whitening is not None:
        variance = np.vecdot(whitening.factor, whitening.factor)
        sides = [np.sqrt(variance + settings.get(SCATTER, 0.0) ** 2)] * 2
    elif isinstance(noise, SplitNormal | Asymmetric):
        sides = [settings[name] for name in reversed(noise.sides)]
    elif isinstance(noise, LogNormal):
        sides = -y * np.expm1(-settings["sd_of_log"]), y * np.expm1(settings["sd_of_log"])
    elif isinstance(noise, Poisson):  # Garwood's interval, which gives zero counts a bar too
        from scipy.special import gammaincinv

        counts, index = np.unique(y, return_inverse=True)
        low = np.nan_to_num(gammaincinv(counts, ONE_SIGMA[0]))
        sides = y - low[index], gammaincinv(counts + 1, ONE_SIGMA[2])[index] - y
    else:
        sides = [noise.spread(y, **settings)] * 2
    return np.array([np.broadcast_to(side, (1, len(y)))[0] for side in sides], dtype=float)


def _suspects(term: Term, draws: Floats) -> Mask:
    thinned = draws[:, :: draws.shape[1] * term.size // _OUTLIER_VALUES + 1]
    return in_chunks(term, "bad_probability", thinned, None).mean(axis=0) > 0.5


def drawn_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return squeezed(shape) or (1,)


def predictors(dataset: Dataset) -> list[Predictor]:
    """Those parts of x that have a value for each y, in the shape of y less any axes of 1."""
    found = []
    for name, unit, array in _parts(dataset.x, dataset, iter(dataset.x_units)):
        if array.dtype.kind == "M":
            start = array.min()
            name, unit = f"days since {start}", None
            array = (array - start) / np.timedelta64(1, "D")
        ticks: tuple[str, ...] = ()
        if array.dtype.kind in "USO":
            texts = array.astype(str).ravel().tolist()
            places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
            array = np.reshape([places[text] for text in texts], array.shape)
            ticks = tuple(places) if len(places) <= _MOST_CATEGORIES else ()
        if array.dtype.kind in "fiub" and (values := _like_y(array, dataset.shape)) is not None:
            found.append(Predictor(name, unit_name(unit), values, ticks))
    return found


def _parts(
    x: Any, dataset: Dataset, units: Iterator[Any], name: str = "x"
) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(x, np.ndarray):
        unit = next(units, None)
        if x.size <= dataset.layout.size or x.ndim < 2:
            yield name, unit, x
        elif x[0].size == dataset.layout.size:
            yield from ((f"{name}[{index}]", unit, row) for index, row in enumerate(x))
        else:
            rows = enumerate(np.moveaxis(x, -1, 0))
            yield from ((f"{name}[:, {index}]", unit, row) for index, row in rows)
    elif hasattr(x, "columns"):
        yield from (
            (str(key), getattr(x[key], "unit", None), np.asarray(x[key])) for key in x.columns
        )
    elif isinstance(x, Mapping | tuple | list):
        keys = getattr(x, "_fields", [f"{name}[{index}]" for index in range(len(x))])
        pairs = x.items() if isinstance(x, Mapping) else zip(keys, x, strict=True)
        for key, part in pairs:
            yield from _parts(part, dataset, units, str(key))


def _like_y(array: Any, shape: tuple[int, ...]) -> Floats | None:
    wanted, array = drawn_shape(shape), array.astype(float, copy=False)
    if drawn_shape(array.shape) == wanted:
        return array.reshape(wanted)
    if array.size > 1:
        for candidate in (array, array[..., None]):
            try:
                return np.broadcast_to(candidate, shape).reshape(wanted)
            except ValueError:
                continue
    return None


def has_one_axis(dataset: Dataset) -> bool:
    """Whether x is one list of numbers, so that the model might be asked for others."""
    arrays = arrays_in(dataset.x)
    return (
        len(arrays) == 1 and arrays[0].dtype.kind in "fi" and len(drawn_shape(arrays[0].shape)) == 1
    )
