"""How the cut-off treats each group."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stumprank._display.sheet import Cell, Sheet, Tone, number
from stumprank._lending.fairness import GAP, GroupOutcomes, group_outcomes
from stumprank._report.parts import (
    Block,
    Finding,
    Section,
    each_shown,
    interval,
    intervals,
    notes_by,
    outcome_style,
    p_tone,
    p_value,
    sheet,
)
from stumprank._report.sample import Sample

_FOUR_FIFTHS = 0.8
_WIDEST = 8
_LISTED_PARTS = 12
_METHOD = (
    "The impact ratio is a group's approval rate over that of the most approved group with at "
    "least 30 rows and 2% of the weight. Its interval combines the two Jeffreys intervals on the "
    "log scale, and allows for rows that belong together. Watch means a ratio under four fifths, "
    "and Review that its whole interval is. It passes only if every group's interval lies above; "
    "otherwise it is Not tested. "
    "These figures prove neither discrimination nor its absence: groups may differ in real risk, "
    "outcomes are known only for those who were accepted, and the outcomes may themselves be "
    "biased."
)


def fairness(samples: Sequence[Sample], cutoff: float) -> Section:
    subject = samples[0].subject
    rule = f"at least {cutoff:g} points" if subject.card else f"a score below {cutoff:g}"
    section = Section("Fairness", f"What follows for each group from approving {rule}.", _METHOD)
    for sample in samples:
        found = group_outcomes(
            subject, sample.rows, sample.targets, sample.given["group"], cutoff, None
        )
        section.blocks += [_rates(sample, found), _errors(sample, found), *_gaps(sample, found)]
        section.findings.append(sample.about(_finding(found)))
    if (column := found.groups.values.column) in {each.name for each in subject.spec.columns}:
        result = f"The group column, {column}, is itself a feature."
        section.findings.append(Finding("Use of the group", result, "poor"))
    return section


def _tone(ratio: float | None, high: float | None, fine: Tone = "") -> Tone:
    if ratio is None or high is None or ratio >= _FOUR_FIFTHS:
        return fine
    return "poor" if high < _FOUR_FIFTHS else "watch"


def _rates(sample: Sample, found: GroupOutcomes) -> Block:
    table, groups = found.table, found.groups.values
    ends = intervals(table["low"], table["high"])
    ends[found.reference] = "reference"
    columns: dict[str, Sequence[Cell | str]] = {
        "Group": groups.names,
        "Rows": each_shown(table["rows"], ",.0f"),
        "Share": each_shown(table["share"], ".1%"),
        "Approved": each_shown(table["approval_rate"], ".1%"),
        "Impact ratio": [
            Cell(number(r, ".3f"), _tone(r, h)) for r, h in table["impact_ratio", "high"].rows()
        ],
        "95% interval": ends,
    }
    heading = sample.titled(f"Approvals by {groups.column or 'group'}")
    return Block(heading, grid=sheet(columns), note=notes_by(groups.names, table["note"].to_list()))


def _errors(sample: Sample, found: GroupOutcomes) -> Block:
    table, subject = found.table, sample.subject
    columns: dict[str, Sequence[Cell | str]] = {"Group": found.groups.values.names}
    if not subject.regression:
        columns[f"{subject.other.capitalize()}s declined"] = each_shown(
            table["goods_declined"], ".1%"
        )
        columns[f"{subject.event.capitalize()}s approved"] = each_shown(
            table["bads_approved"], ".1%"
        )
    style = outcome_style(subject)
    columns |= {
        "Predicted": each_shown(table["predicted"], style),
        "Observed": each_shown(table["observed"], style),
        "95% interval": intervals(table["observed_low"], table["observed_high"], style),
        "p-value": [Cell(p_value(p), p_tone(p, table.height)) for p in table["calibration_p"]],
        "Somers' D" if subject.regression else "Gini": each_shown(table["gini"], ".3f"),
    }
    return Block(sample.titled("Errors and calibration"), grid=sheet(columns))


def _gaps(sample: Sample, found: GroupOutcomes) -> list[Block]:
    table, names = found.table, found.groups.values.names
    parts = [name for name in table.columns if name.startswith(GAP)]
    shown = [at for at in table["points_gap"].is_not_null().arg_true() if at != found.reference]
    if not parts or not shown:
        return []
    gaps = {name: table[name].to_numpy() for name in parts}
    parts.sort(key=lambda name: -np.abs(gaps[name][shown]) @ table["share"].to_numpy()[shown])
    lines = [(name.removeprefix(GAP), gaps[name]) for name in parts[:_LISTED_PARTS]]
    if rest := [gaps[name] for name in parts[_LISTED_PARTS:]]:
        lines.append((f"({len(rest)} more)", np.sum(rest, axis=0)))
    lines.append(("Total", table["points_gap"].to_numpy()))
    style, blocks = "+.1f" if sample.subject.card else "+.3f", list[Block]()
    heading = sample.titled("What makes up the gap")
    aside = f"mean {sample.subject.unit}, less that of {names[found.reference]}"
    for some in np.array_split(shown, -(-len(shown) // _WIDEST)):
        rows = [[name, *each_shown(values[some], style)] for name, values in lines]
        grid = Sheet(["Part", *(names[at] for at in some)], rows)
        blocks.append(Block(grid=grid) if blocks else Block(heading, aside, grid=grid))
    return blocks


def _finding(found: GroupOutcomes) -> Finding:
    check, names = "Adverse impact", found.groups.values.names
    others = (
        found.table.with_row_index("at").filter(~pl.col("reference")).drop_nulls("impact_ratio")
    )
    if others.is_empty():
        return Finding(check, "No two groups have enough rows and approvals to compare.", "quiet")
    # One that is clearly low comes before one that is lower but uncertain.
    are_clear = (pl.col(name) >= _FOUR_FIFTHS for name in ("high", "impact_ratio", "low"))
    worst = others.sort(*are_clear, "impact_ratio").row(0, named=True)
    result = (
        f"The impact ratio of {names[worst['at']]} against {names[found.reference]} is "
        f"{worst['impact_ratio']:.3f} ({interval(worst['low'], worst['high'])})."
    )
    if unjudged := found.table["approval_rate"].null_count():
        result += f" Too small to compare: {unjudged} of the {len(names)} groups."
    tone = _tone(worst["impact_ratio"], worst["high"], "good")
    if tone == "good" and not (worst["low"] or 0) >= _FOUR_FIFTHS:
        tone, result = "quiet", f"{result} These rows cannot rule out a ratio under four fifths."
    return Finding(check, result, tone, worst["impact_ratio"])
