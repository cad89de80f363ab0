"""A card in use, period by period. The rows pass through in batches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._data.intake.sampling import Sampling
from stumprank._data.training import vector
from stumprank._fit.baseline import FEWEST_ROWS
from stumprank._lending.census import PeriodTotals
from stumprank._lending.drift import Yardsticks
from stumprank._lending.outcomes import Outcomes, joined_notes, two_sided
from stumprank._lending.periods import Periods
from stumprank._lending.source import MonitoredRows
from stumprank._lending.standards import Standard, Unedited
from stumprank._lending.subject import ScoredRows, Subject, cases_of


@dataclass(frozen=True)
class History:
    periods: Periods
    census: PeriodTotals
    # A row for each period, and one for each period and feature.
    totals: pl.DataFrame
    features: pl.DataFrame
    min_psi: float
    # With labels, a row for each period: the particulars of its tests against training.
    tests: pl.DataFrame | None = None

    @classmethod
    def of(cls, periods: Periods, census: PeriodTotals, min_psi: float) -> "History":
        totals, features = census.score(min_psi), census.features(min_psi)
        if len(periods.keys) > 1:
            defines = (pl.col("feature") == periods.column) & pl.col("psi").is_not_null()
            note = pl.when(defines).then(pl.lit("it defines the periods")).otherwise("note")
            features = features.with_columns(alarm=pl.col("alarm") & ~defines, note=note)
        shifts = features["points_shift"].to_numpy().reshape(-1, totals.height)
        shift = shifts.sum(axis=0) if len(shifts) else np.full(totals.height, np.nan)
        totals = totals.with_columns(score_shift=pl.Series(shift, nan_to_null=True))
        return cls(periods, census, totals, features, min_psi)

    @property
    def subject(self) -> Subject:
        return self.census.yardsticks.subject

    def with_outcomes(self, outcomes: Outcomes, standard: Standard, before: Unedited) -> "History":
        first = first_of(self.periods) if outcomes.bins > 1 else ""
        tests = standard.ranking(outcomes, before, first).hstack(
            standard.calibrated(outcomes, before)
        )
        tested = outcomes.backtest().select(
            "labelled",
            "predicted",
            "observed",
            observed_low="low",
            observed_high="high",
            calibration_p=two_sided(pl.col("p_value")),
            calibration_alarm=tests["level_alarm"] | tests["band_alarm"].fill_null(False),
        )
        ranked = (
            outcomes.ginis().drop("gini_stderr").hstack(tests["gini_expected", "ranking_alarm"])
        )
        few = pl.Series(outcomes.are_few) & (tested["labelled"] > 0)
        tested = tested.with_columns(pl.when(~few).then(pl.exclude("labelled", "predicted")))
        tests = tests.with_columns(pl.when(~few).then(pl.col("level_alarm", "band_alarm")))
        cause = pl.lit(f"fewer than {FEWEST_ROWS} cases have a label")
        ranked = ranked.with_columns(note=pl.when(~few).then("note").otherwise(cause))
        return replace(self, totals=self.totals.hstack(tested).hstack(ranked), tests=tests)

    def frame(self) -> pl.DataFrame:
        """Alarms first, and the largest PSI first among them."""
        totals = self.totals.with_columns(period=self.periods.keys)[self.features["at"]]
        notes = [pl.col("note")]
        if "note" in totals.columns:
            totals = totals.rename({"note": "caution"})
            notes.append(pl.when(pl.col("psi").is_not_null()).then("Gini: " + pl.col("caution")))
        found = self.features.hstack(totals).with_columns(note=joined_notes(*notes))
        order = pl.col("alarm").fill_null(False), "psi"
        found = found.sort(order, descending=True, nulls_last=True, maintain_order=True)
        return found.select(
            "period", pl.exclude("period", "at", "is_rule", "caution", "note"), "note"
        )


def watch(
    subject: Subject, source: MonitoredRows, reference: ScoredRows | None, min_psi: float
) -> History:
    yardsticks = Yardsticks.of(subject, source.columns, reference)
    standard = Standard.of(subject, source.columns)
    undone = sorted({n for each in (yardsticks.undoing, *standard.undoings) for n in each.columns})
    source = source.reading([*(each.name for each in subject.spec.columns), *undone])
    periods = source.periods()
    count = len(periods.keys)
    if count > 1 and not yardsticks.is_complete:
        early = pl.concat(batch.filter(index == 0) for batch, index in source.batches(periods))
        rows = source.rows(subject, early)
        rows = replace(rows, sampling=Sampling.joining([rows.sampling]))
        yardsticks = yardsticks.completed(first_of(periods), rows)
    if not yardsticks.terms:
        raise InputError(
            "this model recorded no counts of its training rows; pass some as reference, or "
            "several periods with by"
        )

    census, labelled = PeriodTotals(yardsticks, count), list[Any]()
    for batch, index in source.batches(periods):
        rows = source.rows(subject, batch)
        census.add(rows, index)
        if source.label is not None:
            targets = subject.targets(vector(batch, source.label), batch.height, gaps=True)
            labelled.append((rows.sampling, index, targets, rows.risk, *standard.unedited(rows)))
    history = History.of(periods, census, min_psi)
    if source.label is None:
        return history
    nothing = Sampling(), np.empty(0, np.intp), np.empty(0), np.empty(0)
    samplings, *parts = zip(*labelled or [nothing], strict=True)
    joined: Any = [None if part[0] is None else np.concatenate(part) for part in parts]
    index, targets, risk, *before = joined
    cases = cases_of(Sampling.joining(samplings), len(index))
    outcomes = Outcomes.of(subject, count, index, targets, risk, cases)
    return history.with_outcomes(outcomes, standard, Unedited(*before))


def first_of(periods: Periods) -> str:
    return f"the first {'period' if periods.in_time else 'group'} ({periods.names[0]})"
