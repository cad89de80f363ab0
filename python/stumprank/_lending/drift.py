"""What the shares of the score and of each table's bins are compared with."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import ModelFileError
from stumprank._data.feature import Feature
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats
from stumprank._fit.baseline import BINS, in_quantiles, score_bands
from stumprank._lending.edits import Undoing
from stumprank._lending.subject import Index, Rows, Subject, slots_of
from stumprank._spec.baseline import Baseline, Shares
from stumprank._spec.terms import Entry, Table, Term
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._credit.stability import (
    Noise,
    independent,
    loudest,
    share_noise,
    shift_p_value,
    stability_index,
)

# Noise alone raises the PSI of many small bins, so a longer table is joined into `BINS`.
_MOST_LEVELS = 30
# A column of rare labels keeps bringing new ones, so those are compared together with the unseen:
# a label with fewer baseline rows than this, and a large group with fewer for each label.
_RARE, _POOLED_ROWS = 10, 50
# Some figures flatter the training rows, and so differ in any others by a PSI of up to this: the
# scores of trees, and the shares of rare labels, of which those that were lucky there are known.
_FLATTERED_PSI = 0.1
_DEVELOPMENT = "the development sample"


@dataclass(frozen=True)
class Yardstick:
    """A term whose table holds the baseline's rows."""

    term: Term
    # That population in words, and how closely it measured the shares.
    against: str
    noise: Noise
    is_memorised: bool = False

    @classmethod
    def of(cls, term: Term, against: str, places: Index, rows: Rows) -> "Yardstick":
        entries, cases = len(term.table.scores), rows.cases
        counts = masses = squares = _bins.sums(places, cases.counts, entries)
        if cases.weights is not None:
            masses = _bins.sums(places, cases.masses, entries)
            squares = _bins.sums(places, cases.masses * cases.each, entries)
        table = Table.of(np.array(term.table.scores), np.column_stack([counts, masses]))
        stick = cls(replace(term, table=table), against, independent(1))
        noise = independent(stick.noisiest(masses, squares))
        if cases.groups is not None:
            noise = loudest([noise, *share_noise(cases, stick.groups[places])])
        return replace(stick, noise=noise)

    @cached_property
    def least(self) -> float:
        """A smaller PSI is no alarm, whatever the caller's own limit."""
        axis, counts = self.term.axes[0], np.array(self.term.table.counts)
        if self.is_memorised or not any(each.categorical for each in self.term.axes):
            return _FLATTERED_PSI * self.is_memorised
        labels = [np.inf, *map(len, axis.levels), 0] if len(self.term.axes) == 1 else 1
        rare = counts[counts < _POOLED_ROWS * np.asarray(labels)]
        return _FLATTERED_PSI * bool(rare.sum() > counts.sum() / BINS)

    @cached_property
    def groups(self) -> Index:
        """The bin in which each entry is compared."""
        return np.unique(self._groups(), return_inverse=True)[1].astype(np.uint8)

    def _groups(self) -> Index:
        term, axis = self.term, self.term.axes[0]
        masses, entries = np.array(term.table.weights, float), np.arange(len(term.table.scores))
        single = len(term.axes) == 1
        if (len(axis.levels) if single else len(entries)) <= _MOST_LEVELS:
            ordered = entries[: axis.first_level if single else 0]
            groups = np.concatenate([_deciles(masses[ordered]), entries[len(ordered) :] + BINS])
            for at, level in enumerate(axis.levels if single and axis.categorical else (), 1):
                if len(level) > max(_MOST_LEVELS, term.table.counts[at] / _POOLED_ROWS):
                    groups[at] = groups[0]
            return groups
        common = np.array(term.table.counts) >= _RARE
        order = entries[common][np.argsort(np.array(term.table.scores)[common], kind="stable")]
        groups = np.full(len(entries), BINS)
        groups[order] = _deciles(masses[order])
        groups[-1] = BINS + 1
        return groups

    def noisiest(self, masses: Floats, squares: Floats) -> float:
        """The unweighted rows that would measure the share of the most thinly sampled bin as well.

        `squares` are the sums of the squared weights.
        """
        each, spread = (_bins.sums(self.groups, sums, 0) for sums in (masses, squares))
        return float(each.sum() / np.nanmax(ratio(spread, each)))

    def p_value(self, masses: Floats, noise: Noise) -> float:
        return shift_p_value(self._coarse(masses), [self.noise, noise])

    def _coarse(self, masses: Floats) -> Floats:
        return np.array([_bins.sums(self.groups, each, 0) for each in (self._table[0], masses)])

    @cached_property
    def _table(self) -> Floats:
        return np.array([self.term.table.weights, self.term.table.scores])

    def compare(self, masses: Floats, cases: float) -> dict[str, Any]:
        """The figures of one period, from its weight in each entry."""
        table, axis = self.term.table, self.term.axes[0]
        shares = np.array([self._table[0], masses])
        shares /= shares.sum(axis=1, keepdims=True)
        figures = {
            "psi": stability_index(self._coarse(masses), max(sum(table.counts), cases)),
            "points_shift": float((shares[1] - shares[0]) @ self._table[1]),
        }
        if len(self.term.axes) > 1:
            return figures
        unseen = 0.0 if axis.intervals else shares[1, 0]
        return figures | {"missing_share": shares[1, -1], "unseen_share": unseen}

    def largest_rise(self, masses: Floats) -> str:
        before, now = (each / each.sum() for each in (np.array(self.term.table.weights), masses))
        at = int(np.argmax(now - before))
        return f"{entry_texts(self.term, [at])[0]} rose from {before[at]:.1%} to {now[at]:.1%}"


@dataclass(frozen=True)
class Yardsticks:
    """The reference rows; or else what the subject recorded; or else the first rows given."""

    subject: Subject
    # Its bins are bands of risk.
    score: Yardstick | None
    terms: Sequence[Yardstick]
    # To the points that `score` is in, since an override leaves a card's totals unknown.
    undoing: Undoing = field(default_factory=Undoing)

    @classmethod
    def recorded(cls, subject: Subject, columns: Collection[str]) -> "Yardsticks":
        """`columns` are those that the judged rows have."""
        about, terms = subject.spec.about, _recorded_terms(subject)
        noise = loudest([stick.noise for stick in terms] or [independent(training_size(subject))])
        if about.baseline is not None and about.baseline.scores.noise:
            noise = np.array(about.baseline.scores.noise)
        is_memorised = subject.terms is None or any(stick.least for stick in terms)
        if subject.card is None:
            if about.baseline is None:
                return cls(subject, None, terms)
            bands = _with_shares(Feature("score", "number"), about.baseline.scores)
            if not about.baseline.scores.noise:
                noise = loudest([noise, independent(about.baseline.cases)])
            return cls(subject, Yardstick(bands, _DEVELOPMENT, noise, is_memorised), terms)
        content, undoing, against = subject.card._content, Undoing(), _DEVELOPMENT
        population = content.population
        if population is None and (earlier := content.earlier) is not None:
            undoing = Undoing.to(content, earlier.points, -content.intercept_points)
            population, against = earlier.population, f"{against}, both without the overrides"
        if population is None or not terms or not undoing.is_possible(columns):
            return cls(subject, None, terms)
        risk, weights = -np.array(population.totals, float), np.array(population.weights)
        bands = _bands(risk, weights)
        masses = _bins.sums(band_of(bands, risk), weights, bands.shape[0])
        counts = np.rint(masses / masses.sum() * sum(terms[0].term.table.counts))
        table = Table.of(np.zeros(len(masses)), np.column_stack([counts, masses]))
        score = Yardstick(replace(bands, table=table), against, noise, is_memorised)
        return cls(subject, score, terms, undoing)

    @classmethod
    def of(cls, subject: Subject, columns: Collection[str], reference: Rows | None) -> "Yardsticks":
        if reference is None:
            return cls.recorded(subject, columns)
        return cls(subject, None, []).completed("the reference sample", reference)

    @property
    def is_complete(self) -> bool:
        return self.score is not None and bool(self.terms)

    def completed(self, name: str, rows: Rows) -> "Yardsticks":
        """With these rows for whatever is lacking."""
        score, terms, spec = self.score, self.terms, self.subject.spec
        if rows.is_empty:
            return self
        if score is None:
            bands = _bands(rows.risk, rows.weights)
            score = Yardstick.of(bands, name, band_of(bands, rows.risk), rows)
        if not terms:
            columns = [rows.columns[each.name] for each in spec.features]
            watched = _watched(self.subject) or list(
                map(_blank, in_quantiles(spec.features, columns, rows.weights))
            )
            terms = [Yardstick.of(term, name, rows.locate(term), rows) for term in watched]
        return replace(self, score=score, terms=terms)


def entry_texts(term: Term, places: Sequence[int] | NDArray[np.intp]) -> list[str]:
    """The texts of a few entries, at no cost for the others of a large sparse term."""
    slots = [list(axis.slots()) for axis in term.axes]

    def text(at: int) -> str:
        if term.cells is not None and at == len(term.cells):
            return Entry(at, ()).text
        cell = np.unravel_index(at if term.cells is None else term.cells[at], term.shape)
        return Entry(at, tuple(own[k] for own, k in zip(slots, cell, strict=True))).text

    return [text(int(at)) for at in places]


def training_size(subject: Subject) -> float:
    """The independent, unweighted rows as informative as the training rows. Infinite if unknown."""
    if (baseline := subject.spec.about.baseline) is not None:
        return baseline.cases * baseline.thinning
    sizes = [_effective_rows(t.table) for t in _watched(subject) if any(t.table.weights)]
    record = subject.record
    return min([*sizes, record.cases if record and record.cases else math.inf])


def _watched(subject: Subject) -> list[Term]:
    """A feature that counts only in an interaction is watched too."""
    used = {name for term in subject.terms or () for name in term.names}
    every = subject.spec.terms or ()
    return [t for t in every if t.has_effect or (len(t.axes) == 1 and t.name in used)] or [
        *every[:1]
    ]


def _recorded_terms(subject: Subject) -> list[Yardstick]:
    baseline, record, size = subject.spec.about.baseline, subject.record, training_size(subject)
    if subject.terms is not None:
        terms = [term for term in _watched(subject) if any(term.table.weights)]
        terms = _without_class_weights(subject, terms)
    elif baseline is not None and baseline.features:
        pairs = zip(subject.spec.features, baseline.features, strict=True)
        terms, size = [_with_shares(*pair) for pair in pairs], baseline.cases
    else:
        return []
    sticks = []
    for term in terms:
        noises = [_recorded_noise(baseline, name, size) for name in term.names]
        stick = Yardstick(term, _DEVELOPMENT, loudest(noises))
        if record is not None and record.is_weighted and not record.is_counted:
            masses = np.array(term.table.weights) / sum(term.table.weights)
            squares = np.square(masses) / np.maximum(term.table.counts, 1)
            weighted = independent(stick.noisiest(masses, squares))
            stick = replace(stick, noise=loudest([stick.noise, weighted]))
        sticks.append(stick)
    return sticks


def _recorded_noise(baseline: Baseline | None, feature: str, size: float) -> Noise:
    if baseline is not None and feature in (noises := baseline.noise or {}):
        return np.array(noises[feature])
    return independent(((baseline and baseline.sizes) or {}).get(feature, size))


def _without_class_weights(subject: Subject, terms: list[Term]) -> list[Term]:
    """Those describe no population, so each class goes back to its share of the training rows."""
    calibration = (baseline := subject.spec.about.baseline) and baseline.calibration
    settings = (subject.card.settings if subject.card else None) or {}
    record = subject.record or Record()
    if settings.get("class_weight") is not None and not (record.is_weighted or record.is_counted):
        return [replace(t, table=replace(t.table, weights=t.table.counts)) for t in terms]
    if not (calibration and subject.labels and terms and terms[0].table.positives):
        return terms if settings.get("class_weight") is None else []
    rate = calibration.overall.observed
    rate = rate if calibration.positive == subject.labels[1] else 1 - rate
    stated = sum(terms[0].table.positives) / sum(terms[0].table.weights)
    # The baseline may have seen only a sample of the rows.
    if abs(stated - rate) <= 4 * calibration.overall.stderr or not 0 < stated < 1:
        return terms

    def undone(table: Table) -> Table:
        positives = np.array(table.positives)
        others = (table.weights - positives).clip(min=0) * (1 - rate) / (1 - stated)
        return replace(table, weights=tuple(others + positives * rate / stated), positives=None)

    return [replace(term, table=undone(term.table)) for term in terms]


def _with_shares(feature: Feature, shares: Shares) -> Term:
    axis = replace(feature, edges=shares.edges, rounded=shares.rounded)
    if len(shares.counts) != axis.slot_count:
        raise ModelFileError(f"the model's baseline does not match its feature {feature.name!r}")
    return Term((axis,), Table((0.0,) * axis.slot_count, shares.counts, shares.weights))


def _effective_rows(table: Table) -> float:
    """Kish's, as far as the table tells: it does not record how weights vary within an entry."""
    shares, counts = np.array(table.weights) / sum(table.weights), np.array(table.counts)
    return float(1 / (np.square(shares) / np.maximum(counts, 1)).sum())


def _deciles(masses: Floats) -> Index:
    breaks = _bins.even_breaks(np.cumsum(masses), BINS)
    return np.searchsorted(breaks, np.arange(len(masses)))


def _blank(feature: Feature) -> Term:
    return Term(
        (feature,), Table.of(np.zeros(feature.slot_count), np.zeros((feature.slot_count, 2)))
    )


def _bands(risk: Floats, weights: Floats | None) -> Term:
    return _blank(score_bands(_bins.edges_for(risk, weights, BINS), risk[0]))


def band_of(bands: Term, risk: Floats) -> Index:
    return slots_of(bands.axes[0], pl.Series(risk))
