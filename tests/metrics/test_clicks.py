"""Retrieval measures on a click log."""

from itertools import permutations, product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score

import stumprank as sr
from stumprank import metrics

MEASURES = ["ndcg@3", "precision@3", "recall@3"]


def simulated(rng, queries=60, visits=10, shown=5):
    """The live ranker shows `old` in order; `new` knows more about what people want."""
    appeal = rng.beta(0.5, 1, (queries, 1, shown)) * rng.random((queries, 1, 1))
    columns = {
        "query": np.arange(queries)[:, None, None],
        "visit": np.arange(queries * visits).reshape(queries, visits, 1),
        "appeal": appeal,
        "old": -np.arange(shown),
        "new": appeal + rng.normal(0, 0.3, appeal.shape),
        "seen": 1 / np.arange(1, shown + 1),
    }
    shape = (queries, visits, shown)
    log = pl.DataFrame({k: np.broadcast_to(v, shape).ravel() for k, v in columns.items()})
    return log.with_columns(click=log["appeal"] * log["seen"] > rng.random(log.height))


def dcg(gains, scores, k):
    """The mean over every order that the scores allow."""
    orders = [o for o in permutations(range(len(gains))) if (np.diff(scores[[*o]]) <= 0).all()]
    return np.mean([sum(gains[i] / np.log2(r + 2) for r, i in enumerate(o[:k])) for o in orders])


@pytest.mark.parametrize("seed", range(5))
def test_ndcg_is_the_weighted_dcg_of_all_visits_over_their_best(seed):
    rng, k = np.random.default_rng(seed), 1 + seed
    visit = rng.permutation(np.repeat(np.arange(8), rng.integers(1, 6, 8)))
    grades, scores = rng.integers(0, 3, (2, len(visit)))
    seen, weights = rng.uniform(0.01, 1, len(visit)), rng.random(8)
    gains = (2.0**grades - 1) / np.maximum(seen, 0.2)
    found, best = (
        weights @ [dcg(gains[visit == v], by[visit == v], k) for v in range(8)]
        for by in (scores, gains)
    )
    settings = {"propensity": seen, "min_propensity": 0.2, "weight": weights[visit]}
    assert metrics.ndcg(grades, scores, visit, k=k, **settings) == pytest.approx(found / best)


def test_over_every_way_of_looking_precision_and_recall_are_those_of_the_judgments():
    relevant, scores = np.array([1, 0, 1, 1]), np.array([2, 2, 3, 1])
    seen = np.array([0.9, 0.5, 0.25, 0.1])
    looks = np.array(list(product([0, 1], repeat=4)))
    chances = np.where(looks, seen, 1 - seen).prod(axis=1)
    log = ((looks * relevant).ravel(), np.tile(scores, 16), np.repeat(np.arange(16), 4))
    settings = {"k": 2, "propensity": np.tile(seen, 16), "weight": np.repeat(chances, 4)}
    for measure in (metrics.precision, metrics.recall):
        assert measure(*log, **settings) == pytest.approx(measure(relevant, scores, [0] * 4, k=2))


def test_weighted_clicks_prefer_the_better_ranker_and_raw_clicks_the_live_one():
    log = simulated(np.random.default_rng(0), queries=400)
    both = (log["click"], log["new"], log["old"], log["visit"], "ndcg@3")
    assert metrics.compare_queries(*both).high < 0
    settings = {"propensity": log["seen"], "validation_group": log["query"]}
    assert metrics.compare_queries(*both, **settings).low > 0


def test_intervals_cover_the_truth_only_when_repeated_visits_are_joined():
    rng = np.random.default_rng(1)
    world = simulated(rng, queries=50_000, visits=1)
    is_top = pl.col("new").rank(descending=True).over("visit") <= 3
    top = world.filter(is_top)["appeal"]
    truth = np.array([top.mean(), top.sum() / world["appeal"].sum()])
    covered = {"query": 0, False: 0}
    for log in (simulated(rng, visits=40) for _ in range(150)):
        for group in covered:
            settings = {"propensity": "seen", "validation_group": group, "measures": MEASURES[1:]}
            found = metrics.summary(log, "click", "new", qid="visit", **settings)
            covered[group] += ((found["low"] < truth) & (found["high"] > truth)).to_numpy() / 150
    assert ((covered["query"] > 0.89) & (covered["query"] < 0.99)).all()
    assert (covered[False] < 0.8).all()


def test_a_test_over_groups_is_students_on_the_groups_means():
    log = simulated(np.random.default_rng(2)).sample(fraction=1, shuffle=True, seed=0)
    visit, seen = log["visit"], log["seen"]
    new, old = (
        metrics.per_query(log["click"], log[by], visit, "precision@3", propensity=seen)
        .group_by(pl.col("qid") // 10, maintain_order=True)
        .mean()["precision@3"]
        for by in ("new", "old")
    )
    settings = {"propensity": seen, "validation_group": log["query"].cast(pl.String)}
    found = metrics.compare_queries(
        log["click"], log["new"], log["old"], visit, "precision@3", **settings
    )
    assert (found.z, found.p_value) == pytest.approx(tuple(stats.ttest_rel(new, old)))


def compared(log, a="new", b="old", **settings):
    scores = log["click"], log[a], log[b], log["visit"]
    return metrics.compare_queries(*scores, "ndcg@3", propensity=log["seen"], **settings)


@pytest.mark.parametrize("sign", ["both scores", "one score", "coarse scores", "ids", "most rows"])
def test_visits_that_repeat_a_query_are_recognised(sign):
    rng = np.random.default_rng(4)
    log = simulated(rng, shown=12).with_columns(doc=pl.col("query") * 20 - pl.col("old"))
    # A few queries have most of the visits.
    log = log.filter(pl.col("visit") % 10 < 2 + 30 // (1 + pl.col("query")))
    noise = pl.Series(rng.normal(size=log.height))
    log = {
        "both scores": log,
        "one score": log.with_columns(old=noise),
        "coarse scores": log.with_columns((pl.col("new") * 20).round() // 2),
        "ids": log.with_columns(old=noise, new=log["new"] + noise / 100),
        "most rows": log.filter(pl.col("old") != -(pl.col("visit") % 12)),
    }[sign].sample(fraction=1, shuffle=True, seed=0)
    found = compared(log, docid=log["doc"] if sign == "ids" else None)
    assert found == pytest.approx(compared(log, validation_group=log["query"]))
    assert found.stderr != pytest.approx(compared(log, validation_group=False).stderr)


def test_one_popular_query_among_many_rare_ones_is_one_source():
    log = simulated(np.random.default_rng(7), queries=300, visits=100, shown=8)
    head = log.group_by("query").agg(pl.col("appeal").sum()).sort("appeal")["query"][-1]
    log = log.filter((pl.col("query") == head) | (pl.col("visit") % 100 == 0))
    assert compared(log) == pytest.approx(compared(log, validation_group=log["query"]))


def test_queries_that_only_look_alike_stay_apart():
    judged = sr.datasets.make_search(20_000, query_size=40)
    judged = judged.filter(pl.int_range(pl.len()).over("qid") < 3 + pl.col("qid") % 38)
    scores = [
        pl.col("bm25").rank("ordinal").over("qid"),
        pl.col("title_match"),
        pl.col("bm25").round(),
        pl.col("bm25") * (pl.col("spam_score") > 0.3),
        pl.col("age_days"),
    ]
    for a, b in zip(scores, scores[1:] + scores[:1], strict=True):
        both = (*judged.select("label", a=a, b=b), judged["qid"], "ndcg@10")
        apart = metrics.compare_queries(*both, validation_group=False)
        assert metrics.compare_queries(*both) == apart


def test_a_count_is_that_many_independent_queries():
    log = simulated(np.random.default_rng(5), visits=1).with_columns(n=1 + pl.col("visit") % 3)
    copies = log.with_columns(copy=pl.int_ranges("n")).explode("copy")
    copies = copies.with_columns(visit=pl.col("visit") * 3 + pl.col("copy"))
    assert compared(log, counts=log["n"]) == pytest.approx(compared(copies, validation_group=False))


@pytest.mark.parametrize("convention", ["default", "trec_eval", "lightgbm", "sklearn"])
def test_label_gain_is_scikit_learns_ndcg_of_the_gains(convention):
    rng, gains = np.random.default_rng(6), np.array([0, 0.25, 30, 7])
    grades, scores = rng.integers(0, 4, (20, 15)), rng.normal(size=(20, 15))
    rows = grades.ravel(), scores.ravel(), np.arange(300) // 15
    found = metrics.per_query(*rows, ["ndcg@5", "map"], label_gain=gains, convention=convention)
    assert found["ndcg@5"].mean() == pytest.approx(ndcg_score(gains[grades], scores, k=5))
    assert found["map"].mean() == pytest.approx(metrics.mean_average_precision(*rows))


def test_label_gain_weighs_clicks():
    log = ([2, 1, 0], [1, 2, 3], [0] * 3)
    found = metrics.ndcg(*log, label_gain=[0, 1, 10], propensity=[1, 0.5, 1])
    assert found == pytest.approx((2 / np.log2(3) + 10 / 2) / (10 + 2 / np.log2(3)))


def test_a_summary_is_the_mean_of_the_visits_parts():
    log = simulated(np.random.default_rng(3))
    found = metrics.summary(log, "click", "new", qid="visit", propensity="seen")
    names = found["metric"].to_list()
    parts = metrics.per_query(log["click"], log["new"], log["visit"], names, propensity=log["seen"])
    assert found["value"].to_list() == pytest.approx(parts.drop("qid").mean().row(0))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"propensity": [1, 2, 1, 2]}, "at most 1, but row 1 has 2"),
        ({"propensity": [1, 0, 1, 1]}, "above 0"),
        ({"propensity": [1, None, 1, 1]}, "propensities"),
        ({"min_propensity": 0}, "min_propensity"),
        ({"measure": "map"}, "cannot correct 'map'"),
        ({"convention": "lightgbm"}, "has no propensities"),
        ({"validation_group": [1, 1, 1, 2]}, "varies within query 'b'"),
        ({"validation_group": [1, 1, 1, 1]}, "two validation groups"),
        ({"counts": [1, 2, 1, 1]}, "counts vary within query 'a'"),
        ({"label_gain": [1, 2]}, "must start with 0"),
        ({"label_gain": [0, 1], "y": [0, 2, 0, 1]}, "from 0 to 1, but a label is 2"),
        ({"label_gain": {0: 0, 1: 5}}, "label_gain must list"),
        ({"label_gain": [0, -1]}, "each label_gain"),
        ({"y": [0, 0, 0, 0]}, "has a click"),
        ({"y": [0, 5000, 0, 0]}, "clicks or small grades"),
    ],
)
def test_faults_in_a_log_are_named(changes, cause):
    log = {"y": [1, 0, 0, 1], "a": [1, 2, 3, 4], "b": [4, 3, 2, 1], "qid": list("aabb")}
    with pytest.raises(sr.InputError, match=cause):
        metrics.compare_queries(**log | {"measure": "ndcg", "propensity": [1, 0.5] * 2} | changes)


def shuffled_and_summed(rng):
    """Documents move between visits, and one query has more visits than the rest."""
    log = simulated(rng, queries=20, visits=30).filter(
        (pl.col("query") == 0) | (pl.col("visit") % 3 == 0)
    )
    log = log.with_columns(document="old")
    log = log.with_columns(draw=rng.random(log.height))
    log = log.with_columns(seen=1 / pl.col("draw").rank().over("visit"))
    log = log.with_columns(click=log["appeal"] * log["seen"] > rng.random(log.height))
    cells = log.group_by("query", "document", "seen", "new", "old", maintain_order=True)
    return log, cells.agg(pl.sum("click"), shown=pl.len()).sample(fraction=1, shuffle=True, seed=0)


SUMMED = {"qid": "query", "propensity": "seen", "impressions": "shown", "docid": "document"}


def test_a_summed_log_has_the_measures_of_its_visits():
    log, cells = shuffled_and_summed(np.random.default_rng(0))
    by_visit = {"qid": "visit", "propensity": "seen", "validation_group": "query"}
    wanted = metrics.summary(log, "click", "new", measures=MEASURES[1:], **by_visit)
    found = metrics.summary(cells, "click", "new", measures=MEASURES[1:], **SUMMED)
    for column in ("value", "stderr", "low"):
        assert found[column].to_list() == pytest.approx(wanted[column].to_list())


def test_the_ndcg_of_a_summed_log_is_that_of_its_rates():
    _, cells = shuffled_and_summed(np.random.default_rng(1))
    totals = cells.group_by("query", "document", "new").agg(
        gain=(pl.col("click") / pl.col("seen")).sum()
    )
    lists = [
        (each["gain"].to_numpy(), each["new"].to_numpy()) for each in totals.partition_by("query")
    ]
    wanted = sum(dcg(g, s, 3) for g, s in lists) / sum(dcg(g, g, 3) for g, _ in lists)
    found = metrics.ndcg(
        cells["click"], cells["new"], k=3, **{k: cells[v] for k, v in SUMMED.items()}
    )
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("lacking", "cause"), [("impressions", "impressions="), ("docid", "docid=")]
)
def test_a_summed_log_is_not_taken_for_grades(lacking, cause):
    _, cells = shuffled_and_summed(np.random.default_rng(2))
    given = {role: cells[name] for role, name in SUMMED.items() if role != lacking}
    with pytest.raises(sr.InputError, match=cause):
        metrics.ndcg(cells["click"], cells["new"], **given)


@pytest.mark.parametrize("ranker", [sr.AdditiveRanker(radius=2), sr.BoostingRanker(n_rounds=5)])
def test_a_ranker_scores_a_log_as_it_was_fitted_on_it(ranker):
    _, cells = shuffled_and_summed(np.random.default_rng(3))
    rows = cells.drop("document", "old")
    ranker.fit(rows, "click", qid="query", propensity="seen", impressions="shown")
    given = {role: cells[name] for role, name in SUMMED.items()}
    wanted = metrics.ndcg(cells["click"], ranker.predict_score(rows), **given)
    assert ranker.score(rows, "click") == pytest.approx(wanted)
