"""From data to a card's content."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import compress
from typing import Any

import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument, renaming
from stumprank._card import evidence, population, priors, scaling
from stumprank._card.classifier import DEFAULTS, CardClassifier
from stumprank._card.kept import Kept
from stumprank._card.rows import Labelled
from stumprank._card.settling import settled
from stumprank._data import frames
from stumprank._data.intake.sampling import Roles
from stumprank._spec import recipe
from stumprank._spec.card import Content, Scale

# A card records these only where they are given.
_OPTIONAL = ("keep", "fixed_points", "missing_points", "offset")


def fitted_content(
    frame: Any,
    label: Any,
    bad: Any,
    scale: Scale,
    given: Mapping[str, Any],
    kept: Kept | None = None,
) -> Content:
    """`given` are the other arguments of `fit_scorecard`."""
    data = frame if isinstance(frame, pl.LazyFrame) else frames.as_frame(frame)
    additive_arguments = {k: v for k, v in given.items() if v is not None or k not in _OPTIONAL}
    roles = {name: additive_arguments.pop(name, None) for name in recipe.ROW_ARGUMENTS}
    validation = roles.pop("validation")
    estimator = card_estimator(bad, scale, additive_arguments)
    estimator.kept = kept
    with renaming(positive="bad"):
        estimator.fit(data, label, validation=validation, offset=given.get("offset"), **roles)
    arguments = {**roles, "validation": validation, **additive_arguments}
    rows = Labelled(data, label, Roles(roles["sample_weight"], roles["counts"]))
    fresh = estimator.content
    if kept is not None and kept.fitted is not None:
        content = settled(kept.fitted, kept, estimator.fresh, rows.batches(fresh))
        estimator.content = population.with_population(content, data, rows.masses)
    else:
        estimator.content = _with_priors_and_population(fresh, rows)
    content = card_of(estimator, arguments)
    if content.training and content.training.is_counted and roles["counts"] is None:
        roles["counts"], roles["sample_weight"] = roles["sample_weight"], None
    return evidence.with_cheap_errors(content, data, label, **roles)


def _with_priors_and_population(content: Content, rows: Labelled) -> Content:
    """From one read of the rows."""
    residuals, scored = priors.Residuals(content), {*map(id, content.scored)}
    is_scored = [id(each) in scored for each in content.characteristics]
    batches = map(residuals.add, rows.batches(content))
    narrowed = (replace(batch, slots=[*compress(batch.slots, is_scored)]) for batch in batches)
    return residuals.recorded(population.counted(content, narrowed))


def card_estimator(bad: Any, scale: Scale, arguments: Mapping[str, Any]) -> CardClassifier:
    """The unfitted classifier behind a card: the user's `arguments` over the card's defaults."""
    if arguments.get("linear"):
        raise InputError(
            "a card has whole points for bins, so it takes no "
            + argument("linear")
            + "; fit an AdditiveClassifier"
        )
    if bad is None or "positive" in arguments:
        raise InputError("name the label of the bad outcome with bad=, and leave out positive=")
    if arguments.get("cost") == "hinge" or arguments.get("label_smoothing"):
        raise InputError("points need log-odds; leave out cost='hinge' and label_smoothing")
    return CardClassifier.of(scale, bad, arguments)


def card_of(estimator: CardClassifier, arguments: Mapping[str, Any]) -> Content:
    """The card of a fitted `card_estimator`.

    `arguments` are the user's, `sample_weight` included, but for the label, `bad` and the scale.
    """
    content = estimator.content
    cause = "nothing predicts the label more clearly than chance could: "
    scaling.warn_of_no_points(content, cause if estimator.found_nothing else "")
    if idle := [name for name in estimator.policy.keep if name in (content.dropped or {})]:
        warn(f"{idle} stay on the card, but earn no points: the fit finds no effect of their shape")
    unset = (*recipe.ROW_ARGUMENTS, "offset")
    given = {k: v for k, v in arguments.items() if v is not None or k not in unset}
    settings = {"bad": content.bad, **asdict(content.scale), **DEFAULTS, **given}
    return replace(content, settings=recipe.encode_arguments(settings))
