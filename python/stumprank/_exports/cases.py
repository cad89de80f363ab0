"""Made-up rows that reach every bin, cell, rule and leaf, from both sides of each edge."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.feature import Feature
from stumprank._data.matching import PADDING, fold
from stumprank._data.types import DAY, physical
from stumprank._exports import labels
from stumprank._exports.choices import LONGEST_CHAIN, has_large_group
from stumprank._exports.program import Program, left_slots
from stumprank._spec.bodies.trees import Tree
from stumprank._spec.model import free_name
from stumprank._spec.terms import Term

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# A feature, the probes to try in it, and by feature the probes that a row for those may have.
Need = tuple[int, list[int], dict[int, Mask]]

# Zero's true neighbours are subnormal, and several engines cannot read those.
_TINY = 1e-300
_LABELS_MISSPELT = 3
# What a null becomes where it is turned into text, as onnxruntime does.
NULL_TEXTS = ("None", "nan", "<NA>")
_APPLICANTS = 30_000
# A slope is tried at these distances from its centre, in units of its spread.
_SPREADS = (-10, -1, 0, 1, 10)
# Before an exponential it adds no more than this, since engines fail where that overflows.
_MOST_EXPONENT = 50
_OFFSETS = (0.0, 0.3, -0.7, 1.0)
# In a row that is being built: a column that has no value yet.
_FREE = -1
_DTYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "instant": pl.Datetime("us", "UTC"),
    "duration": pl.Duration("us"),
}


def with_results(program: Program) -> pl.DataFrame:
    rows = inputs(program)
    results = expected(program, rows)
    return rows.hstack([column.alias(free_name(column.name, rows.columns)) for column in results])


def expected(program: Program, rows: pl.DataFrame) -> list[pl.Series]:
    """What an export must give, under the names of its outputs."""
    scores = program.spec.score(program.spec.read(rows), None)
    if program.mean_link:
        return [
            pl.Series("score", scores),
            pl.Series("prediction", program.mean_link.means(scores)),
        ]
    if not program.card:
        return [pl.Series("score", scores)]
    results = [pl.Series("points", scores).cast(pl.Int64)]
    if grades := program.grades:
        places = np.searchsorted(grades.floors, scores, side="right")
        results.append(pl.Series("grade", grades.names).gather(places))
    return results


def inputs(program: Program) -> pl.DataFrame:
    """A column for each of `spec.columns`."""
    values = list(map(_values, program.binnings.values()))
    for at in program.spec.sloped:
        values[at] = _along(program.spec.parts[at][0], values[at], program)
    probes = list(map(_Probes, values))
    # The first block runs through every column's probes, which serves all the main effects.
    blocks = [np.full((len(probes), max(len(each.values) for each in probes)), _FREE)]
    for term in (term for term in program.terms if len(term.axes) > 1 and not term.is_rule):
        places = [program.position[name] for name in term.names]
        found = _of_cells(term, [probes[at] for at in places])
        blocks.append(np.full((len(probes), len(found)), _FREE))
        blocks[-1][places] = np.transpose(found)
    blocks.append(
        _packed(chain(_of_trees(program, probes), _of_rules(program, probes)), len(probes))
    )
    before_grades = sum(block.shape[1] for block in blocks)
    if program.grades:
        blocks.append(_of_grades(program, program.grades.floors, probes))
    columns = _columns(program, probes, np.hstack(blocks))
    if program.offset:
        # In the unit of the scores, so that it does not drown them.
        unit = program.magnitude / (1 + len(program.terms) + len(program.trees)) or 1.0
        unit /= abs(program.spec.about.offset_rate or 1)
        offsets = np.resize(_OFFSETS, len(columns[0])) * unit
        # Any other would take those rows away from the grades' floors.
        offsets[before_grades:] = 0
        columns.append(pl.Series(program.offset.name, offsets))
    return pl.DataFrame({column.name: column for column in columns})


def _columns(program: Program, probes: Sequence["_Probes"], picks: Indices) -> list[pl.Series]:
    rows = np.arange(picks.shape[1])
    return [
        each.values.gather(np.where(own == _FREE, rows % len(each.values), own)).alias(feature.name)
        for feature, each, own in zip(program.features, probes, picks, strict=True)
    ]


class _Probes:
    """The values worth trying in one column, in rising order."""

    def __init__(self, values: pl.Series) -> None:
        self.values = values
        self._slots: dict[int, Indices] = {}

    def slots(self, axis: Feature) -> Indices:
        if id(axis) not in self._slots:
            column = physical(self.values, axis.type)
            self._slots[id(axis)] = _core.tables.locate([axis], [column], 1)[0].astype(np.intp)
        return self._slots[id(axis)]

    def sampled(self, axis: Feature) -> Mask:
        """All, but of a large group of categories only its first few."""
        slots = pl.DataFrame({"slot": self.slots(axis)})
        places = slots.select(pl.int_range(pl.len()).over("slot")).to_series().to_numpy()
        return (places < LONGEST_CHAIN) | (not has_large_group(axis))

    def telling(self, axis: Feature) -> Indices:
        """All but those deep inside one of the axis' intervals."""
        slots = self.slots(axis)
        inside = (slots < axis.intervals) & (slots == np.roll(slots, 1))
        return np.flatnonzero(~(inside & (slots == np.roll(slots, -1))))


def _values(axes: Sequence[Feature]) -> pl.Series:
    """`axes` are all of a column's binnings."""
    kind = axes[0].type
    # The edges as they are printed, and where they lie in float64.
    printed, axes = [edge for axis in axes for edge in axis.edges or ()], [a.literal for a in axes]
    members = sorted({member for axis in axes for level in axis.levels for member in level})
    if kind == "text":
        known = list(map(str, members))
        others = [free_name("unseen", set(map(axes[0].key, known))), "", *_misspelt(axes[0], known)]
        return pl.Series([*dict.fromkeys([*known, *others]), None], dtype=pl.String)
    if kind == "boolean":
        return pl.Series([False, True, None])
    marks = np.array([*members, *(edge for axis in axes for edge in axis.edges or ()), 0], float)
    if kind == "number":
        with np.errstate(over="ignore"):
            beside = [np.where(marks, np.nextafter(marks, s * np.inf), s * _TINY) for s in (-1, 1)]
        numbers = np.unique(np.concatenate([printed, marks, *beside, [-np.inf, np.inf]]))
        return pl.Series([*numbers.tolist(), math.nan, None], dtype=pl.Float64)
    steps = np.maximum(1, np.spacing(np.abs(marks)))
    ticks = np.unique(np.ceil([marks - steps, marks, marks + steps])).astype(np.int64)
    if kind == "time":
        return pl.Series([*(np.unique(ticks.clip(0, DAY - 1)) * 1000).tolist(), None]).cast(pl.Time)
    return pl.Series([*ticks.tolist(), None]).cast(_DTYPES[kind])


def _along(term: Term, values: pl.Series, program: Program) -> pl.Series:
    """A column's `values` that its slope can score, and more along that slope."""
    slope, link = term.slope, program.mean_link
    assert slope
    steps = slope.centre + np.array(_SPREADS) * (slope.spread or 1.0)
    numbers = np.union1d(values.filter(values.is_finite()), steps)
    if link and link.kind != "identity":
        parts = term.values({term.name: pl.Series(numbers)}, 1)
        numbers = numbers[np.abs(link.slope * parts) <= _MOST_EXPONENT]
    return pl.Series([*numbers.tolist(), math.nan, None], dtype=pl.Float64)


def _misspelt(column: Feature, known: Sequence[str]) -> Iterator[str]:
    """What a loose collation would take for a label, and what a lenient column does."""
    worded = [label for label in known if label.swapcase() != label] or known
    for label in worded[:_LABELS_MISSPELT]:
        yield from (f"{label} ", f"{label}\u0301")
        yield from () if column.lenient else [label.swapcase()]
    if column.lenient:
        foreign = [label for label in worded if not label.isascii()]
        ambiguous = [label for label in known if column.key(label) != fold(label)]
        for some in (worded, foreign, ambiguous):
            for label in some[:_LABELS_MISSPELT]:
                yield from (text for text in labels.spellings(label) if text not in NULL_TEXTS)
                yield f"{PADDING}{label}{PADDING[::-1]}"


def _of_cells(term: Term, probes: Sequence[_Probes]) -> list[tuple[int, ...]]:
    """For each listed cell and each axis: the probes in and next to it along that axis."""
    typical, around = [], []
    for axis, own in zip(term.axes, probes, strict=True):
        kept = own.telling(axis).tolist()
        slots = own.slots(axis)[kept].tolist()
        typical.append(dict(zip(slots[::-1], kept[::-1], strict=True)))
        near: dict[int, list[int]] = defaultdict(list)
        for place, slot in enumerate(slots):
            reach = int(axis.type != "text")
            near[slot] += kept[max(place - reach, 0) : place + reach + 1]
        around.append(near)
    cells = np.arange(math.prod(term.shape)) if term.cells is None else np.array(term.cells, int)
    rows: set[tuple[int, ...]] = set()
    for cell in np.transpose(np.unravel_index(cells, term.shape)).tolist():
        # No value falls in an interval that is narrower than its type's step.
        centre = [[own[s]] if s in own else [] for own, s in zip(typical, cell, strict=True)]
        for at, slot in enumerate(cell):
            rows.update(product(*centre[:at], around[at][slot], *centre[at + 1 :]))
    if term.cells is not None:
        rows.update(_unlisted(term, typical))
    return sorted(rows)


def _unlisted(term: Term, typical: Sequence[dict[int, int]]) -> Iterator[tuple[int, ...]]:
    """For each slot of the first axis, a cell that the sparse term does not list."""
    listed, rest = set(term.cells or ()), [list(own) for own in typical[1:]]
    for first in typical[0]:
        cells = product([first], *rest)
        cell = next((c for c in cells if np.ravel_multi_index(c, term.shape) not in listed), None)
        if cell:
            yield tuple(own[slot] for own, slot in zip(typical, cell, strict=True))


def _of_grades(program: Program, floors: Sequence[float], probes: Sequence[_Probes]) -> Indices:
    """Of many applicants from the worst to the best, the nearest on each side of each floor."""
    rng, quality, picks = np.random.default_rng(0), np.linspace(-0.3, 1.3, _APPLICANTS), []
    for term, own in zip(program.spec.terms or (), probes, strict=False):
        slots, firsts = np.unique(own.slots(term.axes[0]), return_index=True)
        rising = firsts[np.argsort(np.array(term.table.scores)[slots], kind="stable")]
        places = (quality + rng.uniform(-0.5, 0.5, _APPLICANTS)) * len(rising)
        picks.append(rising[places.astype(np.intp).clip(0, len(rising) - 1)])
    columns = _columns(program, probes, np.array(picks))
    read = [physical(c, f.type) for c, f in zip(columns, program.features, strict=True)]
    totals, rows = np.unique(program.spec.scorer.score(read, None), return_index=True)
    above = np.searchsorted(totals, floors)
    return np.array(picks)[:, np.unique(rows.take([above - 1, above], mode="clip"))]


def _of_rules(program: Program, probes: Sequence[_Probes]) -> Iterator[Need]:
    """Both sides of each condition, in rows that meet the rule's others."""
    for rule in (term for term in program.terms if term.is_rule):
        axes = {program.position[axis.name]: (axis, mask) for axis, mask in rule.masks}
        inside = {at: np.array(mask)[probes[at].slots(axis)] for at, (axis, mask) in axes.items()}
        for at, (axis, _) in axes.items() if all(map(np.any, inside.values())) else ():
            telling = probes[at].telling(axis)
            slots = probes[at].slots(axis)[telling]
            # A slot's last probes are its labels' other spellings.
            groups = (telling[slots == slot].tolist() for slot in np.unique(slots))
            wanted = {probe for own in groups for probe in (*own[:LONGEST_CHAIN], *own[-2:])}
            yield at, sorted(wanted), inside | {at: np.ones_like(inside[at])}


def _of_trees(program: Program, probes: Sequence[_Probes]) -> Iterator[Need]:
    """Each telling probe at each split."""
    trees, features = program.trees, program.features
    sampled = [own.sampled(each) for own, each in zip(probes, features, strict=True) if trees]
    return (each for tree in trees for each in _needs(tree, features, probes, sampled))


def _packed(needs: Iterable[Need], width: int) -> Indices:
    """Rows that meet these needs. Each serves as many as it can."""
    picks, count = np.full((width, 1024), _FREE), 0
    for at, wanted, allowed in needs:
        if count + len(wanted) > picks.shape[1]:
            picks = np.hstack([picks, np.full((width, count + len(wanted)), _FREE)])
        # The last place stands for a free column.
        is_wanted = np.zeros(len(allowed[at]) + 1, bool)
        is_wanted[[*wanted, _FREE]] = True
        rows = np.flatnonzero(is_wanted[picks[at][:count]])
        for other, mask in allowed.items():
            rows = rows[np.append(mask, True)[picks[other][rows]]]
        held = picks[at][rows]
        having, free = dict(zip(held.tolist(), rows.tolist(), strict=True)), rows[held == _FREE]
        fresh = [probe for probe in wanted if probe not in having]
        added = max(len(fresh) - len(free), 0)
        chosen = np.concatenate([free[: len(fresh)], np.arange(count, count + added)])
        picks[at][chosen], count = fresh, count + added
        chosen = np.append(chosen, [having[p] for p in wanted if p in having]).astype(np.intp)
        for other, mask in allowed.items():
            unset, options = chosen[picks[other][chosen] == _FREE], np.flatnonzero(mask)
            picks[other][unset] = options[unset % len(options)]
    return picks[:, :count]


def _needs(
    tree: Tree, features: Sequence[Feature], probes: Sequence[_Probes], sampled: Sequence[Mask]
) -> Iterator[Need]:
    """For each split: its feature, the probes to try there, and the probes that lead there."""
    pending: list[tuple[int, dict[int, Mask]]] = [(0, {})] if tree.feature else []
    while pending:
        split, allowed = pending.pop()
        at = tree.feature[split]
        slots = probes[at].slots(features[at])
        by_slot = np.zeros(features[at].slot_count, bool)
        by_slot[list(left_slots(tree, split, features[at]))] = True
        goes_left = by_slot[slots]
        reach = allowed.get(at, np.ones(len(slots), bool))
        telling, turns = slots >= features[at].intervals, np.diff(goes_left)
        telling[1:] |= turns
        telling[:-1] |= turns
        telling &= reach & sampled[at]
        for child, side in ((tree.left[split], goes_left), (tree.right[split], ~goes_left)):
            if (taken := reach & side).any():
                telling[taken.argmax()] |= not (telling & taken).any()
                pending += [(child, allowed | {at: taken})] if child >= 0 else []
        yield at, np.flatnonzero(telling).tolist(), allowed | {at: reach}
