from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from stumprank._data.feature import Feature
from stumprank._data.holdout import Holdout
from stumprank._fit.additive.plan import Rows, Settings

class Store:
    def __init__(
        self,
        features: Sequence[Feature],
        holdout: Holdout,
        first_row: int,
        memory_limit: int | None,
    ) -> None: ...
    def append(self, rows: Rows, threads: int | None) -> None: ...
    def clear(self) -> None: ...
    @property
    def spilled_bytes(self) -> int: ...

# Each axis's feature and the band of each of its slots; and the cells of a sparse table.
Cross: TypeAlias = tuple[list[tuple[int, NDArray[np.uint32]]], NDArray[np.uint64] | None]
# Each condition's feature and a flag for each slot; the value; the census of inside and the rest.
FoundRule: TypeAlias = tuple[list[tuple[int, bytes]], float, NDArray[np.float64]]

class Fit(TypedDict):
    intercept: float
    tables: list[NDArray[np.float64]]
    groups: list[NDArray[np.uintp]]
    # A feature that the evidence did not keep, the reason, and the feature of which it is a copy.
    dropped: list[tuple[int, str, int]]
    held: list[bool]
    errors: list[NDArray[np.float64] | None]
    census: list[NDArray[np.float64]]
    crosses: list[Cross]
    rules: list[FoundRule]
    # The fits for the budgets of lines before the last.
    smaller: list[Fit]
    scale: float
    relaxation: int
    radius: float
    smoothing: float
    gap: float
    tolerance: float
    reweighted: bool
    link: tuple[float, float, float] | None
    top_cut: float | None
    path: list[tuple[float, float, int, float, float | None]]
    history: list[tuple[float, int, float, float, int]]

def fit(
    source: Store | Callable[[bytes], list[bytes]],
    validation: Store | None,
    settings: Settings,
    threads: int | None,
    progress: Callable[[int], None] | None,
) -> Fit: ...
def answer(stores: Sequence[Store], request: bytes, threads: int | None) -> bytes: ...
