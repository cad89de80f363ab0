"""Each table of the model: its shape, and its bins' shares and outcomes in every sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from stumprank._card.scorecard import Scorecard
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats
from stumprank._display import views
from stumprank._display.sheet import Cell, Sheet
from stumprank._fit.baseline import FEWEST_ROWS
from stumprank._lending.effects import banded
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.subject import Subject
from stumprank._report import charts
from stumprank._report.drawing import Axis
from stumprank._report.listing import Listing
from stumprank._report.parts import (
    AMOUNT,
    Block,
    Figure,
    Finding,
    Section,
    each_shown,
    outcome_style,
    p_tone,
)
from stumprank._report.sample import Sample
from stumprank._report.sections.rules import rules
from stumprank._spec.terms import Term
from stumprank.metrics._bins import ratio

# A feature with more intervals gets a chart, and one with more bins has its table folded away.
_LISTED_INTERVALS = 10
_UNFOLDED_BINS = 24
_LISTED_BINS = 300
_LONGEST_NAME = 24
_ORDER = "Order of the bins"
_IMPORTANCE = "Importance is the mean absolute deviation of a table's contribution in development."
_RATES = (
    "On a scorecard, the weight of evidence (WoE) is ln(share of goods / share of bads) in "
    "development. Rates and WoE describe one feature alone, while the values were fitted together, "
    "so their orders can differ. A bin is reversed if its rate and its neighbour's ran with their "
    "values in development, and run against them in a sample. The neighbour is the interval "
    "before, or the category with the next lower value. The status rests on one-sided tests of "
    "those pairs, with Bonferroni's correction."
)

Column = tuple[str, Sequence[Cell | str]]


@dataclass(frozen=True)
class _Pair:
    """Two neighbouring bins in one sample. A small `p` says that their order is reversed."""

    sample: str
    feature: str
    line: int
    p: float

    @property
    def is_reversed(self) -> bool:
        return self.p < 0.5 - 1e-9


def features(samples: Sequence[Sample]) -> Section:
    subject = samples[0].subject
    if subject.terms is None:
        shown = views.of_model(subject.spec)
        lead = "This model is not one table for each feature, so it has no shapes to show."
        blocks = [Block(grid=shown.grid, note=shown.footnote)]
        untested = [Finding(_ORDER, "This model has no bins.", "quiet")] * bool(subject.labels)
        return Section("The features", lead, blocks=blocks, findings=untested)
    method = f"{_IMPORTANCE} {_RATES}" if subject.labels else _IMPORTANCE
    section = Section("The features", _lead(samples), method)
    tables = [banded(term, samples[0].rows) if term.slope else term for term in subject.terms]
    reach = max((abs(score) for term in tables for score in term.table.scores), default=0) or 1.0
    every = [*subject.terms, *subject.rules]
    total, pairs = sum(term.table.importance() for term in every) or 1.0, []
    for term, table in zip(subject.terms, tables, strict=True):
        listing = Listing.of(table, _LISTED_BINS)
        seen = [sample.in_bins(table) for sample in samples]
        grid, compared = _bins(samples, listing, seen, reach, is_fitted=table is term)
        pairs += compared
        share = term.table.importance() / total
        aside = f"{views.shape_in_words(term)} · {share:.0%} of the importance"
        figures = _drawn(term, subject)
        folded = figures or len(grid.rows) > _UNFOLDED_BINS
        fold = (
            f"All {len(grid.rows)} {'bins' if len(term.axes) == 1 else 'cells'}" if folded else ""
        )
        note = listing.note
        if term.slope:
            note = f"It adds {term.entries()[0].text}. Each band shows the mean of that in "
            note += f"{samples[0].name or 'the sample'}."
        section.blocks.append(Block(term.name, aside, figures, grid, note, fold))
    section.blocks += rules(samples, _names(samples), *_wording(subject))
    used = {name for term in every for name in term.names}
    if idle := sorted({feature.name for feature in subject.spec.features} - used):
        section.blocks.append(Block(note=f"Without any effect: {', '.join(idle)}."))
    if subject.labels:
        section.findings.append(_reversals(pairs))
    return section


def whole_card(card: Scorecard) -> Section:
    shown = views.of_card(card._content, most=None)
    block = Block(grid=shown.grid, note=shown.footnote)
    return Section("The scorecard", " ".join(shown.facts), blocks=[block], stands_alone=True)


def _names(samples: Sequence[Sample]) -> list[str]:
    """For the headings. Many or long names give way to numbers."""
    names = [sample.name or "sample" for sample in samples]
    fit = len(names) <= 2 and max(map(len, names)) <= _LONGEST_NAME
    return names if fit else [str(k + 1) for k in range(len(names))]


def _lead(samples: Sequence[Sample]) -> str:
    subject = samples[0].subject
    order = "Intervals include their lower bound. The most important table comes first."
    order += " A marked rate is out of order with its neighbour's." * bool(subject.labels)
    order += f" A bin of under {FEWEST_ROWS} cases shows no outcomes."
    keys = [
        f"{k} is {s.name}"
        for k, s in zip(_names(samples), samples, strict=True)
        if s.name not in ("", k)
    ]
    order += f" In the headings, {'; '.join(keys)}." if keys else ""
    if subject.card is not None:
        return order
    offset = subject.spec.about.offset
    added = "" if offset is None else f", plus the column {offset}"
    added = ", plus each rule that is met" * bool(subject.rules) + added
    return f"A score is a constant plus the value of one bin of each table{added}. {order}"


def _wording(subject: Subject) -> tuple[str, str]:
    """The heading of an outcome, and the style of a score."""
    outcome = subject.outcome.capitalize() if subject.labels or subject.regression else "Mean grade"
    return outcome, ".0f" if subject.card else AMOUNT if subject.regression else ".3f"


def _drawn(term: Term, subject: Subject) -> list[Figure]:
    if charts.is_grid(term):
        return [Figure("", charts.shape(term, subject.unit))]
    if len(term.axes) == 1 and term.axes[0].intervals > _LISTED_INTERVALS:
        return [Figure("", charts.steps(term, Axis("value", subject.unit)))]
    return []


def _bins(
    samples: Sequence[Sample],
    listing: Listing,
    seen: Sequence[Outcomes],
    reach: float,
    *,
    is_fitted: bool,
) -> tuple[Sheet, list[_Pair]]:
    """Bins that the fit did not make, such as a slope's bands, have no figures from development."""
    subject, table, scores = samples[0].subject, listing.term.table, listing.scores
    (outcome, score_style), style = _wording(subject), outcome_style(subject)
    weights, lone = listing.total(table.weights), is_fitted and len(samples) == 1
    before = (
        ratio(listing.total(table.positives), weights)
        if table.positives and subject.labels
        else None
    )
    masses, record = [listing.total(each.masses) for each in seen], subject.record or Record()
    are_few = listing.total(table.counts) < record.fewest_shown_rows

    shares: list[Column] = [
        ("Share, development", each_shown(ratio(weights, weights.sum()), ".1%"))
    ] * lone
    rates: list[Column] = []
    if lone and before is not None:
        rates.append((f"{outcome}, development", each_shown(_without(before, are_few), style)))
    pairs, neighbours = list[_Pair](), _neighbours(subject, listing, before) * is_fitted
    for sample, name, outcomes, mass in zip(samples, _names(samples), seen, masses, strict=True):
        shares.append((f"Share, {name}", each_shown(ratio(mass, mass.sum()), ".1%")))
        means = _without(
            ratio(listing.total(outcomes.sums), mass), listing.total(outcomes.sizes) < FEWEST_ROWS
        )
        own = _compare(sample.name, listing, neighbours, outcomes) if subject.labels else []
        marked, texts = {pair.line for pair in own if pair.is_reversed}, each_shown(means, style)
        cells = [Cell(t, "watch") if t and line in marked else t for line, t in enumerate(texts)]
        rates.append((f"{outcome}, {name}", cells))
        pairs += own
        if subject.regression:
            sums = np.nan_to_num(outcomes.mean(np.asarray(outcomes.expected))) * outcomes.masses
            rates.append(
                (f"Predicted, {name}", each_shown(ratio(listing.total(sums), mass), style))
            )

    columns: list[Column] = [
        ("Bin" if len(listing.term.axes) == 1 else "Cell", listing.names),
        (subject.unit.capitalize(), each_shown(scores, score_style)),
        ("", [Cell(bar=score / reach) for score in scores]),
    ]
    if subject.link is not None and subject.link.kind == "log":
        columns.append(("Multiplier", each_shown(np.exp(scores), ".3f")))
    columns += shares + rates
    if subject.card and not listing.note:
        woe = table.evidence(record)[1][np.argsort(listing.index)]
        columns.append(("WoE", each_shown(woe, ".2f")))
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    reached = weights + sum(masses) > 0
    return Sheet([heading for heading, _ in columns], _joined(listing, rows, reached)), pairs


def _without(values: Floats, hidden: Any) -> Floats:
    return np.where(hidden, np.nan, values)


def _joined(listing: Listing, rows: list[list[Cell | str]], reached: Any) -> list[list[Cell | str]]:
    """Bins outside the intervals that nobody reached, and that score alike, share a last row."""
    term, kept, unreached = listing.term, [], dict[float, list[int]]()
    for line, score in enumerate(listing.scores):
        if reached[line] or len(term.axes) > 1 or line < term.axes[0].intervals:
            kept.append(rows[line])
        else:
            unreached.setdefault(score, []).append(line)
    shared = (
        [", ".join(listing.names[k] for k in lines), *rows[lines[0]][1:]]
        for lines in unreached.values()
    )
    return [*kept, *shared]


def _neighbours(subject: Subject, listing: Listing, before: Any) -> list[tuple[int, int, int]]:
    """Each pair's safer line, its riskier line, and the one that is marked."""
    axis, risks = listing.term.axes[0], subject.sign * listing.scores
    if len(listing.term.axes) > 1 or listing.note:
        return []
    chain = list(range(axis.intervals)) or sorted(
        range(len(axis.levels)), key=lambda k: listing.scores[k]
    )
    ordered = (
        (*sorted((a, b), key=lambda k: risks[k]), b)
        for a, b in pairwise(chain)
        if risks[a] != risks[b]
    )
    return [(a, b, line) for a, b, line in ordered if before is None or before[a] <= before[b]]


def _compare(
    name: str, listing: Listing, neighbours: list[tuple[int, int, int]], outcomes: Outcomes
) -> list[_Pair]:
    from scipy.special import ndtr

    if not neighbours:
        return []
    table, rates = np.array(neighbours), outcomes.rates()
    both, lines = np.argsort(listing.index)[table[:, :2].T], table[:, 2]
    mass, observed = rates.mass[both], rates.observed[both]
    pooled = ratio((mass * observed).sum(axis=0), mass.sum(axis=0))
    # The variance of one row is linear in the rate, so its two ends give it at any other.
    ends = (ratio(1, rates.rows(end))[both].sum(axis=0) for end in (0.0, 1.0))
    variance = (1 - pooled) * next(ends) + pooled * next(ends)
    chances = ndtr(ratio(observed[1] - observed[0], np.sqrt(variance * pooled * (1 - pooled))))
    found = zip(lines.tolist(), chances.tolist(), strict=True)
    return [_Pair(name, listing.term.name, line, p) for line, p in found if not math.isnan(p)]


def _reversals(pairs: Sequence[_Pair]) -> Finding:
    if not pairs:
        return Finding(_ORDER, "No two neighbouring bins have outcomes to compare.", "quiet")
    sure = (pair for pair in pairs if p_tone(pair.p, len(pairs)))
    clear = dict.fromkeys(f"{p.feature} ({p.sample})" if p.sample else p.feature for p in sure)
    reversed_ = sum(pair.is_reversed for pair in pairs)
    result = (
        f"{reversed_ or 'None'} of {views.counted(len(pairs), 'pair')} of neighbouring bins "
        f"{'are' if reversed_ > 1 else 'is'} reversed"
    )
    if reversed_:
        result += f", beyond chance in {', '.join(clear)}" if clear else ", none beyond chance"
    least = min(pair.p for pair in pairs)
    return Finding(_ORDER, f"{result}.", p_tone(least, len(pairs), "good"), reversed_)
