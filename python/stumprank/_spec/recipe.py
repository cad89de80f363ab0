"""A fit's arguments as JSON's own types, and back.

What JSON lacks becomes an object with one key, which starts with `$`.
"""

import datetime as dt
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from stumprank._base.deferred import np

# These have a value for each row, unless they name a column.
ROW_ARGUMENTS = ("sample_weight", "counts", "validation_group", "validation")
_WITHOUT_EFFECT = ("n_jobs", "verbose", "memory_limit", "only")
_MICROSECOND = dt.timedelta(microseconds=1)


@dataclass(frozen=True)
class Unsaved:
    """Stands for an argument that a file does not keep, such as a vector or a function."""

    kind: str

    def __repr__(self) -> str:
        return f"<{self.kind}, not saved>"


_READERS: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$pairs": dict,
    "$float": float,
    "$datetime": dt.datetime.fromisoformat,
    "$date": dt.date.fromisoformat,
    "$time": dt.time.fromisoformat,
    "$microseconds": lambda count: count * _MICROSECOND,
    "$unsaved": Unsaved,
}


def encode_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Rows are left out, and so is whatever cannot change a card."""
    return {
        name: encode(
            Unsaved(type(value).__name__)
            if name in ROW_ARGUMENTS and not isinstance(value, str | bool | None)
            else value
        )
        for name, value in arguments.items()
        if name not in _WITHOUT_EFFECT
    }


def encode(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | Decimal | Fraction):
        return float(value) if math.isfinite(value) else {"$float": str(float(value))}
    for kind in (dt.datetime, dt.date, dt.time):
        if isinstance(value, kind):
            return {f"${kind.__name__}": value.isoformat()}
    if isinstance(value, dt.timedelta):
        return {"$microseconds": value // _MICROSECOND}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key not in _READERS for key in value):
            return {str(key): encode(each) for key, each in value.items()}
        return {"$pairs": [[encode(key), encode(each)] for key, each in value.items()]}
    if isinstance(value, Collection):
        # A set's own order differs from run to run.
        ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        items = [encode(each) for each in ordered]
        return {"$tuple": items} if isinstance(value, tuple) else items
    return {"$unsaved": value.kind if isinstance(value, Unsaved) else type(value).__name__}


def decode(value: Any) -> Any:
    """A fresh copy. Raises ValueError for what `encode` cannot have written."""
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _READERS:
        try:
            return _READERS[tag](decode(value[tag]))
        except TypeError as error:
            raise ValueError(f"a setting marked {tag} is malformed") from error
    return {key: decode(each) for key, each in value.items()}
