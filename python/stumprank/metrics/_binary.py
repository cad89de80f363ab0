"""Statistics of a score against two classes."""

from typing import Any

from stumprank import _vectors
from stumprank._core import stats


def _ranking(y: Any, score: Any, weight: Any, positive: Any) -> stats.Ranking:
    labels = _vectors.as_series(y, "the labels")
    scores = _vectors.real_values(score, "the scores")
    chosen = _vectors.resolve_positive(_vectors.two_classes(labels), positive, required=True)
    weights = _vectors.weight_values(weight, len(labels))
    return stats.Ranking(_vectors.is_positive(labels, chosen), scores, weights)


def auc(y: Any, score: Any, *, weight: Any = None, positive: Any = None) -> float:
    """The chance that a positive row outranks a negative one."""
    return _ranking(y, score, weight, positive).local_auc(1.0)


def local_auc(
    y: Any,
    score: Any,
    top: float,
    *,
    normalize: bool = False,
    weight: Any = None,
    positive: Any = None,
) -> float:
    """The chance that a positive row is in the `top` fraction and outranks a negative one."""
    ranking = _ranking(y, score, weight, positive)
    value = ranking.local_auc(top)
    return value / min(1.0, top / ranking.positive_rate()) if normalize else value
