"""Peers at depth 1, timed until their test measure reaches a target.

A runner yields `(training seconds so far, test scores)` every few rounds, and stops at `deadline`.
Building the peer's own data set counts; scoring the test rows does not.
"""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from benches import THREADS
from benches.tools import quiet_catboost

STRIDE = 25


def run_lightgbm(settings, train, test, deadline):
    import lightgbm

    X, y, *group = train
    settings = {
        "objective": "binary",
        "num_leaves": 2,
        "num_threads": THREADS,
        "verbose": -1,
    } | settings
    start, scores = time.perf_counter(), 0.0
    booster = lightgbm.Booster(
        settings, lightgbm.Dataset(X, y, group=group[0] if group else None, params=settings)
    )
    seconds = time.perf_counter() - start
    while seconds < deadline:
        start, done = time.perf_counter(), booster.current_iteration()
        for _ in range(STRIDE):
            booster.update()
        seconds += time.perf_counter() - start
        scores = scores + booster.predict(test, start_iteration=done, raw_score=True)
        yield seconds, scores


def run_xgboost(settings, train, test, deadline):
    import xgboost

    settings = {"objective": "binary:logistic", "max_depth": 1, "nthread": THREADS} | settings
    start = time.perf_counter()
    matrix = xgboost.QuantileDMatrix(*train, max_bin=settings.get("max_bin"), nthread=THREADS)
    booster = xgboost.Booster(settings, [matrix])
    seconds, scores = time.perf_counter() - start, 0.0
    while seconds < deadline:
        start, done = time.perf_counter(), booster.num_boosted_rounds()
        for iteration in range(done, done + STRIDE):
            booster.update(matrix, iteration)
        seconds += time.perf_counter() - start
        rounds = (done, done + STRIDE)
        scores = scores + booster.inplace_predict(
            test, iteration_range=rounds, predict_type="margin"
        ).astype(float)
        yield seconds, scores


def run_catboost(settings, train, test, deadline):
    start, times = time.perf_counter(), []

    class Clock:
        def after_iteration(self, _):
            times.append(time.perf_counter() - start)
            return times[-1] < deadline

    model = quiet_catboost(depth=1, iterations=10_000, **settings)
    model.fit(*train, callbacks=[Clock()])
    stages = model.staged_predict(test, prediction_type="RawFormulaVal", eval_period=STRIDE)
    yield from zip(times[STRIDE - 1 :: STRIDE], stages, strict=False)


# High rates and few columns a round suit a race to a given AUC; see docs/benchmarks.md.
LIGHTGBM = {"learning_rate": 0.6, "feature_fraction": 0.2, "force_col_wise": True}
XGBOOST = {"eta": 0.6, "colsample_bytree": 0.2}
CLASSIFIERS = {
    "LightGBM": partial(run_lightgbm, LIGHTGBM),
    "XGBoost": partial(run_xgboost, XGBOOST),
    "CatBoost": partial(run_catboost, {"learning_rate": 0.5, "bootstrap_type": "No", "rsm": 0.2}),
}


@dataclass
class Result:
    peer: str
    seconds: float
    # If no peer reached the target, `seconds` is the time allowed, and so a lower bound.
    reached: bool

    @property
    def label(self):
        return self.peer if self.reached else "no peer within"


def race(runners, train, test, measure, target, allowed=120.0):
    """The first peer to reach `target`. Each later one stops once it has lost."""
    best = Result("", allowed, False)
    for peer, runner in runners.items():
        for seconds, scores in runner(train, test, best.seconds):
            if seconds < best.seconds and measure(np.asarray(scores)) >= target:
                best = Result(peer, seconds, True)
                break
    return best
