"""How a feature's total steps along its order, over its table and its grids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stumprank._card import bins
from stumprank._data.vectors import Floats
from stumprank._spec.terms import Places, Term

WAYS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Steps:
    """It reads values for all the entries of some terms, end to end. Higher is riskier."""

    # For each term that has the feature, the places of its values: a row for each stretch of the
    # feature's order, and a column for each cell of its other features.
    places: Sequence[Places]

    @classmethod
    def of(cls, name: str, terms: Sequence[Term]) -> "Steps":
        pairs = zip(terms, bins.starts_of(terms).tolist(), strict=False)
        own = [(t, t.names.index(name), at) for t, at in pairs if name in t.names and not t.is_rule]
        main, *others = (term.axes[axis] for term, axis, _ in own)
        finest = bins.finest(main, others)
        order = slice(1, -1) if finest.categorical else slice(finest.intervals)
        places = []
        for term, axis, start in own:
            lines = np.moveaxis(np.arange(len(term.table.scores)).reshape(term.shape), axis, 0)
            slots = finest.slots_in(term.axes[axis])[order]
            places.append(start + lines.reshape(len(lines), -1)[slots])
        return cls(places)

    def turns(self, values: Floats) -> tuple[Places, Places]:
        """The steps at which anyone's risk rises, and those at which anyone's falls."""
        jumps = [np.diff(values[own], axis=0) for own in self.places]
        most, least = (sum(pick(own, axis=1) for own in jumps) for pick in (np.max, np.min))
        return np.flatnonzero(most > 1e-9), np.flatnonzero(least < -1e-9)

    def ways(self, shape: str, old: Floats, fresh: Floats) -> Floats:
        """For each step: 1 if it must not fall, -1 if it must not rise, and otherwise 0.

        What `shape` leaves to the data is as in the `fresh` values, unless the `old` ones would
        have to jump for that. A step that the rows contradict first goes flat, and then may turn.
        """
        ways, (rises, falls) = self._ways_in(shape, fresh), self.turns(old)
        is_flat = not any(map(len, self.turns(fresh)))
        jumps = (ways[rises] < 0).any() or (ways[falls] > 0).any()
        return self._ways_in(shape, old) if is_flat or jumps else ways

    def _ways_in(self, shape: str, example: Floats) -> Floats:
        (rises, falls), steps = self.turns(example), np.arange(len(self.places[0]) - 1)
        if shape == "peak":
            return np.where(steps <= rises.max(initial=-1), 1.0, -1.0)
        if shape == "valley":
            return np.where(steps <= falls.max(initial=-1), -1.0, 1.0)
        if shape == "where_supported":
            return np.full(len(steps), bool(len(rises)) - bool(len(falls)), np.float64)
        return np.full(
            len(steps), WAYS.get(shape, 1 if len(rises) >= len(falls) else -1), np.float64
        )

    def tightest(
        self, ways: Floats, values: Floats
    ) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """For each step with a way, where it goes that way least: the higher side and the lower."""
        steps, sides = np.flatnonzero(ways), []
        for own in self.places:
            lines = (ways[:, None] * np.diff(values[own], axis=0)).argmin(axis=1)[steps]
            sides.append([own[steps + (ways[steps] == way), lines] for way in (1, -1)])
        return [(tuple(more), tuple(less)) for more, less in np.transpose(sides).tolist()]


def shapes_of(terms: Sequence[Term]) -> dict[str, str | None]:
    """As `monotone` takes them, from terms in points. A plain trend is left to the data.

    The evidence for a shape lay in finer bins than the card has. Were it weighed again on these,
    an edit to one feature could reshape another.
    """
    found: dict[str, str | None] = {}
    risks = -np.concatenate([term.table.scores for term in terms])
    ruled = {name for term in terms if term.is_rule for name in term.names}
    for name in (term.name for term in terms if len(term.axes) == 1 and term.axes[0].edges):
        steps = Steps.of(name, terms)
        rises, falls = steps.turns(risks)
        if len(rises) and len(falls):
            turns = {"peak": rises.max() < falls.min(), "valley": falls.max() < rises.min()}
            found[name] = next((shape for shape, holds in turns.items() if holds), None)
        elif len(steps.places) > 1 and name not in ruled and (len(rises) or len(falls)):
            found[name] = "increasing" if len(rises) else "decreasing"
    return found
