"""Measuring a model on its training rows, for monitoring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._core import stats
from stumprank._data import vectors
from stumprank._data.feature import Feature
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, dot
from stumprank._spec.baseline import Baseline, Calibration, Discrimination, Level, Shares
from stumprank._spec.link import Link, link_of_cost
from stumprank._spec.model import About, Spec
from stumprank.metrics import _bins
from stumprank.metrics._bins import Index
from stumprank.metrics._cases import Cases, Cells
from stumprank.metrics._credit.stability import share_noise

BINS = 10
# The outcomes of fewer cases than this are neither saved nor shown.
FEWEST_ROWS = 5
# With more groups than this, chance alone cannot reach the PSI that an alarm needs.
_FEW_GROUPS = 3000
_NEWTON_STEPS = 20


def baseline_of(spec: Spec, sample: Training, threads: int | None) -> Baseline | None:
    """`sample` is the training rows, or some from all over them, with the user's own weights."""
    others, record = sample.others, spec.about.training
    cases = Cases.of(
        sample.rows, sample.weights, others.get("counts"), others.get("validation_group")
    )
    if not cases.whole.number[0] >= 2 * FEWEST_ROWS:
        return None
    named = {column.name: column for column in sample.columns}
    columns = [named[feature.name] for feature in spec.features]
    offsets = [] if spec.about.offset is None else [others["offset"]]
    scores = spec.score([*columns, *offsets], threads)
    if not np.isfinite(scores).all():
        return None

    bins = int(min(BINS, cases.whole.number[0] // FEWEST_ROWS))
    ordered = _Ordered.of(scores, _targets(spec, sample.labels), cases, bins)
    axes, slots = list(spec.features), list[Index]()
    untabled = _untabled(spec)
    if untabled:
        tenths = in_quantiles(axes, columns, cases.amounts, bins, threads)
        axes = [tenths[at] if at in untabled else axis for at, axis in enumerate(axes)]
    # Taking a group's rows to be all alike is safe and cheap, but blinds the tests of few groups.
    size, bands = cases.effective(), _shares(ordered.bands, ordered.band, ordered.cases)
    are_few = cases.groups is not None and size < min(_FEW_GROUPS, sample.rows / 2)
    if untabled or are_few:
        slots += _core.tables.locate(axes, columns, threads)
    noise = None
    if are_few:
        noise = {a.name: _noise(cases, a, each) for a, each in zip(axes, slots, strict=True)}
        bands = replace(bands, noise=_noise(ordered.cases, ordered.bands, ordered.band))
    shares = (_shares(axis, each, cases) for axis, each in zip(axes, slots, strict=False))
    whole = 0 if record is None else record.cases if record.is_counted else record.rows
    return Baseline(
        _short(size),
        _short(max(1.0, whole / sample.rows)) if cases.groups is None else 1.0,
        bands,
        tuple(shares) if untabled else (),
        ranking=_ranking(spec.about, ordered),
        calibration=_calibration(spec.about, ordered),
        noise=noise,
    )


@dataclass(frozen=True)
class _Ordered:
    """The rows from the lowest score up. One sort serves everything."""

    scores: Floats
    targets: Floats | None
    cases: Cases
    # For each row: the share of the weight below it, less that above.
    ranks: Floats
    bands: Feature
    band: Index

    @classmethod
    def of(cls, scores: Floats, targets: Floats | None, cases: Cases, bins: int) -> "_Ordered":
        order = np.argsort(scores)
        scores, cases = scores[order], cases.where(order)
        bounds = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], [True]]))
        below = np.concatenate([[0], np.cumsum(cases.masses)])[bounds]
        ranks = np.repeat((below[1:] + below[:-1]) / below[-1] - 1, np.diff(bounds))
        starts = bounds[_bins.even_breaks(below[1:], bins) + 1]
        bands = score_bands(scores[starts], scores[0])
        sizes = np.diff([0, *starts, len(scores)])
        band = np.repeat(np.arange(len(sizes)) + (not len(starts)), sizes)
        return cls(scores, None if targets is None else targets[order], cases, ranks, bands, band)


def _untabled(spec: Spec) -> Sequence[int]:
    """The features that count, but have no table to show how their values were spread."""
    if spec.terms is None:
        return range(len(spec.features))
    ruled = {name for term in spec.terms if term.is_rule for name in term.names}
    mains = enumerate(spec.terms[: len(spec.features)])
    # A card keeps none of the bins of a blank main effect.
    blank = {t.name for t in spec.terms if t.name in ruled and t.is_blank and t.axes[0].intervals}
    return [at for at, term in mains if term.slope or term.name in blank]


def score_bands(edges: Floats, any_score: float) -> Feature:
    """Scores that are all alike still get a band of their own."""
    own = edges if len(edges) else np.array([any_score, np.nextafter(any_score, np.inf)])
    return Feature("score", "number", tuple(own.tolist()))


def in_quantiles(
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
    weights: Floats | None,
    bins: int = BINS,
    threads: int | None = None,
) -> list[Feature]:
    """With intervals of about equal weight in place of their own. Labels and codes stay."""
    every, ordered = list(features), [at for at, f in enumerate(features) if not f.categorical]
    rules = [(bins, [float(c) for lv in every[at].levels for c in lv], False) for at in ordered]
    found = _core.tables.find_edges([columns[at] for at in ordered], rules, False, weights, threads)
    for at, own in zip(ordered, found, strict=True):
        edges, rounded = (None, False) if own is None else (tuple(own[0]), own[1])
        every[at] = replace(every[at], edges=edges, rounded=rounded)
    return every


def _short(value: float) -> float:
    """The last digits would differ between machines."""
    return float(f"{value:.6g}")


def _shares(axis: Feature, slots: Index, cases: Cases) -> Shares:
    counts = np.bincount(slots, minlength=axis.slot_count)
    masses = counts if cases.amounts is None else _bins.sums(slots, cases.masses, len(counts))
    weights = tuple(np.round(masses / masses.sum(), 9).tolist())
    return Shares(axis.edges, axis.rounded, tuple(counts.tolist()), weights)


def _noise(cases: Cases, axis: Feature, slots: Index) -> tuple[float, ...]:
    """In runs of slots of about equal weight, as their shares are compared."""
    masses = np.cumsum(_bins.sums(slots, cases.masses, axis.slot_count))
    runs = np.searchsorted(_bins.even_breaks(masses, BINS), np.arange(axis.slot_count))
    return tuple(float(f"{each:.3g}") for each in share_noise(cases, runs[slots])[0])


def _targets(spec: Spec, labels: pl.Series) -> Floats | None:
    """None for a ranker whose labels are not 0 and 1, since no monitor takes those."""
    if spec.about.labels is not None:
        return vectors.is_positive(labels, spec.about.labels[1]).astype(np.float64)
    if not (labels.dtype.is_numeric() or labels.dtype == pl.Boolean):
        return None
    values = vectors.real_values(labels, "the labels")
    return values if spec.about.regression or np.isin(values, (0, 1)).all() else None


def _ranking(about: About, rows: _Ordered) -> Discrimination | None:
    """New rows bear out a model's own predictions, where its training rows go beyond them."""
    y, cases = rows.targets, rows.cases
    if y is None or y.min() == y.max():
        return None
    shares = cases.masses / cases.masses.sum()
    mean, leverage = dot(shares, y), shares * rows.ranks
    observed = dot(leverage, y) / (mean * (1 - mean)) if not about.regression else None
    if observed is None:
        discordant, tied, pairs, _ = stats.pair_totals(y, rows.scores, cases.amounts)
        observed = 1 - (2 * discordant + tied) / pairs
    expected, promised = None, _promised(about, rows.scores, shares, mean)
    if promised is not None and dot(leverage, y) > 0:
        expected = observed * min(1.0, dot(leverage, promised) / dot(leverage, y))
    likely = observed if expected is None else expected
    sizes = cases.effective(y > mean), cases.effective(y <= mean)
    if not (min(sizes) > 0 and math.isfinite(likely)):
        return None
    stderr = gini_error(likely, *sizes)
    return Discrimination(_short(observed), _short(stderr), expected and _short(expected))


def gini_error(gini: float, events: float, others: float) -> float:
    """Exact at a Gini of 0, and a little high above. The rows' own is 0 if they are memorised."""
    return math.sqrt(max(0.0, 1 - gini**2) / 3 * (1 / events + 1 / others))


def _promised(about: About, scores: Floats, shares: Floats, mean: float) -> Floats | None:
    """The predictions. Log-odds, a ranker's too, are moved to the rows' own rate."""
    link = about.link or (link_of_cost(about.cost) if about.cost in ("logit", "exp") else None)
    if link is None:
        return None
    if about.regression or link != Link(link.slope, link.shift):
        return link.means(scores)
    odds: Floats = np.exp((link.slope * scores + link.shift).clip(-30, 30))
    for _ in range(_NEWTON_STEPS):
        chances = odds / (1 + odds)
        rate = dot(shares, chances)
        step = (mean - rate) / (rate - dot(shares, np.square(chances)))
        if abs(step) < 0.02:
            break
        odds *= math.exp(min(max(step, -1.0), 1.0))
    return chances


def _calibration(about: About, rows: _Ordered) -> Calibration | None:
    if about.link is None or rows.targets is None:
        return None
    expected, targets, cases = about.link.means(rows.scores), rows.targets, rows.cases
    band = rows.band - rows.band[0]
    starts = np.searchsorted(band, np.arange(band[-1] + 1))

    def levels(cells: Cells, starts: Any) -> list[Level | None]:
        masses, predicted, observed = (
            np.add.reduceat(cases.masses * each, starts) for each in (1, expected, targets)
        )
        predicted, observed, stderr = predicted / masses, observed / masses, np.zeros(len(starts))

        def error(values: Floats, means: Floats) -> Floats:
            centred = cells.totals(cases.masses * values) - cells.masses * means[cells.index]
            return np.asarray(np.sqrt(cells.moment(centred, 2)) / masses)

        is_whole_rate = not about.regression and len(starts) == 1
        if about.regression or (is_whole_rate and cases.weights is not None):
            stderr = error(targets - expected, observed - predicted)
        # The residuals of memorised rows are too small. A rate's bands share the whole's error.
        if is_whole_rate:
            stderr = np.maximum(stderr, error(targets, observed))
        table = np.column_stack([predicted, observed, stderr])
        known = (cells.number >= FEWEST_ROWS) & np.isfinite(table).all(axis=1)
        pairs = zip(table.tolist(), known, strict=True)
        return [Level(*map(_short, row)) if is_known else None for row, is_known in pairs]

    (overall,) = levels(cases.whole, [0])
    bands = levels(cases.cells(band, len(starts)), starts)
    # Midway between the bands, so that a card's rounded points fall on the same side.
    limits = tuple(map(_short, (expected[starts[1:] - 1] + expected[starts[1:]]) / 2))
    positive = about.labels[1] if about.labels else None
    return Calibration(positive, overall, limits, tuple(bands)) if overall else None
