"""Rules of two and three conditions: which are found, what they obey, and that they are optimal."""

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.books import draw_labels
from tests.support.convex import stump_matrix
from tests.support.workloads import credit_like

pytestmark = pytest.mark.filterwarnings("error", "ignore:column .* these rows")


def rules_of(fitted):
    rules = [term for term in getattr(fitted, "model_", fitted)._spec.terms if term.is_rule]
    return sorted(rules, key=lambda term: -term.table.importance())


def planted(rows, features=8, seed=0):
    """A box, less the main effects that it would have, beside one plain slope."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 10, (rows, features))
    halves = np.array([x[:, 1] < 5, x[:, 3] >= 5, x[:, -1] < 5])
    truth = 3 * (halves.all(axis=0) - halves.sum(axis=0) / 4 + 0.25) + 0.2 * (x[:, 0] - 4.5)
    return x, truth, rng


def bumpy(rows, seed):
    """Many small boxes, with gaps and labels: work for weak rules."""
    rng, own = np.random.default_rng(0), np.random.default_rng(seed + 1)
    x, truth = own.random((rows, 5)), np.zeros(rows)
    for _ in range(25):
        axes, cuts = rng.choice(5, 3, replace=False), rng.uniform(0.3, 0.7, 3)
        truth += rng.normal(0, 2) * ((x[:, axes] < cuts) == rng.integers(0, 2, 3)).all(axis=1)
    frame = pl.DataFrame(x, list("abcde")).with_columns(
        e=(pl.col("e") * 6).cast(pl.Int8).cast(pl.String),
        d=pl.when(pl.col("d") > 0.1).then("d"),
    )
    return frame, draw_labels(truth - truth.mean(), own)


BUMPY, LATER = bumpy(4000, 0), bumpy(4000, 1)


@pytest.fixture(scope="module")
def fitted():
    return sr.AdditiveClassifier(interactions="auto").fit(*BUMPY)


@pytest.mark.parametrize("features", [8, 60])
def test_a_planted_box_with_no_main_effects_is_a_rule_and_no_grid(features):
    x, truth, rng = planted(8000, features)
    model = sr.AdditiveClassifier(interactions="auto").fit(x, draw_labels(truth, rng)).model_
    assert rules_of(model)[0].sentence == f"x1 < 5 and x3 >= 5 and x{features - 1} < 5"
    assert rules_of(model)[0].table.scores[0] == pytest.approx(3, rel=0.2)
    assert "cell" not in model.table()["kind"]
    assert len(rules_of(model)) < 10


def test_the_regressor_the_ranker_and_the_card_find_it_too():
    x, truth, rng = planted(6000)
    noisy, qid = truth + rng.normal(size=6000), np.arange(6000) // 20
    for fitted in (
        sr.AdditiveRegressor(interactions="auto").fit(x, noisy),
        sr.AdditiveRanker(interactions="auto").fit(x, np.digitize(noisy, [0, 1.5]), qid=qid),
        sr.fit_scorecard(x, rng.logistic(size=6000) < truth, bad=True, interactions="auto"),
    ):
        assert rules_of(fitted)[0].sentence == "x1 < 5 and x3 >= 5 and x7 < 5"


@pytest.mark.parametrize("seed", range(10))
def test_an_additive_truth_gets_no_rule(seed):
    x, y = credit_like(3000, 12, seed)
    assert not rules_of(sr.AdditiveClassifier(interactions="auto").fit(x, y))


def test_a_number_of_tables_gets_no_rule():
    x, truth, rng = planted(3000)
    assert not rules_of(sr.AdditiveClassifier(interactions=5).fit(x, draw_labels(truth, rng)))


def test_weak_rules_beat_every_pair(fitted):
    pairs = sr.AdditiveClassifier(interactions=10).fit(*BUMPY)
    own, theirs = (sr.metrics.auc(LATER[1], m.predict_score(LATER[0])) for m in (fitted, pairs))
    assert own > theirs + 0.01
    margins = (2 * BUMPY[1] - 1) * fitted.predict_score(BUMPY[0]).to_numpy()
    risk = np.logaddexp(0, -margins).mean() / np.log(2)
    assert risk == pytest.approx(fitted.history_["risk"][-1], abs=1e-7)


def test_each_rule_counts_its_rows_and_tells_of_no_few(fitted):
    frame, y = BUMPY
    names = [feature.name for feature in fitted.model_._spec.features]
    columns = dict(zip(names, fitted.model_._spec.read(frame), strict=True))
    for rule in rules_of(fitted):
        inside = rule.locate(columns, 1) == 0
        assert 5 <= rule.table.counts[0] == inside.sum() < frame.height
        assert rule.table.positives[0] == y[inside].sum()
        assert 2 <= len(rule.axes) <= 3


def test_a_gap_that_training_never_saw_scores_as_a_usual_value(fitted):
    frame = LATER[0]
    blank = fitted.predict_score(frame.with_columns(a=pl.lit(None, pl.Float64)))
    usual = fitted.predict_score(frame.with_columns(a=0.5))
    assert (blank - usual).std() < 0.25 * usual.std()


@pytest.mark.parametrize("monotone", ["auto", {"a": "increasing", "b": "decreasing", "c": "peak"}])
def test_rules_keep_the_score_in_shape(monotone):
    fitted = sr.AdditiveClassifier(interactions="auto", monotone=monotone).fit(*BUMPY)
    assert rules_of(fitted)
    for name in "ab":
        line = pl.DataFrame({name: np.linspace(0, 1, 101)})
        rows = LATER[0].head(200).drop(name).join(line, how="cross", maintain_order="left_right")
        steps = np.diff(fitted.predict_score(rows).to_numpy().reshape(200, -1))
        way = np.sign(steps.sum()) if monotone == "auto" else {"a": 1, "b": -1}[name]
        assert (way * steps).min() > -1e-9


def test_limits_leave_a_few_rules_that_obey_them():
    limits = {"max_features": 4, "min_bin_share": 0.05}
    fitted = sr.AdditiveClassifier(interactions="auto", **limits).fit(*BUMPY)
    assert len(fitted.model_.features) <= 4
    assert 0 < len(rules_of(fitted)) < 40
    assert all(rule.table.counts[0] >= 200 for rule in rules_of(fitted))


def test_threads_and_the_disk_change_no_bit(fitted):
    for arguments in ({"n_jobs": 1}, {"n_jobs": 2}, {"memory_limit": 0}):
        again = sr.AdditiveClassifier(interactions="auto", **arguments).fit(*BUMPY)
        assert again.model_ == fitted.model_


def test_rules_share_the_ball_and_the_optimum_is_that_of_a_convex_solver():
    """A prior is a multiplier, so the fit has the least risk among rules no larger than its own."""
    x, truth, rng = planted(1500, 5)
    x, y, radius = x[:, [1, 3, 4]] // 5, draw_labels(2 * truth, rng), 3.5
    fitted = sr.AdditiveClassifier(radius=radius, interactions="auto").fit(x, y)
    spec, frame = fitted.model_._spec, pl.DataFrame(x, ["x0", "x1", "x2"], orient="row")
    assert len(rules_of(fitted)) == len(spec.terms) - 3 > 0
    columns = {column.name: column for column in spec.read(frame)}
    boxes = np.transpose([rule.locate(columns, 1) == 0 for rule in rules_of(fitted)])
    values = np.array([rule.table.scores[0] for rule in rules_of(fitted)])

    stumps = stump_matrix(frame)[0]
    w, v = cp.Variable(stumps.shape[1]), cp.Variable(len(values))
    scores = stumps @ w + boxes @ v + cp.Variable()
    risk = cp.mean(cp.logistic(cp.multiply(1 - 2.0 * y, scores))) / np.log(2)
    constraints = [cp.norm1(w) + cp.norm1(v) / 2 <= radius, cp.abs(v) <= np.abs(values)]
    least = cp.Problem(cp.Minimize(risk), constraints).solve(solver=cp.CLARABEL)
    ours = np.logaddexp(0, (1 - 2.0 * y) * fitted.predict_score(x).to_numpy()).mean() / np.log(2)
    assert -1e-7 < ours - least < fitted.duality_gap_ + 1e-7 < 1e-5
