"""The rows of a summary for one score in one segment. What cannot be computed becomes a note."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._core import stats
from stumprank._data import vectors
from stumprank._data.vectors import Floats
from stumprank.metrics import _inputs
from stumprank.metrics._binary import measure_auc
from stumprank.metrics._cases import Cases
from stumprank.metrics._intervals import Measured
from stumprank.metrics._pairs import EQUAL_SCORES, PairSample
from stumprank.metrics._search.measures import Measures
from stumprank.metrics._search.queries import Queries

Figures = dict[str, Any]


@dataclass(frozen=True)
class SummarySettings:
    level: float
    top: float | None
    weight_kind: str
    measures: Measures
    min_propensity: float
    # Whether to look for visits that repeat a query.
    seeks: bool


@dataclass
class _Segment(ABC):
    # The vectors, by the part that they play.
    part: dict[str, pl.Series]
    settings: SummarySettings

    @abstractmethod
    def metrics(self) -> Iterable[str]: ...

    @abstractmethod
    def cells(self, metric: str) -> Figures: ...

    def count(self) -> int | None:
        counts = self.part.get("counts")
        return len(self.part["label"]) if counts is None else int(counts.cast(pl.Int64).sum())

    def records(self) -> Iterator[Figures]:
        gap = self._gap()
        for metric in self.metrics():
            cells = {"note": gap} if gap else _attempt(partial(self.cells, metric))
            yield {"metric": metric, "count": self.count(), **cells}

    @cached_property
    def scores(self) -> Floats:
        return vectors.ordered_values(self.part["score"], "the scores")

    @cached_property
    def cases(self) -> Cases:
        weight, counts, groups = map(self.part.get, ("weight", "counts", "validation_group"))
        return Cases.of(len(self.scores), weight, counts, groups, self.settings.weight_kind)

    def interval(self, measured: Measured, scale: str = "logit") -> Figures:
        return {**measured.estimate(self.settings.level, scale)._asdict(), "note": measured.caution}

    def _gap(self) -> str | None:
        """Which values are missing. A row number within a segment would only mislead."""
        for role, column in self.part.items():
            absent = (column.fill_nan(None) if column.dtype.is_float() else column).null_count()
            if absent:
                named = vectors.describe(column, f"the {role} values")
                return f"{absent} of {named} are null or NaN; drop or fill those rows"
        return None


def _attempt(cells: Callable[[], Figures]) -> Figures:
    try:
        return cells()
    except InputError as error:
        return {"note": str(error)}


class BinarySegment(_Segment):
    def metrics(self) -> Iterable[str]:
        return ["auc", "gini", "ks", *(["local_auc"] if self.settings.top else [])]

    def cells(self, metric: str) -> Figures:
        if metric == "ks":
            return {"value": self._ranking.ks()}
        if metric == "local_auc":
            return self._area(self.settings.top or 1.0)
        if metric == "auc":
            return self._auc
        shifts = {"value": 1, "stderr": 0, "low": 1, "high": 1}
        return {k: 2 * cell - shifts[k] if k in shifts else cell for k, cell in self._auc.items()}

    @cached_property
    def _ranking(self) -> stats.Ranking:
        if self.part["label"].n_unique() == 1:
            raise InputError("the labels have only one class; two are needed")
        return _inputs.ranking(self.part["label"], self.scores, self.cases.weighty().amounts, None)

    @cached_property
    def _auc(self) -> Figures:
        return self._area(1.0)

    def _area(self, top: float) -> Figures:
        labels, ranking = self.part["label"].to_numpy(), self._ranking
        measure = partial(measure_auc, labels, self.scores, self.cases, top, ranking)
        return {"value": self._ranking.local_auc(top)} | _attempt(lambda: self.interval(measure()))


class GradedSegment(_Segment):
    def metrics(self) -> Iterable[str]:
        local = ["local_ranking_risk"] if self.settings.top else []
        return ["ranking_risk", "somers_d", "kendall_tau", *local]

    def cells(self, metric: str) -> Figures:
        if metric == "local_ranking_risk":
            return self.interval(self._sample.measure_risk(self.scores, self.settings.top or 1.0))
        measured = self._measured.get(metric)
        return self.interval(measured) if measured else {"note": EQUAL_SCORES}

    @cached_property
    def _sample(self) -> PairSample:
        part = self.part
        return PairSample.of(
            part["label"],
            part.get("weight"),
            self.settings.weight_kind,
            counts=part.get("counts"),
            validation_group=part.get("validation_group"),
        )

    @cached_property
    def _measured(self) -> dict[str, Measured]:
        return self._sample.measure(self.scores)


class QuerySegment(_Segment):
    def metrics(self) -> Iterable[str]:
        return self.settings.measures.named

    def count(self) -> None:
        """Which queries count depends on the measure."""

    def cells(self, metric: str) -> Figures:
        values = self._values[metric]
        count = int(self._queries.counted(values).sum())
        cells: Figures = {"value": self._queries.mean(values), "count": count}
        cells |= _attempt(partial(self._spread, metric))
        if left_out := len(values) - count:
            why = f"{left_out} of {len(values)} queries left out: nothing relevant, or no weight"
            cells["note"] = "; ".join(filter(None, [cells["note"], why]))
        return cells

    def _spread(self, metric: str) -> Figures:
        settings, measured = self.settings, self._queries.measure(metric, self._values[metric])
        # Weighted clicks can put a precision above 1.
        most = math.inf if settings.measures.is_count(metric) or measured.value > 1 else 1.0
        return self.interval(measured._replace(bounds=(0.0, most)), "wald")

    @cached_property
    def _queries(self) -> Queries:
        part, settings, docid = self.part, self.settings, self.part.get("docid")
        design = (part.get("counts"), part.get("validation_group"), settings.weight_kind)
        queries = Queries.of(
            part["label"], part["qid"], settings.measures, docid, part.get("weight"), None, *design
        ).logged(part.get("propensity"), settings.min_propensity, part.get("impressions"), docid)
        return queries.with_repeats_joined([self.scores], docid) if settings.seeks else queries

    @cached_property
    def _values(self) -> dict[str, Floats]:
        return self._queries.evaluate(self.scores)
