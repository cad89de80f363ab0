"""Ranking statistics with their error bars."""

from stumprank.metrics._binary import auc, local_auc

__all__ = ["auc", "local_auc"]
