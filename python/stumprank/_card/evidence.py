"""How firmly the rows support each bin's points, and each feature."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._card.design import Design, chances, indicators
from stumprank._core import stats
from stumprank._data import frames
from stumprank._data.intake.sampling import Roles, Sampling, record_of
from stumprank._data.vectors import Floats, dot
from stumprank._spec.card import Characteristic, Content

# A fit records standard errors only where that costs little beside it.
_CHEAP_WORK, _CHEAP_ROWS, _CHEAP_BINS = 150_000_000, 250_000, 600
_MOST_BINS = 4_000
_NEGLIGIBLE = 1e-9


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
        content, _design(content, data, label, sample_weight, validation_group, counts)
    )


def standard_errors(content: Content, *rows: Any) -> pl.Series:
    """In the order of the card's table. `rows` are the arguments of `feature_tests`, or Nones."""
    if any(each is not None for each in rows):
        content = _with_errors(content, _design(content, *rows))
    elif not any(each.stderr for each in content.characteristics):
        raise InputError(
            "this card records no standard errors, as when it is large or was not made by "
            "fit_scorecard; pass its training rows as data= and label="
        )
    errors = [
        each.stderr[entry.at] if each.stderr and entry.at not in each.locked else None
        for each in content.characteristics
        for entry in each.term.entries()
    ]
    return pl.Series("stderr", errors, pl.Float64)


def _design(
    content: Content, data: Any, label: Any, weight: Any, group: Any, counts: Any
) -> Design:
    if data is None or label is None:
        raise InputError("evidence needs both data and its label")
    if (bins := sum(len(each.points) for each in content.scored)) > _MOST_BINS:
        raise InputError(f"the card has {bins:,} bins; the limit for evidence is {_MOST_BINS:,}")
    record = record_of(content.training, content.settings)
    lazy = isinstance(data, pl.LazyFrame)
    data = data if lazy else frames.as_frame(data, content.inputs, "the card")
    roles = Roles.of(record, data.collect_schema().names(), weight, counts, group)
    # A search for groups reads every column.
    if lazy and roles.validation_group is not None:
        named = (label, roles.weight, roles.counts, roles.validation_group)
        features = [each.name for each in content.spec().features]
        used = [*features, *(each for each in named if isinstance(each, str))]
        data = frames.select(data, list(dict.fromkeys(used)))
    frame = frames.as_frame(data)
    sampling = Sampling.read(frame, record, roles, label)
    sampling.warn()
    return Design.of(content, frame, label, sampling)


def _log_odds(content: Content) -> Floats:
    """For each column, with the intercept in the first characteristic's."""
    points = [np.array(each.points, dtype=np.float64) for each in content.scored]
    points[0] += content.intercept_points - content.scale.offset
    return -np.concatenate(points) / content.scale.factor


def _levelled(design: Design, values: Floats) -> Floats:
    """Moved to the rows' own bad rate, which a calibrated card no longer has."""
    from scipy.optimize import brentq

    odds, bads = design.log_odds(values), dot(design.weights, design.is_bad)
    # A fine histogram spares a pass over the rows at each step.
    masses, edges = np.histogram(odds, 4096, weights=design.weights)
    middles, reach = (edges[1:] + edges[:-1]) / 2, np.abs(edges).max() + 40
    shift = brentq(lambda s: masses @ chances(middles + s) - bads, -reach, reach, xtol=1e-9)
    moved = values.copy()
    moved[design.spans[0]] += shift
    return moved


def _information(design: Design, values: Floats) -> tuple[Floats, Floats]:
    """The curvature of the loss at `values`, and the covariance of its gradient."""
    risk = chances(design.log_odds(values))
    curvature = design.gram(design.weights * risk * (1 - risk))
    if design.is_plain:
        return curvature, curvature
    return curvature, design.spread(design.weights * (design.is_bad - risk))


def _split(gram: Floats) -> tuple[Floats, Floats]:
    """Directions that the rows determine, each of unit length under `gram`; then the others."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    values, vectors = np.linalg.eigh(gram / lengths / lengths.T)
    seen = values > _NEGLIGIBLE
    return (vectors / lengths)[:, seen] / np.sqrt(values[seen]), (vectors / lengths)[:, ~seen]


def _with_errors(content: Content, design: Design) -> Content:
    from scipy.linalg import block_diag

    curvature, spread = _information(design, _levelled(design, _log_odds(content)))
    masses, bads = design.totals(design.weights), design.totals(design.weights * design.is_bad)
    has_both = (bads > 0) & (design.totals(design.weights * ~design.is_bad) > 0)
    parts = list(zip(content.scored, design.spans, strict=True))
    basis = block_diag(*(_own_directions(each, masses[span]) for each, span in parts))
    seen, unseen = (basis @ part for part in _split(basis.T @ curvature @ basis))
    covariance = seen @ (seen.T @ spread @ seen) @ seen.T
    unseen = np.linalg.qr(unseen)[0]
    found = {}
    for each, span in parts:
        # Bins with the same rows in two features, such as "no record", cannot be told apart.
        alike = np.abs(unseen[span, None] - unseen[None, span]).max(axis=2, initial=0) < 1e-6
        own = alike[np.argmax(alike @ masses[span])]
        shares = masses[span] * own / (masses[span] @ own)
        contrasts = np.eye(len(shares)) - shares
        variances = np.einsum("ij,ij->i", contrasts @ covariance[span, span], contrasts)
        errors = content.scale.factor * np.sqrt(variances.clip(0))
        is_known = own & has_both[span] & (shares < 1) & basis[span].any()
        # The last digits would differ between machines.
        rounded = (float(f"{error:.4g}") for error in errors)
        found[each.term.names] = tuple(
            e if k else None for e, k in zip(rounded, is_known, strict=True)
        )
    every = (replace(c, stderr=found.get(c.term.names)) for c in content.characteristics)
    return replace(content, characteristics=tuple(every))


def _own_directions(each: Characteristic, masses: Floats) -> Floats:
    """The ways in which a table may vary. A grid holds only what its margins cannot."""
    from scipy.linalg import null_space

    reached = np.eye(len(masses))[:, masses > 0]
    if not each.crossed:
        return reached
    margins = indicators(each.term.shape)
    directions: Floats = reached @ null_space(margins.T * masses @ reached)
    return directions


def feature_tests(
    content: Content, data: Any, label: Any, weight: Any, group: Any, counts: Any
) -> pl.DataFrame:
    design = _design(content, data, label, weight, group, counts)
    gram = design.gram(design.weights)
    basis = _split(gram)[0]
    best, deviance = design.fit(basis, basis.T @ gram @ _log_odds(content))
    curvature = basis.T @ _information(design, basis @ best)[0] @ basis
    gini, found = _gini(design, basis @ best), []
    sources = None if design.groups is None else int(design.groups.max()) + 1
    for each in content.scored:
        others = [not {*each.term.names} <= {*other.term.names} for other in content.scored]
        kept, tested = _without(design, basis.T @ gram, others)
        start = kept.T @ best + _answers(curvature, kept, tested) @ (tested.T @ best)
        reduced, worse = design.fit(basis @ kept, start)
        effects = _design_effects(design, basis @ kept, basis @ tested, reduced)
        rise = max(worse - deviance, 0.0)
        loss = gini - _gini(design, basis @ kept @ reduced)
        found.append((each.term.name, len(effects), rise, *_judged(rise, effects, sources), loss))
    figures = dict.fromkeys(("deviance", "design_effect", "p_value", "gini_loss"), pl.Float64)
    return pl.DataFrame(found, {"feature": pl.String, "df": pl.Int64, **figures}, orient="row")


def _answers(curvature: Floats, kept: Floats, tested: Floats) -> Floats:
    """How far the `kept` directions can make up for each `tested` one."""
    return np.asarray(np.linalg.lstsq(kept.T @ curvature @ kept, kept.T @ curvature @ tested)[0])


def _design_effects(design: Design, kept: Floats, tested: Floats, reduced: Floats) -> Floats:
    """At the fit without the feature: with it, a bin that lacks bads would show no variance."""
    if design.is_plain:
        return np.eye(tested.shape[1])
    curvature, spread = _information(design, kept @ reduced)
    net = tested - kept @ _answers(curvature, kept, tested)
    return np.asarray(np.linalg.lstsq(net.T @ curvature @ net, net.T @ spread @ net)[0])


def _without(design: Design, columns: Floats, others: Sequence[bool]) -> tuple[Floats, Floats]:
    """The directions that the intercept and the `others` span, and the rest."""
    parts = [columns[:, span] for span, stays in zip(design.spans, others, strict=True) if stays]
    spanning = np.column_stack([columns[:, design.spans[0]].sum(axis=1), *parts])
    lengths = np.linalg.norm(spanning, axis=0)
    vectors, sizes, _ = np.linalg.svd(spanning[:, lengths > 0] / lengths[lengths > 0])
    rank = int((sizes**2 > _NEGLIGIBLE).sum())
    return vectors[:, :rank], vectors[:, rank:]


def _judged(rise: float, effects: Floats, sources: int | None) -> tuple[float | None, float | None]:
    """The mean design effect, and the p-value by Rao and Scott's second-order correction."""
    from scipy.special import chdtrc, fdtrc

    if not (total := float(np.trace(effects))) > 0:
        return None, None
    degrees = total**2 / float(np.trace(effects @ effects))
    if sources is None:
        return total / len(effects), float(chdtrc(degrees, rise / total * degrees))
    return total / len(effects), float(fdtrc(degrees, sources - 1, rise / total))


def _gini(design: Design, values: Floats) -> float:
    # Rounding keeps apart only the rows that truly differ.
    scores = design.log_odds(values).round(9)
    return 2 * stats.Ranking(design.is_bad, scores, design.weights).local_auc(1.0) - 1
