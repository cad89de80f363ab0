"""From the flags of `stumprank fit`, and its file of settings, to the library's arguments."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from stumprank._base.errors import InputError
from stumprank._cli import inputs

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
# The command's own settings, and what a file may give for each.
OWN = {"label": str, "model": str, "rank": bool, "drop": list, "validation": str}


def gathered(settings: str | None, extra: Sequence[str], **flags: Any) -> dict[str, Any]:
    """What the user gave. A flag overrides the file; one that is given by column, only those."""
    chosen = _from_file(settings) if settings else {}
    given = {
        name: _PARSERS.get(name, lambda value: value)(value)
        for name, value in flags.items()
        if value is not None and value is not False and value != ()
    }
    for item in extra:
        name, equals, value = item.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {item!r}")
        given[name.replace("-", "_")] = _value(value)
    for name, value in given.items():
        by_column = isinstance(value, dict) and isinstance(chosen.get(name), dict)
        chosen[name] = chosen[name] | value if by_column else value
    for name, kind in OWN.items():
        if not isinstance(chosen.get(name, kind()), kind):
            raise InputError(f"the setting {name} must be a {kind.__name__}, not {chosen[name]!r}")
    return chosen


def _from_file(path: str) -> dict[str, Any]:
    try:
        found = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    aliases = {"bad": "positive", "weight": "sample_weight", "seed": "random_state"}
    found = {aliases.get(name, name.replace("-", "_")): value for name, value in found.items()}
    if isinstance(found.get("memory_limit"), str):
        found["memory_limit"] = _bytes(found["memory_limit"])
    if isinstance(found.get("validation"), str):
        found["validation"] = str(Path(path).parent / found["validation"])
    return found


def _value(text: str) -> Any:
    """JSON, or else the text itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text


def _word_or_pairs(
    flag: str, words: Sequence[str], read: Callable[[str], Any]
) -> Callable[[Any], Any]:
    def parse(given: Sequence[str]) -> Any:
        if len(given) == 1 and given[0] in words:
            return given[0]
        return {name: read(text) for name, text in inputs.assignments(flag, given).items()}

    return parse


def _special(given: Sequence[str]) -> Any:
    def codes(text: str) -> list[Any]:
        return [_value(code) for code in text.split(",")]

    if not any("=" in item for item in given):
        return [code for item in given for code in codes(item)]
    by_column: dict[str, list[Any]] = {}
    for item in given:
        ((name, text),) = inputs.assignments("--special", [item]).items()
        by_column.setdefault(name, []).extend(codes(text))
    return by_column


def _locks(given: Sequence[tuple[str, str, int]]) -> dict[str, dict[str, int]]:
    locks: dict[str, dict[str, int]] = {}
    for name, text, points in given:
        locks.setdefault(name, {})[text] = points
    return locks


def _interactions(given: Sequence[str]) -> Any:
    if len(given) == 1 and "," not in given[0]:
        return _value(given[0])
    return [tuple(item.split(",")) for item in given]


def _bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) ?([kmgt]i?)?b?", text.lower())
    if found is None:
        raise click.UsageError(f"--memory-limit takes a size such as 500MB or 2GiB, not {text!r}")
    return int(float(found[1]) * _UNITS[found[2] or ""])


# The flags whose text is not yet the argument.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "radius": _value,
    "monotone": _word_or_pairs("--monotone", ["auto"], str),
    "missing_points": _word_or_pairs("--missing-points", ["fitted", "neutral", "worst"], str),
    "fixed_points": _locks,
    "keep": list,
    "linear": list,
    "label_gain": lambda text: [_value(gain) for gain in text.split(",")],
    "class_weight": _word_or_pairs("--class-weight", ["balanced"], _value),
    "special": _special,
    "interactions": _interactions,
    "categorical": list,
    "drop": list,
    "memory_limit": _bytes,
}
