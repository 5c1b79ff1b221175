"""A mixture of Student-t distributions for each source, in very few array operations.

Every component's quadratic form is one matrix product with the points' monomials, and so is
every moment that fitting needs. The freedom is chosen so that squaring replaces exp and log.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from credfit.arrays import Floats, Mask
from credfit.engine.algebra import diagonal_of, resample, select, small_inverse, times

_BROAD_SHARE = 3 / 128
_CACHED_POINTS = 1536
_LEAST_FREEDOM = 8
_CACHED_VALUES = 60_000
_SINGLE_PRECISION = 3e4  # the cancellation that leaves a density right to a thousandth


class Frame(NamedTuple):
    """Axes on which a source's posterior is about unit size: ``root @ (point - centre)``."""

    centre: Floats  # (sources, coordinates)
    root: Floats
    factor: Floats  # the root's inverse

    def monomials(self, points: Floats, dtype: type = np.float64) -> NDArray[np.floating]:
        """1, each axis, and each product of two: (sources, monomials, count)."""
        sources, dimension, count = points.shape
        table = np.empty((sources, (dimension + 1) * (dimension + 2) // 2, count), dtype)
        table[:, 0] = 1
        axes = table[:, 1 : dimension + 1]
        axes[...] = (self.root @ (points - self.centre[..., None])).clip(-1e15, 1e15)
        row = dimension + 1
        for first in range(dimension):
            end = row + dimension - first
            np.multiply(axes[:, first, None], axes[:, first:], out=table[:, row:end])
            row = end
        return table


class Cloud(NamedTuple):
    """In its source's frame. What ``weight`` leaves of one belongs to a broad component."""

    weight: Floats  # (sources, components)
    mean: Floats  # (sources, components, coordinates)
    factor: Floats  # lower triangular; factor @ factor.T is the scale matrix

    def coefficients(self) -> tuple[Floats, Floats]:
        """Of the monomials, whose sums are then powers of the weighted densities.

        Also how far the terms of each sum cancel, which is much where a component is thin and
        far from the centre.
        """
        dimension = self.mean.shape[2]
        power, freedom = _shape(dimension)
        whitener = small_inverse(self.factor)
        rows = np.concatenate([-times(whitener, self.mean)[..., None], whitener], axis=3)
        form = rows.mT.copy() @ rows
        reach = np.vecdot(self.mean, self.mean) + 4 * np.einsum("skij,skij->sk", *[self.factor] * 2)
        cancellation = reach * np.einsum("skii->sk", form[..., 1:, 1:]) * (self.weight > 0)
        form[..., 0, 0] += freedom
        first, second = np.triu_indices(dimension + 1)
        constant = math.exp(math.lgamma(power) - math.lgamma(freedom / 2))
        constant /= (math.pi * freedom) ** (dimension / 2)
        top = constant * (self.weight + 1e-30) / diagonal_of(self.factor).prod(axis=2)
        form = form[..., first, second] * (top ** (-1 / power) / freedom)[..., None]
        return form * (2 - (first == second)), cancellation


class Frozen(NamedTuple):
    """A cloud with its weights in whole slots, ready to draw from."""

    cloud: Cloud
    coefficients: Floats
    is_delicate: Mask  # (sources,): its density needs double precision
    is_broad: Mask  # (sources, slots); these come last
    centres: Floats  # (sources, slots, coordinates, 1), outside the frame
    factors: Floats

    @classmethod
    def of(cls, cloud: Cloud, frame: Frame, slots: int, rng: np.random.Generator) -> "Frozen":
        """A batch is cut into equal slots, each for one component. Those with none are dropped."""
        broad = round(_BROAD_SHARE * slots)
        sources, count = cloud.weight.shape
        rows = np.arange(sources)[:, None]
        rest = np.maximum(1 - cloud.weight.sum(axis=1, keepdims=True) - broad / slots, 0)
        chosen = resample(np.hstack([cloud.weight, rest]), slots - broad, rng)
        counts = np.bincount((chosen + (count + 1) * rows).ravel(), minlength=sources * (count + 1))
        counts = counts.reshape(sources, -1)[:, :-1]
        kept = (counts == 0).argsort(axis=1, kind="stable")
        kept = kept[:, : max(1, np.count_nonzero(counts, axis=1).max())]
        chosen = np.pad(chosen, ((0, 0), (0, broad)), constant_values=count)
        own = rows, chosen % count
        centres = (frame.centre[:, None] + cloud.mean @ frame.factor.mT)[own][..., None]
        factors = (frame.factor[:, None] @ cloud.factor)[own]
        cloud = select(cloud._replace(weight=counts / slots), (rows, kept))
        coefficients, cancellation = cloud.coefficients()
        is_delicate = ~(cancellation.max(axis=1) < _SINGLE_PRECISION)
        return cls(cloud, coefficients, is_delicate, chosen == count, centres, factors)

    def density(self, frame: Frame, points: Floats) -> Floats:
        """(sources, count), on the frame's axes."""
        result = np.empty(points[:, 0].shape)
        sizes = np.count_nonzero(self.cloud.weight, axis=1)
        order = sizes.argsort(kind="stable")  # so that a run has few empty components
        for wanted, dtype in (~self.is_delicate, np.float32), (self.is_delicate, np.float64):
            sources = order[wanted[order]]
            for run in cached_runs(len(sources), self.cloud.weight.shape[1] * points.shape[2] // 4):
                rows = sources[run]
                own = Frame(frame.centre[rows], frame.root[rows], frame.factor)
                coefficients: NDArray[np.floating] = self.coefficients[
                    rows, : max(1, sizes[rows[-1]])
                ].astype(dtype)
                for first in range(0, points.shape[2], _CACHED_POINTS):
                    some = np.s_[rows, ..., first : first + _CACHED_POINTS]
                    forms = coefficients @ own.monomials(points[some], dtype)
                    roots = root_heights(forms, points.shape[1])
                    result[some] = np.einsum("skn,skn->sn", roots, roots)
        return result

    def draw(self, each: int, rng: np.random.Generator) -> Floats:
        """``each`` points for every slot: (sources, coordinates, slots, each)."""
        sources, slots, dimension, _ = self.centres.shape
        points = np.empty((sources, dimension, slots, each))
        freedom = _shape(dimension)[1]
        for rows in cached_runs(sources, points[0].size):
            noise = rng.standard_normal(points[rows].shape)
            noise *= np.sqrt(freedom / 2 / rng.standard_gamma(freedom / 2, noise[:, :1].shape))
            own = np.matmul(
                self.factors[rows], noise.swapaxes(1, 2), out=points[rows].swapaxes(1, 2)
            )
            own += self.centres[rows]
        return points


def root_heights(forms: NDArray[np.floating], dimension: int) -> NDArray[np.floating]:
    """Turn the quadratic forms into the square roots of densities, in place."""
    power = _shape(dimension)[0]
    # Past these, floats overflow, or turn denormal and slow.
    edge = float(np.finfo(forms.dtype).max) ** (0.95 / power)
    np.reciprocal(forms.clip(1 / edge, edge, out=forms), out=forms)
    for _ in range(power.bit_length() - 2):
        forms *= forms
    return forms


def steady_factor(covariance: Floats) -> Floats:
    """Cholesky's, of matrices that rounding may have spoilt. Any shape serves as a proposal."""
    size = diagonal_of(covariance).sum(axis=-1)[..., None, None]
    identity = np.eye(covariance.shape[-1])
    usable = (size > 0) & np.isfinite(covariance.sum(axis=(-2, -1), keepdims=True))
    covariance = np.where(usable, covariance + 1e-12 * size * identity, identity)
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(covariance)
    sizes, axes = np.linalg.eigh(covariance)
    sizes = np.maximum(np.abs(sizes), 1e-10 * sizes[..., -1:])
    return np.linalg.cholesky(axes * sizes[..., None, :] @ axes.mT)


def cached_runs(sources: int, size: int) -> list[slice]:
    """Runs of sources whose arrays, of this size each, stay in cache together."""
    step = max(1, _CACHED_VALUES // size)
    return [slice(first, first + step) for first in range(0, sources, step)]


def _shape(dimension: int) -> tuple[int, int]:
    """The power of the density's denominator, a power of two, and the degrees of freedom."""
    power = 1 << math.ceil(math.log2((dimension + _LEAST_FREEDOM) / 2))
    return power, 2 * power - dimension
