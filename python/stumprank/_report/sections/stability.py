"""Whether the samples resemble the development population, as a whole and period by period."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from stumprank._display.sheet import Cell, Sheet, number
from stumprank._display.views import counted
from stumprank._lending import census
from stumprank._lending.census import PeriodTotals
from stumprank._lending.drift import Yardsticks
from stumprank._lending.monitoring import History, first_of
from stumprank._lending.periods import Periods
from stumprank._lending.subject import ScoredRows
from stumprank._report import checks, drawing
from stumprank._report.checks import STABLE
from stumprank._report.drawing import Axis
from stumprank._report.parts import (
    AMOUNT,
    Block,
    Figure,
    Finding,
    Section,
    Tile,
    each_shown,
    intervals,
    notes_by,
    outcome_style,
    p_value,
    sheet,
)
from stumprank._report.sample import Sample

_WIDEST = 12
_OPEN_ROWS = 20


def method(min_psi: float) -> str:
    return (
        "PSI = Σ (a − e) × ln(a / e) over the shares of each bin. Scores are cut at the deciles of "
        "the baseline. A feature keeps its categories, codes and missing values apart, and has at "
        "most ten intervals; over 30 labels or cells are joined into ten bins by their score, and "
        "one of the rare and unseen. A bin that is empty on one side counts there as half a case. "
        f"A PSI is marked Watch from {min_psi:g} and Review above {checks.SHIFTED}, but only if "
        f"the move is beyond chance for so many cases: a G-test at {census.LEVEL:.1%}, with "
        "Bonferroni's correction for the number of features. Columns of rare labels, and scores "
        f"that rest on them or on trees, are marked only from {STABLE:g}."
    )


def stability(
    samples: Sequence[Sample], reference: ScoredRows | None, *, by_period: bool = True
) -> Section:
    section = Section(
        "Stability",
        "The population stability index (PSI) measures how far a distribution has moved. Under "
        f"{STABLE:.2f} is usually called stable, and over {checks.SHIFTED:.2f} a shift.",
        f"{method(STABLE)} The status looks at the whole sample and at each period; other "
        "segments may be meant to differ.",
    )
    first = samples[0]
    columns = set.intersection(*(set(sample.rows.frame.columns) for sample in samples))
    yardsticks = Yardsticks.of(first.subject, columns, reference)
    if not yardsticks.is_complete and (earliest := _first(samples, by_period)):
        yardsticks = yardsticks.completed(*earliest)
    wholes, later = [], []
    for sample in samples:
        periods, index = (by_period and sample.periods) or (
            Periods.whole(),
            np.zeros(len(sample.targets), np.uint32),
        )
        counts = PeriodTotals(yardsticks, len(periods.keys))
        counts.add(sample.watched, index)
        wholes.append(whole := History.of(Periods.whole(), counts.pooled(), STABLE))
        findings = checks.of_inputs(whole)
        if by_period and sample.periods:
            history = History.of(periods, counts, STABLE).with_outcomes(
                sample.outcomes(index, len(periods.keys)), sample.standard, sample.unedited
            )
            later += [periods_block(history, sample.titled(f"By {periods.column or 'segment'}"))]
            later += feature_blocks(
                sample.titled("PSI by feature"), history, psi_cells(history), whole=whole
            )
            findings = _with_periods(findings, history)
        section.findings += map(sample.about, findings)
    if by_period and any(sample.periods and sample.periods[0].in_time for sample in samples):
        section.method += f" {checks.CALIBRATION_METHOD}"
    if yardsticks.score:
        index = wholes[-1].totals["score_psi"][0]
        section.tiles.append(Tile("PSI", f"{index:.3f}", f"of the {first.subject.unit}"))
    if yardsticks.terms and (len(samples) > 1 or not later):
        section.blocks += _wholes(samples, wholes)
    section.blocks += later
    return section


def _first(samples: Sequence[Sample], by_period: bool) -> tuple[str, ScoredRows] | None:
    first = samples[0]
    if len(samples) > 1:
        return f"the first sample ({first.name})", first.watched
    if not (by_period and first.periods):
        return None
    periods, index = first.periods
    return (first_of(periods), first.rows.where(index == 0)) if len(periods.keys) > 1 else None


def _with_periods(findings: Sequence[Finding], history: History) -> list[Finding]:
    """The whole sample's checks, which a period can fail too, and the periods' own."""
    if not history.periods.in_time:
        aside = f" The segments of {history.periods.column or 'the sample'} are not judged."
        return [replace(f, result=f.result + aside * (f.tone != "quiet")) for f in findings]
    lines = {line.check: line for line in checks.summarised(checks.of_inputs(history))}
    both = []
    for whole in findings:
        line = lines.pop(whole.check)
        worse = checks.by_urgency([whole, line])[0]
        aside = f" {line.result}" if line.is_urgent else " No period has moved."
        both.append(replace(worse, result=whole.result + aside * (line.tone != "quiet")))
    outcomes = checks.summarised(checks.of_outcomes(history))
    return [*both, *lines.values(), *(replace(f, check=f"{f.check}, by period") for f in outcomes)]


def _cells(frame: pl.DataFrame, style: str, prefix: str = "") -> list[Cell]:
    rows = frame[f"{prefix}psi", f"{prefix}alarm"].rows()
    return [Cell(number(index, style), checks.psi_tone(index, alarm)) for index, alarm in rows]


def psi_cells(history: History) -> list[Cell]:
    """The column that defines the periods differs between them by construction."""
    features, cells = history.features["feature"], _cells(history.features, ".2f")
    return [
        Cell() if name == history.periods.column else cell
        for name, cell in zip(features, cells, strict=True)
    ]


def _wholes(samples: Sequence[Sample], wholes: Sequence[History]) -> list[Block]:
    found, names = wholes[0].features, [sample.name or "Whole sample" for sample in samples]
    rows = [*zip(found["feature"], *(_cells(each.features, ".3f") for each in wholes), strict=True)]
    order = np.argsort(-np.max([each.features["psi"] for each in wholes], axis=0), kind="stable")
    features, rules = (
        [rows[at] for at in order.tolist() if found["is_rule"][at] is kind and rows[at][1].text]
        for kind in (False, True)
    )
    aside = f"against {wholes[0].census.yardsticks.terms[0].against}"
    blocks = [Block("PSI by feature", aside, grid=Sheet(["Feature", *names], features))]
    if rules:
        grid = Sheet(["Rule watched", *names], rules[:_OPEN_ROWS])
        blocks.append(Block(grid=grid, note=_further(len(rules))))
    return blocks


def _further(rules: int) -> str:
    more = f"{counted(rules - _OPEN_ROWS, 'more rule')} moved less."
    return more if rules > _OPEN_ROWS else ""


def feature_blocks(
    heading: str,
    history: History,
    cells: Sequence[Cell | str],
    order: str = "psi",
    whole: History | None = None,
) -> list[Block]:
    """A row for each feature, the largest `order` first, then for the rules that moved most.

    `cells` follow `history.features`.
    """
    names, found = history.periods.names, history.features
    if found.is_empty():
        return []
    count, keys = len(names), ["alarm", "psi"] if order == "psi" else [order]
    sizes = (whole or history).features.with_columns(pl.col(order).abs())
    sizes = sizes.group_by("feature", "is_rule", maintain_order=True).agg(pl.col(keys).max())
    sizes = sizes.with_row_index()
    listed = sizes if order == "psi" else sizes.filter(pl.col(order) > 0)
    listed = listed.sort(keys, descending=True, nulls_last=True, maintain_order=True)
    rules = listed.filter("is_rule").drop_nulls(order)["index"]
    places = listed.filter(~pl.col("is_rule"))["index"].append(rules.head(_OPEN_ROWS))
    overall = _cells(whole.features, ".3f") if whole else []
    aside, blocks = f"against {history.census.yardsticks.terms[0].against}", list[Block]()
    parts = np.array_split(np.arange(count), -(-count // _WIDEST))
    for part in parts if len(places) else ():
        lines = [
            [sizes["feature"][k], *overall[k : k + 1], *(cells[k * count + at] for at in part)]
            for k in places
        ]
        headings = ["Feature", *["Whole sample"] * bool(whole), *(names[at] for at in part)]
        span = f"{names[part[0]]} to {names[part[-1]]}"
        # Of a long history only the latest periods lie open, and of many features only the PSI.
        is_open = part is parts[-1] and (order == "psi" or len(places) <= _OPEN_ROWS)
        fold = "" if is_open else f"{counted(len(places), 'feature')}, {span}"
        titles = ("", "") if blocks else (heading, aside if "share" not in order else "")
        blocks.append(
            Block(*titles, grid=Sheet(headings, lines), note=_further(len(rules)), fold=fold)
        )
    return blocks


def periods_block(history: History, heading: str, *, judges_all: bool = False) -> Block:
    periods, totals, yardsticks = history.periods, history.totals, history.census.yardsticks
    subject, style = history.subject, outcome_style(history.subject)
    score_style = ".1f" if subject.card else AMOUNT
    columns: dict[str, Sequence[Cell | str]] = {
        "Period" if periods.in_time else "Segment": periods.names,
        "Rows": each_shown(totals["rows"], ",.0f"),
        f"Mean {subject.unit}": each_shown(totals["mean_score"], score_style),
    }
    if totals["score_shift"].count():
        columns["Shift"] = each_shown(totals["score_shift"], f"+{score_style}")
    notes = [None if rows else census.NO_ROWS for rows in totals["rows"]]
    panels: dict[str, pl.DataFrame] = {}
    if (tests := history.tests) is not None:
        gini = "Somers' D" if subject.regression else "Gini"
        columns[subject.outcome.capitalize()] = each_shown(totals["observed"], style)
        if subject.link is not None:
            columns["Predicted"] = each_shown(totals["predicted"], style)
            if any(map(checks.are_apart, tests["developed"], totals["predicted"])):
                columns["As in training"] = each_shown(tests["developed"], style)
            tones = map(checks.outcome_tone, tests["miss"], tests["level_alarm"])
            columns["p-value"] = list(map(Cell, map(p_value, totals["calibration_p"]), tones))
        # A segment is narrower than the whole, and so harder to rank.
        alarms = tests["ranking_alarm"] & (periods.in_time or judges_all)
        tones = map(checks.outcome_tone, tests["gini_fall"], alarms)
        columns[gini] = list(map(Cell, each_shown(totals["gini"], ".3f"), tones))
        columns["95% interval"] = intervals(totals["gini_low"], totals["gini_high"])
        notes = [empty or note for empty, note in zip(notes, totals["note"], strict=True)]
        panels[gini] = totals.select(value="gini", low="gini_low", high="gini_high")
    else:
        panels[f"Mean {subject.unit}"] = totals.select(value="mean_score")
    note = notes_by(periods.names, notes)
    if yardsticks.score:
        columns["PSI"] = _cells(totals, ".3f", "score_")
        panels["PSI"] = totals.select(value="score_psi")
        note = f"The PSI is against {yardsticks.score.against}. {note}"
    figures = panel_figures(periods, panels) if totals.height > 1 else []
    return Block(heading, "", figures, sheet(columns), note)


def panel_figures(periods: Periods, panels: Mapping[str, pl.DataFrame]) -> list[Figure]:
    """A chart of `value`, with any `low` and `high`, for each period."""
    across = Axis.named("at", periods.names)
    figures = []
    for name, values in panels.items():
        if values["value"].count():
            up = Axis("value", name, zero=not name.startswith("Mean"))
            limit = [drawing.level("y", up, STABLE)] if name == "PSI" else []
            dots = drawing.dots(drawing.stacked({name: values.with_row_index("at")}), across, up)
            title = f"{name} by {'period' if periods.in_time else 'segment'}"
            figures.append(Figure(title, drawing.layered(*limit, *dots, height=170)))
    return figures
