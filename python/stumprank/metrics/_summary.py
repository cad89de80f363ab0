"""Many statistics, for many scores and segments, as one tidy frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import polars as pl

from stumprank import _vectors
from stumprank._errors import InputError
from stumprank.metrics import _inputs
from stumprank.metrics._binary import measure_auc
from stumprank.metrics._docs import documented
from stumprank.metrics._inputs import WeightKind
from stumprank.metrics._intervals import Measured, tail_area
from stumprank.metrics._pairs import PairSample
from stumprank.metrics._queries import Convention, Measures, Names, Queries
from stumprank.metrics._risk import EQUAL_SCORES

_SCHEMA = pl.Schema(
    {"score": pl.String(), "metric": pl.String()}
    | dict.fromkeys(("value", "stderr", "low", "high"), pl.Float64())
    | {"count": pl.Int64(), "note": pl.String()}
)

# One segment's vectors, by the part that they play.
Part = dict[str, pl.Series]
Cells = dict[str, Any]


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
    positive: Any = None,
    measures: Names = ("ndcg@10", "map", "mrr"),
    convention: Convention = "default",
    docid: str | None = None,
    relevance_level: float | None = None,
) -> pl.DataFrame:
    """A row for each segment, score and metric, with its interval.

    Two classes get `auc`, `gini`, `ks` (which has no interval) and, with `top`, `local_auc`. Other
    labels get `ranking_risk`, `somers_d`, `kendall_tau` and, with `top`, `local_ranking_risk`.
    With `qid`, the metrics are `measures`.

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
        docid: The column of document ids, by which "trec_eval" orders tied scores.
    """
    tail_area(level)
    if top is not None and qid is not None:
        raise InputError("top does not apply to queries; set a depth in measures, like 'ndcg@5'")
    data = frame.collect() if isinstance(frame, pl.LazyFrame) else _as_frame(frame)
    roles = {"label": label, "qid": qid, "docid": docid, "weight": weight}
    whole = {role: _column(data, name, role) for role, name in roles.items() if name is not None}
    columns = [_numbers(_column(data, name, "score"), "the scores") for name in _listed(scores)]
    if not columns or data.is_empty():
        raise InputError("a summary needs at least one row and one score column")
    _vectors.weight_values(whole.get("weight"), data.height)

    top = None if top is None else _inputs.fraction("top", top)
    settings = _Settings(level, top, _inputs.is_frequency(weight_kind))
    wanted = None if qid is None else Measures.of(measures, convention, relevance_level)
    whole["label"], binary = _labels(whole["label"], positive, graded=wanted is not None)

    keys, segments = _segments(data, by)
    records, owners = [], []
    for index, rows in enumerate(segments):
        part = {
            role: column if rows is None else column.gather(rows) for role, column in whole.items()
        }
        for column in columns:
            part["score"] = column if rows is None else column.gather(rows)
            for metric, cells in settings.judge(part, wanted, binary=binary).items():
                records.append({"score": column.name, "metric": metric, **cells})
                owners.append(index)
    found = pl.DataFrame(records, schema=_SCHEMA)
    return pl.DataFrame([*(key.gather(owners) for key in keys), *found])


def _as_frame(frame: Any) -> pl.DataFrame:
    try:
        return frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"frame cannot be read as a table: {error}") from error


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def _column(data: pl.DataFrame, given: Any, role: str) -> pl.Series:
    """A column by name, or a vector with a value for each row."""
    if isinstance(given, str) and given not in data.columns:
        raise InputError(f"there is no {role} column {given!r}; the frame has {data.columns[:30]}")
    named = f"the {role} values"
    column = _vectors.as_series(data.get_column(given) if isinstance(given, str) else given, named)
    _vectors.require_length(column, data.height, named)
    return column


def _numbers(column: pl.Series, role: str) -> pl.Series:
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{_vectors.describe(column, role)} must be numbers, not {column.dtype}")
    return column


def _labels(labels: pl.Series, positive: Any, *, graded: bool) -> tuple[pl.Series, bool]:
    """Labels that mean the same in every segment, and whether they are two classes."""
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    distinct = labels.drop_nulls().unique()
    if positive is None and (len(distinct) > 2 or (graded and labels.dtype.is_numeric())):
        return _numbers(labels, "the labels"), False
    if len(distinct) < 2 and not graded:
        return labels, True
    is_positive = _inputs.positive_rows(distinct, positive)
    return labels.is_in(distinct.filter(pl.Series(is_positive)).implode()), True


def _segments(data: pl.DataFrame, by: Any) -> tuple[list[pl.Series], list[pl.Series | None]]:
    """The segments' keys in sorted order, and each one's rows; None stands for all."""
    keys = [_key(data, item) for item in ([] if by is None else _listed(by))]
    if not keys:
        return [], [None]
    names = [key.name for key in keys]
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


@dataclass(frozen=True)
class _Settings:
    level: float
    top: float | None
    frequency: bool

    def judge(self, part: Part, wanted: Measures | None, *, binary: bool) -> dict[str, Cells]:
        if wanted is not None:
            metrics = self._retrieval(part, wanted)
        else:
            metrics = self._binary(part) if binary else self._graded(part)
        rows = len(part["label"]) if wanted is None else None
        gap = _gap(part)
        return {
            name: {"count": rows, **({"note": gap} if gap else _attempt(cells))}
            for name, cells in metrics.items()
        }

    def _cells(self, measured: Measured, scale: str = "logit") -> Cells:
        return {**measured.estimate(self.level, scale)._asdict(), "note": measured.caution}

    def _binary(self, part: Part) -> dict[str, Callable[[], Cells]]:
        @cache
        def ranking() -> Any:
            if part["label"].n_unique() == 1:
                raise InputError("the labels have only one class; two are needed")
            return _inputs.ranking(part["label"], part["score"], part.get("weight"), None)

        @cache
        def area(top: float) -> Cells:
            return {"value": ranking().local_auc(top)} | _attempt(
                lambda: self._cells(measure_auc(ranking(), top, frequency=self.frequency))
            )

        def gini() -> Cells:
            cells = area(1.0)
            moved = {
                name: 2 * cells[name] - 1 for name in ("value", "low", "high") if name in cells
            }
            return cells | moved | ({"stderr": 2 * cells["stderr"]} if "stderr" in cells else {})

        metrics = {"auc": lambda: area(1.0), "gini": gini, "ks": lambda: {"value": ranking().ks()}}
        return metrics | ({} if self.top is None else {"local_auc": lambda: area(self.top)})

    def _graded(self, part: Part) -> dict[str, Callable[[], Cells]]:
        @cache
        def sample() -> tuple[PairSample, _vectors.Floats]:
            kind = "frequency" if self.frequency else "sampling"
            scores = _vectors.real_values(part["score"], "the scores")
            return PairSample.of(part["label"], part.get("weight"), kind, None), scores

        measured = cache(lambda: PairSample.measure(*sample()))

        def whole(name: str) -> Cells:
            return self._cells(measured()[name]) if name in measured() else {"note": EQUAL_SCORES}

        metrics: dict[str, Callable[[], Cells]] = {
            name: partial(whole, name) for name in ("ranking_risk", "somers_d", "kendall_tau")
        }
        if (top := self.top) is not None:
            metrics["local_ranking_risk"] = lambda: self._cells(
                PairSample.measure_local_risk(*sample(), top)
            )
        return metrics

    def _retrieval(self, part: Part, wanted: Measures) -> dict[str, Callable[[], Cells]]:
        @cache
        def evaluated() -> tuple[Queries, dict[str, _vectors.Floats]]:
            docid, weight = part.get("docid"), part.get("weight")
            queries = Queries.of(part["label"], part["qid"], wanted, docid, weight, None)
            return queries, queries.evaluate(_vectors.real_values(part["score"], "the scores"))

        def mean(name: str) -> Cells:
            queries, values = evaluated()[0], evaluated()[1][name]
            count = int(queries.counted(values).sum())
            bounds = (0.0, math.inf if wanted.is_count(name) else 1.0)
            cells = {"value": queries.mean(values), "count": count} | _attempt(
                lambda: self._cells(
                    queries.measure(values, frequency=self.frequency)._replace(bounds=bounds),
                    "wald",
                )
            )
            if left_out := len(values) - count:
                why = (
                    f"{left_out} of {len(values)} queries left out: nothing relevant, or no weight"
                )
                cells["note"] = "; ".join(filter(None, [cells["note"], why]))
            return cells

        return {name: partial(mean, name) for name in wanted.named}


def _attempt(cells: Callable[[], Cells]) -> Cells:
    try:
        return cells()
    except InputError as error:
        return {"note": str(error)}


def _gap(part: Part) -> str | None:
    """Which values a segment lacks. Row numbers would mislead here, so there are none."""
    for role, column in part.items():
        absent = (column.fill_nan(None) if column.dtype.is_float() else column).null_count()
        if absent:
            return f"{_vectors.describe(column, f'the {role} values')} have {absent} null or NaN"
    return None
