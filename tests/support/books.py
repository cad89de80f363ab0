"""Data split over Parquet files, for streamed and distributed fits, and a click log."""

from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

import stumprank as sr


def classifier(**arguments):
    return sr.AdditiveClassifier(**{"radius": 3, "max_bins": 32, **arguments})


def ranker(**arguments):
    return sr.AdditiveRanker(**{"radius": 2, "max_bins": 32, "pair_weight": "uniform", **arguments})


def write_files(frame, folder, cuts=(0.2, 0.2, 0.7), prefix="part"):
    """The glob of files that end at these shares of the rows. By default the second is empty."""
    folder.mkdir(parents=True, exist_ok=True)
    ends = [0, *(int(cut * frame.height) for cut in cuts), frame.height]
    for at, (start, end) in enumerate(pairwise(ends)):
        frame[start:end].write_parquet(folder / f"{prefix}{at:03}.parquet")
    return str(folder / "*.parquet")


def arranged(loans, order):
    return loans if order is None else loans.sort(order, maintain_order=True)


def searches(rows, layout):
    """Queries of 20 rows: "together", "scattered", with "text" ids, or one "long" query."""
    frame = sr.datasets.make_search(rows).drop("docid")
    if layout == "long":
        return frame.with_columns(pl.col("qid").clip(upper_bound=rows // 80))
    if layout == "text":
        frame = frame.with_columns(qid=pl.format("the query numbered {}", "qid"))
    return frame if layout == "together" else frame.sample(fraction=1, shuffle=True, seed=0)


def weighted(frame):
    """A `weight` column that is zero for the first quarter and more, where labels are null."""
    row = pl.int_range(pl.len())
    weight = pl.when(row < frame.height // 4).then(0).otherwise(row % 3 * 0.75)
    return frame.with_columns(weight=weight, label=pl.when(weight > 0).then("label"))


def largest_difference(one, other, frame):
    return (one.predict_score(frame) - other.predict_score(frame)).abs().max()


def loans(rows, seed=0):
    """Without the date, which a fit would leave out with a warning."""
    return sr.datasets.make_loans(rows, seed=seed).drop("application_date")


def panel(loans, months=6):
    """Monthly snapshots of each `loan`, in which one column drifts."""
    rng, numbered = np.random.default_rng(0), loans.with_row_index("loan")
    drifts = (pl.Series(rng.normal(0, 0.02, loans.height)) for _ in range(months))
    return pl.concat(numbered.with_columns(pl.col("debt_to_income") + each) for each in drifts)


def draw_labels(log_odds, rng):
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(np.int8)


def tangled(rows, seed=0):
    """A book with all that a fit may use, and the true log-odds of its `label`.

    `a` and `b` interact, and so do `c` and `kind`. `a` has nulls and the code −9. `shop` has 300
    labels, `prior` is an offset, and each `customer` has two rows.
    """
    rng = np.random.default_rng(seed)
    a, b, c, prior = rng.normal(size=(4, rows)).round(2)
    kind, shop, state = rng.integers(0, 5, rows), rng.integers(0, 300, rows), rng.random(rows)
    is_null, is_coded = state < 0.08, state > 0.92
    slope = np.select([is_null, is_coded], [2.0, -2.0], 1.5 * np.tanh(a))
    log_odds = slope * np.tanh(b) + 0.6 * a * ~(is_null | is_coded) + 0.4 * b + prior - 0.5
    log_odds += np.array([-1.2, -0.6, 0, 0.6, 1.2])[kind] * c + 0.7 * np.sin(shop**2)
    frame = pl.DataFrame(
        {
            "a": pl.Series(np.select([is_null, is_coded], [np.nan, -9], a), nan_to_null=True),
            "b": b,
            "c": c,
            "kind": np.array(list("vwxyz"))[kind],
            "shop": [f"shop {each}" for each in shop],
            "prior": prior,
            "customer": np.arange(rows) // 2,
            "label": draw_labels(log_odds, rng),
        }
    )
    return frame, log_odds


# name -> (an estimator's maker, and arguments of its fit on `tangled`)
FULL_FITS = {
    "classifier": (
        partial(sr.AdditiveClassifier, interactions="auto", special={"a": [-9]}),
        {"validation_group": "customer", "offset": "prior"},
    ),
    "regressor": (
        partial(sr.AdditiveRegressor, loss="logit", interactions=1),
        {"validation": tangled(1000, seed=1)[0], "validation_group": "customer", "offset": "prior"},
    ),
    "ranker": (
        partial(sr.AdditiveRanker, interactions=[("c", "kind")], pair_weight="uniform"),
        {"qid": "customer", "offset": "prior"},
    ),
}


def clicks(queries=200, visits=12, jitter=2.0, power=1.0, seed=0):
    """Visits of ten rows in about the order of `bm25`, seen with chance position ** -power."""
    rng = np.random.default_rng(seed)
    documents = sr.datasets.make_search(12 * queries, query_size=12, seed=seed).drop("docid")
    log = pl.concat(documents.with_columns(pl.col("qid") * visits + k) for k in range(visits))
    shown = log.select("qid", shown=log["bm25"] + rng.normal(0, jitter, log.height))
    ranks = shown.select(position=pl.col("shown").rank("ordinal", descending=True).over("qid"))
    log = log.hstack(ranks)
    log = log.filter(pl.col("position") <= 10).sort("qid", "position")
    chance = (0.1 + 0.2 * log["label"]) / log["position"].to_numpy() ** power
    return log.with_columns(label=(chance > rng.random(log.height)).cast(pl.Int8))
