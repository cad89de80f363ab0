"""A LazyFrame's rows can be matched by position only if its query fixes their order."""

from collections.abc import Mapping, Sized
from typing import Any

import polars as pl

from stumprank._base.errors import InputError


def require_fixed_order(table: Any, matched: str) -> None:
    """`matched` names what has a value for each row, such as "the labels"."""
    if isinstance(table, pl.LazyFrame) and not has_fixed_order(table):
        raise InputError(
            "the LazyFrame's rows come in no fixed order, as after a join, group_by or unique, so "
            f"{matched} cannot be matched to them by position; collect it first, or give that step "
            "maintain_order"
        )


def require_named(table: Any, *given: Any) -> None:
    """If any of `given` is a vector, and not a column's name, the order must be fixed."""
    if any(isinstance(each, Sized) and not isinstance(each, str | Mapping) for each in given):
        require_fixed_order(table, "labels, weights or ids that are not among its columns")


def has_fixed_order(frame: pl.LazyFrame) -> bool:
    """Whether every run of the query gives its rows in the same order."""
    # The optimiser drops a wish to keep an order which it knows that the input lacks.
    try:
        plan = frame.unique(maintain_order=True).explain()
    except pl.exceptions.PolarsError:
        # Reading the frame will say what is wrong with it.
        return True
    return not plan.startswith("UNIQUE[maintain_order: false")
