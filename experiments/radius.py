"""Figures 1.1 to 1.3: how the test cost and error of boosted stumps depend on the L1 radius."""

from functools import cache

import altair as alt
import numpy as np
import polars as pl

import stumprank as sr
from experiments.common import MEASURES, PROBLEMS, Result, lines, measured, samples, stderr

_TRIALS, _TEST_ROWS, _ROUNDS = 20, 2000, 300
_RADII = (0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 12.0, 16.0)


@cache
def _sweep(problem: str, cost: str, noise: float, tiny: bool, rounds: int = 0) -> pl.DataFrame:
    """Mean test measures at each radius: of the optimum, or after `rounds` of MarginBoost.L1."""
    estimator = (
        sr.BoostingClassifier(algorithm="marginboost_l1", n_rounds=rounds)
        if rounds
        else sr.AdditiveClassifier(fit_intercept=False)
    ).set_params(cost=cost, n_jobs=1)
    # Only clean labels have their best radius near the end of the grid.
    radii = _RADII[:2] if tiny else _RADII if noise else (*_RADII, 24.0)
    rows = []
    for trial in range(1 if tiny else _TRIALS):
        train, test = samples(problem, trial, _TEST_ROWS, noise=noise)
        for radius in radii:
            scores = estimator.set_params(radius=radius).fit(train, "label").predict_score(test)
            setting = {"problem": problem, "cost": cost, "noise": noise, "radius": radius}
            rows.append(setting | measured(scores, test, cost))
    return _means(pl.DataFrame(rows), "problem", "cost", "noise", "radius")


def _means(trials: pl.DataFrame, *keys: str) -> pl.DataFrame:
    groups = trials.group_by(keys, maintain_order=True)
    return groups.agg(pl.mean(*MEASURES), stderr("test error"))


def _best(sweeps: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Each curve's point of least test cost, beside its least test error."""
    return sweeps.group_by(keys, maintain_order=True).agg(
        pl.col("radius", *MEASURES, "test error ±").get(pl.col("test cost").arg_min()),
        pl.min("test error").alias("least error"),
        pl.col("radius").get(pl.col("test error").arg_min()).alias("at radius"),
    )


def _curves(sweeps: pl.DataFrame, colour: str) -> alt.HConcatChart:
    # The exp cost soon dwarfs the others.
    shown = sweeps.filter(pl.col("test cost") < 2.5), sweeps
    pairs = zip(shown, MEASURES, strict=True)
    return alt.hconcat(*(lines(data, "radius", measure, colour) for data, measure in pairs))


def costs(tiny: bool) -> Result:
    """Threenorm in 20 dimensions, with a tenth of the labels flipped in the test rows too."""
    sweeps = pl.concat(_sweep("threenorm", cost, 0.1, tiny) for cost in ("exp", "logit", "psi"))
    return _best(sweeps, "cost"), {"figure-1-1": _curves(sweeps, "cost")}


def noise(tiny: bool) -> Result:
    """As `costs`, with `psi`, on all three problems. The plot is twonorm's."""
    sweeps = pl.concat(
        _sweep(problem, "psi", level, tiny) for problem in PROBLEMS for level in (0.0, 0.1, 0.2)
    )
    chart = _curves(sweeps.filter(problem="twonorm"), "noise")
    return _best(sweeps, "problem", "noise"), {"figure-1-2": chart}


def _along_one_run(tiny: bool) -> pl.DataFrame:
    """MarginBoost's test measures at the first round whose weights sum to each radius or more."""
    rows = []
    estimator = sr.BoostingClassifier(algorithm="marginboost", cost="psi", n_rounds=100, n_jobs=1)
    for trial in range(1 if tiny else _TRIALS):
        train, test = samples("threenorm", trial, _TEST_ROWS, noise=0.1)
        norms = estimator.fit(train, "label").history_["weight"].abs().cum_sum()
        stages = list(estimator.staged_predict_score(test))
        for radius, at in zip(_RADII, np.searchsorted(norms, _RADII), strict=True):
            rows.append({"radius": radius} | measured(stages[at], test, "psi"))
    return _means(pl.DataFrame(rows), "radius")


def stagewise(tiny: bool) -> Result:
    """As `costs`, with `psi`. MarginBoost.L1 runs 300 rounds a radius, and MarginBoost once."""
    methods = {
        "optimum": _sweep("threenorm", "psi", 0.1, tiny),
        "MarginBoost.L1": _sweep("threenorm", "psi", 0.1, tiny, _ROUNDS),
        "MarginBoost": _along_one_run(tiny),
    }
    named = (curve.with_columns(method=pl.lit(name)) for name, curve in methods.items())
    sweeps = pl.concat(named, how="diagonal")
    return _best(sweeps, "method"), {"figure-1-3": _curves(sweeps, "method")}
