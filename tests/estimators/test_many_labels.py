"""Columns with thousands of labels, each of which gets its own shrunk value."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.books import draw_labels

pytestmark = pytest.mark.filterwarnings("error")


def named(prefix, codes):
    return prefix + pl.Series(codes).cast(pl.String)


def shops(rows, labels, seed=0, spread=1.0):
    effects = spread * np.random.default_rng(99).normal(size=labels)
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, labels, rows), rng.normal(size=rows).round(1)
    label = draw_labels(effects[shop] + 0.5 * x - 1, rng)
    return pl.DataFrame({"shop": named("s", shop), "x": x, "label": label}), effects[shop]


def fit(frame, **arguments):
    return sr.AdditiveClassifier(**arguments).fit(frame, "label")


def auc(fitted, test):
    return sr.metrics.auc(test["label"], fitted.predict_score(test))


FRAME, EFFECTS = shops(10_000, 1000)


@pytest.fixture(scope="module")
def fitted():
    return fit(FRAME, min_label_rows=1)


def test_each_value_is_the_mode_under_one_gaussian_prior(fitted):
    # With a given smoothing, no steps are joined after the solve.
    model = fit(FRAME, min_label_rows=1, smoothing=fitted.smoothing_).model_
    unseen = model.contributions(FRAME.head(1).with_columns(shop=pl.lit("new")))["shop"].item()
    rows = FRAME.with_columns(
        value=model.contributions(FRAME)["shop"] - unseen,
        residual=FRAME["label"] - model.predict_probability(FRAME),
    )
    labels = rows.group_by("shop").agg(pl.first("value"), pl.sum("residual"))
    assert labels["value"].n_unique() > 990
    variance = labels["value"].dot(labels["residual"]) / (labels["residual"] ** 2).sum()
    assert (labels["value"] - variance * labels["residual"]).abs().max() < 0.02
    assert 0.7 < variance < 2.5
    assert np.corrcoef(rows["value"], EFFECTS)[0, 1] > 0.75


def test_an_unseen_label_and_a_null_are_average(fitted):
    odd = fitted.model_.contributions(pl.DataFrame({"shop": ["new", None], "x": 0.0}))["shop"]
    assert odd.to_numpy() == pytest.approx(
        fitted.model_.contributions(FRAME)["shop"].mean(), abs=0.1
    )


def test_tens_of_thousands_of_labels_take_no_more_sweeps_than_a_thousand(fitted, tmp_path):
    frame, effects = shops(80_000, 20_000)
    large = fit(frame, min_label_rows=1)
    assert large.model_.table().filter(kind="category").height == frame["shop"].n_unique()
    assert np.corrcoef(large.model_.contributions(frame)["shop"], effects)[0, 1] > 0.6
    assert large.history_["sweeps"].sum() <= 3 * fitted.history_["sweeps"].sum() + 10
    large.save(tmp_path / "model.json")
    assert sr.load(tmp_path / "model.json") == large.model_


def test_labels_that_are_noise_get_next_to_nothing():
    frame = shops(10_000, 1000, spread=0)[0]
    assert fit(frame).model_.contributions(frame)["shop"].std() < 0.02


@pytest.mark.parametrize("is_card", [False, True])
@pytest.mark.parametrize("copies", ["none", "three", "bads ten times", "bootstrap"])
def test_an_id_gets_nothing_and_a_warning(copies, is_card):
    frame = shops(3000, 100)[0].with_columns(id=named("i", range(3000)))
    counts = {
        "none": 1,
        "three": 3,
        "bads ten times": 1 + 9 * frame["label"].to_numpy(),
        "bootstrap": np.random.default_rng(0).poisson(1.5, 3000),
    }[copies]
    frame = frame[np.repeat(np.arange(3000), counts)]
    with pytest.warns(UserWarning, match="left out: 'id', since it is an id"):
        model = sr.fit_scorecard(frame, "label", bad=1) if is_card else fit(frame).model_
    parts = model.contributions(frame)
    assert "id" not in parts
    assert parts["shop"].std() > 0.2


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Boolean])
def test_a_column_that_is_the_only_feature_is_no_id(dtype):
    outcomes = pl.col("label") == 1 if dtype == pl.Boolean else pl.col("label").cast(pl.String)
    frame = FRAME.select("shop", outcomes.cast(dtype))
    assert abs(np.corrcoef(fit(frame).predict_score(frame), EFFECTS)[0, 1]) > 0.75


def test_numeric_codes_fit_as_text_does(fitted):
    codes = FRAME.with_columns(pl.col("shop").str.slice(1).cast(int))
    coded = fit(codes, categorical="shop", min_label_rows=1)
    difference = coded.predict_score(codes) - fitted.predict_score(FRAME)
    assert difference.abs().mean() < 0.05


@pytest.mark.parametrize("kind", [sr.AdditiveRanker, sr.AdditiveRegressor])
def test_rankers_and_regressors_take_them(kind):
    parts = kind().fit(FRAME, "label").model_.contributions(FRAME)
    assert np.corrcoef(parts["shop"], EFFECTS)[0, 1] > 0.75


def test_a_card_groups_them():
    frame = shops(10_000, 200)[0]
    card = sr.fit_scorecard(frame, "label", bad=1)
    assert 3 <= card.table().filter(feature="shop", kind="category").height <= 8


def test_a_pair_of_such_columns_is_a_sparse_table():
    def draw(seed):
        rng = np.random.default_rng(seed)
        pair = np.random.default_rng(5).integers(0, 300**2, 1500)[rng.integers(0, 1500, 12_000)]
        label = draw_labels(2 * np.sin(pair**2), rng)
        columns = {"role": named("r", pair // 300), "door": named("d", pair % 300)}
        return pl.DataFrame({**columns, "hour": rng.normal(size=12_000), "label": label})

    train, test = draw(0), draw(1)
    plain, paired = fit(train), fit(train, interactions="auto")
    model, (term,) = paired.model_, paired.model_._body.interactions
    assert term.names == ("role", "door")
    frequent = train.group_by("role", "door").len().filter(pl.col("len") >= 5).height
    # A few rows are alike in every bin, and count once.
    assert 0.99 * frequent < len(term.cells) <= frequent
    assert auc(paired, test) > auc(plain, test) + 0.04
    assert paired.predict_proba(test)[:, 1].mean() == pytest.approx(test["label"].mean(), abs=0.02)

    strangers = test.with_columns(pl.col("door").shuffle(0).replace("d7", "new"))
    looked_up = model.contributions(strangers).sum_horizontal().to_numpy()
    assert model.predict_score(strangers).to_numpy() == pytest.approx(looked_up, abs=1e-12)
    assert fit(train, interactions="auto", n_jobs=1).model_ == model


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_regressors_total_matches_with_a_sparse_table(loss):
    rng = np.random.default_rng(0)
    rank = (1500 * rng.random(6000) ** 3).astype(int)
    pair = rng.integers(0, 200**2, 1500)[rank]
    columns = {"role": named("r", pair // 200), "door": named("d", pair % 200)}
    frame = pl.DataFrame({**columns, "hour": rng.random(6000), "load": rng.random(6000)})
    y = rng.poisson(np.exp(np.sin(pair**2) + (rank < 150)))
    fitted = sr.AdditiveRegressor(loss=loss, interactions=[("role", "door")]).fit(frame, y)
    assert fitted.predict(frame).sum() == pytest.approx(y.sum(), rel=1e-6)


def test_such_a_column_may_be_an_axis_of_a_grid():
    fitted = fit(FRAME, interactions=[("shop", "x")])
    assert max(fitted.model_._body.interactions[0].shape) <= 34
    margins = (2 * FRAME["label"] - 1) * fitted.predict_score(FRAME)
    risk = np.logaddexp(0, -margins.to_numpy()).mean() / np.log(2)
    assert risk == pytest.approx(fitted.history_["risk"][-1], abs=1e-9)
