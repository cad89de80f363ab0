"""The bins in which two cards differ."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import polars as pl

from stumprank._card.bins import identity
from stumprank._spec import listing
from stumprank._spec.card import Content
from stumprank._spec.terms import Entry, Term

_SCHEMA = {"feature": pl.String, "bin": pl.String, "before": pl.Int64, "after": pl.Int64}


class _Line(NamedTuple):
    feature: str
    text: str
    points: int
    # Where its interval starts. Other bins come after those.
    lower: float = math.inf


def differences(before: Content, after: Content) -> pl.DataFrame:
    old, new = _lines(before), _lines(after)
    either = new | old
    order = {name: at for at, name in enumerate({line.feature: 0 for line in (old | new).values()})}
    keys = sorted(old | new, key=lambda k: (order.get(either[k].feature, -1), either[k].lower))
    rows = [
        (*either[key][:2], *(own[key].points if key in own else None for own in (old, new)))
        for key in keys
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.filter(pl.col("before").ne_missing(pl.col("after")))


def _lines(content: Content) -> dict[Hashable, _Line]:
    found: dict[Hashable, _Line] = {}
    found[None] = _Line("(intercept)", "(everyone)", content.intercept_points)
    for at, entries in listing.printed(content.terms):
        term = content.characteristics[at].term
        for entry in entries:
            points, lower = int(term.table.scores[entry.at]), entry.bounds[0]
            line = _Line(term.name, entry.text, points, math.inf if lower is None else lower)
            found[_identity(term, entry)] = line
    return found


def _identity(term: Term, entry: Entry) -> Hashable:
    """The same whatever the order of the axes."""
    if not term.is_rule:
        return frozenset(zip(term.names, map(identity, entry.slots), strict=True))
    return "rule", frozenset(
        (axis.name, identity(slot))
        for axis, inside in term.conditions
        for at, slot in enumerate(axis.slots())
        if at in inside
    )
