"""Rows as a card sees them: each one's bins, weight and outcome."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.intake.sampling import Roles, Sampling, record_of
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.card import Content
from stumprank._spec.model import Spec


@dataclass(frozen=True)
class Batch:
    """Rows of positive weight."""

    # For each term, each row's place in its table.
    slots: Sequence[NDArray[np.integer]]
    # The points that each row's offset stands for.
    offsets: NDArray[np.int64]
    weights: Floats
    is_bad: NDArray[np.bool_] | None


@dataclass(frozen=True)
class Labelled:
    """A table, with its outcomes if it has any, and its weights and counts."""

    data: pl.DataFrame | pl.LazyFrame
    label: Any
    masses: Roles

    def are_training_rows(self, content: Content) -> bool:
        """Whether each bin holds the rows, the weight and any bads that the card records."""
        if (tallies := self._tallies(content)) is None:
            return False
        now, then = tallies
        # A card on counts has counted cases, and not rows.
        first = int(bool(content.training and content.training.is_counted))
        if self.label is None:
            return bool(np.allclose(now[:, first], then[:, first], rtol=1e-12))
        return bool((np.abs(now - then) <= 1e-12 * then.sum(axis=0))[:, first:].all())

    def batches(self, content: Content) -> Iterator[Batch]:
        """In all its terms."""
        return batches(content, self.data, self.masses, self.label, every=True)

    def has_columns(self, names: Iterable[str | None]) -> bool:
        return {*names} <= {None, *self.data.collect_schema().names()}

    def _tallies(self, content: Content) -> tuple[Floats, Floats] | None:
        """Each bin's rows and its weights of goods and of bads: here, and as the card has them."""
        tables = [each.term.table for each in content.scored]
        if not self.has_columns(each.name for each in content.spec().columns):
            return None
        if any(table.positives is None for table in tables):
            return None
        found = [np.zeros((len(table.scores), 3)) for table in tables]
        for batch in batches(content, self.data, self.masses, self.label):
            sums = (
                None,
                batch.weights,
                batch.weights * (0 if batch.is_bad is None else batch.is_bad),
            )
            for tally, slots in zip(found, batch.slots, strict=True):
                tally += np.column_stack([np.bincount(slots, each, len(tally)) for each in sums])
        now, then = np.vstack(found), np.vstack([table.census for table in tables])
        for tally in (now, then) if self.label is not None else ():
            tally[:, 1] -= tally[:, 2]
            if (content.settings or {}).get("class_weight") is not None and tally.any(axis=0).all():
                tally[:, 1:] /= tally[:, 1:].sum(axis=0)
        return now, then


def batches(
    content: Content, data: Any, masses: Roles, label: Any = None, *, every: bool = False
) -> Iterator[Batch]:
    """In the scored terms, or `every` one. A LazyFrame is streamed.

    `label` is None, a vector or a column's name.
    """
    terms = content.terms if every else [each.term for each in content.scored]
    factors = [each for each in (masses.weight, masses.counts) if each is not None]
    spec = Spec(*Additive.of(0, terms), content.about)
    roles = [*factors, *([] if label is None else [label])]
    parts: Any
    if isinstance(data, pl.LazyFrame) and all(isinstance(each, str) for each in roles):
        names = dict.fromkeys([*(each.name for each in spec.columns), *roles])
        parts = frames.select(data, list(names)).collect_batches()
    else:
        parts = [frames.as_frame(data, content.inputs, "the card")]
    for frame in parts:
        weights = Sampling.read(frame, None, Roles(masses.weight, masses.counts)).masses
        kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        if not (frame.height if kept is None else len(kept)):
            continue
        columns = {column.name: column for column in spec.read(frame)}
        slots = [term.locate(columns, None) for term in terms]
        offsets = spec.offsets(list(columns.values()))
        rows = slice(None) if kept is None else kept
        labels = _complete(frame, label, "the labels", kept)
        yield Batch(
            [each[rows] for each in slots],
            offsets[rows].astype(np.int64),
            np.ones(frame.height) if weights is None else weights[rows],
            None if labels is None else bad_rows(content, labels),
        )


def _complete(
    frame: pl.DataFrame, given: Any, role: str, kept: NDArray[np.intp] | None
) -> pl.Series | None:
    if given is None:
        return None
    series = vectors.as_series(vector(frame, given), role)
    vectors.require_length(series, frame.height, role)
    series = series if kept is None else series[kept]
    vectors.require_complete(series, role, kept)
    return series


def bad_rows(content: Content, labels: pl.Series) -> NDArray[np.bool_]:
    if strange := [v for v in labels.unique().head(3) if v not in (content.good, content.bad)]:
        raise InputError(
            f"{vectors.describe(labels, 'the labels')} hold {strange[0]!r}, but the card's "
            f"outcomes are {content.good!r} and {content.bad!r}"
        )
    if labels.dtype == pl.Boolean or isinstance(content.bad, bool):
        return vectors.is_positive(labels.cast(pl.Int8), int(content.bad))
    return vectors.is_positive(labels, content.bad)


def as_fitted(content: Content, weight: Any, data: Any) -> Roles:
    """The weights and counts of `data`: `weight`, or else the columns that the fit used."""
    table = data if isinstance(data, pl.LazyFrame) else frames.as_frame(data)
    record = record_of(content.training, content.settings)
    masses = Roles.of(record, table.collect_schema().names(), weight, validation_group=False)
    if masses.cautions:
        warn(f"{'; '.join(masses.cautions)}; pass " + argument("sample_weight"))
    return masses
