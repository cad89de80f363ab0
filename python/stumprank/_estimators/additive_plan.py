"""An additive fit once its arguments are checked and its bins chosen, and the model it ends in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from stumprank import _core
from stumprank._bodies.additive import assemble
from stumprank._estimators.streaming import spilling
from stumprank._estimators.training import Classes, Training
from stumprank._feature import Feature
from stumprank._link import Link, link_of_cost
from stumprank._model import About, Model
from stumprank._vectors import Floats

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store


@dataclass(frozen=True)
class Settings:
    """What the Rust solver reads. The first four have an entry for each feature."""

    features: Sequence[Feature]
    monotone: Sequence[str | None]
    categorical: Sequence[bool]
    fixed: Sequence[bool]
    cost: str
    flip_rate: float
    # None for a classifier.
    pair_weight: str | None
    # A number, "auto", "residual", or ascending pairs of a radius and its penalty.
    radius: float | str | list[tuple[float, float]]
    smoothing: float | None
    fit_intercept: bool
    top: float | None
    max_levels: int | None
    min_bin_share: float | None
    max_features: int | None
    seed: int


@dataclass(frozen=True)
class Plan:
    estimator: str
    settings: Settings
    # None for a ranker.
    classes: Classes | None
    named: bool

    def new_store(self, memory_limit: int | None, first_row: int = 0) -> "Store":
        return _core.additive.Store(
            self.settings.features, self.settings.seed, first_row, memory_limit
        )

    def append(self, store: "Store", batch: Training, threads: int | None) -> None:
        labels = batch.grades() if self.classes is None else self.classes.signs(batch.labels)
        offsets = None if batch.offsets is None else batch.offsets.tolist()
        with spilling():
            store.append(batch.columns, labels, batch.weights, offsets, threads)

    def model(self, fit: "Fit") -> Model:
        settings, intercept = self.settings, fit["intercept"]
        features, scores, census = [], [], []
        for at, feature in enumerate(settings.features):
            values, groups = fit["tables"][at], fit["groups"][at]
            tally = fit["census"][at].T[:, : 2 if self.classes is None else 3]
            if not groups.any():
                # `max_features` left it out.
                intercept += values[0]
                continue
            if feature.categorical and not settings.fixed[at]:
                feature, values, tally = _join_categories(feature, values, tally, groups.tolist())
            features.append(feature)
            scores.append(values)
            census.append(tally)
        fixed = {
            f.name
            for f, is_fixed in zip(settings.features, settings.fixed, strict=True)
            if is_fixed
        }
        return Model(*assemble(features, intercept, scores, census, fixed), self._about(fit))

    def _about(self, fit: "Fit") -> About:
        settings = self.settings
        about = About(self.estimator, tuple(f.name for f in settings.features), settings.cost)
        if self.classes is not None:
            slope = fit["link_slope"]
            link = link_of_cost(settings.cost, settings.flip_rate) if slope is None else Link(slope)
            about = replace(about, labels=self.classes.oriented, link=link)
        return replace(about, top=settings.top, top_cut=fit["top_cut"])


def _join_categories(
    feature: Feature, values: Floats, tally: Floats, groups: list[int]
) -> tuple[Feature, Floats, Floats]:
    """One level for the categories that the solver fitted as one."""
    slots: dict[int, list[int]] = {}
    for slot in range(1, feature.missing_slot):
        slots.setdefault(groups[slot], []).append(slot)
    if len(slots) == len(feature.levels):
        return feature, values, tally
    joined = [slots[group] for group in sorted(slots)]
    levels = tuple(
        tuple(sorted(label for slot in group for label in feature.levels[slot - 1]))
        for group in joined
    )
    rows = [[0], *joined, [feature.missing_slot]]
    totals = np.array([tally[group].sum(axis=0) for group in rows])
    return replace(feature, levels=levels), values[[group[0] for group in rows]], totals
