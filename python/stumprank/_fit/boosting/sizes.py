"""The size of a ranker's trees. Among few queries, a large tree learns single ones by heart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stumprank._fit.boosting.settings import BoostingSettings

Found = dict[str, Any]

_SMALLER = (4, 2)
# Trees that go on gaining for this many rounds are not too large.
_MANY_ROUNDS = 250


def fit_best_size(fit: Callable[[BoostingSettings], Found], settings: BoostingSettings) -> Found:
    """Tries ever smaller trees, for as long as the held-out loss falls."""
    best = fit(settings)
    smaller = [each for each in _SMALLER if each < settings.max_leaves]
    for leaves in smaller if settings.may_shrink and settings.early_stopping else ():
        if not 0 < len(best["validation"]) < _MANY_ROUNDS:
            break
        found = fit(replace(settings, max_leaves=leaves))
        if _loss(found, settings) >= _loss(best, settings):
            break
        best = found
    return best


def _loss(found: Found, settings: BoostingSettings) -> float:
    """As early stopping judges it."""
    curve = found["validation"] or [np.inf]
    return float(np.mean(curve[len(curve) // 2 :]) if settings.by_ndcg else curve[-1])
