"""Stagewise boosting against LightGBM, XGBoost, CatBoost and scikit-learn."""

from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, in_fresh_process, peak_growth, speedup, timed
from tests.support import protocols
from tests.support.data import BINARY_SETS, read_set
from tests.support.workloads import credit_like

ROUNDS = 200
# Both sides see every row and column in every round.
OURS = {"n_rounds": ROUNDS, "row_share": 1, "column_share": 1, "n_jobs": THREADS}


def lightgbm_fit(X, y, leaves, rate):
    import lightgbm

    settings = {"num_leaves": leaves, "learning_rate": rate, "num_threads": THREADS}
    # Its ridge is ours in natural units. It times both histogram layouts and keeps the faster.
    settings |= {"objective": "binary", "lambda_l2": 10 * np.log(2), "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(X, y), ROUNDS)


def auc_difference(y, ours, peer, theirs):
    areas = sr.metrics.auc(y, ours), sr.metrics.auc(y, theirs)
    shown = f"{areas[0]:.4f}", f"{peer} {areas[1]:.4f}"
    return Row("test AUC, ours less theirs", *shown, areas[0] - areas[1], at_least=-0.001)


@comparison
def boosting_stumps():
    import xgboost

    (X, y), (test, test_y) = credit_like(1_000_000), credit_like(200_000, seed=1)
    estimator = sr.BoostingClassifier(base="stump", learning_rate=0.5, **OURS)
    ours, _ = timed(partial(estimator.fit, pl.DataFrame(X), y), 2)
    shared = {"n_estimators": ROUNDS, "max_depth": 1, "learning_rate": 0.5}
    seconds, booster = timed(lambda: lightgbm_fit(X, y, 2, 0.5))
    peers = {
        "XGBoost": xgboost.XGBClassifier(n_jobs=THREADS, **shared),
        "CatBoost": tools.quiet_catboost(bootstrap_type="No", **shared),
    }
    yield speedup("200 stumps, 1M × 50", ours, "LightGBM", seconds, 2)
    for name, peer in peers.items():
        yield speedup("200 stumps, 1M × 50", ours, name, timed(partial(peer.fit, X, y))[0], 2)
    yield auc_difference(test_y, estimator.predict_score(test), "LightGBM", booster.predict(test))


def measure_trees(side):
    """Seconds to fit, growth in memory, seconds to score and to explain, and the test scores."""
    (X, y), (test, _) = credit_like(1_000_000), credit_like(200_000, seed=1)
    if side == "ours":
        X, test = pl.DataFrame(X), pl.DataFrame(test)
        fit = partial(sr.BoostingClassifier(learning_rate=0.1, **OURS).fit, X, y)
    else:
        import lightgbm  # noqa: F401 (its import is not part of the fit)

        fit = partial(lightgbm_fit, X, y, 31, 0.1)
    outcome = []
    memory = peak_growth(lambda: outcome.extend(timed(fit)))
    seconds, fitted = outcome
    if side == "ours":
        score = partial(fitted.model_.predict_score, n_jobs=THREADS)
        explain = partial(fitted.model_.contributions, n_jobs=THREADS)
    else:
        score = partial(fitted.predict, num_threads=THREADS)
        explain = partial(score, pred_contrib=True)
    scoring, scores = timed(lambda: score(test), 2)
    return seconds, memory, scoring, timed(lambda: explain(test[:4000]))[0], np.asarray(scores)


@comparison
def boosting_trees():
    ours, theirs = (in_fresh_process(measure_trees, side) for side in ("ours", "LightGBM"))
    yield speedup("200 trees of 31 leaves, 1M × 50", ours[0], "LightGBM", theirs[0], 1.3)
    yield auc_difference(credit_like(200_000, seed=1)[1], ours[4], "LightGBM", theirs[4])
    sizes = f"{ours[1] >> 20} MiB", f"LightGBM {theirs[1] >> 20} MiB"
    yield Row("memory added by the fit, ours over theirs", *sizes, ours[1] / theirs[1], at_most=1)
    yield speedup("scoring 200,000 rows", ours[2], "LightGBM", theirs[2], None)
    yield speedup("TreeSHAP of 4,000 rows", ours[3], "LightGBM", theirs[3], None)


@comparison
def boosting_adaboost():
    from sklearn.ensemble import AdaBoostClassifier

    X, y = credit_like(100_000)
    theirs, peer = timed(lambda: AdaBoostClassifier(n_estimators=ROUNDS).fit(X, y))
    for measure, max_bins, target in (("255 bins", 255, 50), ("every threshold", None, None)):
        settings = {"n_rounds": ROUNDS, "max_bins": max_bins, "n_jobs": THREADS}
        estimator = sr.BoostingClassifier(algorithm="adaboost", **settings)
        ours, _ = timed(partial(estimator.fit, pl.DataFrame(X), y))
        yield speedup(f"200 rounds, 100,000 × 50, {measure}", ours, "scikit-learn", theirs, target)
    test, test_y = credit_like(200_000, seed=1)
    scores = estimator.predict_score(test), peer.decision_function(test)
    areas = [sr.metrics.auc(test_y, each) for each in scores]
    shown = f"{areas[0]:.4f}", f"scikit-learn {areas[1]:.4f}"
    yield Row("test AUC, ours less theirs", *shown, areas[0] - areas[1])


@comparison
def boosting_accuracy():
    # LightGBM 4.7 with 31 leaves, a rate of 0.05 and cross-validated rounds, on the same folds.
    recorded = dict(zip(BINARY_SETS, (0.7765, 0.7950, 0.7880, 0.9284, 0.8737), strict=True))
    areas = {name: protocols.binary_measure(sr.BoostingClassifier(), name) for name in BINARY_SETS}
    for name, area in areas.items():
        yield Row(f"test AUC, {name}", f"{area:.4f}", f"LightGBM {recorded[name]:.4f}", area)
    mean = float(np.mean(list(areas.values())))
    yield Row("mean test AUC", f"{mean:.4f}", "LightGBM 0.8323", mean, at_least=0.8313)


def rankboost_test_map(rounds):
    """LETOR's protocol: three parts train, the next chooses the rounds, and the last tests."""
    frame = read_set("mq2008")
    parts = [
        part.drop("docid", "part")
        for part in frame.sort("part", maintain_order=True).partition_by("part")
    ]

    def precision(part, scores):
        judged = part["relevance"], scores, part["qid"]
        return sr.metrics.mean_average_precision(*judged, convention="sklearn")

    found = []
    for k in range(5):
        *train, validation, test = parts[k:] + parts[:k]
        ranker = sr.BoostingRanker(algorithm="rankboost", n_rounds=rounds)
        stages = ranker.fit(pl.concat(train), "relevance", qid="qid").staged_predict_score
        best = np.argmax([precision(validation, scores) for scores in stages(validation)])
        found.append(precision(test, list(stages(test))[best]))
    return float(np.mean(found))


@comparison
def boosting_ranking():
    ndcg = protocols.judged_ndcg(sr.BoostingRanker(), "lightgbm_rank")
    yield Row("NDCG@10, lightgbm_rank", f"{ndcg:.4f}", "LightGBM 0.7754", ndcg, at_least=0.772)
    for rounds in (100, 300):
        precision = rankboost_test_map(rounds)
        measure = f"RankBoost on MQ2008, best of {rounds} rounds: distance in MAP"
        shown = f"{precision:.4f}", "published 0.4775"
        yield Row(measure, *shown, abs(precision - 0.4775), at_most=0.005)
