from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.feature import Feature
from stumprank._data.holdout import FoldRows, Holdout

def survey(
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
    labels: NDArray[np.float64],
    share: float,
    has_queries: bool,
    threads: int | None,
) -> list[int] | None: ...
def folds(
    features: Sequence[Feature], cases: FoldRows, holdout: Holdout, parts: int, threads: int | None
) -> tuple[NDArray[np.uint8], float]: ...
def hash_rows(columns: Sequence[pl.Series]) -> NDArray[np.uint64]: ...
