"""The shapes that the data gave a card's features, which a refit keeps.

The evidence for a shape lay in finer bins than the card has. Were it weighed again on these, an
edit to one feature could reshape another.
"""

from collections.abc import Sequence

import numpy as np

from stumprank._data.feature import refined
from stumprank._spec.terms import Term


def shapes_of(terms: Sequence[Term]) -> dict[str, str | None]:
    """As `monotone` takes them, from terms in points. A plain trend is left to the data."""
    found: dict[str, str | None] = {}
    for main in (term for term in terms if len(term.axes) == 1 and term.axes[0].edges):
        own = [term for term in terms if main.name in term.names and not term.is_rule]
        least, most = _steps(main.name, own)
        rises, falls = np.flatnonzero(least < 0), np.flatnonzero(most > 0)
        is_ruled = any(term.is_rule and main.name in term.names for term in terms)
        if len(rises) and len(falls):
            turns = {"peak": rises.max() < falls.min(), "valley": falls.max() < rises.min()}
            found[main.name] = next((shape for shape, holds in turns.items() if holds), None)
        elif len(own) > 1 and not is_ruled and (len(rises) or len(falls)):
            found[main.name] = "increasing" if len(rises) else "decreasing"
    return found


def ways_of(name: str, terms: Sequence[Term]) -> dict[float, int]:
    """By edge: 1 if no one's points fall there, -1 if no one's rise, and otherwise 0."""
    own = [term for term in terms if name in term.names and not term.is_rule]
    edges = sorted({e for term in own for e in term.axes[term.names.index(name)].edges or ()})
    steps = zip(edges, *_steps(name, own), strict=True)
    return {edge: 1 if least >= 0 else -int(most <= 0) for edge, least, most in steps}


def _steps(name: str, terms: Sequence[Term]) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that anyone's points change from each interval to the next."""
    axes = [term.names.index(name) for term in terms]
    finest, places = refined([term.axes[at] for term, at in zip(terms, axes, strict=True)])
    least, most = np.zeros((2, finest.intervals - 1))
    for term, at, slots in zip(terms, axes, places, strict=True):
        lines = np.moveaxis(np.reshape(term.table.scores, term.shape), at, 0)
        steps = np.diff(lines.reshape(len(lines), -1)[slots[: finest.intervals]], axis=0)
        least, most = least + steps.min(axis=1), most + steps.max(axis=1)
    return least, most
