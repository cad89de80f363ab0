"""`Model.table(stderr=True)`, against statsmodels and in simulations."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import stumprank as sr
from tests.support.error_coverage import DESIGNS, coverage, draw

FRAME = draw("plain", 2000, np.random.default_rng(0))[0]


def errors_of(estimator, *data, **arguments):
    return estimator.fit(*data, **arguments).model_.table(stderr=True)


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth(design):
    assert 0.9 < coverage(design, 4000, 15)["table"] < 0.985


@pytest.mark.parametrize("rows_a_group", [1, 5])
def test_with_many_rows_they_are_a_logistic_regressions(rows_a_group):
    """`a` and `b` are related. Where there are groups, `c` alone varies within them."""
    rng, group = np.random.default_rng(0), np.arange(15_000) // rows_a_group
    a = rng.integers(0, 3, len(group))[group]
    b = np.where(rng.random(len(group))[group] < 0.7, a, rng.integers(0, 3, len(group))[group])
    frame = pl.DataFrame({"a": a, "b": b, "c": rng.integers(0, 3, len(group))})
    y = rng.random(len(group))[group] < expit(frame.to_numpy() @ [0.9, 0.7, -0.6] - 1)
    table = errors_of(sr.AdditiveClassifier(), frame, y, validation_group=group)

    dummies = [frame[name].to_numpy() == level for name in "abc" for level in (1, 2)]
    design = np.column_stack([np.ones(len(y)), *dummies])
    fitted = sm.Logit(y, design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": group})
    for at, name in enumerate("abc"):
        own = slice(1 + 2 * at, 3 + 2 * at)
        centred = np.eye(3)[:, 1:] - design[:, own].mean(axis=0)
        theirs = np.sqrt(np.diag(centred @ fitted.cov_params()[own, own] @ centred.T))
        ours = table.filter(feature=name, kind="interval")["stderr"].to_numpy()
        assert ours == pytest.approx(theirs, rel=0.2)


def test_the_scale_of_the_weights_means_nothing_and_that_of_the_labels_carries_over():
    weights = np.random.default_rng(0).uniform(0.5, 2, FRAME.height)
    X, y = FRAME.drop("label"), FRAME["label"].cast(float)
    one = errors_of(sr.AdditiveRegressor(), X, y, weights)
    other = errors_of(sr.AdditiveRegressor(), X, 8 * y, 1024 * weights)
    assert other["stderr"].drop_nulls().to_numpy() == pytest.approx(
        8 * one["stderr"].drop_nulls().to_numpy(), rel=0.02
    )


def test_they_are_history_that_a_file_keeps(tmp_path):
    model = sr.AdditiveClassifier(max_levels=3).fit(FRAME, "label").model_
    table = model.table(stderr=True)
    assert table.drop("stderr").equals(model.table())
    assert table.filter(pl.col("count") > 0, feature="kind")["stderr"].gt(0).sum() == 3
    model.save(tmp_path / "model.json")
    assert sr.load(tmp_path / "model.json").table(stderr=True).equals(table)
    assert json.loads((tmp_path / "model.json").read_text())["version"] < 4


def test_what_has_no_error_says_so():
    table = errors_of(sr.AdditiveClassifier(interactions=[("slope", "bowl")]), FRAME, "label")
    assert (
        {"step", "kind"}
        <= set(table.drop_nulls("stderr")["feature"])
        <= {"step", "noise", "wave", "kind"}
    )
    for other in (sr.AdditiveRanker(), sr.AdditiveClassifier(cost="hinge", radius=1)):
        assert errors_of(other, FRAME, "label")["stderr"].is_null().all()
