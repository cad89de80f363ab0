"""Sparse matrices and columns give the models and scores of the same numbers written out."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import stumprank as sr
from stumprank._data import sparse as columns
from tests.support.workloads import bureau_like

X, Y = bureau_like(3000, 40)
DENSE = X.toarray()
RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(0, 4, len(Y)) * 0.5
# Scattered, so that the rows must be put in order.
QUERIES = RNG.integers(0, 100, len(Y))


def fit(table, **arguments):
    return sr.AdditiveClassifier(**arguments).fit(table, Y)


def with_split_entries(matrix):
    """Each value as two halves, out of order, and a stored zero."""
    own = matrix.tocsr()
    halves = sparse.hstack([own / 2, own / 2], format="csr")
    parts = halves.data, halves.indices % own.shape[1], halves.indptr
    return sparse.csr_array(parts, own.shape)


@pytest.mark.parametrize(
    "form",
    [
        sparse.csc_array,
        sparse.csr_matrix,
        sparse.coo_array,
        sparse.lil_matrix,
        with_split_entries,
        lambda matrix: matrix.astype(np.int8),
        lambda matrix: matrix.astype(np.float64),
        lambda matrix: pd.DataFrame(DENSE).astype(pd.SparseDtype("float32", 0)),
    ],
)
def test_every_form_gives_the_dense_model(form):
    table, expected = form(X), fit(DENSE)
    fitted = fit(table)
    assert fitted.model_ == expected.model_
    assert not hasattr(fitted, "feature_names_in_")
    assert fitted.predict_score(table).equals(expected.predict_score(DENSE))


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (sr.AdditiveClassifier(monotone="auto", special=[2]), {"sample_weight": WEIGHTS}),
        (sr.AdditiveClassifier(categorical=["x1"], top=0.3), {"counts": 2 * WEIGHTS}),
        (sr.AdditiveClassifier(interactions=[("x1", "x2")]), {"validation": (X[:900], Y[:900])}),
        (sr.AdditiveRanker(), {"qid": QUERIES}),
        (sr.AdditiveRegressor(), {"validation_group": QUERIES}),
        (sr.BoostingClassifier(n_rounds=10), {}),
    ],
)
def test_listing_rows_changes_no_model(estimator, arguments, monkeypatch):
    listed = estimator.fit(X, Y, **arguments).model_
    monkeypatch.setattr("stumprank._data.training.compressed", lambda own, threads: own)
    assert estimator.fit(DENSE, Y, **arguments).model_ == listed


def test_no_column_is_written_out(monkeypatch):
    def refuse(*_):
        raise AssertionError("a dense column was made")

    made = columns.SparseColumn.__init__
    monkeypatch.setattr(columns.SparseColumn, "__init__", lambda *given: made(*given[:-1], refuse))
    matrix, y = bureau_like(6000, 1100)
    fitted = sr.AdditiveClassifier(radius=3).fit(matrix.tocsr(), y)
    assert sr.metrics.auc(y, fitted.predict_score(matrix)) > 0.6


def test_pandas_columns_keep_their_fill_values_beside_other_columns():
    full = pd.DataFrame(
        {
            "gaps": np.where(DENSE[:, 8] > 0, DENSE[:, 8], np.nan),
            "coded": np.where(DENSE[:, 7] > 0, DENSE[:, 7], -9).astype(int),
            "flag": DENSE[:, 6] > 0,
            "text": np.where(DENSE[:, 5] > 0, "some", "none"),
            "log_exposure": DENSE[:, 4] / 10,
            "y": Y,
        }
    )
    kinds = {"gaps": np.nan, "coded": -9, "flag": False, "log_exposure": 0, "y": 0}
    listed = full.astype({k: pd.SparseDtype(full[k].dtype, fill) for k, fill in kinds.items()})
    fits = [
        sr.AdditiveRegressor(loss="poisson").fit(table, "y", offset="log_exposure")
        for table in (listed, full)
    ]
    assert fits[0].model_ == fits[1].model_
    np.testing.assert_array_equal(fits[0].predict(listed), fits[1].predict(full))


def test_a_copy_of_the_label_is_left_out():
    rare = (DENSE[:, 3] > 0).astype(int)
    with pytest.warns(sr.DataWarning, match="'x40', since it is the label"):
        sr.AdditiveClassifier().fit(sparse.hstack([X, rare[:, None]]), rare)


def test_a_sparse_column_acts_as_its_series():
    series = pl.Series("a", DENSE[:, 0])
    (column,) = columns.compressed([series], 1)
    assert isinstance(column, columns.SparseColumn)
    assert (column == 1).equals(series == 1)
    assert column.sum() == series.sum()
    assert pickle.loads(pickle.dumps(column)).equals(series)


def test_bad_matrices_are_refused():
    beyond = X.copy()
    beyond.indices[X.indptr[1] - 1] = len(Y)
    with pytest.raises(sr.InputError, match="indices"):
        fit(beyond)
    with pytest.raises(sr.InputError, match="Complex"):
        fit(X.astype(complex))
    with pytest.raises(sr.InputError, match="expecting 40 features"):
        fit(X, radius=1).predict_score(X[:, :30])


def test_sampled_passes_give_one_model_and_its_true_risk():
    """One column's commonest bin changes halfway, as in a frame sorted by date."""
    matrix, y = bureau_like(90_000, 30)
    rng, halves = np.random.default_rng(1), np.arange(len(y)) > len(y) / 2
    drifting, fine = halves ^ ((rng.random(len(y)) < 0.1) & (y == 1)), rng.normal(y / 2)
    table = sparse.hstack([matrix, np.column_stack([drifting, fine])])
    ways = ({"n_jobs": 1}, {"n_jobs": 3}, {"memory_limit": 0})
    first, *others = (sr.AdditiveClassifier(radius=4, **way).fit(table, y) for way in ways)
    assert all(each.model_ == first.model_ for each in others)
    margins = (2 * y - 1) * first.decision_function(table)
    risk = np.logaddexp(0, -margins).mean() / np.log(2)
    assert first.history_["risk"][-1] == pytest.approx(risk, abs=1e-7)
    assert first.duality_gap_ <= 1e-4
