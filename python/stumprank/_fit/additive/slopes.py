"""`linear=`: one slope for a column. The solver fits it to the mean values of fine intervals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.binning import MAX_BINS, Binning
from stumprank._data.feature import Feature
from stumprank._data.intake.decide import Source
from stumprank._data.intake.plan import Intake
from stumprank._data.streaming import sampled_rows
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, dot
from stumprank._spec.terms import Slope, Term

# Beyond this, a value's square would overflow.
_LARGEST = 1e140
# Edges for rows that the sample lacks, at these multiples of its range beyond each end.
_BEYOND = 4.0 ** np.arange(-2, 6)
# The usual distance of a value from its interval's mean, over the width of most of the values.
_FINE_ENOUGH = 0.01
_MOST_EDGES = 8000


def require_plain(
    names: Sequence[str], sample: Training, binning: Binning, crossed: Iterable[int]
) -> None:
    """`crossed` are the places of the features in the interactions that the user listed."""
    in_tables = {sample.names[at] for at in crossed}
    for name in names:
        fault = None
        if sample.types[sample.names.index(name)] not in ("number", "boolean"):
            fault = "does not hold numbers"
        elif name in {*binning.categorical, *binning.fixed}:
            fault = "is also given as categories, or with bins"
        elif name in in_tables:
            fault = "is in an interaction, whose table would go flat where the slope goes on"
        if fault:
            raise InputError(argument("linear") + f" names {name!r}, which {fault}")


def sign(name: str, direction: str | None) -> str | None:
    """A slope is monotone whichever way it goes."""
    if direction in ("peak", "valley"):
        raise InputError(f"column {name!r} has one slope, so it can have no {direction}")
    return direction if direction in ("increasing", "decreasing") else None


def finely_cut(feature: Feature, column: pl.Series, threads: int | None) -> Feature:
    """With intervals that fit in a byte, unless heavy tails would leave those too coarse."""
    whole = replace(feature, edges=(), rounded=False)
    values = np.sort(_ordinary(whole, column[sampled_rows(len(column), 1)], threads)[2])
    if not len(values):
        return whole
    reach = (values[-1] - values[0] or abs(values[0]) or 1) * _BEYOND
    edges = _edges(values, max(MAX_BINS - len(feature.levels) - 2 * len(reach) - 1, 1))
    slots = np.searchsorted(edges, values, "right")
    errors = values - (np.bincount(slots, values) / np.bincount(slots).clip(min=1))[slots]
    if np.sqrt(np.mean(errors**2)) > _FINE_ENOUGH * np.ptp(np.quantile(values, [0.1, 0.9])):
        edges = _edges(values, _MOST_EDGES)
    edges = np.unique(np.concatenate([values[0] - reach, edges, values[-1] + reach]))
    return replace(whole, edges=tuple(edges.tolist()))


def _edges(values: Floats, most: int) -> Floats:
    """Among sorted values. A third part equal counts, a third equal widths, a third the tails."""
    if len(distinct := np.unique(values)[1:]) <= most:
        return distinct
    ranks = (np.arange(len(values)) + 0.5) / len(values)
    tails = np.log(ranks / (1 - ranks))
    progress = ranks + (values - values[0]) / np.ptp(values) + tails / np.ptp(tails)
    goals = np.linspace(progress[0], progress[-1], most + 1)[1:]
    return np.unique(values[np.searchsorted(progress, goals)])


def _ordinary(feature: Feature, column: pl.Series, threads: int | None) -> tuple[Any, Any, Floats]:
    """Which rows hold neither a code nor a gap, and their slots and values."""
    slots = _core.tables.locate([feature], [column], threads)[0]
    rows = slots < feature.intervals
    values = column.alias("").cast(pl.Float64).to_numpy()[rows]
    if not np.abs(values).max(initial=0) < _LARGEST:
        raise InputError(
            f"column {feature.name!r} has a slope, but reaches {np.abs(values).max():g} in size; "
            "correct those rows, or make them missing"
        )
    return rows, slots[rows], values


def interval_means(
    source: Source, intake: Intake, features: Sequence[Feature], threads: int | None
) -> list[list[float]]:
    """A further read of the rows. Intervals without any are placed among those with some."""
    parts = source.each_part(partial(_sums, intake, features, threads))
    means = []
    for feature in features:
        weights, totals = np.sum([part[feature.name] for part in parts], axis=0)
        found, seen = np.array([-np.inf, *(feature.edges or ())]), weights > 0
        found[seen] = totals[seen] / weights[seen]
        ends = (found[seen].min(), found[seen].max()) if seen.any() else (0, 0)
        # Rounding must not put them out of order.
        means.append(np.maximum.accumulate(found.clip(*ends)).tolist())
    return means


def _sums(
    intake: Intake,
    features: Sequence[Feature],
    threads: int | None,
    batches: Iterable[Training],
    _: int,
) -> Mapping[str, Any]:
    """By interval: the weight, and its product with the value."""
    sums = {feature.name: np.zeros((2, feature.intervals)) for feature in features}
    for batch in map(intake.parsed, batches):
        for feature in features:
            column = batch.columns[batch.names.index(feature.name)]
            rows, slots, values = _ordinary(feature, column, threads)
            weights = np.ones(len(values)) if batch.weights is None else batch.weights[rows]
            for own, amounts in zip(sums[feature.name], (weights, weights * values), strict=True):
                own += np.bincount(slots, amounts, feature.intervals)
    return sums


def slope_term(feature: Feature, means: Sequence[float], scores: Floats, census: Floats) -> Term:
    """From the solver's table, which is zero at the mean."""
    count, places = feature.intervals, np.array(means)
    shares = census[:count, 1] / (census[:count, 1].sum() or 1)
    centre = dot(shares, places)
    varies = np.count_nonzero(shares) > 1
    rate = (scores[count - 1] - scores[0]) / (places[-1] - places[0]) if varies else 0.0
    slope = Slope(float(rate) + 0.0, centre, dot(shares, np.abs(places - centre)))
    tallies = np.vstack([census[:count].sum(axis=0), census[count:]])
    return Term.sloped(
        replace(feature, type="number", edges=()), slope, np.append(0.0, scores[count:]), tallies
    )
