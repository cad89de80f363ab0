"""The ranking statistics against scikit-learn, rapidstats and SciPy."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

import stumprank as sr
from benches.harness import (
    Row,
    comparison,
    duration,
    in_fresh_process,
    peak_growth,
    speedup,
    timed,
)

ROWS = 10_000_000


def _sample(rows: int = ROWS) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """A tenth are positive, and the scores are distinct probabilities with an AUC of 0.76."""
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.1).astype(np.int64)
    return y, 1 / (1 + np.exp(2.5 - y - rng.standard_normal(rows)))


def _require_agreement(ours: float, theirs: float, peer: str) -> None:
    if not math.isclose(ours, theirs, abs_tol=1e-9):
        raise AssertionError(f"we have {ours}, but {peer} has {theirs}")


@comparison
def auc() -> Iterator[Row]:
    from rapidstats.metrics import roc_auc
    from sklearn.metrics import roc_auc_score

    y, score = _sample()
    weight = np.random.default_rng(1).lognormal(size=ROWS)
    cases = (
        ("AUC, 10M rows", score, None, (5, 25)),
        ("AUC, 10M rows, scores to 3 decimals", score.round(3), None, (None, None)),
        ("AUC, 10M weighted rows", score, weight, (None, None)),
    )
    for measure, s, w, targets in cases:
        ours, value = timed(partial(sr.metrics.auc, y, s, weight=w), repeats=3)
        peers = (("rapidstats", roc_auc, 3), ("scikit-learn", roc_auc_score, 1))
        for (peer, function, repeats), target in zip(peers, targets, strict=True):
            theirs, their_value = timed(partial(function, y, s, sample_weight=w), repeats)
            _require_agreement(value, their_value, peer)
            yield speedup(measure, ours, peer, theirs, target)


@comparison
def auc_interval() -> Iterator[Row]:
    y, score = _sample()
    bare, _ = timed(partial(sr.metrics.auc, y, score), repeats=3)
    for measure, top in (("AUC", 1.0), ("local AUC", 0.1)):
        ours, _ = timed(partial(sr.metrics.auc_interval, y, score, top=top), repeats=3)
        against = f"bare AUC {duration(bare)}"
        yield Row(
            f"{measure} interval, 10M rows", duration(ours), against, ours / bare, at_most=2.5
        )


def _auc_growth() -> int:
    y, score = _sample()
    return peak_growth(partial(sr.metrics.auc, y, score))


@comparison
def auc_memory() -> Iterator[Row]:
    growth = in_fresh_process(_auc_growth)
    yield Row("AUC, peak bytes a row", f"{growth / 1e6:.0f} MB", "", growth / ROWS, at_most=32)


@comparison
def kendall_tau() -> Iterator[Row]:
    from scipy.stats import kendalltau

    rng = np.random.default_rng(0)
    outcome = rng.standard_normal(ROWS)
    score = outcome + rng.standard_normal(ROWS)
    for labels, y in (("real labels", outcome), ("five grades", outcome.round().clip(-2, 2))):
        ours, value = timed(partial(sr.metrics.kendall_tau, y, score), repeats=3)
        theirs, result = timed(partial(kendalltau, y, score))
        _require_agreement(value, result.statistic, "SciPy")
        yield speedup(f"Kendall's tau, 10M rows, {labels}", ours, "SciPy", theirs, 2)


@comparison
def ndcg() -> Iterator[Row]:
    from sklearn.metrics import ndcg_score

    rng = np.random.default_rng(0)
    grades = rng.binomial(4, 0.15, (20_000, 100))
    scores = grades + 2 * rng.standard_normal(grades.shape)
    columns = grades.ravel(), scores.ravel(), np.arange(grades.size) // 100
    ours, value = timed(partial(sr.metrics.ndcg, *columns, convention="sklearn"), repeats=3)
    theirs, their_value = timed(partial(ndcg_score, grades, scores, k=10, ignore_ties=True), 3)
    _require_agreement(value, their_value, "scikit-learn")
    yield speedup(
        "NDCG@10, 20,000 queries of 100", ours, "scikit-learn, ties ignored", theirs, None
    )
