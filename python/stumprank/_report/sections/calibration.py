"""Predicted against observed outcomes, overall and in bands of score."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from stumprank._data.vectors import Floats
from stumprank._display.sheet import Cell, Sheet, Tone
from stumprank._lending.edits import long_run_rate
from stumprank._lending.outcomes import Outcomes, two_sided
from stumprank._lending.standards import LEAST_FALL
from stumprank._lending.subject import Subject
from stumprank._report import charts, checks, drawing
from stumprank._report.drawing import Axis
from stumprank._report.drawing.marks import Format
from stumprank._report.parts import (
    AMOUNT,
    Block,
    Figure,
    Finding,
    Section,
    each_shown,
    interval,
    intervals,
    outcome_style,
    p_tone,
    p_value,
    sheet,
    shown,
)
from stumprank._report.sample import Sample
from stumprank._report.scoreboard import Marks, Scoreboard
from stumprank.metrics import Estimate, _bins
from stumprank.metrics._credit.means import Linearised

_GRADES = 10
_RATES = (
    "Intervals and tests are Jeffreys', and the exact binomial test is beside them. They use the "
    "variance that each class's weights, and any groups, imply. The Brier score is the mean "
    "squared error of the probabilities. The overall test is two-sided, and each grade's is "
    "one-sided"
)
_MEANS = (
    "Intervals and tests come from the residuals, with Hall's correction for skew. They are "
    "two-sided, each grade's"
)
_LONG_RUN = (
    " The card is set to a long-run rate, so the sample's bad rate may agree with the card's PD or "
    "with the PD before that move. One between them is marked Watch if the card's is too low. "
    "Grades are tested against the higher of the two. The mean PD is marked Watch if it has left "
    f"the long-run rate by {LEAST_FALL:.0%} of that rate, beyond chance."
)
_RULE = (
    "with Bonferroni's correction for the number of grades. Watch means significant at 5%, and "
    f"Review at 1% if the miss is also {LEAST_FALL:.0%} of the prediction."
)


def calibration(samples: Sequence[Sample]) -> Section:
    subject = samples[0].subject
    if subject.link is None:
        cause = "This model gives scores but no probabilities."
        return Section("Calibration", cause, findings=[Finding("Calibration", cause, "quiet")])
    edges, names, kind = _scale(samples[0])
    long_run = subject.card and long_run_rate(subject.card._content)
    section = Section(
        "Calibration",
        f"Predicted against observed {subject.outcome}s, in {kind}. A small p-value says that the "
        f"grade's prediction is {'off' if subject.regression else 'too low'}.",
        f"{_MEANS if subject.regression else _RATES} {_RULE}{_LONG_RUN * bool(long_run)}",
    )
    if long_run:
        section.lead += (
            f" The card was moved to a long-run rate of {long_run:.2%}, so each grade is tested "
            "against its PD before that move, where that is higher."
        )
    tables, marks = [], []
    for sample in samples:
        developed = None
        if long_run:
            developed = sample.standard.developed(sample.outcomes(), sample.unedited)[1]
        overall = _backtest(sample, None)
        tables.append(table := _by_grade(sample, edges, developed))
        marks.append(_marks(sample, overall))
        findings = [_overall(sample, overall, developed), _grades(sample, table, names)]
        if _is_blind(subject, overall):
            findings = [_unless_passed(each) for each in findings]
        if long_run:
            findings.append(_long_run(next(iter(marks[-1].own.values())), long_run))
        section.findings += map(sample.about, findings)
        grid = _grid(subject, table, names, _bands(subject, edges))
        section.blocks.append(Block(sample.titled("By grade"), grid=grid))
    style = outcome_style(subject)
    styles = {name: ".4f" if name == "Brier score" else style for name in marks[0].own}
    section.blocks[:0] = Scoreboard(samples, marks, styles).blocks(_figures(samples, tables, names))
    return section


def _scale(first: Sample) -> tuple[Floats, list[str], str]:
    """The risks at which the second and later grades start, their names, and what they are."""
    if (card := first.subject.card) is not None and card._content.grades:
        names = [grade.name for grade in card._content.grades]
        return 1.0 - np.array(card._content.grade_floors), names, "the card's own grades"
    edges = _bins.edges_for(first.rows.risk, first.rows.weights, _GRADES)
    kind = f"grades of about equal size{first.name and ' in '}{first.name}"
    return edges, [str(k + 1) for k in range(len(edges) + 1)], kind


def _backtest(sample: Sample, expected: Floats | None) -> dict[str, Any]:
    table = sample.outcomes().backtest(expected)
    return table.with_columns(p_value=two_sided(pl.col("p_value"))).row(0, named=True)


def _by_grade(sample: Sample, edges: Floats, developed: Floats | None) -> pl.DataFrame:
    index, count = np.searchsorted(edges, sample.rows.risk, side="right"), len(edges) + 1
    outcomes = sample.outcomes(index, count)
    table = outcomes.backtest()
    if sample.subject.regression:
        table = table.with_columns(p_value=two_sided(pl.col("p_value")))
    if developed is not None and (higher := _raised(sample.outcomes(), developed)) is not None:
        before = outcomes.backtest(higher)
        table = table.with_columns(*before["p_value", "binomial_p"], before=before["predicted"])
    outcome = pl.col("observed", "low", "high", "p_value", "^binomial_p$")
    table = table.with_columns(pl.when(pl.Series(~outcomes.are_few)).then(outcome))
    table = table.with_columns(count=_bins.sums(index, sample.rows.weights, count))
    return table.with_row_index("grade").filter(pl.col("labelled") > 0)


def _raised(whole: Outcomes, developed: Floats) -> Floats | None:
    """The card's PDs, all moved in log-odds to the mean of `developed`, if that is higher."""
    from scipy.optimize import brentq

    stated, rate = np.asarray(whole.expected), float(whole.mean(developed)[0])
    if not 0 < whole.mean(stated)[0] < rate < 1:
        return None
    chances, index = np.unique(stated, return_inverse=True)
    masses = _bins.sums(index, whole.cases.masses, len(chances))

    def moved(shift: float) -> Floats:
        return np.asarray(chances / (chances + (1 - chances) * math.exp(-shift)))

    shift = brentq(lambda each: np.average(moved(each), weights=masses) - rate, -1, 700)
    return np.asarray(moved(shift)[index])


def _bands(subject: Subject, edges: Floats) -> list[str]:
    if not len(edges):
        return ["all"]
    if subject.card:
        most = [int(-edge) for edge in edges]
        inner = [f"{below + 1} to {top}" for top, below in pairwise(most)]
        return [f"{most[0] + 1} or more", *inner, f"{most[-1]} or fewer"]
    ends = (
        each_shown(subject.expected(edges), AMOUNT)
        if subject.regression
        else each_shown(edges, ".3f")
    )
    return [f"below {ends[0]}", *map(" to ".join, pairwise(ends)), f"{ends[-1]} or more"]


def _grid(subject: Subject, table: pl.DataFrame, names: list[str], bands: list[str]) -> Sheet:
    style = outcome_style(subject)

    def p_values(column: str) -> list[Cell]:
        rows = table.iter_rows(named=True)
        return [Cell(p_value(r[column]), _tone(r[column], table.height, r)) for r in rows]

    columns: dict[str, Sequence[Cell | str]] = {
        "Grade": [names[at] for at in table["grade"]],
        "Prediction" if subject.regression else subject.unit.capitalize(): [
            bands[at] for at in table["grade"]
        ],
        "Cases": each_shown(table["count"], ",.0f"),
    }
    if not subject.regression:
        events = table["count"] * table["observed"]
        columns[f"{subject.event.capitalize()}s"] = each_shown(events, ",.0f")
    columns["Predicted"] = each_shown(table["predicted"], style)
    if "before" in table.columns:
        columns["Before the move"] = each_shown(table["before"], style)
    columns["Observed"] = each_shown(table["observed"], style)
    columns["95% interval"] = intervals(table["low"], table["high"], style)
    if subject.regression:
        return sheet(columns | {"p-value": p_values("p_value")}, 2)
    return sheet(
        columns | {"Jeffreys p": p_values("p_value"), "Binomial p": p_values("binomial_p")}, 2
    )


def _marks(sample: Sample, overall: dict[str, Any]) -> Marks:
    subject, outcomes = sample.subject, sample.outcomes()
    expected = np.asarray(outcomes.expected)

    def mean(values: Floats) -> Estimate:
        return Linearised.mean(values, outcomes.cases).measured.estimate(0.95, "wald")

    figures = (overall[key] for key in ("observed", "stderr", "low", "high"))
    observed = Estimate(*(math.nan if each is None else each for each in figures))
    found = {
        f"Predicted {subject.outcome}": mean(expected),
        f"Observed {subject.outcome}": observed,
    }
    if not subject.regression:
        found["Brier score"] = mean(np.square(outcomes.targets - expected))
    return Marks(found)


def _overall(sample: Sample, row: dict[str, Any], developed: Floats | None) -> Finding:
    style, predicted, observed = outcome_style(sample.subject), row["predicted"], row["observed"]
    stated, tone = shown(predicted, style), _tone(row["p_value"], 1, row, "good")
    if developed is not None:
        before = _backtest(sample, developed)
        stated += f", or {shown(before['predicted'], style)} before the move to a long-run rate"
        if tone != "quiet":
            tone = _tone(max(row["p_value"], before["p_value"]), 1, row, "good")
        if before["predicted"] <= observed <= predicted:
            tone = "good"
        elif predicted < observed < before["predicted"] and tone == "poor":
            tone = "watch"
    result = (
        f"The predicted {sample.subject.outcome} is {stated}; the observed one is "
        f"{shown(observed, style)} "
        f"({interval(row['low'], row['high'], style) or 'the labels do not vary'})."
    )
    return Finding(checks.LEVEL, result, tone, observed - predicted)


def _tone(p: float | None, tests: int, row: dict[str, Any], fine: Tone = "") -> Tone:
    """In a very large sample even a small miss is significant, and that needs no review."""
    tone = p_tone(p, tests, fine)
    if tone == "poor" and abs(row["observed"] - row["predicted"]) < LEAST_FALL * abs(
        row["predicted"]
    ):
        return "watch"
    return tone


def _is_blind(subject: Subject, overall: dict[str, Any]) -> bool:
    """Whether a rate's interval reaches twice the odds, both predicted and observed."""
    rate = max(overall["predicted"], overall["observed"])
    return not subject.regression and overall["high"] >= 2 * rate / (1 + rate)


def _unless_passed(finding: Finding) -> Finding:
    result = f"{finding.result} But there are too few outcomes to tell."
    return replace(finding, result=result, tone="quiet") if finding.tone == "good" else finding


def _long_run(mean: Estimate, rate: float) -> Finding:
    has_left = abs(mean.value - rate) >= LEAST_FALL * rate and not mean.low <= rate <= mean.high
    result = f"The mean PD is {mean.value:.2%}, and the card is set to {rate:.2%}."
    check = "Calibration to the long-run rate"
    return Finding(check, result, "watch" if has_left else "good", mean.value - rate)


def _grades(sample: Sample, table: pl.DataFrame, names: list[str]) -> Finding:
    fault = "off" if sample.subject.regression else "too low"
    failed = [names[at] for at, p in table["grade", "p_value"].rows() if p_tone(p, table.height)]
    result = f"No grade's prediction is significantly {fault}."
    if high := sum(bool(p_tone(1 - p, table.height)) for p in table["p_value"].drop_nulls()):
        result += f" In {high} it is too high, which errs on the safe side." * (fault != "off")
    if failed:
        grades = f"grade{'s' * (len(failed) > 1)} {', '.join(failed)}"
        result = f"The prediction is significantly {fault} in {grades} of {table.height}."
    if not table["p_value"].count():
        return Finding(
            "Calibration by grade", "No grade has enough rows, with labels that vary.", "quiet"
        )
    tones = {_tone(row["p_value"], table.height, row) for row in table.iter_rows(named=True)}
    tone: Tone = "poor" if "poor" in tones else "watch" if failed else "good"
    return Finding("Calibration by grade", result, tone, len(failed))


def _figures(
    samples: Sequence[Sample], tables: Sequence[pl.DataFrame], names: list[str]
) -> list[Figure]:
    subject = samples[0].subject
    style: Format = "" if subject.regression else "%"
    columns = "grade", "predicted", "observed", "low", "high"
    each = {s.name or "observed": t.select(columns) for s, t in zip(samples, tables, strict=True)}
    grades = Axis.named("grade", names, "grade")
    up = Axis("observed", subject.outcome, style)
    stated = drawing.guide(grades, tables[-1]["grade"], up, tables[-1]["predicted"])
    return [
        Figure(
            "By grade, with the prediction dashed",
            drawing.layered(stated, *drawing.dots(drawing.stacked(each), grades, up)),
        ),
        Figure("Observed against predicted", charts.calibration(each, subject.outcome, style)),
    ]
