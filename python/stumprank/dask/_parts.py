"""A cluster's rows, as the source of an additive fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import polars as pl

from stumprank import _core
from stumprank._data.streaming import Stream, Survey
from stumprank._data.training import Training, require_rows
from stumprank._fit.additive.plan import Plan
from stumprank._fit.additive.sources import RowArguments, Solver, Streamed
from stumprank.dask._cluster import Call, Cluster
from stumprank.dask._dataset import Dataset
from stumprank.dask._queries import Exchange, exchanges
from stumprank.dask._stores import Shelf, Size, fill, shelved, size_of

T = TypeVar("T")


@dataclass(frozen=True)
class Parts:
    cluster: Cluster
    data: Dataset
    given: RowArguments

    def survey(self) -> Survey:
        *starts, rows = self._starts
        if rows == 0:
            require_rows(weighted=True)
        found = self._run("sample", (partial(Stream.glimpses, start=s, total=rows) for s in starts))
        return Survey.joining([*chain(*found)], has_queries=self.given.qid is not None)

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        functions = (partial(Stream.each_part, work=work, start=s) for s in self._starts[:-1])
        return [*chain(*self._run("census", functions))]

    def remember(self, survey: Survey) -> None:
        pass

    def shown(self, plan: Plan) -> list[pl.DataFrame]:
        calls = self._on_whole_queries([partial(_shown, plan)] * len(self.data.parts))
        return [*chain(*self.cluster.run("positions", calls))]

    @contextmanager
    def binned(self, plan: Plan, memory_limit: int | None, n_jobs: int | None) -> Iterator[Solver]:
        shelf = Shelf(memory_limit, n_jobs)
        sizes = self._sizes(plan)
        before = accumulate(sizes, Size.plus, initial=Size(0, 0))
        fills = [
            partial(fill, shelf.name, plan, *each) for each in zip(before, sizes, strict=False)
        ]
        with shelved(self.cluster, shelf, self._on_whole_queries(fills)) as stores:
            yield partial(_in_a_thread, _core.additive.fit, stores.ask)

    @cached_property
    def _starts(self) -> list[int]:
        """Where each part starts among the rows of positive weight, and last their number."""
        counts = [part.rows for part in self.data.parts]
        if self.given.stream(pl.LazyFrame(schema=self.data.schema)).has_weights:
            counts = self._run("count", [Stream.count] * len(counts))
        return list(accumulate(counts, initial=0))

    def _sizes(self, plan: Plan) -> list[Size]:
        """A row's number draws its fold and its place in samples, so it must be as in memory."""
        is_moved = any(swap and swap.takes for swap in self._exchanges)
        is_split = plan.intake.record.is_counted or plan.clicks.splits_rows
        if not (is_moved or is_split):
            return [Size(end - start, end - start) for start, end in pairwise(self._starts)]
        calls = self._on_whole_queries([partial(size_of, plan)] * len(self.data.parts))
        return self.cluster.run("size", calls)

    @cached_property
    def _exchanges(self) -> Sequence[Exchange | None]:
        if self.given.qid is None:
            return [None] * len(self.data.parts)
        return exchanges(self.cluster, self.data, self.given.qid)

    def _run(self, name: str, functions: Iterable[Callable[[Stream], Any]]) -> list[Any]:
        return self.cluster.run(name, self._calls(functions, [None] * len(self.data.parts)))

    def _on_whole_queries(self, functions: Iterable[Callable[[Stream], Any]]) -> list[Call[Any]]:
        return self._calls(functions, self._exchanges)

    def _calls(
        self, functions: Iterable[Callable[[Stream], Any]], swaps: Sequence[Exchange | None]
    ) -> list[Call[Any]]:
        """A function for each part."""
        return [
            self.data.call(
                partial(_on_stream, function, self.given, swap),
                part,
                *(self.data.parts[other] for other in (swap.takes if swap else ())),
            )
            for function, part, swap in zip(functions, self.data.parts, swaps, strict=True)
        ]


def _shown(plan: Plan, stream: Stream) -> list[pl.DataFrame]:
    return Streamed(stream).shown(plan)


def _on_stream(
    function: Callable[[Stream], Any],
    given: RowArguments,
    swap: Exchange | None,
    *frames: pl.LazyFrame,
) -> Any:
    return function(given.stream(frames[0] if swap is None else swap.apply(*frames)))


def _in_a_thread(function: Callable[..., T], *arguments: Any) -> T:
    """So that Ctrl-C need not wait for the workers' answers."""
    pool = ThreadPoolExecutor(1, "stumprank-solver")
    running = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    while not running.done():
        wait([running], timeout=0.1)
    return running.result()
