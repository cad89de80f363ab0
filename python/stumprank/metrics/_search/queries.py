"""Rows grouped into queries, and means over queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._core import stats
from stumprank._data import vectors
from stumprank._data.impressions import impression_values
from stumprank._data.repeats import Hashes, mixed, queries_of_lists
from stumprank._data.vectors import Floats
from stumprank.metrics import _inputs
from stumprank.metrics._cases import FEW_GROUPS, Cases
from stumprank.metrics._credit.means import Linearised
from stumprank.metrics._intervals import Measured
from stumprank.metrics._search.clicks import SUMMED, Clicks, SummedClicks
from stumprank.metrics._search.measures import Measures

# A design effect under this is the noise of its estimate.
_LEAST_DESIGN_EFFECT = 1.1
# A query with this share of the visits pulls the mean to itself, which hides its design effect.
_POPULAR = 0.1


@dataclass(frozen=True)
class Queries:
    """Graded rows, brought together by query. Queries come in order of first appearance."""

    ids: pl.Series
    grades: Floats
    order: NDArray[np.int64] | None
    offsets: NDArray[np.int64]
    # A row for each query.
    cases: Cases
    measures: Measures
    by_docid: bool
    clicks: Clicks | None = None
    # The same cases in groups, if a few lists are alike, as those of kindred queries also are.
    kindred: Cases | None = None

    @classmethod
    def of(
        cls,
        y: Any,
        qid: Any,
        measures: Measures,
        docid: Any,
        weight: Any,
        positive: Any,
        counts: Any = None,
        validation_group: Any = None,
        weight_kind: str = "sampling",
    ) -> "Queries":
        grades = _inputs.graded_labels(y, positive)
        _check_grades(grades, measures)
        ids = vectors.as_series(qid, "the query ids")
        order, offsets = vectors.group_queries(ids, len(grades))
        by_docid = docid is not None and measures.convention == "trec_eval"
        if by_docid:
            order = _by_docid(docid, order, offsets)
        rows = Cases.of(len(grades), weight, counts, validation_group, weight_kind)
        if rows.groups is None and validation_group is not None and validation_group is not False:
            rows = replace(rows, groups=np.arange(rows.rows))
        if order is not None:
            grades, rows = grades[order], rows.where(order)
        ids = ids.gather(offsets[:-1] if order is None else order[offsets[:-1]]).alias("qid")
        _require_whole_queries(rows, offsets, ids)
        return cls(ids, grades, order, offsets, rows.where(offsets[:-1]), measures, by_docid)

    @property
    def weights(self) -> Floats:
        """What each query stands for, in the caller's units."""
        return np.ones(len(self.ids)) if self.cases.amounts is None else self.cases.amounts

    def logged(
        self, propensity: Any, least: float, impressions: Any = None, docid: Any = None
    ) -> "Queries":
        """The same queries as a log of clicks, if there are propensities or impressions."""
        if propensity is None and impressions is None:
            return self
        self.measures.require_sums()
        chances = np.ones(len(self.grades))
        if propensity is not None:
            chances = self._arranged(vectors.propensity_values(propensity, len(chances), least))
        if impressions is not None:
            return self._summed(chances, impressions, docid)
        if docid is not None and self.grades.max() > 1 and self._mostly_recur(docid):
            raise InputError("most documents recur within their qid, as in no visit; " + SUMMED)
        weights, rules = self.cases.weighty().masses, self.measures
        clicks = Clicks(
            self.grades, chances, self.offsets, weights, rules.relevance_level, rules.label_gain
        )
        return replace(self, clicks=clicks)

    def _summed(self, chances: Floats, impressions: Any, docid: Any) -> "Queries":
        if self.measures.label_gain is not None or self.measures.relevance_level is not None:
            raise InputError(
                "with impressions a label is a number of clicks, so leave out label_gain and "
                "relevance_level"
            )
        if docid is None:
            raise InputError(
                "a summed log has a document's row for each of its positions, so impressions needs "
                + argument("docid")
            )
        given = vectors.as_series(impressions, "the impressions")
        vectors.require_length(given, len(chances), "the impressions")
        shown = impression_values(given if self.order is None else given[self.order], self.grades)
        each = self.cases.weighty().each
        clicks = SummedClicks.of(
            self.grades / chances, shown, self._documents(docid), self.offsets, each
        )
        # A query's visits are one source of evidence, so their number is a weight and no count.
        cases = replace(self.cases, weights=clicks.weights)
        return replace(self, cases=cases, clicks=replace(clicks, weights=cases.weighty().masses))

    def _documents(self, docid: Any) -> NDArray[np.intp]:
        numbers = _document_ids(docid, len(self.grades)).rank("dense").to_numpy().astype(np.intp)
        return numbers if self.order is None else numbers[self.order]

    def _mostly_recur(self, docid: Any) -> bool:
        query = np.repeat(np.arange(len(self.ids)), np.diff(self.offsets))
        pairs = pl.DataFrame({"query": query, "document": self._documents(docid)})
        return bool(pairs.is_duplicated().sum() > pairs.height / 2)

    def with_repeats_joined(self, scores: Sequence[Floats], docid: Any) -> "Queries":
        """With a group for each query that several visits repeat, unless the cases are known.

        A document is known by its scores, by one of them if the other drifts, or by its id.
        """
        is_known = self.cases.groups is not None or self.cases.counts is not None
        if is_known or isinstance(self.clicks, SummedClicks):
            return self
        keys: list[Hashes] = [mixed(self._arranged(each) + 0.0) for each in scores]
        keys += [mixed(keys[0]) + keys[1]] if len(keys) > 1 else []
        if docid is not None:
            keys.append(mixed(self._documents(docid).astype(np.float64)))
        groups = min((queries_of_lists(each, self.offsets) for each in keys), key=np.max)
        joined, found = replace(self.cases, groups=groups), groups.max() + 1
        if 2 * found <= len(groups) or np.bincount(groups).max() > _POPULAR * len(groups) + 1:
            return replace(self, cases=joined)
        return replace(self, kindred=joined) if found < len(groups) else self

    def _arranged(self, values: Floats) -> Floats:
        return values if self.order is None else values[self.order]

    def evaluate(self, scores: Floats) -> dict[str, Floats]:
        """Each measure for each query; NaN where the convention leaves the query out."""
        scores = self._arranged(scores)
        if self.clicks:
            named = self.measures.named.items()
            return {name: self.clicks.values(*measure, scores) for name, measure in named}
        found = self._measured(self.grades, scores)
        if self.measures.label_gain is not None:
            gained = self._measured(self.measures.for_ndcg(self.grades), scores)
            found |= {name: gained[name] for name in found if self.measures.uses_gains(name)}
        return found

    def _measured(self, grades: Floats, scores: Floats) -> dict[str, Floats]:
        values = stats.query_measures(
            grades,
            scores,
            self.offsets.astype(np.uintp),
            list(self.measures.named.values()),
            self.measures.convention,
            self.measures.relevance_level,
            self.by_docid,
        )
        return dict(zip(self.measures.named, values.reshape(len(self.ids), -1).T, strict=True))

    def table(self, scores: Floats) -> pl.DataFrame:
        columns = [
            pl.Series(name, values, nan_to_null=True).cast(
                pl.Int64 if self.measures.is_count(name) else pl.Float64
            )
            for name, values in self.evaluate(scores).items()
        ]
        return pl.DataFrame([self.ids, *columns])

    def counted(self, values: Floats) -> _inputs.Mask:
        """The queries that enter a mean of `values`."""
        return ~np.isnan(values) & (self.weights > 0)

    def mean(self, values: Floats) -> float:
        kept, cases = self._kept(values)
        return float(np.average(kept, weights=cases.masses))

    def measure(self, name: str, values: Floats) -> Measured:
        """The mean of a measure's values, or of the differences between two scores' values."""
        counted = self.counted(values)
        shares = self.clicks.shares(*self.measures.named[name])[counted] if self.clicks else 1.0
        plain = measure_mean(*self._kept(values), shares)
        if self.kindred is None or (cases := self.kindred.where(counted)).effective() < 2:
            return plain
        joined = measure_mean(values[counted], cases, shares)
        return joined if joined.stderr**2 > _LEAST_DESIGN_EFFECT * plain.stderr**2 else plain

    def _kept(self, values: Floats) -> tuple[Floats, Cases]:
        counted = self.counted(values)
        if not counted.any():
            raise InputError(
                "no query of non-zero weight has a relevant row, so there is nothing to average; "
                "check the labels and relevance_level"
            )
        return values[counted], self.cases.where(counted)


def measure_mean(
    values: Floats, cases: Cases | None = None, shares: Floats | float = 1.0
) -> Measured:
    """A mean over queries, with the standard error and degrees of freedom of a t-test.

    If the values have a common denominator, `shares` are each query's part in it, with a mean of 1.
    """
    cases = cases or Cases(len(values))
    count, units = cases.effective(), "queries" if cases.groups is None else cases.noun
    if count < 1 + 1e-9:
        raise InputError(f"a standard error needs at least two {units} that count")
    masses = cases.masses / cases.masses.sum()
    mean = vectors.dot(masses, values)
    measured = Linearised(mean, masses * (values - mean * shares), cases).measured
    doubt = f"it rests on only {count:.0f} {units}" if round(count) <= FEW_GROUPS else None
    return measured._replace(doubt=doubt)


def _check_grades(grades: Floats, measures: Measures) -> None:
    if np.isinf(grades).any():
        raise InputError("the labels hold an infinite grade; replace it with a finite one")
    uses_gains = any(map(measures.uses_gains, measures.named))
    # TREC's judgments mark junk and unjudged documents with negative grades, which gain nothing.
    if uses_gains and measures.convention != "trec_eval" and grades.min() < 0:
        raise InputError(
            f"NDCG needs grades of zero or more, but the labels go down to {grades.min():g}; clip "
            "or shift them, or use ranking_risk, which takes any labels"
        )


def _by_docid(
    docid: Any, order: NDArray[np.int64] | None, offsets: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The order with each query's rows by descending id, compared as text like trec_eval."""
    ids = _document_ids(docid, int(offsets[-1]))
    rows = np.arange(len(ids)) if order is None else order
    query = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    frame = pl.DataFrame({"row": rows, "query": query, "docid": ids.cast(pl.String).gather(rows)})
    return frame.sort("query", "docid", descending=[False, True], maintain_order=True)[
        "row"
    ].to_numpy()


def _document_ids(docid: Any, rows: int) -> pl.Series:
    ids = vectors.as_series(docid, "the document ids")
    vectors.require_length(ids, rows, "the document ids")
    vectors.require_complete(ids, "the document ids")
    return ids


def _require_whole_queries(rows: Cases, offsets: NDArray[np.int64], ids: pl.Series) -> None:
    remedy = "retrieval measures weigh whole queries, so give all of a query's rows the same"
    faults: list[tuple[NDArray[Any] | None, str]] = [
        (rows.weights, f"the weights vary within query {{}}; {remedy} weight"),
        (rows.counts, f"the counts vary within query {{}}; {remedy} count"),
        (rows.groups, "validation_group varies within query {}; it joins whole queries"),
    ]
    for values, fault in faults:
        if values is not None:
            least, most = (end.reduceat(values, offsets[:-1]) for end in (np.minimum, np.maximum))
            if (least != most).any():
                raise InputError(fault.format(repr(ids[int((least != most).argmax())])))
