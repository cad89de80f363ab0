"""What a hazard fit learns, what it leaves out, and what it refuses."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import stumprank as sr
from stumprank._data import streaming
from stumprank._fit.hazard import periods
from tests.support import lifetimes
from tests.support.data import read_set

pytestmark = pytest.mark.filterwarnings("error")
PANEL = {"period": "age", "validation_group": "loan"}
LOANS = {"duration": "age", "entry": "entry"}


def fit(frame, how, **arguments):
    return sr.AdditiveHazard(**arguments).fit(frame, "status", **how)


def left_out(frame, how, **arguments):
    with pytest.warns(sr.DataWarning, match="left out"):
        return fit(frame, how, radius=1, **arguments).model_.dropped


def lifetime_pd(hazard, loans, **arguments):
    curve = hazard.predict_curve(loans, lifetimes.TERM, **arguments)
    return curve.filter(step=lifetimes.TERM)["1"].to_numpy()


def test_lifetime_pd_is_near_the_truth_even_far_beyond_the_training_economy():
    hazard = fit(lifetimes.simulated(20_000, 1)[0], PANEL, linear=["jobless"])
    new = lifetimes.applicants(1000, np.random.default_rng(2))
    for jobless, most in ((6.0, 0.08), (13.0, 0.12)):
        found = lifetime_pd(hazard, new, scenario={"jobless": [jobless] * lifetimes.TERM})
        assert np.abs(found / lifetimes.true_lifetime_pd(new, jobless) - 1).mean() < most


def test_a_row_for_each_loan_learns_what_its_panel_does(panel, loans, by_loan):
    from_panel, new = fit(panel.drop("jobless"), PANEL), loans.drop("age", "entry", "status")
    assert by_loan.model_.training["rows"] == panel.height
    assert by_loan.model_.training["cases"] == loans.height
    for cause, model in by_loan.models_.items():
        ages = [m._spec.terms[m.features.index("age")] for m in (model, from_panel.models_[cause])]
        assert sum(ages[0].table.positives) == sum(ages[1].table.positives)
        assert sum(ages[0].table.counts) == panel.height
    assert np.abs(lifetime_pd(by_loan, new) - lifetime_pd(from_panel, new)).mean() < 0.015


def test_with_no_features_the_curves_are_aalen_and_johansens():
    loans = read_set("broad/auto_loans").select("entry_age", "exit_age", "exit")
    hazard = sr.AdditiveHazard(censored="censored")
    hazard.fit(loans, "exit", duration="exit_age", entry="entry_age")
    with pytest.warns(sr.DataWarning, match="no training loan was seen before period 3"):
        curve = hazard.predict_curve(pl.DataFrame({"id": [1]}), 80)
    for cause in ("default", "prepaid"):
        expected = lifetimes.aalen_johansen(*loans, cause, "censored", range(1, 71))
        np.testing.assert_allclose(curve[cause][:70], expected, atol=1e-8)
    # One of the three oldest loans was prepaid, which is no rate to go on at.
    assert 0.9 < curve["survival"][79] / curve["survival"][78] < 1


def test_the_whole_mortgage_panel_leaks_nothing():
    panel = read_set("broad/mortgage_panel").with_columns(age=pl.col("time") - pl.col("orig_time"))
    train, test = panel.filter(pl.col("id") % 5 != 0), panel.filter(pl.col("id") % 5 == 0)
    with pytest.warns(sr.DataWarning, match="left out"):
        hazard = sr.AdditiveHazard().fit(train, "status_time", period="age")
    calendar = {"time", "orig_time", "first_time", "mat_time"}
    assert {*hazard.model_.dropped} == {"id", "default_time", "payoff_time", *calendar}
    assert hazard.model_.training["validation_group"] == "id"
    chances = hazard.predict_probability(test)
    for cause, most in ((1, 0.1087), (2, 0.1695)):
        assert 0.1 < log_loss(test["status_time"] == cause, chances[str(cause)]) < most


def test_a_panels_outcomes_lengths_and_calendars_are_left_out(panel):
    age, status, start = pl.col("age"), pl.col("status"), pl.col("loan") * 7 % 40
    suspects = {
        "defaulted": (status == 1, "ended"),
        "lgd": (pl.when(status == 1).then(pl.col("ltv") / 200), "ended"),
        "balance": (pl.when(status == 2).then(0).otherwise(pl.col("ltv") * 900 - 9 * age), "ended"),
        "days_late": (
            pl.when(status == 1).then(90 + age).otherwise(pl.col("loan") * age % 61),
            "ended",
        ),
        "fate": (status.last().over("loan").cast(pl.String), "ended"),
        "last_age": (age.max().over("loan"), "lasted"),
        "periods": (pl.len().over("loan"), "lasted"),
        "left": (age.max().over("loan") - age, "lasted"),
        "years": (age // 12, "age"),
        "time": (start + age, "calendar"),
        "start": (start, "calendar"),
        "maturity": (start + 60 + pl.col("loan") % 2 * 12, "calendar"),
        "end": ((start + age).max().over("loan"), "calendar"),
    }
    sound = {"term": 60 + pl.col("loan") % 5 * 12, "remaining": 60 + pl.col("loan") % 5 * 12 - age}
    frame = panel.with_columns(**{k: each for k, (each, _) in suspects.items()}, **sound)
    dropped = left_out(frame.sample(fraction=1, shuffle=True, seed=0), PANEL)
    assert dropped.keys() == suspects.keys()
    assert all(word in dropped[name] for name, (_, word) in suspects.items())
    assert left_out(frame, PANEL, keep=["time", "lgd"]).keys() == suspects.keys() - {"time", "lgd"}


def test_with_no_id_a_score_is_not_taken_for_one():
    panel = sr.datasets.make_loan_panel(2500).drop("loan", "month", "balance")
    with warnings.catch_warnings(action="ignore", category=sr.DataWarning):
        assert fit(panel, {"period": "age"}, censored="open", radius=1).model_.dropped == {}


def test_a_loans_outcomes_and_lengths_are_left_out(loans):
    start = pl.int_range(pl.len()) * 7 % 40
    suspects = {
        "recovered": pl.when(pl.col("status") == 1).then(pl.col("ltv") * 3),
        "is_closed": pl.col("status") > 0,
        "years": pl.col("age") / 12,
        "seen": pl.col("age") - pl.col("entry"),
        "start": start,
        "end": start + pl.col("age"),
        "id": pl.int_range(pl.len()),
    }
    assert left_out(loans.with_columns(**suspects), LOANS).keys() == suspects.keys()


@pytest.mark.parametrize("is_panel", [True, False])
def test_streams_and_small_batches_change_nothing(book, is_panel, monkeypatch):
    frame, how = (book[0], PANEL) if is_panel else (book[1], LOANS)
    whole = fit(frame, how, radius=3, linear=["score"]).predict_probability(book[0])
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 3000 * (1 + 20 * is_panel))
    monkeypatch.setattr(periods, "_BATCH_CELLS", 30_000)
    streamed = fit(frame.lazy(), how, radius=3, linear=["score"], memory_limit=0)
    np.testing.assert_allclose(streamed.predict_probability(book[0]), whole, rtol=0.02)


def test_counts_and_weights_give_the_life_table_of_repeated_loans(loans):
    plain, new = loans.select("age", "entry", "status"), pl.DataFrame({"id": [0]})
    expected = fit(plain, LOANS).predict_curve(new, 60)
    table = plain.group_by(plain.columns).len()
    for role in ("counts", "sample_weight"):
        found = fit(table, LOANS | {role: "len"}).predict_curve(new, 60)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_vectors_arrays_text_and_nulls_mean_the_same(loans):
    expected = fit(loans.drop("grade"), LOANS, radius=2).predict_curve(loans["score", "ltv"], 9)
    features, times = loans["score", "ltv"], {k: loans[v].to_numpy() for k, v in LOANS.items()}
    named = loans["status"].replace_strict({0: None, 1: "1", 2: "2"})
    for X, y, censored in (
        (features.to_numpy(), loans["status"].to_numpy(), 0),
        (features.to_pandas(), loans["status"].cast(pl.Float32), 0),
        (features, named, None),
        (features.lazy(), named.fill_null("open").cast(pl.Categorical), "open"),
    ):
        hazard = sr.AdditiveHazard(radius=2).fit(X, y, censored=censored, **times)
        assert hazard.predict_curve(X, 9).lazy().collect().equals(expected)


def test_each_cause_has_its_own_directions_and_the_age_stays_free(panel):
    ways = {1: {"jobless": "increasing"}, 2: {"jobless": "increasing", "score": "increasing"}}
    models = fit(panel, PANEL, linear=["jobless"], monotone=ways).models_
    slopes = [m.table().filter(kind="slope")["slope"].item() for m in models.values()]
    assert slopes[0] > 0.1
    assert slopes[1] == 0
    table = fit(panel, PANEL, monotone="auto").models_[1].table().filter(kind="interval")
    assert {*np.sign(table.filter(feature="age")["score"].diff().drop_nulls())} == {-1, 1}
    assert table.filter(feature="score")["score"].is_sorted(descending=True)


def test_each_cause_fits_on_a_page(loans):
    for model in fit(loans, LOANS, max_lines=9, linear=["score"]).models_.values():
        assert 1 < model.lines <= 9
        assert "age" in model.features
        assert model.table().filter(kind="slope")["feature"].to_list() == ["score"]


def test_one_file_holds_it_all(hazard, panel, tmp_path):
    hazard.save(path := tmp_path / "hazard.json")
    assert '"version":4' in path.read_text()
    for copy in (sr.load(path), pickle.loads(pickle.dumps(hazard)).model_):
        assert copy == hazard.model_
        assert copy.predict_curve(panel[:9], 70).equals(hazard.predict_curve(panel[:9], 70))
        assert copy.models_[2].to_sql() == hazard.models_[2].to_sql()
    assert clone(hazard).get_params() == hazard.get_params()
    path.write_text(path.read_text().replace('"oldest":60', '"oldest":61'))
    with pytest.raises(sr.ModelFileError, match="edited"):
        sr.load(path)


def changed(name, values):
    return lambda frame: frame.with_columns(values.alias(name))


@pytest.mark.parametrize(
    ("change", "how", "message"),
    [
        (lambda f: pl.concat([f, f[5:6]]), PANEL, r"loan \d+ .* has the period \d+ twice"),
        (lambda f: pl.concat([f, f[5:6]]).lazy(), {"period": "age"}, "twice"),
        (changed("status", pl.col("status").max().over("loan")), PANEL, "but has later rows"),
        (changed("age", pl.col("age") / 2), PANEL, "whole numbers"),
        (changed("age", pl.col("age") + 202400), PANEL, "since a loan began"),
        (changed("age", pl.col("age").cast(pl.Date)), PANEL, "holds Date"),
        (changed("age", pl.when(pl.col("age") > 1).then("age")), PANEL, "null"),
        (changed("status", pl.col("status").cast(pl.String)), PANEL, "censored="),
        (changed("status", pl.col("status") * 0), PANEL, "no loan ends"),
        (changed("status", pl.col("ltv")), PANEL, "each would be a cause"),
        (changed("status", pl.when(pl.col("status") > 0).then("status")), PANEL, "None in row 0"),
        (changed("entry", pl.col("age") + 1), LOANS, "before its entry"),
        (changed("entry", pl.col("age")), LOANS, "never at risk"),
        (pl.DataFrame.clone, {}, "give period="),
        (pl.DataFrame.clone, {"period": "age", "duration": "age"}, "give period="),
        (pl.DataFrame.clone, {"period": "Age"}, "no column 'Age'"),
        (pl.DataFrame.clone, {"period": [1, 2]}, "2 values"),
    ],
)
def test_bad_input_is_named(panel, change, how, message):
    with pytest.raises(sr.InputError, match=message):
        fit(change(panel), how)
