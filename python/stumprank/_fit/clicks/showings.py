"""Where each document of each query was shown, how often, and with how many clicks."""

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import vectors
from stumprank._data.repeats import Index, mixed, queries_of_lists
from stumprank._data.training import Training
from stumprank._data.vectors import Floats


def positions(rows: Training) -> Floats:
    given = rows.others["position"]
    values = vectors.real_values(given, "the positions")
    if (unfit := ~((values >= 0) & (values < 2**53) & (values == np.floor(values)))).any():
        raise InputError(
            f"{vectors.describe(given, 'the positions')} must be whole numbers, counted from 0 or "
            f"1 at the top, but one is {values[unfit.argmax()]:g}"
        )
    return values


def of(rows: Training, shown: Floats, clicks: Floats, share: float) -> pl.DataFrame:
    """A slim copy of a `share` of the lists, drawn so that a query's visits stay together."""
    assert rows.offsets is not None
    starts, grades = rows.offsets[:-1], rows.grades()
    named = [role for role in ("validation_group", "document") if role in rows.others]
    keys = {role: rows.ids(role) for role in named} | {"features": rows.hashes}
    is_first = np.zeros(rows.rows, dtype=bool)
    is_first[starts] = True
    if (impressions := rows.others.get("impressions")) is None:
        is_summed = (grades > 0) & (grades < 1)
    else:
        is_summed = vectors.real_values(impressions, "the impressions") > 1
    frame = pl.DataFrame(
        {
            **keys,
            "is_first": is_first,
            "is_summed": is_summed,
            "is_graded": (grades > 1) & (impressions is None),
            "position": positions(rows),
            "shown": shown,
            "clicks": clicks,
        }
    )
    if share >= 1:
        return frame
    draws = mixed(np.minimum.reduceat(mixed(next(iter(keys.values()))), starts)) / 2.0**64
    return frame.filter(np.repeat(draws < share, np.diff(rows.offsets)))


def cells(rows: pl.DataFrame) -> pl.DataFrame:
    """`shown` and `clicks` by `document` and `position`. A document is one query's."""
    rows = rows.with_columns(list=pl.col("is_first").cum_sum() - 1)
    # A visit has one row at each position, and a query's whole log has many.
    rows = rows.with_columns(is_visit=(pl.col("position").n_unique() == pl.len()).over("list"))
    key = rows["document" if "document" in rows.columns else "features"].to_numpy()
    is_summed = rows["is_summed"].any() and not rows["is_visit"].all()
    queries = rows["list"].to_numpy() if is_summed else _queries(rows)
    rows = rows.with_columns(document=mixed(queries.astype(np.uint64)) + mixed(key, 1))
    # Two rows of one visit are two documents, whatever they have in common.
    twins = rows.filter("is_visit", pl.struct("list", "document").is_duplicated())
    rows = rows.join(twins.select("document"), "document", "anti")
    found = rows.group_by("document", "position").agg(pl.sum("shown", "clicks"))
    if rows["is_graded"].any() and found.height == rows.height and not rows["is_visit"].all():
        raise InputError(
            "the log has one row for each query, document and position, and labels above 1. If "
            "those are numbers of clicks, pass the times that each row was shown as "
            + argument("impressions")
        )
    return found.filter(pl.col("shown") > 0).sort("document", "position")


def _queries(rows: pl.DataFrame) -> Index:
    """A number for each row's query: its validation group, or that of the lists like its own."""
    if "validation_group" in rows.columns:
        return rows["validation_group"].to_numpy().view(np.intp)
    offsets = np.append(np.flatnonzero(rows["is_first"]), rows.height)
    found = queries_of_lists(rows["features"].to_numpy(), offsets)
    if "document" in rows.columns:
        # Kindred queries share ids too, so those serve only if the features change between visits.
        by_id = queries_of_lists(rows["document"].to_numpy(), offsets)
        repeats = [len(each) - 1 - each.max() for each in (found, by_id)]
        found = by_id if repeats[1] > 2 * repeats[0] else found
    return np.repeat(found, np.diff(offsets))
