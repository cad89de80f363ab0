"""Two cards side by side: where their points differ, and how applicants move between grades."""

from collections.abc import Sequence

import numpy as np

from stumprank._card.scorecard import Scorecard
from stumprank._data.vectors import Floats
from stumprank._display.sheet import Cell, Sheet, number
from stumprank._display.views import counted
from stumprank._report.parts import Block, Section, each_shown
from stumprank._report.sample import Sample
from stumprank.metrics import _bins

_BANDS = 5
_OPEN_ROWS = 40


def two_cards(samples: Sequence[Sample], card: Scorecard, rival: Scorecard) -> Section:
    if names := [grade.name for grade in card._content.grades]:
        highest = np.array([grade.highest_pd for grade in card._content.grades[:-1]])
        scale = "Both cards' PDs are graded on this card's master scale."
    else:
        first = samples[0]
        chances = np.asarray(first.subject.expected(first.rows.risk))
        starts, distinct = _bins.edges_for(chances, first.rows.weights, _BANDS), np.unique(chances)
        highest = distinct[np.searchsorted(distinct, starts) - 1]
        names = [f"PD to {limit:.2%}" for limit in highest] + ["higher PD"]
        scale = "This card has no grades, so both cards' PDs are cut at its own quintiles."
    section = Section("The challenger", f"What would change if it took this card's place. {scale}")
    for sample in samples:
        section.blocks += _moves(sample, rival, names, highest)
    section.blocks.append(_differences(card, rival))
    return section


def _moves(sample: Sample, rival: Scorecard, names: list[str], highest: Floats) -> list[Block]:
    assert sample.challenger is not None
    # The challenger's risks were turned if its bad label is this card's good one.
    is_turned = (rival._content.good, rival._content.bad) != sample.subject.labels
    theirs = rival._content.scale.probabilities(sample.challenger * (1 if is_turned else -1))
    both = sample.subject.expected(sample.rows.risk), 1 - theirs if is_turned else theirs
    before, after = (np.searchsorted(highest, np.asarray(chances)) for chances in both)
    count = len(names)
    outcomes = sample.outcomes(before * count + after, count**2)
    shares = (outcomes.masses / outcomes.masses.sum()).reshape(count, count)
    rates = np.where(outcomes.are_few, np.nan, outcomes.observed).reshape(count, count)

    def grid(values: Floats, style: str) -> Sheet:
        rows: list[list[Cell | str]] = []
        for at, name in enumerate(names):
            texts = enumerate(each_shown(values[at], style))
            rows.append([name, *(Cell(t, "quiet" if t and k == at else "") for k, t in texts)])
        return Sheet(["From", *names], rows)

    note = (
        f"{np.trace(shares):.1%} keep their grade, {np.tril(shares, -1).sum():.1%} get a safer "
        f"one and {np.triu(shares, 1).sum():.1%} a riskier one."
    )
    aside = "share of all applicants; this card's grade down, the challenger's across"
    moved = grid(np.where(shares > 0, shares, np.nan), ".1%")
    hint = "The better card is the one across whose grades the rates rise faster."
    return [
        Block(sample.titled("Moves between grades"), aside, grid=moved, note=note),
        Block(sample.titled("Bad rate of each move"), grid=grid(rates, ".1%"), note=hint),
    ]


def _differences(card: Scorecard, rival: Scorecard) -> Block:
    heading, changes = "Differences in points", card.diff(rival)
    if changes.is_empty():
        return Block(heading, note="The two cards give the same points.")
    rows = [
        [feature, text or "", number(before, ".0f"), number(after, ".0f")]
        for feature, text, before, after in changes["feature", "bin", "before", "after"].rows()
    ]
    note = "A blank means that the card has no such bin."
    if card._content.scale != rival._content.scale:
        note += f" The challenger has another scale: {rival._content.scale.description}"
    fold = counted(len(rows), "difference") if len(rows) > _OPEN_ROWS else ""
    grid = Sheet(["Differs in", "Bin", "This card", "Challenger"], rows, 2)
    return Block(heading, grid=grid, note=note, fold=fold)
