"""Scorecards: an additive model in whole points."""
