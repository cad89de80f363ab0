"""From an additive model's scores to a card's whole points."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core, _frames, _vectors
from stumprank._bodies.additive import Additive, Table
from stumprank._errors import InputError, warn
from stumprank._feature import Feature
from stumprank._link import Link
from stumprank._model import Model
from stumprank._scorecard.content import Characteristic, Content, Population, Scale
from stumprank._scorecard.reasons import default_texts
from stumprank._vectors import Floats, Label


def content_of(model: Model, bad: Any, scale: Scale, fixed: Collection[str] = ()) -> Content:
    """The features named in `fixed` keep their bins, and their place on the card."""
    body, link, (negative, positive) = _scalable(model)
    if bad not in (negative, positive):
        raise InputError(f"bad={bad!r} is not one of the labels, {negative!r} and {positive!r}")
    points_to_bad = bad == positive
    # Points for each unit of the model's log-odds.
    rate = -scale.factor if points_to_bad else scale.factor
    intercept = scale.offset + rate * (link.slope * body.intercept + link.shift)

    every = []
    for feature, table in zip(model._features, body.tables, strict=True):
        exact = rate * link.slope * np.array(table.scores)
        points = np.rint(exact)
        if np.ptp(points) == 0:
            points[:] = 0
        # What rounding takes from the average applicant goes back into the intercept.
        intercept += replace(table, scores=tuple(exact - points)).mean()
        merged = _merged(feature, points, merge=feature.name not in fixed)
        every.append(_characteristic(*merged, points, table, points_to_bad=points_to_bad))

    if not any(any(each.points) for each in every):
        warn("no column earns any points, so the card gives every applicant the same score")
    kept = [each for each in every if any(each.points) or each.feature.name in fixed]
    good, bad = (negative, positive) if points_to_bad else (positive, negative)
    inputs = model._about.inputs
    return Content(inputs, good, bad, scale, round(intercept), tuple(kept or every[:1]))


def _scalable(model: Model) -> tuple[Additive, Link, tuple[Label, Label]]:
    body, about = model._body, model._about
    if not isinstance(body, Additive):
        fault = f"this model is of kind {body.kind!r}"
    elif about.labels is None or about.link is None:
        fault = "the scores of a ranker, or of the hinge cost, are not log-odds"
    elif about.link.flip_rate:
        fault = "with label_smoothing the scores are not log-odds"
    else:
        return body, about.link, about.labels
    raise InputError(
        f"a scorecard needs one table of log-odds for each feature, but {fault}; use fit_scorecard"
    )


def _merged(feature: Feature, points: Floats, *, merge: bool) -> tuple[Feature, list[list[int]]]:
    """Join neighbouring intervals, and categories, of equal points. Also gives the old slots."""
    sources = [[slot] for slot in range(feature.slot_count)]
    if merge and feature.edges:
        steps = np.flatnonzero(np.diff(points[: feature.intervals]))
        runs = np.split(np.arange(feature.intervals), steps + 1)
        sources[: feature.intervals] = [run.tolist() for run in runs]
        feature = replace(feature, edges=tuple(feature.edges[step] for step in steps))
    elif merge and feature.categorical:
        alike: dict[float, list[int]] = {}
        for slot in range(1, feature.missing_slot):
            alike.setdefault(points[slot], []).append(slot)
        sources[1:-1] = groups = [alike[each] for each in sorted(alike)]
        members = ((m for slot in group for m in feature.levels[slot - 1]) for group in groups)
        feature = replace(feature, levels=tuple(tuple(sorted(each)) for each in members))
    return feature, sources


def _characteristic(
    feature: Feature, sources: list[list[int]], points: Floats, table: Table, *, points_to_bad: bool
) -> Characteristic:
    def gathered(tally: Any) -> Any:
        return tuple(sum(tally[slot] for slot in slots) for slots in sources)

    weights, bads = gathered(table.weights), None
    if table.positives is not None:
        bads = gathered(table.positives)
        if not points_to_bad:
            bads = tuple(max(0.0, both - goods) for both, goods in zip(weights, bads, strict=True))
    whole = tuple(int(points[slots[0]]) for slots in sources)
    texts = default_texts(feature, whole)
    return Characteristic(feature, whole, texts, gathered(table.counts), weights, bads)


def with_population(content: Content, reference: Any, weight: Any) -> Content:
    """Record how the rows of `reference` earn their points."""
    features, found = [each.feature for each in content.scored], dict[int, Floats]()
    tables = [np.array(each.points, dtype=np.int32) for each in content.scored]
    for batch, weights in _weighted_batches(content, reference, weight):
        slots = _core.tables.locate(features, _frames.feature_columns(batch, features), None)
        parts = [table[each] for table, each in zip(tables, slots, strict=True)]
        points = sum(parts, np.full(batch.height, content.intercept_points))
        least = int(points.min())
        places = points - least
        masses = np.bincount(places, weights)
        taken = np.flatnonzero(masses)
        sums = (np.bincount(places, p if weights is None else p * weights)[taken] for p in parts)
        for place, row in zip(taken, np.column_stack([masses[taken], *sums]), strict=True):
            found[least + int(place)] = found.get(least + int(place), 0.0) + row
    if not found:
        raise InputError("reference has no rows, or all of its weights are zero")
    totals = tuple(sorted(found))
    mass, *point_sums = map(tuple, np.array([found[total] for total in totals]).T.tolist())
    return replace(content, population=Population(totals, mass, tuple(point_sums)))


def _weighted_batches(
    content: Content, reference: Any, weight: Any
) -> Iterator[tuple[pl.DataFrame, Floats | None]]:
    named = [weight] if isinstance(weight, str) else []
    batches: Any
    if isinstance(reference, pl.LazyFrame) and (named or weight is None):
        names = dict.fromkeys([*(each.feature.name for each in content.scored), *named])
        batches = _frames.select(reference, list(names)).collect_batches()
    else:
        batches = [_frames.as_frame(reference, content.inputs, "the card")]
    for batch in batches:
        given = _frames.column(batch, weight) if named else weight
        if batch.height:
            yield batch, _vectors.weight_values(given, batch.height)
