"""Guess which changes of sign and order might leave a model as it is."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from credfit.arrays import Floats, Indices

_MOST_FOR_PAIRS = 40  # beyond this many parameters, the pairs alone would be thousands
_LONGEST_TERM = 6

_Swap = tuple[list[int], list[int]]


@lru_cache(maxsize=64)
def mirror_candidates(names: tuple[str, ...]) -> tuple[Indices, Floats]:
    """Orders and signs: an image of a point is ``signs * point[order]``.

    These are only guesses. The search tests each against the density.
    """
    count = len(names)
    flips: list[tuple[int, ...]] = [(index,) for index in range(count)]
    swaps = list(_by_number(names)) if count <= 4 * _MOST_FOR_PAIRS else []
    if count <= _MOST_FOR_PAIRS:
        flips += itertools.combinations(range(count), 2)
        swaps += _by_position(count)
    orders = np.tile(np.arange(count), (len(flips) + len(swaps), 1))
    signs = np.ones(orders.shape)
    for row, flipped in enumerate(flips):
        signs[row, list(flipped)] = -1
    for row, (first, second) in enumerate(swaps, len(flips)):
        orders[row, first + second] = second + first
    return orders, signs


def _by_position(count: int) -> Iterator[_Swap]:
    """Terms written one after another (a1, c1, a2, c2), or interleaved (a1, a2, c1, c2)."""
    for length in range(1, _LONGEST_TERM + 1):
        for first in range(count):
            for second in range(first + length, count - length + 1):
                yield list(range(first, first + length)), list(range(second, second + length))
            for terms in range(2, (count - first) // length + 1 if length > 1 else 0):
                for term in range(first, first + terms - 1):
                    members = list(range(term, first + terms * length, terms))
                    yield members, [member + 1 for member in members]


def _by_number(names: tuple[str, ...]) -> Iterator[_Swap]:
    """Terms whose parameters differ only in a number, or in what follows an underscore."""
    terms: dict[str, dict[str, int]] = defaultdict(dict)
    for index, name in enumerate(names):
        if found := re.search(r"\d+|(?<=_)[^_]+$", name):
            terms[found[0]][name[: found.start()] + "#" + name[found.end() :]] = index
    for one, other in itertools.combinations(terms.values(), 2):
        if len(one) > 1 and one.keys() == other.keys():
            yield list(one.values()), [other[stem] for stem in one]
