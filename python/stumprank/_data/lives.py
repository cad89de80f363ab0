"""When loans were at risk and how they ended, from a panel or from a row for each loan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import vectors
from stumprank._data.vectors import Label

Ages = NDArray[np.int32]
# A century of days. A number beyond it is a date.
OLDEST = 40_000
_MOST_CAUSES = 20
# The columns of a curve that are no cause.
CURVE_COLUMNS = ("row", "step", "survival")


def distinct(outcomes: pl.Series) -> list[Label]:
    """In order, with whole floats as integers, and without nulls."""
    if outcomes.dtype.is_temporal():
        raise InputError(f"the outcomes must be numbers, booleans or text, not {outcomes.dtype}")
    found = (each for each in vectors.plain_labels(outcomes) if each is not None and each == each)
    return sorted(int(e) if isinstance(e, float) and e.is_integer() else e for e in found)


@dataclass(frozen=True)
class Endings:
    """A row's code is 0 while the loan is open, and otherwise its cause's place from 1."""

    causes: tuple[Label, ...]
    # None if open loans have no value.
    censored: Label | None

    @classmethod
    def of(cls, outcomes: pl.Series, censored: Any) -> "Endings":
        """`outcomes` need hold each value only once."""
        censored = censored.item() if isinstance(censored, np.generic) else censored
        if not isinstance(censored, Label | None):
            raise InputError(f"censored must be one value of the outcomes, not {censored!r}")
        found, named = distinct(outcomes), vectors.describe(outcomes, "the outcomes")
        if outcomes.is_empty():
            raise InputError("there are no rows to fit")
        if len(found) > _MOST_CAUSES + 1:
            raise InputError(
                f"{named} have {len(found):,} values, and each would be a cause; they should say "
                f"how a loan ended, in at most {_MOST_CAUSES} ways"
            )
        # Among codes, a lack of zeros only means that every loan has ended.
        are_codes = censored == 0 and not any(isinstance(each, str) for each in found)
        if not (censored is None or censored in found or are_codes):
            raise InputError(
                f"{named} hold {found}, and not {censored!r}; say which means that a loan is still "
                "open with " + argument("censored") + ", which may be None for a null"
            )
        if not (causes := tuple(each for each in found if each != censored)):
            raise InputError(f"no loan ends: {named} hold only {censored!r}")
        if clashes := {*causes} & {*CURVE_COLUMNS}:
            raise InputError(f"a cause cannot be called {clashes.pop()!r}, as a curve's column is")
        return cls(causes, found[found.index(censored)] if censored in found else censored)

    @property
    def names(self) -> list[str]:
        return list(map(str, self.causes))

    @property
    def titles(self) -> list[str]:
        """For a sentence."""
        return [each if isinstance(each, str) else f"cause {each}" for each in self.causes]

    def coding(self, outcomes: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """Null for any other value."""
        is_text = any(isinstance(cause, str) for cause in self.causes)
        if is_text == (dtype.is_numeric() or dtype == pl.Boolean) and dtype != pl.Null:
            raise InputError(f"the outcomes are of type {dtype}, but the causes are {self.causes}")
        plain = outcomes.cast(pl.String) if is_text else outcomes.cast(pl.Float64).fill_nan(None)
        known = [self.censored, *self.causes]
        keys = [each if is_text or each is None else float(each) for each in known]
        return pl.coalesce(
            pl.when(plain.eq_missing(key)).then(pl.lit(code, pl.Int8))
            for code, key in enumerate(keys)
        )

    def codes(self, outcomes: pl.Series) -> pl.Series:
        coding = self.coding(pl.first(), outcomes.dtype)
        codes = outcomes.to_frame("outcome").select(coding).to_series()
        if codes.has_nulls():
            row = codes.is_null().arg_true()[0]
            raise InputError(
                f"{vectors.describe(outcomes, 'the outcomes')} have {outcomes[row]!r} in row "
                f"{row}, which is neither a cause, of {self.causes}, nor "
                + argument("censored", self.censored)
            )
        return codes.alias(outcomes.name)


def ages(values: pl.Series, role: str, least: int = 0) -> Ages:
    """Whole numbers of periods."""
    named = vectors.describe(values, role)
    if values.dtype.is_temporal():
        raise InputError(
            f"{named} must count the periods since a loan began, not be {values.dtype}"
        )
    numbers = vectors.real_values(values, role)
    if (unfit := (numbers < least) | (numbers > OLDEST) | (numbers != np.floor(numbers))).any():
        row = int(unfit.argmax())
        raise InputError(
            f"{named} count the periods since a loan began, in whole numbers from {least} to "
            f"{OLDEST:,}, but row {row} has {numbers[row]:.10g}"
        )
    return numbers.astype(np.int32)


def require_order(entries: NDArray[Any], exits: NDArray[Any], ended: NDArray[np.bool_]) -> None:
    if (early := exits < entries).any():
        row = int(early.argmax())
        raise InputError(
            f"row {row} exits at age {exits[row]:g}, before its entry at {entries[row]:g}; a "
            "duration counts from the loan's start, not from its entry"
        )
    if (instant := ended & (exits == entries)).any():
        row = int(instant.argmax())
        raise InputError(
            f"row {row} ends at age {exits[row]:g}, its entry, so it was never at risk: a loan's "
            "first period is the one after its entry, which is 0 by default. If both ends count, "
            "subtract 1 from the entries, or add 1 to the durations"
        )


@dataclass(frozen=True)
class Spells:
    """Each row is at risk at the ages after its entry, up to its exit, where it has its code."""

    entries: Ages
    exits: Ages
    codes: NDArray[np.int8]

    @classmethod
    def of_panel(cls, period: pl.Series, codes: pl.Series) -> "Spells":
        exits = ages(period, "the periods")
        return cls(exits - 1, exits, codes.to_numpy())

    @classmethod
    def of_loans(cls, duration: pl.Series, entry: pl.Series | None, codes: pl.Series) -> "Spells":
        exits = ages(duration, "the durations")
        entries = np.zeros_like(exits) if entry is None else ages(entry, "the entries", -1)
        require_order(entries, exits, codes.to_numpy() > 0)
        return cls(entries, exits, codes.to_numpy())

    @classmethod
    def joining(cls, parts: Sequence["Spells"]) -> "Spells":
        columns = zip(*((each.entries, each.exits, each.codes) for each in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def where(self, chosen: NDArray[Any] | slice) -> "Spells":
        return Spells(self.entries[chosen], self.exits[chosen], self.codes[chosen])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return (self.exits - self.entries).astype(np.int64)

    def periods(self, places: NDArray[Any] | None = None) -> tuple[NDArray[np.intp], "Spells"]:
        """The panel that these rows stand for, or some `places` in it, and each period's row."""
        ends = np.cumsum(self.lengths)
        if places is None:
            owners = np.repeat(np.arange(len(ends)), self.lengths)
            places = np.arange(len(owners))
        else:
            owners = np.searchsorted(ends, places, "right")
        left = (ends[owners] - 1 - places).astype(np.int32)
        exits = self.exits[owners] - left
        return owners, Spells(exits - 1, exits, self.codes[owners] * (left == 0))

    def stretches(self, periods: int) -> list[slice]:
        """Runs of rows that have about so many periods each."""
        starts = np.unique((np.cumsum(self.lengths) - 1) // periods, return_index=True)[1].tolist()
        return list(map(slice, starts, [*starts[1:], len(self.exits)]))


@dataclass(frozen=True)
class Histories:
    """The loans of a panel."""

    # For each row: a number for its loan, from 0.
    loans: NDArray[np.intp]
    # For each loan: its youngest row and its oldest.
    firsts: NDArray[np.intp]
    lasts: NDArray[np.intp]

    @classmethod
    def of(cls, ids: pl.Series, rows: Spells, *, is_checked: bool = True) -> "Histories":
        numbers = ids.rank("dense").to_numpy().astype(np.intp) - 1
        order = np.argsort(numbers * (OLDEST + 1) + rows.exits, kind="stable")
        goes_on = np.diff(numbers[order]) == 0
        if is_checked:
            _require_one_life(ids, rows, order[:-1][goes_on], order[1:][goes_on])
        return cls(numbers, order[np.append(True, ~goes_on)], order[np.append(~goes_on, True)])

    def lives(self, rows: Spells) -> Spells:
        """A row for each loan."""
        return Spells(rows.entries[self.firsts], rows.exits[self.lasts], rows.codes[self.lasts])


def _require_one_life(
    ids: pl.Series, rows: Spells, earlier: NDArray[np.intp], later: NDArray[np.intp]
) -> None:
    def loan(row: int) -> str:
        return f"loan {ids[row]!r}" + f" (column {ids.name!r})" * bool(ids.name)

    if len(twice := earlier[rows.exits[earlier] == rows.exits[later]]):
        raise InputError(
            f"{loan(int(twice[0]))} has the period {rows.exits[twice[0]]} twice, and "
            f"{len(twice):,} rows in all repeat one; drop the repeats, or name each loan's "
            "own id as " + argument("validation_group")
        )
    if len(ended := earlier[rows.codes[earlier] > 0]):
        raise InputError(
            f"{loan(int(ended[0]))} ends in period {rows.exits[ended[0]]} but has later rows, as "
            f"{ids[ended].n_unique():,} loans do in all; drop the rows after a loan's end, and "
            "give its outcome only in its last row"
        )
