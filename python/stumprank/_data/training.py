"""The arguments of `fit`, checked and in the form that Rust reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base import limits
from stumprank._base.errors import InputError, warn
from stumprank._base.forks import require_polars_threads
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.categories import Labels
from stumprank._data.foreign import is_nameless_index
from stumprank._data.row_order import require_named
from stumprank._data.sparse import compressed, dense
from stumprank._data.types import FeatureType, are_codes, feature_type, physical
from stumprank._data.vectors import Floats, Label

# The arguments of `fit`, beside labels, weights and query ids, that have a value for each row.
OTHERS = {
    "validation_group": "the validation groups",
    "counts": "the counts",
    "offset": "the offsets",
    "position": "the positions",
    "propensity": "the propensities",
    "document": "the documents",
    "impressions": "the impressions",
}


@dataclass(frozen=True)
class Training:
    """Rows of positive weight only, with each query's rows together."""

    # The feature columns as Rust reads them, under their own names.
    columns: list[pl.Series]
    types: list[FeatureType]
    labels: pl.Series
    # Sampling weights times any counts.
    weights: Floats | None
    # Query q is the rows from offsets[q] to offsets[q + 1].
    offsets: NDArray[np.int64] | None
    # Whether the caller's table had column names.
    named: bool
    # The columns of numbers that came as categories.
    codes: Sequence[str] = ()
    # Those of `OTHERS` that were given.
    others: Mapping[str, pl.Series] = field(default_factory=dict)
    # The features and any offset, in the table's order.
    inputs: tuple[str, ...] = ()
    # The rest is what intake found. These are the features before it left any out.
    candidates: Sequence[str] = ()
    # By column: the labels that a model may store.
    storable: Mapping[str, Labels] = field(default_factory=dict)
    # The decimal mark of each column of amounts that came as text.
    decimals: Mapping[str, Literal[".", ","]] = field(default_factory=dict)
    # Whether even rows that are alike in everything are separate cases.
    is_independent: bool = False

    @classmethod
    def joining(cls, parts: Sequence["Training"]) -> "Training":
        """The rows of `parts` in turn, with the `others` that they all have."""
        first = parts[0]
        if len(parts) == 1:
            return first
        weights = [np.ones(part.rows) if part.weights is None else part.weights for part in parts]
        roles = [role for role in first.others if all(role in part.others for part in parts)]
        sizes = [np.diff(part.offsets) for part in parts if part.offsets is not None]
        return replace(
            first,
            columns=[_chained(each) for each in zip(*(p.columns for p in parts), strict=True)],
            labels=_chained([part.labels for part in parts]),
            weights=None if all(p.weights is None for p in parts) else np.concatenate(weights),
            offsets=np.cumsum(np.concatenate([[0], *sizes])) if sizes else None,
            others={role: _chained([part.others[role] for part in parts]) for role in roles},
        )

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def rows(self) -> int:
        return len(self.labels)

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of each row's features."""
        return _core.holdout.hash_rows(self.columns)

    def take(self, rows: NDArray[Any]) -> "Training":
        """The rows at these positions, with no queries."""
        weights = None if self.weights is None else self.weights[rows]
        others = {role: values[rows] for role, values in self.others.items()}
        return replace(
            self,
            columns=frames.take(self.columns, rows),
            labels=self.labels[rows],
            weights=weights,
            offsets=None,
            others=others,
        )

    def compressed(self, threads: int | None) -> "Training":
        """With sparse columns where they pay, so that each later reading costs less."""
        return replace(self, columns=compressed(self.columns, threads))

    def query_numbers(self) -> NDArray[np.intp] | None:
        if self.offsets is None:
            return None
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def score_offsets(self) -> Floats:
        return vectors.offset_values(self.others["offset"])

    def groups(self) -> NDArray[np.uint64]:
        """A hash of each row's validation group."""
        return self.ids("validation_group")

    def ids(self, role: str) -> NDArray[np.uint64]:
        """A hash of each row's value of one of `others`."""
        ids = self.others[role].alias("id")
        ids = ids.to_physical() if ids.dtype.is_temporal() else ids
        if ids.dtype.is_integer() and ids.dtype != pl.Int128:
            # A float would join neighbouring ids above 2**53.
            return ids.to_numpy().astype(np.uint64)
        return _core.holdout.hash_rows(
            [ids.cast(pl.Float64 if ids.dtype.is_float() else pl.String)]
        )

    def grades(self) -> Floats:
        """The labels of a ranker: any finite numbers."""
        grades = vectors.real_values(self.labels, "the labels")
        if not np.isfinite(grades).all():
            raise InputError(f"{vectors.describe(self.labels, 'the labels')} must be finite")
        return grades

    def require_pairs(self) -> None:
        """A ranking is judged only by rows of one query that have different labels."""
        grades, starts = self.grades(), np.array([0]) if self.offsets is None else self.offsets[:-1]
        if (np.maximum.reduceat(grades, starts) == np.minimum.reduceat(grades, starts)).all():
            raise InputError("no two rows of a query have different labels, so none can be ranked")


def _chained(parts: Sequence[pl.Series]) -> pl.Series:
    parts = [*map(dense, parts)]
    if any(part.dtype != parts[0].dtype for part in parts):
        are_numbers = all(p.dtype.is_numeric() or p.dtype in (pl.Boolean, pl.Null) for p in parts)
        parts = [part.cast(pl.Float64 if are_numbers else pl.String) for part in parts]
    return pl.concat(parts)


@dataclass(frozen=True)
class Classes:
    """A classifier's two labels in sorted order, and the one that scores point to."""

    both: tuple[Label, Label]
    positive: Label

    @classmethod
    def of(cls, labels: pl.Series, positive: Any, *, required: bool = False) -> "Classes":
        both = vectors.two_classes(labels)
        return cls(both, vectors.resolve_positive(both, positive, required=required))

    @property
    def oriented(self) -> tuple[Label, Label]:
        """The negative label, then the positive one."""
        return self.both if self.positive == self.both[1] else (self.both[1], self.both[0])

    def require_in_validation(self, labels: pl.Series) -> None:
        if strange := set(vectors.plain_labels(labels)) - set(self.both):
            raise InputError(
                f"the validation rows have the label {strange.pop()!r}, but the training rows "
                f"only {self.both}"
            )

    def signs(self, labels: pl.Series) -> Floats:
        """+1 for the positive label and −1 for the other."""
        return (vectors.is_positive(labels, self.positive).view(np.int8) * 2 - 1).astype(np.float64)


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    qid: Any = None,
    others: Mapping[str, Any] | None = None,
) -> Training:
    """Each argument but `X`, and each of `others`, is a vector or names a column of `X`."""
    training = read_batch(X, y, sample_weight, qid, others)
    if training.rows == 0:
        require_rows(weighted=training.weights is not None)
    if training.weights is not None and training.weights.max() < 1 / limits.WEIGHT:
        raise _weight_refusal("small")
    return training


def _weight_refusal(fault: str) -> InputError:
    return InputError(
        f"the weights are too {fault}: the largest must lie within the limits of "
        f"{1 / limits.WEIGHT:g} and {limits.WEIGHT:g}; multiply them all by a constant"
    )


def require_rows(*, weighted: bool) -> None:
    raise InputError("there are no rows to fit" + (", or all weights are zero" if weighted else ""))


def read_batch(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    qid: Any = None,
    others: Mapping[str, Any] | None = None,
) -> Training:
    """As `read_training`, but it may have no rows."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    require_polars_threads("a fit")
    others = given_others(others, y)
    require_named(X, y, sample_weight, qid, *others.values())
    frame = frames.as_table(X)
    names = set(feature_names(frame.columns, y, sample_weight, qid, *others.values()))
    y, sample_weight, qid = (vector(frame, each) for each in (y, sample_weight, qid))
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        # scikit-learn is slow to import.
        from sklearn.exceptions import DataConversionWarning

        warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
    labels = vectors.as_series(y, "the labels")
    vectors.require_length(labels, frame.height, "the labels")
    weights = vectors.weight_values(sample_weight, frame.height)
    if weights is not None and weights.max(initial=0) > limits.WEIGHT:
        raise _weight_refusal("large")

    pairs = zip(frame.columns, frame.get_columns(), strict=True)
    given = [(name, column, column.dtype) for name, column in pairs if name in names]
    types = [feature_type(name, dtype) for name, _, dtype in given]
    columns = [physical(each[1], kind) for each, kind in zip(given, types, strict=True)]
    codes = [name for name, _, dtype in given if are_codes(dtype)]
    training = Training(columns, types, labels, weights, None, frames.has_names(X), codes)
    read = {
        role: vectors.as_series(vector(frame, each), OTHERS[role]) for role, each in others.items()
    }
    inputs = tuple(name for name in frame.columns if name in names or name == others.get("offset"))
    training = replace(training, others=read, inputs=inputs, candidates=[each[0] for each in given])
    for role, values in read.items():
        vectors.require_length(values, frame.height, OTHERS[role])
    if "counts" in read:
        counts = _count_values(read["counts"])
        weights = counts if weights is None else weights * counts
        training = replace(training, weights=weights)
    queries = None if qid is None else vectors.as_series(qid, "the query ids")
    if queries is not None:
        vectors.require_length(queries, frame.height, "the query ids")
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    if kept is not None:
        training, queries = training.take(kept), None if queries is None else queries[kept]
    vectors.require_complete(training.labels, "the labels", kept)
    for role, values in training.others.items():
        vectors.require_complete(values, OTHERS[role], kept)
    if queries is None:
        return training
    vectors.require_complete(queries, "the query ids", kept)
    order, offsets = vectors.group_queries(queries, training.rows)
    return replace(training if order is None else training.take(order), offsets=offsets)


def _count_values(given: pl.Series) -> Floats:
    counts = vectors.real_values(given, "the counts")
    if (unfit := ~((counts >= 0) & (counts <= 2.0**53) & (counts == np.floor(counts)))).any():
        row = int(unfit.argmax())
        raise InputError(
            f"{vectors.describe(given, 'the counts')} must be whole numbers from 0 up, but row "
            f"{row} has {counts[row]:g}; other weights go in " + argument("sample_weight")
        )
    return counts


def given_others(others: Mapping[str, Any] | None, y: Any) -> dict[str, Any]:
    """Without those that are None, or False for "there are none"."""
    given = {
        k: each for k, each in (others or {}).items() if each is not None and each is not False
    }
    if flagged := [role for role, each in given.items() if each is True]:
        raise InputError(f"{flagged[0]} must be a column's name, a vector or False, not True")
    if not isinstance(given.get("offset", ""), str):
        raise InputError(
            "offset must be a column's name, so that the model can ask for it in scoring"
        )
    for role, each in given.items():
        if isinstance(each, str) and isinstance(y, str) and each == y:
            raise InputError(f"column {y!r} is both the label and {role}")
    return given


def vector(frame: frames.Table, given: Any) -> Any:
    return frames.column(frame, given) if isinstance(given, str) else given


def feature_names(columns: Sequence[str], *vectors: Any) -> list[str]:
    """The columns that none of `vectors` names."""
    taken = [vector for vector in vectors if isinstance(vector, str)]
    frames.positions(columns, taken)
    names = [name for name in columns if name not in taken and not is_nameless_index(name)]
    if not names:
        raise InputError("X has no feature columns")
    frames.require_width(len(names))
    return names
