"""How far the score and each table's rows have moved from their yardsticks, period by period."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stumprank._data.intake.sampling import Sampling
from stumprank._data.vectors import Floats
from stumprank._lending.drift import Yardsticks, band_of
from stumprank._lending.subject import OTHER_RULES, Index, ScoredRows, cases_of
from stumprank._lending.yardstick import Yardstick
from stumprank._spec.model import free_name
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.stability import Noise, independent, loudest, share_noise

# The chance of any false alarm in one period, over the score and all the features together.
LEVEL = 0.005
NO_ROWS = "the period has no rows"

# Tables are counted together while their joint table stays in the processor's cache.
_JOINT_CELLS = 2**16
_FIGURES = ("psi", "p_value", "points_shift", "missing_share", "unseen_share")


@dataclass(frozen=True)
class _Batch:
    """Rows in groups are kept, since a group may go on in a later batch."""

    index: Index
    sampling: Sampling
    # For each yardstick, each row's bin.
    bins: list[Index]


class PeriodTotals:
    """The weight in each entry of each yardstick's table, for each period."""

    def __init__(self, yardsticks: Yardsticks, periods: int) -> None:
        self.yardsticks = yardsticks
        self.sticks = [*yardsticks.terms, *([yardsticks.score] if yardsticks.score else [])]
        # Σw and Σw² over the cases, in units of the first batch's largest weight.
        self.sums = [np.zeros((2, periods, len(each.term.table.scores))) for each in self.sticks]
        self.rows = np.zeros(periods, np.int64)
        # The number of cases, Σw and Σw·risk.
        self.totals = np.zeros((3, periods))
        # Σw times a part of the score: for the place of each unbinned term, and the other rules.
        self.parts = {at: np.zeros(periods) for at, each in enumerate(self.sticks) if each.unbinned}
        self.rest = np.zeros(periods)
        self._unit, self._grouped = 0.0, list[_Batch]()

    def add(self, rows: ScoredRows, index: Index) -> None:
        if rows.is_empty:
            return
        periods, wide = len(self.rows), index.astype(np.intp)
        masses, each, counts = rows.weights, rows.sampling.weights, rows.sampling.counts
        number = np.bincount(wide if masses is None else wide[masses > 0], minlength=periods)
        self.rows += number
        if masses is not None and each is not None:
            self._unit = self._unit or each.max()
            masses, each = masses / self._unit, each / self._unit
        self.totals += (
            number
            if counts is None
            else _bins.sums(wide, counts * (rows.cases.masses > 0), periods),
            number if masses is None else _bins.sums(wide, masses, periods),
            _bins.sums(wide, rows.risk if masses is None else masses * rows.risk, periods),
        )
        for at, stick in enumerate(self.sticks):
            if stick.unbinned:
                own = rows.values(stick.unbinned[0])
                self.parts[at] += _bins.sums(wide, own if masses is None else masses * own, periods)
        if others := self.yardsticks.subject.other_rules:
            own = rows.scores(others)
            self.rest += _bins.sums(wide, own if masses is None else masses * own, periods)
        values = [masses] if masses is None or each is None else [masses, masses * each]
        places = [self._locate(stick, rows) for stick in self.sticks]
        for members in self._packs():
            shape = [periods, *(self.sums[at].shape[2] for at in members)]
            joint: Any = index.astype(np.uint32 if math.prod(shape) < 2**32 else np.int64)
            for at, size in zip(members, shape[1:], strict=True):
                joint *= size
                joint += places[at].astype(joint.dtype, copy=False)
            cells = np.array(
                [_bins.sums(joint, v, math.prod(shape)).reshape(shape) for v in values]
            )
            for axis, at in enumerate(members, 2):
                self.sums[at] += cells.sum(tuple({*range(2, cells.ndim)} - {axis}))
        if rows.sampling.groups is not None:
            bins = [stick.groups[at] for stick, at in zip(self.sticks, places, strict=True)]
            self._grouped.append(_Batch(index.astype(np.uint16), rows.sampling, bins))

    def pooled(self) -> "PeriodTotals":
        """All the periods as one."""
        if len(self.rows) == 1:
            return self
        whole = PeriodTotals(self.yardsticks, 1)
        whole.sums = [each.sum(axis=1, keepdims=True) for each in self.sums]
        whole.parts = {at: each.sum(keepdims=True) for at, each in self.parts.items()}
        whole.rest = self.rest.sum(keepdims=True)
        whole.rows = self.rows.sum(keepdims=True)
        whole.totals = self.totals.sum(axis=1, keepdims=True)
        whole._grouped = [
            _Batch(0 * each.index, each.sampling, each.bins) for each in self._grouped
        ]
        return whole

    def features(self, min_psi: float) -> pl.DataFrame:
        """A row for each term and period. `at` is the period's place."""
        names: list[str] = []
        for stick in self.yardsticks.terms:
            names.append(free_name(stick.name, names))
        records = [
            {"at": at, "feature": names[place], "is_rule": stick.term.is_rule, **figures}
            for place, stick in enumerate(self.yardsticks.terms)
            for at, figures in enumerate(self._compare(place, min_psi))
        ]
        if self.yardsticks.terms and self.yardsticks.subject.other_rules:
            shifts = pl.Series(ratio(self.rest, self.totals[1]) - self.yardsticks.rest).fill_nan(
                None
            )
            rest = {"feature": OTHER_RULES, "is_rule": True, "note": "only their sum is watched"}
            records += [{"at": at, **rest, "points_shift": each} for at, each in enumerate(shifts)]
        figures = dict.fromkeys(_FIGURES, pl.Float64)
        schema = {"at": pl.Int64, "feature": pl.String, "alarm": pl.Boolean, **figures}
        found = pl.DataFrame(records, schema={**schema, "note": pl.String, "is_rule": pl.Boolean})
        if self.yardsticks.subject.terms is None:
            return found.with_columns(points_shift=pl.lit(None, pl.Float64))
        return found

    def score(self, min_psi: float) -> pl.DataFrame:
        """A row for each period."""
        blank: list[dict[str, Any]] = [{"psi": None}] * len(self.rows)
        found = list(self._compare(-1, min_psi)) if self.yardsticks.score else blank
        mean = self.yardsticks.subject.sign * ratio(self.totals[2], self.totals[1])
        columns = {
            "rows": self.rows,
            "mean_score": pl.Series(mean, nan_to_null=True),
            "score_psi": pl.Series([each.get("psi") for each in found], dtype=pl.Float64),
            "score_alarm": pl.Series([each.get("alarm") for each in found], dtype=pl.Boolean),
        }
        return pl.DataFrame(columns)

    def _compare(self, place: int, min_psi: float) -> Iterator[dict[str, Any]]:
        stick, (masses, squares) = self.sticks[place], self.sums[place]
        found: list[dict[str, Any]] = [
            stick.compare(own, cases) if own.any() else {"note": NO_ROWS}
            for own, cases in zip(masses, self.totals[0], strict=True)
        ]
        least = max(min_psi, stick.least)
        noises = self._group_noise(place, any(each.get("psi", -1) >= least for each in found))
        for at, figures in enumerate(found):
            if "psi" in figures and stick.unbinned:
                mean = self.parts[place][at] / self.totals[1, at]
                figures["points_shift"] = float(mean - stick.unbinned[1])
            if "psi" in figures:
                noise = loudest([noises[at], independent(stick.noisiest(masses[at], squares[at]))])
                figures["p_value"] = chance = stick.p_value(masses[at], noise, self.totals[0, at])
                figures["alarm"] = chance < LEVEL / len(self.sticks) and figures["psi"] >= least
                figures["note"] = stick.largest_rise(masses[at]) if figures["alarm"] else None
            yield figures

    def _group_noise(self, place: int, matters: bool) -> list[Noise]:
        """Unless it `matters`, a group's rows are taken to be alike, which is safe and cheap."""
        if not self._grouped:
            return [independent(np.inf)] * len(self.rows)
        cases, index, least = self._cases
        if not matters or cases.groups is None:
            return [independent(size) for size in least]
        bins = np.concatenate([batch.bins[place] for batch in self._grouped])
        return share_noise(cases, bins, index, len(self.rows))

    @cached_property
    def _cases(self) -> tuple[Cases, Index, Floats]:
        index = np.concatenate([batch.index for batch in self._grouped])
        cases = cases_of(Sampling.joining([b.sampling for b in self._grouped]), len(index))
        return cases, index, cases.cells(index, len(self.rows)).effective

    def _locate(self, stick: Yardstick, rows: ScoredRows) -> Index:
        if stick is self.yardsticks.score:
            return band_of(stick.term, self.yardsticks.undoing.risk(rows))
        return rows.locate(stick.term)

    def _packs(self) -> list[list[int]]:
        """Counting costs several times as much as joining two indices, so tables share a count."""
        packs, cells = list[list[int]](), _JOINT_CELLS
        for at, sums in enumerate(self.sums):
            cells *= sums.shape[2]
            if cells > _JOINT_CELLS:
                packs.append([])
                cells = sums[0].size
            packs[-1].append(at)
        return packs
