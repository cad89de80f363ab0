"""The charts that both the pages and `stumprank.plot` draw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._data.feature import Feature
from stumprank._data.types import to_text
from stumprank._report import drawing
from stumprank._report.drawing.marks import INK, NAVY, Axis, Chart, Format, Mark, Shading
from stumprank._report.listing import Listing
from stumprank._spec.terms import Slope, Term

Curves = Mapping[str, pl.DataFrame]

# A cell with fewer training rows is marked as thin.
THIN_ROWS = 30
_CURVE_POINTS = 400
_BARS = 16
_MOST_BARS = 40
_MOST_STEPS = 2_000
_MOST_LEVELS = 8
_GRID_SIDE = 32
_NUMBERED_COLUMNS = 10
_TIPS = "bin", "value", "count"


def thinned(curve: pl.DataFrame, x: str, y: str) -> pl.DataFrame:
    """A few hundred rows of a rising curve, spread along it, with the corners of long jumps."""
    if curve.height <= _CURVE_POINTS:
        return curve
    way = (curve[x] + curve[y]).to_numpy()
    after = np.searchsorted(way, np.linspace(0, way[-1], _CURVE_POINTS // 2))
    return curve[np.unique([after, (after - 1).clip(min=0)])]


def shares(curves: Curves, x: tuple[str, str], y: tuple[str, str]) -> Chart:
    """One share against another, as in a ROC curve. `x` and `y` are a column and its title."""
    across, up = (Axis(*each, "%", span=(0, 1)) for each in (x, y))
    thin = {name: thinned(each, x[0], y[0]).select(x[0], y[0]) for name, each in curves.items()}
    diagonal = drawing.guide(across, [0.0, 1.0], up, [0.0, 1.0])
    return drawing.layered(diagonal, drawing.lines(drawing.stacked(thin), across, up))


def local_auc(curves: Curves) -> Chart:
    """Between the curves of chance and of a perfect score, on the first one's rows."""
    across, up = Axis("top", "top fraction", "%"), Axis("local_auc", "local AUC")
    first = next(iter(curves.values()))
    guides = (drawing.guide(across, first["top"], up, first[name]) for name in ("chance", "best"))
    return drawing.layered(*guides, drawing.lines(drawing.stacked(curves), across, up))


def calibration(tables: Curves, noun: str, style: Format) -> Chart:
    data = drawing.stacked(tables)
    across, up = (Axis(name, f"{name} {noun}", style) for name in ("predicted", "observed"))
    values = np.concatenate([[0.0], *data["predicted", "observed", "high"].to_numpy()])
    ends = [np.nanmin(values), np.nanmax(values)]
    return drawing.layered(drawing.guide(across, ends, up, ends), *drawing.dots(data, across, up))


def is_grid(term: Term) -> bool:
    return (
        len(term.axes) == 2
        and term.cells is None
        and not term.is_rule
        and max(term.shape) <= _GRID_SIDE
    )


def shape(term: Term, unit: str, span: tuple[float, float] | None = None) -> Chart:
    """A heat map for a grid, steps for many intervals, and otherwise bars.

    `span` gives several charts one scale.
    """
    values = Axis("value", unit, span=span)
    if is_grid(term):
        return _heat(term, unit, max(map(abs, span or term.table.scores)) or 1.0)
    if term.slope:
        return _line(term, term.slope, values)
    if len(term.axes) == 1 and term.axes[0].intervals > _BARS:
        return steps(term, values)
    listing = Listing.of(term, _MOST_BARS)
    data = _lines(listing).with_row_index("place")
    bars = Mark("bars", data, values, Axis.named("place", listing.names), tips=_TIPS)
    return drawing.layered(bars, height=max(170, 14 * data.height))


def _lines(listing: Listing) -> pl.DataFrame:
    counts = listing.total(listing.term.table.counts).astype(np.int64)
    return pl.DataFrame({"bin": listing.names, "value": listing.scores, "count": counts})


def steps(term: Term, values: Axis) -> Chart:
    """Each step is as wide as its share of the rows, so that no long tail squeezes the rest."""
    feature, table = term.axes[0], term.table
    weights = np.array(table.weights[: feature.intervals])
    widths = weights + (0.1 * weights.mean() or 1)
    starts = np.concatenate([[0], np.cumsum(widths) / widths.sum()])
    every = _lines(Listing.of(term, len(table.scores)))
    rows = np.unique(np.linspace(0, feature.intervals, _MOST_STEPS).round().astype(int))
    data = every[np.minimum(rows, feature.intervals - 1)].with_columns(start=starts[rows])
    across, up = _edges(feature, starts[1:-1]), replace(values, zero=False)
    line = Mark("steps", data, across, up, colour=NAVY, tips=_TIPS)
    return drawing.layered(line, *_levels(every[feature.intervals :], up), height=170)


def drawn_scores(term: Term) -> list[float]:
    """All that its chart must have room for."""
    return [*term.table.scores, *(_ends(term, term.slope)["value"] if term.slope else ())]


def _ends(term: Term, slope: Slope) -> pl.DataFrame:
    """At twice the mean distance of the training values, on each side of their mean."""
    reach = np.array([-2, 2]) * (slope.spread or 0.5)
    return pl.DataFrame(
        {"at": slope.centre + reach, "value": term.table.scores[0] + slope.rate * reach}
    )


def _line(term: Term, slope: Slope, values: Axis) -> Chart:
    line = Mark("line", _ends(term, slope), Axis("at", "value", zero=False), values, colour=NAVY)
    others = _lines(Listing.of(term, len(term.table.scores)))[1:]
    return drawing.layered(line, *_levels(others, values), height=170)


def _levels(bins: pl.DataFrame, up: Axis) -> list[Mark]:
    """Codes and missing values, as lines across. Vega cannot lay out a legend with no entries."""
    some = bins.filter(pl.col("count") > 0).top_k(_MOST_LEVELS, by="count")
    return [Mark("level", some, None, up, series="bin", named=True, tips=_TIPS)] * bool(some.height)


def _edges(feature: Feature, places: Any) -> Axis:
    ticks: dict[float, str] = {}
    for place, edge in zip(places.tolist(), feature.edges or (), strict=True):
        if 0.04 < place < 0.96 and place - max(ticks, default=-1) >= 0.12:
            style = ",.0f" if 1e4 <= abs(edge) < 1e12 else ".6g"
            is_number = feature.type == "number"
            ticks[place] = format(edge, style) if is_number else to_text(edge, feature.type)
    return Axis.marked("start", "value, spaced by share of the training rows", ticks)


def _heat(term: Term, unit: str, reach: float) -> Chart:
    """The colour is the score. A cell shrinks with its rows, once they are few."""
    entries, table = term.entries(), term.table
    down, across = np.divmod(np.arange(len(entries)), term.shape[1])
    data = pl.DataFrame(
        {
            "bin": [entry.text for entry in entries],
            "value": [table.scores[entry.at] for entry in entries],
            "count": [table.counts[entry.at] for entry in entries],
            "down": down,
            "across": across,
        }
    ).with_columns(thin=pl.col("count") < THIN_ROWS)
    names = [
        [e.slots[k].text for e in part]
        for k, part in enumerate((entries[:: term.shape[1]], entries[: term.shape[1]]))
    ]
    x = Axis.named("across", names[1], term.names[1])
    y = Axis.named("down", names[0], term.names[0])
    height = max(170, min(30 * term.shape[0], 480))
    marks = [
        Mark("cells", data.filter(~pl.col("thin")), x, y, tips=_TIPS),
        Mark("squares", data.filter("thin"), x, y, tips=_TIPS),
    ]
    if term.shape[1] <= _NUMBERED_COLUMNS:
        style = ".0f" if unit == "points" else ".2f" if 0.1 <= reach < 100 else ".2g"
        texts = [
            f"({v:z{style}})" if t else f"{v:z{style}}" for v, t in data["value", "thin"].rows()
        ]
        numbered = data.with_columns(text=pl.Series(texts))
        marks.append(Mark("texts", numbered, x, y, colour=INK, tips=_TIPS))
    shading = Shading(f"{unit}; a small square has under {THIN_ROWS} rows", reach)
    return Chart(marks, height, shading)
