"""Columns that only a loan's history shows to be no features, and those that tick with its age."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.intake.columns import FEW
from stumprank._data.lives import Spells
from stumprank._data.vectors import Floats

OUTCOME = "it tells how the loan ended"
LENGTH = "it tells how long the loan lasted"
AGE = "it only restates the age"
CALENDAR = "it counts calendar periods, and later loans lie beyond them"

# A pattern holds if it does in this share of the rows, since real books have slips.
_NEARLY_ALL = 0.95
_FEWEST_ROWS = 20
# Most loans mature after one of a few terms, so a maturity follows the origin only so closely.
_LOOSELY = 0.25


@dataclass(frozen=True)
class Findings:
    reasons: Mapping[str, str]
    # As in `Ageing`.
    clocks: dict[str, int]
    varying: tuple[str, ...]

    def without(self, names: Collection[str]) -> "Findings":
        clocks = {name: step for name, step in self.clocks.items() if name not in names}
        return Findings({}, clocks, tuple(name for name in self.varying if name not in names))


@dataclass(frozen=True)
class _Column:
    name: str
    # Equal for equal values, and missing is one.
    codes: NDArray[np.uint32]
    # None for text.
    numbers: Floats | None
    is_whole: bool

    def where(self, rows: NDArray[Any]) -> "_Column":
        numbers = None if self.numbers is None else self.numbers[rows]
        return _Column(self.name, self.codes[rows], numbers, self.is_whole)


def examine(
    series: Sequence[pl.Series],
    rows: Spells,
    loans: NDArray[np.intp] | None,
    lives: Spells | None,
    special: Mapping[str, Sequence[float | str]],
    threads: int | None,
) -> Findings:
    """`lives` has each row's whole loan, where that is known. `loans` number those of a panel.

    `special` has the codes of some columns.
    """
    if not series or len(rows.exits) < _FEWEST_ROWS:
        return Findings({}, {}, ())
    columns = list(_varied(series, threads))
    reasons = {each.name: AGE if lives is not rows else LENGTH for each in _of_age(columns, rows)}
    clocks, varying, steady = {}, [], columns
    calendars = []
    if loans is not None and lives is not None:
        _, firsts, numbers = np.unique(loans, return_index=True, return_inverse=True)
        peers = firsts[numbers]
        varying = [e for e in columns if np.mean(e.codes == e.codes[peers]) < _NEARLY_ALL]
        paces = {e.name: _pace(e, special.get(e.name, ()), rows, peers) for e in varying}
        clocks = {name: step for name, (step, _) in paces.items() if step}
        left = lives.exits - rows.exits
        reasons |= {each.name: LENGTH for each in varying if _follows(each, left, _NEARLY_ALL)}
        # One value for each loan: the calendar at its start, its first period and its last.
        for each in (each for each in varying if paces[each.name] == (1, True)):
            reasons[each.name] = CALENDAR
            origins = np.asarray(each.numbers) - rows.exits
            calendars += [(origins + ages)[firsts] for ages in (0, lives.entries, lives.exits)]
        names = {each.name for each in varying}
        steady = [each.where(firsts) for each in columns if each.name not in names]
        lives = lives.where(firsts)
    if lives is not None and len(lives.exits) >= _FEWEST_ROWS:
        for each in steady:
            if any(_follows(each, calendar, _LOOSELY) for calendar in calendars):
                reasons[each.name] = CALENDAR
        reasons = dict.fromkeys(_tell_lengths(steady, lives), LENGTH) | reasons
        reasons |= {each.name: OUTCOME for each in steady if _tells_ending(each, lives.codes)}
    if lives is not rows:
        # A remaining term foretells a maturity, as it should.
        timeless = (each for each in columns if each.name not in clocks)
        reasons |= {each.name: OUTCOME for each in timeless if _tells_ending(each, rows.codes)}
    in_order = {each.name: reasons[each.name] for each in columns if each.name in reasons}
    return Findings(in_order, clocks, tuple(each.name for each in varying))


def _varied(series: Sequence[pl.Series], threads: int | None) -> Iterator[_Column]:
    codes, wholes = _core.intake.Codes(series, threads), _core.intake.whole_ranges(series)
    for at, (column, (count, _)) in enumerate(zip(series, codes.variety(), strict=True)):
        is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
        if count > 1:
            numbers = column.alias("").cast(pl.Float64).to_numpy() if is_number else None
            is_whole = is_number and count > 2 and wholes[at] is not None
            yield _Column(column.name, codes.column(at), numbers, is_whole)


def _of_age(columns: Sequence[_Column], rows: Spells) -> list[_Column]:
    """Those with one value for each age."""
    _, firsts, ages = np.unique(rows.exits, return_index=True, return_inverse=True)
    if 2 * len(firsts) > len(ages):
        return []
    peers = firsts[ages]
    return [each for each in columns if (each.codes == each.codes[peers]).all()]


def _pace(
    column: _Column, codes: Sequence[float | str], rows: Spells, peers: NDArray[np.intp]
) -> tuple[int, bool]:
    """1 or -1 if its values rise or fall by one a period, or else 0; and whether all loans' do.

    A missing value or a code is no value. `peers` has one row of each row's loan.
    """
    if column.numbers is None:
        return 0, False
    elapsed = rows.exits - rows.exits[peers]
    values = np.where(np.isin(column.numbers, codes), np.nan, column.numbers)
    moves = (values - values[peers])[elapsed != 0] / elapsed[elapsed != 0]
    known = np.count_nonzero(~np.isnan(moves))
    for step in (1, -1):
        agreeing = np.count_nonzero(np.abs(moves - step) < 1e-9)
        if known >= _FEWEST_ROWS and agreeing >= _NEARLY_ALL * known:
            return step, bool(agreeing >= _NEARLY_ALL * len(moves))
    return 0, False


def _follows(column: _Column, anchor: NDArray[Any], share: float) -> bool:
    """Whether the anchor accounts for that share of the rows that lack the commonest value.

    With an anchor that has nothing to do with the column, values would only scatter further.
    """
    if column.numbers is None or not column.is_whole:
        return False
    scattered = _uncommon(column.numbers)
    closest = min(_uncommon(column.numbers - anchor), _uncommon(column.numbers + anchor))
    return scattered >= _FEWEST_ROWS and closest <= (1 - share) * scattered


def _uncommon(values: Floats) -> int:
    counts = np.unique(values, return_counts=True, equal_nan=False)[1]
    return len(values) - int(counts.max())


def _tell_lengths(columns: Sequence[_Column], lives: Spells) -> Iterator[str]:
    """Those that give a loan's last age or its periods seen, alone or by their difference."""
    anchors = [each for each in (lives.exits, lives.lengths) if np.ptp(each)]
    wholes = [(c, c.numbers) for c in columns if c.is_whole and c.numbers is not None]
    by_shape = {(numbers - numbers[0]).tobytes(): each.name for each, numbers in wholes}
    for each, numbers in wholes:
        for anchor in anchors:
            if _follows(each, anchor, _NEARLY_ALL):
                yield each.name
            rest = numbers - anchor
            if (other := by_shape.get((rest - rest[0]).tobytes())) not in (None, each.name):
                yield from (each.name, str(other))


def _tells_ending(column: _Column, codes: NDArray[np.int8]) -> bool:
    """Whether nearly all the rows of some cause have values that open rows nearly never do."""
    for code in range(1, codes.max() + 1):
        own = codes == code
        usual = codes == 0 if np.count_nonzero(codes == 0) >= _FEWEST_ROWS else ~own
        if min(np.count_nonzero(own), np.count_nonzero(usual)) < _FEWEST_ROWS // 2:
            continue
        if np.mean(_strange(column.where(own), column.where(usual))) >= _NEARLY_ALL:
            return True
    return False


def _strange(rows: _Column, usual: _Column) -> NDArray[np.bool_]:
    # As many slips as would not outnumber the rows that they are taken for.
    slips = int((1 - _NEARLY_ALL) * min(len(rows.codes), len(usual.codes) / FEW))
    counts = np.bincount(usual.codes, minlength=rows.codes.max() + 1)
    is_new: NDArray[np.bool_] = counts[rows.codes] <= slips
    if np.count_nonzero(counts > slips) <= FEW and counts[counts <= slips].sum() <= slips:
        return is_new
    if rows.numbers is None or usual.numbers is None:
        return np.zeros_like(is_new)
    known = usual.numbers[~np.isnan(usual.numbers)]
    ends = np.partition(known, [slips, -1 - slips])
    beyond = (rows.numbers < ends[slips]) | (rows.numbers > ends[-1 - slips])
    return np.where(np.isnan(rows.numbers), is_new, beyond)
