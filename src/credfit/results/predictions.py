"""What a posterior says of each point: the model's curves, and the chance of being an outlier."""

from typing import TYPE_CHECKING, Any

import numpy as np

from credfit.arrays import Floats
from credfit.errors import InputError
from credfit.problem.draws import predict
from credfit.problem.measurements import in_chunks
from credfit.problem.predictors import in_units_of_data
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.results.posterior import Posterior


def curves(post: "Posterior", x: Any, label: str | None) -> Any:
    found = []
    for term in post._terms(label)[: None if x is None else 1]:
        dataset = term.dataset
        where = dataset.x if x is None else in_units_of_data(x, dataset.x_units)
        curve = predict(term.signature, term.parameters, where, post._fitted_values())
        found.append(with_unit(curve, dataset.unit))
    return np.hstack([c.reshape(len(c), -1) for c in found]) if len(found) > 1 else found[0]


def outlier_probability(post: "Posterior", label: str | None) -> Floats:
    found = []
    for term in post._terms(label):
        if not hasattr(term.dataset.noise, "log_bad"):
            raise InputError("outlier probabilities need credfit.noise.Outliers as the errors")
        layout, values = term.dataset.layout, post._fitted_values()
        pieces = np.array_split(values, 1 + values.shape[1] * layout.count // 2**22, axis=1)
        total = sum(in_chunks(term, "bad_probability", v, None).sum(axis=0) for v in pieces)
        probability = np.full(layout.size, np.nan)
        probability[layout.used] = total / values.shape[1]
        found.append(probability.reshape(layout.shape))
    return np.concatenate(found, axis=None) if len(found) > 1 else found[0]
