"""From an additive model's scores to a card's whole points."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._card import grids, rounding
from stumprank._card.wording import texts_of
from stumprank._data.vectors import Label
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.card import Characteristic, Content, Scale, about_points
from stumprank._spec.link import Link
from stumprank._spec.model import Spec
from stumprank._spec.terms import Term

TOO_SMALL = "its effect is less than a point"
_UNUSED = "the fit did not select it, given the other features and the limits set"


@dataclass(frozen=True)
class Demands:
    """What the modeller asked of features, by name."""

    # These keep their bins, and their place on the card. A grid or a rule may be among them.
    fixed: Collection[str] = ()
    # These keep their place.
    kept: Collection[str] = ()
    # These keep their categories in order.
    ordered: Collection[str] = ()
    # The entries whose points were chosen.
    locked: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # The sets of entries that were fitted as one.
    tied: Mapping[str, tuple[tuple[int, ...], ...]] = field(default_factory=dict)
    # The points of these features stand against zero, so their tables do not move.
    anchored: Collection[str] = ()
    # The categories of these features are to average no points, as intervals do.
    centred: Collection[str] = ()
    # For locked features. Being whole, they do not disturb the rounding.
    transfers: Sequence[grids.Transfer] = ()
    # The labels of each column that has an order of its own.
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)


def content_of(spec: Spec, bad: Any, scale: Scale, demands: Demands | None = None) -> Content:
    demands = demands or Demands()
    body, link, (negative, positive) = _scalable(spec)
    if bad not in (negative, positive):
        labels = f"{negative!r} and {positive!r}"
        raise InputError(argument("bad", bad) + f" is not one of the labels, {labels}")
    points_to_bad = bad == positive
    # Points for each unit of the model's log-odds.
    rate = -scale.factor if points_to_bad else scale.factor
    intercept = scale.offset + rate * (link.slope * body.intercept + link.shift)

    terms, every = body.terms(spec.features), list[Characteristic]()
    exact = [term.with_scores(rate * link.slope * np.array(term.table.scores)) for term in terms]
    for at, term in enumerate(exact):
        scores, weights = np.array(term.table.scores), term.table.weights[1:-1]
        if term.name in demands.centred and any(weights):
            intercept += (mean := float(np.average(scores[1:-1], weights=weights)))
            exact[at] = term.with_scores(scores - mean)
    for transfer in demands.transfers:
        exact = [*map(transfer.applied, exact)]
    exact = grids.uncancelled(
        exact, scale.pdo / 2, {*demands.anchored, *demands.locked}, demands.tied
    )
    in_rules = {name for term in terms if term.is_rule for name in term.names}
    locks = [tuple(demands.locked.get(term.name, ())) for term in exact]
    for term, locked, points in zip(exact, locks, rounding.whole_points(exact, locks), strict=True):
        if np.ptp(points) == 0 and not locked:
            points[:] = 0
        intercept += rounding.taken(term, points)
        whole = term.with_scores(points)
        # The labels of a table that is never printed stay apart, as its rules may part them.
        if not (whole.is_blank and whole.axes[0].categorical and whole.name in in_rules):
            whole = _joined(whole, demands)
        if len(whole.axes) > 1 and not (whole.is_rule or whole.name in demands.fixed):
            whole = grids.in_order(whole, _orders(every, demands))
        own = Characteristic(whole if points_to_bad else _reversed(whole), texts_of(whole))
        every.append(replace(own, locked=locked, tied=demands.tied.get(term.name, ())))

    stays = {*demands.fixed, *demands.kept}
    staying = [each for each in every if any(each.points) or each.term.name in stays]
    used = {name for each in staying for name in each.term.names}
    kept = [c for c in every if not c.crossed and c.feature.name in used]
    kept += [each for each in staying if each.crossed]
    good, bad = (negative, positive) if points_to_bad else (positive, negative)
    about = about_points(spec.about, rate * link.slope)
    content = Content(about, good, bad, scale, round(intercept), tuple(kept or every[:1]))
    content = replace(content, gated=any(each.crossed and not each.term.is_rule for each in kept))
    fitted = {name for term in terms if term.has_effect for name in term.names}
    fitted |= {*demands.kept}
    on_card = {each.feature.name for each in content.scored if content.earns_points}
    absent = (name for name in about.inputs if name not in on_card)
    dropped = {name: TOO_SMALL if name in fitted else _UNUSED for name in absent}
    return content.described(dropped=dropped | (about.dropped or {}) or None)


def _joined(term: Term, demands: Demands) -> Term:
    """With one bin for neighbours, and for unordered categories, that earn the same points."""
    if term.is_rule:
        return term
    is_fixed = [term.name in demands.fixed] * len(term.axes)
    for at, name in enumerate(term.names):
        if name in demands.ordered and not is_fixed[at]:
            lines = np.moveaxis(np.reshape(term.table.scores, term.shape), at, 0)
            differs = np.diff(lines.reshape(len(lines), -1), axis=0, prepend=0).any(axis=1)
            term, is_fixed[at] = term.merged(at, np.cumsum(differs)), True
    return term.simplified(is_fixed)


def _orders(every: Sequence[Characteristic], demands: Demands) -> dict[str, Sequence[float | str]]:
    """A column's own order, or else that of its table."""
    mains = (each.feature for each in every if not each.crossed)
    printed = {own.name: [label for level in own.levels for label in level] for own in mains}
    return {**printed, **demands.orders}


def warn_of_no_points(content: Content, cause: str = "") -> None:
    if not content.earns_points:
        warn(f"{cause}no column earns any points, so the card gives every applicant the same score")


def _scalable(spec: Spec) -> tuple[Additive, Link, tuple[Label, Label]]:
    body, about = spec.body, spec.about
    if not isinstance(body, Additive):
        fault = f"this model is of kind {body.kind!r}"
    elif about.regression:
        fault = "a regressor's scores are not log-odds of bad"
    elif sloped := [spec.features[at].name for at in spec.sloped]:
        raise InputError(f"a card has whole points for bins, and {sloped[0]!r} has a slope")
    elif any(term.cells is not None for term in body.interactions):
        fault = "this model has a sparse table of pairs of labels"
    elif about.labels is None or about.link is None:
        fault = "the scores of a ranker, or of the hinge cost, are not log-odds"
    elif about.link.base_rate:
        raise InputError(
            "a fit for the top ranks these safer rows too poorly for their points to be log-odds; "
            "fit the card without top, or use an AdditiveClassifier"
        )
    elif about.link.flip_rate:
        fault = "with label_smoothing the scores are not log-odds"
    else:
        return body, about.link, about.labels
    raise InputError(
        f"a scorecard needs one table of log-odds for each feature, but {fault}; use fit_scorecard"
    )


def _reversed(term: Term) -> Term:
    """With the weight of the negative class in place of the positive one's."""
    table = term.table
    if table.positives is None:
        return term
    negatives = np.maximum(np.subtract(table.weights, table.positives), 0)
    return replace(term, table=replace(table, positives=tuple(negatives.tolist())))
