"""A retrieval run against separate relevance judgments, as trec_eval scores it."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from stumprank._base.checks import choice
from stumprank._base.errors import InputError, warn
from stumprank.metrics._docs import documented
from stumprank.metrics._search.measures import Convention, Measures, Names
from stumprank.metrics._search.queries import Queries


@documented
def evaluate_run(
    run: Any,
    qrels: Any,
    measures: Names,
    *,
    missing: Literal["zero", "skip", "error"] = "zero",
    relevance_level: float | None = None,
    label_gain: Sequence[float] | None = None,
    convention: Convention = "trec_eval",
) -> pl.DataFrame:
    """A row for each query, in order of its id as text: `qid`, then a column for each measure.

    A retrieved document that was not judged is not relevant. A relevant one that was not retrieved
    counts in recall, average precision and the ideal DCG. If the two sides cover different queries,
    a warning reports both differences; queries without judgments are always left out.

    Args:
        run: A TREC run file, or a frame with `qid`, `docid` and `score`.
        qrels: A TREC qrels file, or a frame with `qid`, `docid` and `relevance`.
        missing: For a judged query that the run lacks, "zero" scores it as an empty list, like
            `trec_eval -c`, and "skip" leaves it out. "error" refuses any difference in coverage.

    Notes:
        The figures are those of trec_eval 9.0.8, but that it rounds scores to float32, and so can
        tie two that differ after the seventh digit. Negative grades gain nothing.

    Examples:
        >>> import stumprank as sr
        >>> run, qrels = {"q1": {"d1": 0.9, "d2": 0.4}}, {"q1": {"d2": 1}}
        >>> sr.metrics.evaluate_run(run, qrels, "mrr").rows()
        [('q1', 0.5)]
    """
    # The readers are slow to import, and the other measures do without them.
    from stumprank.io import _trec

    choice("missing", missing, ("zero", "skip", "error"))
    wanted = Measures.of(measures, convention, relevance_level, label_gain)
    retrieved = _trec.entries(_loaded(run, _trec.read_trec_run), "score", "the run")
    judged = _trec.entries(_loaded(qrels, _trec.read_qrels), "relevance", "the qrels")
    kept = _covered(retrieved["qid"].unique(), judged["qid"].unique(), missing)
    rows = (
        retrieved.join(
            judged, on=["qid", "docid"], how="full", coalesce=True, maintain_order="left_right"
        )
        .filter(pl.col("qid").is_in(kept.implode()))
        .sort("qid", maintain_order=True)
    )
    if not (rows["score"].is_not_null() & rows["relevance"].is_not_null()).any():
        warn("no document in the run is judged in the qrels; check that the ids are spelled alike")
    queries = Queries.of(
        rows["relevance"].fill_null(0), rows["qid"], wanted, rows["docid"], None, None
    )
    return queries.table(np.ascontiguousarray(rows["score"].fill_null(np.nan).to_numpy()))


def _loaded(source: Any, read: Callable[[Any], pl.DataFrame]) -> Any:
    return read(source) if isinstance(source, str | os.PathLike) else source


def _covered(run: pl.Series, judged: pl.Series, missing: str) -> pl.Series:
    """The queries to score."""
    unjudged, absent = _without(run, judged), _without(judged, run)
    if unjudged.is_empty() and absent.is_empty():
        return judged
    differences = (
        f"{_some(unjudged)} in the run but not in the qrels, and {_some(absent)} in the qrels but "
        "not in the run"
    )
    if len(absent) == len(judged):
        raise InputError(f"no query is shared: {differences}; check that the ids are spelled alike")
    if missing == "error":
        raise InputError(f"{differences}; to go on, pass missing='zero' or missing='skip'")
    fate = "score 0" if missing == "zero" else "are too"
    warn(f"{differences}; the former are left out and the latter {fate} (missing={missing!r})")
    return judged if missing == "zero" else _without(judged, absent)


def _without(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode())).sort()


def _some(ids: pl.Series) -> str:
    if ids.is_empty():
        return "no query is"
    shown = ", ".join(map(repr, ids.head(5))) + (", ..." if len(ids) > 5 else "")
    return f"1 query ({shown}) is" if len(ids) == 1 else f"{len(ids)} queries ({shown}) are"
