"""What a hazard model consists of: a model for each cause, and how loans age."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from stumprank._data.feature import Feature
from stumprank._data.lives import Endings
from stumprank._spec.envelope import Encoded, encode
from stumprank._spec.model import Spec

KIND = "hazard"
_VERSION = 4


@dataclass(frozen=True)
class Ageing:
    """How the training rows told of time."""

    # The column of periods or of durations, under whose name the models read a loan's age.
    age: str
    is_panel: bool
    entry: str | None
    # A new loan's first period: 1, or 0 if the panel counted from there.
    first: int
    # The ages at which some loan was at risk.
    youngest: int
    oldest: int
    # Features that count periods as the age does, and what each adds in one.
    clocks: dict[str, int]
    # The features that change during a loan's life.
    varying: tuple[str, ...] = field(compare=False)


@dataclass(frozen=True)
class Hazards:
    endings: Endings
    ageing: Ageing
    # For each cause. Its probability is the chance of that cause in a period that starts open.
    specs: tuple[Spec, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.specs) == len({*self.endings.names}) == len(self.endings.causes):
            raise ValueError("each cause needs a name of its own, and a model")
        if any(spec.terms is None or spec.about.link is None for spec in self.specs):
            raise ValueError("a cause's model must be a sum of tables that gives probabilities")

    @classmethod
    def decode(cls, content: Any) -> "Hazards":
        models = msgspec.convert(content.get("models"), list[dict[str, Any]])
        endings, ageing = msgspec.convert(content, Endings), msgspec.convert(content, Ageing)
        return cls(endings, ageing, tuple(map(Spec.decode, models)))

    def encode(self) -> Encoded:
        models = [spec.encode() for spec in self.specs]
        own = encode(self.endings).content | encode(self.ageing).content
        content = {"kind": KIND, **own, "models": [each.content for each in models]}
        return Encoded(content, max(_VERSION, *(each.version for each in models)))

    @cached_property
    def features(self) -> dict[str, Feature]:
        """By name, what any cause's model reads. Only their types hold for all."""
        return {each.name: each for spec in self.specs for each in spec.features}
