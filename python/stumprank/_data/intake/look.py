"""A few rows of a frame, coded so that intake can ask many cheap questions of them."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.streaming import glanced_rows
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, are_numbers, dot

if TYPE_CHECKING:
    from stumprank._core.intake import Codes

_CELLS = 1 << 20
# Two rows of a case meet in a sample as often for any size of frame, if it grows as the root.
_ROWS_A_ROOT = 24
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid)$|^id[\W_])|[a-z](Id|ID|Key)$|^ID[a-z]")
_FIRST_TEXTS = 40
# Where a row has this many matches by chance alone, a match says nothing.
_CROWDED = 0.5


class Column(NamedTuple):
    at: int
    name: str
    is_text: bool
    is_number: bool
    # Among distinct rows. Missing counts as a value.
    distinct: int
    # The chance that two rows agree.
    collision: float
    # The least and the greatest value, if all are whole numbers.
    whole: tuple[float, float] | None

    @property
    def is_named_as_id(self) -> bool:
        return bool(_ID_NAME.search(self.name))


@dataclass(frozen=True)
class Look:
    # Exact copies included.
    rows: Training
    # Their share of all rows.
    share: float
    # Of the rows that repeat no earlier one in the features, which stand at `firsts`.
    codes: "Codes"
    firsts: NDArray[np.uintp]
    threads: int | None
    # Of all `rows`.
    all_codes: "Codes"
    # Each column's `whole`.
    wholes: Sequence[tuple[float, float] | None]

    @classmethod
    def of(cls, glance: Training, total: int, threads: int | None) -> "Look":
        width = len(glance.columns)
        most = min(_CELLS // width, int(_ROWS_A_ROOT * math.sqrt(total)))
        chosen = glanced_rows(glance.rows, width, most)
        rows = glance if len(chosen) == glance.rows else glance.take(chosen)
        codes = _core.intake.Codes(rows.columns, threads)
        wholes = _core.intake.whole_ranges(rows.columns)
        return cls(rows, rows.rows / total, *codes.distinct(), threads, codes, wholes)

    def without(self, names: Collection[str]) -> "Look":
        """Rows that differ only in those columns are then copies."""
        places = [at for at, name in enumerate(self.rows.names) if name not in names]
        if len(places) == len(self.rows.names):
            return self
        columns = [self.rows.columns[at] for at in places]
        types = [self.rows.types[at] for at in places]
        rows, codes = replace(self.rows, columns=columns, types=types), self.all_codes.only(places)
        wholes = [self.wholes[at] for at in places]
        return Look(rows, self.share, *codes.distinct(), self.threads, codes, wholes)

    @property
    def size(self) -> int:
        return len(self.firsts)

    @cached_property
    def columns(self) -> list[Column]:
        variety = self.codes.variety()
        facts = zip(self.rows.names, self.rows.types, variety, self.wholes, strict=True)
        return [
            Column(
                at,
                name,
                kind == "text",
                kind == "number",
                *variety,
                whole if whole and max(map(abs, whole)) < 2**64 else None,
            )
            for at, (name, kind, variety, whole) in enumerate(facts)
        ]

    def values(self, column: Column) -> pl.Series:
        """In the distinct rows."""
        values = self.rows.columns[column.at].alias("")
        return values if self.size == self.rows.rows else values[self.firsts]

    def numbers(self, column: Column) -> Floats:
        """Likewise, with NaN for null. Polars takes far longer over a cast and a gather."""
        values = self.rows.columns[column.at]
        plain = values if values.dtype.is_numeric() else values.cast(pl.Float64)
        return plain.to_numpy().astype(np.float64, copy=False)[self.firsts]

    def some_texts(self, column: Column) -> list[str]:
        """The first few that are not blank."""
        texts = self.rows.columns[column.at]
        found = [each for each in texts[:_FIRST_TEXTS].to_list() if each]
        return found or [each for each in texts.to_list() if each][:_FIRST_TEXTS]

    @cached_property
    def outcomes(self) -> Floats:
        """The distinct rows' labels as standardised ranks. Zero where they are not known."""
        return self.all_outcomes[self.firsts]

    @cached_property
    def all_outcomes(self) -> Floats:
        labels = self.rows.labels.alias("")
        ordered = labels if are_numbers(labels) else labels.cast(pl.String)
        ranks = ordered.rank().to_numpy() if labels.count() else np.zeros(len(labels))
        centred: Floats = np.nan_to_num(ranks - np.nanmean(ranks))
        return centred / (math.sqrt(dot(centred, centred) / max(labels.count(), 1)) or 1)

    def chance_pairs(self, columns: Sequence[Column]) -> float:
        """The pairs of distinct rows that would agree in all of them, if they were independent."""
        return self.size**2 / 2 * math.prod(each.collision for each in columns)

    @cached_property
    def tells_cases_apart(self) -> bool:
        """Whether two rows that agree in everything are copies, and no match by chance."""
        # Among distinct rows nothing agrees, so a row must be allowed to meet itself.
        chances = (each.collision + (1 - each.collision) / self.size for each in self.columns)
        return math.prod(chances) * self.size / self.share < _CROWDED
