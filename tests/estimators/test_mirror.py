import copy
import math
import pickle
import signal
import threading
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import stumprank as sr
from stumprank import MirrorAveragingClassifier as Mirror
from tests.support import oracle
from tests.support.books import loans
from tests.support.data import BINARY_SETS, read_set
from tests.support.estimators import WEIGHT_CHECKS
from tests.support.workloads import folds

COSTS = list(oracle.COSTS)


def predictions(rows=150, columns=11, seed=0):
    rng = np.random.default_rng(seed)
    H = rng.uniform(-1, 1, (rows, columns))
    return H, np.where(rng.random(rows) < (1 + H[:, 0]) / 2, 1, -1)


def mixed_frame(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    coded = rng.choice([-9, 1, 2, 3, 4, np.nan], rows)
    label = x + (kind == "b") - 2 * (coded == -9) + rng.logistic(size=rows) > 0
    return pl.DataFrame({"x": x, "kind": kind, "coded": coded, "same": 1, "label": label})


def mixed_learner(**arguments):
    edges = {"x": np.linspace(-2, 2, 17), "coded": [2, 4], "same": []}
    groups = {"kind": [["a"], ["b"]]}
    return Mirror(edges=edges, groups=groups, special={"coded": [-9]}, **arguments)


def explicit_pool(frame, members):
    """Each member's predictions, from its description alone."""

    def predict(feature, kind, edge, label):
        if kind == "constant":
            return pl.lit(1)
        value = pl.col(feature)
        if kind == "edge":
            return pl.when(value != -9).then(2 * (value >= edge).cast(int) - 1).otherwise(0)
        inside = {
            "missing": value.is_null(),
            "special": value == -9,
            "category": value == label,
            "unseen": ~value.is_in(["a", "b"]),
        }[kind]
        return 2 * inside.fill_null(False).cast(int) - 1

    columns = [(predict(*row[:4]) * row[4]).alias(str(k)) for k, row in enumerate(members.rows())]
    return frame.fill_nan(None).select(columns).to_numpy().astype(float)


def adaptive_reference(H, y, radius, cost, weights):
    slope, log_size = oracle.COSTS[cost][1], math.log(H.shape[1])
    zeta, squares, thetas = np.zeros(H.shape[1]), 0, [np.full(H.shape[1], radius / H.shape[1])]
    for row, label, weight, most in zip(H, y, weights, np.maximum.accumulate(weights), strict=True):
        gradient = -weight * label * slope(-label * thetas[-1] @ row) * row
        zeta, squares = zeta + gradient, squares + np.abs(gradient).max() ** 2
        beta = math.sqrt(((most * slope(radius)) ** 2 + squares) / log_size)
        thetas.append(radius * softmax(-zeta / beta))
    bound = 2 * radius * math.sqrt(log_size * (2 * slope(radius) ** 2 + squares)) / (len(y) + 1)
    return np.mean(thetas, axis=0), bound


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("columns", [2, 8, 11])
def test_given_columns_match_the_oracle(cost, columns):
    H, y = predictions(columns=columns)
    fitted = Mirror(pool="columns", temperature="theory", cost=cost, radius=2.5).fit(H, y)
    expected = oracle.mirror_averaging(H.tolist(), y.tolist(), 2.5, cost)
    np.testing.assert_allclose(fitted.weights_, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(fitted.decision_function(H), H @ expected, rtol=0, atol=1e-12)
    theorem = sr.theory.mirror_bound(2.5, len(y), columns, cost=cost)
    assert fitted.excess_risk_bound_ == pytest.approx(theorem)


@pytest.mark.parametrize("cost", COSTS)
def test_stumps_match_the_oracle(cost):
    frame = mixed_frame()
    fitted = mixed_learner(temperature="theory", cost=cost, radius=3).fit(frame, "label")
    H, y = explicit_pool(frame, fitted.pool_), 2 * frame["label"].to_numpy() - 1
    expected = oracle.mirror_averaging(H.tolist(), y.tolist(), 3, cost)
    np.testing.assert_allclose(fitted.weights_, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(fitted.predict_score(frame), H @ expected, rtol=0, atol=1e-12)
    assert fitted.model_.table().filter(feature="x")["count"].sum() == frame.height


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_adaptive_temperature_matches_its_definition(cost, weighted):
    H, y = predictions()
    weights = np.random.default_rng(1).uniform(0.1, 9, len(y)) if weighted else np.ones(len(y))
    fitted = Mirror(pool="columns", cost=cost, radius=3).fit(H, y, 1e90 * weights)
    expected, bound = adaptive_reference(H, y, 3, cost, weights)
    np.testing.assert_allclose(fitted.weights_, expected, rtol=0, atol=1e-12)
    assert fitted.excess_risk_bound_ == (None if weighted else pytest.approx(bound))


@pytest.mark.parametrize("temperature", ["adaptive", "theory"])
def test_batches_and_pickling_change_no_bit(temperature):
    frame = mixed_frame(1500).with_columns(w=pl.int_range(1500) % 4 / 3)
    whole = mixed_learner(temperature=temperature, radius=12).fit(frame, "label", "w")
    learner = mixed_learner(temperature=temperature, radius=12)
    for start, end in pairwise([0, 2, 3, 3, 4, 5, 300, 813, 1500]):
        batch = frame[start:end].select(reversed(frame.columns) if start else frame.columns)
        learner.partial_fit(batch, "label", [False, True], "w")
        learner = pickle.loads(pickle.dumps(learner))
    assert (learner.weights_ == whole.weights_).all()
    assert learner.model_ == whole.model_
    assert learner.history_.equals(whole.history_)
    assert learner.history_["rows"].to_list() == [2**k for k in range(11)] + [1125]


def test_a_lazy_frame_gives_the_eager_model(tmp_path):
    frame = mixed_frame(150_000)
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=7001)
    lazy, eager = pl.scan_parquet(tmp_path / "rows.parquet"), Mirror().fit(frame, "label")
    assert Mirror().fit(lazy, "label").model_ == eager.model_
    assert Mirror().fit(lazy.drop("label"), frame["label"]).model_ == eager.model_
    with pytest.raises(sr.InputError, match="150001 values for 150000 rows"):
        Mirror().fit(lazy.drop("label"), [*frame["label"], True])
    with pytest.raises(sr.InputError, match="no rows"):
        Mirror().fit(lazy.head(0), "label")


def test_a_stream_whose_start_has_one_class_or_no_weight():
    frame = mixed_frame(70_000).with_columns(late=pl.int_range(70_000) > 66_000)
    rare = frame.with_columns(pl.col("label") & pl.col("late")).drop("late")
    assert Mirror().fit(rare.lazy(), "label").model_ == Mirror().fit(rare, "label").model_
    for kept in (frame, frame.with_columns(late=pl.int_range(70_000) % 3 == 0)):
        weighted = Mirror().fit(kept.lazy(), "label", "late")
        assert weighted.model_ == Mirror().fit(kept.filter("late").drop("late"), "label").model_


def test_the_state_does_not_grow():
    H, y = predictions(4096)
    learner = Mirror().fit(H, y).partial_fit(H, y)
    size = len(pickle.dumps(learner))
    for _ in range(30):
        learner.partial_fit(H, y)
    assert len(pickle.dumps(learner)) < size + 2000


@pytest.mark.parametrize(("cost", "radius"), [("logit", 1e6), ("exp", 300), ("hinge", 0.5)])
def test_a_long_one_sided_stream_stays_finite(cost, radius):
    y = np.resize([1.0, -1.0], 1_000_000)
    H = np.column_stack([y, -y, 0 * y])
    weights = Mirror(pool="columns", cost=cost, radius=radius).fit(H, y).weights_
    assert weights.sum() == pytest.approx(radius, rel=1e-9)
    assert weights[0] >= weights[2] >= weights[1] > 0


@pytest.mark.parametrize("temperature", ["adaptive", "theory"])
def test_excess_risk_is_under_the_bound_and_falls_like_the_root(temperature):
    # Sixteen equally likely rows, whose true log-odds lie in the pool's hull: the risk is exact.
    H = np.random.default_rng(0).choice([-1.0, 1.0], (16, 30))
    truth = H[:, :3] @ [1.0, 0.6, 0.4]
    eta = 1 / (1 + np.exp(-truth))

    def risk(scores):
        return np.mean(np.logaddexp(0, scores) - eta * scores) / math.log(2)

    excesses = []
    for rows in (300, 3000, 30_000):
        fits = []
        for rng in map(np.random.default_rng, range(8)):
            drawn = rng.integers(0, 16, rows)
            learner = Mirror(pool="columns", radius=2, temperature=temperature)
            fits.append(learner.fit(H[drawn], rng.random(rows) < eta[drawn]))
        excesses.append(np.mean([risk(H @ fit.weights_) for fit in fits]) - risk(truth))
        assert 0 < excesses[-1] < min(fit.excess_risk_bound_ for fit in fits)
    assert all(later < earlier / math.sqrt(10) for earlier, later in pairwise(excesses))


def test_one_pass_comes_close_to_the_batch_fit_on_taiwan_default():
    frame, label = read_set("taiwan_default"), BINARY_SETS["taiwan_default"][0]
    train, test = (frame.filter(rows) for rows in folds(frame.height)[0])
    train = train.sample(fraction=1.0, shuffle=True, seed=0)
    online, batch = (
        sr.metrics.auc(test[label], learner.fit(train, label).predict_score(test))
        for learner in (Mirror(), sr.AdditiveClassifier())
    )
    assert online >= batch - 0.015


def test_a_model_of_stumps_exports_like_any_other():
    model, test = Mirror().fit(mixed_frame(), "label").model_, mixed_frame(seed=1)
    np.testing.assert_allclose(test.select(model.to_expr())["score"], model.predict_score(test))


def test_blending_finds_the_one_good_column_of_200():
    (H, y), (test, labels) = predictions(10_000, 200), predictions(10_000, 200, seed=1)
    blend = Mirror(pool="columns").fit(H, y)
    risks = [
        np.log2(1 + np.exp(-labels * s)).mean()
        for s in (blend.predict_score(test).to_numpy(), test[:, 0])
    ]
    assert risks[0] - risks[1] < blend.excess_risk_bound_ < 1 - risks[1]
    assert blend.model_.importances()["feature"][0] == "x0"


def test_blended_probabilities_are_a_weighted_mean(tmp_path):
    H, y = predictions()
    P, labels = (H + 1) / 2, np.where(y > 0, "bad", "good")
    P[::7, 2], H[::7, 2] = np.nan, 0
    blend = Mirror(pool="probabilities", positive="bad", radius=2, cost="logit").fit(P, labels)
    np.testing.assert_allclose(blend.weights_, Mirror(pool="columns", radius=2).fit(H, y).weights_)
    expected = np.nan_to_num(P, nan=0.5) @ blend.weights_ / 2
    np.testing.assert_allclose(blend.predict_proba(P)[:, 0], expected)
    blend.save(tmp_path / "blend.json")
    loaded = sr.load(tmp_path / "blend.json")
    np.testing.assert_allclose(loaded.predict_probability(P), expected)
    with pytest.raises(sr.InputError, match=r"'x0' holds .* must lie in \[0, 1\]"):
        loaded.predict_score(100 * P)


@pytest.mark.parametrize("radius", [None, 3])
def test_a_blend_of_probabilities_prefers_the_true_ones_to_confident_ones(radius):
    rng = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(-rng.normal(-2.5, 1, 20_000)))
    P, y = np.column_stack([chances, chances / 4]), rng.random(len(chances)) < chances
    blend = Mirror(pool="probabilities", radius=radius).fit(P, y)
    assert blend.weights_[0] > 3 * blend.weights_[1]
    risk, best = (4 * np.mean((p - y) ** 2) for p in (blend.predict_proba(P)[:, 1], chances))
    assert risk - best < blend.excess_risk_bound_
    assert blend.history_["online_risk"][-1] == pytest.approx(risk, rel=0.02)


def test_a_pool_of_one():
    H, y = predictions(columns=1)
    blend = Mirror(pool="columns").fit(H, y)
    assert (blend.weights_.tolist(), blend.excess_risk_bound_) == ([1], 0)


def test_warnings():
    H, y = predictions(400)
    with pytest.warns(UserWarning, match="pool='probabilities'"):
        Mirror(pool="columns").fit(np.abs(H), y)
    with pytest.warns(UserWarning, match="taken to predict 'good'"):
        Mirror(pool="columns").fit(H, np.where(y > 0, "bad", "good"))


@pytest.mark.parametrize("rows", [500, 2000, 12_000])
@pytest.mark.parametrize("cost", ["logit", "exp"])
def test_the_mean_probability_is_the_streams_rate(rows, cost):
    book, later = loans(rows), loans(10_000, seed=1)
    whole, stepped = Mirror(cost=cost).fit(book, "label"), Mirror(cost=cost)
    for batch in book.iter_slices(rows // 2):
        stepped.partial_fit(batch, "label")
    assert (whole.radius_ < stepped.radius_) == (rows < 10_000)
    for each in (whole, stepped):
        assert each.predict_proba(later)[:, 1].mean() == pytest.approx(
            book["label"].mean(), abs=0.01
        )


def test_rows_sorted_by_label_are_shuffled_if_they_come_at_once_and_otherwise_refused():
    book, later = loans(6000).sort("label"), loans(10_000, seed=1)
    fitted = Mirror().fit(book, "label")
    assert sr.metrics.auc(later["label"], fitted.predict_score(later)) > 0.73
    with pytest.raises(sr.InputError, match="sorted by label"):
        Mirror().fit(book.lazy(), "label")
    learner = Mirror().partial_fit(book.head(400), "label", [0, 1])
    with pytest.raises(sr.InputError, match="sorted by label"):
        learner.partial_fit(book.tail(400), "label")
    assert learner.history_["rows"][-1] == 400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pool": "trees"}, "pool must be one of"),
        ({"temperature": 1.0}, "temperature must be one of"),
        ({"radius": "auto"}, "radius must be a number"),
        ({"radius": 1000, "cost": "exp"}, "radius must be a number"),
        ({"max_bins": None}, "max_bins"),
        ({"pool": "columns"}, "'kind' is not numeric"),
        ({"pool": "columns", "special": [0]}, "special is for pool='stumps'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(sr.InputError, match=message):
        Mirror(**arguments).fit(mixed_frame(), "label")


def test_a_refused_batch_loses_nothing():
    H, y = predictions()
    with pytest.raises(sr.InputError, match="classes="):
        Mirror().partial_fit(H, np.ones(len(y)))
    learner = Mirror(pool="columns").fit(H, y)
    twin = copy.deepcopy(learner)
    for batch, message in [
        ((H, y + 1), "not one of the classes"),
        ((H, y.astype(str)), "not one of the classes"),
        ((2 * H, y), r"must lie in \[-1, 1\]"),
        ((H[:, 1:], y), "expecting 11 features"),
        ((H, y, [0, 1]), "have changed"),
        ((H, y, None, np.full(len(y), 1e300)), "weights are too large"),
    ]:
        with pytest.raises(sr.InputError, match=message):
            learner.partial_fit(*batch)
    with pytest.raises(sr.InputError, match="have changed"):
        learner.set_params(radius=2).partial_fit(H, y)
    learner.set_params(radius=None)
    assert learner.partial_fit(H, y).model_ == twin.partial_fit(H, y).model_


def test_ctrl_c_leaves_the_learner_as_it_was():
    H, y = predictions(2000, 100)
    learner = Mirror(max_bins=255).fit(H, y)
    before, endless = learner.model_, pl.concat([pl.DataFrame(H, learner.model_.features)] * 1000)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        learner.partial_fit(endless, np.tile(y, 1000))
    assert (learner.model_, learner.history_["rows"][-1]) == (before, 2000)


def expected_failures(_):
    return dict.fromkeys(WEIGHT_CHECKS, "an online fit depends on row order")


@parametrize_with_checks([Mirror()], expected_failed_checks=expected_failures)
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("arguments", [{"radius": 4}, {"radius": 25}, {"temperature": "theory"}])
def test_a_short_stream_gives_the_base_rate(arguments):
    loans = sr.datasets.make_loans(1000)
    found = Mirror(**arguments).fit(loans, "label").predict_proba(loans)[:, 1].mean()
    assert found == pytest.approx(loans["label"].mean(), abs=0.01)
