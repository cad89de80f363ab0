"""Which rows of a term a person is shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stumprank._data.feature import Slot
from stumprank._data.vectors import Floats
from stumprank._display.views import counted
from stumprank._lending.yardstick import entry_texts
from stumprank._spec.printing import in_full
from stumprank._spec.terms import Term
from stumprank.metrics._bins import ratio

_LEADING = 20


@dataclass(frozen=True)
class Listing:
    """Lines, each of which stands for one or more of a term's entries."""

    term: Term
    names: list[str]
    # Each entry's line.
    index: NDArray[np.intp]
    # What was left out, in words.
    note: str = ""

    @classmethod
    def of(cls, term: Term, most: int) -> "Listing":
        """Every entry, unless there are more than `most` labels or cells."""
        axis, size = term.axes[0], len(term.table.scores)
        if term.is_rule:
            return cls(term, entry_texts(term, range(size)), np.arange(size))
        if size - (axis.intervals if len(term.axes) == 1 else 0) > most:
            return cls._summary(term)
        entries = term.entries()
        names = [_name(e.slots[0]) if len(e.slots) == 1 else e.text for e in entries]
        return cls(term, names, np.argsort([entry.at for entry in entries]))

    @classmethod
    def _summary(cls, term: Term) -> "Listing":
        """The entries that move the most rows the furthest, and one line for all the others."""
        table, axis, single = term.table, term.axes[0], len(term.axes) == 1
        scores, entries = np.array(table.scores), np.arange(len(table.scores))
        # Intervals, unseen and missing values, and a sparse term's other pairs keep their lines.
        fixed = (
            [*range(axis.first_level), entries[-1]]
            if single
            else entries[len(term.cells or entries) :]
        )
        rest = np.setdiff1d(entries, fixed)
        pull = np.abs(scores - table.mean()) * np.sqrt(table.weights)
        leading = rest[np.argsort(-pull[rest], kind="stable")[:_LEADING]]
        shown = np.array([*leading[np.argsort(-scores[leading], kind="stable")], *fixed])
        index = np.full(len(entries), len(shown))
        index[shown] = np.arange(len(shown))
        noun, others = "group" if single else "cell", scores[index == len(shown)]
        names = [*entry_texts(term, shown), f"({counted(len(others), f'other {noun}')})"]
        note = (
            f"Of {counted(len(rest), noun)}, the {_LEADING} that matter most are listed, by their "
            f"distance from the mean times the root of their weight. The others run from "
            f"{others.min():.3g} to {others.max():.3g}, and their line shows their mean."
        )
        return cls(term, names, index, note)

    def total(self, values: object) -> Floats:
        return np.bincount(self.index, np.asarray(values), len(self.names)).astype(np.float64)

    @property
    def scores(self) -> Floats:
        table = self.term.table
        scores = np.empty(len(self.names))
        scores[self.index] = table.scores
        if self.note:
            mean = ratio(
                self.total(np.multiply(table.scores, table.weights)), self.total(table.weights)
            )
            scores[-1] = np.nan_to_num(mean[-1], nan=scores[-1])
        return scores


def _name(slot: Slot) -> str:
    return f"code {slot.text}" if slot.kind == "special" else in_full(slot)
