"""The editor's actions, as the browser sends them. tests/engines has the browser."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import stumprank as sr
from tests.support.cards import ruled_card, small_model, twisted
from tests.support.workloads import with_noise

pytestmark = pytest.mark.filterwarnings("ignore::stumprank.DataWarning")
TRAIN, TEST = (with_noise(sr.datasets.make_loans(3000, seed=k), 3, 9 + k) for k in (0, 1))
INCOME = "debt_to_income"


@pytest.fixture(scope="module")
def card():
    bins = {"edges": {INCOME: [0.15, 0.25, 0.35]}, "groups": {"purpose": [["car", "other"]]}}
    return sr.fit_scorecard(TRAIN, "label", bad=1, keep=[INCOME, "purpose"], **bins)


def act(editor, kind, *, fails=False, **particulars):
    editor._act({"kind": kind, "serial": editor._view["serial"], **particulars})
    assert editor._view["has_failed"] == fails, editor._view["message"]
    return json.loads(json.dumps(editor._view, allow_nan=False))


def replayed(editor, **names):
    exec(editor.code, names)
    return names["card"]


def test_the_code_makes_the_card_of_every_kind_of_edit(card):
    editor = sr.edit(card, TRAIN, "label", validation=TEST)
    act(editor, "open", name=INCOME)
    view = act(editor, "join", lines=[1, 2])
    act(editor, "split", lines=[0], text=(middle := view["open"]["lines"][0]["middle"]))
    assert editor.card.edges[INCOME] == [float(middle), 0.15, 0.35]
    assert act(editor, "join", lines=[3, 4])["open"]["lines"][4]["tie"] == 1
    assert act(editor, "split", lines=[4])["open"]["lines"][4]["tie"] is None
    line = act(editor, "lock", lines=[4], text="-3")["open"]["lines"][4]
    assert (line["points"], line["locked"]) == (-3, True)
    assert not act(editor, "unlock", lines=[4])["open"]["lines"][4]["locked"]
    assert act(editor, "direction", text="increasing")["open"]["direction"] == "increasing"
    assert INCOME in act(editor, "drop")["absent"]
    absent = next(name for name in card.dropped if TRAIN[name].dtype.is_numeric())
    act(editor, "add", name=absent)
    assert absent in editor.card.features
    assert INCOME not in editor.card.features
    lines = act(editor, "open", name="purpose")["open"]["lines"]
    at = next(at for at, line in enumerate(lines) if line["labels"] == ["car", "other"])
    act(editor, "split", lines=[at], labels=[1])
    assert ["other"] in editor.card.groups["purpose"]
    assert replayed(editor, card=card, data=TRAIN) == editor.card
    assert len(editor.card.edits) == len(editor.code.splitlines()) == 10


def test_undo_goes_back_to_the_first_card_and_no_further(card):
    editor = sr.edit(card, TRAIN, "label")
    first = act(editor, "open", name=INCOME)
    act(editor, "join", lines=[0, 1])
    assert act(editor, "undo")["message"].startswith("Undone: Joined the bins")
    assert act(editor, "undo")["open"] == first["open"]
    assert (editor.card, editor.code) == (card, "")


def test_the_figures_equal_a_count_by_hand_under_weights():
    train, test = (own.with_columns(w=1.0 + (pl.col("age") > 40)) for own in (TRAIN, TEST))
    card = sr.fit_scorecard(train, "label", bad=1, sample_weight="w", edges={INCOME: [0.2, 0.3]})
    editor = sr.edit(card, train, "label", validation=test)
    view = act(editor, "join", name=INCOME, lines=[1, 2])
    for at, rows in enumerate((train, test)):
        for key, own in (("first", card), ("now", editor.card)):
            area = roc_auc_score(rows["label"], -own.points(rows), sample_weight=rows["w"])
            assert view["ginis"][at][key] == pytest.approx(2 * area - 1)
        inside = rows.filter(pl.col(INCOME) >= 0.2)
        found = view["open"]["lines"][1]["samples"][at]
        assert found["rows"] == inside.height
        assert found["rate"][0] == pytest.approx(np.average(inside["label"], weights=inside["w"]))
    assert view["size"] == {"name": "Lines", "now": editor.card.lines, "first": card.lines}
    printed = editor.card.table(stderr=True).filter(feature=INCOME)["bin", "points", "stderr"]
    assert [(x["text"], x["points"], x["stderr"]) for x in view["open"]["lines"]] == printed.rows()


@pytest.mark.parametrize(
    ("kind", "particulars", "cause"),
    [
        ("join", {"lines": [0, 2]}, "only neighbours can be joined"),
        ("split", {"lines": [0], "text": "0,1"}, "is split at a number, not at '0,1'"),
        ("split", {"lines": [0], "text": "nan"}, "give a finite value"),
        ("split", {"lines": [0], "text": "-5"}, "no rows"),
        ("lock", {"lines": [0], "text": "1.5"}, "whole number of points"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(card, kind, particulars, cause):
    editor = sr.edit(card, TRAIN, "label")
    assert cause in act(editor, kind, name=INCOME, fails=True, **particulars)["message"]
    assert (editor.card, editor.code) == (card, "")


def test_a_click_on_an_outdated_view_is_ignored(card):
    editor = sr.edit(card, TRAIN, "label")
    click = {"kind": "join", "name": INCOME, "lines": [0, 1], "serial": editor._view["serial"]}
    editor._act(click)
    editor._act(click)
    assert editor.card.edges[INCOME] == [0.25, 0.35]


def test_vectors_and_dates_go_into_the_code():
    data, label, weights = TRAIN.drop("label"), TRAIN["label"].to_numpy(), np.arange(3000) % 2 + 1
    day = {"application_date": []}
    card = sr.fit_scorecard(data, label, bad=1, sample_weight=weights, edges=day)
    with pytest.raises(sr.InputError, match="pass sample_weight= again"):
        sr.edit(card, data, label)
    with pytest.raises(sr.InputError, match=r"validation as \(X, y\)"):
        sr.edit(card, data, label, sample_weight=weights, validation=TEST)
    editor = sr.edit(card, data, label, sample_weight=weights, validation=(TEST, TEST["label"]))
    middle = act(editor, "open", name="application_date")["open"]["lines"][0]["middle"]
    act(editor, "split", lines=[0], text=middle)
    assert editor.card.edges["application_date"] == [dt.date.fromisoformat(middle)]
    assert replayed(editor, card=card, data=data, label=label, sample_weight=weights) == editor.card


def test_a_rule_can_be_dropped_and_a_feature_that_only_rules_use_added():
    rows = twisted()
    editor = sr.edit(ruled_card(rows), rows, "label")
    view = act(editor, "open", name="debt × home")
    assert [line["kind"] for line in view["open"]["lines"]] == ["rule", "rule"]
    assert view["absent"] == ["term"]
    assert len(act(editor, "drop", lines=[1])["open"]["lines"]) == 1
    assert act(editor, "add", name="term")["open"]["lines"]


def test_a_model_is_refused():
    with pytest.raises(sr.InputError, match="takes a Scorecard"):
        sr.edit(small_model(), TRAIN, "label")
