from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.feature import Feature

FEWEST_CHECKED_ROWS: int

class Imported:
    def __init__(self, series: Sequence[pl.Series]) -> None: ...

class Codes:
    def __init__(self, frame: Sequence[pl.Series], threads: int | None) -> None: ...
    def variety(self) -> list[tuple[int, float]]: ...
    def column(self, at: int) -> NDArray[np.uint32]: ...
    def joint(self, places: Sequence[int]) -> NDArray[np.uint32]: ...
    def only(self, places: Sequence[int]) -> Codes: ...
    def distinct(self) -> tuple[Codes, NDArray[np.uintp]]: ...
    def keys(
        self, outcomes: NDArray[np.float64], threads: int | None
    ) -> list[tuple[list[int], int | None, float, float]]: ...

def count_distinct(frame: Sequence[pl.Series], threads: int | None) -> list[int]: ...
def tally_labels(
    frame: Sequence[pl.Series],
    ids: NDArray[np.uint64] | None,
    identity: Sequence[pl.Series],
    least: int,
    all_rows: bool,
    threads: int | None,
) -> list[
    tuple[
        NDArray[np.uintp],
        NDArray[np.uint32],
        NDArray[np.bool_],
        NDArray[np.uint32],
        NDArray[np.uint64],
    ]
]: ...
def values_at(frame: Sequence[pl.Series], rows: NDArray[np.uintp]) -> list[Any]: ...
def whole_ranges(frame: Sequence[pl.Series]) -> list[tuple[float, float] | None]: ...
def jittered(
    fine: Sequence[pl.Series], exact: Sequence[pl.Series], threads: int | None
) -> NDArray[np.uintp] | None: ...
def usual(
    features: Sequence[Feature], frame: Sequence[pl.Series], threads: int | None
) -> list[list[float]]: ...

class Watch:
    def __init__(
        self, features: Sequence[Feature], usual: Sequence[Sequence[float] | None]
    ) -> None: ...
    def faults(self, frame: Imported) -> list[tuple[int, str, float]]: ...
