"""Binned rows that stay on their workers, and the passes over them.

A store cannot be pickled, so Dask never holds one. The task that bins a part leaves its store on
the worker's shelf and returns without it; the store goes when Dask forgets that task. Dask runs the
task again if the worker is lost, and a pass simply asks every worker for the stores that it has.
"""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from distributed import WorkerPlugin, get_worker

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import StumprankError
from stumprank._data.streaming import Stream
from stumprank._fit.additive.plan import Plan
from stumprank._fit.additive.sources import STREAM_MEMORY_LIMIT
from stumprank.dask._cluster import Call, Cluster

if TYPE_CHECKING:
    from stumprank._core.additive import Store

# What a binned row takes beside its slots.
_ROW_BYTES = 12
_WEIGHT_BYTES = 8
_QUERY_BYTES = 16
_POLL_SECONDS = 0.1
# How long a cluster may be without workers, and how often one pass may lose some.
_PATIENCE_SECONDS = 120
_MOST_LOSSES = 5


class Shelf(WorkerPlugin):
    """One fit's stores on one worker, which share one memory limit."""

    def __init__(self, memory_limit: int | None, n_jobs: int | None) -> None:
        self.name = f"stumprank-{uuid.uuid4().hex}"
        self._memory_limit, self._n_jobs = memory_limit, n_jobs

    def setup(self, worker: Any) -> None:
        self.stores: dict[Any, Store] = {}
        self._reserved: dict[Any, int] = {}
        self._lock = threading.Lock()
        self.threads = checks.threads(self._n_jobs or worker.state.nthreads)
        half = (worker.memory_manager.memory_limit or 0) // 2 or STREAM_MEMORY_LIMIT
        self._room: int = half if self._memory_limit is None else self._memory_limit

    def reserve(self, key: Any, wanted: int) -> int:
        with self._lock:
            self._reserved[key] = min(wanted, self._room - sum(self._reserved.values()))
            return self._reserved[key]

    def transition(self, key: Any, start: Any, finish: Any, **_: Any) -> None:
        if finish in ("released", "forgotten"):
            with self._lock:
                self.stores.pop(key, None)
                self._reserved.pop(key, None)

    def teardown(self, worker: Any) -> None:
        self.stores.clear()


class Size(NamedTuple):
    """Rows as they are read, and once counts are written out and clicks parted from the rest."""

    read: int
    stored: int

    def plus(self, other: "Size") -> "Size":
        return Size(self.read + other.read, self.stored + other.stored)


def size_of(plan: Plan, stream: Stream) -> Size:
    size = Size(0, 0)
    with closing(stream.batches()) as batches:
        for batch in batches:
            size = size.plus(Size(batch.rows, plan.clicks.prepared(plan.intake.apply(batch)).rows))
    return size


def fill(shelf_name: str, plan: Plan, before: Size, own: Size, stream: Stream) -> None:
    """The task that bins a part."""
    worker: Any = get_worker()
    shelf, key = worker.plugins[shelf_name], worker.get_current_task()
    row = sum(1 if f.slot_count <= 256 else 4 for f in plan.settings.features) + _ROW_BYTES
    row += _WEIGHT_BYTES * ("offset" in stream.others)
    row += _WEIGHT_BYTES * (stream.has_weights or plan.clicks.has_clicks)
    row += _QUERY_BYTES * stream.has_queries
    store = plan.new_store(shelf.reserve(key, own.stored * row), before.stored)
    try:
        with closing(plan.intake.batches(stream.batches(), before.read)) as batches:
            plan.fill(store, batches, shelf.threads)
    except BaseException:
        # Dask keeps the traceback, and with it the temporary file.
        store.clear()
        raise
    shelf.stores[key] = store


async def _answer(
    shelf_name: str, keys: Sequence[str], request: bytes, dask_worker: Any
) -> dict[str, bytes]:
    if (shelf := dask_worker.plugins.get(shelf_name)) is None:
        return {}
    stores = {key: shelf.stores[key] for key in keys if key in shelf.stores}
    return await asyncio.to_thread(
        lambda: {k: _core.additive.answer([s], request, shelf.threads) for k, s in stores.items()}
    )


class Stores:
    """The client's side: a future for each part's store."""

    def __init__(self, cluster: Cluster, shelf_name: str, calls: Sequence[Call[Any]]) -> None:
        self._cluster, self._shelf_name, self._calls = cluster, shelf_name, calls
        self._futures = cluster.start("bin", calls)
        self._lock, self._closed = threading.Lock(), threading.Event()

    def wait(self) -> None:
        self._cluster.client.gather(self._futures)

    def close(self) -> None:
        self._closed.set()
        for future in self._futures:
            future.release()

    def ask(self, request: bytes) -> list[bytes]:
        """Each part's answer, in the parts' order wherever they are, so that sums never change."""
        answers: dict[int, bytes] = {}
        waiting, holders, losses = dict(enumerate(self._futures)), dict[str, Any](), 0
        while not self._closed.is_set():
            replies, lost = self._broadcast([future.key for future in waiting.values()], request)
            found = {key: answer for reply in replies.values() for key, answer in reply.items()}
            answers |= {at: found[f.key] for at, f in waiting.items() if f.key in found}
            if len(answers) == len(self._futures):
                return [answers[at] for at in range(len(answers))]
            if (losses := losses + bool(lost)) > _MOST_LOSSES:
                raise StumprankError(
                    f"workers keep failing in a pass ({lost[0]}); if they run out of memory, "
                    "lower memory_limit or add workers"
                ) from lost[0]
            for at, future in waiting.items():
                # A retiring worker hands on the task's result, but not the store.
                if at not in answers and replies.keys() & set(holders.get(future.key, ())):
                    self._refill(at, future)
            waiting = {at: f for at, f in enumerate(self._futures) if at not in answers}
            holders = self._holders(list(waiting.values()))
        raise StumprankError("the fit was stopped")

    def _broadcast(
        self, keys: list[str], request: bytes
    ) -> tuple[dict[str, dict[str, bytes]], list[Exception]]:
        """The workers' replies, and the errors of those that could not be reached."""
        run: Callable[..., dict[str, Any]] = self._cluster.client.run
        replies = run(_answer, self._shelf_name, keys, request, on_error="return")
        errors = [reply for reply in replies.values() if isinstance(reply, Exception)]
        for error in errors:
            if not isinstance(error, OSError):
                raise error
        return {worker: r for worker, r in replies.items() if isinstance(r, dict)}, errors

    def _refill(self, at: int, stale: Any) -> None:
        with self._lock:
            if self._futures[at] is stale and not self._closed.is_set():
                (self._futures[at],) = self._cluster.start("bin", [self._calls[at]])
                stale.release()

    def _holders(self, futures: list[Any]) -> dict[str, Any]:
        """Waits while Dask bins lost parts again, and returns the workers that then have them."""
        client, last_seen = self._cluster.client, time.monotonic()
        while not self._closed.wait(_POLL_SECONDS):
            if not all(any(future is own for own in self._futures) for future in futures):
                break
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()
            holders: dict[str, Any] = client.who_has(futures)
            if all(holders.get(future.key) for future in futures):
                return holders
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _PATIENCE_SECONDS:
                raise StumprankError("the cluster lost all of its workers, and none came back")
        return {}


@contextmanager
def shelved(cluster: Cluster, shelf: Shelf, calls: Sequence[Call[Any]]) -> Iterator[Stores]:
    """The stores that `calls` leave on `shelf`, for the length of the block."""
    cluster.client.register_plugin(shelf)
    stores = None
    try:
        stores = Stores(cluster, shelf.name, calls)
        stores.wait()
        yield stores
    finally:
        if stores is not None:
            stores.close()
        # A worker or scheduler that is gone has nothing left to free.
        with suppress(Exception):
            cluster.client.unregister_worker_plugin(shelf.name)
