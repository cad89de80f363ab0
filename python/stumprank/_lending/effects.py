"""A feature's effect as a plain table, where a slope or rules carry it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stumprank._data.feature import Feature, refined
from stumprank._data.vectors import Floats
from stumprank._fit.baseline import in_quantiles
from stumprank._lending.subject import ScoredRows, Subject, slots_of
from stumprank._spec.terms import Table, Term
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio

# These many rows measure a share to two digits.
_SHARE_ROWS = 5_000


def banded(term: Term, rows: ScoredRows) -> Term:
    """A slope, or a blank, in tenths of these rows, each with its mean score and their tallies."""
    (axis,) = in_quantiles(term.axes, [rows.columns[term.name]], rows.weights)
    axis = replace(axis, edges=axis.edges or ())
    slots, census = _tallied(axis, rows)
    sums = _bins.sums(slots, rows.scaled * term.values(rows.columns, None), axis.slot_count)
    means = np.nan_to_num(ratio(sums, census[:, 1]))[: axis.intervals]
    return Term((axis,), Table.of(np.array([*means, *term.table.scores[1:]]), census))


def of_features(subject: Subject, rows: ScoredRows) -> list[Term]:
    """Each feature's own table, plus its rules. Either alone may only offset the other.

    A rule counts by the share of these rows that meet its other conditions.
    """
    mains = (term for term in subject.terms or () if len(term.axes) == 1)
    tables = {term.name: banded(term, rows) if term.slope else term for term in mains}
    parts = {name: {t.axes[0]: np.array(t.table.scores)} for name, t in tables.items()}
    some = sampled(rows, _SHARE_ROWS)
    columns, masses = (
        {n: each.alias("").gather(some) for n, each in rows.columns.items()},
        rows.scaled[some],
    )
    for rule in subject.rules:
        meets = [np.bincount(own, minlength=axis.slot_count) > 0 for axis, own in rule.conditions]
        met = [own[slots_of(a, columns[a.name])] for a, own in zip(rule.axes, meets, strict=True)]
        for at, axis in enumerate(rule.axes):
            share = masses[np.all([*met[:at], *met[at + 1 :]], axis=0)].sum() / masses.sum()
            own = parts.setdefault(axis.name, {})
            own[axis] = own.get(axis, 0) + meets[at] * share * rule.table.scores[0]
            tables.pop(axis.name, None)
    return [tables.get(name) or _sum(own, rows) for name, own in parts.items()]


def sampled(rows: ScoredRows, most: int) -> NDArray[np.intp]:
    """Rows with weight from all over, at no fixed step that a panel's could keep time with."""
    present = np.flatnonzero(rows.scaled)
    if len(present) <= most:
        return present
    return np.sort(np.random.default_rng(0).choice(present, most, replace=False))


def _sum(tables: Mapping[Feature, Floats], rows: ScoredRows) -> Term:
    axis, places = refined(list(tables))
    scores = [own[at] for own, at in zip(tables.values(), places, strict=True)]
    return Term((axis,), Table.of(np.sum(scores, axis=0), _tallied(axis, rows)[1]))


def _tallied(axis: Feature, rows: ScoredRows) -> tuple[_bins.Index, Floats]:
    slots = slots_of(axis, rows.columns[axis.name])
    tallies = [
        _bins.sums(slots, each, axis.slot_count) for each in (rows.cases.counts, rows.scaled)
    ]
    return slots, np.column_stack(tallies)
