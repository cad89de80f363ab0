"""Argument checks and draws that the generators share."""

from numbers import Integral

import numpy as np

from stumprank._errors import InputError
from stumprank._vectors import Floats


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def generator(n: int, seed: int) -> np.random.Generator:
    """The source of `n` rows, once both arguments are checked."""
    require_count("n", n, 0)
    require_count("seed", seed, 0)
    return np.random.default_rng(seed)


def logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
