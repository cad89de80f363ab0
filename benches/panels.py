"""Coverage of 95% intervals, and false alarms, where each loan has several rows.

`python -m benches.panels` prints the table that docs/metrics.md sums up.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr

import stumprank as sr
from benches.coverage import Floats, World
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.stability import share_noise, shift_p_value

LOANS = 1000
TOP = 0.2
# The share of a score's noise that stays with the loan.
LASTING = 0.7
# In the weighted design, this share of the good loans is kept.
KEPT = 0.3
GRADES = 5
# Monitored against each fit.
PERIODS = 20
SECOND_SHARE, SECOND_SHIFT = 0.3, 0.4
DECILES = np.array([-1.28, -0.84, -0.52, -0.25, 0, 0.25, 0.52, 0.84, 1.28])


@dataclass(frozen=True)
class Panel:
    """Loans of `months` rows. One that goes bad is so in its last 1 to `months` rows."""

    months: int
    weighted: bool
    loans: int = LOANS
    # The mean chance that a loan goes bad. Each loan's own is uniform, from zero to twice this.
    risk: float = 0.15

    @property
    def bad_months(self) -> float:
        """The share of a bad loan's rows that are bad."""
        return (self.months + 1) / (2 * self.months)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats, dict[str, Any]]:
        """Each row's label and true chance of being bad, and the arguments of the design."""
        chance = rng.uniform(0, 2 * self.risk, round(self.loans / KEPT))
        is_bad = rng.random(len(chance)) < chance
        share = np.where(is_bad | (not self.weighted), 1, KEPT)
        kept = np.flatnonzero(rng.random(len(chance)) < share)[: self.loans]
        first = np.where(is_bad[kept], rng.integers(self.months, size=len(kept)), self.months)
        loan = np.repeat(np.arange(len(kept)), self.months)
        y = (np.arange(self.months) >= first[:, None]).ravel()
        design: dict[str, Any] = {"validation_group": loan}
        if self.weighted:
            design["weight"] = (rng.lognormal(0, 0.5, len(kept)) / share[kept])[loan]
        return y, chance[kept][loan] * self.bad_months, design

    def noise(self, rng: np.random.Generator, rows: int) -> Floats:
        lasting = np.repeat(rng.standard_normal(rows // self.months), self.months)
        return math.sqrt(LASTING) * lasting + math.sqrt(1 - LASTING) * rng.standard_normal(rows)


Trial = Callable[[Panel, np.random.Generator], dict[str, Any]]


@cache
def _true_auc(rate: float, top: float, strength: float) -> float:
    y, score, _ = World((1 - rate, rate), "plain").population()
    density = np.exp(-((score - strength * y) ** 2) / 2) * np.where(y, rate, 1 - rate)
    return sr.metrics.local_auc(y, score, top, weight=density)


def ranking(panel: Panel, rng: np.random.Generator) -> dict[str, Any]:
    y, _, design = panel.draw(rng)
    shared, first, second = (panel.noise(rng, len(y)) for _ in range(3))
    a, b = y + (shared + first) / math.sqrt(2), 0.8 * y + (shared + second) / math.sqrt(2)
    rate = panel.risk * panel.bad_months
    whole, local = _true_auc(rate, 1.0, 1.0), _true_auc(rate, TOP, 1.0)
    return {
        "AUC": _covers(sr.metrics.auc_interval(y, a, **design), whole),
        "local AUC": _covers(sr.metrics.auc_interval(y, a, top=TOP, **design), local),
        "difference of AUCs": _covers(
            sr.metrics.compare_auc(y, a, b, **design), whole - _true_auc(rate, 1.0, 0.8)
        ),
    }


def backtest(panel: Panel, rng: np.random.Generator) -> dict[str, Any]:
    y, chance, design = panel.draw(rng)
    whole = sr.metrics.calibration_table(y, chance, grade=np.zeros(len(y)), **design)
    edges = np.arange(1, GRADES) / GRADES * 2 * panel.risk * panel.bad_months
    grades = sr.metrics.calibration_table(y, chance, bins=edges, **design)["p_value"].to_numpy()
    low, high, p_value = whole["low", "high", "p_value"].row(0)
    return {
        "bad rate": low <= panel.risk * panel.bad_months <= high,
        "backtest at 5%, two-sided": abs(p_value - 0.5) > 0.475,
        "backtest at 5%, worst grade": grades < 0.05,
        "backtest at 1%, worst grade": grades < 0.01,
    }


@cache
def _model() -> tuple[sr.Model, float]:
    """A model of `x` with one step at zero, and a cut-off that approves the rows below it."""
    x = np.linspace(-1, 1, 400)
    fitted = sr.AdditiveClassifier(edges={"x": [0.0]}).fit(
        pl.DataFrame({"x": x}), (x >= 0) ^ (np.arange(len(x)) % 5 == 0)
    )
    return fitted.model_, fitted.model_.predict_score(pl.DataFrame({"x": [-1.0, 1.0]})).mean()


def impact(panel: Panel, rng: np.random.Generator) -> dict[str, Any]:
    y, _, design = panel.draw(rng)
    second = np.repeat(rng.random(len(y) // panel.months) < SECOND_SHARE, panel.months)
    x = panel.noise(rng, len(y)) + SECOND_SHIFT * second - 0.5
    model, cutoff = _model()
    found = sr.fairness(
        model, pl.DataFrame({"x": x}), group=second, cutoff=cutoff, reference_group=False, **design
    )
    low, high = found.filter("group")["low", "high"].row(0)
    return {"impact ratio": low <= ndtr(0.5 - SECOND_SHIFT) / ndtr(0.5) <= high}


def stability(panel: Panel, rng: np.random.Generator) -> dict[str, Any]:
    masses, noises = [], []
    for _ in range(2):
        y, _, design = panel.draw(rng)
        cases, bands = (
            Cases.of(len(y), **design),
            np.searchsorted(DECILES, y + panel.noise(rng, len(y))),
        )
        masses.append(np.bincount(bands, cases.masses, len(DECILES) + 1))
        noises += share_noise(cases, bands)
    p_value = shift_p_value(np.array(masses), noises)
    return {"PSI test at 5%": p_value < 0.05, "PSI test at 1%": p_value < 0.01}


def alarms(panel: Panel, repeats: int) -> dict[str, float]:
    """The stable periods in which the monitor raises any PSI alarm, however small the PSI."""
    rng, raised = np.random.default_rng(0), []

    def book(period: int) -> pl.DataFrame:
        y, _, design = panel.draw(rng)
        columns = {"x": y + panel.noise(rng, len(y)), "z": y + panel.noise(rng, len(y)), "y": y}
        loan = design["validation_group"] + period * panel.loans
        return pl.DataFrame(
            {**columns, "w": design.get("weight", 1.0), "loan": loan, "period": period}
        )

    for _ in range(repeats // PERIODS):
        fitted = sr.AdditiveClassifier(edges=dict.fromkeys("xz", DECILES.tolist()))
        fitted.fit(book(0).drop("period"), "y", sample_weight="w", validation_group="loan")
        later = pl.concat(map(book, range(1, PERIODS + 1)))
        found = sr.monitor(fitted, later, by="period", min_psi=0)
        raised += list(
            found.group_by("period").agg((pl.col("alarm") | pl.col("score_alarm")).any())["alarm"]
        )
    return {"the monitor's PSI alarms, at 1%": float(np.mean(raised))}


def _covers(interval: Any, truth: float) -> bool:
    return bool(interval.low <= truth <= interval.high)


def rates(trial: Trial, panel: Panel, repeats: int) -> dict[str, float]:
    """How often each of a trial's events happens; of one for each grade, the most often."""
    rng = np.random.default_rng(0)
    found = [trial(panel, rng) for _ in range(repeats)]
    return {name: float(np.mean([each[name] for each in found], axis=0).max()) for name in found[0]}


def table(repeats: int) -> Iterator[str]:
    panels = [Panel(months, w) for w in (False, True) for months in (1, 6, 24)]
    names = [f"{each.months}{', weighted' * each.weighted}" for each in panels]
    yield f"| rows a loan | {' | '.join(names)} |\n" + "|---" * (len(panels) + 1) + "|"
    trials = (partial(rates, trial) for trial in (ranking, impact, backtest, stability))
    for simulate in (*trials, alarms):
        found = [simulate(panel, repeats) for panel in panels]
        for name in found[0]:
            yield f"| {name} | {' | '.join(f'{each[name]:.3f}' for each in found)} |"


if __name__ == "__main__":
    for row in table(repeats=2000):
        print(row, flush=True)
