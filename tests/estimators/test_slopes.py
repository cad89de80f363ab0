"""`linear=` against statsmodels' regressions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import stumprank as sr
from stumprank._data import streaming

pytestmark = pytest.mark.filterwarnings("error", "ignore:overflow encountered in exp")
ROWS = 4000
RNG = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "normal": RNG.normal(size=ROWS),
        "skewed": RNG.lognormal(0, 2, ROWS),
        "cauchy": RNG.standard_cauchy(ROWS),
        "rare": RNG.random(ROWS) < 0.03,
        "far": 1e9 + 1e3 * RNG.normal(size=ROWS),
    }
).with_columns(twin=pl.col("normal") + 0.2 * RNG.normal(size=ROWS))
MATRIX = X.to_numpy().astype(float) - [0, 0, 0, 0, 1e9, 0]
SCORE = MATRIX @ [1, 0.3, -0.2, 1, 5e-4, -0.5] - 1.5
LABEL = RNG.random(ROWS) < expit(SCORE)


def slopes(fitted):
    return dict(fitted.model_.table().filter(kind="slope")["feature", "slope"].rows())


def assert_agrees(fitted, theirs):
    misses = (list(slopes(fitted).values()) - theirs.params[1:]) / theirs.bse[1:]
    assert np.abs(misses).max() < 0.2


@pytest.mark.parametrize("radius", ["auto", 1])
def test_slopes_are_an_ordinary_regressions(radius):
    options, design = {"linear": X.columns, "radius": radius}, sm.add_constant(MATRIX)
    weights = 1 + np.arange(ROWS) % 3 / 2
    theirs = sm.GLM(
        LABEL, design, sm.families.Binomial(), var_weights=weights / weights.mean()
    ).fit()
    fitted = sr.AdditiveClassifier(**options).fit(X, LABEL, weights)
    assert_agrees(fitted, theirs)
    assert np.abs(fitted.predict_proba(X)[:, 1] - theirs.predict()).max() < 0.02
    amounts = SCORE + np.random.default_rng(1).normal(size=ROWS)
    assert_agrees(sr.AdditiveRegressor(**options).fit(X, amounts), sm.OLS(amounts, design).fit())


def test_a_count_goes_on_beyond_the_training_range():
    counts = np.random.default_rng(1).poisson(np.exp(0.5 * X["normal"]))
    fitted = sr.AdditiveRegressor(loss="poisson", linear="normal").fit(X["normal",], counts)
    theirs = sm.GLM(counts, sm.add_constant(MATRIX[:, 0]), sm.families.Poisson()).fit()
    found = fitted.predict(pl.DataFrame({"normal": [-9, 12]}))
    np.testing.assert_allclose(found, theirs.predict([[1, -9], [1, 12]]), rtol=0.01)


def test_gaps_and_codes_have_entries_of_their_own():
    kind = np.arange(ROWS) % 5
    values = np.select([kind == 0, kind == 1], [np.nan, -999], MATRIX[:, 0])
    design = np.column_stack([np.ones(ROWS), np.where(kind > 1, values, 0), kind == 0, kind == 1])
    label = np.random.default_rng(1).random(ROWS) < expit(design @ [-1, 1, 1.5, -1])
    frame = pl.DataFrame({"x": values})
    fitted = sr.AdditiveClassifier(linear=["x"], special=[-999]).fit(frame, label)
    assert fitted.model_.table()["kind"].to_list() == ["slope", "special", "missing"]
    theirs = sm.Logit(label, design).fit(disp=0).predict()
    np.testing.assert_allclose(fitted.predict_proba(frame)[:, 1], theirs, atol=0.002)


def test_monotone_gives_the_sign():
    ways = {"normal": "decreasing", "cauchy": "decreasing", "far": "auto"}
    frame = X.select(*ways)
    found = slopes(sr.AdditiveClassifier(linear=list(ways), monotone=ways).fit(frame, LABEL))
    free = slopes(sr.AdditiveClassifier(linear=["cauchy", "far"]).fit(frame.drop("normal"), LABEL))
    assert found == pytest.approx({"normal": 0, **free}, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"interactions": "auto", "monotone": "auto"},
        {"max_features": 2, "max_levels": 3, "min_bin_bads": 30},
        {"max_lines": 10},
        {"max_lines": 10, "interactions": "auto"},
        {"radius": "penalized"},
        {"cost": "exp"},
    ],
)
def test_a_slope_stays_whole_among_tables(options):
    fitted = sr.AdditiveClassifier(linear=["far"], **options).fit(X, LABEL)
    assert 1e-4 < slopes(fitted)["far"] < 7e-4
    assert fitted.model_.lines <= options.get("max_lines", np.inf)
    assert not any("far" in names for names in fitted.model_.interactions)


def test_no_rule_or_grid_takes_a_linear_column():
    a, b, c = np.random.default_rng(1).normal(size=(3, ROWS))
    frame = pl.DataFrame({"a": a, "b": b, "c": c})
    label = a + 3 * (a > 0) * (b > 0) + 3 * (b < 0) * (c > 0) + MATRIX[:, 0]
    model = sr.AdditiveRegressor(linear=["a"], interactions="auto").fit(frame, label).model_
    assert model.interactions == [("b", "c")]


def test_rankers_and_streams_take_slopes(monkeypatch):
    ranked = slopes(sr.AdditiveRanker(linear=X.columns).fit(X, LABEL, qid=np.arange(ROWS) // 40))
    assert ranked["skewed"] / ranked["cauchy"] == pytest.approx(-1.5, rel=0.25)
    estimator = sr.AdditiveClassifier(linear=["skewed", "cauchy"], radius=2)
    whole = slopes(estimator.fit(X, LABEL))
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 5000)
    monkeypatch.setattr(streaming, "sampled_rows", lambda rows, _: np.arange(0, rows, 5))
    assert slopes(estimator.fit(X.lazy(), LABEL)) == pytest.approx(whole, rel=0.03)


def test_a_column_with_nothing_to_learn_gets_no_slope():
    frame = X.select("normal", same=7, empty=pl.lit(None, pl.Float64))
    found = slopes(sr.AdditiveClassifier(linear=frame.columns).fit(frame, LABEL))
    assert (found["same"], found.get("empty", 0)) == (0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"linear": ["text"]}, "does not hold numbers"),
        ({"linear": ["absent"]}, "not a feature column"),
        ({"linear": ["endless"]}, "reaches inf"),
        ({"edges": {"far": [1]}}, "with bins"),
        ({"interactions": [("far", "twin")]}, "would go flat"),
        ({"monotone": {"far": "peak"}}, "no peak"),
        ({"cost": "hinge"}, "linear cannot go with"),
    ],
)
def test_what_a_slope_cannot_do_is_refused(options, message):
    frame = X.with_columns(text=pl.col("rare").cast(pl.String), endless=1 / pl.col("rare"))
    with pytest.raises(sr.InputError, match=message):
        sr.AdditiveClassifier(**{"linear": ["far"]} | options).fit(frame, LABEL)


def test_a_card_refuses_a_slope():
    with pytest.raises(sr.InputError, match="takes no linear"):
        sr.fit_scorecard(X, LABEL, bad=True, linear=["far"])
