"""Each chart is rendered by Vega itself, and its data are checked."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import vl_convert
from sklearn.metrics import roc_auc_score

import stumprank as sr
from tests.support import awkward, pages
from tests.support.cards import small_card

RNG = np.random.default_rng(0)
SCORE = RNG.normal(size=20_000)
CHANCE = 1 / (1 + np.exp(-SCORE))
Y = RNG.random(20_000) < CHANCE


def drawn(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[])


def test_a_thinned_roc_keeps_its_area():
    # Half of the rows tie, so the curve has one long straight stretch.
    tied = np.where(np.abs(SCORE) < 0.7, 0, SCORE)
    chart = sr.plot.roc(Y, {"fine": SCORE, "tied": tied})
    for name, score in (("fine", SCORE), ("tied", tied)):
        curve = chart.layer[-1].data.filter(score=name)
        assert curve.height <= 400
        area = np.trapezoid(curve["tpr"], curve["fpr"])
        assert area == pytest.approx(roc_auc_score(Y, score), abs=2e-4)
    assert ">tied<" in drawn(chart)


def test_the_local_auc_ends_at_the_auc():
    chart = sr.plot.local_auc(np.where(Y, "bad", "good"), SCORE, positive="bad")
    assert chart.layer[-1].data["local_auc"][-1] == pytest.approx(roc_auc_score(Y, SCORE))
    assert "top fraction" in drawn(chart)


def test_true_probabilities_lie_on_the_diagonal():
    chart = sr.plot.calibration(Y, CHANCE, bins=5)
    grades = chart.layer[-1].data
    assert grades.height == 5
    assert np.abs(grades["observed"] - grades["predicted"]).max() < 0.03
    assert "observed rate" in drawn(chart)


def test_whiskers_count_each_case_once():
    def lengths(*rows, **more):
        grades = sr.plot.calibration(*rows, bins=[0.3, 0.6], **more).layer[-1].data
        return (grades["high"] - grades["low"]).to_numpy()

    y, chance, loan = (np.repeat(each[:2000], 9) for each in (Y, CHANCE, np.arange(2000)))
    once = Y[:2000], CHANCE[:2000]
    assert lengths(y, chance, validation_group=loan) == pytest.approx(lengths(*once), rel=0.05)
    assert lengths(*once, counts=np.full(2000, 9)) == pytest.approx(lengths(y, chance))


def test_shapes_show_a_cards_points():
    chart = sr.plot.shapes(small_card(), "age")
    data = chart.concat[0].data if chart.data is sr.plot.alt.Undefined else chart.data
    assert data["value"].to_list() == [-20, 0, 20, -10, -1]
    assert "[25, 60)" in drawn(chart)


def test_shapes_keep_text_as_text():
    picture = drawn(sr.plot.shapes(awkward.additive_model(), ["kind", "many", "it's [a]<b>"]))
    assert "<script>" not in picture
    assert "&lt;script&gt;" in picture
    assert "[a]&lt;b&gt;" in picture


def test_shapes_draw_grids_and_summarise_many_labels():
    rows = pages.shops()
    model = pages.crossed_model(rows)
    solid, thin, _ = sr.plot.shapes(model, [("size", "age")]).concat[0].layer
    cells = model.table().filter(feature="age × size").select("bin", value="score", count="count")
    assert solid.data[cells.columns].equals(cells.filter(cells["count"] >= 30))
    assert thin.data[cells.columns].equals(cells.filter(cells["count"] < 30))
    picture = drawn(sr.plot.shapes(model))
    assert all(text in picture for text in ("other groups)", "(any other pair)", ">constructor<"))
    assert picture.count(">shop ") < 50


def test_many_steps_with_no_missing_values_can_be_saved_as_a_picture(tmp_path):
    frame = sr.datasets.make_twonorm(500)
    edges = {frame.columns[0]: np.linspace(-2, 2, 30)}
    fitted = sr.AdditiveClassifier(edges=edges, radius=5.0).fit(frame, "label")
    sr.plot.shapes(fitted, frame.columns[:2]).save(tmp_path / "shapes.png")
    assert (tmp_path / "shapes.png").read_bytes().startswith(b"\x89PNG")


def test_the_path_has_both_risks():
    fitted = sr.AdditiveClassifier().fit(sr.datasets.make_twonorm(300), "label")
    chart = sr.plot.path(fitted)
    assert chart.layer[-1].data.height == 2 * fitted.path_.height
    assert ">validation<" in drawn(chart)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: sr.plot.shapes(awkward.tree_model()), "kind 'trees'"),
        (lambda: sr.plot.shapes(small_card(), ["noise"]), "'noise' is not among"),
        (lambda: sr.plot.path(sr.AdditiveClassifier()), "has none"),
        (lambda: sr.plot.roc(Y, {}), "from 1 to 12"),
    ],
)
def test_refusals(draw, cause):
    with pytest.raises(sr.InputError, match=cause):
        draw()


def test_without_altair_the_message_names_the_extra():
    code = "import sys; sys.modules['altair'] = None; import stumprank; stumprank.plot"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "stumprank[plot]" in failed.stderr


def test_control_characters_are_spelled_out():
    rows = sr.datasets.make_loans(2000).select("label", (pl.col("region") + "\x01").alias("a\x02"))
    fitted = sr.AdditiveClassifier(radius=5.0).fit(rows, "label")
    for chart in (sr.plot.shapes(fitted), sr.plot.roc([0, 1], {"a\x01": [0, 1], "b": [1, 0]})):
        # Altair's renderer would abort on one.
        assert "\\u000" not in chart.to_json()
        assert "\\x01<" in drawn(chart)


def test_a_slope_stays_inside_its_panel():
    loans = sr.datasets.make_loans(1_000)["debt_to_income", "label"]
    fitted = sr.AdditiveClassifier(linear=["debt_to_income"], radius=3.0).fit(loans, "label")
    chart = sr.plot.shapes(fitted).to_dict()
    low, high = chart["concat"][0]["layer"][0]["encoding"]["y"]["scale"]["domain"]
    ends = [row["value"] for rows in chart["datasets"].values() for row in rows if "at" in row]
    assert low <= min(ends) < -0.2 < 0.2 < max(ends) <= high
