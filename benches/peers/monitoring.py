"""Which faults the monitor catches, and how often it cries wolf.

The tests run the same simulations with fewer repeats.
"""

from functools import cache, partial

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison

DEBT, USE, BAD = pl.col("debt_to_income"), pl.col("credit_utilization"), pl.col("label")
INCOME, LATE = pl.col("annual_income"), pl.col("months_since_delinquency")
# From 0 to 1, and unrelated to every column.
LOT = (pl.int_range(pl.len()) * 0.6180339887).mod(1)


def changed(*columns, **named):
    return lambda rows: rows.with_columns(*columns, **named)


FAULTS = {
    "a share arrives as a percentage": changed(DEBT * 100),
    "a fifth of a column is lost": changed(pl.when(LOT > 0.2).then(USE)),
    "a category is renamed": changed(pl.col("home_ownership").replace("rent", "tenant")),
    "gaps are filled with zero": changed(INCOME.fill_null(0)),
    "a code changes": changed(LATE.replace(-7, 0)),
    "two columns are swapped": changed(debt_to_income=USE, credit_utilization=DEBT),
    "a column is capped": changed(USE.clip(upper_bound=0.6)),
    "younger people apply": lambda rows: rows.filter((pl.col("age") < 35) | (LOT < 0.5)),
    "the bad rate rises by half": changed(BAD | (LOT < 0.046).cast(pl.Int8)),
    "four bads in ten go unrecorded": changed(BAD * (LOT > 0.4)),
    "half the labels are joined to other loans": changed(
        label=pl.when(pl.int_range(pl.len()).is_between(pl.len() / 4, pl.len() * 0.75))
        .then(BAD.reverse())
        .otherwise(BAD)
    ),
    "the bureau's data are joined to other loans": changed(
        pl.col(
            "credit_utilization",
            "credit_history_months",
            "recent_inquiries",
            "months_since_delinquency",
        ).reverse()
    ),
}


def loans(rows, seed):
    return sr.datasets.make_loans(rows, seed=seed).drop("application_date")


def sampled(rows):
    """Every bad and a tenth of the goods, weighted back."""
    kept = rows.filter((BAD == 1) | (LOT < 0.1))
    return kept.with_columns(weight=pl.when(BAD == 1).then(1.0).otherwise(10.0))


def panel(rows):
    """Each loan up to eleven times."""
    repeats = np.random.default_rng(0).integers(1, 12, rows.height)
    return rows.with_row_index("loan")[np.repeat(np.arange(rows.height), repeats)]


def card(rows, **arguments):
    return sr.fit_scorecard(rows, "label", bad=1, special=[-7, -9], **arguments)


def overridden(rows):
    fitted = card(rows)
    bins = fitted.table().filter(feature="credit_utilization", kind="interval")["bin"]
    return fitted.with_points({("credit_utilization", each): 0 for each in bins})


def as_it_is(rows):
    return rows


# How each is fitted, and what is done to its training rows and to the later ones.
SUBJECTS = {
    "a card": (card, as_it_is),
    "a card set to a long-run rate": (lambda rows: card(rows).calibrate(bad_rate=0.05), as_it_is),
    "an overridden card": (overridden, as_it_is),
    "a card on sampled goods": (partial(card, sample_weight="weight"), sampled),
    "a card on a panel": (partial(card, validation_group="loan"), panel),
    "class weights": (
        lambda rows: sr.AdditiveClassifier(class_weight="balanced").fit(rows, "label"),
        as_it_is,
    ),
    "trees": (lambda rows: sr.BoostingClassifier().fit(rows, "label"), as_it_is),
    "a ranker": (lambda rows: sr.AdditiveRanker().fit(rows, "label"), as_it_is),
    "a regressor": (lambda rows: sr.AdditiveRegressor(loss="poisson").fit(rows, "label"), as_it_is),
}


def alarmed(subject, rows, **arguments):
    """The periods in which any check needs attention."""
    checks = sr.monitor(subject, rows, label="label", checks=True, **arguments)
    return checks.filter(pl.col("verdict").is_in(["Watch", "Review"]))["sample"].n_unique()


@cache
def fitted(name, rows, seed):
    fit, prepared = SUBJECTS[name]
    return fit(prepared(loans(rows, seed)))


def false_alarms(name, trained, size, periods, fits):
    """Each fit has periods of its own, since they share its errors."""
    prepared, count = SUBJECTS[name][1], 0
    for seed in range(fits):
        later = loans(size * periods, 1_000 + seed).with_columns(at=pl.int_range(pl.len()) // size)
        count += alarmed(fitted(name, trained, seed), prepared(later), by="at")
    return count / periods / fits


@comparison
def monitor_faults():
    for name in ("a card", "trees"):
        subjects = [fitted(name, 20_000, seed) for seed in range(5)]
        months = [loans(5_000, 100 + seed) for seed in range(20)]
        for fault, plant in FAULTS.items():
            caught = [alarmed(subjects[k % 5], plant(rows)) for k, rows in enumerate(months)]
            yield Row(
                f"caught in 5,000 rows, {name}: {fault}", "", "", np.mean(caught), at_least=0.9
            )


@comparison
def monitor_stable():
    for name in SUBJECTS:
        for size, periods, fits in ((300, 50, 12), (3_000, 15, 20), (20_000, 2, 50)):
            share = false_alarms(name, 8_000, size, periods, fits)
            yield Row(
                f"stable periods of {size:,} with any alarm, {name}", "", "", share, at_most=0.02
            )
