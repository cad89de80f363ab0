"""A card's reference applicants, by their total points."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from stumprank._base.errors import InputError
from stumprank._card import rows
from stumprank._data.intake.sampling import Roles
from stumprank._data.vectors import Floats
from stumprank._spec.card import Content, Population


def with_reference(content: Content, reference: Any, weight: Any) -> Content:
    """As `with_population`, for arguments that a user may leave out."""
    if reference is not None:
        return with_population(content, reference, rows.as_fitted(content, weight, reference))
    if weight is not None:
        raise InputError("sample_weight weighs the rows of reference; pass that too")
    return content


def with_population(content: Content, reference: Any, masses: Roles) -> Content:
    """Record how the rows of `reference` earn their points."""
    return counted(content, rows.batches(content, reference, masses))


def counted(content: Content, batches: Iterable[rows.Batch]) -> Content:
    """`batches` are in its scored terms."""
    found = dict[int, Floats]()
    tables = [np.array(each.points, dtype=np.int32) for each in content.scored]
    for batch in batches:
        weights = batch.weights
        parts = [table[each] for table, each in zip(tables, batch.slots, strict=True)]
        points = sum(parts, batch.offsets + content.intercept_points)
        least = int(points.min())
        places = points - least
        sizes = np.bincount(places, weights)
        taken = np.flatnonzero(sizes)
        sums = (np.bincount(places, p * weights)[taken] for p in parts)
        for place, row in zip(taken, np.column_stack([sizes[taken], *sums]), strict=True):
            found[least + int(place)] = found.get(least + int(place), 0.0) + row
    if not found:
        raise InputError("reference has no rows, or all of its weights are zero")
    totals = tuple(sorted(found))
    mass, *point_sums = map(tuple, np.array([found[total] for total in totals]).T.tolist())
    return replace(content, population=Population(totals, mass, tuple(point_sums)), earlier=None)
