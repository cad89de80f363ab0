"""Whole points for a card's tables, such that no total moves against the exact one's direction.

Rounding keeps the order within a table, but not within a sum of tables: a step of +0.4 in one and
of -0.3 in another can become 0 and -1. Where the exact total moves one way whatever the other
features are, part of the step is lent between the tables until each moves that way alone. They are
rounded so, and the loan is paid back in whole points, which changes no total.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stumprank._data.vectors import Floats
from stumprank._spec.terms import Term

# Exact points that differ by less than this are equal.
_DECIMALS = 7


def whole_points(terms: Sequence[Term], locked: Sequence[Collection[int]]) -> list[Floats]:
    """The scores of `terms` are exact points. Each term's `locked` entries stay whole."""
    # A rule keeps its sign, and with it any order, so it needs no loan.
    tabled = {at: term for at, term in enumerate(terms) if not term.is_rule}
    tables = [np.reshape(t.table.scores, -1 if t.is_rule else t.shape) for t in terms]
    repaid = [np.zeros(table.shape) for table in tables]
    crossed = dict.fromkeys(name for t in tabled.values() if len(t.axes) > 1 for name in t.names)
    frozen = {n for at, t in tabled.items() if len(t.axes) > 1 and locked[at] for n in t.names}
    for name in (name for name in crossed if name not in frozen):
        users = [(at, t.names.index(name)) for at, t in tabled.items() if name in t.names]
        places = _ordered_slots([(terms[at], axis) for at, axis in users])
        # Views, whose first axis is this feature's.
        own, back = (
            [np.moveaxis(of[at], axis, 0) for at, axis in users] for of in (tables, repaid)
        )
        # The feature's own table comes first.
        is_locked = np.isin(places[0], [*locked[users[0][0]]])
        for step in range(1, places.shape[1]):
            cut = np.flatnonzero(places[:, step] != places[:, step - 1])
            jumps = [own[k][places[k, step]] - own[k][places[k, step - 1]] for k in cut]
            # A loan moves one side of the step, which must be a side without a lock.
            way, side = (-1, slice(step)) if is_locked[step:].any() else (1, slice(step, None))
            loans = way * _loans(jumps) * (not is_locked[side].any())
            wholes = np.rint(loans)
            wholes[:1] -= wholes.sum()
            for k, loan, whole in zip(cut, loans, wholes, strict=True):
                moved = np.unique(places[k, side])
                own[k][moved] += loan
                back[k][moved] -= whole
    pairs = zip(tables, repaid, strict=True)
    return [(np.rint(table.round(_DECIMALS)) + back).ravel() for table, back in pairs]


def taken(exact: Term, whole: Floats) -> float:
    """What rounding takes from the average applicant, which the intercept must give back."""
    return exact.with_scores(exact.table.scores - whole).table.mean()


def _ordered_slots(users: Sequence[tuple[Term, int]]) -> NDArray[np.intp]:
    """For each term, its slot at each stretch of the feature's order, if there is one."""
    axes = [term.axes[axis] for term, axis in users]
    if axes[0].categorical:
        places = np.array([axes[0].slots_in(axis)[1:-1] for axis in axes])
        return places if (np.diff(places) >= 0).all() else places[:, :0]
    finest = replace(axes[0], edges=tuple(sorted({e for axis in axes for e in axis.edges or ()})))
    return np.array([finest.slots_in(axis)[: finest.intervals] for axis in axes])


def _loans(jumps: Sequence[Floats]) -> Floats:
    """What to add to each table's jumps at one step. It sums to zero."""
    for sign in (1, -1):
        least = np.array([(sign * each).min() for each in jumps])
        if least.sum().round(_DECIMALS) >= 0 > least.min(initial=0).round(_DECIMALS):
            debts, spare = np.maximum(-least, 0), np.maximum(least, 0)
            loans: Floats = sign * (debts - spare * debts.sum() / spare.sum())
            return loans
    return np.zeros(len(jumps))
