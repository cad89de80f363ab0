"""Data split over Parquet files, for streamed and distributed fits."""

from itertools import pairwise

import polars as pl

import stumprank as sr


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
