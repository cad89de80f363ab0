"""A sum over half-spaces, boxes and balls in standardised coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from stumprank import _core
from stumprank._data.feature import Feature
from stumprank._spec.bodies.base import Body, Scorer


@dataclass(frozen=True)
class Coordinate:
    """The coordinate x / scale − shift, with x held within [low, high].

    With a `slot`, x is 1 there and 0 elsewhere. Without, x is the feature's value, and a row
    outside the intervals has the coordinate 0.
    """

    feature: int
    slot: int | None
    low: float
    high: float
    scale: float
    shift: float


@dataclass(frozen=True)
class Bound:
    """Holds where a measure of the coordinates on `axes` is below `limit`.

    The measure is the squared distance from `point` if `round`, and else the product with it.
    """

    round: bool
    axes: tuple[int, ...]
    point: tuple[float, ...]
    limit: float


@dataclass(frozen=True)
class Region:
    """A row is inside if every bound holds."""

    bounds: tuple[Bound, ...]
    inside: float
    outside: float


@dataclass(frozen=True)
class Regions(Body):
    """A score is the intercept plus each region's value, added in order."""

    kind: ClassVar[str] = "regions"

    intercept: float
    axes: tuple[Coordinate, ...]
    regions: tuple[Region, ...]

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        return _core.boosting.RegionScorer(features, self.axes, self.regions, self.intercept)
