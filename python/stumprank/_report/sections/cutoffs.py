"""What each cut-off would accept, and whom a challenger would swap."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stumprank._core import stats
from stumprank._data.vectors import Floats, dot
from stumprank._display.sheet import Sheet, number
from stumprank._fit.baseline import FEWEST_ROWS
from stumprank._lending import strategy
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.strategy import Stakes
from stumprank._lending.subject import Subject
from stumprank._report import drawing
from stumprank._report.drawing import Axis
from stumprank._report.parts import (
    AMOUNT,
    Block,
    Figure,
    Section,
    amount_style,
    each_shown,
    interval,
    intervals,
    shown,
)
from stumprank._report.sample import Sample
from stumprank.metrics import _bins
from stumprank.metrics._credit.rates import Rates

_CUTOFFS = 20
_ACCEPTED = (0.5, 0.7, 0.9)
_METHOD = (
    "The profit is the gains of the accepted goods less the losses of the accepted bads, over all "
    "applicants. Its interval is corrected for skew. Where few bads are accepted, it is at least "
    "as wide as Jeffreys' interval of their rate implies. The best of many cut-offs flatters the "
    "sample that chose it."
)


def cutoffs(samples: Sequence[Sample], cutoff: float | None) -> Section:
    subject = samples[0].subject
    if subject.card:
        lead = "What follows from accepting the applicants with at least so many points."
    else:
        lead = "What follows from selecting the cases with at least this score."
    section = Section("Cut-offs", f"{lead} Tied scores are never split.")
    limits, curves = None, {}
    for sample in samples:
        if not sample.has_both_classes:
            section.blocks.append(Block(sample.name, note="The labels have only one class."))
            continue
        outcomes, given, note = sample.outcomes(), sample.given, ""
        stakes = Stakes.of(sample.rows.frame, outcomes, given["gain"], given["loss"])
        marked = [] if cutoff is None else [*strategy.limits_of(subject, np.array([cutoff]))]
        if stakes is not None:
            every = strategy.candidates(outcomes)
            curve = curves[sample.name or "profit"] = strategy.profits(outcomes, every, stakes)
            best = int(curve["profit"].to_numpy().argmax())
            marked.append(every[best])
            note = _best(subject, every[best], curve.row(best, named=True))
        if limits is None:
            # The last candidate accepts everyone. Later samples are cut at the same scores.
            usual = strategy.candidates(outcomes, _CUTOFFS)
            limits = np.union1d(usual[: max(1, len(usual) - 1)], marked)
        grid = _grid(sample, limits, strategy.table(outcomes, limits, stakes))
        section.blocks.append(Block(sample.name, grid=grid, note=note))
        if sample.challenger is not None:
            section.blocks.append(_swaps(sample, cutoff))
    if curves:
        across, up = Axis("approval_rate", "accepted", "%"), Axis("profit", "profit")
        chart = drawing.layered(drawing.lines(drawing.stacked(curves), across, up), height=220)
        section.blocks.insert(0, Block(figures=[Figure("Profit for each applicant", chart)]))
        section.method = _METHOD
    return section


def _cut(subject: Subject, limit: float) -> str:
    # Rounding up would leave out the rows that tie at the cut.
    score = number(np.floor(limit * 1e4) / 1e4, ".4f") or "inf"
    return str(1 - int(limit)) if subject.card else score


def _best(subject: Subject, limit: float, row: dict[str, float]) -> str:
    if row["profit"] <= 0:
        return "No cut-off makes a profit."
    return (
        f"The profit is highest at {_cut(subject, limit)}, which accepts "
        f"{row['approval_rate']:.1%}: {shown(row['profit'], AMOUNT)} for each applicant."
    )


def _grid(sample: Sample, limits: Floats, table: pl.DataFrame) -> Sheet:
    if sample.subject.card:
        headings = ["Accept from", "Accepted", "Bad rate, accepted", "Declined"]
        headings += ["Bad rate, declined", "Bads declined", "Goods declined"]
    else:
        headings = ["Select from", "Left", "Positive rate, left", "Selected"]
        headings += ["Positive rate, selected", "Positives selected", "Negatives selected"]
    lowest, highest = _inner_ends(sample.outcomes())
    cells = [
        [_cut(sample.subject, limit) for limit in limits],
        each_shown(table["approval_rate"], ".1%"),
        each_shown(np.where(limits > lowest, table["bad_rate"], np.nan), ".2%"),
        each_shown(1 - table["approval_rate"], ".1%"),
        each_shown(np.where(limits <= highest, table["declined_bad_rate"], np.nan), ".2%"),
        each_shown(table["bads_declined"], ".1%"),
        each_shown(table["goods_declined"], ".1%"),
    ]
    if "profit" in table.columns:
        headings += ["Profit", "95% interval"]
        style = amount_style(np.abs(table["profit"].to_numpy()).max())
        cells += [each_shown(table["profit"], style), intervals(table["low"], table["high"], style)]
    return Sheet(headings, list(zip(*cells, strict=True))[::-1])


def _inner_ends(outcomes: Outcomes) -> tuple[float, float]:
    """A cut beyond these risks leaves too few rows on that side to show their rate."""
    risk, counts = outcomes.risk, outcomes.cases.counts
    if counts is not None:
        risk = np.repeat(risk, counts.clip(max=FEWEST_ROWS).astype(np.intp))
    if len(risk) < FEWEST_ROWS:
        return np.inf, -np.inf
    ends = [FEWEST_ROWS - 1, len(risk) - FEWEST_ROWS]
    lowest, highest = np.partition(risk, ends)[ends]
    return lowest, highest


def _swaps(sample: Sample, cutoff: float | None) -> Block:
    subject, rows = sample.subject, sample.rows
    shares, lines = set(_ACCEPTED), []
    if cutoff is not None:
        shares.add(float(np.average(subject.approves(rows.risk, cutoff), weights=rows.scaled)))
    cases, scores = rows.cases, (-rows.risk, -np.asarray(sample.challenger))
    tops = sorted(shares - {0})
    accepted = (stats.top_shares(each, cases.amounts, tops) for each in scores)
    for share, before, after in zip(tops, *accepted, strict=True):
        # As in `swap_set`, but only for the rows that change sides.
        moved = np.flatnonzero(before != after)
        gained = after[moved] - before[moved]
        swapped = cases.where(moved).reweighted(np.abs(gained))
        side = (gained > 0).astype(np.intp)
        rates = Rates.of(side, 2, sample.events[moved], swapped)
        line = [
            f"{share:.1%}",
            f"{dot(cases.masses[moved], gained.clip(min=0)) / cases.masses.sum():.1%}",
        ]
        sizes = _bins.sums(side, swapped.counts, 2)
        for rate, low, high, size in zip(rates.observed, *rates.interval(), sizes, strict=True):
            line += (
                [number(rate, ".2%"), interval(low, high, ".2%")]
                if size >= FEWEST_ROWS
                else ["", ""]
            )
        lines.append(line)
    rate = subject.outcome.capitalize()
    headings = ["Accepted", "Swapped each way", f"{rate}, swapped out", "95% interval"]
    return Block(
        sample.titled("Swap set"),
        "if the challenger accepted the same share",
        grid=Sheet([*headings, f"{rate}, swapped in", "95% interval"], lines),
        note=f"Only the {subject.noun.lower()} accepts those swapped out, and only the challenger "
        f"those swapped in. The one whose own cases have the lower {subject.outcome} is better.",
    )
