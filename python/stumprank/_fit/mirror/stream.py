"""A stream of rows under mirror averaging: its pool, its learner, and the model so far."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._data import frames, vectors
from stumprank._data.feature import Feature
from stumprank._data.intake.plan import Intake
from stumprank._data.training import Classes, Training, read_batch, vector
from stumprank._data.vectors import Floats
from stumprank._fit.class_weights import ClassWeights
from stumprank._fit.history import with_history
from stumprank._fit.mirror.reservoir import Reservoir
from stumprank._model.model import Model
from stumprank._spec.bodies.additive import assemble
from stumprank._spec.bodies.dense import Coding, Linear, LinearTerm, require_within
from stumprank._spec.link import Link, link_of_cost
from stumprank._spec.model import About

_NAME = "MirrorAveragingClassifier"
# How each pool of given columns reaches [-1, 1].
CODINGS = {"columns": Coding(0.0, 1.0, (-1.0, 1.0)), "probabilities": Coding(0.5, 2.0, (0.0, 1.0))}
_POOL_SCHEMA = {"feature": pl.String, "kind": pl.String, "edge": pl.Float64, "bin": pl.String}


@dataclass(frozen=True)
class MirrorSettings:
    cost: str
    radius: float
    pool: str
    temperature: str
    # Whether the radius of a pool of stumps was left to us.
    is_default: bool

    @property
    def is_the_theorem(self) -> bool:
        """Whether the model is to be the output of Algorithm 12 as it stands."""
        return self.temperature == "theory" and not self.is_default


@dataclass(frozen=True)
class Order:
    """Counts that tell rows sorted by label from shuffled ones."""

    rows: int = 0
    positives: int = 0
    # Neighbouring rows within a batch, and those of them whose labels differ.
    neighbours: int = 0
    changes: int = 0

    def after(self, signs: Floats) -> "Order":
        return Order(
            self.rows + len(signs),
            self.positives + int(np.count_nonzero(signs > 0)),
            self.neighbours + len(signs) - 1,
            self.changes + int(np.count_nonzero(np.diff(signs))),
        )

    @property
    def looks_sorted(self) -> bool:
        share = self.positives / self.rows
        expected = 2 * share * (1 - share) * self.neighbours
        return expected >= 40 and self.changes < expected / 4


def in_random_order(rows: Training, classes: Classes) -> Training:
    """As they are, unless they are sorted by label."""
    is_sorted = rows.rows and Order().after(classes.signs(rows.labels)).looks_sorted
    return _shuffled(rows) if is_sorted else rows


def _shuffled(rows: Training) -> Training:
    return rows.take(np.random.default_rng(0).permutation(rows.rows))


@dataclass(frozen=True)
class Learning:
    """Never changed: a batch gives a new stream, so a batch that fails loses nothing."""

    settings: MirrorSettings
    radius: float
    features: Sequence[Feature]
    classes: Classes
    # The features whose bins the user chose, and whether the first batch had column names.
    fixed: set[str]
    named: bool
    inputs: tuple[str, ...]
    intake: Intake
    class_weights: ClassWeights
    # The learner as bytes, which pickle and copy as they are. Empty before the first row.
    state: bytes = b""
    order: Order = field(default_factory=Order)
    # Rows from all over the stream so far.
    sample: Reservoir = field(default_factory=Reservoir)

    @cached_property
    def learner(self) -> _core.mirror.Learner:
        if self.state:
            return _core.mirror.Learner.from_bytes(self.state)
        cost, radius = self.settings.cost, self.radius
        adaptive = self.settings.temperature == "adaptive"
        return _core.mirror.Learner(self._pool(), cost, radius, adaptive)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "learner"}

    def read(self, X: Any, y: Any, sample_weight: Any, counts: Any) -> Training:
        """A later batch, whose columns are matched to the first's."""
        frame = frames.as_frame(X, self.inputs, _NAME)
        columns = frames.join(frames.feature_columns(frame, self.features))
        others = {"counts": vector(frame, counts)}
        return read_batch(columns, vector(frame, y), vector(frame, sample_weight), None, others)

    def admitted(self, batch: Training) -> Training:
        """The cases of one counted row would otherwise come in a run."""
        rows = self.intake.apply(batch)
        if "counts" in rows.others:
            raise InputError("the first batch had no counts, so no later one can; fit afresh")
        return _shuffled(rows) if self.intake.record.is_counted else rows

    def after(self, batch: Training) -> "Learning":
        if batch.rows == 0:
            return self
        self._require_known(batch.labels)
        if codings := self._codings():
            require_within(batch.columns, codings)
        signs = self.classes.signs(batch.labels)
        weights = self.class_weights.applied(batch).weights
        learner = self.learner.after(self._pool(), batch.columns, signs, weights)
        order, sample = self.order.after(signs), self.sample.after(batch, self.order.rows)
        return replace(self, state=learner.to_bytes(), order=order, sample=sample)

    def model(self, weights: Floats, threads: int | None) -> Model:
        return with_history(self._vote(weights), self.sample.rows(), threads)

    def _vote(self, weights: Floats) -> Model:
        cost, pool = self.settings.cost, self.settings.pool
        link = link_of_cost(cost)
        if link and pool == "probabilities":
            link = Link(0.5 / self.radius, 0.5, linear=True)
        first, rows = self.intake.record, self.order.rows
        if not first.is_counted:
            # Groups were sought in the first rows only, and the rest are taken to be like them.
            first = replace(first, rows=rows, cases=round(rows * first.cases / first.rows))
        history = replace(self.intake, record=first).described()
        about = About(_NAME, self.inputs, cost, self.classes.oriented, link, **history)
        if coding := CODINGS.get(pool):
            slopes = zip((weights * coding.factor).tolist(), weights.tolist(), strict=True)
            terms = (
                LinearTerm(coding.centre, slope, coding.ends, (), size) for slope, size in slopes
            )
            return Model(self.features, Linear(tuple(terms), bounded=True), about)
        net = weights[0::2] - weights[1::2]
        census = [slots.reshape(-1, 3) for slots in self.learner.census()]
        tables = list(_tables(self.features, net[1:]))
        intercept = net[0]
        if link and not self.settings.is_the_theorem:
            intercept += self._shift(link, net[0], tables, census[0].sum(axis=0))
        return Model(*assemble(self.features, intercept, tables, census, self.fixed), about)

    def _shift(self, link: Link, intercept: float, tables: list[Floats], totals: Floats) -> float:
        """What makes the mean probability the stream's rate.

        Learning makes the iterates' mean probability right. Their mean score lacks the scatter
        that pulled it towards ½, so it alone would make a rare class rarer.
        """
        rows, rate = self.class_weights.applied(self.sample.rows()), totals[2] / totals[1]
        if not 0 < rate < 1:
            return 0.0
        slots = _core.tables.locate(self.features, rows.columns, 1)
        parts = (table[each] for table, each in zip(tables, slots, strict=True))
        scores = sum(parts, np.full(rows.rows, intercept))
        reach = self.radius + abs(math.log(rate / (1 - rate))) + 1

        def excess(shift: float) -> float:
            return float(
                np.average(link.probabilities(scores + shift), weights=rows.weights) - rate
            )

        return float(brentq(excess, -reach, reach, xtol=1e-9))

    def members(self) -> pl.DataFrame:
        """A row for each of the weights."""
        if self.settings.pool != "stumps":
            rows = [(feature.name, "column", None, None) for feature in self.features]
            return pl.DataFrame(rows, _POOL_SCHEMA, orient="row").with_columns(
                sign=pl.lit(1, pl.Int64)
            )
        stumps = pl.DataFrame(list(_stumps(self.features)), _POOL_SCHEMA, orient="row")
        return stumps.join(
            pl.DataFrame({"sign": [1, -1]}), how="cross", maintain_order="left_right"
        )

    def _codings(self) -> list[Coding] | None:
        coding = CODINGS.get(self.settings.pool)
        return None if coding is None else [coding] * len(self.features)

    def _pool(self) -> _core.mirror.Pool:
        return _core.mirror.Pool(self.features, self._codings())

    def _require_known(self, labels: pl.Series) -> None:
        if labels.dtype.is_decimal():
            labels = labels.cast(pl.Float64)
        for label in labels.unique(maintain_order=True).head(3):
            if label not in self.classes.both:
                raise InputError(
                    f"Only binary classification is supported. Among "
                    f"{vectors.describe(labels, 'the labels')} is {label!r}, which is not one of "
                    f"the classes {self.classes.both}"
                )


def _stumps(features: Sequence[Feature]) -> Iterator[tuple[Any, ...]]:
    """The predictors in the learner's order."""
    yield None, "constant", None, None
    for feature in features:
        yield from ((feature.name, "edge", edge, None) for edge in feature.edges or ())
        # Without its edges a feature has the same other slots, and no intervals to describe.
        slots = replace(feature, edges=()).slots() if feature.intervals else feature.slots()
        yield from ((feature.name, s.kind, None, s.text) for s in slots if s.kind != "interval")


def _tables(features: Sequence[Feature], weights: Floats) -> Iterator[Floats]:
    """Each feature's score in each slot, from the net weights of its stumps."""
    for feature in features:
        edges = len(feature.edges or ())
        count = edges + feature.slot_count - feature.intervals
        steps, others, weights = weights[:edges], weights[edges:count], weights[count:]
        intervals = 2 * np.cumsum([0.0, *steps])[: feature.intervals] - steps.sum()
        yield np.concatenate([intervals, 2 * others]) - others.sum()
