"""Figures 1.4 and 1.5: one pass of mirror averaging against 100 rounds of LogitBoost.

LogitBoost takes full Newton steps on stumps, and is then rescaled to the same L1 norm. The thesis
has 200 trials.
"""

from collections.abc import Callable, Iterator
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import gaussian_kde

import stumprank as sr
from experiments.common import MEASURES, PROBLEMS, Result, lines, measured, samples, stderr

_TRIALS, _RADIUS = 40, 25.0


def l1_norm(model: sr.Model) -> float:
    """The least sum of weights on ±1 stumps and a constant that gives this additive model."""
    score = pl.col("score")
    tables = model.table().filter(kind="interval").group_by("feature", maintain_order=True)
    halves = tables.agg(
        jumps=score.diff().abs().sum() / 2, middle=(score.first() + score.last()) / 2
    )
    intercept = model.contributions(np.zeros((1, len(model.features))))["intercept"].item()
    return float(halves["jumps"].sum() + abs(intercept + halves["middle"].sum()))


def _on_thresholds_alone(train: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    """Mirror averaging on exactly 20 thresholds and two signs a feature, with no constant."""
    edges = np.quantile(train.drop("label").to_numpy(), np.arange(1, 21) / 21, axis=0)

    def stumps(frame: pl.DataFrame) -> NDArray[np.int8]:
        above = frame.drop("label").to_numpy()[:, None, :] >= edges
        signs = 2 * above.reshape(frame.height, -1).astype(np.int8) - 1
        return np.hstack([signs, -signs])

    mirror = sr.MirrorAveragingClassifier(radius=_RADIUS, temperature="theory", pool="columns")
    return pl.Series(stumps(test) @ mirror.fit(stumps(train), train["label"]).weights_)


def _scores(train: pl.DataFrame, test: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
    yield "mirror, no constant", _on_thresholds_alone(train, test)
    # 21 intervals have 20 thresholds between them.
    shared: dict[str, Any] = {"max_bins": 21, "n_jobs": 1}
    for temperature in ("theory", "adaptive"):
        mirror = sr.MirrorAveragingClassifier(radius=_RADIUS, temperature=temperature, **shared)
        yield f"mirror, {temperature}", mirror.fit(train, "label").predict_score(test)
    plain = {"learning_rate": 1, "leaf_ridge": 0, "min_leaf_rows": 1}
    boosting = sr.BoostingClassifier(base="stump", n_rounds=100, **plain, **shared)
    model = boosting.fit(train, "label").model_
    yield "LogitBoost", model.predict_score(test) * (_RADIUS / l1_norm(model))


def _running_means(trials: pl.DataFrame, measure: str) -> alt.Chart:
    means = trials.with_columns(pl.col(measure).cum_sum().over("method") / pl.col("trials"))
    return lines(means, "trials", measure, "method")


def _densities(trials: pl.DataFrame, measure: str) -> alt.Chart:
    curves = []
    for (method,), own in trials.group_by("method", maintain_order=True):
        values = own[measure].to_numpy()
        grid = np.linspace(values.min() - values.std(), values.max() + values.std(), 40)
        curves.append({measure: grid, "density": gaussian_kde(values)(grid), "method": method})
    return lines(pl.concat(map(pl.DataFrame, curves)), measure, "density", "method")


def _grid(trials: pl.DataFrame, panel: Callable[[pl.DataFrame, str], alt.Chart]) -> Any:
    rows = (
        alt.hconcat(*(panel(own, measure) for measure in MEASURES), title=str(problem))
        for (problem,), own in trials.group_by("problem", maintain_order=True)
    )
    return alt.vconcat(*rows)


def mirror_against_logitboost(tiny: bool) -> Result:
    rows = []
    for problem in PROBLEMS:
        for trial in range(2 if tiny else _TRIALS):
            train, test = samples(problem, trial, 1000, d=4 if tiny else 200)
            for method, scores in _scores(train, test):
                setting = {"problem": problem, "method": method, "trials": trial + 1}
                rows.append(setting | measured(scores, test, "logit"))
    trials = pl.DataFrame(rows)
    table = trials.group_by("problem", "method", maintain_order=True).agg(
        pl.mean(*MEASURES), *map(stderr, MEASURES)
    )
    return table, {
        "figure-1-4": _grid(trials, _running_means),
        "figure-1-5": _grid(trials, _densities),
    }
