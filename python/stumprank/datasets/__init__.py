"""Synthetic data: a loan book, search results, and Breiman's three problems.

Each generator returns a DataFrame whose label column is `label`. The seed draws the rows; the
population is the same for every seed, so two seeds give a training set and a test set.
"""

from stumprank.datasets._breiman import make_ringnorm, make_threenorm, make_twonorm
from stumprank.datasets._loans import make_loans
from stumprank.datasets._search import make_search

__all__ = ["make_loans", "make_ringnorm", "make_search", "make_threenorm", "make_twonorm"]
