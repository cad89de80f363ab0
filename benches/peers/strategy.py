"""Whether the intervals of profit cover."""

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison
from benches.peers.lending import loan_card

ACCEPTED = (0.05, 0.2, 0.5, 0.9)
DESIGNS = ("independent", "sampled goods", "a panel")


def profit_coverage(card, design, rows, runs, seed=0):
    """At each of `ACCEPTED`, the share of samples whose interval holds the book's own profit."""
    book = sr.datasets.make_loans(50_000, seed=7)
    at = [card.points(book).quantile(1 - share) for share in ACCEPTED]
    given = {"gain": pl.col("loan_amount") * 0.1, "loss": "loan_amount", "at": at}
    truth = sr.cutoffs(card, book, "label", **given, validation_group=False)["profit"]
    chances = np.where(book["label"] == 1, 1, 0.2 if design == "sampled goods" else 1)
    book = book.with_columns(w=1 / chances)
    rng, covered = np.random.default_rng(seed), 0
    for _ in range(runs):
        sample = book[rng.choice(book.height, rows, p=chances / chances.sum())].with_row_index()
        if design == "a panel":
            sample = sample[np.repeat(np.arange(rows), rng.integers(1, 8, rows))]
        found = sr.cutoffs(card, sample, "label", **given, weight="w", validation_group="index")
        covered += ((found["low"] <= truth) & (truth <= found["high"])).to_numpy()
    return (covered / runs)[::-1]


@comparison
def profit_intervals():
    card = loan_card(20_000)
    for design in DESIGNS:
        for share, covered in zip(ACCEPTED, profit_coverage(card, design, 1_000, 500), strict=True):
            yield Row(f"coverage, {design}, {share:.0%} accepted", "", "", covered, at_least=0.93)
