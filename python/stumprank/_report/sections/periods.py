"""The sections of the monitor's page."""

from stumprank._lending.monitoring import History
from stumprank._report import checks
from stumprank._report.parts import (
    AMOUNT,
    Block,
    Section,
    Tile,
    each_shown,
    outcome_style,
    sheet,
    shown,
)
from stumprank._report.sections import stability

_LISTED_ALARMS = 40


def alarms(history: History) -> Section:
    section = Section("Feature alarms", "No feature has moved.", stability.method(history.min_psi))
    names, unit = history.periods.names, history.subject.unit
    raised = history.features.filter("alarm").sort("psi", descending=True, maintain_order=True)
    section.tiles.append(
        Tile(
            "Feature alarms",
            f"{raised.height:,}",
            f"of {history.features.height:,} feature-periods",
        )
    )
    if raised.height:
        section.lead = "The features that have moved, the furthest first."
        some = raised.head(_LISTED_ALARMS)
        columns = {
            "Alarm": some["feature"].to_list(),
            "Period": [names[at] for at in some["at"]],
            "Largest rise": some["note"].to_list(),
            "PSI": each_shown(some["psi"], ".3f"),
            f"Shift in mean {unit}": each_shown(some["points_shift"], _shift_style(history)),
        }
        more = f"And {raised.height - some.height:,} more." if raised.height > some.height else ""
        section.blocks.append(Block(grid=sheet(columns, 3), note=more))
    return section


def _shift_style(history: History) -> str:
    subject = history.subject
    return "+.1f" if subject.card else f"+{AMOUNT}" if subject.regression else "+.3f"


def score(history: History) -> Section:
    totals, names, subject = history.totals, history.periods.names, history.subject
    lead = "Each period against the baseline."
    if subject.terms is not None:
        lead += f" The shift is the change in the mean {subject.unit}"
        lead += ", without the offset." if subject.spec.about.offset else "."
    section = Section(
        f"The {subject.unit}",
        lead,
        blocks=[stability.periods_block(history, "", judges_all=True)],
    )
    tiles = {"score_psi": (f"PSI of the {subject.unit}", ".3f")}
    if history.tests is not None:
        section.method = f"{checks.RANKING_METHOD} {checks.CALIBRATION_METHOD} Rows with no "
        section.method += "label are left out of both."
        tiles["gini"] = "Somers' D" if subject.regression else "Gini", ".3f"
        tiles["observed"] = subject.outcome.capitalize(), outcome_style(subject)
    for column, (name, style) in tiles.items():
        if totals[column].count():
            last = totals[column].is_not_null().arg_true()[-1]
            section.tiles.append(Tile(name, shown(totals[column][last], style), names[last]))
    return section


def features(history: History) -> Section:
    found, unit = history.features, history.subject.unit
    lead = f"Each period's shifts add up to that of the {unit}."
    lead = "How far each has moved." if history.subject.terms is None else lead
    blocks = stability.feature_blocks("PSI by feature", history, stability.psi_cells(history))
    tables = {
        "points_shift": (f"Shift in mean {unit}", _shift_style(history)),
        "missing_share": ("Share missing", ".1%"),
        "unseen_share": ("Share with a category not seen in training", ".1%"),
    }
    for column, (heading, style) in tables.items():
        cells = each_shown(found[column], style)
        blocks += stability.feature_blocks(heading, history, cells, column)
    return Section("The features", lead, blocks=blocks)
