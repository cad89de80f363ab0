"""A column that is added to the score with slope 1."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import stumprank as sr
from tests.support.books import largest_difference, searches, tangled

BOOK = tangled(3000)[0].select("b", "kind", "prior", "label")
EXACT = {"radius": 1e4, "edges": {"b": [-0.5, 0.5]}}


def fit(frame=BOOK, kind=sr.AdditiveClassifier, **arguments):
    return kind(**arguments).fit(frame, "label", offset="prior")


def test_the_optimum_is_a_logistic_regressions_with_that_offset():
    bins = BOOK.select("kind", (pl.col("b") >= -0.5).cast(int) + (pl.col("b") >= 0.5))
    design = sm.add_constant(bins.to_dummies(drop_first=True).to_numpy().astype(float))
    y, prior = BOOK["label"].to_numpy(), BOOK["prior"].to_numpy()
    theirs = sm.GLM(y, design, sm.families.Binomial(), offset=prior).fit().fittedvalues
    assert fit(**EXACT).predict_proba(BOOK)[:, 1] == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("kind", [sr.AdditiveClassifier, sr.AdditiveRanker, sr.AdditiveRegressor])
def test_the_model_adds_it_and_cannot_forget_it(kind, tmp_path):
    fitted = fit(kind=kind)
    fitted.save(tmp_path / "model.json")
    model = sr.load(tmp_path / "model.json")
    moved = model.predict_score(BOOK.with_columns(pl.col("prior") + 2)) - fitted.predict_score(BOOK)
    assert moved.to_numpy() == pytest.approx(2)
    output = model.predict if kind is sr.AdditiveRegressor else model.predict_score
    assert BOOK.select(model.to_expr()).to_series().equals(output(BOOK))
    with pytest.raises(sr.InputError, match="'prior'"):
        model.predict_score(BOOK.drop("prior"))
    with pytest.raises(sr.InputError, match="'prior'"):
        model.predict_score(BOOK.with_columns(prior=None))


@pytest.mark.parametrize("shift", [-40, 7, 800])
@pytest.mark.parametrize("loss", [None, "squared", "poisson", "tweedie", "logit"])
def test_a_constant_in_the_offset_goes_to_the_intercept(loss, shift):
    how = {"kind": sr.AdditiveRegressor, "loss": loss} if loss else {}
    frame = BOOK.head(600)
    shifted = frame.with_columns(pl.col("prior") + shift)
    difference = fit(shifted, **how).predict_score(shifted) - fit(frame, **how).predict_score(frame)
    assert difference.abs().max() < 0.01


def test_an_offset_that_is_the_truth_leaves_nothing_to_fit():
    frame, log_odds = tangled(5000)
    frame = frame.drop("customer").with_columns(prior=log_odds)
    fitted = fit(frame, interactions="auto")
    assert (fitted.predict_score(frame) - frame["prior"]).std() < 0.12
    assert not fitted.model_.interactions


def test_a_ranker_does_not_learn_again_what_its_offset_holds():
    frame = searches(3000, "together")
    first = sr.AdditiveRanker(pair_weight="uniform").fit(frame, "label", qid="qid")
    frame = frame.with_columns(prior=first.predict_score(frame))
    second = sr.AdditiveRanker(pair_weight="uniform").fit(frame, "label", qid="qid", offset="prior")
    assert (second.predict_score(frame) - frame["prior"]).std() < 0.25 * frame["prior"].std()


def test_an_array_holds_it_in_its_own_place():
    frame = BOOK.select("prior", "b", "label")
    x = frame.drop("label").to_numpy()
    fitted = sr.AdditiveClassifier().fit(x, frame["label"], offset="x0")
    assert fitted.n_features_in_ == 2
    assert fitted.predict_score(x).equals(fit(frame).predict_score(frame))


def test_held_out_rows_bring_their_own():
    train, held = BOOK.head(2000), BOOK.tail(1000)
    fitted = sr.AdditiveClassifier().fit(train, "label", offset="prior", validation=held)
    margins = (2 * held["label"] - 1) * fitted.predict_score(held)
    risk = np.logaddexp(0, -margins.to_numpy()).mean() / np.log(2)
    assert (fitted.path_["validation_risk"] - risk).abs().min() < 1e-3
    with pytest.raises(sr.InputError, match=r"validation rows.*'prior'"):
        sr.AdditiveClassifier().fit(train, "label", offset="prior", validation=held.drop("prior"))


@pytest.mark.parametrize("cost", ["exp", "psi", "hinge"])
def test_every_cost_takes_it(cost):
    frame = BOOK.head(800)
    fitted = fit(frame, cost=cost, radius=2)
    assert fitted.duality_gap_ < 1e-3
    assert largest_difference(fitted, fit(frame.lazy(), cost=cost, radius=2), frame) < 1e-3


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("value", [None, np.nan, np.inf, "high", 1e300])
def test_a_faulty_offset_is_named(value, lazy):
    values = pl.lit(value) if value == "high" else BOOK["prior"].clone().scatter(5, value)
    frame = BOOK.with_columns(prior=values)
    with pytest.raises(sr.InputError, match="'prior'"):
        fit(frame.lazy() if lazy else frame)


def test_an_exposure_in_place_of_its_logarithm_is_named():
    days = BOOK.with_columns(prior=1 + pl.int_range(pl.len()) % 365)
    with pytest.raises(sr.InputError, match=r"'prior'.*give its logarithm"):
        fit(days, sr.AdditiveRegressor, loss="poisson")


@pytest.mark.parametrize(
    ("offset", "message"),
    [(BOOK["prior"], "column's name"), ("absent", "'absent'"), ("label", "both the label")],
)
def test_it_must_name_another_column(offset, message):
    with pytest.raises(sr.InputError, match=message):
        sr.AdditiveClassifier().fit(BOOK, "label", offset=offset)
