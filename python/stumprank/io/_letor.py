"""LETOR and SVMlight files: `relevance qid:ID index:value ... # comment`."""

import os
from pathlib import Path

import polars as pl

from stumprank import _core
from stumprank._base import checks, limits
from stumprank._base.errors import InputError, warn
from stumprank.io._source import LocalFile, Readable, name_of, opened

_BLOCK = 2**23


def read_letor(
    source: Readable,
    *,
    query_file: Readable | None = None,
    n_features: int | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Read a LETOR or SVMlight file, gzipped or not.

    The columns are `relevance`, `qid`, `f1` up to the highest index (from `f0`, if the file uses
    it), and `docid` if comments give it. A feature that a line leaves out is 0; one written as
    `NULL` or `nan` is NaN, which is missing.

    Args:
        source: A path, or a binary stream.
        query_file: For lines without `qid:`, a file with each query's number of lines, as LightGBM
            and XGBoost use. By default, the path followed by `.query` or `.group`. These queries
            are numbered from 1.
        n_features: The highest feature index, so that a test file has a training file's columns.
        encoding: The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Notes:
        `docid` comes from a comment with `docid =`, of one word, or of an id and the query's
        keywords. With neither `qid:` nor a query file there is no `qid` column, and a warning.

    Examples:
        >>> import io
        >>> import stumprank as sr
        >>> sr.io.read_letor(io.BytesIO(b"2 qid:7 1:0.5 2:3")).columns
        ['relevance', 'qid', 'f1', 'f2']
    """
    if n_features is not None:
        checks.integer("n_features", n_features, 0)
        if n_features > limits.FEATURE_INDEX:
            raise InputError(f"n_features is over the limit of {limits.FEATURE_INDEX:,}")
    with opened(source) as file:
        frame = parse_letor(file, encoding, n_features)
    return with_queries(frame, source, query_file)


def parse_letor(file: LocalFile, encoding: str | None, n_features: int | None) -> pl.DataFrame:
    parser = _core.letor.Parser(limits.FEATURE_INDEX, limits.SPARSE_CELLS, limits.CELLS_PER_VALUE)
    for block in file.blocks(encoding, _BLOCK):
        parser.feed(block)
    grades, queries, comments, given = parser.finish()
    if not len(grades):
        raise InputError("it has no lines of data")
    highest = max(given, default=0)
    if n_features is not None and highest > n_features:
        raise InputError(f"it has a feature {highest}, but n_features={n_features}")
    whole = abs(grades).max() < 2**53 and not (grades % 1).any()
    columns = {"relevance": pl.Series(grades.astype("int64") if whole else grades)}
    if len(queries) > len(grades):  # More than a line feed for each row.
        columns["qid"] = _numbers_if_exact(_lines(queries))
    zeros = pl.zeros(len(grades), eager=True)  # Every unused index shares this one buffer.
    for index in range(0 if 0 in given else 1, (n_features or highest) + 1):
        columns[f"f{index}"] = pl.Series(given[index]) if index in given else zeros
    if len(comments) > len(grades):
        documents = _documents(_lines(comments), columns.get("qid", zeros))
        columns |= {"docid": documents} if documents.count() else {}
    return pl.DataFrame(columns)


def _documents(comments: pl.Series, queries: pl.Series) -> pl.Series:
    """What follows `docid =`, a comment of one word, or the id in `id keywords`."""
    alone = comments.str.extract(r"^(\S+)$")
    if (keyed := comments.str.extract(r"(?i)doc_?id\s*[=:]\s*(\S+)")).count():
        return keyed.fill_null(alone)
    first = comments.str.extract(r"^([^\t]*\S)\s*\t").fill_null(comments.str.extract(r"^(\S+)"))
    # Keywords are the same throughout a query, and ids are not.
    pairs = pl.DataFrame({"query": queries, "first": first}).drop_nulls()
    return first if 2 * pairs.n_unique() > pairs.height else alone


def _lines(text: str) -> pl.Series:
    return pl.Series([text]).str.split("\n").explode().head(-1)


def _numbers_if_exact(ids: pl.Series) -> pl.Series:
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(ids) else ids


def with_queries(frame: pl.DataFrame, source: Readable, given: Readable | None) -> pl.DataFrame:
    """`frame` with the query ids of a side file, unless its lines had their own."""
    if "qid" in frame.columns:
        if given is not None:
            raise InputError(f"{name_of(source)}: its lines have qid:, so leave out query_file=")
        return frame
    side = given or side_file(source)
    if side is None:
        warn(f"{name_of(source)} has no qid: and no .query file beside it, so it is one list")
        return frame
    with opened(side) as file, file.text(None) as text:
        words = pl.Series(text.read().split(), dtype=pl.String)
        sizes = words.cast(pl.UInt32, strict=False).cast(pl.Int64)
        if sizes.has_nulls():
            raise InputError(f"{words.filter(sizes.is_null())[0][:40]!r} is not a number of lines")
        if sizes.sum() != frame.height:
            raise InputError(
                f"its queries have {sizes.sum():,} lines in all, but {name_of(source)} has "
                f"{frame.height:,}; are the two files a pair?"
            )
    ids = sizes.cum_sum().search_sorted(pl.int_range(frame.height, eager=True), "right")
    return frame.insert_column(1, ids.cast(pl.Int64).alias("qid") + 1)


def side_file(source: Readable) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    stems = (os.fspath(source), os.fspath(source).removesuffix(".gz"))
    paths = (Path(stem + end).expanduser() for stem in stems for end in (".query", ".group"))
    return next((path for path in paths if path.is_file()), None)
