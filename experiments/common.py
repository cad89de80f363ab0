"""Breiman's problems, the two test measures, and the one kind of chart."""

from typing import Any

import altair as alt
import polars as pl

from stumprank import datasets, theory

# A table of figures, and charts by the names of their files.
Result = tuple[pl.DataFrame, dict[str, Any]]

PROBLEMS = {
    "twonorm": datasets.make_twonorm,
    "threenorm": datasets.make_threenorm,
    "ringnorm": datasets.make_ringnorm,
}
MEASURES = ["test cost", "test error"]


def samples(problem: str, trial: int, test_rows: int, **shape: Any) -> list[pl.DataFrame]:
    """100 training rows and a test set. A trial has the same features at every level of noise."""
    sizes = enumerate((100, test_rows))
    return [PROBLEMS[problem](rows, seed=2 * trial + part, **shape) for part, rows in sizes]


def measured(scores: pl.Series, test: pl.DataFrame, cost: str) -> dict[str, float]:
    margins = scores.to_numpy() * (2 * test["label"].to_numpy() - 1)
    errors = (margins < 0) + (margins == 0) / 2
    return {"test cost": theory.cost(cost).phi(-margins).mean(), "test error": errors.mean()}


def stderr(column: str) -> pl.Expr:
    return (pl.col(column).std() / pl.len().sqrt()).alias(f"{column} ±")


def lines(data: pl.DataFrame, x: str, y: str, colour: str, log: str = "") -> alt.Chart:
    """`log` holds the letters of the axes that are logarithmic."""
    scales = {
        axis: alt.Scale(type="log", nice=False) if axis in log else alt.Scale(zero=False)
        for axis in "xy"
    }
    return (
        alt.Chart(data.select(x, y, colour), width=240, height=170)
        .mark_line()
        .encode(
            alt.X(f"{x}:Q", scale=scales["x"], axis=alt.Axis(tickCount=5)),
            alt.Y(f"{y}:Q", scale=scales["y"], axis=alt.Axis(tickCount=5)),
            alt.Color(f"{colour}:N", legend=alt.Legend(labelLimit=300)),
        )
    )
