"""Whether backtests, alarms and impact ratios keep their level, and what monitoring costs.

The tests run the same simulations with fewer repeats.
"""

import time
from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, duration


def backtest_rejections(true_rate, repeats, *, goods=0.05, uneven=0.0, test="jeffreys"):
    """How often a stated PD of 2% is rejected at 5%, in 20,000 loans whose goods are sampled."""
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(repeats):
        bads = rng.binomial(20_000, true_rate)
        y = np.repeat([1, 0], [bads, rng.binomial(20_000 - bads, goods)])
        weight = np.where(y, 1, 1 / goods) * rng.lognormal(0, uneven, len(y))
        table = sr.metrics.calibration_table(y, np.full(len(y), 0.02), weight=weight, test=test)
        rejected += table["p_value"][0] < 0.05
    return rejected / repeats


def impact_coverage(card, pool, rows, repeats, *, weighted=False):
    """How often the interval covers the ratio in `pool`, for renters against everyone else."""
    points = card.points(pool).to_numpy()
    cutoff, renter = np.quantile(points, 0.4), (pool["home_ownership"] == "rent").to_numpy()
    approved, rng, covered = points >= cutoff, np.random.default_rng(0), 0
    truth = approved[renter].mean() / approved[~renter].mean()
    weights = np.where(pool["label"], 1.0, 10.0 if weighted else 1.0)
    pool = pool.select(card.features).with_columns(renter=renter, weight=weights)
    settings = {"cutoff": cutoff, "reference_group": False, "weight": "weight"}
    for _ in range(repeats):
        drawn = pool[rng.choice(pool.height, rows, p=1 / weights / (1 / weights).sum())]
        found = sr.fairness(card, drawn, group="renter", **settings).row(1, named=True)
        covered += found["low"] <= truth <= found["high"]
    return covered / repeats


def false_alarms(card, rows, periods, **settings):
    """The shares of feature-periods with an alarm, and with a p-value under 5%, with no drift."""
    loans = sr.datasets.make_loans(rows * periods, seed=rows)
    shuffled = np.random.default_rng(0).permutation(loans.height) % periods
    found = sr.monitor(card, loans, by=shuffled, **settings)
    return found["alarm"].mean(), (found["p_value"] < 0.05).mean()


def loan_card(rows):
    return sr.fit_scorecard(sr.datasets.make_loans(rows).drop("application_date"), "label", bad=1)


@comparison
def backtest_level():
    for test, uneven in (("jeffreys", 0), ("binomial", 0), ("jeffreys", 0.5)):
        design = f"{test} test, goods sampled at 5%{', uneven weights' * bool(uneven)}"
        level, power = (
            backtest_rejections(rate, 4000, test=test, uneven=uneven) for rate in (0.02, 0.026)
        )
        yield Row(f"a true PD of 2% is rejected: {design}", "", "", level, at_most=0.08)
        yield Row(f"2.6% against a stated 2% is rejected: {design}", "", "", power, at_least=0.9)


@comparison
def impact_intervals():
    card, pool = loan_card(20_000), sr.datasets.make_loans(50_000, seed=1)
    for rows, weighted in ((100, False), (2_000, False), (2_000, True)):
        covered = impact_coverage(card, pool, rows, 4000, weighted=weighted)
        measure = f"coverage in {rows:,} rows{', goods sampled at 10%' * weighted}"
        yield Row(measure, "", "", covered, at_least=0.93)


@comparison
def monitor_alarms():
    card = loan_card(20_000)
    for rows, periods in ((200, 400), (200_000, 10)):
        alarms, _ = false_alarms(card, rows, periods)
        yield Row(
            f"feature-periods with an alarm, {rows:,} rows each", "", "", alarms, at_most=0.05
        )


@comparison
def monitor_speed():
    # Copies of one sample would be found, and monitored as the panel that they are.
    card, samples = loan_card(20_000), (sr.datasets.make_loans(10**6, seed=k) for k in range(1, 11))
    loans = pl.concat([each[*card.features, "application_date"] for each in samples], rechunk=True)

    def seconds(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    for name, rows in (("a frame", loans), ("a LazyFrame", loans.lazy())):
        works = partial(card.points, rows), partial(sr.monitor, card, rows, by="application_date")
        scoring, watching = (min(seconds(work) for _ in range(2)) for work in works)
        measure = f"monitoring 10M rows of {name} by month, over scoring them, in processor time"
        yield Row(
            measure,
            duration(watching),
            f"scoring {duration(scoring)}",
            watching / scoring,
            at_most=3,
        )
