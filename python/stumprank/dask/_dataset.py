"""Parquet files, or a Dask DataFrame, as parts that a worker can read on its own."""

import glob
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import within
from stumprank._data import frames
from stumprank._data.foreign import index_columns
from stumprank._data.lazy import reading
from stumprank.dask._cluster import Cluster

# A file is cut only into stretches of at least about half this many rows.
_STRETCH_ROWS = 1 << 20
# Each part returns its own sums in every pass, so files are joined into about this many.
_PARTS = 32
_PARTS_A_WORKER = 4
_TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Stretch:
    """Some or all of a file's rows."""

    path: str
    # Whether folders named `column=value` give columns.
    hive: bool
    start: int = 0
    rows: int | None = None

    def scan(self) -> pl.LazyFrame:
        frame = pl.scan_parquet(self.path, glob=False, hive_partitioning=self.hive)
        return frame.slice(self.start, self.rows)


@dataclass(frozen=True)
class Part:
    # For messages.
    name: str
    # A list of stretches, or a partition that is yet to be computed.
    content: Any
    rows: int


@dataclass(frozen=True)
class Dataset:
    """Parts that have rows, in order, and the columns that they all have."""

    parts: list[Part]
    schema: pl.Schema

    @classmethod
    def of(
        cls, cluster: Cluster, source: Any, columns: Sequence[str] | None, roles: Sequence[Any] = ()
    ) -> "Dataset":
        """With `columns`, other columns are neither read nor compared.

        Without, an index that the files store is left out, unless it has one of the `roles`.
        """
        if is_dask_frame(source):
            if columns is not None:
                source = source.iloc[:, frames.positions(list(map(str, source.columns)), columns)]
            named = [(f"partition {at}", each) for at, each in enumerate(source.to_delayed())]
        else:
            (files,) = cluster.run("list", [(partial(_list_files, _patterns(source)), ())])
            named = [(repr(file.path), [file]) for file in files]
        calls = ((partial(_inspect, name, columns, roles), [content]) for name, content in named)
        found = zip(named, cluster.run("inspect", calls), strict=True)
        filled = [(Part(*each, rows), schema) for each, (schema, rows) in found if rows]
        parts = [part for part, _ in filled]
        schema = _common_schema([(part.name, schema) for part, schema in filled])
        return cls(parts if is_dask_frame(source) else _cut(parts, cluster), schema)

    def joined(self, cluster: Cluster) -> "Dataset":
        """With neighbouring files joined, so that parts are few and of like size."""
        if not all(isinstance(part.content, list) for part in self.parts):
            return self
        total, count, start, places = sum(p.rows for p in self.parts), _most_parts(cluster), 0, []
        for part in self.parts:
            places.append((start + part.rows // 2) * count // total)
            start += part.rows
        parts = []
        for _, group in groupby(zip(places, self.parts, strict=True), lambda pair: pair[0]):
            own = [part for _, part in group]
            name = own[0].name + (f" to {own[-1].name}" if len(own) > 1 else "")
            stretches = [stretch for part in own for stretch in part.content]
            parts.append(Part(name, stretches, sum(part.rows for part in own)))
        return replace(self, parts=parts)

    def call(
        self, function: Callable[..., Any], part: Part, *others: Part
    ) -> tuple[Callable[..., Any], list[Any]]:
        """The task that gives `function` a LazyFrame for each of these parts."""
        contents = [each.content for each in (part, *others)]
        return partial(_with_frames, function, part.name, self.schema), contents


def is_dask_frame(source: Any) -> bool:
    return hasattr(source, "to_delayed") and hasattr(source, "columns")


def _patterns(source: Any) -> list[str]:
    given = source if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(
            "source must be a Parquet path, folder or glob, a list of those, or a Dask DataFrame, "
            f"not {'an empty list' if not given else f'a {type(source).__name__}'}"
        )
    # A worker's current folder need not be the caller's.
    names = map(os.fspath, given)
    return [name if "://" in name else str(Path(name).expanduser().absolute()) for name in names]


def _list_files(patterns: list[str]) -> list[Stretch]:
    """On a worker, since the caller's machine may not see the files."""
    files = []
    for pattern in patterns:
        path, hive = Path(pattern), pattern.endswith("/") or Path(pattern).is_dir()
        if "://" in pattern:
            with reading(repr(pattern)):
                frame = pl.scan_parquet(pattern, include_file_paths="\0file")
                found = frame.select(pl.last().unique()).collect().to_series().to_list()
        elif hive:
            # Writers keep their own records under names that start with these.
            inside = (each.relative_to(path) for each in path.rglob("*") if each.is_file())
            found = [str(path / f) for f in inside if not any(p[0] in "._" for p in f.parts)]
        else:
            found = [pattern] if path.exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not found:
            raise InputError(
                f"a worker finds no file at {pattern!r}; every worker must see the files there"
            )
        files += [Stretch(name, hive) for name in sorted(found)]
    return files


def _scans(content: Any) -> list[pl.LazyFrame]:
    if isinstance(content, list):
        return [stretch.scan() for stretch in content]
    return [frames.as_frame(content.rename(columns=str)).lazy()]


def _inspect(
    name: str, columns: Sequence[str] | None, roles: Sequence[Any], content: Any
) -> tuple[pl.Schema, int]:
    with reading(name):
        (frame,) = _scans(content)
        schema, rows = frame.collect_schema(), frame.select(pl.len()).collect().item()
        notes = pl.read_parquet_metadata(content[0].path) if isinstance(content, list) else {}
    if columns is None or rows == 0:
        index = set(index_columns(schema, notes.get("pandas"))).difference(roles)
        return pl.Schema({c: t for c, t in schema.items() if c not in index}), rows
    with within(name):
        return frames.select(frame, columns).collect_schema(), rows


def _common_schema(schemas: list[tuple[str, pl.Schema]]) -> pl.Schema:
    """Columns may come in any order, hold text in any form, or have no type for lack of values."""
    if not schemas:
        return pl.Schema()
    first, common = schemas[0][0], dict(schemas[0][1])
    homes = dict.fromkeys(common, first)
    for name, schema in schemas[1:]:
        if odd := sorted(schema.keys() ^ common.keys()):
            has, lacks = (name, first) if odd[0] in schema else (first, name)
            raise InputError(
                f"the schemas differ: {has} has a column {odd[0]!r} that {lacks} lacks; give "
                "them the same columns, or name the features with columns="
            )
        for column, dtype in schema.items():
            if dtype in (common[column], pl.Null):
                continue
            if common[column] == pl.Null:
                common[column], homes[column] = dtype, name
            elif isinstance(dtype, _TEXT) and isinstance(common[column], _TEXT):
                common[column] = pl.String()
            else:
                raise InputError(
                    f"the schemas differ: column {column!r} is {common[column]} in {homes[column]} "
                    f"but {dtype} in {name}; give it one type"
                )
    return pl.Schema(common)


def _most_parts(cluster: Cluster) -> int:
    return max(_PARTS, _PARTS_A_WORKER * cluster.workers)


def _cut(files: list[Part], cluster: Cluster) -> list[Part]:
    """Large files in stretches, so that one file can keep many workers busy."""
    longest = max(_STRETCH_ROWS, sum(file.rows for file in files) / _most_parts(cluster))
    parts = []
    for file in files:
        count = math.ceil(file.rows / longest)
        for start, end in pairwise(file.rows * at // count for at in range(count + 1)):
            stretch = replace(file.content[0], start=start, rows=end - start)
            name = f"{file.name} from row {start}" if start else file.name
            parts.append(Part(name, [stretch], end - start))
    return parts


def _with_frames(function: Callable[..., Any], name: str, schema: pl.Schema, *contents: Any) -> Any:
    def conformed(frame: pl.LazyFrame) -> pl.LazyFrame:
        wanted = frames.select(frame, schema.names())
        return wanted.select(pl.nth(at).cast(dtype) for at, dtype in enumerate(schema.dtypes()))

    with within(name), reading("the data"):
        return function(*(pl.concat(map(conformed, _scans(each))) for each in contents))
