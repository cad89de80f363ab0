"""XGBoost's forms, and what the search engines are given. tests/engines runs those engines."""

import json

import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.link import Link
from tests.support import engines, search, subjects
from tests.support.awkward import PLAIN, additive_model, edge_rows

ROWS = search.rows()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.json"


def grids():
    return search.crossed(parts_groups=False)


def plugin_inputs(model, missing=np.nan):
    matrix = np.nan_to_num(engines.as_matrix(model, ROWS[:300]), nan=missing)
    return pl.DataFrame(matrix, schema=model.features).rows(named=True)


@pytest.mark.parametrize("build", [grids, search.rules, search.trees])
def test_a_rankers_dump_needs_no_branch_for_missing_values(build, path):
    model = build()
    model.to_xgboost_json(path, "dump")
    found = search.plugin_scores(path, plugin_inputs(model))
    assert_allclose(found, model.predict_score(ROWS[:300]), atol=1e-5)


@pytest.mark.parametrize("build", [grids, search.rules, search.trees])
def test_the_plugins_model_is_ours_shifted_above_min_score(build, path):
    model = build()
    model.to_opensearch(path, min_score=1)
    found = search.plugin_scores(path, plugin_inputs(model, np.finfo(np.float32).max))
    assert np.ptp(found - model.predict_score(ROWS[:300]).to_numpy()) < 3e-5
    assert found.min() >= 1


@pytest.mark.parametrize("build", [grids, search.rules, search.trees])
def test_a_rankers_model_tells_infinity_from_a_missing_value(build, path):
    model, rows = build(), edge_rows(search.FEATURES, 900, dtype=np.float32)
    model.to_xgboost_json(path)
    (loaded := xgboost.XGBRanker(n_jobs=1)).load_model(path)
    found = loaded.predict(engines.as_matrix(model, rows))
    assert np.isposinf(rows["amount"].to_numpy()).any()
    assert_allclose(found, model.predict_score(rows), atol=1e-5)


def test_xgboost_refuses_a_floor_that_a_row_can_reach(path):
    def floored(shift):
        link = Link(1.0, shift, kind="identity", floor=0.0)
        return search.crossed(parts_groups=False, regression=True, link=link)

    with pytest.raises(sr.InputError, match=r"at 0 or above.*format='score'"):
        floored(0.0).to_xgboost_json(path)
    for model, form, predict in (
        (floored(0.0), "score", sr.Model.predict_score),
        (floored(30.0), "model", sr.Model.predict),
    ):
        model.to_xgboost_json(path, form)
        assert_allclose(engines.run_xgboost(path, model, ROWS), predict(model, ROWS), atol=1e-4)


def test_a_model_too_large_for_solrs_store_is_wrapped(path):
    search.trees().to_solr(path)
    whole = json.loads(path.read_bytes())
    assert not path.with_suffix(".trees.json").exists()
    search.trees().to_solr(path, max_length=path.stat().st_size - 1)
    wrapper = json.loads(path.read_bytes())
    assert wrapper["class"].endswith(".DefaultWrapperModel")
    assert json.loads((path.parent / wrapper["params"]["resource"]).read_bytes()) == whole


@pytest.mark.parametrize("kind", ["identity", "log", "logit"])
def test_xgboost_gives_a_regressors_prediction(kind, path):
    model = search.crossed(parts_groups=False, regression=True, link=Link(0.5, 0.2, kind=kind))
    model.to_xgboost_json(path)
    found = engines.run_xgboost(path, model, ROWS)
    assert_allclose(found, model.predict(ROWS), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("as_card", [False, True])
def test_xgbclassifier_gives_our_probabilities_or_refuses(as_card, path):
    model, rows = additive_model(PLAIN, link=Link(2.0, 0.3)), edge_rows(PLAIN, dtype=np.float32)
    model = sr.Scorecard.from_model(model, bad=1) if as_card else model
    model.to_xgboost_json(path)
    with pytest.raises(TypeError, match="different type"):
        xgboost.XGBClassifier().load_model(path)
    model.to_xgboost_json(path, "classifier")
    (loaded := xgboost.XGBClassifier(n_jobs=1)).load_model(path)
    found = loaded.predict_proba(engines.as_matrix(model, rows))[:, 1]
    assert_allclose(found, model.predict_probability(rows), atol=1e-5)


def test_solrs_slack_is_taken_off_every_threshold(path):
    rng = np.random.default_rng(0)
    edges = np.unique(np.float32(rng.choice([-1, 1], 250) * 10 ** rng.uniform(-4, 7, 250)))
    additive_model([Feature("x", "number", tuple(edges.tolist()))]).to_solr(path)

    def cuts(node):
        if "value" in node:
            return []
        own = np.float32(node["threshold"]) + np.float32(1e-6)
        return [*cuts(node["left"]), own, *cuts(node["right"])]

    *last_left, _ = cuts(json.loads(path.read_bytes())["params"]["trees"][1]["root"])
    assert (last_left == np.nextafter(edges, np.float32(-np.inf))).all()


def one(feature):
    return additive_model([feature])


@pytest.mark.parametrize(
    ("model", "method", "settings", "cause"),
    [
        (search.crossed(), "to_xgboost_json", {}, "'kind'.*parts those groups"),
        (search.crossed(offset="z"), "to_xgboost_json", {}, "an offset"),
        (grids(), "to_xgboost_json", {"format": "classifier"}, "log-odds"),
        (search.crossed(offset="z"), "to_solr", {}, "offset, as in column 'z'; use to_painless"),
        (
            search.crossed(offset="z"),
            "to_opensearch",
            {},
            "offset, as in column 'z'; use to_painless",
        ),
        *(
            (subjects.with_slopes(), method, {}, "a slope, as in column 'rate'")
            for method in ("to_xgboost_json", "to_solr", "to_opensearch")
        ),
        (grids(), "to_solr", {"max_length": 1000}, "feature list has .* ZooKeeper keeps 1,000"),
        (one(Feature("_score", "number", (1.0,))), "to_opensearch", {}, "engine's _score"),
        (grids(), "to_solr", {"name": "a b"}, "name goes into addresses"),
        (grids(), "to_solr", {"min_score": np.nan}, "min_score"),
        (additive_model(PLAIN), "to_solr", {}, "date column 'opened'"),
        (one(Feature("p", "number", (1e-12,))), "to_solr", {}, "loses the edge 1e-12"),
        (one(Feature("t", "text", None, (("{{a}}",),), True)), "to_opensearch", {}, "template"),
    ],
)
def test_what_an_engine_would_misread_is_refused(model, method, settings, cause, path):
    with pytest.raises(sr.InputError, match=cause):
        getattr(model, method)(path, **settings)
    assert not list(path.parent.iterdir())


def test_a_long_script_is_refused():
    def labelled(count):
        return one(Feature("t", "text", None, tuple((f"l{k}",) for k in range(count)), True))

    with pytest.raises(sr.InputError, match=r"65,535; .*script.max_size_in_bytes"):
        labelled(3000).to_painless()
    assert len(labelled(3000).to_painless(max_length=10**6)) > 65_535
    with pytest.raises(sr.InputError, match="more constants than Java allows"):
        labelled(12_000).to_painless()


def test_float32_values_that_the_fit_never_saw_keep_their_bins(path):
    every = pl.DataFrame({"x": np.arange(300) / 100}, schema={"x": pl.Float32})
    seen = every.gather_every(2, offset=1)
    model = sr.AdditiveRanker(radius=50, smoothing=1e-4).fit(seen, np.arange(seen.height)).model_
    assert len(model.edges["x"]) > 100
    model.to_xgboost_json(path)
    assert_allclose(engines.run_xgboost(path, model, every), model.predict_score(every), atol=1e-5)
