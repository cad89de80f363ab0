"""A rule's conditions in words.

As in a table, a range holds no missing value and no special code unless the words add them.
"""

from collections.abc import Collection, Sequence
from itertools import groupby, repeat

from stumprank._data.feature import LABELS_SHOWN, Feature
from stumprank._data.types import to_text


def sentence(
    axes: Sequence[Feature], inside: Sequence[Collection[int]], most: int = LABELS_SHOWN
) -> str:
    """Such as `age < 25 and (income >= 900 or missing)`. A list names at `most` so many."""
    parts = map(_alternatives, axes, inside, repeat(most))
    return " and ".join(f"({' or '.join(own)})" if len(own) > 1 else own[0] for own in parts)


def runs(slots: Collection[int]) -> list[range]:
    """The slots as stretches of neighbours, in rising order."""
    stretches = groupby(enumerate(sorted(slots)), lambda pair: pair[1] - pair[0])
    members = ([slot for _, slot in stretch] for _, stretch in stretches)
    return [range(own[0], own[-1] + 1) for own in members]


def _alternatives(axis: Feature, inside: Collection[int], most: int) -> list[str]:
    name, has_missing = axis.name, axis.missing_slot in inside
    levels = list(enumerate(axis.levels, axis.first_level))
    among = tuple(member for at, level in levels if at in inside for member in level)
    without = tuple(member for at, level in levels if at not in inside for member in level)
    ordinary = runs([slot for slot in inside if slot < axis.first_level])
    if ordinary == [range(axis.first_level)]:
        if not without:
            return [f"{name} is anything" if has_missing else f"{name} is not missing"]
        blank = "" if has_missing else ", (missing)"
        return [f"{name} not in {{{axis.level_text(without, most)}{blank}}}"]
    found, listed = [_span(axis, run) for run in ordinary], axis.level_text(among, most)
    if among and axis.categorical:
        found.append(f"{name} in {{{listed}}}" if among[1:] else f"{name} is {listed}")
    elif among:
        found.append(f"code {listed}" if found else f"{name} is code {listed}")
    if has_missing:
        found.append("missing" if found else f"{name} is missing")
    return found or [f"{name} is nothing"]


def _span(axis: Feature, run: range) -> str:
    ends = (None, *(axis.edges or ()), None)
    lower, upper = ends[run.start], ends[run.stop]
    if axis.type == "boolean" and axis.edges == (1.0,):
        return f"{axis.name} is {'true' if lower else 'false'}"
    if upper is None:
        return f"{axis.name} >= {to_text(lower or 0.0, axis.type)}"
    start = "" if lower is None else f"{to_text(lower, axis.type)} <= "
    return f"{start}{axis.name} < {to_text(upper, axis.type)}"
