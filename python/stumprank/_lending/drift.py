"""What the shares of the score and of each table's bins are compared with."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from stumprank._base.errors import ModelFileError
from stumprank._data.feature import Feature
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats
from stumprank._fit.baseline import BINS, in_quantiles, score_bands
from stumprank._lending.edits import Undoing
from stumprank._lending.effects import banded
from stumprank._lending.subject import Index, ScoredRows, Subject, slots_of
from stumprank._lending.yardstick import Yardstick
from stumprank._spec.baseline import Baseline, Shares
from stumprank._spec.terms import Table, Term
from stumprank.metrics import _bins
from stumprank.metrics._credit.stability import (
    Noise,
    independent,
    loudest,
)

_DEVELOPMENT = "the development sample"


@dataclass(frozen=True)
class Yardsticks:
    """The reference rows; or else what the subject recorded; or else the first rows given."""

    subject: Subject
    # Its bins are bands of risk.
    score: Yardstick | None
    terms: Sequence[Yardstick]
    # To the points that `score` is in, since an override leaves a card's totals unknown.
    undoing: Undoing = field(default_factory=Undoing)
    # The mean of the subject's `other_rules`, in rows that were given.
    measured_rest: float | None = None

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
            score = Yardstick(bands, _DEVELOPMENT, noise, is_memorised)
            return cls(subject, replace(score, has_queries=_has_queries(subject)), terms)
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
    def of(
        cls, subject: Subject, columns: Collection[str], reference: ScoredRows | None
    ) -> "Yardsticks":
        if reference is None:
            return cls.recorded(subject, columns)
        return cls(subject, None, []).completed("the reference sample", reference)

    @property
    def is_complete(self) -> bool:
        return self.score is not None and bool(self.terms)

    def completed(self, name: str, rows: ScoredRows) -> "Yardsticks":
        """With these rows for whatever is lacking."""
        score, terms, spec, rest = self.score, self.terms, self.subject.spec, self.measured_rest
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
            terms = [_measured(term, name, rows) for term in watched]
            if others := self.subject.other_rules:
                rest = float(np.average(rows.scores(others), weights=rows.scaled))
        return replace(self, score=score, terms=terms, measured_rest=rest)

    @property
    def rest(self) -> float:
        """The mean of the subject's `other_rules` in the baseline."""
        if self.measured_rest is not None:
            return self.measured_rest
        rules = [*self.subject.rules[len(self.subject.leading_rules) :]]
        return sum(rule.table.mean() for rule in _without_class_weights(self.subject, rules))


def _has_queries(subject: Subject) -> bool:
    """A baseline allows for the fit's groups, but not for a ranker's queries."""
    record = subject.record
    return record is not None and record.has_queries and not record.is_grouped


def _is_unbinned(term: Term) -> bool:
    """Whether it is a slope, or the blank main effect of a number, which has no bins to watch."""
    return bool(term.slope) or (term.is_blank and term.axes[0].edges == ())


def _measured(term: Term, against: str, rows: ScoredRows) -> Yardstick:
    if not _is_unbinned(term):
        return Yardstick.of(term, against, rows.locate(term), rows)
    bands, mean = banded(term, rows), float(np.average(rows.values(term), weights=rows.scaled))
    return replace(Yardstick.of(bands, against, rows.locate(bands), rows), unbinned=(term, mean))


def training_size(subject: Subject) -> float:
    """The independent, unweighted rows as informative as the training rows. Infinite if unknown."""
    if (baseline := subject.spec.about.baseline) is not None:
        return baseline.cases * baseline.thinning
    sizes = [_effective_rows(t.table) for t in _watched(subject) if any(t.table.weights)]
    record = subject.record
    return min([*sizes, record.cases if record and record.cases else math.inf])


def _watched(subject: Subject) -> list[Term]:
    """A feature that counts only in an interaction or a rule is watched too."""
    every = subject.spec.terms or ()
    used = {name for term in every if term.has_effect for name in term.names}
    tables = [t for t in every if t.name in used or (t.has_effect and not t.is_rule)]
    return [*tables, *subject.leading_rules] or [*every[:1]]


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
        stick = Yardstick(term, _DEVELOPMENT, loudest(noises), has_queries=_has_queries(subject))
        if _is_unbinned(term):
            stick = replace(
                stick, term=_recorded_bands(subject, term), unbinned=(term, term.table.mean())
            )
        if record is not None and record.is_weighted and not record.is_counted:
            table = stick.term.table
            masses = np.array(table.weights) / sum(table.weights)
            squares = np.square(masses) / np.maximum(table.counts, 1)
            weighted = independent(stick.noisiest(masses, squares))
            stick = replace(stick, noise=loudest([stick.noise, weighted]))
        sticks.append(stick)
    return sticks


def _recorded_bands(subject: Subject, term: Term) -> Term:
    baseline, (axis,) = subject.spec.about.baseline, term.axes
    if baseline is None or len(baseline.features) != len(subject.spec.features):
        return term
    return _with_shares(axis, baseline.features[subject.spec.features.index(axis)])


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


def _blank(feature: Feature) -> Term:
    return Term(
        (feature,), Table.of(np.zeros(feature.slot_count), np.zeros((feature.slot_count, 2)))
    )


def _bands(risk: Floats, weights: Floats | None) -> Term:
    return _blank(score_bands(_bins.edges_for(risk, weights, BINS), risk[0]))


def band_of(bands: Term, risk: Floats) -> Index:
    return slots_of(bands.axes[0], pl.Series(risk))
