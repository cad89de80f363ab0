"""Tables of several features: which are found, what they hold, and that they are optimal."""

import pickle

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import stumprank as sr
from tests.support.books import draw_labels, tangled
from tests.support.convex import stump_matrix
from tests.support.workloads import INTERACTING_PAIRS, credit_like, interacting

# Lines of probes run beyond the training rows on purpose.
pytestmark = pytest.mark.filterwarnings("error", "ignore:column .* these rows")

BOOK, TEST = (tangled(4000, seed)[0].drop("customer", "shop", "prior") for seed in (0, 1))
TRUE_PAIRS = [("a", "b"), ("c", "kind")]
WAYS = {"increasing": 1, "decreasing": -1}


def fit(frame=BOOK, interactions="auto", **arguments):
    arguments = {"interactions": interactions, "special": {"a": [-9]}} | arguments
    return sr.AdditiveClassifier(**arguments).fit(frame, "label")


def found(x, y):
    return sorted(sr.AdditiveClassifier(interactions="auto").fit(x, y).model_.interactions)


def auc(scores):
    return sr.metrics.auc(TEST["label"], scores)


def assert_scores_as_solved(fitted, frame=BOOK):
    """Moving margins and joining bins must change no training row's score."""
    margins = (2 * frame["label"] - 1) * fitted.predict_score(frame)
    risk = np.logaddexp(0, -margins.to_numpy()).mean() / np.log(2)
    assert risk == pytest.approx(fitted.history_["risk"][-1], abs=1e-9)


def steps_along(score, name):
    """The score's jumps in one column, with the others at many values, odd ones included."""
    others = pl.concat([TEST.head(150), TEST.head(10).with_columns(kind=pl.lit("new"))])
    others = pl.concat(
        [others, others.head(10).with_columns(b=None, c=None)], how="vertical_relaxed"
    )
    line = pl.DataFrame({name: np.linspace(-4, 4, 161)})
    scores = score(others.drop(name).join(line, how="cross", maintain_order="left_right"))
    return np.diff(scores.to_numpy().reshape(others.height, -1))


@pytest.fixture(scope="module")
def fitted():
    return fit()


def test_the_true_pairs_are_found_and_pay(fitted):
    assert sorted(fitted.model_.interactions) == TRUE_PAIRS
    assert auc(fitted.predict_score(TEST)) > auc(fit(interactions=None).predict_score(TEST)) + 0.08
    assert_scores_as_solved(fitted)


@pytest.mark.parametrize("features", [4, 300])
def test_a_pair_with_no_main_effect_is_found(features):
    rng = np.random.default_rng(features)
    x = rng.integers(0, 10, (3000, features))
    y = draw_labels(np.where((x[:, 1] < 5) == (x[:, -1] < 5), 0.8, -0.8) + 0.2 * (x[:, 0] - 4), rng)
    assert found(x, y) == [("x1", f"x{features - 1}")]


def test_four_pairs_are_found_among_noise():
    assert found(*interacting(40_000, 14)) == sorted(
        (f"x{a}", f"x{b}") for a, b in INTERACTING_PAIRS
    )


@pytest.mark.parametrize("seed", range(2))
def test_an_additive_truth_and_a_random_label_get_no_pair(seed):
    x, y = credit_like(4000, 12, seed)
    assert found(x, y) == found(x, np.random.default_rng(seed).permutation(y)) == []


def test_a_feature_that_is_constant_in_a_query_may_change_what_matters():
    rng = np.random.default_rng(0)
    qid, (fresh, match) = np.arange(4000) // 10, rng.normal(size=(2, 4000))
    is_news = qid % 2 == 0
    label = np.digitize(np.where(is_news, fresh, -fresh) + match + rng.normal(size=4000), [0, 2])
    frame = pl.DataFrame({"qid": qid, "news": is_news, "fresh": fresh, "match": match, "y": label})
    rankers = [sr.AdditiveRanker(interactions=each) for each in (None, "auto")]
    plain, paired = (
        each.fit(frame.head(2000), "y", qid="qid").score(frame.tail(2000), "y", qid="qid")
        for each in rankers
    )
    assert rankers[1].model_.interactions[0] == ("news", "fresh")
    assert paired > plain + 0.05


def test_a_number_is_the_most_and_a_list_is_exact():
    assert fit(interactions=1).model_.interactions[0] in TRUE_PAIRS
    assert len(fit(interactions=1).model_.interactions) == 1
    assert (
        fit(interactions=0).model_ == fit(interactions=[]).model_ == fit(interactions=None).model_
    )
    given = [("kind", "b"), ("b", "a"), ("a", "c")]
    fitted = fit(interactions=given)
    assert list(fitted.model_.interactions) == given
    assert_scores_as_solved(fitted)


def test_a_table_of_three_features():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (2000, 3))
    log_odds = 3.0 * (x.sum(axis=1) % 2) - 1.5
    fitted = sr.AdditiveClassifier(interactions=[(0, 1, 2)]).fit(x, draw_labels(log_odds, rng))
    assert list(fitted.model_.interactions) == [("x0", "x1", "x2")]
    assert fitted.predict_score(x).to_numpy() == pytest.approx(log_odds, abs=0.3)


@pytest.mark.parametrize("rows", [3, 12, 60])
@pytest.mark.parametrize("interactions", ["auto", [("b", "c")]])
def test_a_few_rows_are_enough_to_ask(rows, interactions):
    frame = BOOK.head(rows).with_columns(label=pl.int_range(rows) % 2)
    fitted = fit(frame, interactions)
    assert list(fitted.model_.interactions) == ([] if interactions == "auto" else interactions)
    assert_scores_as_solved(fitted, frame)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"interactions": "all"}, "list of tuples"),
        ({"interactions": True}, "list of tuples"),
        ({"interactions": 2.5}, "list of tuples"),
        ({"interactions": -1}, "interactions"),
        ({"interactions": ("a", "b")}, "list of tuples"),
        ({"interactions": [("a",)]}, "two or three"),
        ({"interactions": [("a", "a")]}, "two or three"),
        ({"interactions": [("a", "b", "c", "kind")]}, "two or three"),
        ({"interactions": [("a", "b"), ("b", "a")]}, "twice"),
        ({"interactions": [("a", "label")]}, "'label', which is not a feature"),
        ({"interactions": [("a", "same")]}, "'same', whose rows all fall in one bin"),
        ({"interactions": [("a", "b")], "edges": {"b": []}}, "'b', whose rows all fall in one bin"),
        ({"cost": "hinge"}, "hinge"),
        ({"fit_intercept": False}, "fit_intercept"),
    ],
)
def test_faulty_arguments_are_named(arguments, message):
    with pytest.raises(sr.InputError, match=message):
        fit(BOOK.head(500).with_columns(same=1), **arguments)


@pytest.mark.parametrize("limit", [{"max_features": 3}, {"min_bin_share": 0.6}])
def test_a_listed_table_that_limits_leave_out_gets_a_warning(limit):
    with pytest.warns(UserWarning, match=r"interaction \(.*\) is left out"):
        assert len(fit(BOOK.head(500), TRUE_PAIRS, **limit).model_.interactions) < 2


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_of_a_random_label_are_no_evidence_of_a_pair(grouped):
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(800, 5)), (4, 1)), np.tile(rng.random(800) < 0.3, 4)
    x += grouped * rng.normal(0, 0.01, x.shape)
    groups = np.arange(3200) % 800 if grouped else None
    fitted = sr.AdditiveClassifier(interactions="auto").fit(x, y, validation_group=groups)
    assert not fitted.model_.interactions
    assert fitted.predict_score(x).std() < 0.15


def test_grids_are_pure_and_banded(fitted):
    for term in fitted.model_._body.interactions:
        scores, weights = np.reshape([term.table.scores, term.table.weights], (2, *term.shape))
        assert weights.sum() == BOOK.height
        assert max(term.shape) <= 27
        for axis in (0, 1):
            assert (scores * weights).sum(axis) == pytest.approx(0, abs=1e-6)


def test_a_sharp_pair_needs_few_bands():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 30, (20_000, 2))
    y = draw_labels(np.where((x[:, 0] < 10) == (x[:, 1] < 20), 2, -2), rng)
    model = sr.AdditiveClassifier(interactions=1).fit(x, y).model_
    first, second = model._body.interactions[0].axes
    assert (10 in first.edges, 20 in second.edges) == (True, True)
    assert max(first.intervals, second.intervals) <= 15


def test_nulls_and_special_codes_have_their_own_rows(fitted):
    grid = fitted.model_.interaction_table("a", "b")
    slopes = {row[0]: row[-2] - row[1] for row in grid.rows()}
    assert slopes["(missing)"] > 1
    assert slopes["-9"] < -1


@pytest.mark.parametrize(
    "monotone",
    [
        {"a": "increasing"},
        {"a": "increasing", "b": "increasing"},
        {"a": "decreasing", "b": "increasing", "c": "decreasing"},
        "auto",
    ],
)
@pytest.mark.parametrize("interactions", ["auto", [*TRUE_PAIRS, ("a", "c"), ("a", "b", "c")]])
def test_the_whole_score_is_monotone(monotone, interactions):
    fitted = fit(BOOK.head(2000), interactions, monotone=monotone)
    assert fitted.model_.interactions
    assert_scores_as_solved(fitted, BOOK.head(2000))
    for name in "abc" if monotone == "auto" else monotone:
        steps = steps_along(fitted.predict_score, name)
        way = np.sign(steps.sum()) if monotone == "auto" else WAYS[monotone[name]]
        assert (way * steps).min() > -1e-12


def test_limits_hold_with_grids():
    fitted = fit(max_features=2, max_levels=4, min_bin_share=0.05)
    model = fitted.model_
    assert [tuple(model.features)] == list(model.interactions)
    assert_scores_as_solved(fitted)
    for term in model._spec.terms:
        assert all((axis.intervals or len(axis.levels)) <= 4 for axis in term.axes)


def test_given_edges_and_groups_stay_under_a_grid():
    edges, groups = {"b": [-1, 0, 1, 50]}, {"kind": [["v", "w"], ["y", "z"]]}
    fitted = fit(interactions=3, edges=edges, groups=groups)
    assert sorted(fitted.model_.interactions) == TRUE_PAIRS
    assert list(fitted.model_.edges["b"]) == edges["b"]
    assert_scores_as_solved(fitted)


def test_a_card_with_grids_is_better_and_keeps_its_directions():
    arguments = {"bad": 1, "special": {"a": [-9]}, "monotone": {"a": "increasing"}}
    plain, card = (sr.fit_scorecard(BOOK, "label", interactions=n, **arguments) for n in (0, 3))
    assert sorted(card.interactions) == TRUE_PAIRS
    assert auc(-card.points(TEST)) > auc(-plain.points(TEST)) + 0.05
    assert steps_along(card.points, "a").max() == 0
    assert max(card.interaction_table("c", "kind").shape) <= 9


@pytest.mark.parametrize("interactions", ["auto", [("x1", "x3")]])
def test_a_card_keeps_features_that_matter_only_together(interactions):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, (3000, 5))
    y = draw_labels(np.where((x[:, 1] < 5) == (x[:, 3] < 5), 1, -1) + 0.2 * (x[:, 0] - 4), rng)
    card = sr.fit_scorecard(x, y, bad=1, interactions=interactions)
    assert list(card.interactions) == [("x1", "x3")]
    assert set(card.dropped) == {"x2", "x4"}
    assert sr.metrics.auc(y, -card.points(x)) > 0.76


def test_threads_clones_and_pickles_change_no_bit(fitted):
    for n_jobs in (1, 2):
        again = clone(fitted).set_params(n_jobs=n_jobs).fit(BOOK, "label")
        assert again.model_ == fitted.model_
    assert pickle.loads(pickle.dumps(fitted)).predict_score(TEST).equals(fitted.predict_score(TEST))


def test_the_scorer_agrees_with_each_terms_own_lookup(fitted):
    model = fitted.model_
    for rows in (model.test_cases().drop("score"), TEST):
        looked_up = model.contributions(rows).sum_horizontal().to_numpy()
        assert model.predict_score(rows).to_numpy() == pytest.approx(looked_up, abs=1e-12)
        assert model.predict_score(rows[7]).item() == model.predict_score(rows)[7]


@pytest.mark.parametrize("radius", [0.4, 30])
def test_the_optimum_with_a_grid_is_that_of_a_convex_solver(radius):
    """The prior's variance is a multiplier, so the fit has the least risk at its own prior norm."""
    rng = np.random.default_rng(0)
    row, column, x = (rng.choice(n, 400, p=rng.dirichlet([9] * n)) for n in (4, 3, 6))
    cells = np.array([[2, -2, 0], [-2, 0, 2], [0, 2, -2], [2, 1, 2.5]])
    y = draw_labels(cells[row, column] + 0.3 * x - 1, rng)
    names = np.array(list("pqrs"))
    frame = pl.DataFrame({"row": names[row], "column": names[column], "x": x})
    fitted = sr.AdditiveClassifier(radius=radius, interactions=[("row", "column")]).fit(frame, y)
    assert fitted.model_._body.interactions[0].shape == (6, 5)

    # On labels, a grid is independent values from which each axis's weighted mean is taken.
    left, right = (np.eye(at.max() + 1) - np.bincount(at) / 400 for at in (row, column))
    every = pl.DataFrame({"row": names.repeat(3), "column": np.tile(names[:3], 4), "x": 0})
    grid = left @ fitted.predict_score(every).to_numpy().reshape(4, 3) @ right.T
    norm = np.linalg.norm(np.linalg.pinv(left, 1e-9) @ grid @ np.linalg.pinv(right, 1e-9).T)

    stumps = stump_matrix(frame)[0]
    w, values = cp.Variable(stumps.shape[1]), cp.Variable(12)
    scores = stumps @ w + np.kron(left, right)[3 * row + column] @ values + cp.Variable()
    risk = cp.mean(cp.logistic(cp.multiply(1 - 2.0 * y, scores))) / np.log(2)
    constraints = [cp.norm1(w) <= radius, cp.norm2(values) <= norm]
    least = cp.Problem(cp.Minimize(risk), constraints).solve(solver=cp.CLARABEL)
    ours = np.logaddexp(0, (1 - 2.0 * y) * fitted.predict_score(frame).to_numpy()).mean() / np.log(
        2
    )
    assert -1e-7 < ours - least < fitted.duality_gap_ + 1e-7 < 2e-6
