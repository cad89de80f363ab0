"""Which rows are one source of evidence, and the user's own held-out rows."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument, within
from stumprank._data import frames
from stumprank._data.feature import Feature
from stumprank._data.streaming import Survey
from stumprank._data.training import Training, read_training
from stumprank._data.types import physical
from stumprank._data.vectors import Floats, are_numbers, dot

_FEWEST_GROUPS = 10
# A design effect under this is the noise of its estimate.
_LEAST_DESIGN_EFFECT = 1.1


@dataclass(frozen=True)
class FoldRows:
    """Rows as Rust reads them to deal them into folds."""

    columns: Sequence[pl.Series]
    groups: NDArray[np.uint64] | None
    queries: list[int] | None
    residuals: Floats


@dataclass(frozen=True)
class Holdout:
    """How rows go to folds. The default makes one fold of them all, which is never trained on."""

    seed: int | None = None
    # Rows with the same bins are copies, but for these patterns. None if all match by chance.
    common: Sequence[int] | None = None

    @classmethod
    def of(
        cls, survey: Survey, features: Sequence[Feature], seed: int, threads: int | None
    ) -> "Holdout":
        sample = survey.glance
        groups = survey.sample.others.get("validation_group")
        if groups is not None and (count := groups.n_unique()) < _FEWEST_GROUPS:
            warn(
                f"validation_group has only {count} values, which is too little evidence to fit "
                "much; it should name a customer, a loan or a query. To judge on a period or a "
                "region, pass its rows as " + argument("validation")
            )
        if sample.is_independent:
            return cls(seed)
        # Only whether labels are equal, and which is usual, bears on it.
        labels = sample.labels.alias("label")
        numbers = labels if are_numbers(labels) else labels.cast(pl.String).rank("dense")
        ranks = np.ascontiguousarray(numbers.cast(pl.Float64).to_numpy())
        share, has_queries = sample.rows / survey.rows, survey.has_queries
        common = _core.holdout.survey(features, sample.columns, ranks, share, has_queries, threads)
        return cls(seed, common)

    def folds(
        self,
        rows: Training,
        features: Sequence[Feature],
        parts: int,
        residuals: Floats,
        threads: int | None,
    ) -> tuple[NDArray[np.uint8], float]:
        """Each row's fold among `parts`, and the design effect: about the copies of a row."""
        groups = rows.groups() if "validation_group" in rows.others else None
        queries = None if rows.offsets is None else rows.offsets.tolist()
        cases = FoldRows(rows.columns, groups, queries, residuals)
        folds, variance = _core.holdout.folds(features, cases, self, parts, threads)
        independent = dot(residuals, residuals)
        return folds, variance / independent if variance > _LEAST_DESIGN_EFFECT * independent else 1


def in_validation() -> AbstractContextManager[None]:
    """Says that a fault lies in the user's held-out rows."""
    return within("the validation rows")


def read_validation(
    given: Any, training: Training, y: Any, sample_weight: Any, qid: Any, others: Mapping[str, Any]
) -> Training:
    """`given` as rows like `training`'s. The rest are the arguments of the fit."""
    X, *own = given if isinstance(given, tuple) and given else (given,)
    if isinstance(given, list) or len(own) > (1 if qid is None else 2):
        raise InputError("validation must be a table, (X, y) or, for a ranker, (X, y, qid)")
    labels, queries = (*own, *(y, qid)[len(own) :])
    if not (own or isinstance(y, str)):
        raise InputError("y is no column's name, so give the held-out rows as validation=(X, y)")
    if len(own) < 2 and not isinstance(qid, str | None):
        raise InputError("qid is no column's name, so give validation=(X, y, qid)")
    with in_validation():
        frame = frames.as_table(X, training.inputs, "the fit")
        weight = sample_weight if isinstance(sample_weight, str) else None
        weight = weight if weight in frame.columns else None
        needed = {k: v for k, v in others.items() if v is not None and k != "validation_group"}
        if not (isinstance(needed.get("counts"), str) and needed["counts"] in frame.columns):
            needed.pop("counts", None)
        if unnamed := [role for role, each in needed.items() if not isinstance(each, str)]:
            raise InputError(
                f"give {unnamed[0]} as a column's name, so that these rows have it too"
            )
        named = [
            each for each in (labels, weight, queries, *needed.values()) if isinstance(each, str)
        ]
        wanted = list(dict.fromkeys([*training.names, *named]))
        every = frame.get_columns()
        columns = [every[at] for at in frames.positions(frame.columns, wanted)]
        # The features may have any type that scoring would take.
        marks = map(training.decimals.get, training.names)
        columns[: len(training.types)] = map(physical, columns, training.types, marks)
        rows = read_training(frames.table_of(columns), labels, weight, queries, needed)
    # True and False stand for 1 and 0, as they do in training.
    is_coded = rows.labels.dtype == pl.Boolean and training.labels.dtype.is_numeric()
    outcomes = rows.labels.cast(pl.Int8) if is_coded else rows.labels
    others = {role: each for role, each in rows.others.items() if role != "counts"}
    return replace(rows, types=training.types, labels=outcomes, others=others)
