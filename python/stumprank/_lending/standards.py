"""Whether later outcomes rank and average as training's did.

Training was a sample too. Each test adds its error to the period's own, or else every large period
would raise an alarm.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from stumprank._core import stats
from stumprank._data.vectors import Floats
from stumprank._fit.baseline import BINS, gini_error
from stumprank._lending import drift, edits
from stumprank._lending.edits import Undoing
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank._spec.baseline import Calibration
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._credit.rates import Rates

# The chance of a false alarm in one period, from each of the three tests.
LEVEL = 0.001
# The least share of its Gini that a score must lose for an alarm.
LEAST_FALL = 0.1
# Held-out rows miss the allowance for a model's optimism by about this share of it.
_DOUBT = 0.2
_RANKED = {"gini_expected": pl.Float64, "gini_fall": pl.Float64, "ranking_alarm": pl.Boolean}


@dataclass(frozen=True)
class Bar:
    """The Gini that a sample should reach."""

    gini: float
    stderr: float
    # Follows "against 0.55".
    source: str


class Unedited(NamedTuple):
    """Each row's risk under the card as it was fitted, and as it last met outcomes.

    Either is None if that is the card as it stands.
    """

    fitted: Floats | None = None
    calibrated: Floats | None = None


@dataclass(frozen=True)
class Standard:
    subject: Subject
    bar: Bar | None
    # To the two cards of `Unedited`, which `bar` and `calibration` describe.
    undoings: tuple[Undoing, Undoing]
    calibration: Calibration | None
    # The independent rows behind the predictions.
    cases: float

    @classmethod
    def of(cls, subject: Subject, columns: Collection[str]) -> "Standard":
        """`columns` are those that the judged rows have."""
        baseline, card = subject.spec.about.baseline, subject.card
        cases = drift.training_size(subject) if baseline is None else baseline.cases
        bar, calibration = _recorded(subject), baseline.calibration if baseline else None
        if card is None:
            return cls(subject, bar, (Undoing(), Undoing()), calibration, cases)
        fitted, calibrated = (
            Undoing.of_edits(card._content, since_outcomes=since) for since in (False, True)
        )
        if not calibrated.is_possible(columns):
            calibrated, calibration = Undoing(calibrated.shift), None
        if bar is None or not fitted.is_possible(columns):
            bar = None if fitted.terms else _promise(subject, cases)
        if bar is None or not fitted.terms:
            fitted = Undoing()
        else:
            bar = replace(bar, source=f"{bar.source}, both without the overrides")
        calibration = None if edits.is_recalibrated(card._content) else calibration
        return cls(subject, bar, (fitted, calibrated), calibration, cases)

    def unedited(self, rows: ScoredRows) -> Unedited:
        return Unedited(*(u.risk(rows) if u.shift or u.terms else None for u in self.undoings))

    def developed(self, outcomes: Outcomes, before: Unedited) -> tuple[Floats, Floats, Index]:
        """For each row: its prediction before any edits, what training showed of it, its band.

        The subject must have a link.
        """
        if before.calibrated is not None:
            outcomes = outcomes.scored(outcomes.own(before.calibrated))
        risk, expected, link = outcomes.risk, np.asarray(outcomes.expected), self.subject.link
        if (calibration := self.calibration) is None:
            edges = _bins.edges_for(risk[:: 1 + len(risk) // 50_000], None, BINS)
            return expected, expected, _band_of(edges.tolist(), risk)
        levels = (band or calibration.overall for band in calibration.bands)
        predicted, observed = np.array([(each.predicted, each.observed) for each in levels]).T
        band = _band_of(calibration.limits, 1 - expected if self._is_turned else expected)
        if link is not None and link.kind == "identity":
            return expected, expected + (observed - predicted)[band], band
        if self._is_turned:
            predicted, observed = 1 - predicted, 1 - observed
        moved: Floats = expected * np.nan_to_num(ratio(observed, predicted), nan=1.0)[band]
        return expected, moved.clip(max=1) if link and link.kind == "logit" else moved, band

    def ranking(self, outcomes: Outcomes, before: Unedited, first: str = "") -> pl.DataFrame:
        """For each bin. With no bar, bin 0 stands in if it has a name, `first`."""
        from scipy.special import ndtri

        if before.fitted is not None:
            outcomes = outcomes.scored(outcomes.own(before.fitted))
        ginis = outcomes.ginis()
        # Too few events give an error that cannot be trusted.
        usable = ginis["note"].is_null() | (ginis["gini_stderr"] == 0).fill_null(False)
        gini, stderr = (ginis[name].set(~usable, None) for name in ("gini", "gini_stderr"))
        bar = self.bar
        if bar is None and first and usable[0]:
            bar = Bar(gini[0], stderr[0], f"in {first}")
            gini = gini.scatter(0, None)
        if bar is None or bar.gini <= 0:
            blank = pl.DataFrame(schema={**_RANKED, "judged": pl.Float64, "source": pl.String})
            return blank.clear(ginis.height)
        fall = bar.gini - gini
        reach = -ndtri(LEVEL) * (stderr**2 + bar.stderr**2).sqrt()
        alarm = (fall > reach) & (fall >= LEAST_FALL * bar.gini)
        return pl.select(
            gini_expected=pl.lit(bar.gini),
            gini_fall=fall / bar.gini,
            # A test that would pass a Gini of 0 passes nothing.
            ranking_alarm=pl.when(alarm | (reach < bar.gini)).then(alarm),
            judged=gini,
            source=pl.lit(bar.source),
        )

    def calibrated(self, outcomes: Outcomes, before: Unedited) -> pl.DataFrame:
        """For each bin: its level, and that of each band of score within it.

        The level may be the prediction or what training showed, which differ under class weights
        or a long-run rate. A band's may also lie between them, as its training rows flatter it.
        """
        if (stated := outcomes.expected) is None or not len(stated):
            numbers = dict.fromkeys(("developed", "miss", "band_miss"), pl.Float64)
            alarms = dict.fromkeys(("level_alarm", "band_alarm"), pl.Boolean)
            return pl.DataFrame(schema={**numbers, **alarms, "band": pl.Int64}).clear(outcomes.bins)
        unedited, developed, band = self.developed(outcomes, before)
        count, errors, whole = int(band.max()) + 1, None, None
        if (calibration := self.calibration) is not None:
            count, whole = len(calibration.bands), calibration.overall.stderr
            errors = np.tile([b.stderr if b else np.nan for b in calibration.bands], outcomes.bins)
        cells = outcomes.binned(
            outcomes.index.astype(np.intp) * count + band, outcomes.bins * count
        )
        others = [] if before.calibrated is None else [unedited]
        means = np.array([cells.mean(each) for each in (stated, developed, *others)])
        sums = np.nan_to_num(means * cells.masses).reshape(len(means), -1, count).sum(axis=2)
        ends = ratio(sums, outcomes.masses)[:2]
        if self.subject.regression:
            level = self._of_means(outcomes, ends, whole, 1).max(axis=0)
            chances = self._of_means(cells, means, errors, count)
        else:
            rates = outcomes.rates(developed)
            level = self._of_rates(rates, ends, outcomes.observed, 1).max(axis=0)
            chances = self._of_rates(cells.rates(), means, cells.observed, count)
            # A test that would pass twice the odds passes nothing.
            is_blind = self._of_rates(rates, ends, 2 * ends / (1 + ends), 1).min(axis=0) >= LEVEL
            level[is_blind & (level >= LEVEL)] = np.nan

        misses, gaps = _misses(outcomes, ends), _misses(cells, means)
        is_between = gaps.min(axis=0) * gaps.max(axis=0) <= 0
        least = np.where(is_between, 1.0, chances.max(axis=0)).reshape(-1, count)
        worst = np.nan_to_num(least, nan=2.0).argmin(axis=1)
        at = np.arange(len(worst)) * count + worst
        least = least.ravel()[at] * count
        figures = {
            "developed": ends[1],
            "miss": _nearer(misses),
            "level_alarm": level,
            "band": count - 1 - worst if self._is_turned else worst,
            "band_miss": _nearer(gaps)[at],
            "band_alarm": np.where(np.isnan(level) & (least >= LEVEL), np.nan, least),
        }
        return pl.DataFrame(figures).fill_nan(None).with_columns(pl.col("^.*_alarm$") < LEVEL)

    def _of_means(
        self, outcomes: Outcomes, stated: Floats, errors: Floats | float | None, bands: int
    ) -> Floats:
        """A two-sided p-value for each `stated` mean of each bin. `errors` are training's."""
        spread = outcomes.errors()
        if errors is not None:
            # A period that missed a long tail has too small an error of its own.
            cases = outcomes.cases.cells(outcomes.index, outcomes.bins).effective
            usual = errors * np.sqrt(ratio(self.cases / bands, cases))
            stderr = np.hypot(np.fmax(spread.stderr, usual), errors)
            spread = spread._replace(stderr=stderr, skew=0.0)
        higher = spread.p_value(outcomes.observed - stated)
        return np.asarray(2 * np.minimum(higher, 1 - higher))

    def _of_rates(self, rates: Rates, stated: Floats, observed: Floats, bands: int) -> Floats:
        """The two-sided binomial test, with as few trials as the errors of both samples imply."""
        from scipy.special import betainc

        own = np.array([rates.rows(each, LEVEL / 2) for each in stated]) / rates.unevenness
        trials = ratio(1, ratio(1, own) + bands / self._trials)
        events, others = trials * observed, trials * (1 - observed)
        higher = np.where(events == 0, 1.0, betainc(events, others + 1, stated))
        lower = np.where(others == 0, 1.0, betainc(others, events + 1, 1 - stated))
        return np.asarray(2 * np.minimum(higher, lower))

    @property
    def _trials(self) -> float:
        """The unweighted rows that would measure the rate as closely as training did."""
        calibration = (baseline := self.subject.spec.about.baseline) and baseline.calibration
        if not (calibration and (level := calibration.overall).stderr):
            return self.cases
        return level.observed * (1 - level.observed) / level.stderr**2

    @property
    def _is_turned(self) -> bool:
        labels, calibration = self.subject.labels, self.calibration
        return bool(labels and calibration and calibration.positive not in (None, labels[1]))


def _band_of(limits: Sequence[float], values: Floats) -> Index:
    """A few comparisons cost less than a search."""
    band = np.zeros(len(values), np.uint8)
    for limit in limits:
        band += values >= limit
    return band


def _misses(outcomes: Outcomes, stated: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((outcomes.observed - stated) / np.abs(stated))


def _nearer(misses: Floats) -> Floats:
    return np.asarray(np.choose(np.abs(misses).argmin(axis=0), misses))


def _recorded(subject: Subject) -> Bar | None:
    baseline = subject.spec.about.baseline
    if baseline is None or (found := baseline.ranking) is None:
        return None
    own = f"{found.observed:.3f}"
    if found.expected is None:
        return Bar(found.observed / 2, found.stderr, f"as the least, half of training's {own}")
    # However large the allowance, a score that has lost most of its ranking must fail.
    allowance = min(found.observed - found.expected, found.expected / 2)
    stderr = math.hypot(found.stderr, _DOUBT * allowance)
    return Bar(found.expected, stderr, f"expected from training, whose own rows gave {own}")


def _promise(subject: Subject, cases: float) -> Bar | None:
    """A card with no baseline still has its applicants' points, and so their chances."""
    if subject.card is None or (population := subject.card._content.population) is None:
        return None
    risk = -np.array(population.totals, np.float64)
    chances = np.asarray(subject.expected(risk))
    masses = np.outer([1, 0], chances) + np.outer([0, 1], 1 - chances)
    masses *= np.divide(population.weights, sum(population.weights))
    if not masses.any(axis=1).all():
        return None
    both = stats.Ranking(np.repeat([True, False], len(risk)), np.tile(risk, 2), masses.ravel())
    gini = 2 * both.local_auc(1.0) - 1
    return Bar(gini, gini_error(gini, *(cases * masses.sum(axis=1))), "expected from the points")
