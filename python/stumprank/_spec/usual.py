"""What each feature held in training, and the check of a batch against it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass

import polars as pl

from stumprank import _core
from stumprank._base.errors import warn
from stumprank._data.feature import Feature


@dataclass(frozen=True)
class Usual:
    """Shares are of all rows. The other numbers are rounded, so that none is one person's."""

    # No ordinary value was outside these.
    low: float
    high: float
    # The first and the last decile of the sizes that are not zero.
    small: float
    large: float
    # The shares of the commonest ordinary value, of missing values, and of labels with no bin.
    commonest: float
    missing: float
    unseen: float


class Watch:
    """Tells of a batch whose columns no drift could explain."""

    def __init__(
        self, features: Sequence[Feature], usual: Mapping[str, Usual], sloped: Collection[int] = ()
    ) -> None:
        self._features, self._usual, self._sloped = features, usual, sloped
        known = [astuple(usual[each.name]) if each.name in usual else None for each in features]
        self._core = _core.intake.Watch(features, known)

    def check(self, columns: "_core.intake.Imported", told: set[str]) -> None:
        """Warns of each column once: those in `told` have been named, and it adds to them."""
        for at, kind, figure in self._core.faults(columns):
            if (name := self._features[at].name) not in told:
                told.add(name)
                warn(
                    f"column {name!r} {_fault(kind, figure, self._usual[name], at in self._sloped)}"
                )


def _fault(kind: str, figure: float, usual: Usual, has_slope: bool) -> str:
    if kind == "units":
        size = f"{float(f'{figure:.2g}'):g} times"
        return f"has values about {size} their size in training; is it in other units?"
    rows = f"in {figure:.0%} of these rows"
    effect = "where its slope goes on" if has_slope else "which score as its ends do"
    return {
        "outside": f"lies beyond its training range of {usual.low:g} to {usual.high:g} {rows}, "
        f"{effect}; is it in other units, or does it hold a new code?",
        "flood": f"has one value {rows}, against at most {usual.commonest:.0%} in training; is "
        "that a new code, or a default?",
        "missing": f"is missing {rows}, against {usual.missing:.0%} in training",
        "unseen": f"has labels that the model does not know {rows}, against {usual.unseen:.0%} in "
        "training; they score as unseen",
    }[kind]


def is_checked(columns: Sequence[pl.Series]) -> bool:
    return len(columns[0]) >= _core.intake.FEWEST_CHECKED_ROWS
