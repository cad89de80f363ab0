"""Comparisons with peers; `make bench` runs them."""

THREADS = 2
