from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import chi2

import stumprank as sr
from benches import card_coverage
from stumprank._card import evidence
from stumprank._data.feature import Feature
from stumprank._spec.card import Characteristic
from stumprank._spec.terms import Table, Term
from tests.support.cards import small_card

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")

PDO = 20_000
FACTOR = PDO / np.log(2)
SIZES = {"a": 4, "b": 3, "c": 12, "d": 5}
UNPENALISED = {
    "edges": {name: list(range(1, size)) for name, size in SIZES.items()},
    "radius": 100.0,
    "monotone": None,
    "pdo": PDO,
}


def book():
    rng, n = np.random.default_rng(0), 3000
    group = rng.integers(0, 400, n)
    x = {name: rng.integers(0, size, n) for name, size in SIZES.items()}
    x["b"] = np.where(rng.random(n) < 0.5, x["a"] % 3, group % 3)
    odds = -1.5 + 0.3 * x["a"] + 0.2 * x["b"] - 0.03 * x["c"] + rng.normal(0, 1, 400)[group]
    y = rng.random(n) < 1 / (1 + np.exp(-odds))
    return pl.DataFrame(
        x | {"y": y.astype(int), "w": np.where(y, 1, 3) * rng.uniform(1, 2, n), "g": group}
    )


BOOK = book()


def card_of(**arguments):
    columns = [*SIZES, "y", *arguments.values()]
    return sr.fit_scorecard(BOOK[columns], "y", bad=1, **arguments, **UNPENALISED)


def regression(names, weights=None, **covariance):
    dummies = [np.eye(SIZES[name])[BOOK[name]][:, 1:] for name in names]
    design = np.column_stack([np.ones(BOOK.height), *dummies])
    model = sm.GLM(BOOK["y"].to_numpy(), design, sm.families.Binomial(), var_weights=weights)
    return model.fit(**covariance)


def robust(weighted, grouped):
    weights = (BOOK["w"] / BOOK["w"].mean()).to_numpy() if weighted else np.ones(BOOK.height)
    if not grouped:
        return weights, {"cov_type": "HC0"} if weighted else {}
    options = {"groups": BOOK["g"].to_numpy(), "use_correction": False}
    return weights, {"cov_type": "cluster", "cov_kwds": options}


every_design = pytest.mark.parametrize(("weighted", "grouped"), list(np.ndindex(2, 2)))
STARTS = np.cumsum([1, *(size - 1 for size in SIZES.values())])
BLOCKS = dict(zip(SIZES, map(slice, STARTS, STARTS[1:]), strict=True))


@every_design
def test_standard_errors_are_those_of_statsmodels(weighted, grouped):
    card = card_of(**({"sample_weight": "w"} if weighted else {}))
    rows = {"data": BOOK.lazy(), "label": "y", "validation_group": "g"} if grouped else {}
    table = card.table(stderr=True, **rows).filter(kind="interval")
    weights, options = robust(weighted, grouped)
    groups = BOOK["g"].n_unique()
    covariance = (
        regression(SIZES, weights, **options).cov_params() * (groups / (groups - 1)) ** grouped
    )
    for name, size in SIZES.items():
        contrasts = (np.eye(size) - np.bincount(BOOK[name], weights) / weights.sum())[:, 1:]
        variances = np.diag(contrasts @ covariance[BLOCKS[name], BLOCKS[name]] @ contrasts.T)
        found = table.filter(feature=name)["stderr"]
        np.testing.assert_allclose(found, FACTOR * np.sqrt(variances), rtol=2e-3)


@every_design
def test_a_feature_test_is_the_likelihood_ratio_over_its_design_effect(weighted, grouped):
    found = card_of().feature_tests(
        BOOK,
        "y",
        sample_weight="w" if weighted else None,
        validation_group="g" if grouped else None,
    )
    weights = robust(weighted, grouped)[0]
    full, groups = regression(SIZES, weights), BOOK["g"].to_numpy()
    for name, df, deviance, effect, p_value, loss in found.rows():
        reduced, own = regression([n for n in SIZES if n != name], weights), (BLOCKS[name],) * 2
        assert (df, deviance) == (SIZES[name] - 1, pytest.approx(reduced.deviance - full.deviance))
        without = np.insert(reduced.params, BLOCKS[name].start, np.zeros(df))
        inverse, scores = np.linalg.inv(-full.model.hessian(without)), full.model.score_obs(without)
        if grouped:
            scores = np.array([scores[groups == each].sum(axis=0) for each in np.unique(groups)])
            scores *= np.sqrt(len(scores) / (len(scores) - 1))
        sandwich = inverse @ scores.T @ scores @ inverse if weighted or grouped else inverse
        assert effect == pytest.approx(
            np.trace(np.linalg.solve(inverse[own], sandwich[own])) / df, rel=1e-4
        )
        slack = 0.02 if weighted or grouped else 0
        assert p_value == pytest.approx(chi2.sf(deviance / effect, df), rel=1e-5, abs=slack)
        ginis = [
            sr.metrics.gini(BOOK["y"], fit.mu.round(10), weight=weights) for fit in (full, reduced)
        ]
        assert loss == pytest.approx(ginis[0] - ginis[1], abs=1e-4)


def test_errors_are_saved_and_follow_edits(tmp_path):
    card = card_of()
    card.save(tmp_path / "card.json")
    errors = card.table(stderr=True)["stderr"]
    assert sr.Scorecard.load(tmp_path / "card.json").table(stderr=True)["stderr"].equals(errors)
    shifted = card.calibrate(bad_rate=0.01).table(stderr=True, data=BOOK, label="y")
    assert shifted["stderr"].equals(errors)
    edited = card.with_points({("a", "(-inf, 1)"): 0}).table(stderr=True)["stderr"]
    assert edited.to_list() == [None, *errors[1:]]
    sloped = card.calibrate(BOOK, (BOOK["y"] == 1) | (BOOK["g"] % 4 == 0))
    expected = errors * sloped.edits[0]["slope"]
    np.testing.assert_allclose(sloped.table(stderr=True)["stderr"], expected, rtol=1e-3)


def test_what_the_rows_cannot_tell_has_no_error():
    no_record = pl.col("g") < 40
    rows = BOOK.select(
        "y",
        a=pl.when(~no_record).then("a"),
        b=pl.when(~no_record).then("b"),
        d=pl.when((pl.col("g") > 40) | (pl.col("y") == 1) | no_record).then("d"),
    )
    card = sr.fit_scorecard(
        rows, "y", bad=1, **UNPENALISED | {"edges": {"a": [2], "b": [1], "d": [2]}}
    )
    table = card.table(stderr=True)
    assert table.filter(kind="missing")["count"].min() > 0
    assert table["stderr"].is_null().equals(table["kind"] == "missing")
    assert card.feature_tests(rows, "y")["df"].to_list() == [1, 1, 2]


def test_a_grid_is_tested_beyond_its_margins_and_leaves_with_them():
    content = card_of()._content
    axes = Feature("a", "number", (2.0,)), Feature("b", "number", (1.0, 2.0))
    zeros = (0,) * 12
    grid = Characteristic(Term(axes, Table((1.0, *zeros[1:]), zeros, zeros, zeros)), ("r",) * 12)
    every = (*content.characteristics, grid)
    card = sr.Scorecard(replace(content, characteristics=every, population=None))
    assert card.feature_tests(BOOK, "y")["df"].to_list() == [3 + 2, 2 + 2, 11, 4, 2]
    table = card.table(stderr=True, data=BOOK, label="y")
    assert table["stderr"].count() == sum(SIZES.values()) + 6


def test_a_large_fit_leaves_the_errors_for_later(monkeypatch):
    expected = card_of().table(stderr=True)
    monkeypatch.setattr(evidence, "_CHEAP_ROWS", 100)
    card = card_of()
    with pytest.raises(sr.InputError, match="pass its training rows"):
        card.table(stderr=True)
    assert card.table(stderr=True, data=BOOK, label="y").equals(expected)
    with pytest.raises(sr.InputError, match="stderr=True"):
        card.table(data=BOOK)
    with pytest.raises(sr.InputError, match="one source"):
        card.feature_tests(BOOK, "y", validation_group=[1] * BOOK.height)
    with pytest.raises(sr.InputError, match="no column 'age'"):
        small_card().feature_tests(BOOK, "y")


def test_intervals_cover_with_weights_and_groups():
    covered, rejected = card_coverage.rates("weights and groups", repeats=60)
    assert 0.92 <= covered <= 0.98
    assert rejected <= 0.15
