"""Experiments for chapters 2 and 3, which have none in the thesis."""

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

import stumprank as sr
from experiments.common import Result, lines, stderr
from stumprank import metrics, theory
from tests.support.workloads import regime

_EXCESSES = ["excess cost", "excess error"]


def _additive(rows: int, rng: np.random.Generator) -> tuple[NDArray[np.float64], ...]:
    """Five uniform features, and chances whose log-odds are a slope, a wave, a step and a fold."""
    x = rng.uniform(-1, 1, (rows, 5))
    return x, expit(x[:, 0] + np.sin(3 * x[:, 1]) + (x[:, 2] > 0.3) + np.abs(x[:, 3]) - 1)


def excess_risk(tiny: bool) -> Result:
    """The true chances are known, so the excess over the Bayes risk needs no test labels.

    The promised powers are those for V = 6. Theorem 15's penalty is not tested by this, since its
    constants are unknown.
    """
    rng, logit, rows = np.random.default_rng(0), theory.cost("logit"), []
    test, chance = _additive(50_000, rng)
    for n in (250, 500) if tiny else (250, 1000, 4000, 16_000, 64_000, 256_000):
        radii = {"auto": "auto", "penalized": "penalized", "schedule": theory.radius_schedule(n)}
        for _ in range(1 if tiny else 5):
            x, eta = _additive(n, rng)
            y = rng.random(n) < eta
            for name, radius in radii.items():
                f = sr.AdditiveClassifier(radius=radius, n_jobs=1).fit(x, y).decision_function(test)
                # The true chances give the risks with no noise from test labels.
                cost = chance * logit.phi(-f) + (1 - chance) * logit.phi(f) - logit.entropy(chance)
                error = np.abs(2 * chance - 1) * ((f > 0) != (chance > 0.5))
                rows.append((name, n, cost.mean(), error.mean()))
    trials = pl.DataFrame(rows, ["radius", "rows", *_EXCESSES], orient="row")
    means = trials.group_by("radius", "rows", maintain_order=True).mean()
    size, excess = pl.col("rows").log(), {name: pl.col(name).log() for name in _EXCESSES}
    table = means.group_by("radius", maintain_order=True).agg(
        pl.last(*_EXCESSES),
        **{f"{k} slope": pl.cov(size, v) / size.var() for k, v in excess.items()},
    )
    charts = (lines(means, "rows", name, "radius", log="xy") for name in _EXCESSES)
    return table, {"excess-risk": alt.hconcat(*charts)}


def variance(tiny: bool) -> Result:
    """A normal score, and a real label that is the score plus as much noise."""
    rng, rows = np.random.default_rng(0), []
    for n in (50, 200) if tiny else (50, 200, 800, 3200):
        estimates = []
        for _ in range(5 if tiny else 2000):
            score = rng.standard_normal(n)
            y = score + rng.standard_normal(n)
            whole = metrics.hoeffding_decomposition(y, score)
            split = metrics.ranking_risk(y, score, estimator="split")
            estimates.append((whole.risk, split, whole.variance))
        u, split, reported = np.transpose(estimates)
        rows.append((n, u.var(ddof=1), split.var(ddof=1), reported.mean()))
    names = ["U-statistic", "split sample", "U-statistic, as reported"]
    variances = pl.DataFrame(rows, ["rows", *names], orient="row")
    long = variances.unpivot(index="rows", variable_name="estimator", value_name="variance")
    table = variances.select(
        "rows", pl.col(names) * pl.col("rows"), ratio=pl.col(names[1]) / pl.col(names[0])
    )
    return table, {"variance": lines(long, "rows", "variance", "estimator", log="xy")}


def local_auc(tiny: bool) -> Result:
    """One feature's effect reverses among the highest rows, so a fit must choose which to serve."""
    (test, labels), rows = regime(1000 if tiny else 100_000, seed=1000), []
    for seed in range(1 if tiny else 10):
        train = regime(400 if tiny else 5000, seed)
        for name, top in {"plain": None, "top=0.05": 0.05}.items():
            scores = sr.AdditiveClassifier(top=top, n_jobs=1).fit(*train).predict_score(test)
            for u in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0):
                values = (metrics.local_auc(labels, scores, u, normalize=n) for n in (False, True))
                rows.append((name, u, *values))
    trials = pl.DataFrame(rows, ["fit", "top", "local AUC", "share of its maximum"], orient="row")
    means = trials.group_by("top", "fit", maintain_order=True).agg(
        pl.all().mean(), stderr("local AUC")
    )
    chart = lines(means, "top", "share of its maximum", "fit", log="x")
    return means.filter(pl.col("top").is_in([0.05, 1.0])), {"local-auc": chart}
