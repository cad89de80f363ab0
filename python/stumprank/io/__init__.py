"""Reading and writing files: tables as people save them, LETOR, and TREC runs."""

from stumprank.io._letor import read_letor
from stumprank.io._table import read_table

__all__ = ["read_letor", "read_table"]
