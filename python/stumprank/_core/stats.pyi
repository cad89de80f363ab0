import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

class Ranking:
    def __init__(
        self, positive: NDArray[np.bool_], scores: _Floats, weights: _Floats | None
    ) -> None: ...
    def positive_rate(self) -> float: ...
    def local_auc(self, top: float) -> float: ...
