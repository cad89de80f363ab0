"""Tables of formatted text, and the templates that turn them into HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import jinja2

Tone = Literal["", "good", "watch", "poor", "quiet"]

# Enough for a rule of three conditions.
_WIDEST_TEXT = 100
_PACKAGE = "stumprank._display"


@cache
def _templates(package: str) -> "jinja2.Environment":
    # Scoring does without it, and starts sooner.
    import jinja2

    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, _PACKAGE)]),
        # Names and categories come from the user's data, and must stay text.
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, package: str = _PACKAGE, /, **values: Any) -> str:
    """Fill one of `package`'s templates, which may use those of this one."""
    return _templates(package).get_template(template).render(**values)


@dataclass(frozen=True)
class Cell:
    text: str = ""
    tone: Tone = ""
    # A bar from the cell's middle, as a share of the way to its edge: from -1 to 1.
    bar: float | None = None


@dataclass(frozen=True)
class Sheet:
    """The first `labels` columns hold words, and the others numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    labels: int = 1

    @property
    def cells(self) -> list[list[Cell]]:
        return [
            [Cell(each) if isinstance(each, str) else each for each in row] for row in self.rows
        ]

    def text(self) -> str:
        lines = [list(self.headings), *([_plain(cell.text) for cell in row] for row in self.cells)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(
            "  ".join(
                text.ljust(width) if at < self.labels else text.rjust(width)
                for at, (text, width) in enumerate(zip(line, widths, strict=True))
                if width
            ).rstrip()
            for line in lines
        )


def _plain(text: str) -> str:
    """Short, and without control characters that a terminal would obey."""
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= _WIDEST_TEXT else text[: _WIDEST_TEXT - 3] + "..."


def number(value: float | None, style: str) -> str:
    """An absent value is blank, and one that rounds to zero has no minus."""
    if value is None or not math.isfinite(value):
        return ""
    return format(value, style.replace("+", "+z") if "+" in style else f"z{style}")
