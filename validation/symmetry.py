"""Exact symmetries of a model, each of which multiplies the posterior's modes."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, permutations, product

import numpy as np

from validation.truth import Region


@dataclass(frozen=True)
class Symmetry:
    """Groups of parameter names; the first name of a group decides its place or its sign."""

    swaps: tuple[tuple[str, ...], ...] = ()  # components that can trade places
    flips: tuple[tuple[str, ...], ...] = ()  # parameters that can change sign together

    @property
    def count(self):
        return math.factorial(len(self.swaps)) * 2 ** len(self.flips)

    def canonical(self, values):
        """The image with positive signs and its components in rising order."""
        values = dict(values)
        for group in self.flips:
            sign = np.sign(values[group[0]])
            values |= {name: sign * values[name] for name in group}
        if self.swaps:
            order = np.argsort([values[group[0]] for group in self.swaps], axis=0)
            for names in zip(*self.swaps, strict=True):
                ordered = np.take_along_axis(np.array([values[n] for n in names]), order, axis=0)
                values |= dict(zip(names, ordered, strict=True))
        return values

    def in_image(self, order, signs, values):
        keys = [values[self.swaps[index][0]] for index in order]
        tests = [low < high for low, high in pairwise(keys)]
        tests += [sign * values[g[0]] > 0 for sign, g in zip(signs, self.flips, strict=True)]
        return np.all(tests, axis=0)

    def is_canonical(self, values):
        return self.in_image(range(len(self.swaps)), [1] * len(self.flips), values)

    def unfold(self, truth):
        """Turn the truth about the canonical image into the truth about them all."""
        if self.count == 1:
            return truth
        images = product(
            permutations(range(len(self.swaps))), product((1, -1), repeat=len(self.flips))
        )
        regions = {
            f"image {number}": Region(1 / self.count, partial(self.in_image, *image))
            for number, image in enumerate(images)
        }
        log_evidence = truth.log_evidence
        if log_evidence is not None:
            log_evidence += math.log(self.count)
        return replace(truth, regions=regions, canonical=self.canonical, log_evidence=log_evidence)
