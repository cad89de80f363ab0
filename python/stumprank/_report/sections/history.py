"""How a card came to be: its settings, the columns left out, later edits and the master scale."""

from stumprank._card.scorecard import Scorecard
from stumprank._display.sheet import Sheet
from stumprank._report.parts import Block, Section
from stumprank._spec.model import Spec

_LONGEST_SETTING = 600


def history(card: Scorecard, dropped: list[Block]) -> Section:
    content = card._content
    settings = [[name, _short(repr(value))] for name, value in (card.settings or {}).items()]
    edits = [[edit.kind, edit.text] for edit in content.edits]
    floors = [*map(str, content.grade_floors), ""] if content.grades else []
    scale = [
        [grade.name, f"{grade.highest_pd * 100:g}%", floor]
        for grade, floor in zip(content.grades, floors, strict=True)
    ]
    blocks = [
        *_listed("Settings", Sheet(["Setting", "Value"], settings, 2)),
        *dropped,
        *_listed("Edits after the fit", Sheet(["Edit", "Change"], edits, 2)),
        *_listed("Master scale", Sheet(["Rating", "Highest PD", "Fewest points"], scale)),
    ]
    lead = "From the card's own record." + " It has not been edited." * (not edits)
    lead = lead if blocks else "The card has no record of its fit, and no edits."
    return Section("How it was built", lead, blocks=blocks)


def left_out(spec: Spec) -> list[Block]:
    dropped = spec.about.dropped or {}
    return _listed("Columns left out", Sheet(["Column", "Reason"], [*dropped.items()], 2))


def _listed(heading: str, grid: Sheet) -> list[Block]:
    return [Block(heading, grid=grid)] if grid.rows else []


def _short(text: str) -> str:
    rest = len(text) - _LONGEST_SETTING
    return (
        text
        if rest <= 0
        else f"{text[:_LONGEST_SETTING]}… ({rest:,} more characters in card.settings)"
    )
