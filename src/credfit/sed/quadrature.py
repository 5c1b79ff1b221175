"""Stand a few wavelengths in for the thousands at which a filter's curve is given."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from credfit.arrays import Floats
from credfit.sed.thermal import HC_OVER_K, Shape

TOLERANCE = 1e-3  # relative, for the worst of the test spectra
_STEEPEST = 20  # hc / λkT at the band's centre: 10 K at 72 µm
_MOST_NODES = 48


class Rule(NamedTuple):
    """A band's flux is the sum of ``weights`` times the spectrum at ``wavelengths``."""

    wavelengths: Floats
    weights: Floats


def for_smooth_spectra(full: Rule) -> Rule:
    """The smallest Gaussian rule that agrees with ``full`` on a family of thermal spectra."""
    centre = np.exp(np.average(np.log(full.wavelengths), weights=full.weights))
    T = HC_OVER_K / centre / np.geomspace(0.01, _STEEPEST, 40)[:, None]
    shapes = [Shape(T, beta, alpha=alpha) for beta in (0.0, 2.5) for alpha in (None, 2.0)]

    def fluxes(rule: Rule) -> Floats:
        spectra = [shape(rule.wavelengths, -shape.log(centre)) for shape in shapes]
        return np.vstack(spectra) @ rule.weights

    exact = fluxes(full)
    for rule in _gaussian_rules(full):
        if np.abs(fluxes(rule) / exact - 1).max() < TOLERANCE:
            return rule
    return full


def _gaussian_rules(full: Rule) -> Iterator[Rule]:
    """Rules of n = 1, 2, ... nodes, exact for polynomials in ln λ up to degree 2n - 1.

    Lanczos's recursion gives the Jacobi matrix of the filter's own orthogonal polynomials. Its
    eigenvalues are the nodes, and the weights are positive (Golub and Welsch).
    """
    position, total = np.log(full.wavelengths), full.weights.sum()
    basis = np.sqrt(full.weights / total)[None]
    for _ in range(min(_MOST_NODES, len(position) - 1)):
        nodes, vectors = np.linalg.eigh((basis * position) @ basis.T)
        yield Rule(np.exp(nodes), total * vectors[0] ** 2)
        following = position * basis[-1]
        for _ in range(2):  # once is not enough in floating point
            following -= (basis @ following) @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following)])


def on_even_grid(full: Rule, resolution: float) -> Rule:
    """The rule for a spectrum that is straight between steps of 1 / ``resolution`` in ln λ.

    All filters use the same grid, so those that overlap share their wavelengths.
    """
    steps, fraction = np.divmod(np.log(full.wavelengths) * resolution, 1)
    nodes, index = np.unique([steps, steps + 1], return_inverse=True)
    shares = full.weights * np.array([1 - fraction, fraction])
    weights = np.bincount(index.ravel(), shares.ravel()).astype(float)
    return Rule(np.exp(nodes / resolution), weights)
