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
from stumprank._card import editing, rounding, rows, scaling
from stumprank._card.design import likeliest
from stumprank._data.intake.sampling import Roles
from stumprank._data.vectors import Floats
from stumprank._spec.card import MAX_POINTS, Characteristic, Content, Earlier

_SLACK = 1e-4


def calibrated(content: Content, data: Any, label: Any, bad_rate: Any, weight: Any) -> Content:
    if bad_rate is None and label is None:
        raise InputError("calibrate needs bad_rate=, or data and a label")
    if data is None and not (label is None and weight is None):
        raise InputError("label and sample_weight describe the rows of data; pass that too")
    rate = None if bad_rate is None else checks.number("bad_rate", bad_rate, 0, 1)
    before, slope, observed, steps = content.intercept_points, None, None, []
    if data is not None:
        weight = rows.as_fitted(content, weight, data)
        if label is not None:
            slope, observed = _slope(content, _outcomes(content, data, label, weight))
            content = _sloped(content, slope)
            rate = rate or observed
            steps.append(f"multiplied the fitted points by {slope:.3f}")
        content = scaling.with_population(content, data, weight)
    assert rate is not None
    content = _shifted(content, round(_shift_to(content, rate)))
    shift = content.intercept_points - before
    steps.append(f"moved the intercept by {shift:+} points")
    aside = " The effect of the overrides is estimated." if content.earlier else ""
    text = f"Calibrated to a bad rate of {rate * 100:.3g}%: {', and '.join(steps)}.{aside}"
    asked = None if bad_rate is None else rate
    details = {"bad_rate": asked, "slope": slope, "shift": shift}
    if asked is not None and observed is not None:
        # The points that would bring the card back to the rate in these rows.
        details["beyond_observed"] = round(_shift_to(content, observed))
    return editing.noted(content, "calibrate", text, **details)


def carried_over(old: Content, new: Content, data: Any, masses: Roles) -> Content:
    """With the slope of `old`'s calibrations, and its mean probability over `data`."""
    made = [edit.details for edit in old.edits if edit.kind == "calibrate"]
    slope, beyond = 1.0, 0
    for each in made:
        is_shift = each["slope"] is None
        slope *= 1 if is_shift else each["slope"]
        beyond = beyond - each["shift"] if is_shift else each.get("beyond_observed", 0)
    applicants = scaling.with_population(old, data, masses).population
    assert applicants is not None
    rate = _mean_pd(old, applicants.totals, applicants.weights, 0)
    new = scaling.with_population(_sloped(new, slope), data, masses)
    shift = round(_shift_to(new, rate))
    text = (
        f"Calibrated as before the refit: multiplied the fitted points by {slope:.3f}, and moved "
        f"the intercept by {shift:+} points."
    )
    details = {"bad_rate": made[-1]["bad_rate"], "slope": slope, "shift": shift}
    return editing.noted(_shifted(new, shift), "calibrate", text, **details, beyond_observed=beyond)


def _sloped(content: Content, slope: float) -> Content:
    """The tables are rounded together, so that a monotone total stays so."""
    every = content.characteristics
    exact = [each.term.with_scores(_scaled(each, slope)) for each in every]
    locked = {name for each in every if each.locked for name in each.term.names}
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
            "locked": sum((table * mask)[slots] for table, mask, slots in parts),
            "weight": batch.weights,
            "bads": batch.weights * np.asarray(batch.is_bad),
        }
        found.append(pl.DataFrame(columns).group_by("free", "locked").sum())
    if not found:
        raise InputError("data has no rows, or all of its weights are zero")
    return pl.concat(found).group_by("free", "locked").sum().sort("free", "locked")


def _slope(content: Content, outcomes: pl.DataFrame) -> tuple[float, float]:
    """The likeliest multiple of the free points, and the bad rate."""
    free, locked, weights, bads = outcomes.to_numpy().astype(np.float64).T
    if not bads.any() or (bads >= weights).all():
        raise InputError("the labels have only one class; calibrating on outcomes needs both")
    rate = float(bads.sum() / weights.sum())
    if np.ptp(free) == 0:
        return 1.0, rate
    free, locked = (
        (np.average(p, weights=weights) - p) / content.scale.factor for p in (free, locked)
    )
    design = np.column_stack([np.ones_like(free), free])
    # The solver's tolerance suits weights of about this size.
    weights, bads = (each * (1000 / weights.sum()) for each in (weights, bads))
    beta, _ = likeliest(
        lambda at: design @ at + locked,
        lambda masses: masses @ design,
        lambda masses: design.T * masses @ design,
        weights,
        bads,
        np.array([math.log(rate / (1 - rate)), 0]),
    )
    is_separable = free[bads > 0].min() >= free[bads < weights].max()
    if is_separable or beta[1] <= 0:
        fault = "split goods from bads perfectly" if is_separable else "do not rank the outcomes"
        raise InputError(
            f"the points {fault} in these rows, so no slope can be fitted; check the label, use "
            "more rows, or calibrate with bad_rate= alone"
        )
    return float(beta[1]), rate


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
