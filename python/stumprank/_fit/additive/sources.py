"""Where an additive fit's rows are. The fit itself is the same for every source."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import polars as pl

from stumprank import _core
from stumprank._base import checks
from stumprank._data.intake.decide import InMemory, Source
from stumprank._data.streaming import Stream, Survey
from stumprank._data.training import Training, read_training
from stumprank._fit.additive.plan import Plan

if TYPE_CHECKING:
    from stumprank._core.additive import Fit

T = TypeVar("T")
STREAM_MEMORY_LIMIT = 512 << 20
# `_core.additive.fit`, with the binned rows already given.
Solver: TypeAlias = Callable[..., "Fit"]


@dataclass(frozen=True)
class RowArguments:
    """The arguments of `fit` that have a value for each row: vectors, or columns' names."""

    label: Any
    weight: Any = None
    qid: Any = None
    # By their keys in `training.OTHERS`.
    others: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        given = (self.label, self.weight, self.qid, *self.others.values())
        return [each for each in given if isinstance(each, str)]

    def stream(self, frame: pl.LazyFrame) -> Stream:
        return Stream(frame, self.label, self.weight, self.qid, self.others)


class AdditiveSource(Source, Protocol):
    """Rows that intake can read, and that can then be binned where they are."""

    def remember(self, survey: Survey) -> None:
        """Is shown the survey after intake, which the fit then lets go."""

    def shown(self, plan: Plan) -> list[pl.DataFrame]:
        """What `ClickLog.shown` gives for all the rows."""

    def binned(
        self, plan: Plan, memory_limit: int | None, n_jobs: int | None
    ) -> AbstractContextManager[Solver]:
        """A solver on the binned rows, which are freed when the block ends."""


def source_of(X: Any, given: RowArguments, threads: int | None) -> AdditiveSource:
    if isinstance(X, pl.LazyFrame):
        return Streamed(given.stream(X))
    rows = read_training(X, given.label, given.weight, given.qid, given.others)
    return Whole(rows.compressed(threads))


class Whole:
    """Rows in memory."""

    def __init__(self, rows: Training) -> None:
        self._as_read = InMemory(rows)
        self._taken_in: list[Training] = []

    def survey(self) -> Survey:
        return self._as_read.survey()

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        return self._as_read.each_part(work)

    def remember(self, survey: Survey) -> None:
        """Its sample is all the rows, so intake need not be applied again."""
        self._taken_in = [survey.sample]

    def shown(self, plan: Plan) -> list[pl.DataFrame]:
        return plan.clicks.shown(plan.intake, [self._as_read.rows])

    def binned(
        self, plan: Plan, memory_limit: int | None, n_jobs: int | None
    ) -> AbstractContextManager[Solver]:
        return stored(plan, self._handed_over(), memory_limit, n_jobs)

    def _handed_over(self) -> Generator[Training, None, None]:
        yield self._taken_in.pop()


@dataclass(frozen=True)
class Streamed:
    """Rows that are read in batches, and never held whole."""

    stream: Stream

    def survey(self) -> Survey:
        return self.stream.survey()

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        return self.stream.each_part(work)

    def remember(self, survey: Survey) -> None:
        pass

    def shown(self, plan: Plan) -> list[pl.DataFrame]:
        with closing(self.stream.batches()) as batches:
            return plan.clicks.shown(plan.intake, batches)

    def binned(
        self, plan: Plan, memory_limit: int | None, n_jobs: int | None
    ) -> AbstractContextManager[Solver]:
        limit = STREAM_MEMORY_LIMIT if memory_limit is None else memory_limit
        return stored(plan, plan.intake.batches(self.stream.batches()), limit, n_jobs)


@contextmanager
def stored(
    plan: Plan,
    batches: Generator[Training, None, None],
    memory_limit: int | None,
    n_jobs: int | None,
) -> Iterator[Solver]:
    store = plan.new_store(memory_limit)
    try:
        with closing(batches):
            plan.fill(store, batches, checks.threads(n_jobs))
        yield partial(_core.additive.fit, store)
    finally:
        # A traceback would keep the store, and with it the temporary files.
        store.clear()
