"""The arguments that the estimators share mean the same in each, and bad ones are named."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.estimators import ADDITIVE, BINNED, each, fit, mixed, quick, scores

TRAIN = mixed()
NONSENSE = [
    "nonsense",
    -7.5,
    math.nan,
    object(),
    np.array([[1.0, 2.0]]),
    {"size": object()},
    10**400,
]


@each()
def test_nonsense_in_any_argument_is_refused_by_name(name):
    estimator = quick(name).fit(TRAIN, "y")
    model, accepted = estimator.model_, []
    for argument, usual in estimator.get_params().items():
        for value in NONSENSE:
            try:
                estimator.set_params(**{argument: value}).fit(TRAIN, "y")
                accepted.append((argument, value))
            except sr.InputError as error:
                if argument not in str(error):
                    accepted.append((argument, value, str(error)))
        estimator.set_params(**{argument: usual})
    assert accepted == []
    assert estimator.model_ is model


@each(["additive", "trees", "mirror"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_bins": 256}, "max_bins must be a whole number from 2 to 255"),
        ({"n_jobs": 0}, "n_jobs must not be 0"),
        ({"categorical": ["y"]}, "categorical names 'y', which is not a feature"),
        ({"special": {"Size": [0]}}, "special names 'Size'"),
        ({"special": {"size": -9}}, "must be a list"),
        ({"special": {"size": [math.nan]}}, "give a finite value"),
        ({"special": {"size": [10**400]}}, "give a finite value"),
        ({"categorical": [False, True, False]}, "categorical names False"),
        ({"special": {"colour": ["red"]}}, "give groups, not edges or special"),
        ({"edges": {"size": [1, 0]}}, "strictly increasing"),
        ({"edges": {"size": [dt.date(2024, 1, 1)]}}, "holds numbers, so"),
        ({"edges": {"size": range(300)}}, "301 bins; the limit is 255"),
        ({"groups": {"colour": ["red", "blue"]}}, "must be a list"),
        ({"groups": {"colour": [["red"], ["red", "blue"]]}}, "a label in two groups"),
        ({"groups": {"colour": [[1]]}}, "must be text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_bins(name, arguments, message):
    with pytest.raises(sr.InputError, match=message):
        fit(name, TRAIN, **arguments)


@each([name for name in BINNED if name != "mirror"])
def test_monotone(name):
    grid = TRAIN[[0] * 50].with_columns(size=np.linspace(-3, 3, 50))
    for direction, sign in [("increasing", 1), ("auto", 1), ("decreasing", -1)]:
        steps = sign * np.diff(scores(fit(name, TRAIN, monotone={"size": direction}), grid))
        assert steps.min() >= 0
        assert steps.any() or sign < 0
    with pytest.raises(sr.InputError, match="'colour' holds categories, so it cannot be monotone"):
        fit(name, TRAIN, monotone={"colour": "increasing"})
    if hasattr(quick(name), "positive"):
        with pytest.raises(sr.InputError, match=r"say which one .* positive="):
            fit(name, TRAIN.with_columns(pl.col("y") + 1), monotone="auto")


@each()
def test_numbers_as_categories_score_as_their_text_does(name):
    text = TRAIN.cast({"count": pl.String})
    model = fit(name, TRAIN, categorical=["count"])
    assert scores(model, TRAIN) == scores(fit(name, text), text)


def test_categories_that_a_float_cannot_tell_apart_are_refused():
    frame = TRAIN.with_columns(pl.col("count") + 2**60)
    with pytest.raises(sr.InputError, match=r"'count' .*cast it to text"):
        fit("additive", frame, categorical=["count"])


@each(ADDITIVE)
def test_fixed_bins_are_kept_exactly(name):
    edges, groups = {"size": [-0.1, 0.1 + 0.2, 1 / 3]}, {"colour": [["red", "pink"], ["green"]]}
    model = fit(name, TRAIN, edges=edges, groups=groups, special={"count": [0, 99]})
    assert (model.edges["size"], model.groups) == (edges["size"], groups)
    counts = dict(model.table().filter(pl.col("kind") != "interval")["bin", "count"].rows())
    red, green, blue = ((TRAIN["colour"] == each).sum() for each in ("red", "green", "blue"))
    assert counts == {
        **{"red, pink": red, "green": green, "(unseen)": blue},
        **{"0": (TRAIN["count"] == 0).sum(), "99": 0, "(missing)": 0},
    }
