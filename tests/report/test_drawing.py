"""Charts are read back as a person reads them: a mark's value comes from the labels of its axis."""

import io
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import matplotlib.style
import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from PIL import Image

import stumprank as sr
from stumprank._lending.subject import Subject
from stumprank._report import charts, drawing
from stumprank._report.drawing import Axis, marks
from stumprank._report.drawing.scales import AxisScale
from stumprank._spec.terms import Table
from tests.support import pages
from tests.support.cards import small_card
from tests.support.gallery import LABELS, by_name, curves, gallery

GALLERY = gallery()
# Whether other scripts have a font depends on the machine.
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from font")


class Picture:
    def __init__(self, chart):
        self.root = ElementTree.fromstring(drawing.svg(chart))
        self.texts = [each.text or "" for each in self.root.iter("text")]

    def paths(self, style):
        found = (each.get("d") for each in self.root.iter("path") if style in each.get("style"))
        return [np.array(re.findall(r"-?[\d.]+", each), float).reshape(-1, 2) for each in found]

    def place(self, text):
        (found,) = (each for each in self.root.iter("text") if each.text == text)
        return float(found.get("x")), float(found.get("y")) - 0.35 * float(found.get("font-size"))

    def read(self, places, channel):
        """Through the numbers that are written along that axis."""
        anchor, k = ("middle", 0) if channel == "x" else ("end", 1)
        ticks = [
            (float(each.get(channel)) - 4.2 * k, number(each.text))
            for each in self.root.iter("text")
            if each.get("text-anchor") == anchor and re.fullmatch(r"[\d−,.%e+]+", each.text)
        ]
        return np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), np.asarray(places)[..., k])


def number(text):
    return float(text.replace("−", "-").replace(",", "").rstrip("%")) / 100 ** ("%" in text)


def test_each_curve_has_its_values_and_its_colour_in_the_legend():
    picture = Picture(curves(["first", "second"]))
    for k, (name, colour) in enumerate([("first", marks.BLUE), ("second", marks.ORANGE)]):
        curve, key = picture.paths(colour)
        x = np.linspace(0, 1, 30)
        assert picture.read(curve, "x") == pytest.approx(x, abs=1e-3)
        assert picture.read(curve, "y") == pytest.approx(x ** (1 / (k + 2)), abs=1e-3)
        assert picture.place(name) == pytest.approx(key[1], abs=8)


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1, -7, 1e5, 1e40])
def test_dots_and_whiskers_stand_over_their_names_and_skip_gaps(unit):
    values = np.array([3, np.nan, 5, np.inf, 4.5]) * unit
    picture = Picture(by_name(list("abcde"), values))
    dots, whiskers = picture.paths(marks.BLUE)
    shown = values[::2]
    assert dots[::2, 0] == pytest.approx([picture.place(name)[0] for name in "ace"], abs=0.1)
    assert picture.read(dots[::2], "y") == pytest.approx(shown, rel=2e-3, abs=0)
    ends = np.outer(shown, [0.9, 1.1]).ravel()
    assert picture.read(whiskers, "y") == pytest.approx(ends, rel=2e-3, abs=0)


def test_bars_run_from_zero_to_a_cards_points():
    term = next(each for each in Subject.of(small_card()).terms if each.name == "age")
    picture = Picture(charts.shape(term, "points"))
    bars = np.array(picture.paths(f"fill: {marks.BLUE}"))
    assert picture.read(bars[:, :2], "x").sum(axis=1) == pytest.approx(
        [-20, 0, 20, -10, -1], abs=0.05
    )
    assert bars[1, :, 1].mean() == pytest.approx(picture.place("[25, 60)")[1], abs=0.1)


def test_a_step_begins_at_its_edge():
    terms = Subject.of(pages.crossed_model(pages.shops())).terms
    term = next(each for each in terms if each.name == "age")
    picture = Picture(charts.shape(term, "score"))
    (steps,) = picture.paths(marks.NAVY)
    assert picture.read(steps[:-1:2], "y") == pytest.approx(term.table.scores[:-1], abs=2e-3)
    edges = [(k, f"{edge:g}") for k, edge in enumerate(term.axes[0].edges)]
    written = {k: picture.place(text)[0] for k, text in edges if text in picture.texts}
    assert len(written) > 3
    assert [steps[2 * k + 2, 0] for k in written] == pytest.approx(list(written.values()), abs=0.1)


def test_a_cell_has_its_score_and_its_shade_where_its_names_meet():
    terms = Subject.of(pages.crossed_model(pages.shops())).terms
    term = next(each for each in terms if each.name == "age × size")
    scores = np.array([[0, 0, -1, 0], [0, 1, 0, 0], *[[0] * 4] * 3], float).ravel()
    table = Table.of(scores, np.full((len(scores), 2), 100.0))
    chart = charts.shape(replace(term, table=table), "score")
    picture, pixels = Picture(chart), Image.open(io.BytesIO(drawing.png(chart, 96)))
    cells = [("(-inf, 25)", "[3, inf)", "-1.00", 0), ("[25, 40)", "[1, 3)", "1.00", 2)]
    for age, size, text, shade in cells:
        x, y = picture.place(size)[0], picture.place(age)[1]
        assert picture.place(text) == pytest.approx((x, y), abs=0.2)
        colour = np.array(pixels.getpixel((round(x) + 25, round(y))))
        assert to_hex(colour / 255) == marks.SHADES[shade]


def test_ticks_are_exact_and_distinct_at_any_scale():
    rng = np.random.default_rng(0)
    for _ in range(300):
        centre = rng.normal() * 10.0 ** rng.integers(-20, 20)
        values = centre * (1 + rng.normal(size=2) * 10.0 ** rng.integers(-12, 2))
        scale = AxisScale.around(Axis("x", format=rng.choice(["", "%"])), values)
        assert np.abs(scale.share(values) - 0.5).max() <= 0.501
        assert 2 <= len(set(scale.labels)) == len(scale.ticks) <= 8
        read = [number(text) for text in scale.labels]
        assert scale.share(read) == pytest.approx(scale.share(scale.ticks), abs=1e-3)


@pytest.mark.parametrize("name", GALLERY)
def test_a_chart_is_paths_and_text_and_also_a_picture(name):
    picture = Picture(GALLERY[name])
    assert {each.tag for each in picture.root.iter()} == {"svg", "path", "text"}
    size = np.array([float(picture.root.get(side)) for side in ("width", "height")])
    assert all(((path >= 0) & (path <= size)).all() for path in picture.paths(""))
    pixels = Image.open(io.BytesIO(drawing.png(GALLERY[name], 192)))
    assert pixels.size == tuple(2 * size)
    assert pixels.info["dpi"] == pytest.approx((192, 192), abs=0.1)


def test_the_picture_has_the_pages_dots():
    chart = GALLERY["a year"]
    pixels = Image.open(io.BytesIO(drawing.png(chart, 192)))
    for x, y in 2 * Picture(chart).paths(marks.BLUE)[0]:
        assert to_hex(np.array(pixels.getpixel((round(x) + 3, round(y)))) / 255) == marks.BLUE
        assert pixels.getpixel((round(x) + 20, round(y)))[0] > 200


def test_labels_stay_text():
    texts = Picture(curves(LABELS.values())).texts
    assert {LABELS[name] for name in ("money", "markup", "arabic")} < set(texts)
    assert r"a\x00b\x01\x1b\x85\uffff" in texts
    assert any(re.fullmatch("W+…W+ the end", text) for text in texts)
    assert r"\ud800" in Picture(by_name(["\ud800"], [1])).texts


@pytest.mark.parametrize("count", [3, 12, 25, 50])
def test_every_one_of_up_to_fifty_segments_is_named(count):
    names = [f"state {k}" for k in range(count)]
    assert set(names) < set(Picture(by_name(names, np.ones(count))).texts)


def both(chart):
    return drawing.svg(chart), drawing.png(chart, 96)


def test_threads_draw_what_one_thread_draws():
    some = [GALLERY[name] for name in ("legend", "a year", "steps", "bars")]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both, some * 2)) == list(map(both, some)) * 2


def test_the_users_style_neither_changes_a_chart_nor_is_changed():
    chart = GALLERY["steps"]
    plain = both(chart)
    own = {"text.usetex": True, "font.size": 30, "font.weight": "bold", "font.family": "serif"}
    own |= {"svg.id": "mine", "path.simplify_threshold": 1, "image.origin": "lower"}
    with matplotlib.style.context(["dark_background", own]):
        before = matplotlib.rcParams.copy()
        assert both(chart) == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


APART = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import polars as pl, stumprank as sr
card, rows = sr.Scorecard.load("card.json"), pl.read_parquet("rows.parquet")
with ThreadPoolExecutor(2) as pool:
    pages = [
        pool.submit(write, card, rows, label="label", path=f"{write.__name__}.html", by="region")
        for write in (sr.report, sr.monitor)
    ]
[page.result() for page in pages]
assert not {"vl_convert", "altair", "matplotlib.pyplot"} & set(sys.modules)
assert os.environ["MPLBACKEND"] == "absent"
"""


def test_two_pages_at_once_with_control_characters_in_four_gigabytes(card, tmp_path):
    """Apart, since a renderer may abort, and with a notebook's backend that is not installed."""
    card.save(tmp_path / "card.json")
    rows = pages.TEST.with_columns(pl.col("region").replace("north", "north\x01"))
    rows.write_parquet(tmp_path / "rows.parquet")
    # Each thread reserves address space, and a machine may have many cores.
    few = {f"{name}_THREADS": "2" for name in ("POLARS_MAX", "RAYON_NUM", "OPENBLAS_NUM")}
    environment = os.environ | few | {"MPLBACKEND": "absent"}
    subprocess.run([sys.executable, "-c", APART], cwd=tmp_path, env=environment, check=True)
    for name in (sr.report.__name__, sr.monitor.__name__):
        assert r">north\x01</text>" in (tmp_path / f"{name}.html").read_text("utf-8")


def test_the_users_backend_is_still_chosen():
    code = "import stumprank._report.drawing.backend, matplotlib as m; print(m.get_backend())"
    environment = os.environ | {"MPLBACKEND": "pdf"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"pdf"
