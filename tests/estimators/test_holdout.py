"""Validation knows which rows are independent: copies, panels, rare events and the user's own."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.books import draw_labels, largest_difference, loans, panel, searches
from tests.support.data import BINARY_SETS, read_set
from tests.support.estimators import mixed

pytestmark = pytest.mark.filterwarnings("error")

LOANS, TEST = loans(5000), loans(30_000, seed=1)
FEW, LATER = LOANS.head(1500), TEST.head(1500)
PANEL = panel(LOANS.head(1500))
ESTIMATORS = [sr.AdditiveClassifier, sr.AdditiveRanker]


def fit(frame, kind=sr.AdditiveClassifier, **roles):
    return kind().fit(frame, "label", **roles)


def auc(fitted, test=TEST):
    return sr.metrics.auc(test["label"], fitted.predict_score(test))


def log_loss(fitted, test=TEST):
    signs = 2.0 * test["label"].to_numpy() - 1
    return np.logaddexp(0, -signs * fitted.predict_score(test).to_numpy()).mean()


@pytest.fixture(scope="module")
def plain():
    return fit(LOANS)


@pytest.mark.parametrize(("times", "shuffle"), [(2, False), (3, False), (2, True)])
def test_repeating_every_row_costs_nothing(plain, times, shuffle):
    repeated = fit(pl.concat([LOANS] * times).sample(fraction=1, shuffle=shuffle, seed=0))
    assert auc(plain) > 0.74
    assert auc(repeated) == pytest.approx(auc(plain), abs=0.005)
    assert log_loss(repeated) == pytest.approx(log_loss(plain), abs=0.002)


def test_repeating_every_row_costs_a_ranker_nothing():
    once, twice = (fit(pl.concat([LOANS] * times), sr.AdditiveRanker) for times in (1, 2))
    assert auc(once) > 0.74
    assert auc(twice) == pytest.approx(auc(once), abs=0.005)


@pytest.mark.parametrize("how", ["bootstrap", "bads ten times"])
def test_resampled_rows_give_the_fit_with_weights(how):
    drawn = np.bincount(np.random.default_rng(0).integers(0, 5000, 5000), minlength=5000)
    counts = drawn if how == "bootstrap" else 1 + 9 * LOANS["label"].to_numpy().astype(int)
    repeated = fit(LOANS[np.repeat(np.arange(5000), counts)])
    assert auc(repeated) > (0.72 if how == "bootstrap" else 0.738)
    assert auc(repeated) == pytest.approx(auc(fit(LOANS, sample_weight=counts)), abs=0.003)


def test_a_card_of_repeated_bads_is_as_good_as_one_of_weighted_bads():
    counts = 1 + 9 * LOANS["label"].to_numpy().astype(int)
    repeated = sr.fit_scorecard(LOANS[np.repeat(np.arange(5000), counts)], "label", bad=1)
    weighted = sr.fit_scorecard(LOANS, "label", bad=1, sample_weight=counts)
    areas = [sr.metrics.auc(TEST["label"], -card.points(TEST)) for card in (repeated, weighted)]
    assert areas[0] > 0.725
    assert areas[0] == pytest.approx(areas[1], abs=0.005)


@pytest.mark.parametrize("seed", range(9))
def test_repeated_rows_match_their_counts_as_weights(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(200, 900))
    noise = {f"n{j}": rng.normal(size=rows).round(j + 1) for j in range(rng.integers(2, 5))}
    frame = mixed(rows, seed).with_columns(**noise)
    counts = rng.integers(0, rng.integers(3, 7), rows)
    kind = [*ESTIMATORS, sr.AdditiveRegressor][seed % 3]
    repeated = kind().fit(frame[rng.permutation(np.repeat(np.arange(rows), counts))], "y")
    weighted = kind().fit(frame, "y", counts)
    assert weighted.predict_score(frame).std() > 0.1
    assert largest_difference(repeated, weighted, frame) < 0.01


@pytest.mark.parametrize("ids", [pl.col("loan"), pl.format("L{}", "loan"), pl.col("loan") / 7])
def test_a_panel_with_its_groups_is_as_good_as_its_loans(ids):
    grouped = fit(PANEL.with_columns(loan=ids), validation_group="loan")
    assert "loan" not in grouped.feature_names_in_
    assert auc(grouped) == pytest.approx(auc(fit(FEW)), abs=0.01)
    assert log_loss(grouped) < 0.265


def test_groups_may_be_a_vector_even_of_a_feature():
    by_name = fit(PANEL, validation_group="loan")
    assert (
        fit(PANEL.drop("loan"), validation_group=PANEL["loan"].to_numpy()).model_ == by_name.model_
    )
    with pytest.warns(UserWarning, match="'loan', since it names the rows"):
        with_id = fit(
            PANEL.cast({"loan": pl.String}).with_columns(loan="L" + pl.col("loan")),
            validation_group=PANEL["loan"],
        )
    assert auc(with_id, TEST.with_columns(loan=pl.lit("new"))) > auc(by_name) - 0.005


@pytest.mark.parametrize("name", ["german_credit", "heloc", "taiwan_default"])
def test_real_sets_get_no_warning_of_near_copies(name):
    label, positive = BINARY_SETS[name]
    frame = read_set(name).head(10_000)
    fitted = sr.AdditiveClassifier(positive=positive).fit(frame, label)
    assert sr.metrics.auc(frame[label] == positive, fitted.predict_score(frame)) > 0.75


def test_faulty_groups_are_named():
    with pytest.raises(sr.InputError, match="validation groups"):
        fit(FEW, validation_group=[1, 2, 3])
    with pytest.raises(sr.InputError, match="validation groups"):
        fit(FEW, validation_group=[None, *range(1499)])
    with pytest.raises(sr.InputError, match="both the label and validation_group"):
        fit(FEW, validation_group="label")
    with pytest.warns(UserWarning, match="only 4 values.*validation="):
        fit(FEW, validation_group=np.arange(1500) % 4)
    with pytest.raises(sr.InputError, match="query has rows in two"):
        fit(searches(400, "together"), sr.AdditiveRanker, qid="qid", validation_group=range(400))


def test_queries_under_five_ids_give_the_plain_fit():
    frame = read_set("mq2008").select("qid", "relevance", *(f"f{j}" for j in range(15, 42, 2)))
    train, test = (frame.filter((pl.col("qid") % 3 == 0) == half) for half in (True, False))
    five = pl.concat(train.with_columns(pl.col("qid") * 5 + k) for k in range(5))
    fits = [sr.AdditiveRanker().fit(rows, "relevance", qid="qid") for rows in (train, five)]
    once, repeated = (each.score(test, "relevance", qid="qid") for each in fits)
    assert repeated == pytest.approx(once, abs=0.005)
    assert fits[1].radius_ == pytest.approx(fits[0].radius_, rel=0.2)


def test_rows_that_match_by_chance_each_count():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (200_000, 3))
    log_odds = np.array([-1, 0.3, 0.2, 0.9])[x] @ [1, -0.5, 0.1] - 1
    fitted = sr.AdditiveClassifier().fit(x, draw_labels(log_odds, rng))
    assert np.abs(fitted.predict_score(x).to_numpy() - log_odds).max() < 0.05


def test_rows_that_match_by_chance_in_dependent_columns_each_count():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (3000, 3))
    one_hot = np.hstack([x == level for level in range(4)])
    y = draw_labels(np.sin((x @ [16, 4, 1]) ** 2) + 0.5 * x[:, 0] - 1.5, rng)
    found, told = (
        sr.AdditiveClassifier().fit(one_hot, y, validation_group=groups)
        for groups in (None, np.arange(3000))
    )
    assert largest_difference(found, told, one_hot) < 0.05


def test_a_rule_on_a_few_discrete_columns_is_learnt():
    x = np.random.default_rng(0).integers(0, 3, (300, 2))
    y = x[:, 0] + x[:, 1] > 2
    fitted = sr.AdditiveClassifier().fit(x, y)
    assert np.abs(fitted.predict_proba(x)[:, 1] - y).max() < 0.2


def rare_events(rows, positives, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 6), dtype=np.float32)
    odds = np.exp(x[:, :3] @ [1.0, 0.7, -0.5])
    chance = odds * positives / odds.sum()
    return x, rng.random(rows) < chance, chance


def test_rare_events_are_fitted_as_well_as_with_fewer_negatives():
    (x, y, _), (test, _, truth) = rare_events(200_000, 130, 0), rare_events(200_000, 130, 1)
    kept = y | (np.arange(len(y)) % 40 == 0)
    whole = sr.AdditiveClassifier().fit(x, y).predict_proba(test)[:, 1]
    thinned = sr.AdditiveClassifier().fit(x[kept], y[kept], np.where(y, 1, 40)[kept])

    def regret(chance):
        return (truth * np.log(truth / chance) + chance - truth).sum() / truth.sum()

    assert regret(whole) < min(0.15, regret(thinned.predict_proba(test)[:, 1]) + 0.01)
    top = whole > np.quantile(whole, 0.99)
    assert whole[top].sum() / truth[top].sum() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("weight", [1e80, 1e-99, 3.0])
@pytest.mark.parametrize("kind", [*ESTIMATORS, sr.AdditiveRegressor])
def test_multiplying_all_weights_changes_nothing(kind, weight):
    frame = mixed(500)
    unweighted, weighted = (kind().fit(frame, "y", each) for each in (None, np.full(500, weight)))
    assert unweighted.predict_score(frame).std() > 0.1
    assert largest_difference(unweighted, weighted, frame) < 1e-3


def test_given_rows_judge_the_fit_in_any_form():
    fitted = fit(FEW, validation=LATER)
    as_pair = fit(FEW, validation=(LATER.drop("label").to_pandas(), LATER["label"].to_numpy()))
    reordered = LATER.select(reversed(LATER.columns)).with_columns(note=pl.lit([1]))
    reordered = reordered.cast({"label": pl.Boolean})
    assert fitted.model_ == as_pair.model_ == fit(FEW, validation=reordered).model_
    assert fitted.model_ == fit(FEW, validation=LATER.lazy()).model_
    assert auc(fitted) > 0.7
    risk = log_loss(fitted, LATER) / np.log(2)
    assert (fitted.path_["validation_risk"] - risk).abs().min() < 1e-3


def test_given_rows_are_never_trained_on():
    flipped = LATER.with_columns(label=1 - pl.col("label"), purpose=pl.lit("only here"))
    fits = [
        sr.AdditiveClassifier(radius=2).fit(FEW, "label", validation=v) for v in (None, flipped)
    ]
    assert fits[0].model_ == fits[1].model_
    tuned = fit(FEW, validation=flipped)
    counts = tuned.model_.table().filter(feature="purpose")
    assert counts["count"].sum() == FEW.height
    assert "only here" not in counts["bin"]
    # Rows that contradict the training rows ask for a flat model.
    assert tuned.radius_ < fit(FEW, validation=LATER).radius_ / 2


def test_given_queries_judge_a_ranker():
    frame = searches(3000, "together")
    train, held = frame.head(2000), frame.tail(1000).sample(fraction=1, shuffle=True, seed=0)
    fitted = fit(train, sr.AdditiveRanker, qid="qid", validation=held)
    triple = held.drop("label", "qid"), held["label"], held["qid"]
    vectors = train.drop("label", "qid"), train["label"], None, train["qid"]
    assert sr.AdditiveRanker().fit(*vectors, validation=triple).model_ == fitted.model_
    folded = fit(train, sr.AdditiveRanker, qid="qid")
    assert fitted.score(held, "label", qid="qid") > folded.score(held, "label", qid="qid") - 0.01
    with pytest.raises(sr.InputError, match=r"\(X, y, qid\)"):
        sr.AdditiveRanker().fit(*vectors, validation=triple[:2])
    with pytest.raises(sr.InputError, match=r"validation rows.*different labels"):
        fit(train, sr.AdditiveRanker, qid="qid", validation=held.with_columns(label=1))


def test_given_rows_of_arrays_go_by_position():
    frames = [mixed(400, seed).drop("colour") for seed in (0, 1)]
    arrays = [(each.drop("y").to_numpy(), each["y"].to_numpy()) for each in frames]
    of_arrays = sr.AdditiveClassifier().fit(*arrays[0], validation=arrays[1])
    of_frames = sr.AdditiveClassifier().fit(frames[0], "y", validation=frames[1])
    assert of_arrays.path_["validation_risk"].to_list() == pytest.approx(
        of_frames.path_["validation_risk"].to_list(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        (LATER.drop("age"), "validation rows.*'age'"),
        (LATER.drop("label"), "validation rows.*'label'"),
        (LATER.with_columns(label=2), "validation rows have the label 2"),
        (LATER.with_columns(label=pl.lit("bad")), "validation rows have the label 'bad'"),
        (LATER.with_columns(label=None), "validation rows.*label"),
        (LATER.with_columns(age=pl.lit("old")), "validation rows.*'age'"),
        (LATER.with_columns(purpose=3), "validation rows.*'purpose'"),
        (LATER.clear(), "validation rows.*no rows"),
        ((LATER, [0, 1]), "validation rows.*labels"),
        ((LATER, "label", "age"), r"must be a table, \(X, y\)"),
        ([(LATER, LATER["label"])], r"must be a table, \(X, y\)"),
        (0.2, "validation"),
    ],
)
def test_faulty_validation_rows_are_named(validation, message):
    with pytest.raises(sr.InputError, match=message):
        fit(FEW, validation=validation)
