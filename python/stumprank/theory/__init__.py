"""The constants, bounds and complexity measures of Vayatis's thesis, as functions."""

from stumprank.theory._bounds import (
    bayes_ranking_risk,
    deviation_bound,
    excess_error_bound,
    mirror_bound,
    oracle_penalty,
    radius_schedule,
    ranking_bound,
    vc_dimension,
    vc_penalty,
)
from stumprank.theory._costs import cost
from stumprank.theory._rademacher import rademacher_average, rademacher_chaos

__all__ = [
    "bayes_ranking_risk",
    "cost",
    "deviation_bound",
    "excess_error_bound",
    "mirror_bound",
    "oracle_penalty",
    "rademacher_average",
    "rademacher_chaos",
    "radius_schedule",
    "ranking_bound",
    "vc_dimension",
    "vc_penalty",
]
