"""Where a chart's legend, labels and marks go. The margins are as wide as their text needs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import ArrayLike

from stumprank._data.vectors import Floats
from stumprank._report.drawing.canvas import Canvas, Png, Svg
from stumprank._report.drawing.lettering import SIZE, fitted, width
from stumprank._report.drawing.marks import SHADES, Axis, Chart, Mark
from stumprank._report.drawing.scales import AxisScale, numbers

_GRID = "#e6eaef"
_SHADE = LinearSegmentedColormap.from_list("shades", SHADES, 255)
# In pixels: a line of text, the space beside a label, and a dot.
_LINE, _GAP, _DOT = 1.5 * SIZE, 6.0, 7.0
_SMALLEST_TEXT = 8.0
_SLANT = math.sqrt(0.5)


class _Key(NamedTuple):
    """An entry of the legend."""

    text: str
    colour: str = ""
    kind: str = ""

    @property
    def indent(self) -> float:
        return 3.5 * _GAP if self.colour else 0


class Layout:
    def __init__(self, chart: Chart, whole: int) -> None:
        self.chart, self.width = chart, whole
        self.x, self.y = AxisScale.of(chart.marks, "x"), AxisScale.of(chart.marks, "y")
        self.y_labels = [fitted(text, whole / 3) for text in self.y.labels]
        self.x_labels = [fitted(text, whole / 3.5) for text in self.x.labels]
        self.left = _LINE * bool(self.y.axis.title) + _widest(self.y_labels) + 2 * _GAP
        self.right = whole - _GAP
        self.angle, self.x_size = self._turn()
        self._make_room_across()
        self.keys = list(self._flowed(self._legend()))
        self.top = (self.keys[-1][1] + _LINE / 2 if self.keys else 0) + SIZE
        self.bottom = self.top + chart.height
        longest = _widest(self.x_labels) * self.x_size / SIZE
        below = {0: SIZE, 45: _SLANT * (longest + SIZE), 90: longest}[self.angle]
        self.height = math.ceil(self.bottom + 2 * _GAP + below + _LINE * bool(self.x.axis.title))

    def svg(self) -> str:
        self._draw(canvas := Svg(self.width, self.height))
        return canvas.finished()

    def png(self, dpi: int) -> bytes:
        self._draw(canvas := Png(self.width, self.height, dpi))
        return canvas.finished()

    def _across(self, values: ArrayLike) -> Floats:
        return self.left + self.x.share(values) * (self.right - self.left)

    def _down(self, values: ArrayLike) -> Floats:
        return self.bottom - self.y.share(values) * self.chart.height

    @property
    def _band(self) -> tuple[float, float]:
        """The width and the height that one name has."""
        across, down = (abs(scale.ends[1] - scale.ends[0]) for scale in (self.x, self.y))
        return (self.right - self.left) / across, self.chart.height / down

    def _turn(self) -> tuple[int, float]:
        """The angle and the size of the labels below. Each name is shown if any way allows it."""
        band = self._band[0]
        if self.x.axis.names is None or _widest(self.x_labels) + 2 <= band:
            return 0, SIZE
        if _SMALLEST_TEXT <= band < SIZE / _SLANT + 2:
            return 90, min(SIZE, band - 0.5)
        return 45, SIZE

    def _make_room_across(self) -> None:
        """Moves the sides in until the labels below stay inside."""
        for share, text in zip(self.x.share(self.x.ticks), self.x_labels, strict=True):
            half = width(text) / 2
            before = {0: half, 45: _SLANT * (2 * half + SIZE), 90: 0}[self.angle]
            after = 0 if self.angle else half
            if share < 0.5:
                self.left = max(self.left, (before - share * self.right) / (1 - share))
            else:
                self.right = min(
                    self.right, (self.width - 2 - after - (1 - share) * self.left) / share
                )

    def _legend(self) -> list[_Key]:
        if shading := self.chart.shading:
            scale = AxisScale.around(Axis("value"), np.array([-1, 1]) * shading.reach)
            keys = [
                _Key(text, self._shade(at), "cells")
                for at, text in zip(scale.ticks, scale.labels, strict=True)
                if abs(at) <= shading.reach
            ]
            return [*keys, _Key(fitted(shading.title, self.width - 2 * _GAP))]
        named: dict[str, _Key] = {}
        for mark in self.chart.marks:
            for name, colour in mark.legend.items():
                named.setdefault(name, _Key(fitted(name, self.width - 5 * _GAP), colour, mark.kind))
        return list(named.values())

    def _flowed(self, keys: Sequence[_Key]) -> Iterator[tuple[float, float, _Key]]:
        """In rows, as words are. They begin above the y axis if all have room there."""
        sizes = [key.indent + width(key.text) for key in keys]
        start = min(self.left, self.width - max(sizes, default=0))
        x, y = start, _LINE / 2
        for key, size in zip(keys, sizes, strict=True):
            if x + size > self.width + 0.5:
                x, y = start, y + _LINE
            yield x, y, key
            x += size + 2 * _GAP

    def _shade(self, value: float) -> str:
        reach = self.chart.shading.reach if self.chart.shading else 1
        return to_hex(_SHADE(0.5 + value / reach / 2))

    def _draw(self, canvas: Canvas) -> None:
        self._draw_x_axis(canvas)
        self._draw_y_axis(canvas)
        for mark in self.chart.marks:
            colours, parts = mark.colours, [mark.data]
            if by := [name for name in (mark.series, mark.detail) if name]:
                parts = mark.data.partition_by(by)
            apart = min(2 * _DOT, self._band[0] / (len(colours) + 1)) * mark.is_dodged
            shifts = {name: (k - (len(colours) - 1) / 2) * apart for k, name in enumerate(colours)}
            for part in parts:
                name = part[mark.series][0] if mark.series else ""
                colour, shift = colours.get(name, mark.colour), shifts.get(name, 0)
                self._draw_mark(canvas, mark, part, colour, shift)
        self._draw_legend(canvas)

    def _draw_legend(self, canvas: Canvas) -> None:
        for x, y, key in self.keys:
            if key.kind == "cells":
                canvas.box(x + 1.25 * _GAP, y, 2.5 * _GAP, SIZE, key.colour)
            elif key.kind == "dots":
                canvas.dots(x + 1.5 * _GAP, y, key.colour, _DOT)
            elif key.colour:
                canvas.line([x, x + 2.5 * _GAP], [y, y], key.colour, 2, dashed=key.kind == "level")
            canvas.text(x + key.indent, y, key.text, "start")

    def _draw_x_axis(self, canvas: Canvas) -> None:
        places = self._across(self.x.ticks)
        turned = self.x_size / (_SLANT if self.angle == 45 else 1)
        sizes = [turned if self.angle else width(text) + 1 for text in self.x_labels]
        if self.x.axis.names is None:
            canvas.segments((places, places), (self.top, self.bottom), _GRID)
        for k in _apart(places, sizes):
            x, text = places[k], self.x_labels[k]
            if self.angle:
                canvas.text(x, self.bottom + 8, text, "end", angle=self.angle, size=self.x_size)
            else:
                canvas.text(x, self.bottom + 2 * _GAP, text)
        if self.x.axis.title:
            title = fitted(self.x.axis.title, self.right - self.left)
            canvas.text((self.left + self.right) / 2, self.height - _LINE / 2 - 2, title)

    def _draw_y_axis(self, canvas: Canvas) -> None:
        places = self._down(self.y.ticks)
        if self.y.axis.names is None:
            canvas.segments((self.left, self.right), (places, places), _GRID)
        for k in _apart(places, [SIZE] * len(places)):
            canvas.text(self.left - _GAP, places[k], self.y_labels[k], "end")
        if self.y.axis.title:
            title = fitted(self.y.axis.title, self.chart.height + 2 * SIZE - _GAP)
            x = self.left - _widest(self.y_labels) - _GAP - _LINE / 2 - 2
            canvas.text(x, (self.top + self.bottom) / 2, title, angle=90)

    def _draw_mark(
        self, canvas: Canvas, mark: Mark, rows: pl.DataFrame, colour: str, shift: float
    ) -> None:
        xs = self._across(numbers(rows, mark.x.column) if mark.x else []) + shift
        ys = self._down(numbers(rows, mark.y.column) if mark.y else [])
        wide, tall = self._band
        # Crowded dots shrink.
        dot = min(_DOT, max(2.5, 0.8 * wide)) if self.x.axis.names else _DOT
        match mark.kind:
            case "line":
                canvas.line(xs, ys, colour, 2)
                if mark.point:
                    canvas.dots(xs, ys, colour, dot - 1)
            case "steps":
                canvas.line(xs.repeat(2)[1:], ys.repeat(2)[:-1], colour, 2)
            case "guide":
                canvas.line(xs, ys, colour, dashed=True)
            case "level":
                canvas.segments((xs, xs), (self.top, self.bottom), colour, dashed=True)
                canvas.segments((self.left, self.right), (ys, ys), colour, dashed=True)
            case "dots":
                canvas.dots(xs, ys, colour, dot)
            case "whiskers":
                low, high = (self._down(numbers(rows, end)) for end in ("low", "high"))
                canvas.segments((xs, xs), (low, high), colour)
            case "bars":
                zero = float(self._across(0))
                for x, y in zip(xs, ys, strict=True):
                    canvas.box((zero + x) / 2, y, abs(x - zero), 0.85 * tall, colour)
            case "cells" | "squares":
                side = 0.55 * min(wide, tall)
                size = (wide - 1, tall - 1) if mark.kind == "cells" else (side, side)
                for x, y, value in zip(xs, ys, rows["value"], strict=True):
                    canvas.box(x, y, *size, self._shade(value))
            case "texts":
                letters = min(SIZE - 1, SIZE * wide / (_widest(rows["text"].to_list()) or 1))
                for x, y, text in zip(xs, ys, rows["text"], strict=True):
                    canvas.text(x, y, text, size=letters, colour=colour)


def _widest(texts: Sequence[str]) -> float:
    return max(map(width, texts), default=0.0)


def _apart(places: Floats, sizes: Sequence[float]) -> list[int]:
    """The labels to show, so that none touches the one before."""
    kept: list[int] = []
    for k, place in enumerate(places):
        if not kept or abs(place - places[kept[-1]]) >= (sizes[k] + sizes[kept[-1]]) / 2:
            kept.append(k)
    return kept
