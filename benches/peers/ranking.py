"""The additive ranker, and fitting for the top."""

from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, in_fresh_process, peak_growth, speedup, timed
from benches.peers.additive import RADIUS, workload
from benches.race import LIGHTGBM, race, run_lightgbm
from tests.support import protocols
from tests.support.data import BINARY_SETS, JUDGED_SETS, read_set
from tests.support.workloads import credit_like, folds


def merit(X, seed):
    """A noisy real-valued label that is additive in four fifths of the columns."""
    strength = np.random.default_rng(7).uniform(-0.45, 0.45, X.shape[1])
    shapes = (np.tanh, np.abs, np.sign, np.positive)
    signal = sum(strength[j] * shapes[j % 4](X[:, j]) for j in range(X.shape[1]) if j % 5 != 4)
    return signal + np.random.default_rng(seed + 50).logistic(size=len(X))


def queries(count, seed, size=100):
    """Grades from 0, for six rows in ten, to 4."""
    X, _ = credit_like(count * size, seed=seed)
    value = merit(X, seed)
    return (
        X,
        np.digitize(value, np.quantile(value, [0.6, 0.8, 0.92, 0.98])),
        np.arange(len(X)) // size,
    )


@comparison
def ranker_one_list():
    X, y, frame, *_ = workload()
    settings = {"radius": RADIUS, "n_jobs": THREADS}
    classifier = timed(partial(sr.AdditiveClassifier(**settings).fit, frame, y), 3)[0]
    ranker = timed(partial(sr.AdditiveRanker(**settings).fit, frame, merit(X, 0)), 2)[0]
    against = f"the classifier {duration(classifier)}"
    yield Row(
        "1M real labels, time over the classifier's",
        duration(ranker),
        against,
        ranker / classifier,
        at_most=6,
    )


@comparison
def ranker_queries():
    (X, y, qid), (test, test_y, test_qid) = queries(10_000, 0), queries(2000, 1)
    ranker = sr.AdditiveRanker(radius=RADIUS, n_jobs=THREADS)
    seconds, _ = timed(partial(ranker.fit, pl.DataFrame(X), y, qid=qid), 2)
    ndcg = partial(sr.metrics.ndcg, test_y, qid=test_qid)
    ours = ndcg(ranker.predict(test))
    runners = {
        f"LightGBM ({name})": partial(run_lightgbm, settings | {"objective": "lambdarank"})
        for name, settings in (("all columns", {"learning_rate": 0.5}), ("a fifth", LIGHTGBM))
    }
    best = race(runners, (X, y, np.bincount(qid)), test, ndcg, ours - 0.002, allowed=60)
    yield speedup(
        f"10,000 × 100 rows, to within 0.002 of our NDCG@10 of {ours:.4f}",
        seconds,
        best.label,
        best.seconds,
        10,
    )


def measure_memory(size):
    X, y, qid = queries(400_000 // size, 0, size)
    fit = partial(
        sr.AdditiveRanker(radius=5, pair_weight="uniform", n_jobs=THREADS).fit, pl.DataFrame(X)
    )
    return peak_growth(partial(fit, y, qid=qid))


@comparison
def ranker_memory():
    short, long = (in_fresh_process(measure_memory, size) for size in (100, 100_000))
    yield Row(
        "400,000 rows in queries of 100,000, over queries of 100",
        f"{long >> 20} MiB",
        f"{short >> 20} MiB",
        long / short,
    )


@comparison
def ranker_accuracy():
    import lightgbm

    ranker = sr.AdditiveRanker(n_jobs=THREADS)
    yield Row(
        "MQ2008, MAP", "", "RankBoost, published", protocols.mq2008_map(ranker), at_least=0.4775
    )
    yield Row(
        "lightgbm_rank, NDCG@10",
        "",
        "",
        protocols.judged_ndcg(ranker, "lightgbm_rank"),
        at_least=0.776,
    )

    frame = read_set("abalone")
    y, frame = frame["Rings"].to_numpy(), frame.drop("Rings")
    table, taus = frame.to_dummies(pl.selectors.string()).to_numpy(), []
    settings = {"num_leaves": 2, "learning_rate": 0.2, "num_threads": THREADS, "verbose": -1}
    for train, test in folds(frame.height):
        data, stop = (
            lightgbm.Dataset(table[train], y[train]),
            lightgbm.early_stopping(100, verbose=False),
        )
        curve = lightgbm.cv(settings, data, 3000, nfold=3, stratified=False, callbacks=[stop])
        theirs = lightgbm.train(settings, data, len(curve["valid l2-mean"])).predict(table[test])
        ours = ranker.fit(frame.filter(train), y[train]).predict(frame.filter(test))
        taus.append([sr.metrics.kendall_tau(y[test], scores) for scores in (ours, theirs)])
    ours, theirs = np.mean(taus, axis=0)
    yield Row(
        "abalone, Kendall's tau", f"{ours:.4f}", f"LightGBM stumps {theirs:.4f}", ours - theirs
    )


def gain(name, plain, focused, at_least):
    return Row(
        f"{name}: gain in the top 5%'s local AUC",
        f"{focused:.4f}",
        f"plain {plain:.4f}",
        focused - plain,
        at_least,
    )


@comparison
def fitting_for_the_top():
    yield gain("regime, classifier", *protocols.regime_local_aucs(sr.AdditiveClassifier), 0.025)
    yield gain("regime, ranker", *protocols.regime_local_aucs(sr.AdditiveRanker), 0.025)
    yield gain(
        "credit_like", *protocols.local_aucs(sr.AdditiveClassifier, credit_like, 20_000, 3), -0.005
    )
    for name in BINARY_SETS:
        plain, focused = (
            protocols.binary_measure(sr.AdditiveClassifier(top=top), name, 0.05)
            for top in (None, 0.05)
        )
        yield gain(name, plain, focused, -0.005)


@comparison
def ranker_real_speed():
    """The peer's rounds are cross-validated on NDCG@10."""
    times = []
    for name in JUDGED_SETS:
        frame = read_set(name).drop("docid", "part", strict=False).sort("qid", maintain_order=True)
        sizes = frame["qid"].rle().struct.field("len").to_numpy()
        ours = timed(
            partial(sr.AdditiveRanker(n_jobs=THREADS).fit, frame, "relevance", qid="qid"), 3
        )[0]
        rows, grades = frame.drop("qid", "relevance"), frame["relevance"].to_numpy()
        settings = {"objective": "lambdarank", "metric": "ndcg", "eval_at": [10]}
        theirs = timed(partial(tools.lightgbm, rows, grades, group=sizes, **settings), 2)[0]
        times.append((ours, theirs))
        yield speedup(name, ours, "LightGBM", theirs, None)
    ours, theirs = np.sum(times, axis=0)
    yield speedup("all four", ours, "LightGBM", theirs, 5)
