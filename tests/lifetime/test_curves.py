"""Curves and losses, against a loop over rows and steps."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._lending import expected_loss
from stumprank._model.hazard import curves
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.model import Spec
from stumprank._spec.terms import Term

pytestmark = pytest.mark.filterwarnings("error")
SEVERE = pl.DataFrame({"jobless": np.linspace(6, 12, 80)})


def stepped(hazard, rows, horizon, scenario):
    found = []
    for place, row in enumerate(rows.iter_rows(named=True)):
        alive, totals = 1.0, np.zeros(2)
        for step in range(1, horizon + 1):
            now = row | scenario.row(step - 1, named=True) | {"age": row["age"] + step}
            now["remaining"] = row.get("remaining", 0) - step
            chances = np.array([m.decide(now)["probability"] for m in hazard.models_.values()])
            totals, alive = totals + alive * chances, alive * (1 - chances.sum())
            found.append((place, step, alive, *totals))
    return np.array(found)


def test_curves_follow_the_models_period_by_period(panel, monkeypatch):
    frame = panel.with_columns(remaining=60 + pl.col("loan") % 4 * 12 - pl.col("age"))
    pairs = [("age", "score"), ("jobless", "grade"), ("ltv", "grade")]
    hazard = sr.AdditiveHazard(interactions=pairs, linear=["remaining"])
    hazard.fit(frame, "status", period="age", validation_group="loan")
    monkeypatch.setattr(curves, "_BATCH_CELLS", 200)
    rows, scenario = frame[::4000], pl.DataFrame({"jobless": np.linspace(4, 8, 70)})
    curve = hazard.predict_curve(rows.drop("jobless"), 70, scenario=scenario)
    assert curve.columns == ["row", "step", "survival", "1", "2"]
    np.testing.assert_allclose(curve, stepped(hazard, rows, 70, scenario), rtol=1e-10)


@pytest.mark.parametrize("absent", [None, 999])
def test_a_counter_that_some_loans_lack_still_counts(panel, absent):
    term = 60 + pl.col("loan") % 4 * 12 - pl.col("age")
    frame = panel.with_columns(left=pl.when(pl.col("loan") % 5 > 0).then(term).otherwise(absent))
    hazard = sr.AdditiveHazard(linear=["left"], special=absent and {"left": [absent]})
    hazard.fit(frame, "status", period="age", validation_group="loan")
    rows = frame.unique("loan", maintain_order=True).head(10)
    curve = hazard.predict_curve(rows, 30)["survival", "1"].to_numpy().reshape(10, 30, 2)
    left = pl.when(pl.col("loan") % 5 > 0).then(pl.col("left") - 30).otherwise("left")
    last = hazard.predict_probability(rows.with_columns(pl.col("age") + 30, left=left))["1"]
    np.testing.assert_allclose((curve[:, -1, 1] - curve[:, -2, 1]) / curve[:, -2, 0], last)


def test_a_rule_on_the_age_moves_with_it(hazard, panel):
    young, low = Feature("age", "number", (12.0,)), Feature("score", "number", (0.0,))
    rule = Term.rule([(young, [0]), (low, [0])], 2.0, np.ones((2, 3)))
    default, payoff = (whole := hazard.model_._hazards).specs
    default = Spec(*Additive.of(default.body.intercept, [*default.terms, rule]), default.about)
    hazard = sr.HazardModel(replace(whole, specs=(default, payoff)))
    rows, scenario = panel.filter(age=5)[:6], pl.DataFrame({"jobless": np.linspace(4, 8, 15)})
    curve = hazard.predict_curve(rows, 15, scenario=scenario)
    np.testing.assert_allclose(curve, stepped(hazard, rows, 15, scenario), rtol=1e-9, atol=1e-15)


def test_chances_never_sum_past_one(panel):
    hazard = sr.AdditiveHazard(linear=["score", "jobless"], radius=1)
    hazard.fit(panel, "status", period="age", validation_group="loan")
    absurd = panel[:3].with_columns(score=100, jobless=pl.Series([6, 330, 400]))
    each = sum(model.predict_probability(absurd) for model in hazard.models_.values())
    assert each.max() > 1.1
    assert hazard.predict_probability(absurd).sum_horizontal().max() <= 1 + 1e-15
    curve = hazard.predict_curve(absurd, 5).drop("row", "step")
    assert curve.min_horizontal().min() >= 0
    np.testing.assert_allclose(curve.sum_horizontal(), 1)


def test_where_a_curve_starts(hazard, by_loan, panel, loans):
    rows = panel[:20]
    assert hazard.predict_curve(rows.drop("age"), 5).equals(hazard.predict_curve(rows, 5, age=0))
    still_open = loans.filter(status=0)[:20]
    for frame, age in ((still_open, "age"), (still_open.drop("age"), "entry")):
        assert by_loan.predict_curve(frame, 5).equals(by_loan.predict_curve(frame, 5, age=age))
    with pytest.warns(sr.DataWarning, match="'age' is an outcome"):
        curve = by_loan.predict_curve(loans[:20], 5)
    assert curve.equals(by_loan.predict_curve(loans[:20], 5, age="entry"))


def test_beyond_the_oldest_age_the_hazard_stays(hazard, panel):
    survival = hazard.predict_curve(panel[:1], 30, age=59)["survival"].to_numpy()
    np.testing.assert_allclose(survival[1:] / survival[:-1], survival[0])


def test_a_lazy_frame_gives_the_same_curves_lazily(hazard, panel):
    rows, options = panel[::500], {"scenario": SEVERE, "keep": ["loan", "ltv"]}
    whole, lazy = (hazard.predict_curve(each, 24, **options) for each in (rows, rows.lazy()))
    assert lazy.collect().equals(whole)
    assert (
        lazy.filter(step=24).select("1").head(3).collect().equals(whole.filter(step=24)["1",][:3])
    )
    assert hazard.predict_curve(rows.clear(), 24, **options).schema == whole.schema


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (SEVERE[:11], "too short: it has 11 rows for a horizon of 12"),
        (SEVERE.rename({"jobless": "Jobless"}), "none of its columns"),
        (SEVERE.with_columns(age=3), "is the age"),
        (SEVERE.with_row_index("step"), "count from 1"),
        (SEVERE.select(pl.col("jobless").shift()), "null"),
        (SEVERE.to_numpy(), "named columns"),
    ],
)
def test_a_bad_scenario_is_refused(hazard, panel, scenario, message):
    with pytest.raises(sr.InputError, match=message):
        hazard.predict_curve(panel[:2], 12, scenario=scenario)


def test_a_scenario_that_a_table_cannot_follow_is_told(hazard, panel):
    with pytest.warns(sr.DataWarning, match="'ltv' beyond its training range.*linear="):
        hazard.predict_curve(panel[:2], 3, scenario={"ltv": [100, 130, 160]})
    with pytest.warns(sr.DataWarning, match="'gdp' is no feature"):
        hazard.predict_curve(panel[:2], 3, scenario=SEVERE.with_columns(gdp=1))


@pytest.fixture(scope="module")
def curve(hazard, panel):
    return hazard.predict_curve(panel[::3000][:7], 30, keep="ltv")


def test_expected_loss_takes_amounts_in_every_form(curve, monkeypatch):
    monkeypatch.setattr(expected_loss, "_BATCH_ROWS", 47)
    chances = np.diff(curve["1"].to_numpy().reshape(7, 30), prepend=0)
    owed, steps = curve.filter(step=1)["ltv"], np.arange(1, 31)
    lgd = np.linspace(0.6, 0.3, 30)
    both = owed.to_numpy()[:, None] * lgd
    lost = chances * both / 1.05 ** (steps / 12)
    expected = np.column_stack([range(7), lost[:, :12].sum(axis=1), lost.sum(axis=1)])
    for exposure, share in (
        ("ltv", lgd),
        (owed, list(lgd)),
        (both, 1),
        (owed.to_frame().with_row_index("row"), pl.DataFrame({"step": steps, "lgd": lgd})[::-1]),
        (pl.col("ltv") * 2, (0.6 - 0.3 * (pl.col("step") - 1) / 29) / 2),
    ):
        for each in (curve, curve.lazy(), curve.reverse()):
            found = sr.expected_loss(each, cause=1, exposure=exposure, lgd=share, rate=0.05)
            np.testing.assert_allclose(found, expected)
    matured = sr.expected_loss(curve.filter(pl.col("step") <= 10 + pl.col("row")), cause="1")
    np.testing.assert_allclose(
        matured["loss_lifetime"], [chances[k, : 10 + k].sum() for k in range(7)]
    )


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (None, {"cause": "default"}, "must be one of the curve's"),
        (None, {"cause": "ltv"}, "cumulative chances"),
        (None, {"lgd": 45}, "a fraction"),
        (None, {"rate": 5}, "a fraction"),
        (None, {"exposure": -1}, "0 or more"),
        (None, {"exposure": [1] * 5}, "5 values"),
        (None, {"exposure": [1] * 31}, "31 values, for 7 rows and 30 steps"),
        (None, {"exposure": [1, None] * 15}, "null"),
        (None, {"lgd": pl.DataFrame({"step": [1], "lgd": [0.4]})}, "no value for row 0, step 2"),
        (lambda c: c.filter(pl.col("step") <= 7), {"exposure": range(7)}, "could be by either"),
        (lambda c: c.filter(step=12), {}, "in order from 1"),
        (lambda c: pl.concat([c, c]), {}, "each scenario"),
        (lambda c: pl.concat([c, c]).lazy(), {}, "each scenario"),
    ],
)
def test_a_bad_loss_is_refused(curve, change, arguments, message):
    with pytest.raises(sr.InputError, match=message):
        sr.expected_loss(change(curve) if change else curve, **{"cause": 1} | arguments)


def test_a_kept_column_may_be_named_like_a_pattern(hazard, panel):
    loans = panel[:2].hstack([pl.Series("^a.*$", [100.0, 200.0])])
    curve = hazard.predict_curve(loans, 12, keep=["^a.*$"])
    loss = sr.expected_loss(curve, cause="1", exposure="^a.*$")["loss_lifetime"]
    assert loss.to_numpy() == pytest.approx(curve.filter(step=12)["1"].to_numpy() * [100, 200])
