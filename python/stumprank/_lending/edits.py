"""A card as it was before it was overridden or calibrated. Its baseline describes that card."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from stumprank._card.editing import find_bins, find_holder
from stumprank._data import frames
from stumprank._data.vectors import Floats
from stumprank._lending.subject import ScoredRows
from stumprank._spec.card import Content
from stumprank._spec.terms import Term


@dataclass(frozen=True)
class Undoing:
    """Points to add to a card's: a constant, and one entry of each of some tables."""

    shift: float = 0.0
    terms: Sequence[Term] = ()

    @classmethod
    def to(cls, content: Content, points: Sequence[Sequence[float]], shift: float) -> "Undoing":
        """`points` are the wanted ones of each characteristic."""
        pairs = zip(content.characteristics, points, strict=True)
        changes = ((each.term, np.subtract(wanted, each.points)) for each, wanted in pairs)
        return cls(shift, [term.with_scores(change) for term, change in changes if change.any()])

    @classmethod
    def of_edits(cls, content: Content, *, since_outcomes: bool) -> "Undoing":
        """Of the overrides, and of any move to a long-run rate.

        A calibration on outcomes stays, and with `since_outcomes` so do the overrides before it.
        """
        fitted, shift = dict[tuple[str, str], float](), 0.0
        for edit in content.standing:
            made = edit.details
            if edit.kind == "with_points":
                fitted.setdefault((made["feature"], made["bin"]), made["was"])
            elif edit.kind == "calibrate" and made["slope"] is None:
                shift -= made["shift"]
            elif edit.kind == "calibrate":
                fitted = {key: points * made["slope"] for key, points in fitted.items()}
                fitted = {} if since_outcomes else fitted
                shift = made.get("beyond_observed", 0.0)
        tables = [list(map(float, each.points)) for each in content.characteristics]
        for (name, text), was in fitted.items():
            at = find_holder(content, name, text)
            tables[at][find_bins(content.characteristics[at].term, text)[0]] = was
        return cls.to(content, tables, shift)

    @property
    def columns(self) -> set[str]:
        """An override may have left one of these no points, and so no place in scoring."""
        return {name for term in self.terms for name in term.names}

    def is_possible(self, columns: Collection[str]) -> bool:
        return self.columns <= set(columns)

    def risk(self, rows: ScoredRows) -> Floats:
        risk = rows.risk - self.shift if self.shift else rows.risk
        for term in self.terms:
            columns = zip(term.names, frames.feature_columns(rows.frame, term.axes), strict=True)
            risk = risk - np.array(term.table.scores)[term.locate(dict(columns), None)]
        return risk


def long_run_rate(content: Content) -> float | None:
    rates = [edit.details["bad_rate"] for edit in content.standing if edit.kind == "calibrate"]
    return rates[-1] if rates else None


def is_recalibrated(content: Content) -> bool:
    """On outcomes, which then take the place of training's."""
    return any(e.kind == "calibrate" and e.details["slope"] is not None for e in content.standing)
