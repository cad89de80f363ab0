"""Queries whose rows lie in several parts. The first of those parts takes them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import frames
from stumprank.dask._cluster import Cluster
from stumprank.dask._dataset import Dataset

# Beyond this many fragments, the rows are shuffled and every worker would read every file.
_MOST_FRAGMENTS = 1_000_000


@dataclass
class Exchange:
    """The queries that a part leaves to others, and those that it takes from each other part."""

    qid: str
    leaves: pl.Series
    takes: dict[int, pl.Series] = field(default_factory=dict)

    def apply(self, own: pl.LazyFrame, *others: pl.LazyFrame) -> pl.LazyFrame:
        ids = _ids(own, self.qid)
        if len(self.leaves):
            own = own.filter(~ids.is_in(self.leaves.implode()))
        taken = zip(others, self.takes.values(), strict=True)
        return pl.concat([own, *(rows.filter(ids.is_in(each.implode())) for rows, each in taken)])


def exchanges(cluster: Cluster, source: Dataset, qid: str) -> list[Exchange]:
    calls = (source.call(partial(_distinct, qid), part) for part in source.parts)
    with cluster.running("queries", calls) as futures:
        # One at a time, so that shuffled rows are refused before all of their ids have come.
        return _settle((future.result() for future in futures), qid)


def _settle(ids_by_part: Iterable[pl.Series], qid: str) -> list[Exchange]:
    settled: list[Exchange] = []
    owners: pl.DataFrame | None = None
    fragments = 0
    for at, ids in enumerate(ids_by_part):
        own = ids.to_frame("id").with_columns(owner=pl.lit(at, pl.Int32))
        owners = own.clear() if owners is None else owners
        shared = owners.join(own, on="id", how="semi")
        if (fragments := fragments + shared.height) > _MOST_FRAGMENTS:
            raise InputError(
                f"the queries of column {qid!r} are scattered over the files, in more than "
                f"{_MOST_FRAGMENTS:,} fragments; sort or partition the files by that column, or "
                "fit on one machine from a LazyFrame"
            )
        settled.append(Exchange(qid, shared["id"]))
        for (owner,), taken in shared.group_by("owner"):
            settled[owner].takes[at] = taken["id"]
        owners = pl.concat([owners, own.join(shared, on="id", how="anti")])
    return settled


def _ids(frame: pl.LazyFrame, qid: str) -> pl.Expr:
    schema = frame.collect_schema()
    ids = pl.nth(frames.positions(schema.names(), [qid])[0])
    return ids if schema[qid].is_numeric() else ids.cast(pl.String)


def _distinct(qid: str, frame: pl.LazyFrame) -> pl.Series:
    return frame.select(_ids(frame, qid).drop_nulls().unique()).collect().to_series()
