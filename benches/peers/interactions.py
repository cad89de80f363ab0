"""Grids and rules on generated data, and how a fit's cost grows."""

from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, in_fresh_process, peak_growth, speedup, timed
from benches.peers.additive import fit, numeric, workload
from benches.race import run_lightgbm
from tests.support.workloads import INTERACTING_PAIRS, credit_like, interacting


def pairs_of(fitted):
    return sorted(tuple(int(name[7:]) for name in pair) for pair in fitted.model_.interactions)


@comparison
def true_pairs():
    (X, y), (test, test_y) = interacting(200_000), interacting(200_000, seed=1)
    fitted = fit(pl.DataFrame(X), y, interactions="auto")
    wrong = set(pairs_of(fitted)) ^ set(INTERACTING_PAIRS)
    yield Row(
        "interacting: pairs missed or false", str(pairs_of(fitted)), "", len(wrong), at_most=0
    )
    yield Row("its test AUC", "", "", sr.metrics.auc(test_y, fitted.predict_score(test)), 0.792)
    for name in ("credit_like", "a random label"):
        clean = 0
        for seed in range(10):
            X, y = credit_like(20_000, seed=seed)
            y = y if name == "credit_like" else np.random.default_rng(seed).permutation(y)
            clean += not fit(pl.DataFrame(X), y, interactions="auto").model_.interactions
        yield Row(f"{name}, 20,000 rows: seeds of ten with no grid or rule", "", "", clean, 10)


@comparison
def pairs_speed():
    (X, y), (test, test_y) = interacting(1_000_000), interacting(200_000, seed=1)
    seconds, fitted = timed(partial(fit, pl.DataFrame(X), y, interactions="auto"), 3)
    ours, best = sr.metrics.auc(test_y, fitted.predict_score(test)), (0.0, 0.0)
    settings = {"num_leaves": 16, "learning_rate": 0.2, "force_col_wise": True}
    for spent, scores in run_lightgbm(settings, (X, y), test, 120):
        area = float(sr.metrics.auc(test_y, scores))
        best = max(best, (area, spent))
        if area >= ours - 0.0005 or spent > 1.5 * best[1] + 2:
            break
    measure = f"1M × 30, to within 0.0005 of our AUC of {ours:.4f}, or to the peer's best"
    yield speedup(measure, seconds, f"LightGBM, AUC {best[0]:.4f},", best[1], 20)


@comparison
def pairs_scoring():
    X, y, frame, *_ = workload()
    pairs = list(combinations(frame.columns[:7], 2))[:20]
    model = fit(frame.head(100_000), y[:100_000], interactions=pairs).model_
    # The time to score depends on the trees, and not on the rows that they were fitted to.
    peer = tools.quiet_catboost().fit(X[:10_000], y[:10_000])
    columns = np.asfortranarray(X)
    theirs = timed(partial(peer.predict, columns, "RawFormulaVal", thread_count=THREADS), 2)[0]
    ours = timed(partial(model.predict_score, frame, n_jobs=THREADS), 5)[0]
    yield speedup("1M × 50 with 20 grids", ours, "CatBoost's default", theirs, 10)


def labelled(labels):
    """Twenty rows for each label of one column, beside a number."""
    rng = np.random.default_rng(0)
    codes, x = rng.integers(labels, size=20 * labels), rng.standard_normal(20 * labels)
    y = rng.logistic(size=len(x)) < x + rng.normal(0, 0.7, labels)[codes]
    return pl.DataFrame({"x": x, "label": pl.Series(codes)}).with_columns(
        label=pl.format("k{}", "label")
    ), y


def paired(rows):
    X, y = interacting(rows)
    return pl.DataFrame(X), y


GROWTH = {
    "rows": (paired, 100_000),
    "columns": (partial(numeric, 20_000, 0), 100),
    "labels": (labelled, 5_000),
}


def cost_of(kind, factor, interactions):
    make, size = GROWTH[kind]
    frame, y = make(size * factor)
    fit(frame.head(200), y[:200])
    work = partial(fit, frame, y, interactions=interactions)
    return peak_growth(work), timed(work, 2)[0]


@comparison
def growth():
    for kind in GROWTH:
        for interactions in (None, "auto"):
            small, large = (in_fresh_process(cost_of, kind, k, interactions) for k in (1, 10))
            memory, seconds = np.divide(large, small)
            shown = f"{seconds:.1f} times the time, {memory:.1f} times the memory"
            measure = f"ten times the {kind}, interactions={interactions}"
            yield Row(measure, shown, "", max(memory, seconds), at_most=12)
