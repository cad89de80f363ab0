"""What a model consists of. These fields are also its file, as docs/model-format.md describes."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from stumprank import _core
from stumprank._base import limits
from stumprank._base.deferred import np
from stumprank._base.errors import InputError
from stumprank._base.fields import added
from stumprank._data import frames
from stumprank._data.feature import Feature
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats, Label, offset_values
from stumprank._spec.baseline import Baseline
from stumprank._spec.bodies import BODIES
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.bodies.base import Body, Scorer
from stumprank._spec.envelope import Encoded, encode
from stumprank._spec.link import Link
from stumprank._spec.reading import Reading
from stumprank._spec.terms import Term, parts_of
from stumprank._spec.usual import Usual, Watch, is_checked


@dataclass(frozen=True)
class About:
    """What a model's scores mean, and what it was fitted on."""

    # The estimator's class name.
    estimator: str
    # Every column of the training data that may bear on a score, in order. It names an array's.
    inputs: tuple[str, ...]
    # A classifier's or ranker's cost, or a regressor's loss.
    cost: str | None = None
    # The negative label, then the positive one. Only classifiers have them.
    labels: tuple[Label, Label] | None = None
    link: Link | None = None
    top: float | None = None
    top_cut: float | None = None
    # A column that is added to the score, last of all.
    offset: str | None = added(None, version=2)
    # For a card: the points for each unit of it. Their product is rounded, halves upwards.
    offset_rate: float | None = added(None, version=4)
    # Whether the link gives the label's mean, and not a probability.
    regression: bool = added(False, version=2)
    # The variance's power, for the Tweedie loss.
    power: float | None = added(None, version=2)
    # It bears on how files are read, but on no frame's score, and so not on equality.
    reading: Reading = added(Reading(), version=1, compare=False)
    # For a fit on clicks: each position, and the chance of being seen there relative to the first.
    position_bias: tuple[tuple[int, float], ...] | None = added(None, version=1)
    # The 95% interval of each of those.
    position_bias_intervals: tuple[tuple[float, float], ...] | None = added(None, version=1)
    # For a ranker: what the grades from 0 up were worth.
    label_gain: tuple[float, ...] | None = added(None, version=1)
    # The rest is the fit's history, which bears on no score and so not on equality.
    training: Record | None = added(None, version=1, compare=False)
    dropped: dict[str, str] | None = added(None, version=1, compare=False)
    baseline: Baseline | None = added(None, version=1, compare=False)
    usual: dict[str, Usual] | None = added(None, version=1, compare=False)

    def bias_table(self) -> pl.DataFrame | None:
        """Each `position` and its `bias`, with `low` and `high` unless the file is older."""
        if not self.position_bias:
            return None
        table = pl.DataFrame(self.position_bias, ["position", "bias"], orient="row")
        if len(ends := self.position_bias_intervals or ()) != table.height:
            return table
        return table.hstack(pl.DataFrame(ends, ["low", "high"], orient="row"))


@dataclass(frozen=True)
class Spec:
    features: tuple[Feature, ...]
    body: Body
    about: About

    def __post_init__(self) -> None:
        if not self.features or len({each.name for each in self.columns}) < len(self.columns):
            raise ValueError("a model needs features with distinct names")

    @classmethod
    def decode(cls, content: Any) -> "Spec":
        parts = msgspec.convert(content, dict[str, Any])
        kind = msgspec.convert(parts.get("kind"), str)
        if kind not in BODIES:
            raise ValueError(f"this release knows no model of kind {kind!r}; a newer one may")
        about = msgspec.convert(parts, About)
        features = msgspec.convert(parts.get("features"), tuple[Feature, ...])
        return cls(features, msgspec.convert(parts.get("body"), BODIES[kind]), about)

    def described(self, **changes: Any) -> "Spec":
        """With these fields of `about` changed. What was compiled from the body is kept."""
        spec = replace(self, about=replace(self.about, **changes))
        vars(spec).update(scorer=self.scorer, terms=self.terms)
        return spec

    def encode(self) -> Encoded:
        about, features, body = map(encode, (self.about, self.features, self.body))
        parts = {"features": features.content, "kind": self.body.kind, "body": body.content}
        return Encoded(about.content | parts, max(about.version, features.version, body.version))

    @cached_property
    def columns(self) -> tuple[Feature, ...]:
        """What scoring reads: the features, then any offset."""
        offset = self.about.offset
        return self.features if offset is None else (*self.features, Feature(offset, "number", ()))

    @cached_property
    def terms(self) -> tuple[Term, ...] | None:
        """Each feature's main effect, the interactions, the rules. None if it is no such sum."""
        return self.body.terms(self.features) if isinstance(self.body, Additive) else None

    def require_terms(self, method: str) -> tuple[Term, ...]:
        if self.terms is None:
            raise self.body.refusal(method)
        return self.terms

    @cached_property
    def parts(self) -> list[list[Term]]:
        """The terms of each contribution: a main effect, or all that share a set of features."""
        return parts_of(self.terms or ())

    @cached_property
    def sloped(self) -> list[int]:
        """The places of the features that have a slope."""
        return [at for at, term in enumerate(self.terms or ()) if term.slope]

    @cached_property
    def part_names(self) -> list[str]:
        """A distinct name for each of the body's contributions and importances."""
        names = [feature.name for feature in self.features]
        taken = {each.name for each in self.columns}
        for term, *_ in self.parts[len(names) :]:
            names.append(free_name(term.name, taken))
            taken.add(names[-1])
        return names

    @cached_property
    def scorer(self) -> Scorer:
        # Making the terms checks each table against its bins.
        _ = self.terms
        return self.body.scorer(self.features)

    def read(self, frame: frames.Table) -> list[pl.Series]:
        """The `columns` of a frame, in the form that Rust reads."""
        return frames.feature_columns(frame, self.columns)

    @cached_property
    def _watch(self) -> Watch | None:
        return (
            None
            if self.about.usual is None
            else Watch(self.features, self.about.usual, self.sloped)
        )

    def checked(self, columns: list[pl.Series], told: set[str]) -> Any:
        """The features' columns as the core reads them, after a warning of any that look wrong."""
        own = columns[: len(self.features)]
        if not is_checked(own) or self._watch is None:
            return own
        imported = _core.intake.Imported(own)
        self._watch.check(imported, told)
        # A blend's scorer reads the Series themselves, to refuse values beyond their ends.
        return own if getattr(self.body, "bounded", False) else imported

    def score(
        self, columns: list[pl.Series], threads: int | None, told: set[str] | None = None
    ) -> Floats:
        """With `told`, as `Watch.check` takes it, the batch is checked too."""
        self._require_finite(columns)
        own = columns[: len(self.features)] if told is None else self.checked(columns, told)
        scores = self.scorer.score(own, threads)
        return scores if self.about.offset is None else scores + self.offsets(columns)

    def offsets(self, columns: list[pl.Series]) -> Floats:
        """What any offset, which is the last of `columns`, adds to each row's score."""
        if self.about.offset is None:
            return np.zeros(len(columns[0]))
        values, rate = offset_values(columns[-1]), self.about.offset_rate
        if rate is None:
            return values
        if (size := np.abs(values).max(initial=0)) * abs(rate) > limits.POINTS:
            raise InputError(
                f"the offset {self.about.offset!r} reaches {size:g}, far beyond any odds"
            )
        return np.floor(rate * values + 0.5)

    def contributions(self, columns: list[pl.Series], threads: int | None) -> pl.DataFrame:
        self._require_finite(columns)
        own = columns[: len(self.features)]
        values, intercept = self.body.contributions(self.features, own, threads)
        parts = dict(zip(self.part_names, values, strict=True))
        if self.about.offset is not None:
            parts[self.about.offset] = self.offsets(columns)
        parts[free_name("intercept", parts)] = np.full(len(columns[0]), intercept)
        return pl.DataFrame(parts)

    def _require_finite(self, columns: list[pl.Series]) -> None:
        for at in self.sloped:
            if columns[at].dtype.is_float() and columns[at].alias("").is_infinite().any():
                raise InputError(
                    f"column {self.features[at].name!r} has an infinite value, which its slope "
                    "cannot score; cap it, or make it missing"
                )


def spec_in(holder: Any) -> Spec:
    """That of a `Model` or a fitted estimator, or the one whose score is a card's points."""
    holder = getattr(holder, "card_", holder)
    spec = getattr(getattr(holder, "model_", holder), "_spec", None)
    if not isinstance(spec, Spec):
        raise InputError(f"model= takes a Model, a Scorecard or a fitted estimator, not {holder!r}")
    return spec


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, with as many leading underscores as it takes to be new."""
    while name in taken:
        name = f"_{name}"
    return name
