from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.feature import Feature

EDGE_SAMPLE_ROWS: int

def thresholds(edges: Sequence[float]) -> list[float]: ...
def sample_rows(rows: int, size: int) -> NDArray[np.uintp]: ...
def find_edges(
    columns: Sequence[pl.Series],
    rules: Sequence[tuple[int | None, Sequence[float], bool]],
    short: bool,
    weights: NDArray[np.float64] | None,
    threads: int | None,
) -> list[tuple[list[float], bool] | None]: ...
def locate(
    features: Sequence[Feature], columns: Sequence[pl.Series], threads: int | None
) -> list[NDArray[np.uint32]]: ...

class AdditiveScorer:
    def __init__(
        self,
        features: Sequence[Feature],
        crosses: Sequence[tuple[Sequence[tuple[int, Sequence[int], int]], Sequence[int] | None]],
        tables: Sequence[Sequence[float]],
        intercept: float,
        rules: Sequence[tuple[Sequence[tuple[int, bytes]], float]],
        slopes: Sequence[tuple[int, float, float]],
    ) -> None: ...
    def score(self, columns: Sequence[pl.Series], threads: int | None) -> NDArray[np.float64]: ...
    def score_row(self, row: tuple[Any, ...], positions: Sequence[int]) -> float | None: ...
