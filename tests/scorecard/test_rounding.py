"""Whole points keep every direction that the exact total has, grids included."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._card.rounding import whole_points
from stumprank._data.feature import Feature
from tests.support.cards import FACTOR
from tests.support.subjects import categories, model_of, term

X = Feature("x", "number", (1.0, 2.0, 3.0, 4.0))
A = Feature("a", "number", (1.0, 2.0))
B = categories("b", ["p", "q", "r"])
ROWS = pl.DataFrame(list(product(range(5), range(3), "pqr")), ["x", "a", "b"], orient="row")


def barely_monotone(seed):
    """Each table falls somewhere along x and a, while their sum never does."""
    rng = np.random.default_rng(seed)
    xa, xb, ab = (rng.normal(0, 2, shape) for shape in ((6, 4), (6, 5), (4, 5)))

    def offsetting(*grids):
        falls = sum(np.diff(grid, axis=0).min(axis=1) for grid in grids)
        return np.cumsum([rng.random(), *(rng.choice([0, 0.2], len(falls)) - falls)])

    tables = {
        (X,): offsetting(xa, xb),
        (A,): offsetting(xa.T, ab),
        (B,): rng.normal(size=5),
        (X, A): xa,
        (X, B): xb,
        (A, B): ab,
    }
    return model_of(
        [term(*axes).with_scores(each.ravel() / FACTOR) for axes, each in tables.items()]
    )


@pytest.mark.parametrize("seed", range(12))
def test_no_step_of_the_total_changes_its_sign(seed):
    model = barely_monotone(seed)
    bad, sign = model._about.labels[seed % 2], (1, -1)[seed % 2]
    card = sr.Scorecard.from_model(model, bad=bad)
    exact = sign * FACTOR * model.predict_score(ROWS).to_numpy().reshape(5, 3, 3)
    whole = card.points(ROWS).to_numpy().reshape(5, 3, 3)
    for axis in (0, 1):
        assert (sign * np.diff(exact, axis=axis) > -1e-9).all()
        assert (sign * np.diff(whole, axis=axis) >= 0).all()
    # Six tables, each rounded once.
    assert np.ptp(whole - exact) <= 6
    own = card.contributions(ROWS)["x"] - sign * FACTOR * model.contributions(ROWS)["x"]
    assert own.abs().max() <= 1.5


@pytest.mark.parametrize("seed", range(12))
def test_nor_does_it_beside_a_lock(seed):
    terms = [
        t.with_scores(FACTOR * np.array(t.table.scores)) for t in barely_monotone(seed)._spec.terms
    ]
    slot, scores = seed % 5, np.array(terms[0].table.scores)
    terms[0] = terms[0].with_scores(scores - scores[slot] + 7)
    whole = whole_points(terms, [[slot], *[()] * 5])
    model = model_of([t.with_scores(points) for t, points in zip(terms, whole, strict=True)])
    assert whole[0][slot] == 7
    assert (np.diff(model.predict_score(ROWS).to_numpy().reshape(5, -1), axis=0) > -0.5).all()


@pytest.mark.parametrize("shape", ["increasing", "peak"])
def test_a_fitted_card_with_grids_keeps_its_shape(shape):
    rng = np.random.default_rng(0)
    x, a, b = rng.uniform(-1, 1, (3, 4_000))
    effect = x if shape == "increasing" else -2 * np.abs(x)
    bad = rng.logistic(size=4_000) < effect * ((a > 0) + 2 * (b > 0.3)) + a / 2
    frame = pl.DataFrame({"x": x, "a": a, "b": b, "bad": bad})
    pairs = [("x", "a"), ("x", "b")]
    card = sr.fit_scorecard(
        frame, "bad", bad=True, pdo=7, monotone={"x": shape}, interactions=pairs
    )
    line = np.linspace(-1, 1, 41)
    rows = pl.DataFrame(list(product(line, line[::4], line[::4])), ["x", "a", "b"], orient="row")
    steps = np.diff(card.points(rows).to_numpy().reshape(41, -1), axis=0)
    falls, rises = np.flatnonzero((steps < 0).any(axis=1)), np.flatnonzero((steps > 0).any(axis=1))
    assert card.interactions == pairs
    assert falls.max() < rises.min(initial=40)
    assert rises.any() == (shape == "peak")
