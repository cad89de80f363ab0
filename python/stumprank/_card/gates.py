"""The conditions under which a term of a card with grids or rules may give a reason.

A term can fall short of its baseline while the facts that it names help the applicant, because
other terms read those facts too. Its gate sums them all, and is open if they fall short together.
"""

from collections.abc import Sequence

import numpy as np

from stumprank._data.feature import Feature, refined
from stumprank._data.vectors import Floats
from stumprank._exports.reasons import LEAST_SHORTFALL, Gate
from stumprank._spec.terms import Table, Term

# Gates count in whole parts of a point, so that every export gets the same sum.
_PARTS = 1024


def gates_of(terms: Sequence[Term], baselines: Sequence[float]) -> list[Gate | None]:
    """For each term. Those on one set of features share theirs."""
    gaps = [
        term.with_scores(level - np.array(term.table.scores))
        for term, level in zip(terms, baselines, strict=True)
    ]
    mains = {term.name: term for term in terms if len(term.axes) == 1}
    found: dict[frozenset[str], Gate | None] = {}
    for names in dict.fromkeys(frozenset(term.names) for term in terms):
        parts = [gap for gap in gaps if {*gap.names} <= names and not gap.is_zero]
        if len(names) == 1:
            (name,) = names
            joint = (term for term in terms if len(term.axes) > 1 and name in term.names)
            parts += [_due_to(mains[name], term) for term in joint if parts]
        whole = [
            part.with_scores(np.rint(np.multiply(part.table.scores, _PARTS))) for part in parts
        ]
        found[names] = Gate(1 - int(LEAST_SHORTFALL * _PARTS), whole) if len(parts) > 1 else None
    return [found[frozenset(term.names)] for term in terms]


def _due_to(main: Term, joint: Term) -> Term:
    """What a grid or a rule would gain on average from other values of this feature alone."""
    at = joint.names.index(main.name)
    places = joint.place([*np.indices(joint.shape)])
    points = np.array(joint.table.scores)[places]
    usual = np.average(points, at, _weights(main, joint.axes[at]) + 1e-300, keepdims=True)
    none = (0,) * points.size
    return Term(joint.axes, Table(tuple((usual - points).ravel().tolist()), none, none))


def _weights(main: Term, axis: Feature) -> Floats:
    """Of the training rows, by slot of `axis`. A bin of `main` that it cuts is shared evenly."""
    own, slots = refined([main.axes[0], axis])[1]
    pieces = np.take(main.table.weights, own) / np.bincount(own)[own]
    return np.bincount(slots, pieces, axis.slot_count).astype(np.float64)
