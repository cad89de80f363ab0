"""A count over all rows: the independent cases, and those that carry each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base import limits
from stumprank._data.categories import Labels, labels_at
from stumprank._data.training import Training

# Beyond this many labels in a column, the rarest are forgotten between batches.
_MOST_LABELS = 16 * limits.LABELS


@dataclass(frozen=True)
class Tally:
    """Of one column in some rows."""

    labels: Labels
    # Whether each is known to have enough cases.
    proven: NDArray[np.bool_]
    # Each distinct `case` of every other `label`. None where rows are cases.
    witnesses: pl.DataFrame | None = None

    @classmethod
    def joining(cls, parts: Sequence["Tally"], least: int) -> "Tally":
        if not (parts := [part for part in parts if part.labels.values] or parts[:1])[1:]:
            return parts[0]
        tables = (
            pl.DataFrame({"label": p.labels.values, "rows": p.labels.rows, "proven": p.proven})
            for p in parts
        )
        counts = pl.concat(tables).group_by("label").agg(pl.sum("rows"), pl.col("proven").any())
        if counts.height > _MOST_LABELS:
            counts = counts.top_k(_MOST_LABELS // 2, by=["rows", "label"])
        proven, witnesses = counts["rows"] >= least, None
        if found := [part.witnesses for part in parts if part.witnesses is not None]:
            witnesses = pl.concat(found).unique()
            enough = witnesses.filter(pl.len().over("label") >= least)["label"]
            proven = counts["proven"] | counts["label"].is_in(enough.implode())
            witnesses = witnesses.join(counts.filter(~proven), on="label", how="semi")
        labels = Labels(counts["label"].to_list(), counts["rows"].to_numpy())
        return cls(labels, proven.to_numpy(), witnesses)

    @property
    def storable(self) -> Labels:
        return self.labels.where(self.proven)


@dataclass(frozen=True)
class Census:
    rows: int
    # The sum of any counts.
    counted: float
    # The distinct ids of cases, unless each row is one.
    cases: NDArray[np.uint64] | None
    tallies: Mapping[str, Tally]

    @classmethod
    def joining(cls, parts: Sequence["Census"], least: int) -> "Census":
        if len(parts) == 1:
            return parts[0]
        cases = [part.cases for part in parts if part.cases is not None]
        return cls(
            sum(part.rows for part in parts),
            sum(part.counted for part in parts),
            _distinct(np.concatenate(cases)) if cases else None,
            {
                name: Tally.joining([part.tallies[name] for part in parts], least)
                for name in parts[0].tallies
            },
        )


@dataclass(frozen=True)
class Counter:
    """Takes the census of a batch."""

    # The columns of labels.
    names: Sequence[str]
    least: int
    # Rows that agree in these are one case, where nothing else tells.
    identity: Sequence[str]
    threads: int | None

    def of(
        self, rows: Training, counted: float, cases: NDArray[np.uint64] | None, *, is_all: bool
    ) -> Census:
        """`cases` has each row's, where rows are known to share them."""
        named = dict(zip(rows.names, rows.columns, strict=True))
        own, identity = ([named[name] for name in each] for each in (self.names, self.identity))
        found = _core.intake.tally_labels(own, cases, identity, self.least, is_all, self.threads)
        tallies = {}
        for column, (firsts, counts, proven, doubtful, witnesses) in zip(own, found, strict=True):
            values, seen = labels_at(column, firsts), None
            is_label = np.array([each is not None for each in values], bool)
            if not is_all and (cases is not None or identity):
                seen = pl.DataFrame({"label": pl.Series(values)[doubtful], "case": witnesses})
            labels = Labels(values, counts.astype(np.int64)).where(is_label)
            tallies[column.name] = Tally(labels, proven[is_label], seen)
        return Census(rows.rows, counted, None if cases is None else _distinct(cases), tallies)


def _distinct(ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return pl.Series(ids).unique().to_numpy()
