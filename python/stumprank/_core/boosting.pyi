from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from stumprank._data.feature import Feature
from stumprank._data.vectors import Floats
from stumprank._fit.boosting.rows import BoostedRows
from stumprank._fit.boosting.settings import BoostingSettings
from stumprank._spec.bodies.regions import Coordinate, Region
from stumprank._spec.bodies.trees import Tree

MAX_LEAVES: int

def fit(
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
    monotone: Sequence[float],
    targets: BoostedRows,
    plan: BoostingSettings,
    threads: int | None,
    progress: Callable[[int], None] | None,
) -> dict[str, Any]: ...

class TreeScorer:
    def __init__(
        self, features: Sequence[Feature], trees: Sequence[Tree], intercept: float
    ) -> None: ...
    def score(self, columns: Sequence[pl.Series], threads: int | None) -> Floats: ...
    def explain(
        self, columns: Sequence[pl.Series], threads: int | None
    ) -> tuple[list[Floats], float]: ...

class RegionScorer:
    def __init__(
        self,
        features: Sequence[Feature],
        axes: Sequence[Coordinate],
        regions: Sequence[Region],
        intercept: float,
    ) -> None: ...
    def score(self, columns: Sequence[pl.Series], threads: int | None) -> Floats: ...
