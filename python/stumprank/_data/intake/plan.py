"""The decisions of intake, and how they turn a batch of the frame into training rows."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.amounts import read_amounts
from stumprank._data.categories import Labels
from stumprank._data.intake import weights
from stumprank._data.intake.groups import Groups, Ids
from stumprank._data.intake.record import Record
from stumprank._data.training import Training
from stumprank._data.vectors import Floats


@dataclass(frozen=True)
class Intake:
    record: Record = field(default_factory=Record)
    # Each column that is no feature, with the reason.
    dropped: Mapping[str, str] = field(default_factory=dict)
    # Those that were never candidates, and are no inputs either.
    ignored: Sequence[str] = ()
    decimals: Mapping[str, Literal[".", ","]] = field(default_factory=dict)
    storable: Mapping[str, Labels] = field(default_factory=dict)
    groups: Groups | None = None
    # Folds find these for themselves, so they only count cases.
    copies: Groups | None = None
    hefts: Sequence[weights.Heft] = ()
    # The cases that a written-out row stands for, if rows are counted.
    cases_a_row: float = 1.0

    def parsed(self, rows: Training) -> Training:
        """With amounts as numbers."""
        if not self.decimals:
            return rows
        columns, types = list(rows.columns), list(rows.types)
        for at, column in enumerate(columns):
            if (mark := self.decimals.get(column.name)) and types[at] == "text":
                columns[at], types[at] = read_amounts(column, mark), "number"
        return replace(rows, columns=columns, types=types, decimals=self.decimals)

    def counts(self, rows: Training) -> Floats | None:
        if not self.record.is_counted:
            return None
        given = rows.others.get("counts")
        return rows.weights if given is None else given.cast(pl.Float64).to_numpy()

    def apply(self, rows: Training, first_row: int = 0) -> Training:
        """`first_row` is the batch's place among all rows."""
        rows = self.parsed(rows)
        for heft in self.hefts:
            heft.require_light(rows, self.record.sample_weight)
        if self.groups is not None:
            ids = pl.Series(self.groups.ids(rows.columns, first_row))
            rows = replace(rows, others={**rows.others, "validation_group": ids})
        rows = self.narrowed(rows)
        counts = self.counts(rows)
        return rows if counts is None else weights.written_out(rows, counts, self.cases_a_row)

    def narrowed(self, rows: Training) -> Training:
        """Without the columns that are no features. It may be applied again."""
        gone = {*self.dropped, *self.ignored}
        places = [at for at, name in enumerate(rows.names) if name not in gone]
        return replace(
            rows,
            columns=[rows.columns[at] for at in places],
            types=[rows.types[at] for at in places],
            inputs=tuple(name for name in rows.inputs if name not in self.ignored),
            storable=self.storable,
            is_independent=self.record.is_counted or self.record.grouping == "unsought",
        )

    def cases(self, rows: Training, first_row: int = 0) -> Ids | None:
        """An id of each row's case, once it has been through `apply`. None if each row is one."""
        if "validation_group" in rows.others:
            return rows.groups()
        return None if self.copies is None else self.copies.ids(rows.columns, first_row)

    def sources(self, rows: Training) -> NDArray[np.intp]:
        """For each row that `apply` gives, its place among `rows`."""
        counts = self.counts(rows)
        pieces = 1 if counts is None else weights.pieces_of(counts, self.cases_a_row)
        return np.repeat(np.arange(rows.rows), pieces)

    def described(self) -> dict[str, Any]:
        """The fields that a model has for it."""
        return {"training": self.record, "dropped": dict(self.dropped) or None}

    def batches(
        self, batches: Generator[Training, None, None], first_row: int = 0
    ) -> Generator[Training, None, None]:
        with closing(batches):
            for batch in batches:
                yield self.apply(batch, first_row)
                first_row += batch.rows
