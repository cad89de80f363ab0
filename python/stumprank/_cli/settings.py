"""From the flags of `stumprank fit` to an estimator's arguments."""

import json
import re
from collections.abc import Sequence
from typing import Any

import click

from stumprank._cli import inputs

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def estimator_arguments(
    radius: str | None,
    monotone: Sequence[str],
    special: Sequence[str],
    categorical: Sequence[str],
    memory_limit: str | None,
    extra: Sequence[str],
    **plain: Any,
) -> dict[str, Any]:
    """The estimator's arguments that the user gave."""
    given = {
        **plain,
        "radius": radius and _value(radius),
        "monotone": "auto" if monotone == ("auto",) else inputs.assignments("--monotone", monotone),
        "special": _special(special),
        "categorical": list(categorical),
        "memory_limit": memory_limit and _bytes(memory_limit),
    }
    chosen = {name: value for name, value in given.items() if value not in (None, {}, [])}
    for item in extra:
        name, equals, value = item.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {item!r}")
        chosen[name.replace("-", "_")] = _value(value)
    return chosen


def _value(text: str) -> Any:
    """JSON, or else the text itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text


def _special(given: Sequence[str]) -> Any:
    def codes(text: str) -> list[Any]:
        return [_value(code) for code in text.split(",")]

    if not any("=" in item for item in given):
        return [code for item in given for code in codes(item)]
    return {name: codes(text) for name, text in inputs.assignments("--special", given).items()}


def _bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) ?([kmgt]i?)?b?", text.lower())
    if found is None:
        raise click.UsageError(f"--memory-limit takes a size such as 500MB or 2GiB, not {text!r}")
    return int(float(found[1]) * _UNITS[found[2] or ""])
