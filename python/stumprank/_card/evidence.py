"""How firmly the rows support each bin's points, and the rows that evidence is taken from."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._card.design import MOST_BINS, Design, indicators
from stumprank._card.logistic import whitened
from stumprank._data import frames
from stumprank._data.intake.sampling import Roles, Sampling, record_of
from stumprank._data.row_order import require_named
from stumprank._data.vectors import Floats
from stumprank._spec import listing
from stumprank._spec.card import Characteristic, Content

# A fit records standard errors only where that costs little beside it.
_CHEAP_WORK, _CHEAP_ROWS, _CHEAP_BINS = 150_000_000, 250_000, 600


def with_cheap_errors(
    content: Content,
    data: Any,
    label: Any,
    sample_weight: Any = None,
    validation_group: Any = None,
    counts: Any = None,
) -> Content:
    """For the training rows, and the arguments that the fit was given."""
    scored, record = content.scored, content.training
    count = sum(scored[0].term.table.counts) if record is None else record.rows
    bins = sum(len(each.points) for each in scored)
    if count > _CHEAP_ROWS or count * len(scored) ** 2 > _CHEAP_WORK or bins > _CHEAP_BINS:
        return content
    if validation_group is None and (record is None or record.grouping is None):
        # The fit has just looked.
        validation_group = False
    return _with_errors(
        content, design_of(content, data, label, sample_weight, validation_group, counts)
    )


def standard_errors(content: Content, *rows: Any) -> pl.Series:
    """In the order of the card's table. `rows` are the arguments of `feature_tests`, or Nones."""
    if any(each is not None for each in rows):
        content = _with_errors(content, design_of(content, *rows))
    elif not any(each.stderr for each in content.characteristics):
        raise InputError(
            "this card records no standard errors, as when it is large or was not made by "
            "fit_scorecard; pass its training rows as data= and label="
        )
    every = content.characteristics
    errors = [
        each.stderr[entry.at] if each.stderr and entry.at not in each.locked else None
        for each, entries in ((every[at], own) for at, own in listing.printed(content.terms))
        for entry in entries
    ]
    return pl.Series("stderr", errors, pl.Float64)


def design_of(
    content: Content, data: Any, label: Any, weight: Any, group: Any, counts: Any
) -> Design:
    if data is None or label is None:
        raise InputError("evidence needs both data and its label")
    if (bins := sum(len(each.points) for each in content.scored)) > MOST_BINS:
        raise InputError(f"the card has {bins:,} bins; the limit for evidence is {MOST_BINS:,}")
    require_named(data, label, weight, group, counts)
    record = record_of(content.training, content.settings)
    lazy = isinstance(data, pl.LazyFrame)
    data = data if lazy else frames.as_frame(data, content.inputs, "the card")
    roles = Roles.of(record, data.collect_schema().names(), weight, counts, group)
    # A search for groups reads every column.
    if lazy and roles.validation_group is not None:
        named = (label, roles.weight, roles.counts, roles.validation_group)
        features = [each.name for each in content.spec().columns]
        used = [*features, *(each for each in named if isinstance(each, str))]
        data = frames.select(data, list(dict.fromkeys(used)))
    frame = frames.as_frame(data)
    sampling = Sampling.read(frame, record, roles, label)
    sampling.warn()
    return Design.of(content, frame, label, sampling)


def _with_errors(content: Content, design: Design) -> Content:
    from scipy.linalg import block_diag

    model, values = design.regression, design.values_of(content)
    curvature = design.gram(model.curvatures(values))
    spread = curvature if design.is_plain else design.spread(model.residuals(values))
    masses, bads = design.totals(design.weights), design.totals(design.weights * design.is_bad)
    has_both = (bads > 0) & (design.totals(design.weights * ~design.is_bad) > 0)
    parts = list(zip(content.scored, design.spans, strict=True))
    basis = block_diag(*(_own_directions(each, masses[span]) for each, span in parts))
    seen, unseen = (basis @ part for part in whitened(basis.T @ curvature @ basis))
    covariance = seen @ (seen.T @ spread @ seen) @ seen.T
    unseen = np.linalg.qr(unseen)[0]
    found = {}
    for (each, span), firsts in zip(parts, design.firsts, strict=True):
        # Bins with the same rows in two features, such as "no record", cannot be told apart.
        alike = np.abs(unseen[span, None] - unseen[None, span]).max(axis=2, initial=0) < 1e-6
        own = alike[np.argmax(alike @ masses[span])]
        shares = masses[span] * own / (masses[span] @ own)
        if each.term.is_rule:
            # Its points stand against the rows outside it.
            own, shares = alike[1] & has_both[span][1], np.array([0.0, 1.0])
        contrasts = np.eye(len(shares)) - shares
        variances = np.einsum("ij,ij->i", contrasts @ covariance[span, span], contrasts)
        errors = content.scale.factor * np.sqrt(variances.clip(0))
        is_known = own & has_both[span] & (shares < 1) & basis[span].any()
        # The last digits would differ between machines.
        rounded = (float(f"{errors[at]:.4g}") if is_known[at] else None for at in firsts)
        found[id(each)] = tuple(rounded)
    every = (replace(c, stderr=found.get(id(c))) for c in content.characteristics)
    return replace(content, characteristics=tuple(every))


def _own_directions(each: Characteristic, masses: Floats) -> Floats:
    """The ways in which a table may vary. A grid holds only what its margins cannot."""
    from scipy.linalg import null_space

    reached = np.eye(len(masses))[:, masses > 0]
    if not each.crossed or each.term.is_rule:
        return reached
    margins = indicators(each.term.shape)
    directions: Floats = reached @ null_space(margins.T * masses @ reached)
    return directions
