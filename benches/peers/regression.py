"""The regressor on seven real sets, against LightGBM, EBM and a plain GLM."""

from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import mean_tweedie_deviance

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, speedup, timed
from tests.support.data import read_set
from tests.support.workloads import folds

# name -> (label, loss)
SETS = {
    "lgd": ("lgd", "squared"),
    "be_mtpl97": ("nclaims", "poisson"),
    "california_housing": ("median_house_value", "squared"),
    "bike_sharing": ("cnt", "poisson"),
    "abalone": ("Rings", "squared"),
}
POWERS = {"squared": 0, "poisson": 1, "gamma": 2}
BROAD = {"broad/diamonds": ("label", "gamma"), "broad/fre_motor_premium": ("label", "gamma")}


def stumprank(train, y, loss, interactions="auto"):
    offset = "log_expo" if "log_expo" in train else None
    regressor = sr.AdditiveRegressor(loss=loss, interactions=interactions, n_jobs=THREADS)
    return regressor.fit(train, y, offset=offset).predict


def exposure(rows):
    return rows["log_expo"].exp().to_numpy() if "log_expo" in rows else np.ones(rows.height)


def features(rows):
    return rows.drop("log_expo", strict=False)


def lightgbm(train, y, loss):
    if "log_expo" not in train:
        return tools.lightgbm(train, y, objective="l2" if loss == "squared" else loss)
    rate = y.sum() / exposure(train).sum()
    predict = tools.lightgbm(
        features(train), y, offset=np.log(rate * exposure(train)), objective=loss
    )
    return lambda rows: predict(features(rows)) * rate * exposure(rows)


def by_rate(regressor, table, train, y):
    """Under the Poisson loss, a rate weighted by the exposure is the same model as an offset."""
    regressor.fit(table(train), y / exposure(train), sample_weight=exposure(train))
    return lambda rows: regressor.predict(table(rows)) * exposure(rows)


def ebm(train, y, loss):
    from interpret.glassbox import ExplainableBoostingRegressor

    objective = "rmse" if loss == "squared" else "poisson_deviance"
    regressor = ExplainableBoostingRegressor(objective=objective, outer_bags=1, n_jobs=THREADS)
    return by_rate(regressor, lambda rows: features(rows).to_pandas(), train, y)


def glm(train, y, loss):
    from sklearn.linear_model import TweedieRegressor

    def dummies(rows):
        return features(rows).to_dummies(pl.selectors.string()).to_pandas()

    seen = dummies(train)

    def table(rows):
        aligned = dummies(rows).reindex(columns=seen.columns, fill_value=0)
        return ((aligned - seen.mean()) / seen.std()).fillna(0)

    regressor = TweedieRegressor(power=int(loss == "poisson"), alpha=1e-6, solver="newton-cholesky")
    return by_rate(regressor, table, train, y)


def judged(name, tool, most_folds=5):
    """The mean test deviance, and the mean seconds of a fit."""
    (label, loss), frame = (SETS | BROAD)[name], read_set(name)
    if "expo" in frame:
        frame = frame.with_columns(log_expo=pl.col("expo").log()).drop("expo", "claim", "amount")
    y, frame, results = frame[label].to_numpy(), frame.drop(label), []
    for train, test in folds(frame.height)[:most_folds]:
        seconds, predict = timed(partial(tool, frame.filter(train), y[train], loss))
        found = predict(frame.filter(test))
        results.append((mean_tweedie_deviance(y[test], found, power=POWERS[loss]), seconds))
    return np.mean(results, axis=0)


@comparison
def regression():
    others = {"additive": partial(stumprank, interactions=None), "GLM": glm}
    results = []
    for name in SETS:
        ours, theirs = judged(name, stumprank), judged(name, lightgbm)
        shown = ", ".join(
            f"{k} {judged(name, tool)[0] / theirs[0]:.3f}" for k, tool in others.items()
        )
        most = 1 if name in ("lgd", "be_mtpl97") else None
        yield Row(f"{name}: deviance over LightGBM's", "", shown, ours[0] / theirs[0], at_most=most)
        results.append((ours[0] / theirs[0], ours[1], theirs[1]))
    ratio, ours, theirs = np.mean(results, axis=0)
    yield Row("mean deviance over LightGBM's", "", "", ratio, at_most=1.05)
    yield speedup("all five", ours * len(SETS), "LightGBM", theirs * len(SETS), 4)


@comparison
def regression_rules():
    for name in (*BROAD, "bike_sharing"):
        ours, theirs = judged(name, stumprank), judged(name, lightgbm)
        times = duration(ours[1]), duration(theirs[1])
        yield Row(f"{name}: deviance over LightGBM's", *times, ours[0] / theirs[0], at_most=1.05)


@comparison
def regression_ebm():
    """On the first fold alone, since EBM takes minutes."""
    ratios = []
    for name in SETS:
        ours, peer, base = (judged(name, tool, 1)[0] for tool in (stumprank, ebm, lightgbm))
        ratios.append((ours / base, peer / base))
        yield Row(f"{name}: deviance over LightGBM's", "", f"EBM {peer / base:.3f}", ours / base)
    ours, peer = np.mean(ratios, axis=0)
    yield Row("mean deviance over LightGBM's", "", "EBM", ours, at_most=peer)
