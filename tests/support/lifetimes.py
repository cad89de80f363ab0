"""Loans whose true hazards are known, and a cumulative incidence that we did not write."""

import numpy as np
import polars as pl
from scipy.special import expit
from statsmodels.duration.survfunc import SurvfuncRight

TERM = 60


def applicants(n, rng):
    grade = rng.choice(["a", "b", "c"], n)
    return pl.DataFrame(
        {"score": rng.normal(size=n), "ltv": rng.uniform(40, 110, n), "grade": grade}
    )


def true_hazards(loans, jobless):
    """By loan and age from 1: the chances of default and of payoff."""
    ages = np.arange(1, TERM + 1)
    score, ltv = (loans[name].to_numpy()[:, None] for name in ("score", "ltv"))
    grade = loans["grade"].replace_strict({"a": -0.4, "b": 0.0, "c": 0.5}).to_numpy()[:, None]
    risk = -0.8 * np.tanh(score) + 0.03 * np.maximum(ltv - 75, 0) + grade
    default = expit(-5.3 + risk + 0.8 * np.exp(-(((ages - 20) / 14) ** 2)) + 0.2 * (jobless - 6))
    return default, expit(-4.4 + 0.3 * score + 0.015 * ages - 0.08 * (jobless - 6))


def true_lifetime_pd(loans, jobless):
    default, payoff = true_hazards(loans, jobless)
    alive = np.cumprod(1 - default - payoff, axis=1) / (1 - default - payoff)
    return (alive * default).sum(axis=1)


def simulated(n, seed=0, *, cycle=2.0):
    """A panel, and the same loans with a row each. A third enter late, and many are censored."""
    rng = np.random.default_rng(seed)
    loans, ages = applicants(n, rng), np.arange(1, TERM + 1)
    jobless = np.round(6 + cycle * np.sin((rng.integers(0, 120, n)[:, None] + ages) / 11), 1)
    default, payoff = true_hazards(loans, jobless)
    draws = rng.random((n, TERM))
    codes = np.where(draws < default, 1, 2 * (draws < default + payoff))
    entry = np.where(rng.random(n) < 1 / 3, rng.integers(1, 24, n), 0)
    stop = entry + rng.integers(12, 100, n)
    is_seen = (
        (np.cumsum(codes, axis=1) == codes) & (ages > entry[:, None]) & (ages <= stop[:, None])
    )
    loan, at = np.nonzero(is_seen)
    panel = loans[loan].with_columns(loan=loan, age=ages[at], jobless=jobless[loan, at])
    panel = panel.with_columns(status=codes[loan, at])
    last = panel.unique("loan", keep="last", maintain_order=True)
    return panel, last.with_columns(entry=entry[last["loan"]]).drop("jobless", "loan")


def aalen_johansen(entry, duration, outcome, cause, censored, ages):
    """From statsmodels' survival and risk sets under late entry."""
    entry, duration = np.asarray(entry, float), np.asarray(duration, float)
    # To statsmodels, a loan is at risk at its entry too.
    whole = SurvfuncRight(duration, np.asarray(outcome != censored), entry=entry + 0.5)
    own = [np.sum((duration == time) & np.asarray(outcome == cause)) for time in whole.surv_times]
    steps = np.append(1, whole.surv_prob[:-1]) * own / whole.n_risk
    return np.array([steps[whole.surv_times <= age].sum() for age in ages])
