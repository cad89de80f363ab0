"""Monte Carlo complexities of the stump class.

Each supremum is linear in the stump, so one stump search over a vector of row values finds it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data import frames, vectors
from stumprank._data.binning import Binning
from stumprank._data.training import read_training
from stumprank._data.vectors import Floats

# The largest |Σ vᵢg(xᵢ)| over the ±1 stumps g, given the vᵢ.
Search = Callable[[Floats], float]


def rademacher_average(
    X: Any,
    y: Any = None,
    *,
    pairs: bool = False,
    draws: int = 100,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> float:
    """How well the best stump fits random signs ε on these rows, averaged over draws of ε.

    For rows it is E max |Σ εᵢg(xᵢ)|/n. For pairs it is the average of Proposition 25, which
    `ranking_bound` takes: the rows are paired off at random, and each pair's ε multiplies the
    stump's ranking loss on it. Every threshold and category is searched.

    Args:
        X: The table.
        y: The labels, as a vector or the name of a column, which is then no feature. Only `pairs`
            needs them; any real labels will do.
        pairs: Whether to average over pairs of rows.
        draws: The number of draws of ε.
        random_state: Fixes the draws.
        n_jobs: The number of threads; by default, every core.

    Examples:
        >>> import stumprank as sr
        >>> rows = sr.datasets.make_twonorm(500)
        >>> round(sr.theory.rademacher_average(rows, "label"), 1)
        0.1
    """
    if pairs and y is None:
        raise InputError("the average over pairs depends on the labels; pass y")
    search, training = _prepare(X, y, n_jobs)
    rng, count = _generator(random_state), checks.integer("draws", draws, 1)
    n: int = training.rows
    if not pairs:
        return sum(search(_signs(rng, n)) for _ in range(count)) / count / n
    grades = training.grades() if training.labels.dtype.is_numeric() else _zero_one(training)
    suprema = (
        pair_supremum(search, grades, rng.permutation(n), _signs(rng, n // 2)) for _ in range(count)
    )
    return sum(suprema) / count


def rademacher_chaos(
    X: Any, y: Any, *, draws: int = 100, random_state: int = 0, n_jobs: int | None = None
) -> float:
    """The mean of Theorem 29's Z_ε = max |Σ_{i≠j} εᵢεⱼĥ(i, j)| over the stumps.

    ĥ is the degenerate part of a stump's ranking loss, with the sample's means for the true ones,
    and without subtracting the unknown best rule's loss.
    Divided by n², it measures what the pairs add to the error of the ranking risk beyond the rows.

    Args:
        X: The table.
        y: Labels of two classes, as a vector or the name of a column, which is then no feature.
        draws: The number of draws of ε.
        random_state: Fixes the draws.
        n_jobs: The number of threads; by default, every core.

    Examples:
        >>> import stumprank as sr
        >>> rows = sr.datasets.make_twonorm(500)
        >>> sr.theory.rademacher_chaos(rows, "label") / 500**2 < 0.01
        True
    """
    if y is None:
        raise InputError("the chaos depends on the labels; pass y")
    search, training = _prepare(X, y, n_jobs)
    rng, count = _generator(random_state), checks.integer("draws", draws, 1)
    labels = _zero_one(training)
    suprema = (chaos_supremum(search, labels, _signs(rng, len(labels))) for _ in range(count))
    return sum(suprema) / count


def pair_supremum(search: Search, grades: Floats, order: Any, signs: Floats) -> float:
    """max |Σ εᵢ lossᵢ|/m over the m pairs that the two halves of `order` make."""
    first, second = order[: 2 * len(signs)].reshape(2, -1)
    # With z the sign of the labels' difference, a pair loses ½|z| − ¼z(g − g′).
    z = np.sign(grades[first] - grades[second])
    values = np.zeros(len(grades))
    values[first], values[second] = signs * z, -signs * z
    return float(abs(signs @ np.abs(z)) / 2 + search(values) / 4) / len(signs)


def chaos_supremum(search: Search, labels: Floats, signs: Floats) -> float:
    """Z_ε for labels of 0 and 1."""
    # With y and g centred, ĥ = −yy′ + ¼(yg′ + y′g), so the double sum factorises.
    centred = labels - labels.mean()
    drift = signs @ centred
    values = drift * (signs - signs.mean()) - centred
    return float(abs(centred @ centred - drift**2) + search(values) / 2)


def _prepare(X: Any, y: Any, n_jobs: int | None) -> tuple[Search, Any]:
    threads = checks.threads(n_jobs)
    frame = frames.as_frame(X)
    training = read_training(frame, np.zeros(frame.height) if y is None else y)
    if training.rows < 2:
        raise InputError("a Rademacher average needs two rows or more")
    features = Binning(max_bins=None).features(training, threads)
    stumps = _core.complexity.StumpClass(features, training.columns, threads)
    return partial(stumps.best_alignment, threads=threads), training


def _zero_one(training: Any) -> Floats:
    classes = vectors.two_classes(training.labels)
    return vectors.is_positive(training.labels, classes[1]).astype(np.float64)


def _generator(random_state: int) -> np.random.Generator:
    return np.random.default_rng(checks.seed(random_state))


def _signs(rng: np.random.Generator, count: int) -> Floats:
    return rng.integers(0, 2, count, dtype=np.int8) * 2.0 - 1.0
