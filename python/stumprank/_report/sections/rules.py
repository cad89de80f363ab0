"""All of a model's rules in one table, the most important first."""

from collections.abc import Sequence

import numpy as np

from stumprank._display.sheet import Cell, Sheet
from stumprank._display.views import counted
from stumprank._report.parts import Block, each_shown, outcome_style, shown
from stumprank._report.sample import Sample

_OPEN_RULES, _LISTED_RULES = 25, 300


def rules(samples: Sequence[Sample], names: Sequence[str], outcome: str, style: str) -> list[Block]:
    """`names` are the samples' in the headings, and `style` is that of a score."""
    subject = samples[0].subject
    if not (every := subject.rules[:_LISTED_RULES]):
        return []
    scores = np.array([rule.table.scores[0] for rule in every])
    shares: dict[str, list[float]] = {}
    rates: dict[str, list[float]] = {}
    if len(samples) == 1 and names[0] != "development":
        tables = [rule.table for rule in every]
        shares["development"] = [t.weights[0] / (sum(t.weights) or np.nan) for t in tables]
        if subject.labels and tables[0].positives:
            rates["development"] = [t.evidence(subject.record)[0][0] for t in tables]
    for sample, name in zip(samples, names, strict=True):
        shares[name], rates[name] = [], []
        for outcomes in map(sample.in_bins, every):
            shares[name].append(outcomes.masses[0] / outcomes.masses.sum())
            rates[name].append(np.nan if outcomes.are_few[0] else outcomes.observed[0])
    columns: dict[str, Sequence[Cell | str]] = {
        "Rule": [rule.sentence for rule in every],
        subject.unit.capitalize(): each_shown(scores, style),
        **{f"Share, {name}": each_shown(own, ".1%") for name, own in shares.items()},
        **{f"{outcome}, {n}": each_shown(own, outcome_style(subject)) for n, own in rates.items()},
    }
    rows = list(zip(*columns.values(), strict=True))
    aside = f"{counted(len(subject.rules), 'rule')}; shares and outcomes are of those who meet each"
    blocks = [Block("Rules", aside, grid=Sheet(list(columns), rows[:_OPEN_RULES]))]
    if rest := rows[_OPEN_RULES:]:
        blocks.append(Block(grid=Sheet(list(columns), rest), fold=counted(len(rest), "more rule")))
    if unlisted := subject.rules[_LISTED_RULES:]:
        most = max(abs(rule.table.scores[0]) for rule in unlisted)
        note = f"The other {len(unlisted):,} each add or take at most {shown(most, style)}."
        blocks.append(Block(note=f"{note} The saved file and table() list them."))
    return blocks
