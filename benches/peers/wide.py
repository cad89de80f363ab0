"""The additive classifier on wide sparse data, and on random small problems."""

import time
import warnings
from functools import partial

import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, in_fresh_process, peak_growth, timed
from tests.support.workloads import bureau_like, small_problem

SMALL_PROBLEMS = 500


def cost_of(tool, rows, width, threads, form):
    """The first fit's memory beyond the matrix; the best time; and the test AUC."""
    (X, y), (test, test_y) = bureau_like(rows, width), bureau_like(20_000, width, seed=1)
    X, test, fit = X.tocsr(), test.tocsr(), getattr(tools, tool)
    # So that no import counts.
    fit(X[:500, :20], y[:500], threads)
    if form == "frame":
        X = pl.DataFrame(X.toarray(), [f"x{j}" for j in range(width)])
    runs = []
    memory = peak_growth(lambda: runs.append(timed(partial(fit, X, y, threads))))
    if runs[0][0] < 1:
        runs.append(timed(partial(fit, X, y, threads), 2))
    return memory, min(run[0] for run in runs), float(sr.metrics.auc(test_y, runs[0][1](test)))


def against_lightgbm(rows, width, threads, forms):
    peer = in_fresh_process(cost_of, "lightgbm", rows, width, threads, "matrix")
    for form in forms:
        own = in_fresh_process(cost_of, "stumprank", rows, width, threads, form)
        name = f"{rows:,} × {width:,} as a {form}, {threads} threads"
        ours, theirs = (f"{duration(seconds)}, AUC {area:.4f}" for _, seconds, area in (own, peer))
        yield Row(name, ours, f"LightGBM {theirs}", peer[1] / own[1], at_least=10)
        ours, theirs = (f"{each[0] >> 20} MiB" for each in (own, peer))
        yield Row(f"{name}: memory", ours, f"LightGBM {theirs}", own[0] / peer[0], at_most=1)


@comparison
def sparse_speed():
    for threads in (1, THREADS):
        yield from against_lightgbm(8_000, 1_500, threads, ("matrix", "frame"))


@comparison
def sparse_speed_large():
    yield from against_lightgbm(100_000, 5_000, THREADS, ("matrix",))


@comparison
def small_fits():
    """Losses, radii, limits and groups at random, on 20 to 1,000 rows."""
    warnings.simplefilter("ignore", sr.DataWarning)
    times = []
    # So that no import counts.
    sr.AdditiveRegressor().fit(small_problem(0)[2].cast({"y": pl.Float64}), "y")
    for seed in range(SMALL_PROBLEMS):
        name, arguments, frame, roles = small_problem(seed)
        estimator, start = getattr(sr, name)(n_jobs=1, **arguments), time.perf_counter()
        try:
            estimator.fit(frame, "y", **roles)
        except sr.InputError:
            continue
        times.append((time.perf_counter() - start, seed))
    times.sort()
    (usual, _), (slowest, seed) = times[len(times) // 2], times[-1]
    measure = f"seconds for the slowest of {len(times)} fits, number {seed}"
    yield Row(measure, duration(slowest), f"the median, {duration(usual)}", slowest, at_most=0.5)
