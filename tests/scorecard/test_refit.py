import numpy as np
import polars as pl
import pytest

import stumprank as sr

LOANS, LATER = (
    sr.datasets.make_loans(3000, seed=seed).with_columns(same=1, w=1 + pl.col("age") % 2)
    for seed in (0, 1)
)
RULES = {
    "special": [-7, -9],
    "categorical": ["term_months"],
    "monotone": {"debt_to_income": "increasing"},
    "max_features": 9,
    "sample_weight": "w",
    "pdo": 40,
}


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(LOANS, "label", bad=1, **RULES)


def bins(card, without=()):
    return card.table().filter(~pl.col("feature").is_in(without)).select("feature", "bin").rows()


def test_no_change_gives_the_same_card(card, tmp_path):
    edited = card.calibrate(bad_rate=0.2)
    edited.save(tmp_path / "card.json")
    loaded = sr.Scorecard.load(tmp_path / "card.json")
    assert loaded.refit(LOANS.reverse().lazy(), "label", pdo=40, n_jobs=1) == edited
    one_more_bad = LOANS["label"].scatter(LOANS["label"].arg_min(), 1)
    assert card.refit(LOANS, one_more_bad).edits[0]["kind"] == "refit"
    balanced = sr.fit_scorecard(LOANS, "label", bad=1, class_weight="balanced")
    assert balanced.refit(LOANS, "label") == balanced


def test_other_rows_keep_the_features_bins_and_settings(card):
    new = card.refit(LATER, "label")
    assert (bins(new), new.settings, new.dropped) == (bins(card), card.settings, card.dropped)
    assert new != card
    pinned = RULES | {"edges": card.edges, "groups": card.groups, "categorical": None}
    by_hand = sr.fit_scorecard(LATER[[*card.features, "w", "label"]], "label", bad=1, **pinned)
    assert new.table().equals(by_hand.table())


def test_a_change_by_column_leaves_the_others(card):
    changed = ["debt_to_income", "region"]
    assert "region" in card.dropped
    new = card.refit(
        LOANS,
        "label",
        edges={"debt_to_income": [0.2, 0.4]},
        groups={"region": [["north"], ["south", "east", "west"]]},
        monotone={"credit_utilization": "decreasing"},
        drop="home_ownership",
    )
    assert bins(new, changed) == bins(card, [*changed, "home_ownership"])
    assert (new.edges["debt_to_income"], len(new.groups["region"])) == ([0.2, 0.4], 2)
    assert new.settings["monotone"] == RULES["monotone"] | {"credit_utilization": "decreasing"}
    steps = np.diff(new.table().filter(feature="credit_utilization", kind="interval")["points"])
    assert (steps >= 0).all()
    assert "in a refit" in new.dropped["home_ownership"]

    coarse = new.refit(LOANS, "label", max_levels=2)
    assert {name for name, own in coarse.edges.items() if len(own) > 1} == {"debt_to_income"}
    freed = new.refit(LOANS, "label", edges={"debt_to_income": None})
    assert freed.edges["debt_to_income"] != [0.2, 0.4]
    assert bins(freed, changed) == bins(new, changed)


def test_policy_carries_over(card):
    key = ("debt_to_income", "(missing)")
    texts = {"credit_utilization": "R7", ("credit_utilization", "-9"): "R12"}
    edited = card.with_points({key: -50}).with_reasons(texts).calibrate(bad_rate=0.2)
    new = edited.with_grades({"A": 0.1, "B": 1}).refit(LATER, "label")
    assert new.table().filter(feature=key[0], bin=key[1])["points"].item() == -50
    assert {"R7", "R12"} <= {*new.reasons(LATER, 9, "max", detail=True)["reason"]}
    mean = np.average(new.predict_probability(LATER), weights=LATER["w"])
    assert mean == pytest.approx(0.2, rel=0.01)
    assert set(new.grade(LATER)) == {"A", "B"}
    first = (key[0], card.table().filter(feature=key[0])["bin"][0])
    for method, value in ("with_points", 0), ("with_reasons", "R1"):
        changed = getattr(card, method)({first: value})
        with pytest.raises(sr.InputError, match=f"no bin .*debt_to_income.*with {method}"):
            changed.refit(LOANS, "label", edges={key[0]: [0.77]})
        lifted = getattr(changed, method)({first: None})
        assert lifted.diff(card).is_empty()
        assert lifted.refit(LOANS, "label", edges={key[0]: [0.77]}).edges[key[0]] == [0.77]
        assert key[0] not in changed.refit(LOANS, "label", drop=key[0]).features
    with pytest.raises(sr.InputError, match="own scale"):
        edited.refit(LOANS, "label", pdo=20)


def test_a_card_without_settings_keeps_its_codes_and_scale():
    model = sr.AdditiveClassifier(special=[-9], max_levels=3).fit(LOANS.drop("w"), "label")
    card = sr.Scorecard.from_model(model, pdo=30)
    new = card.refit(LATER, "label")
    assert (bins(new), new.settings["pdo"]) == (bins(card), 30)


def test_interactions_and_held_out_rows_are_part_of_the_recipe():
    pair = ("age", "debt_to_income")
    twist = (pl.col("age") < 35) == (pl.col("debt_to_income") < 0.25)
    rows, later = (
        each.select(*pair, "purpose", label=pl.max_horizontal("label", twist & (pl.col("w") > 1)))
        for each in (LOANS, LATER)
    )
    card = sr.fit_scorecard(rows, "label", bad=1, interactions=[pair], validation=later)
    with pytest.raises(sr.InputError, match="pass validation= again"):
        card.refit(rows, "label")
    assert card.refit(later, "label", validation=None).interactions == [pair]
    for drop in "age", " × ".join(pair):
        assert card.refit(rows, "label", validation=None, drop=drop).interactions == []
    cell = card.table(stderr=True).filter(kind="cell").sort("count").row(-1, named=True)
    assert cell["stderr"] > 0
    edited = card.with_points({(cell["feature"], cell["bin"]): cell["points"] + 1})
    assert (edited.points(rows) - card.points(rows)).sum() == cell["count"]
    assert (
        cell["feature"]
        in edited.calibrate(later, "label").reasons(rows, detail=True)["features"].explode()
    )
    assert card.feature_tests(later, "label")["p_value"][-1] < 1e-6


def test_an_array_keeps_its_positions():
    rows = LOANS.select("same", "age", "debt_to_income").to_numpy()
    card = sr.fit_scorecard(rows, LOANS["label"], bad=1, monotone={2: "increasing"})
    new = card.refit(rows, LOANS["label"], edges={2: [0.3]})
    assert new.edges["x2"] == [0.3]
    assert len(new.points(rows)) == LOANS.height


def test_refusals(card):
    with pytest.raises(sr.InputError, match="its features are"):
        card.refit(LOANS, "label", drop="salary")
    with pytest.raises(sr.InputError, match="no column 'salary'"):
        card.refit(LOANS, "label", edges={"salary": [1]})
    weighted = sr.fit_scorecard(LOANS.drop("w"), "label", bad=1, sample_weight=LOANS["w"])
    with pytest.raises(sr.InputError, match="pass sample_weight= again"):
        weighted.refit(LOANS, "label")
    assert weighted.refit(LOANS, "label", sample_weight=LOANS["w"]) == weighted


BLURRED = pl.concat([LATER, LATER.filter(label=1), LATER.with_columns(LOANS["label"])])


@pytest.mark.parametrize("rate", [None, 0.3])
@pytest.mark.parametrize("rows", [LOANS, LATER, BLURRED], ids=["own", "other", "calibrated on"])
def test_a_calibration_on_outcomes_carries_over_and_counts_once(card, rate, rows):
    calibrated = card.calibrate(BLURRED, "label", bad_rate=rate)
    weakest = card.importances()["feature"][-1]
    new = calibrated.refit(rows.drop(weakest), "label", drop=weakest)
    before, after = (each.predict_probability(rows) for each in (calibrated, new))
    assert after.mean() == pytest.approx(before.mean(), rel=0.03)
    assert calibrated.edits[0]["slope"] < 0.7
    slope = 1 if rows is BLURRED else calibrated.edits[0]["slope"]
    assert new.edits[-1]["replayed"][0]["slope"] == pytest.approx(slope, rel=0.3)
    assert [edit["kind"] for edit in new.edits] == ["calibrate", "refit"]
    assert new.edits[-1]["replayed"][0]["bad_rate"] == rate


def test_a_steeper_slope_and_its_level_last_through_many_refits(card):
    points = card.points(LATER)
    sharper = pl.concat(
        [LATER, *[LATER.filter((points < points.median()) == (LATER["label"] == 1))] * 3]
    )
    first = new = card.calibrate(sharper, "label")
    assert first.edits[0]["slope"] > 1.3
    for seed in range(1, 9):
        new = new.refit(LOANS, "label", random_state=seed)
    assert new.edits[-1]["replayed"][0]["slope"] == first.edits[0]["slope"]
    nearly = new.refit(LOANS[1:], "label")
    assert nearly.points(LOANS).std() == pytest.approx(first.points(LOANS).std(), rel=0.1)
    means = [np.average(c.predict_probability(LOANS), weights=LOANS["w"]) for c in (new, first)]
    assert means[0] == pytest.approx(means[1], rel=0.01)


def test_edits_are_made_again_in_their_order(card):
    key = ("credit_utilization", card.table().filter(feature="credit_utilization")["bin"][0])
    before = card.with_points({key: -90}).calibrate(LOANS, bad_rate=0.2)
    after = card.calibrate(LOANS, bad_rate=0.2).with_points({key: -90})
    for _ in range(2):
        before, after = (each.refit(LATER, "label", random_state=_) for each in (before, after))
        means = [
            np.average(c.predict_probability(LATER), weights=LATER["w"]) for c in (before, after)
        ]
        assert means[0] == pytest.approx(0.2, rel=0.01)
        assert means[1] > 0.22


def test_a_rate_set_on_other_applicants_stays_theirs(card):
    applicants = LATER.filter(card.points(LATER) < card.points(LATER).median())
    new = card.calibrate(applicants, bad_rate=0.2).refit(LOANS[1:], "label")
    mean = np.average(new.predict_probability(applicants), weights=applicants["w"])
    assert mean == pytest.approx(0.2, rel=0.05)


def test_an_edit_to_one_feature_hardly_moves_the_others():
    rng = np.random.default_rng(0)
    x, z, home = rng.random(6000), rng.random(6000), rng.choice(list("abcdefghijkl"), 6000)
    odds = np.sin(14 * x) * 0.8 + z + (home > "i") * 1.5 + (home < "c") * 0.7 - 2
    rows = pl.DataFrame({"x": x, "z": z, "home": home, "label": rng.logistic(size=6000) < odds})
    card = sr.fit_scorecard(rows, "label", bad=True)
    moved = card.diff(card.refit(rows, "label", edges={"z": [0.5]})).drop_nulls()
    assert ((moved["before"] - moved["after"]).abs() <= 4).all()


def test_every_refit_stays_among_the_edits(card):
    first, second = card.importances()["feature"][-2:]
    new = card.refit(LOANS, "label", drop=first).refit(LOANS, "label", drop=second)
    assert [edit["drop"] for edit in new.edits] == [[first], [second]]


def test_a_rule_for_missing_values_takes_a_column_out_of_the_chosen_grids():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 4000))
    rows = pl.DataFrame({"a": a, "b": b, "label": rng.logistic(size=4000) < a + b + 3 * a * b})
    card = sr.fit_scorecard(rows, "label", bad=True, interactions="auto")
    assert card.interactions
    assert not card.refit(rows, "label", missing_points={"a": "neutral"}).interactions
