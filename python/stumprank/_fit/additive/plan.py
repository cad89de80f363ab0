"""An additive fit once its arguments are checked and its bins chosen, and the model it ends in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError, warn
from stumprank._data.feature import Feature
from stumprank._data.holdout import Holdout, in_validation
from stumprank._data.intake.decide import Source
from stumprank._data.intake.plan import Intake
from stumprank._data.streaming import spilling
from stumprank._data.training import Training
from stumprank._data.vectors import Floats
from stumprank._fit.additive import slopes, tables
from stumprank._fit.additive.targets import Signs, Targets
from stumprank._fit.additive.unreached import Levelling
from stumprank._fit.class_weights import ClassWeights
from stumprank._fit.clicks.log import ClickLog
from stumprank._model.model import Model
from stumprank._spec.bodies.additive import Additive, main_effects
from stumprank._spec.link import Link
from stumprank._spec.model import About
from stumprank._spec.terms import Places, Table, Term

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store


@dataclass(frozen=True)
class Locks:
    """A feature's bins as an earlier card printed them, and those whose values are fixed."""

    # For each slot, as the Rust solver reads them.
    groups: list[int]
    values: list[float]
    is_locked: list[bool]
    # The error to raise if the feature's shape cannot go through those values.
    conflict: str
    # Each slot's bin on that card, and the locked bins.
    places: Places
    bins: list[int]


@dataclass(frozen=True)
class Treatment:
    """How one feature is fitted."""

    monotone: str | None
    categorical: bool
    # Whether the user chose its bins.
    fixed: bool
    role: Literal["stumps", "labels", "linear"]
    max_levels: int | None = None
    # Whether it stays whatever the evidence.
    keep: bool = False
    missing: Literal["fitted", "neutral", "worst"] = "fitted"
    locks: Locks | None = None
    # The fewest independent rows of a pair of labels that a table lists.
    min_label_rows: int = 1
    # Slots with the same number here share a value.
    ties: list[int] | None = None

    def finished(self, term: Term, groups: NDArray[np.uintp]) -> Term:
        """Its table, from the main effect. Slots with one number in `groups` were fitted as one."""
        feature = term.axes[0]
        is_joined = feature.categorical and len(np.unique(groups[1:-1])) < len(feature.levels)
        if self.locks:
            locked = np.where(self.locks.is_locked, self.locks.values, term.table.scores)
            term = term.with_scores(locked).merged(0, self.locks.places)
        elif is_joined and not self.fixed:
            errors, term = term.table.stderr, term.merged(0, groups)
            if errors:
                joined = np.zeros(len(term.table.scores))
                joined[feature.merged(groups)[1]] = errors
                term = term.with_stderr(joined)
        if self.missing == "fitted":
            return term
        # The solver saw these slots only if they had rows.
        own, blanks = np.array(term.table.scores), [-1] if feature.intervals else [0, -1]
        own[blanks] = 0 if self.missing == "neutral" else max(np.delete(own, blanks), default=0)
        return term.with_scores(own)


@dataclass(frozen=True)
class Settings:
    """What the Rust solver reads."""

    features: Sequence[Feature]
    treatments: Sequence[Treatment]
    loss: tuple[str, float]
    # None unless it ranks.
    pair_weight: str | None
    # A number, "auto", "residual", or ascending pairs of a radius and its penalty.
    radius: float | str | list[tuple[float, float]]
    smoothing: float | None
    # "auto", the most tables to look for, or the places of their features.
    interactions: str | int | list[list[int]] | None
    fit_intercept: bool
    top: float | None
    min_bin_share: float | None
    min_bin_bads: int | None
    max_features: int | None
    seed: int
    # Whether a feature needs evidence to stay.
    selects: bool = False
    # For the grids of a refit: each axis's feature, and its slots' bands unless those are chosen.
    bands: Sequence[list[tuple[int, list[int] | None]]] = ()
    # By the place of each linear feature: the mean value in each of its intervals.
    interval_means: dict[int, list[float]] = field(default_factory=dict)
    # Ascending budgets, each of which gets a fit.
    max_lines: Sequence[int] = ()
    # Neighbouring bins whose scores differ by less are one.
    least_step: float = 0.0


@dataclass(frozen=True)
class Rows:
    """A batch as the Rust store reads it."""

    columns: Sequence[pl.Series]
    labels: Floats
    weights: Floats | None
    offsets: Floats | None
    groups: NDArray[np.uint64] | None
    queries: list[int] | None


@dataclass(frozen=True)
class Plan:
    about: About
    intake: Intake
    settings: Settings
    targets: Targets
    holdout: Holdout
    class_weights: ClassWeights
    clicks: ClickLog
    # A power of two near the mean weight. The solver sees weights over it, so none overflows.
    weight_unit: float
    named: bool

    def require_axes(self, sample: Training, threads: int | None) -> None:
        """Each feature of a table that the user listed must have rows in two bins."""
        for at in dict.fromkeys(at for places in self._listed_tables for at in places):
            feature = self.settings.features[at]
            if np.ptp(_core.tables.locate([feature], [sample.columns[at]], threads)[0]) == 0:
                raise InputError(
                    f"interactions names {feature.name!r}, whose rows all fall in one bin"
                )

    def warn_of_lost_tables(self, model: Model) -> None:
        for places in [] if self.settings.max_lines else self._listed_tables:
            names = tuple(self.settings.features[at].name for at in places)
            if names not in model.interactions:
                warn(
                    f"the interaction {names} is left out, since monotone, max_features or the "
                    "limits on bins leave it nothing to hold"
                )

    @property
    def _listed_tables(self) -> list[list[int]]:
        return self.settings.interactions if isinstance(self.settings.interactions, list) else []

    def new_store(self, memory_limit: int | None, first_row: int = 0) -> "Store":
        features = self.settings.features
        return _core.additive.Store(features, self.holdout, first_row, memory_limit)

    def validation_store(self, rows: Training, threads: int | None) -> "Store":
        store = replace(self, holdout=Holdout()).new_store(None)
        with in_validation():
            if self.settings.pair_weight is not None:
                rows.require_pairs()
            self.append(store, rows, threads)
        return store

    def with_bias(self, shown: Sequence[pl.DataFrame]) -> "Plan":
        """`shown` is what `ClickLog.shown` gives for all the rows."""
        clicks = self.clicks.with_bias(shown)
        return replace(self, clicks=clicks, about=replace(self.about, **clicks.described()))

    def with_means(self, source: Source, threads: int | None) -> "Plan":
        """Those that its linear features need."""
        pairs = enumerate(zip(self.settings.features, self.settings.treatments, strict=True))
        if not (linear := {at: feature for at, (feature, own) in pairs if own.role == "linear"}):
            return self
        means = slopes.interval_means(source, self.intake, list(linear.values()), threads)
        settings = replace(self.settings, interval_means=dict(zip(linear, means, strict=True)))
        return replace(self, settings=settings)

    def fill(self, store: "Store", batches: Iterable[Training], threads: int | None) -> None:
        for batch in batches:
            self.append(store, batch, threads)

    def append(self, store: "Store", batch: Training, threads: int | None) -> None:
        batch = self.clicks.prepared(self.class_weights.applied(batch))
        rows = Rows(
            batch.columns,
            self.targets.of(batch),
            None if batch.weights is None else batch.weights / self.weight_unit,
            self.targets.offsets(batch) if "offset" in batch.others else None,
            batch.groups() if "validation_group" in batch.others else None,
            None if batch.offsets is None else batch.offsets.tolist(),
        )
        with spilling():
            store.append(rows, threads)

    @property
    def treatments(self) -> dict[str, Treatment]:
        names = (feature.name for feature in self.settings.features)
        return dict(zip(names, self.settings.treatments, strict=True))

    @property
    def ordered(self) -> set[str]:
        """The features whose labels have an order."""
        return {name for name, own in self.treatments.items() if own.categorical and own.monotone}

    @property
    def locked(self) -> dict[str, list[int]]:
        """The locked bins of each feature that has any."""
        return {name: own.locks.bins for name, own in self.treatments.items() if own.locks}

    def levelling(self, sample: Training, threads: int | None) -> Levelling:
        return Levelling(self.class_weights.applied(sample), self.ordered, threads)

    def model(self, fit: "Fit", levelling: Levelling) -> Model:
        features, targets = self.settings.features, self.targets
        intercept = targets.centre - targets.usual_offset + targets.unit * fit["intercept"]
        scores = [targets.unit * table for table in fit["tables"]]
        units = np.array([1, self.weight_unit, self.weight_unit])[: 2 + isinstance(targets, Signs)]
        found = fit["rules"]
        tallies = [*fit["census"], *(own for _, _, own in found)]
        census = [each.T[:, : len(units)] * units for each in tallies]
        if self.intake.cases_a_row > 1:
            # Each fitted row stood for several cases, which only unweighted sums tell exactly.
            is_plain = not self.intake.record.is_weighted and self.class_weights == ClassWeights()
            for each in census:
                cases = each[:, 0] * self.intake.record.cases / each[:, 0].sum()
                each[:, 0] = np.round(each[:, 1] if is_plain else cases)

        crossed = []
        for place, cross in enumerate(fit["crosses"], len(features)):
            term = tables.crossed_term(features, cross, scores[place], census[place])
            if term.cells is None:
                held = [fit["held"][at] for at, _ in cross[0]]
                term, mean, margins = tables.without_margins(term, held)
                intercept += mean
                for (at, bands), margin in zip(cross[0], margins, strict=True):
                    scores[at] = scores[at] + tables.by_slot(features[at], bands, margin)
            crossed.append(term)
        if not isinstance(self.settings.interactions, list):
            crossed.sort(key=lambda term: -term.table.importance())
        rules = tables.rule_terms(features, found, targets.unit, census, levelling.ordered)
        in_rules = {name for term in rules for name in term.names}

        fixed = [own.fixed or own.locks is not None for own in self.settings.treatments]
        errors = _standard_errors(fit, targets.unit)
        count, main = len(features), []
        effects = main_effects(
            features, scores[:count], census[:count], fixed, errors, levelling.ordered
        )
        for at, (feature, treatment) in enumerate(
            zip(features, self.settings.treatments, strict=True)
        ):
            groups = fit["groups"][at]
            if not groups.any() or (feature.name in in_rules and not np.ptp(scores[at])):
                # It was left out, but for any rules, whose features need a main effect.
                intercept += scores[at][0]
                if feature.name in in_rules:
                    main.append(tables.blank(feature, census[at], rules))
            elif treatment.role == "linear":
                means = self.settings.interval_means[at]
                main.append(slopes.slope_term(feature, means, scores[at], census[at]))
            elif treatment.role == "labels":
                # An unseen label gets the prior's mean, which the solver gave it.
                table = Table.of(scores[at], census[at])
                main.append(Term((feature,), replace(table, stderr=effects[at].table.stderr)))
            elif treatment.role == "stumps":
                main.append(treatment.finished(effects[at], groups))
        if not main:
            # A model without a feature still needs a column, to count its rows.
            first, rows = features[0], census[0]
            if self.settings.max_lines:
                first = Feature(first.name, first.type, categorical=first.categorical)
                rows = np.vstack([rows[:-1].sum(axis=0), rows[-1]])
            main = main_effects([first], [np.zeros(len(rows))], [rows], [False])
        link = fit["link"] and Link(*fit["link"][:2], base_rate=fit["link"][2])
        terms, cut = levelling.applied([*main, *crossed, *rules], self.locked), fit["top_cut"]
        if cut is not None and (crossed or rules):
            # The solver's sums round otherwise, and every row that ties at the cut must pass it.
            cut -= 1e-12 * (abs(intercept) + sum(max(map(abs, t.table.scores)) for t in terms))
        about = replace(targets.described(self.about, link), top_cut=cut)
        lowest = intercept + sum(-np.inf if t.slope else min(t.table.scores) for t in terms)
        if about.link and about.link.floor is not None and not about.offset and lowest >= 0:
            # No sum can reach the floor, and without one the file has an older format.
            about = replace(about, link=replace(about.link, floor=None))
        return Model(*Additive.of(intercept, terms), about)


def _standard_errors(fit: "Fit", unit: float) -> Floats:
    """For all features' slots, end to end. Three digits are plenty, and keep a file short."""
    both = zip(fit["errors"], fit["tables"], strict=False)
    errors = unit * np.concatenate([0 * table if own is None else own for own, table in both]) + 0.0
    powers = 10.0 ** np.clip(2 - np.floor(np.log10(np.where(errors > 0, errors, 1))), -300, 300)
    rounded: Floats = np.round(errors * powers) / powers
    return rounded
