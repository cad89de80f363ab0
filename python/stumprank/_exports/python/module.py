"""The module that `to_python` writes: a model's data, a copy of `runtime`, and the test cases.

Names and labels enter it only through `repr`, and never a comment or a docstring.
"""

import json
from collections.abc import Iterator
from decimal import Decimal
from importlib.resources import files
from typing import Any

import polars as pl

from stumprank import __version__
from stumprank._base.atomic import PathLike, replacing
from stumprank._data.feature import Feature
from stumprank._data.types import physical, to_value
from stumprank._exports import cases
from stumprank._exports.program import Program
from stumprank._exports.python import description
from stumprank._exports.reasons import Reasons

_WIDTH = 100
_INDENT = "    "
_BRACKETS: dict[type, tuple[str, str]] = {dict: ("{", "}"), list: ("[", "]"), tuple: ("(", ")")}
_MODULE = '''\
"""A {what} from stumprank {version}. It needs Python 3.11 or later, and no package.

`decide(record)` takes a dict with a value, or None, for each of `FEATURES`. `self_check()`, or
running this file, proves that it gives here what stumprank gave.

In `MODEL`, an edge may lie a hair below the one in its bin's text, so that a number has one bin in
either float width. Dates count days since 1970, and other times microseconds.
"""
{imports}

FEATURES = {features}

MODEL = {model}

{code}

_decider = {kind}(MODEL)


def decide(record: Record) -> dict[str, Any]:
    """{outputs}, and `notes` on what was unseen or unusual."""
    return _decider.decide(record)


def self_check() -> int:
    """The number of `CASES`, or an AssertionError if one gets another result."""
    return check(decide, CASES)


# Made-up records in every bin and beside every edge. Each row is JSON: its values, its results.
CASES = {cases}

if __name__ == "__main__":
    print(self_check(), "cases agree")
'''


def to_python(program: Program, path: PathLike, reasons: Reasons | None = None) -> None:
    """A card needs `reasons`."""
    if program.card and reasons:
        kind, model = "Card", description.of_card(program.spec, program.card, reasons)
    else:
        model = description.of_model(program.spec)
        kind = "TreeSum" if "trees" in model else "TableSum"
    source = (files(__package__) / "runtime.py").read_text("utf-8").partition("\n")[2]
    imports, first, code = source.partition("\n\nRecord = ")
    rows = _writable(cases.inputs(program), program)
    results = _results(program, rows, reasons)
    lines = zip(*map(_json_values, rows, program.spec.columns), strict=True)
    pairs = zip(lines, zip(*results.values(), strict=True), strict=True)
    checks = {"features": rows.columns, "results": [*results], "rows": [*map(json.dumps, pairs)]}
    text = _MODULE.format(
        what="scorecard" if program.card else "model",
        version=__version__,
        imports=imports,
        features=_literal(rows.columns),
        model=_literal(model),
        code=first.lstrip() + code,
        kind=kind,
        outputs=", ".join(f"`{name}`" for name in results),
        cases=_literal(checks),
    )
    with replacing(path) as stream:
        stream.write(text.encode())


def _results(program: Program, rows: pl.DataFrame, reasons: Reasons | None) -> dict[str, list[Any]]:
    """As a batch gets them, so that the check does not compare `runtime` with itself."""
    columns = cases.expected(program, rows)
    results = {column.name: column.to_list() for column in columns}
    if program.link and not program.mean_link:
        scores = columns[0].cast(pl.Float64).to_numpy()
        chances = program.link.probabilities(-scores if program.card else scores)
        results["probability"] = chances.tolist()
    if reasons and reasons.count:
        slots = reasons.ranking.locate(program.spec.read(rows), None)
        texts = reasons.ranking.strongest(slots, reasons.count).rows()
        results["reasons"] = [[text for text in row if text is not None] for row in texts]
    return results


def _writable(rows: pl.DataFrame, program: Program) -> pl.DataFrame:
    """With nulls for moments beyond Python's calendar, which no record can hold."""

    def within(column: pl.Series, feature: Feature) -> pl.Series:
        if not column.dtype.is_temporal():
            return column
        ticks = physical(column, feature.type)
        beyond = (t is not None and to_value(t, feature.type) is t for t in ticks)
        places = [None if is_beyond else at for at, is_beyond in enumerate(beyond)]
        return column.gather(pl.Series(places, dtype=pl.Int64))

    return pl.DataFrame({c.name: c for c in map(within, rows, program.spec.columns)})


def _json_values(column: pl.Series, feature: Feature) -> list[Any]:
    def spelt(ticks: int) -> str:
        if feature.type == "duration":
            return f"{'-' * (ticks < 0)}PT{Decimal(abs(ticks)).scaleb(-6):f}S"
        return str(to_value(ticks, feature.type).isoformat())

    if not column.dtype.is_temporal():
        return column.to_list()
    return [None if ticks is None else spelt(ticks) for ticks in physical(column, feature.type)]


def _literal(value: Any, margin: str = "") -> str:
    """On one line if that is short, and otherwise an item a line."""
    flat, inner = repr(value), margin + _INDENT
    if type(value) not in _BRACKETS or len(inner) + len(flat) < _WIDTH - len(_INDENT):
        return flat
    if isinstance(value, dict):
        items = [f"{key!r}: {_literal(item, inner)}," for key, item in value.items()]
    else:
        items = [f"{_literal(item, inner)}," for item in value]
    is_numbers = all(isinstance(item, float) for item in value)
    lines = _filled(items, _WIDTH - len(inner)) if is_numbers else items
    opening, closing = _BRACKETS[type(value)]
    return "\n".join([opening, *(inner + line for line in lines), margin + closing])


def _filled(items: list[str], width: int) -> Iterator[str]:
    step = width // (max(map(len, items)) + 1)
    return (" ".join(items[at : at + step]) for at in range(0, len(items), step))
