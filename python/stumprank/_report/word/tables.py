"""A sheet as a table that fits between the margins. Lengths are in twentieths of a point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stumprank._display.sheet import Cell, Sheet, render
from stumprank._report.drawing.marks import legible

# A4, less its margins.
WIDTH = 9_860
PADDING = 50
# The styles of a table's text, and their sizes in points.
SIZES = {"Table Text": 8.0, "Table Small": 7.0, "Table Tiny": 6.0}
_FILLS = {"good": "DFF1E3", "watch": "FDEEC8", "poor": "FADBD8", "quiet": "E9EDF2"}
# A longer word, such as a long name, may be broken. In ems.
_LONGEST_WORD = 12
# The eye loses its row across a wider one.
_WIDEST_GAP = 900
# A longer table may run over to the next page.
_UNBROKEN_ROWS = 24


def table(grid: Sheet, *, is_close: bool = False) -> str:
    """Its XML, in the largest size at which no figure is broken. Bars repeat their numbers."""
    rows = [[Cell(each) for each in grid.headings], *grid.cells]
    kept = [at for at in range(len(rows[0])) if all(row[at].bar is None for row in rows)]
    rows = [[Cell(legible(row[at].text), row[at].tone) for at in kept] for row in rows]
    columns = [[row[at].text for row in rows] for at in range(len(kept))]
    ems = np.array([_ems(texts, at < grid.labels) for at, texts in enumerate(columns)]).T
    sizes = {"Table Close": SIZES["Table Small"]} if is_close else SIZES
    needs = {name: 20 * size * ems + 2 * PADDING for name, size in sizes.items()}
    style = next((name for name in needs if needs[name][0].sum() <= WIDTH), list(needs)[-1])
    has_headings = any(grid.headings)
    return render(
        "table.xml",
        "stumprank._report.word",
        rows=rows if has_headings else rows[1:],
        has_headings=has_headings,
        labels=grid.labels,
        widths=_widths(*needs[style]).astype(int).tolist(),
        style=style.replace(" ", ""),
        fills=_FILLS,
        together=len(rows) if len(rows) <= _UNBROKEN_ROWS else 3,
    )


def _ems(texts: Sequence[str], is_label: bool) -> tuple[float, float]:
    """A column's least width, and that at which no line is broken."""
    heading, *cells = texts
    pieces = {word for text in cells for word in text.split()} if is_label else cells
    words = (1.1 * _length(word) for word in heading.split())
    least = min(max([1, *words, *map(_length, pieces)]), _LONGEST_WORD)
    longest = max(map(_length, cells), default=0)
    if is_label:
        # A short text stays on one line, and a sentence on a few.
        least = max(
            least, min(longest, _LONGEST_WORD * 2 / 3), min(longest / 3, 1.5 * _LONGEST_WORD)
        )
    return least, max(least, 1.1 * _length(heading), longest)


def _length(text: str) -> float:
    """Roughly, in Arial."""
    return sum(
        0.3 if each in " .,:;()[]-fijlrt" else 0.9 if each in "%mwMW" or each > "\u2000" else 0.58
        for each in text
    ) + 0.12 * sum(map(str.isupper, text))


def _widths(least: NDArray[np.float64], most: NDArray[np.float64]) -> NDArray[np.float64]:
    if least.sum() >= WIDTH:
        return least * WIDTH / float(least.sum())
    if most.sum() <= WIDTH:
        return most + min((WIDTH - most.sum()) / len(most), _WIDEST_GAP)
    # One long text must not starve the other columns.
    wishes = np.minimum(most, WIDTH) - least
    return np.asarray(least + wishes * (WIDTH - least.sum()) / wishes.sum())
