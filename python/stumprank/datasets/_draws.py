"""Draws that the generators share."""

import numpy as np

from stumprank import _arguments
from stumprank._vectors import Floats


def generator(n: int, seed: int) -> np.random.Generator:
    """The source of `n` rows, once both arguments are checked."""
    _arguments.integer("n", n, 0)
    _arguments.integer("seed", seed, 0)
    return np.random.default_rng(seed)


def logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
