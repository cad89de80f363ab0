"""Ranking statistics with their error bars, for scores from any model.

Scores are compared as float64, and infinite ones rank at the ends. A pair of rows counts the
product of its two weights. Results have the same bits for any number of threads. Importing this
does not import scikit-learn.

The AUC's standard error is DeLong's, with each class's effective rows, (Σw)²/Σw², in its divisors;
`scale="wald"` gives pROC's interval. The local AUC and local ranking risk use their influence
functions, with a term for the estimated cut. The ranking risk has an exactly unbiased variance, but
a first-order one under unequal weights, in paired tests, and where that is not positive. Somers' D
and Kendall's tau use the delta method, and retrieval measures Student's t over queries.

A warning, or the `note` of `summary`, marks an interval that rests on ten or fewer effective rows
of a class, rows in the top, queries or groups; on three or fewer positives on either side of the
cut; or on a sample with no variation.

Under groups, a rate has Jeffreys' interval and test on the rows divided by the design effect, which
lies between 1 and what it would be if each group's rows were all alike. A grade with few events
borrows the effect of the others, and the bound toward more events widens where few groups have any.
In a backtest the effect is that of the outcomes less their own predictions, so known differences
between loans cost no power. An impact ratio allows for groups that have rows on both sides. A mean
has Hall's correction for skew.
"""

from stumprank.metrics._binary import (
    auc,
    auc_interval,
    best_instances,
    compare_auc,
    gini,
    ks,
    local_auc,
    partial_auc,
)
from stumprank.metrics._concordance import concordance
from stumprank.metrics._credit.monitoring import calibration_table, psi
from stumprank.metrics._credit.swaps import swap_set
from stumprank.metrics._curves import cutoff_table, local_auc_curve, roc_curve
from stumprank.metrics._intervals import Comparison, Estimate
from stumprank.metrics._risk import (
    HoeffdingDecomposition,
    compare_ranking_risk,
    hoeffding_decomposition,
    kendall_tau,
    pairwise_risk,
    ranking_risk,
    ranking_risk_interval,
    somers_d,
)
from stumprank.metrics._search.retrieval import (
    compare_queries,
    mean_average_precision,
    mean_reciprocal_rank,
    ndcg,
    per_query,
    precision,
    recall,
)
from stumprank.metrics._search.runs import evaluate_run
from stumprank.metrics._summary import summary

__all__ = [
    "Comparison",
    "Estimate",
    "HoeffdingDecomposition",
    "auc",
    "auc_interval",
    "best_instances",
    "calibration_table",
    "compare_auc",
    "compare_queries",
    "compare_ranking_risk",
    "concordance",
    "cutoff_table",
    "evaluate_run",
    "gini",
    "hoeffding_decomposition",
    "kendall_tau",
    "ks",
    "local_auc",
    "local_auc_curve",
    "mean_average_precision",
    "mean_reciprocal_rank",
    "ndcg",
    "pairwise_risk",
    "partial_auc",
    "per_query",
    "precision",
    "psi",
    "ranking_risk",
    "ranking_risk_interval",
    "recall",
    "roc_curve",
    "somers_d",
    "summary",
    "swap_set",
]
