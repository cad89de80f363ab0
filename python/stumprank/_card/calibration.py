"""Moving a card's points so that they stand for the right odds. The scale never changes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._card import editing, rounding, rows
from stumprank._card.logistic import Directions, Regression, whitened
from stumprank._card.population import with_population
from stumprank._data import frames
from stumprank._data.row_order import require_named
from stumprank._data.vectors import Floats
from stumprank._spec.card import MAX_POINTS, Characteristic, Content, Earlier, Edit, Scale

_SLACK = 1e-4


def calibrated(content: Content, data: Any, label: Any, bad_rate: Any, weight: Any) -> Content:
    if bad_rate is None and label is None:
        raise InputError("calibrate needs " + argument("bad_rate") + ", or data and a label")
    if data is None and not (label is None and weight is None):
        raise InputError("label and sample_weight describe the rows of data; pass that too")
    rate = None if bad_rate is None else checks.number("bad_rate", bad_rate, 0, 1)
    before, slope, observed, steps = content.intercept_points, None, None, []
    made = [edit.details for edit in content.standing if edit.kind == "calibrate"]
    is_elsewhere = bool(made and made[-1].get("elsewhere"))
    if data is not None:
        require_named(data, label, weight)
        if not isinstance(data, pl.LazyFrame):
            data = frames.as_frame(data, content.inputs, "the card")
        weight = rows.as_fitted(content, weight, data)
        is_elsewhere = not rows.Labelled(data, None, weight).are_training_rows(content)
        if label is not None:
            slope, observed = _slope(content, _outcomes(content, data, label, weight))
            content = _sloped(content, slope)
            rate = rate or observed
            steps.append(f"multiplied the fitted points by {slope:.3f}")
        content = with_population(content, data, weight)
    assert rate is not None
    content = _shifted(content, round(_shift_to(content, rate)))
    shift = content.intercept_points - before
    steps.append(f"moved the intercept by {shift:+} points")
    aside = " The effect of the overrides is estimated." if content.earlier else ""
    text = f"Calibrated to a bad rate of {rate * 100:.3g}%: {', and '.join(steps)}.{aside}"
    asked = None if bad_rate is None else rate
    details = {"bad_rate": asked, "slope": slope, "shift": shift}
    if is_elsewhere:
        details["elsewhere"] = True
    if asked is not None and observed is not None:
        # The points that would bring the card back to the rate in these rows.
        details["beyond_observed"] = round(_shift_to(content, observed))
    return editing.noted(content, "calibrate", text, **details)


def carried_over(edit: Edit, old: Content, new: Content, given: rows.Labelled) -> Content:
    """A calibration made again on the refit `new`. `old` is the card that it gave before.

    The rows of a refit may be the old ones, or those that were calibrated on, or others. So `new`
    takes the mean probability that `old` has on them, and the part of the slope that they lack.
    """
    made, data, masses = edit.details, given.data, given.masses
    old, steps, slope = _without_absent(old, {*data.collect_schema().names()}), [], made["slope"]
    if slope is not None:
        slope = _slope_left(slope, old, new, given)
        new = _sloped(new, slope)
        steps.append(f"multiplied the fitted points by {slope:.3f}")
    if made["bad_rate"] is None or made.get("elsewhere"):
        applicants = with_population(old, data, masses).population
        assert applicants is not None
        rate = _mean_pd(old, applicants.totals, applicants.weights, made.get("rounding", 0))
    else:
        rate = made["bad_rate"]
    new = with_population(new, data, masses) if new.population is None else new
    shift = round(exact := _shift_to(new, rate))
    steps.append(f"moved the intercept by {shift:+} points")
    text = f"Calibrated as before, to {rate * 100:.3g}% on these rows: {', and '.join(steps)}."
    # With what rounding took, so that the level does not wander from refit to refit.
    details = made | {"slope": slope, "shift": shift, "rounding": round(exact - shift, 3)}
    return editing.noted(_shifted(new, shift), "calibrate", text, **details)


def undone(content: Content, edit: Edit) -> Content:
    content, slope = _shifted(content, -edit.details["shift"]), edit.details["slope"]
    return content if slope is None else _sloped(content, 1 / slope)


def _slope_left(slope: float, old: Content, new: Content, given: rows.Labelled) -> float:
    """The multiple under which `new` stands to these outcomes as `old` does.

    New rows can make a calibration needless, but never stronger, nor its opposite.
    """
    if given.are_training_rows(old):
        return slope
    was, now = (
        _likeliest_slope(_outcomes(each, given.data, given.label, given.masses), each.scale)
        for each in (old, new)
    )
    if not (was and now):
        return slope
    # A fit's slope on its own rows shows its shrinkage, and so does that of `old` on much the
    # same rows. On others it does not, and a fresh fit is taken at its word. The lesser change
    # is made.
    fresh = 1 / math.prod(edit.details.get("slope") or 1 for edit in new.edits)
    multiples = [float(np.median([own / was, slope, 1])) for own in (now, fresh)]
    return min(multiples, key=lambda multiple: abs(multiple - slope))


def _without_absent(content: Content, columns: set[str]) -> Content:
    """A table that reads a column which the rows lack gives everyone its mean points."""
    absent = [each for each in content.characteristics if not {*each.term.names} <= columns]
    if not absent and content.about.offset in {None, *columns}:
        return content
    others = tuple(each for each in content.characteristics if each not in absent)
    if not others or content.about.offset not in {None, *columns}:
        lacking = sorted({each.name for each in content.spec().columns} - columns)
        raise InputError(f"the refit cannot keep the calibration without the columns {lacking}")
    points = content.intercept_points + round(sum(each.term.table.mean() for each in absent))
    return replace(
        content, characteristics=others, intercept_points=points, population=None, earlier=None
    )


def _sloped(content: Content, slope: float) -> Content:
    """The tables are rounded together, so that a monotone total stays so."""
    every = content.characteristics
    exact = [each.term.with_scores(_scaled(each, slope)) for each in every]
    locked = [each.locked for each in every]
    changed = []
    for each, points in zip(every, rounding.whole_points(exact, locked), strict=True):
        errors = each.stderr and tuple(e and float(f"{e * slope:.4g}") for e in each.stderr)
        changed.append(replace(editing.with_points(each, [*map(int, points)]), stderr=errors))
    return editing.repointed(content, changed)


def _scaled(each: Characteristic, slope: float) -> Floats:
    """Locked bins stay, and no run of intervals that leads away from one crosses it."""
    old = np.array(each.points, dtype=np.float64)
    new, intervals = old * slope, 0 if each.crossed else each.feature.intervals
    for lock in (at for at in each.locked if at < intervals):
        for side in (np.arange(lock, intervals), np.arange(lock, -1, -1)):
            steps = np.sign(np.diff(old[side]))
            way = next(filter(None, steps), 0)
            run = side[1:][np.logical_and.accumulate(steps * way >= 0)]
            new[run] = old[lock] + way * np.maximum(way * (new[run] - old[lock]), 0)
    new[[*each.locked]] = old[[*each.locked]]
    return new


def _outcomes(content: Content, data: Any, label: Any, weight: Any) -> pl.DataFrame:
    """The `weight` and the `bads` at each pair of `free` and `locked` points."""
    tables = [np.array(each.points) for each in content.scored]
    masks = [np.isin(range(len(each.points)), each.locked) for each in content.scored]
    found = []
    for batch in rows.batches(content, data, weight, label):
        parts = list(zip(tables, masks, batch.slots, strict=True))
        columns = {
            "free": sum((table * ~mask)[slots] for table, mask, slots in parts),
            "locked": sum(((table * mask)[slots] for table, mask, slots in parts), batch.offsets),
            "weight": batch.weights,
            "bads": batch.weights * np.asarray(batch.is_bad),
        }
        found.append(pl.DataFrame(columns).group_by("free", "locked").sum())
    if not found:
        raise InputError("data has no rows, or all of its weights are zero")
    return pl.concat(found).group_by("free", "locked").sum().sort("free", "locked")


def _slope(content: Content, outcomes: pl.DataFrame) -> tuple[float, float]:
    """The likeliest multiple of the free points, and the bad rate."""
    weights, bads = outcomes["weight"].to_numpy(), outcomes["bads"].to_numpy()
    if not bads.any() or (bads >= weights).all():
        raise InputError("the labels have only one class; calibrating on outcomes needs both")
    if not (slope := _likeliest_slope(outcomes, content.scale)):
        fault = "split goods from bads perfectly" if slope is None else "do not rank the outcomes"
        raise InputError(
            f"the points {fault} in these rows, so no slope can be fitted; check the label, use "
            "more rows, or calibrate with " + argument("bad_rate") + " alone"
        )
    return slope, float(bads.sum() / weights.sum())


def _likeliest_slope(outcomes: pl.DataFrame, scale: Scale) -> float | None:
    """None if it is infinite, and 0 if it is not positive."""
    free, locked, weights, bads = outcomes.to_numpy().astype(np.float64).T
    if np.ptp(free) == 0:
        return 1.0
    free, locked = ((np.average(p, weights=weights) - p) / scale.factor for p in (free, locked))
    if free[bads > 0].min() >= free[bads < weights].max():
        return None
    rate, design = bads.sum() / weights.sum(), np.column_stack([np.ones_like(free), free])
    # The solver's tolerance suits weights of about this size.
    weights, bads = (each * (1000 / weights.sum()) for each in (weights, bads))
    basis = whitened(design.T * (weights * rate * (1 - rate)) @ design)[0]
    start = np.array([math.log(rate / (1 - rate)), 0])
    model = Regression(design, weights, bads, locked)
    beta, _ = model.likeliest(start, Directions.every(basis), tolerance=1e-15)
    return max(float(beta[1]), 0.0)


def _shifted(content: Content, shift: int) -> Content:
    population = content.population
    if population is not None:
        population = replace(population, totals=tuple(t + shift for t in population.totals))
    return replace(
        content, intercept_points=content.intercept_points + shift, population=population
    )


def _shift_to(content: Content, rate: float) -> float:
    if (population := content.population) is not None:
        return _root(partial(_mean_pd, content, population.totals, population.weights), rate)
    if content.earlier is not None:
        return _estimated_shift(content, content.earlier, rate)
    raise InputError("the card records no applicants to average over; pass some as data")


def _estimated_shift(content: Content, earlier: Earlier, rate: float) -> float:
    """After overrides: the shift that held before, plus what each changed feature adds to it."""
    population = earlier.population
    totals, weights = np.add(population.totals, content.intercept_points), population.weights
    shift = before = _root(partial(_mean_pd, content, totals, weights), rate)
    parts = zip(content.characteristics, earlier.points, population.point_sums, strict=True)
    for each, points, sums in parts:
        reached = np.flatnonzero(each.term.table.weights)
        old, masses = np.take(points, reached), np.take(each.term.table.weights, reached)
        if (changes := np.take(each.points, reached) - old).any():
            joint = _by_total_and_bin(np.array(weights), np.divide(sums, weights), masses, old)
            moved = np.add.outer(totals, changes).ravel()
            shift += _root(partial(_mean_pd, content, moved, joint.ravel()), rate) - before
    if abs(shift - before) > content.scale.pdo / 4:
        warn(
            f"the overrides move the average applicant by about {before - shift:+.0f} points, so "
            "this calibration may be a few points out; pass the development rows as data"
        )
    return shift


def _by_total_and_bin(weights: Floats, means: Floats, masses: Floats, points: Any) -> Floats:
    """The most even table with each total's weight and mean points, and each bin's mass."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    weights, masses, unit = weights / weights.sum(), masses / masses.sum(), np.ptp(points) or 1
    points, means, scales = points / unit, means / unit, np.sqrt(weights)

    def logits(at: Floats) -> Floats:
        tilts = np.outer(at[len(masses) :] / scales, points)
        return np.asarray(np.log(masses) + at[: len(masses)] + tilts)

    def dual(at: Floats) -> tuple[float, Floats]:
        by_bin, by_total = np.split(at, [len(masses)])
        shares = log_softmax(logits(at), axis=1)
        # The slack allows for a population that is not the training rows.
        value = weights @ (logits(at) - shares)[:, 0] + _SLACK * by_bin @ by_bin / 2
        value -= by_bin @ masses + by_total @ (scales * means)
        shares = np.exp(shares)
        slopes = weights @ shares - masses + _SLACK * by_bin, scales * (shares @ points - means)
        return float(value), np.concatenate(slopes)

    best = minimize(dual, np.zeros(len(masses) + len(weights)), jac=True, method="L-BFGS-B").x
    return np.asarray(weights[:, None] * np.exp(log_softmax(logits(best), axis=1)))


def _mean_pd(content: Content, totals: Any, weights: Any, shift: float) -> float:
    return float(np.average(content.scale.probabilities(np.add(totals, shift)), weights=weights))


def _root(mean_pd: Callable[[float], float], rate: float) -> float:
    # SciPy is slow to import, and scoring does without it.
    from scipy.optimize import bisect

    return float(
        bisect(lambda s: mean_pd(s) - rate, -(2**10) * MAX_POINTS, 2**10 * MAX_POINTS, xtol=1e-4)
    )
