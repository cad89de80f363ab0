"""Range checks for the numeric arguments of plain functions."""

import math
from numbers import Integral, Real

from stumprank._errors import InputError


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_real(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Refuse all but a finite number from `low` to `high`, both included."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number {span}, not {value!r}")
