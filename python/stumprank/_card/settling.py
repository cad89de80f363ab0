"""A refit's points: the best for its rows under the priors that the card carries.

The solver has made a fresh fit first. That gives the bins, the tallies, and the priors of whatever
the old card cannot speak for.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from stumprank._card import bins, editing, priors, rounding, scaling
from stumprank._card.constraints import Constraints, InfeasibleError
from stumprank._card.design import MOST_BINS
from stumprank._card.kept import Kept
from stumprank._card.objective import Part, best_points
from stumprank._card.rows import Batch
from stumprank._data.vectors import Floats
from stumprank._fit.additive.plan import Treatment
from stumprank._fit.additive.unreached import Levelling
from stumprank._spec.card import Characteristic, Content
from stumprank._spec.terms import Term


@dataclass(frozen=True)
class Fresh:
    """The solver's fit, and what it kept to."""

    content: Content
    treatments: Mapping[str, Treatment]
    min_bin_bads: int | None
    levelling: Levelling

    def neutral(self, table: Characteristic) -> list[int]:
        """The slots that `missing_points` or `min_bin_bads` leaves without points."""
        feature, (counts, weights, bads) = table.feature, table.term.table.census.T
        found = bins.blanks(feature) if self.treatments[feature.name].missing == "neutral" else []
        others = {*range(feature.slot_count)} - {*bins.ordinary(feature)}
        few = (
            at for at in others if counts[at] * bads[at] < (self.min_bin_bads or 0) * weights[at]
        )
        return [*found, *(at for at in few if not table.points[at])]

    def chosen(self, table: Characteristic) -> list[int]:
        """The slots whose points follow from the modeller's wishes."""
        is_fitted = self.treatments[table.feature.name].missing == "fitted"
        blanks = [] if is_fitted else bins.blanks(table.feature)
        return [*table.locked, *blanks, *(at for own in table.tied for at in own)]


def settled(old: Content, kept: Kept, fresh: Fresh, batches: Iterable[Batch]) -> Content:
    """`old` is as it was fitted, and `batches` are the rows in all the fresh card's terms."""
    new, earlier = fresh.content, _counterparts(old, fresh.content, kept.released)
    pairs = zip(earlier, new.characteristics, strict=True)
    share = priors.novelty(old, new, ((a.term.table, b.term.table) for a, b in pairs if a))
    if share == 1 or not any(earlier) or bins.starts_of(new.terms)[-1] > MOST_BINS:
        return priors.recorded(new, batches)
    residuals = priors.Residuals(new)
    parts = [Part.of(new, batch) for batch in map(residuals.add, batches)]
    parts = [replace(p, weights=p.weights * residuals.units.take(p.is_bad)) for p in parts]
    new, stretch = residuals.recorded(new), new.scale.factor / old.scale.factor

    both = list(zip(earlier, new.characteristics, strict=True))
    every = [replace(b, prior=priors.carried(a, b, share, stretch)) if a else b for a, b in both]
    before = -np.concatenate([(a or b).points for a, b in both])
    # Shapes give way to a lock, and to rows that are mostly new.
    shaped = {b.term.name: before for a, b in both if a and a.locked == b.locked and share < 0.5}
    zeros = {c.term.name: kept.zeros(c.feature) + fresh.neutral(c) for c in every if not c.crossed}
    constraints = Constraints.of(every, fresh.treatments, zeros, shaped)
    carrying = replace(new, characteristics=tuple(every))
    try:
        return _with_points(carrying, best_points(carrying, parts, constraints), fresh)
    except InfeasibleError:
        # The old shapes and means may leave no room for what the fresh fit holds.
        return new


def _counterparts(
    old: Content, new: Content, released: Collection[str]
) -> list[Characteristic | None]:
    """For each of the new terms, the old one whose prior it takes."""

    def key(each: Characteristic) -> object:
        slots = tuple(tuple(map(bins.identity, axis.slots())) for axis in each.term.axes)
        return each.term.names, slots, each.term.inside, each.tied

    before, after = ({key(each): each for each in own.characteristics} for own in (old, new))
    # A table shares its effect with its grids and rules.
    changed = map((before | after).__getitem__, before.keys() ^ after.keys())
    loose = {*released, *(name for each in changed if each.crossed for name in each.term.names)}
    return [None if each.term.name in loose else before.get(own) for own, each in after.items()]


def _with_points(content: Content, points: Floats, fresh: Fresh) -> Content:
    """`points` are exact, and end with the intercept's."""
    every = content.characteristics
    *tables, (intercept,) = np.split(points, bins.starts_of(content.terms)[1:])
    chosen = {each.term.name: fresh.chosen(each) for each in every if not each.crossed}
    exact = fresh.levelling.applied(
        [*map(Term.with_scores, content.terms, tables)], chosen, every=True
    )
    # The old points of a value never seen may have been rounded the other way.
    exact = [
        term.with_scores(np.where(abs(term.table.scores - own) < 1, own, term.table.scores))
        for term, own in zip(exact, tables, strict=True)
    ]
    whole = rounding.whole_points(exact, [each.locked for each in every])
    intercept += sum(map(rounding.taken, exact, whole))
    changed = [
        editing.with_points(c, [*map(int, own)]) for c, own in zip(every, whole, strict=True)
    ]
    new = editing.repointed(content, changed, scaling.TOO_SMALL)
    return replace(new, intercept_points=round(intercept))
