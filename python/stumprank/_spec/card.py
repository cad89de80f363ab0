"""What a card consists of: a model whose tables are whole points, a scale and a list of edits.

docs/model-format.md describes its file. `_card` makes and changes cards.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl

from stumprank._base import checks, limits
from stumprank._base.deferred import np
from stumprank._base.errors import InputError
from stumprank._base.fields import added
from stumprank._data.feature import Feature
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats, Label
from stumprank._spec import listing, recipe
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.envelope import Encoded, encode
from stumprank._spec.link import Link
from stumprank._spec.model import About, Spec
from stumprank._spec.terms import Term

MAX_POINTS = limits.POINTS
_LARGEST_EXPONENT = 700
# A card's file has its own names for the lists of a table.
_LISTS = {"scores": "points", "counts": "counts", "weights": "weights", "positives": "bads"}
# What a model's `About` says of its scores, where a card has its scale.
_OF_SCORES = ("estimator", "cost", "labels", "link", "top", "top_cut")


@dataclass(frozen=True)
class Scale:
    """`base_points` stand for `base_odds` goods to one bad, and `pdo` more double the odds."""

    base_points: float
    base_odds: float
    pdo: float

    @classmethod
    def of(cls, base_points: Any, base_odds: Any, pdo: Any) -> "Scale":
        return cls(
            checks.number("base_points", base_points, -MAX_POINTS, MAX_POINTS),
            checks.number("base_odds", base_odds, 0),
            checks.number("pdo", pdo, 0, MAX_POINTS),
        )

    def __post_init__(self) -> None:
        if not (self.base_odds > 0 and self.pdo > 0):
            raise ValueError("a card's base odds and points to double the odds must be positive")

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        return self.base_points - self.factor * math.log(self.base_odds)

    @property
    def description(self) -> str:
        return (
            f"{self.base_points:g} points mean odds of {self.base_odds:g} goods to 1 bad, and "
            f"every {self.pdo:g} more double the odds."
        )

    @property
    def link(self) -> Link:
        """From the negative of the points to the probability of bad."""
        return Link(1 / self.factor, self.offset / self.factor)

    def probabilities(self, points: Any) -> Floats:
        return self.link.probabilities(-np.asarray(points, dtype=np.float64))

    def is_within(self, limit: float, points: int) -> bool:
        """Whether these points stand for a probability of at most `limit`."""
        chance = 1 / (1 + math.exp(min((points - self.offset) / self.factor, _LARGEST_EXPONENT)))
        # At a near tie, the last digits of `probabilities` decide.
        is_near = math.isclose(chance, limit, rel_tol=1e-6, abs_tol=1e-300)
        return bool((self.probabilities([points])[0] if is_near else chance) <= limit)


@dataclass(frozen=True)
class Prior:
    """What held a term's entries where the fit left them. `_card/priors.py` explains it."""

    # In points.
    centres: tuple[float, ...]
    # At the centres: the bads beyond the expected ones that each entry leaves unexplained.
    pulls: tuple[float, ...]


@dataclass(frozen=True)
class Characteristic:
    """A term whose scores are whole points and whose positives are the bads, with its reasons."""

    term: Term
    # A text for each entry.
    reasons: tuple[str, ...]
    # The entries whose points the modeller chose.
    locked: tuple[int, ...] = added((), version=1, compare=False)
    # Sets of entries that are fitted as one, such as the missing values and an interval.
    tied: tuple[tuple[int, ...], ...] = added((), version=1, compare=False)
    # Of each entry's points, against the feature's mean.
    stderr: tuple[float | None, ...] | None = added(None, version=1, compare=False)
    prior: Prior | None = added(None, version=1, compare=False)

    def __post_init__(self) -> None:
        name, size = self.term.name, len(self.term.table.scores)
        if not len(self.reasons) == len(self.stderr or self.reasons) == size:
            raise ValueError(f"feature {name!r} needs points and a reason a slot")
        if not all(0 <= at < size for own in (self.locked, *self.tied) for at in own):
            raise ValueError(f"feature {name!r} locks or ties a slot that it lacks")
        if self.prior and not len(self.prior.centres) == len(self.prior.pulls) == size:
            raise ValueError(f"the prior of feature {name!r} does not match its slots")
        if self.term.slope:
            raise ValueError(f"feature {name!r} has a slope, which no whole points can hold")

    @cached_property
    def points(self) -> tuple[int, ...]:
        return tuple(map(int, self.term.table.scores))

    @property
    def feature(self) -> Feature:
        return self.term.axes[0]

    @property
    def crossed(self) -> tuple[Feature, ...]:
        """The other axes of a grid or a rule."""
        return self.term.axes[1:]

    def flattened(self, nested: dict[str, Any]) -> dict[str, Any]:
        """As in the file, where the term's fields and the table's lie beside its own."""
        term = nested.pop("term")
        (feature, *crossed), table, _ = term.pop("axes"), term.pop("table"), term.pop("cells")
        lists = {name: table[key] for key, name in _LISTS.items()} | {"points": self.points}
        others = {"crossed": crossed} if crossed else {}
        return {"feature": feature, **lists, **others, **term, **nested}

    @staticmethod
    def nested(saved: dict[str, Any]) -> dict[str, Any]:
        """What `flattened` gave, in the shape of the fields."""
        axes = [saved["feature"], *msgspec.convert(saved.get("crossed", []), list[Any])]
        table = {key: saved[name] for key, name in _LISTS.items()}
        table["scores"] = msgspec.convert(table["scores"], list[int])
        return saved | {"term": saved | {"axes": axes, "table": table, "cells": None}}


@dataclass(frozen=True)
class Population:
    """The reference applicants by their total points, in rising order."""

    totals: tuple[int, ...]
    weights: tuple[float, ...]
    # For each scored characteristic and each total: the sum of weight times points.
    point_sums: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if any(len(each) != len(self.totals) for each in (self.weights, *self.point_sums)):
            raise ValueError("the population's lists differ in length")
        if min(self.weights, default=0) <= 0 or list(self.totals) != sorted(set(self.totals)):
            raise ValueError("the population needs rising totals with positive weights")


@dataclass(frozen=True)
class Earlier:
    """The population before an override, which made its totals unknown."""

    # Its totals lack the intercept, and it has sums for every characteristic.
    population: Population
    # Each characteristic's points at that time.
    points: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        if len(self.population.point_sums) != len(self.points):
            raise ValueError("the earlier population does not match its points")


@dataclass(frozen=True)
class Grade:
    name: str
    highest_pd: float


@dataclass(frozen=True)
class Edit:
    """A change after the fit."""

    # The method that made it.
    kind: str
    text: str
    # Its particulars, as `recipe.encode` gives them.
    details: dict[str, Any]

    def public(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, **recipe.decode(self.details)}

    @property
    def replayed(self) -> "list[Edit] | None":
        """For a refit, the earlier edits as it made them again."""
        if self.kind != "refit" and "replayed" not in self.details:
            return None
        listed = msgspec.convert(self.details.get("replayed", []), list[dict[str, Any]])
        own = ("kind", "text")
        return [
            Edit(each["kind"], each["text"], {k: v for k, v in each.items() if k not in own})
            for each in listed
        ]


@dataclass(frozen=True)
class Content:
    # As `about_points` gives it.
    about: About
    good: Label
    bad: Label
    scale: Scale
    intercept_points: int
    # The main effects, then the grids and rules, each of whose features is also a main effect.
    characteristics: tuple[Characteristic, ...]
    population: Population | None = None
    # Safest first.
    grades: tuple[Grade, ...] = added((), version=1)
    # Whether a reason must hold over its grids too. An older card keeps the reasons that it gave.
    gated: bool = added(False, version=4)
    # The rest is the card's history, which bears on no result and so not on equality.
    settings: dict[str, Any] | None = added(None, version=1, compare=False)
    edits: tuple[Edit, ...] = added((), version=1, compare=False)
    earlier: Earlier | None = added(None, version=1, compare=False)

    def __post_init__(self) -> None:
        extremes = (max(map(abs, each.points)) for each in self.characteristics)
        if abs(self.intercept_points) + sum(extremes) > MAX_POINTS:
            raise InputError(
                f"the card's points could pass the limit of {MAX_POINTS:,}; lower pdo or "
                "base_points"
            )
        if self.population and len(self.population.point_sums) != len(self.scored):
            raise ValueError("the population does not match the characteristics")
        sizes = [len(each.points) for each in self.characteristics]
        if self.earlier and list(map(len, self.earlier.points)) != sizes:
            raise ValueError("the earlier population does not match the characteristics")
        highest = [0, *(grade.highest_pd for grade in self.grades)]
        is_rising = all(low < high for low, high in pairwise(highest))
        if self.grades and not (is_rising and highest[-1] == 1):
            raise ValueError("the grades' probabilities must rise to 1")
        if len({grade.name for grade in self.grades}) < len(self.grades):
            raise ValueError("two grades have one name")
        recipe.decode([self.settings, *(edit.details for edit in (*self.edits, *self.standing))])

    @classmethod
    def decode(cls, content: Any) -> "Content":
        saved = msgspec.convert(content, dict[str, Any])
        listed = msgspec.convert(saved.get("characteristics"), list[dict[str, Any]])
        about = msgspec.convert(saved | {"estimator": ""}, About)
        about = about_points(about, about.offset_rate)
        parts = {"about": about, "characteristics": [*map(Characteristic.nested, listed)]}
        return msgspec.convert(saved | parts, cls)

    def encode(self) -> Encoded:
        """The first release would give a shared text twice, so it must refuse such a card."""
        own, version = encode(self)
        about = {key: value for key, value in own.pop("about").items() if key not in _OF_SCORES}
        pairs = zip(self.characteristics, own["characteristics"], strict=True)
        own["characteristics"] = [each.flattened(nested) for each, nested in pairs]
        is_second = self.shared_reasons or any(each.crossed for each in self.characteristics)
        return Encoded(about | own, max(version, 2 if is_second else 1))

    def described(self, **changes: Any) -> "Content":
        """With these fields of `about` changed."""
        return replace(self, about=replace(self.about, **changes))

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.about.inputs

    @property
    def training(self) -> Record | None:
        return self.about.training

    @property
    def dropped(self) -> dict[str, str] | None:
        return self.about.dropped

    @property
    def terms(self) -> list[Term]:
        return [each.term for each in self.characteristics]

    @property
    def standing(self) -> list[Edit]:
        """The edits that lie between the last fit and this card."""
        found: list[Edit] = []
        for edit in self.edits:
            again = edit.replayed
            found = [*found, edit] if again is None else again
        return found

    @cached_property
    def scored(self) -> Sequence[Characteristic]:
        """Those that earn points, alone or in an interaction.

        A card without any still needs a column, to count its rows.
        """
        used = {name for c in self.characteristics if any(c.points) for name in c.term.names}
        earning = [
            each
            for each in self.characteristics
            if any(each.points) or (not each.crossed and each.feature.name in used)
        ]
        return earning or self.characteristics[:1]

    @property
    def earns_points(self) -> bool:
        return any(any(each.points) for each in self.characteristics)

    @property
    def span(self) -> tuple[int, int]:
        """The fewest and the most points that the bins can add up to."""
        low = sum(min(each.points) for each in self.characteristics)
        high = sum(max(each.points) for each in self.characteristics)
        return self.intercept_points + low, self.intercept_points + high

    @property
    def shared_reasons(self) -> set[str]:
        """The texts that several characteristics use."""
        users = Counter(text for each in self.scored for text in set(each.reasons))
        return {text for text, count in users.items() if count > 1}

    @property
    def grade_floors(self) -> list[int]:
        """The fewest points of each grade but the last. An empty grade repeats the one before."""
        totals = range(-MAX_POINTS, MAX_POINTS + 1)

        def floor(limit: float) -> int:
            return bisect_left(totals, True, key=partial(self.scale.is_within, limit)) - MAX_POINTS

        return [floor(grade.highest_pd) for grade in self.grades[:-1]]

    def require_grades(self) -> list[str]:
        if not self.grades:
            raise InputError("the card has no grades; give it a master scale with with_grades")
        return [grade.name for grade in self.grades]

    def cutoff(self, given: Any) -> float:
        """The fewest points accepted, from a number or the name of the worst grade accepted."""
        if not (isinstance(given, str) and self.grades):
            return checks.number("cutoff", given, -math.inf)
        names = self.require_grades()
        return [*self.grade_floors, self.span[0] if self.about.offset is None else -MAX_POINTS][
            names.index(checks.choice("cutoff", given, names))
        ]

    def spec(self) -> Spec:
        """A model whose score is the points."""
        terms = [each.term for each in self.scored]
        return Spec(*Additive.of(self.intercept_points, terms), self.about)

    def table(self) -> pl.DataFrame:
        terms, points = self.terms, pl.col("score")
        rates = pl.concat(
            pl.DataFrame(
                np.column_stack(terms[at].table.evidence(self.training)),
                ["bad_rate", "woe"],
                orient="row",
            )[[entry.at for entry in entries]]
            for at, entries in listing.printed(terms)
        )
        scores = 0.0 - points / self.scale.factor
        rows = listing.long_table(terms).with_columns(score=scores, points=points.cast(pl.Int64))
        return rows.hstack(rates.fill_nan(None))


def about_points(about: About, rate: float | None) -> About:
    """A classifier's `about`, without what it says of scores that have become points.

    `rate` is the points for each unit of score.
    """
    blank = About("Scorecard", ())
    about = replace(about, offset_rate=None if about.offset is None else rate)
    return replace(about, **{name: getattr(blank, name) for name in _OF_SCORES})
