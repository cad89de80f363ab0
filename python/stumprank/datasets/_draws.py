"""Draws that the generators share."""

import numpy as np

from stumprank._ranges import require_count
from stumprank._vectors import Floats


def generator(n: int, seed: int) -> np.random.Generator:
    """The source of `n` rows, once both arguments are checked."""
    require_count("n", n, 0)
    require_count("seed", seed, 0)
    return np.random.default_rng(seed)


def logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
