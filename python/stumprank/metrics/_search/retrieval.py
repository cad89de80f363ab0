"""Measures of ranked lists: means over queries, each query's own values, and paired tests."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from stumprank._base.checks import integer
from stumprank._base.errors import InputError
from stumprank._data.vectors import MIN_PROPENSITY
from stumprank.metrics import _inputs
from stumprank.metrics._docs import documented
from stumprank.metrics._inputs import WeightKind
from stumprank.metrics._intervals import Comparison
from stumprank.metrics._search.measures import Convention, Measures, Names
from stumprank.metrics._search.queries import Queries


@documented
def ndcg(
    y: Any,
    score: Any,
    qid: Any,
    *,
    k: int | None = 10,
    label_gain: Sequence[float] | None = None,
    convention: Convention = "default",
    docid: Any = None,
    weight: Any = None,
    positive: Any = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
) -> float:
    """The mean over queries of the discounted gain in the first `k` ranks, over the best possible.

    By default a grade gains 2^grade − 1, tied scores are averaged over all their orders, and a
    query with nothing relevant is left out.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> round(sr.metrics.ndcg(grades, score, qid), 3)
        0.815
    """
    measures = Measures.of(_at("ndcg", k), convention, None, label_gain)
    queries = Queries.of(y, qid, measures, docid, weight, positive)
    return _mean(queries.logged(propensity, min_propensity, impressions, docid), score)


@documented
def mean_average_precision(
    y: Any,
    score: Any,
    qid: Any,
    *,
    k: int | None = None,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    positive: Any = None,
) -> float:
    """The mean over queries of the mean precision at their relevant rows; beyond `k` it is 0.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> sr.metrics.mean_average_precision(grades, score, qid)
        0.75
    """
    measures = Measures.of(_at("map", k), convention, relevance_level)
    return _mean(Queries.of(y, qid, measures, docid, weight, positive), score)


@documented
def mean_reciprocal_rank(
    y: Any,
    score: Any,
    qid: Any,
    *,
    k: int | None = None,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    positive: Any = None,
) -> float:
    """The mean over queries of one over the rank of the first relevant row; beyond `k` it is 0.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> sr.metrics.mean_reciprocal_rank(grades, score, qid)
        0.75
    """
    measures = Measures.of(_at("mrr", k), convention, relevance_level)
    return _mean(Queries.of(y, qid, measures, docid, weight, positive), score)


@documented
def precision(
    y: Any,
    score: Any,
    qid: Any,
    *,
    k: int = 10,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    positive: Any = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
) -> float:
    """The mean over queries of the relevant rows in the first `k` ranks, over `k`.

    Args:
        k: How many ranks count, even for a query with fewer rows.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> sr.metrics.precision(grades, score, qid, k=1)
        0.5
    """
    measures = Measures.of(_at("precision", k), convention, relevance_level)
    queries = Queries.of(y, qid, measures, docid, weight, positive)
    return _mean(queries.logged(propensity, min_propensity, impressions, docid), score)


@documented
def recall(
    y: Any,
    score: Any,
    qid: Any,
    *,
    k: int = 10,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    positive: Any = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
) -> float:
    """The mean over queries of the share of their relevant rows that is in the first `k` ranks.

    Args:
        k: How many ranks count.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> sr.metrics.recall(grades, score, qid, k=2)
        1.0
    """
    measures = Measures.of(_at("recall", k), convention, relevance_level)
    queries = Queries.of(y, qid, measures, docid, weight, positive)
    return _mean(queries.logged(propensity, min_propensity, impressions, docid), score)


@documented
def per_query(
    y: Any,
    score: Any,
    qid: Any,
    measures: Names,
    *,
    label_gain: Sequence[float] | None = None,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    positive: Any = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
) -> pl.DataFrame:
    """A row for each query, in order of first appearance: `qid`, then a column for each measure.

    A query that the convention leaves out has nulls. With weights or impressions, a last column has
    its `weight`. For clicks, a value is the list's part in the measure, which is their mean; it may
    exceed 1.

    Examples:
        >>> import stumprank as sr
        >>> grades, score, qid = [1, 0, 0, 1], [0.9, 0.1, 0.6, 0.3], [1, 1, 2, 2]
        >>> sr.metrics.per_query(grades, score, qid, "mrr").rows()
        [(1, 1.0), (2, 0.5)]
    """
    wanted = Measures.of(measures, convention, relevance_level, label_gain)
    queries = Queries.of(y, qid, wanted, docid, weight, positive)
    queries = queries.logged(propensity, min_propensity, impressions, docid)
    table = queries.table(_inputs.score_values(score, len(queries.grades)))
    is_plain = weight is None and impressions is None
    return table if is_plain else table.with_columns(weight=pl.Series(queries.weights))


@documented
def compare_queries(
    y: Any,
    a: Any,
    b: Any,
    qid: Any,
    measure: str,
    *,
    level: float = 0.95,
    label_gain: Sequence[float] | None = None,
    convention: Convention = "default",
    docid: Any = None,
    relevance_level: float | None = None,
    weight: Any = None,
    weight_kind: WeightKind = "sampling",
    counts: Any = None,
    positive: Any = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
    validation_group: Any = None,
) -> Comparison:
    """Student's paired t-test of two scores over queries; `z` holds the t statistic.

    Args:
        measure: One name, as for `per_query`, such as "ndcg@10".
        validation_group: Queries that share a value, such as the visits that repeat one search,
            are one source of evidence. By default such visits are recognised by their scores or
            their `docid`. False says that every `qid` is independent.

    Examples:
        >>> import stumprank as sr
        >>> judged = sr.datasets.make_search(2000)
        >>> grades, a, b, qid = judged["label", "bm25", "doc_length", "qid"]
        >>> sr.metrics.compare_queries(grades, a, b, qid, "ndcg@10").p_value < 0.05
        True
    """
    if not isinstance(measure, str):
        raise InputError(f"measure must be one name, such as 'ndcg@10', not {measure!r}")
    wanted = Measures.of(measure, convention, relevance_level, label_gain)
    design = (counts, validation_group, weight_kind)
    queries = Queries.of(y, qid, wanted, docid, weight, positive, *design)
    queries = queries.logged(propensity, min_propensity, impressions, docid)
    scores = _inputs.paired_scores(a, b, len(queries.grades))
    if validation_group is None:
        queries = queries.with_repeats_joined(scores, docid)
    first, second = map(queries.evaluate, scores)
    return queries.measure(measure, first[measure] - second[measure]).tested(level)


def _at(stem: str, k: int | None) -> str:
    if k is None:
        return stem
    integer("k", k, 1)
    return f"{stem}@{k}"


def _mean(queries: Queries, score: Any) -> float:
    (values,) = queries.evaluate(_inputs.score_values(score, len(queries.grades))).values()
    return queries.mean(values)
