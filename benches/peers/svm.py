"""The ranking SVM against a linear SVM on explicit pairs, and its growth with the rows."""

from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, duration, speedup, timed
from tests.support.workloads import credit_like


@comparison
def svm_explicit_pairs():
    from sklearn.svm import LinearSVC

    X, y = credit_like(3000, d=20)
    X = (X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float)
    ours, ranker = timed(lambda: sr.SVMRanker(C=30, n_jobs=1).fit(X, y), 3)
    differences = (X[y > 0, None] - X[y <= 0]).reshape(-1, X.shape[1])
    signs = np.resize([1.0, -1.0], len(differences))
    peer = LinearSVC(C=30 / len(signs), loss="hinge", fit_intercept=False, tol=1e-2, random_state=0)
    signed = differences * signs[:, None]
    theirs, _ = timed(lambda: peer.fit(signed, signs))
    yield speedup(f"3,000 rows, {len(signs):,} pairs", ours, "LinearSVC", theirs, None)
    risk = np.maximum(0, 1 - differences @ peer.coef_[0]).mean()
    risks = f"{ranker.risk_:.6f}", f"LinearSVC {risk:.6f}"
    yield Row("difference in hinge risk", *risks, abs(ranker.risk_ - risk), at_most=1e-4)


@comparison
def svm_growth():
    X, y = credit_like(400_000, d=20)
    frame = pl.DataFrame(X).with_columns(label=y)
    for kernel in ("linear", "rbf"):
        fit = sr.SVMRanker(kernel=kernel).fit
        small, large = (timed(partial(fit, frame[:n], "label"))[0] for n in (40_000, 400_000))
        times = f"{duration(large)} at 400,000 rows", f"{duration(small)} at 40,000"
        yield Row(f"{kernel}: time for ten times the rows", *times, large / small, at_most=20)
