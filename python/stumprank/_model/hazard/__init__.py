"""Lifetime risk from a model for each cause."""
