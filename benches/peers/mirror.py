"""Mirror averaging against NumPy, and its memory on a long stream."""

import math
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, in_fresh_process, peak_growth, timed
from tests.support.workloads import credit_like


def numpy_weights(X, y, edges, radius):
    """The same pool and updates, with the stumps made for many rows at once, one exponential for
    a stump's two signs, and no allocation in the loop."""
    size = 1 + X.shape[1] * (len(edges) + 1)
    log_size, squares = math.log(2 * size), (1 / (1 + math.exp(-radius)) / math.log(2)) ** 2
    gains, scratch = np.zeros(size), np.empty(size)
    theta, sums = np.full((2, size), 0.5 / size), np.zeros((2, size))
    for start in range(0, len(y), 64):
        rows = X[start : start + 64]
        stumps = np.ones((len(rows), size))
        # No value reaches the last edge, which gives the stump for a missing value.
        stumps[:, 1:] = (rows[:, :, None] >= [*edges, np.inf]).reshape(len(rows), -1) * 2.0 - 1.0
        for h, label in zip(stumps, y[start : start + 64], strict=True):
            sums += theta
            plus, minus = theta @ h
            step = label / (1 + math.exp(label * radius * (plus - minus))) / math.log(2)
            squares += step * step
            gains += np.multiply(h, step, out=scratch)
            np.exp(np.multiply(gains, math.sqrt(log_size / squares), out=scratch), out=theta[0])
            np.reciprocal(theta[0], out=theta[1])
            theta *= 1 / theta.sum()
    return (radius * (sums + theta) / (len(y) + 1)).T.ravel()


@comparison
def mirror_speed():
    frame, edges = sr.datasets.make_twonorm(50_000, d=200), np.linspace(-1.8, 1.8, 19)
    X, y = frame.drop("label"), np.where(frame["label"] > 0, 1.0, -1.0)
    learner = sr.MirrorAveragingClassifier(edges=dict.fromkeys(X.columns, edges), n_jobs=1)
    ours, _ = timed(lambda: learner.fit(X, y), 3)
    array = X.to_numpy(order="c")
    theirs, weights = timed(lambda: numpy_weights(array, y, edges, learner.radius_), 2)
    np.testing.assert_allclose(learner.weights_, weights, rtol=0, atol=1e-10)
    speeds = f"{len(y) / ours:,.0f} rows/s", f"NumPy {len(y) / theirs:,.0f} rows/s"
    yield Row(f"one pass, M = {len(weights):,}", *speeds, theirs / ours, at_least=5)


def streaming_peak(paths):
    learner = sr.MirrorAveragingClassifier()
    return peak_growth(lambda: learner.fit(pl.scan_parquet(paths), "label"))


@comparison
def mirror_memory():
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{seed}.parquet" for seed in range(10)]
        for seed, path in enumerate(paths):
            X, y = credit_like(1_000_000, d=20, seed=seed)
            pl.DataFrame(X).with_columns(label=y).write_parquet(path, compression="uncompressed")
        short, long = (in_fresh_process(streaming_peak, paths[:count]) for count in (1, 10))
    sizes = f"{long / 2**20:.0f} MiB at 10M rows", f"{short / 2**20:.0f} MiB at 1M rows"
    yield Row("peak memory of a streamed fit", *sizes, long / short, at_most=1.5)
