"""Fitting competing hazards."""
