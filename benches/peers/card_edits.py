"""What it costs to edit a card, and to test its features."""

from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, duration, timed


def book(rows, features):
    """Every feature has an effect, so all stay on the card."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return pl.DataFrame(X).with_columns(label=rng.logistic(size=rows) < X.sum(axis=1) / 4 - 2)


@comparison
def card_edits():
    rows = book(30_000, 20)
    first, card = timed(partial(sr.fit_scorecard, rows, "label", bad=True), 3)
    name, given = card.features[0], (rows, "label")
    bins = card.table().filter(feature=name)["bin"].to_list()
    edited = card.with_points({(name, bins[-2]): -9}).calibrate(*given, bad_rate=0.05)
    for edit, work in {
        "join two bins": lambda: card.merge_bins(*given, name, bins[:2]),
        "split a bin": lambda: card.split_bin(*given, name, 0.123),
        "lock a bin": lambda: card.refit(*given, fixed_points={name: {bins[0]: 15}}),
        "drop a feature": lambda: card.refit(*given, drop=name),
        "join, on a calibrated card": lambda: edited.merge_bins(*given, name, bins[:2]),
    }.items():
        own = timed(work, 3)[0]
        against = f"first fit {duration(first)}"
        yield Row(f"{edit}, 30,000 × 20", duration(own), against, own / first, at_most=1.5)


@comparison
def card_tests():
    """Twice the features may take four times as long: twice the fits, each twice as wide."""
    times = []
    for features in 40, 80:
        rows = book(20_000, features)
        card = sr.fit_scorecard(rows, "label", bad=True)
        times.append(timed(partial(card.feature_tests, rows, "label"), 2)[0])
    against = f"40 features {duration(times[0])}"
    yield Row(
        "80 features, 20,000 rows", duration(times[1]), against, times[1] / times[0], at_most=5
    )
