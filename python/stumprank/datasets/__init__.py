"""Synthetic data: loans, search results, and Breiman's three problems.

Each generator returns a DataFrame whose label is `label`, or a panel's `status`. The seed draws
the rows; the population is the same for every seed, so two seeds give a training and a test set.
"""

from stumprank.datasets._breiman import make_ringnorm, make_threenorm, make_twonorm
from stumprank.datasets._loans import make_loans
from stumprank.datasets._panel import make_loan_panel
from stumprank.datasets._search import make_search

__all__ = [
    "make_loan_panel",
    "make_loans",
    "make_ringnorm",
    "make_search",
    "make_threenorm",
    "make_twonorm",
]
