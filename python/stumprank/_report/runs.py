"""A sample's rows by query. In a log, a query has many visits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core, metrics
from stumprank._base.errors import InputError
from stumprank._data import vectors
from stumprank._data.training import vector
from stumprank._report.sample import Sample
from stumprank._report.scoreboard import Marks
from stumprank.metrics._cases import FEW_GROUPS
from stumprank.metrics._search.measures import Measures
from stumprank.metrics._search.queries import Queries

LEADING = "ndcg@10"
_RAW_CLICKS = (
    "these visits have no propensity=, so if the labels are clicks they favour the live ranker"
)


@dataclass(frozen=True)
class Run:
    sample: Sample

    @cached_property
    def frame(self) -> pl.DataFrame:
        sample, sampling = self.sample, self.sample.rows.sampling
        columns: dict[str, Any] = {"label": sample.targets, "own": sample.rows.risk}
        columns |= {"rival": sample.challenger, **sampling.arguments}
        for name in ("qid", "docid", "propensity"):
            if sample.given[name] is not None:
                columns[name] = vectors.as_series(sample.column(name), f"the {name} values")
                vectors.require_length(columns[name], len(sample.targets), f"the {name} values")
                vectors.require_complete(columns[name], f"the {name} values")
        return pl.DataFrame({name: each for name, each in columns.items() if each is not None})

    @property
    def scores(self) -> list[str]:
        return ["own"] if self.sample.challenger is None else ["own", "rival"]

    @property
    def label_gain(self) -> tuple[float, ...] | None:
        return self.sample.subject.spec.about.label_gain

    @cached_property
    def _lists(self) -> Queries:
        """With a group for each query that visits repeat, if the rows show any."""
        frame, measures = self.frame, Measures.of(LEADING, "default", None, self.label_gain)
        weight, counts, propensity, docid = (
            frame.get_column(name, default=None)
            for name in ("weight", "counts", "propensity", "docid")
        )
        lists = Queries.of(frame["label"], frame["qid"], measures, None, weight, None, counts)
        lists = lists.logged(propensity, vectors.MIN_PROPENSITY)
        if self.sample.given["validation_group"] is False:
            return lists
        return lists.with_repeats_joined([frame[name].to_numpy() for name in self.scores], docid)

    @cached_property
    def visits(self) -> pl.DataFrame:
        """Each `qid`, with its `query`: its validation group, or the first visit that is alike."""
        lists = self._lists
        visits, found = pl.DataFrame({"qid": lists.ids}), lists.cases.groups
        if "validation_group" in self.frame.columns and (lists.clicks or found is not None):
            rows = self.sample.rows
            names = vector(rows.frame, rows.sampling.roles.validation_group)
            named = self.frame.select("qid", query=vectors.as_series(names, "the groups"))
            return named.unique("qid", keep="first", maintain_order=True)
        if found is None and lists.clicks and lists.kindred:
            found = lists.kindred.groups
        if found is None:
            return visits.with_columns(query="qid")
        return visits.with_columns(query=lists.ids.gather(np.unique(found, True)[1][found]))

    def require_visits(self) -> None:
        """Numbers of clicks would be read as grades, and a document would fill several ranks."""
        if "propensity" not in self.frame.columns or np.isin(self.sample.targets, (0, 1)).all():
            return
        features = self.sample.subject.spec.read(self.sample.rows.frame)
        shown = self.frame.select("qid", document=_core.holdout.hash_rows(features))
        if "docid" in self.frame.columns:
            shown = self.frame["qid", "docid"]
        if self.label_gain is None and shown.is_duplicated().sum() > shown.height / 2:
            raise InputError(
                "most documents recur within their qid, as in a summed log; a report needs a row "
                "for each time that a document was shown, with the visit as qid"
            )

    @property
    def is_log(self) -> bool:
        return self._lists.clicks is not None or self.visits["query"].is_duplicated().any()

    @property
    def description(self) -> str:
        queries = self.visits["query"].n_unique()
        visits = f"{self.visits.height:,} visits to " * (queries < self.visits.height)
        return (
            f"{self.frame.height:,} rows in {visits}{queries:,} quer{'ies' if queries > 1 else 'y'}"
        )

    @cached_property
    def queries(self) -> pl.DataFrame:
        """The leading measure under each score, for the queries that count.

        A query's clicks are set against the best order of those same clicks, so 1 is still perfect.
        """
        lists = self._lists
        parts = {name: lists.evaluate(self.frame[name].to_numpy())[LEADING] for name in self.scores}
        best = lists.clicks.shares(*lists.measures.named[LEADING]) if lists.clicks else 1.0
        weights = lists.cases.masses * lists.counted(parts["own"])
        sums = self.visits.with_columns(
            best=weights * best, **{name: weights * np.nan_to_num(v) for name, v in parts.items()}
        )
        found = sums.group_by("query", maintain_order=True).agg(pl.sum("best", *parts))
        found = found.filter(pl.col("best") > 0).with_columns(pl.col(self.scores) / pl.col("best"))
        return found.with_columns(gain=pl.col("own") - (pl.col("rival") if "rival" in parts else 0))

    def marks(self, frame: pl.DataFrame, measures: Mapping[str, str]) -> Marks:
        """`frame` has some of the rows of `self.frame`."""
        marks, names = Marks(), ("weight", "counts", "propensity", "validation_group")
        options: dict[str, Any] = {name: frame[name] for name in names if name in frame.columns}
        options["label_gain"] = self.label_gain
        if self.sample.given["validation_group"] is False:
            options["validation_group"] = False
        elif "validation_group" not in options and self.visits["query"].is_duplicated().any():
            options["validation_group"] = self.query_of(frame)
        for name, found in zip(self.scores, (marks.own, marks.rival), strict=False):
            summary = metrics.summary(
                frame, "label", name, qid="qid", measures=list(measures), **options
            )
            found |= marks.read(summary, measures)
        if self.is_log:
            marks.cautions = [
                each.replace(" queries left", " visits left") for each in marks.cautions
            ]
            marks.cautions += [_RAW_CLICKS] * (self._lists.clicks is None)
        # Fewer queries give a test that cannot be trusted, and the cautions say so.
        is_enough = min(summary["count"][0] or 0, self.query_of(frame).n_unique()) > FEW_GROUPS
        if marks.rival and is_enough and summary["stderr"][0] is not None:
            y, own, rival, qid = frame["label", "own", "rival", "qid"]
            for key, name in measures.items():
                marks.tests[name] = metrics.compare_queries(y, own, rival, qid, key, **options)
        return marks

    def query_of(self, frame: pl.DataFrame) -> pl.Series:
        return frame.select("qid").join(self.visits, "qid", "left", maintain_order="left")["query"]
