"""Terms as frames, for people to read."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import polars as pl

from stumprank._base.deferred import np
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature, refined
from stumprank._data.types import to_value
from stumprank._spec.model import free_name
from stumprank._spec.terms import Entry, Term

_SCHEMA = {
    "feature": pl.String,
    "kind": pl.String,
    "bin": pl.String,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "count": pl.Int64,
    "score": pl.Float64,
}
# A sparse term is written out in full up to this many cells.
_MOST_CELLS = 20_000_000


def ruled_only(terms: Sequence[Term]) -> set[str]:
    """The features that are there for rules: no ordinary value earns anything in their tables."""

    def earns(term: Term) -> bool:
        (axis,), table = term.axes, term.table
        ordinary = slice(axis.intervals) if axis.intervals else slice(1, -1)
        return bool(term.slope) or any(compress(table.scores[ordinary], table.counts[ordinary]))

    in_rules = {name for term in terms if term.is_rule for name in term.names}
    return {t.name for t in terms if len(t.axes) == 1 and t.name in in_rules and not earns(t)}


def printed(terms: Sequence[Term]) -> list[tuple[int, list[Entry]]]:
    """The place of each term that has rows in a printed table, with those rows.

    A feature that is there for rules has them only for any other values that earn something.
    """
    hidden, found = ruled_only(terms), []
    for at, term in enumerate(terms):
        entries = term.entries()
        if term.name in hidden:
            entries = [entry for entry in entries if term.table.scores[entry.at]]
        found += [(at, entries)] if entries else []
    return found


def lines(terms: Sequence[Term]) -> int:
    """The `printed` rows that training rows fell in."""
    hidden = ruled_only(terms)

    def counts(term: Term) -> Iterable[int]:
        if term.name in hidden:
            return compress(term.table.counts, term.table.scores)
        return term.table.counts[:1] if term.is_rule else term.table.counts

    return sum(sum(map(bool, counts(term))) for term in terms)


def long_table(terms: Sequence[Term]) -> pl.DataFrame:
    """The `printed` rows. If any term has a slope, there are columns for it."""
    rows = [
        (name, each.kind, each.text, *each.bounds, table.counts[each.at], table.scores[each.at])
        for name, table, own in ((terms[at].name, terms[at].table, e) for at, e in printed(terms))
        for each in own
    ]
    frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    if not (slopes := [term.slope for term in terms if term.slope]):
        return frame
    places = (frame["kind"] == "slope").arg_true()
    blank = frame["score"].clear(frame.height)
    return frame.with_columns(
        slope=blank.clone().scatter(places, [slope.rate for slope in slopes]),
        centre=blank.clone().scatter(places, [slope.centre for slope in slopes]),
    )


def standard_errors(terms: Sequence[Term]) -> pl.Series:
    """For each row of `long_table`, or null."""
    errors = [
        (own[each.at] or None) if (own := terms[at].table.stderr) else None
        for at, entries in printed(terms)
        for each in entries
    ]
    return pl.Series("stderr", errors, pl.Float64)


def cross_table(terms: Sequence[Term], a: str, b: str, dtype: type[pl.DataType]) -> pl.DataFrame:
    """A row for each bin of `a`, named in the first column, and a column for each bin of `b`.

    It is the sum of the pair's table and its rules.
    """
    pairs = dict.fromkeys(term.names for term in terms if len(term.axes) == 2)
    own = [term for term in terms if term.names in ((a, b), (b, a))]
    if not own:
        known = f"those with one are {list(pairs)[:30]}" if pairs else "fit with interactions="
        raise InputError(f"there is no table for the pair {(a, b)!r}; {known}")
    (down, rows), (across, cells) = (
        refined([term.axes[term.names.index(name)] for term in own]) for name in (a, b)
    )
    if (size := down.slot_count * across.slot_count) > _MOST_CELLS:
        raise InputError(f"{own[0].name!r} has {size:,} cells; table() lists those that count")
    grid = np.zeros((down.slot_count, across.slot_count))
    for term, *slots in zip(own, rows, cells, strict=True):
        mesh = np.ix_(*slots)
        grid += np.array(term.table.scores)[term.place(mesh if term.names[0] == a else mesh[::-1])]
    columns = {a: pl.Series(_headings(down))}
    for heading, at in zip(_headings(across), across.display_order, strict=True):
        columns[free_name(heading, columns)] = pl.Series(grid[down.display_order, at]).cast(dtype)
    return pl.DataFrame(columns)


def _headings(axis: Feature) -> list[str]:
    texts = [slot.text for slot in axis.slots()]
    return [texts[at] for at in axis.display_order]


def edges_of(features: Sequence[Feature]) -> dict[str, list[Any]]:
    return {
        feature.name: [to_value(edge, feature.type) for edge in feature.edges]
        for feature in features
        if feature.edges is not None
    }


def groups_of(features: Sequence[Feature]) -> dict[str, list[list[Any]]]:
    return {
        feature.name: [
            [label if isinstance(label, str) else to_value(label, feature.type) for label in level]
            for level in feature.levels
        ]
        for feature in features
        if feature.categorical
    }
