"""How accuracy is measured on the real sets, for tests and benchmarks alike."""

import numpy as np
import polars as pl

import stumprank as sr
from tests.support.data import BINARY_SETS, read_set
from tests.support.workloads import folds, regime


def binary_measure(estimator, name, top=1.0):
    """The mean test AUC, or local AUC, over a set's folds."""
    label, positive = BINARY_SETS[name]
    frame = read_set(name).with_columns(pl.col(label) == positive)
    splits = ((frame.filter(train), frame.filter(test)) for train, test in folds(frame.height))
    return np.mean(
        [
            sr.metrics.local_auc(test[label], estimator.fit(train, label).predict_score(test), top)
            for train, test in splits
        ]
    )


def mq2008_map(ranker):
    """MAP over the five official folds; a query with nothing relevant scores 0."""
    frame, values = read_set("mq2008"), []
    for fold in range(5):
        parts = [f"S{(fold + k) % 5 + 1}" for k in range(5)]
        train, test = frame.filter(pl.col("part").is_in(parts[:3])), frame.filter(part=parts[4])
        scores = ranker.fit(train.drop("part", "docid"), "relevance", qid="qid").predict_score(test)
        values.append(
            sr.metrics.mean_average_precision(
                test["relevance"], scores, test["qid"], convention="sklearn"
            )
        )
    return np.mean(values)


def judged_ndcg(ranker, name):
    """NDCG@10, pooled over five folds of the queries with two rows or more."""
    frame = read_set(name).drop("docid", "part", strict=False)
    ids = frame["qid"].unique().sort()
    fold = frame["qid"].replace_strict(ids, np.random.default_rng(0).permutation(len(ids)) % 5)
    tests = []
    for k in range(5):
        ranker.fit(frame.filter(fold != k), "relevance", qid="qid")
        test = frame.filter(fold == k)
        tests.append(test.select("relevance", "qid", score=ranker.predict_score(test)))
    pooled = pl.concat(tests).filter(pl.len().over("qid") > 1)
    return sr.metrics.ndcg(pooled["relevance"], pooled["score"], pooled["qid"])


def local_aucs(estimator_class, make, rows, seeds, top=0.05):
    """The mean test local AUC of the plain fit, and of the fit for the top."""
    test, test_y = make(100_000, seed=1000)
    return [
        np.mean(
            [
                sr.metrics.local_auc(
                    test_y,
                    estimator_class(top=aim).fit(*make(rows, seed=seed)).predict_score(test),
                    top,
                )
                for seed in range(seeds)
            ]
        )
        for aim in (None, top)
    ]


def regime_local_aucs(estimator_class, seeds=10):
    return local_aucs(estimator_class, regime, 5000, seeds)
