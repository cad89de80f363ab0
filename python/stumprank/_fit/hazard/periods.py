"""One cause's rows: a row for each loan and period at risk, made a batch at a time."""

from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.intake.plan import Intake
from stumprank._data.lives import Spells
from stumprank._data.streaming import Survey, glanced_rows, sampled_rows
from stumprank._data.training import Training
from stumprank._fit.additive.plan import Plan
from stumprank._fit.additive.sources import STREAM_MEMORY_LIMIT, Solver, stored
from stumprank._fit.hazard.book import Book

T = TypeVar("T")
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class CausePeriods:
    """A source whose rows have been through intake. The label is whether the cause ends one."""

    book: Book
    code: int

    @property
    def intake(self) -> Intake:
        intake, record = self.book.final, self.book.final.record
        if self.book.times.is_panel:
            return intake
        grouping = record.grouping if record.is_grouped else "given"
        return replace(intake, record=replace(record, grouping=grouping, rows=self.book.periods))

    def survey(self) -> Survey:
        book, whole = self.book, self.book.survey
        labels = pl.Series([0, 1], dtype=pl.Int8)
        if book.times.is_panel:
            sample, glance = (self._labelled(each) for each in (whole.sample, whole.glance))
            return Survey(sample, labels, None, whole.rows, False, glance)
        loans, spells = self._as_cases(whole.sample, 0), book.times.spells(whole.sample)
        periods, width = int(spells.lengths.sum()), len(loans.columns)
        sample, glance = (
            self._expanded(loans, spells, choose(periods, width))
            for choose in (sampled_rows, glanced_rows)
        )
        return Survey(sample, labels, None, periods * whole.rows // loans.rows, False, glance)

    def batches(self) -> Generator[Training, None, None]:
        start = 0
        with closing(self.book.batches()) as batches:
            for rows in batches:
                if self.book.times.is_panel:
                    yield self._labelled(rows)
                    continue
                loans, spells = self._as_cases(rows, start), self.book.times.spells(rows)
                for some in spells.stretches(_BATCH_CELLS // len(rows.columns)):
                    if (own := spells.where(some)).lengths.any():
                        yield self._expanded(loans, own, None, some.start)
                start += rows.rows

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        with closing(self.batches()) as batches:
            return [work(batches, 0)]

    def remember(self, survey: Survey) -> None:
        pass

    def shown(self, plan: Plan) -> list[pl.DataFrame]:
        return []

    def binned(
        self, plan: Plan, memory_limit: int | None, n_jobs: int | None
    ) -> AbstractContextManager[Solver]:
        limit = STREAM_MEMORY_LIMIT if memory_limit is None else memory_limit
        return stored(plan, self.batches(), limit, n_jobs)

    def _labelled(self, rows: Training) -> Training:
        labels = (rows.labels.alias("") == self.code).cast(pl.Int8)
        return replace(self.book.final.narrowed(rows), labels=labels)

    def _as_cases(self, rows: Training, first_row: int) -> Training:
        """A loan's periods are one source of evidence."""
        cases = self.book.intake.cases(rows, first_row)
        ids = (
            np.arange(first_row, first_row + rows.rows, dtype=np.uint64) if cases is None else cases
        )
        loans = self.book.final.narrowed(rows)
        return replace(loans, others={"validation_group": pl.Series(ids)}, is_independent=False)

    def _expanded(
        self, loans: Training, spells: Spells, places: NDArray[Any] | None, start: int = 0
    ) -> Training:
        """`spells` are those of the loans from `start` on."""
        owners, periods = spells.periods(places)
        rows, age = loans.take((owners + start).astype(np.uint32)), self.book.times.age
        ages = pl.Series(age, periods.exits)
        columns = [ages if column.name == age else column for column in rows.columns]
        labels = pl.Series((periods.codes == self.code).astype(np.int8))
        return replace(rows, columns=columns, labels=labels)
