"""Many statistics, for many scores and segments, as one tidy frame."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.vectors import MIN_PROPENSITY
from stumprank.metrics import _inputs
from stumprank.metrics._cases import Cases
from stumprank.metrics._docs import documented
from stumprank.metrics._inputs import WeightKind
from stumprank.metrics._intervals import tail_area
from stumprank.metrics._search.clicks import CLICK_MEASURES
from stumprank.metrics._search.measures import Convention, Measures, Names
from stumprank.metrics._segment import BinarySegment, GradedSegment, QuerySegment, SummarySettings

_MEASURES = ("ndcg@10", "map", "mrr")
_SCHEMA = pl.Schema(
    {"score": pl.String(), "metric": pl.String()}
    | dict.fromkeys(("value", "stderr", "low", "high"), pl.Float64())
    | {"count": pl.Int64(), "note": pl.String()}
)


@documented
def summary(
    frame: Any,
    label: str,
    scores: Names,
    *,
    by: Any = None,
    qid: str | None = None,
    top: float | None = None,
    level: float = 0.95,
    weight: Any = None,
    weight_kind: WeightKind = "sampling",
    counts: Any = None,
    positive: Any = None,
    measures: Names = _MEASURES,
    convention: Convention = "default",
    docid: str | None = None,
    relevance_level: float | None = None,
    label_gain: Sequence[float] | None = None,
    propensity: Any = None,
    min_propensity: float = MIN_PROPENSITY,
    impressions: Any = None,
    validation_group: Any = None,
) -> pl.DataFrame:
    """A row for each segment, score and metric, with its interval.

    Two classes get `auc`, `gini`, `ks` (which has no interval) and, with `top`, `local_auc`. Other
    labels get `ranking_risk`, `somers_d`, `kendall_tau` and, with `top`, `local_ranking_risk`.
    With `qid`, the metrics are `measures`; with `propensity` or `impressions` too, by default
    `ndcg@10`, `precision@3` and `recall@3`.

    The columns are those of `by`, then `score`, `metric`, `value`, `stderr`, `low`, `high`, `count`
    (the rows, or the queries in the mean) and `note`. What a segment cannot give, because it has
    one class or missing values, is null, and `note` says why; it also marks unreliable intervals.

    Args:
        frame: A Polars DataFrame or LazyFrame, or a pandas or PyArrow table.
        label: The label column.
        scores: One score column, or several.
        by: Column names or Polars expressions that define the segments. Null is a segment too.
        qid: The column of query ids.
        top: The top fraction for the local metric.
        weight: The weight column, or a vector.
        counts: The column, or a vector, of how many independent cases each row stands for.
        validation_group: The column, or a vector, whose equal values mark rows or queries that
            are one source of evidence, such as a loan's months. With `qid`, visits that repeat a
            query are recognised by default, unless this is False.
        docid: The column of document ids, for "trec_eval"'s ties and for a summed log.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> table = sr.metrics.summary(loans, "label", "debt_to_income")
        >>> table["metric"].to_list()
        ['auc', 'gini', 'ks']
    """
    tail_area(level)
    if top is not None and qid is not None:
        raise InputError("top does not apply to queries; set a depth in measures, like 'ndcg@5'")
    of_clicks = {"propensity": propensity, "impressions": impressions}
    is_log = propensity is not None or impressions is not None
    for name, given in (*of_clicks.items(), ("label_gain", label_gain)):
        if qid is None and given is not None:
            raise InputError(f"{name} applies to queries; name those with " + argument("qid"))
    if is_log and measures is _MEASURES:
        measures = CLICK_MEASURES
    settings = SummarySettings(
        level,
        None if top is None else _inputs.fraction("top", top),
        weight_kind,
        Measures.of(measures, convention, relevance_level, label_gain),
        min_propensity,
        validation_group is None,
    )
    design = {"weight": weight, "counts": counts, "validation_group": validation_group}
    roles = {"label": label, "qid": qid, "docid": docid, **of_clicks}
    roles |= {role: given for role, given in design.items() if given is not False}
    scores, by = _listed(scores), [] if by is None else _listed(by)
    data = _collect(frame, [*roles.values(), *scores, *by])
    whole = {role: _column(data, name, role) for role, name in roles.items() if name is not None}
    columns = [_numbers(_column(data, name, "score"), "the scores") for name in scores]
    if not columns or data.is_empty():
        raise InputError("a summary needs at least one row and one score column")
    Cases.of(data.height, whole.get("weight"), whole.get("counts"), None, weight_kind)
    if is_log:
        settings.measures.require_sums()
    if propensity is not None:
        vectors.propensity_values(whole["propensity"], data.height, min_propensity)
    whole["label"], binary = _labels(
        _column(data, label, "label"), positive, graded=qid is not None
    )
    kind = QuerySegment if qid is not None else BinarySegment if binary else GradedSegment

    keys, segments = _segments(data, by)
    records, owners = [], []
    for index, rows in enumerate(segments):
        part = {role: _gather(column, rows) for role, column in whole.items()}
        for given, column in zip(scores, columns, strict=True):
            for record in kind(part | {"score": _gather(column, rows)}, settings).records():
                records.append({"score": _name(given, column), **record})
                owners.append(index)
    found = pl.DataFrame(records, schema=_SCHEMA)
    return pl.DataFrame([*(key.gather(owners) for key in keys), *found])


def _collect(frame: Any, used: list[Any]) -> pl.DataFrame:
    """The frame in memory. Of a lazy one, only the columns in use are read where that is known."""
    names = list(dict.fromkeys(item for item in used if isinstance(item, str)))
    if isinstance(frame, pl.LazyFrame) and names and not any(isinstance(i, pl.Expr) for i in used):
        frame = frames.select(frame, names)
    return frames.as_frame(frame)


def _gather(column: pl.Series, rows: pl.Series | None) -> pl.Series:
    return column if rows is None else column.gather(rows)


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def _column(data: pl.DataFrame, given: Any, role: str) -> pl.Series:
    """A column by name, or a vector with a value for each row."""
    named = f"the {role} values"
    column = vectors.as_series(
        frames.column(data, given) if isinstance(given, str) else given, named
    )
    vectors.require_length(column, data.height, named)
    return column


def _name(given: Any, column: pl.Series) -> str:
    """The user's own name for a column; reading pads one that looks like a pattern."""
    return given if isinstance(given, str) else column.name


def _numbers(column: pl.Series, role: str) -> pl.Series:
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{vectors.describe(column, role)} must be numbers, not {column.dtype}")
    return column


def _labels(labels: pl.Series, positive: Any, *, graded: bool) -> tuple[pl.Series, bool]:
    """Labels that mean the same in every segment, and whether they are two classes."""
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    distinct = labels.drop_nulls().unique()
    is_real = labels.dtype.is_numeric() or labels.dtype == pl.Boolean
    if positive is None and (len(distinct) > 2 or (graded and is_real)):
        return _numbers(labels, "the labels"), False
    if len(distinct) < 2 and not graded:
        return labels, True
    is_positive = _inputs.positive_rows(distinct, positive)
    return labels.is_in(distinct.filter(pl.Series(is_positive)).implode()), True


def _segments(data: pl.DataFrame, by: list[Any]) -> tuple[list[pl.Series], list[pl.Series | None]]:
    """The segments' keys in sorted order, and each one's rows; None stands for all."""
    keys = [_key(data, item) for item in by]
    if not keys:
        return [], [None]
    names = [_name(given, key) for given, key in zip(by, keys, strict=True)]
    for name in names:
        if name in _SCHEMA or names.count(name) > 1:
            raise InputError(f"the summary would have two columns named {name!r}; rename it in by")
    # Polars reads some names as patterns, so the keys go by their positions.
    places = [str(place) for place in range(len(keys))]
    groups = (
        pl.DataFrame(dict(zip(places, keys, strict=True)))
        .with_row_index("rows")
        .group_by(places)
        .agg("rows")
        .sort(places, nulls_last=True)
    )
    return [groups[p].alias(n) for p, n in zip(places, names, strict=True)], list(groups["rows"])


def _key(data: pl.DataFrame, item: Any) -> pl.Series:
    try:
        return _column(data, data.select(item) if isinstance(item, pl.Expr) else item, "segment")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"by cannot be evaluated: {error}") from error
