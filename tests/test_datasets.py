import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal, spearmanr

import stumprank as sr

GENERATORS = [getattr(sr.datasets, name) for name in sr.datasets.__all__]
D = 20
A = np.full(D, 2 / np.sqrt(D))

# name -> (class 1, class 0, Bayes error); a class is an even mix of (mean, variance) pairs.
PROBLEMS = {
    "make_twonorm": ([(A, 1)], [(-A, 1)], 0.02275),
    "make_threenorm": ([(A, 1), (-A, 1)], [(A * (-1) ** np.arange(D), 1)], 0.105),
    "make_ringnorm": ([(0 * A, 4)], [(A / 2, 1)], 0.0150),
}


@pytest.mark.parametrize("make", GENERATORS)
def test_the_seed_fixes_the_rows(make):
    assert make(50, seed=3).equals(make(50, seed=3))
    assert not make(50, seed=3).equals(make(50, seed=4))


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize("n", [0, 1, 41])
def test_any_size_has_the_same_schema(make, n):
    frame = make(n)
    assert frame.schema == make(500).schema
    if make is sr.datasets.make_loan_panel:
        assert frame["loan"].is_between(1, n).all()
        assert frame.filter(pl.col("status") != "open")["loan"].is_unique().all()
    else:
        assert (frame.height, frame.columns[-1]) == (n, "label")


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_bayes_errors(name, noise):
    ones, zeros, clean_error = PROBLEMS[name]
    n = 100_000
    frame = getattr(sr.datasets, name)(n, noise=noise)
    x = frame.drop("label").to_numpy()

    def density(mix):
        return np.mean([multivariate_normal(*part).pdf(x) for part in mix], axis=0)

    error = np.mean((density(ones) > density(zeros)) != frame["label"].to_numpy())
    expected = noise + (1 - 2 * noise) * clean_error
    assert error == pytest.approx(expected, abs=3.5 * np.sqrt(expected * (1 - expected) / n))


def test_noise_changes_only_labels():
    clean, noisy = (sr.datasets.make_ringnorm(500, d=3, noise=noise) for noise in (0, 0.3))
    assert clean.columns == ["x1", "x2", "x3", "label"]
    assert clean.drop("label").equals(noisy.drop("label"))


def test_loans_look_like_a_book():
    loans = sr.datasets.make_loans(50_000)
    assert 0.075 < loans["label"].mean() < 0.095
    assert {pl.Date, pl.Boolean, pl.String, pl.Int64, pl.Float64} <= set(loans.dtypes)
    assert loans["annual_income"].is_null().mean() == pytest.approx(0.06, abs=0.01)
    codes = loans["months_since_delinquency"]
    assert set(codes.filter(codes < 0)) == {-7, -9}
    assert ((codes == -9) == (loans["credit_utilization"] == -9)).all()
    bad_rate = loans.group_by("purpose").agg(pl.col("label").mean()).sort("label")["purpose"]
    assert (bad_rate[0], bad_rate[-1]) == ("car", "small_business")


def test_search_results_are_grouped_and_graded():
    results = sr.datasets.make_search(10_005, query_size=10)
    assert results["qid"].rle().struct.field("len").to_list() == [10] * 1000 + [5]
    assert results["docid"].is_unique().all()
    assert set(results["label"]) == {0, 1, 2, 3, 4}
    assert (results["label"] == 0).mean() == pytest.approx(2 / 3, abs=0.05)
    assert spearmanr(results["bm25"], results["label"]).statistic > 0.3


@pytest.mark.parametrize(
    "arguments", [{"n": -1}, {"n": 2.5}, {"seed": None}, {"d": 0}, {"noise": 0.6}, {"noise": "a"}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(sr.InputError, match=f"^{next(iter(arguments))} "):
        sr.datasets.make_twonorm(**{"n": 10, **arguments})
