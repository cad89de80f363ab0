"""Finding the rows that belong together, such as a loan's months, when nobody has named them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.intake.columns import LABEL, names_groups, row_numbers
from stumprank._data.intake.likeness import by_order, likeness, residuals, telling_likeness
from stumprank._data.intake.look import Column, Look
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, dot

Ids = NDArray[np.uint64]

_FEWEST_GROUPS = 30
# This share of the rows, at least, repeat a group.
_LEAST_REPEATS = 0.05
# So many make a frame a panel, as does a design effect this far above one.
_LEAST_EXCESS = 0.4
_THINNED_SIZE, _LEAST_SHARE = 2.5, 0.02
# A group this many times the usual size, and of so many rows, is a common case such as "no record".
_COMMON, _FEWEST_COMMON_ROWS = 12, 50
_LARGEST_USUAL_SIZE = 400
# Rows must agree on a key this many times as often as independent columns would have them.
_BEYOND_CHANCE = 20
# A column of numbers with this many values is finely valued.
_FINE = 30
# The labels' correlation within groups that is telling alone, and that is beside an amount.
_ALIKE, _SOMEWHAT_ALIKE = 0.6, 0.2
# With no help from the labels, this share of the columns must be constant.
_MOSTLY_CONSTANT = 0.4
_MOST_TRIED = 3
# An id's constant columns may part its groups into this many times as many.
_MOST_SPLIT = 1.2
_PLATEAU, _WIDEST_PRUNED = 0.995, 24
_JITTERED_COLUMNS = range(3, 13)


@dataclass(frozen=True)
class Groups:
    """A rule that gives any batch's rows their groups."""

    kind: Literal["id", "constant", "jitter", "copies"]
    # Rows that agree in these are in one group, unless their hash is among `common`.
    columns: tuple[str, ...]
    common: Ids = field(default_factory=lambda: np.zeros(0, np.uint64))
    # For jitter: the ascending hashes of rows, and of the first copy of each.
    sources: tuple[Ids, Ids] | None = None
    # The columns that are only the groups' names.
    names: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """Ends the sentence "Rows count as one case if they ..."."""
        if self.kind in ("jitter", "copies"):
            return "are near copies" if self.kind == "jitter" else "are exact copies"
        shown = ", ".join(map(repr, self.columns[:4]))
        more = f" and {len(self.columns) - 4} more columns" * (len(self.columns) > 4)
        return f"share their {shown}{more}"

    def ids(self, columns: Sequence[pl.Series], first_row: int = 0) -> Ids:
        named = {column.name: column for column in columns}
        ids = _core.holdout.hash_rows([named[name] for name in self.columns])
        if self.sources is not None:
            hashes, firsts = self.sources
            places = np.searchsorted(hashes, ids).clip(max=len(hashes) - 1)
            ids = np.where(hashes[places] == ids, firsts[places], ids)
        if len(self.common):
            alone = np.flatnonzero(np.isin(ids, self.common))
            ids[alone] = alone + first_row
        return ids


def find_cases(
    look: Look,
    sample: Training,
    reasons: Mapping[str, str],
    unused: Collection[str],
    kept: Collection[str] = (),
) -> Groups | None:
    """Groups, or else exact copies.

    `sample` has more rows, on which finds are confirmed, and `reasons` are its `suspects`. `unused`
    columns do not tell copies apart, and no `kept` column is an id.
    """
    leaks = [name for name, reason in reasons.items() if reason == LABEL]
    groups = _find_groups(look.without([*row_numbers(look), *leaks]), sample, kept)
    return groups or exact_copies(look.without(unused))


def _find_groups(look: Look, sample: Training, kept: Collection[str]) -> Groups | None:
    if look.size < 2 * _FEWEST_GROUPS or not look.columns:
        return None
    tried = (_as_groups(look, *key, kept, sample) for key in _likeliest_keys(look))
    return next(filter(None, tried), None) or _jittered(look, sample)


def exact_copies(look: Look) -> Groups | None:
    """If the looked-at rows have any that chance does not explain."""
    if look.size == look.rows.rows or not look.tells_cases_apart:
        return None
    ids = look.all_codes.joint(range(len(look.columns)))
    sizes = np.bincount(ids)
    # As among folds, a frequent row is a common case unless most rows are as frequent.
    is_common = sizes >= _COMMON * np.median(sizes)
    usual = ~is_common[ids]
    if look.all_outcomes.any() and likeness(ids[usual], look.all_outcomes[usual]) < _ALIKE:
        return None
    hashes = _core.holdout.hash_rows(look.rows.columns)
    return Groups("copies", tuple(look.rows.names), np.unique(hashes[~usual]))


def _likeliest_keys(look: Look) -> Iterator[tuple[list[Column], Column | None]]:
    """Constant columns, and any one that gives them. Ids come first."""
    least = max(_FEWEST_GROUPS, _LEAST_REPEATS * look.size * look.share)
    keys = [key for key in look.codes.keys(look.outcomes, look.threads) if key[2] >= least]
    by_id = [(places, at) for places, at, _, _ in keys if at is not None]
    by_id.sort(key=lambda key: (not names_groups(look, look.columns[key[1]]), -len(key[0])))
    for places, at in by_id[:_MOST_TRIED]:
        if len(places) > 1 or look.columns[at].is_named_as_id:
            yield [look.columns[each] for each in places], look.columns[at]

    def is_rare(places: list[int], repeats: float) -> bool:
        chance = look.chance_pairs([look.columns[at] for at in places])
        return len(places) >= 3 and repeats > _BEYOND_CHANCE * chance

    keys = [key for key in keys if is_rare(key[0], key[2])]
    by_labels = sorted(keys, key=lambda key: -key[2] * key[3] * abs(key[3]))
    by_width = sorted(keys, key=lambda key: -key[2] * len(key[0]) ** 2)
    for ordered in (by_labels, by_width):
        for tried in [*dict.fromkeys(tuple(sorted(key[0])) for key in ordered)][:_MOST_TRIED]:
            yield [look.columns[at] for at in tried], None


def _as_groups(
    look: Look, constant: list[Column], by: Column | None, kept: Collection[str], sample: Training
) -> Groups | None:
    """The groups of a key, if they are cases and not just rows with features in common."""
    key = [by] if by else constant
    ids = look.codes.joint([each.at for each in key])
    sizes = np.bincount(ids)
    if (usual := _usual_groups(sizes, look)) is None or (by and by.name in kept):
        return None
    members = np.flatnonzero(usual[ids])
    is_named = by is not None and by.is_named_as_id
    if not (is_named or _matters(look, ids[members], look.outcomes[members])):
        return None

    def are_cases(facts: list[Column], alike: float) -> bool:
        amounts = sum(each.is_number and each.distinct >= _FINE for each in facts if each != by)
        is_wide = len(facts) >= 4 and len(constant) >= _MOSTLY_CONSTANT * len(look.columns)
        return (
            (alike >= _ALIKE and (is_named or len(facts) >= 3))
            or (alike >= _SOMEWHAT_ALIKE and amounts >= 1 and len(facts) >= 3 - is_named)
            or (amounts >= 2 and is_wide and bool(by or _is_redundant(look, constant, sizes)))
        )

    # At face value first, which is cheap.
    if not are_cases(constant, telling_likeness(ids[members], look.outcomes[members])):
        return None
    firsts = members[np.unique(ids[members], return_index=True)[1]]
    facts, ordered = _separate_facts(look, constant, firsts)
    left = residuals(look, ids) if look.outcomes.any() else look.outcomes
    # What is left of one column's smooth effect makes neighbouring groups alike too.
    own = left[ordered]
    smooth = (dot(own[1:], own[:-1]) - own.sum() * own.mean()) / (dot(own, own) or 1)
    explained = max(0, smooth, by_order(look, ids, left))
    if not are_cases(facts, telling_likeness(ids[members], left[members]) - explained):
        return None
    if by and not is_named and look.share < 1 and not _fixes(by, constant, sample):
        return None
    if by is None and len(steady := _without_slow_columns(look, key)) < len(key):
        key, ids = steady, look.codes.joint([each.at for each in steady])
        sizes = np.bincount(ids)
        usual = sizes <= _most_rows(sizes)
    rows = np.unique(ids, return_index=True)[1][(sizes > 1) & ~usual]
    if by and look.values(by).has_nulls():
        rows = np.append(rows, look.values(by).is_null().arg_max() or 0)
    common = _core.holdout.hash_rows([look.values(each)[rows] for each in key])
    twins = (each for each in constant if each.distinct >= 0.99 * len(sizes))
    names = tuple(each.name for each in twins if by and names_groups(look, each))
    kind: Any = "id" if by else "constant"
    return Groups(kind, tuple(each.name for each in key), np.unique(common), names=names)


def _fixes(by: Column, constant: list[Column], sample: Training) -> bool:
    """Whether a supposed id still gives its constant columns among more rows.

    A look at a sorted panel holds few cases, and a mere score may then tell them apart. A rate
    that changes now and then splits true groups too, so one fine column is enough.
    """
    named = dict(zip(sample.names, sample.columns, strict=True))

    def values(*columns: Column) -> int:
        return pl.Series(_core.holdout.hash_rows([named[each.name] for each in columns])).n_unique()

    others = sorted((each for each in constant if each != by), key=lambda each: each.collision)
    most = _MOST_SPLIT * values(by)
    return not others or any(values(by, each) <= most for each in others[:_MOST_TRIED])


def _usual_groups(sizes: NDArray[np.intp], look: Look) -> NDArray[np.bool_] | None:
    """Those of several rows that are no common case. None if they are too few to matter."""
    if np.count_nonzero(shared := sizes > 1) < _FEWEST_GROUPS:
        return None
    usual = shared & (sizes <= _most_rows(sizes))
    repeats = (sizes[usual] - 1).sum()
    is_enough = repeats >= max(_LEAST_REPEATS * look.size * look.share, (sizes - 1).sum() / 4)
    return usual if is_enough and np.median(sizes[shared]) <= _LARGEST_USUAL_SIZE else None


def _most_rows(sizes: NDArray[np.intp]) -> float:
    """Of a group that is no common case."""
    return max(_FEWEST_COMMON_ROWS, _COMMON * float(np.median(sizes[sizes > 1])))


def _without_slow_columns(look: Look, key: list[Column]) -> list[Column]:
    """A rate that changes now and then looks constant, but would cut a loan in pieces.

    Such columns go if the rest are so redundant that none of them alone parts any groups.
    """

    def groups(columns: list[Column]) -> int:
        return int(look.codes.joint([each.at for each in columns]).max()) + 1

    rest, finest = key, min(key, key=lambda each: each.collision)
    for _ in range(min(_MOST_TRIED + 1, len(key) - _MOST_TRIED) * (len(key) <= _WIDEST_PRUNED)):
        others = ([each for each in rest if each != gone] for gone in rest if gone != finest)
        fewer = min(others, key=groups)
        if groups(fewer) >= _PLATEAU * groups(rest):
            return rest if groups(rest) >= groups(key) / 2 else key
        rest = fewer
    return key


def _matters(look: Look, ids: NDArray[Any], outcomes: Floats) -> bool:
    """Whether the groups overstate the evidence, or make up much of the frame.

    Nearly any real frame has a few rows that are much alike.
    """
    sums, sizes = np.bincount(ids, outcomes), np.bincount(ids)
    excess = (dot(sums, sums) - dot(outcomes, outcomes)) / look.size
    repeats = float(len(ids) - np.count_nonzero(sizes)) / look.size
    # Where a sample has left little but pairs, it has parted most rows from their company.
    is_thinned = len(ids) < _THINNED_SIZE * np.count_nonzero(sizes)
    return bool(
        max(excess, repeats) >= _LEAST_EXCESS * (max(look.share, _LEAST_SHARE) if is_thinned else 1)
    )


def _separate_facts(
    look: Look, constant: list[Column], firsts: NDArray[np.intp]
) -> tuple[list[Column], NDArray[np.intp]]:
    """The columns that do not just restate the finest number, and the groups in its order.

    An income, its logarithm and its band are constant together, but name no applicant.
    """
    numeric = [each for each in constant if not each.is_text]
    if not numeric:
        return [each for each in constant if each.collision < 0.9], firsts
    lead = min(numeric, key=lambda each: each.collision)
    ordered = firsts[np.argsort(look.numbers(lead)[firsts], kind="stable")]

    def is_separate(column: Column) -> bool:
        codes = look.codes.column(column.at)[ordered]
        changes = np.mean(codes[1:] != codes[:-1])
        if column.is_text or changes < 0.1:
            return bool(changes >= max(0.1, 0.3 * (1 - column.collision)))
        steps = np.diff(look.numbers(column)[ordered])
        return bool(np.minimum(np.mean(steps > 0), np.mean(steps < 0)) >= changes / 4)

    return [each for each in constant if each == lead or is_separate(each)], ordered


def _is_redundant(look: Look, key: list[Column], sizes: NDArray[np.intp]) -> bool:
    """Whether the key's finest column nearly names a group, and the others do so without it."""
    finest = min(key, key=lambda each: each.collision)
    others = look.codes.joint([each.at for each in key if each != finest])
    return finest.distinct >= len(sizes) / 10 and others.max() + 1 >= 0.9 * len(sizes)


def _jittered(look: Look, sample: Training) -> Groups | None:
    by_fineness = sorted(look.columns, key=lambda each: each.collision)
    fine = [each for each in by_fineness if each.is_number and each.collision < 1 / _FINE]
    fine = fine[: _JITTERED_COLUMNS[-1]]
    coarse = [each for each in by_fineness if each.is_text or 1 < each.distinct <= _FINE / 2]
    coarse = [each for each in coarse if each.is_text or each.is_number][: len(_JITTERED_COLUMNS)]
    if len(fine) not in _JITTERED_COLUMNS or not look.outcomes.any():
        return None

    def traced(rows: Training) -> NDArray[np.uintp] | None:
        named = dict(zip(rows.names, rows.columns, strict=True))
        moved, exact = ([named[column.name] for column in each] for each in (fine, coarse))
        return _core.intake.jittered(moved, exact, look.threads)

    if (firsts := traced(look.rows)) is None:
        return None
    ids = firsts[look.firsts].astype(np.intp)
    if (usual := _usual_groups(np.bincount(ids), look)) is None:
        return None
    members = ids[usual[ids]], look.outcomes[usual[ids]]
    if telling_likeness(*members) < _ALIKE or not _matters(look, *members):
        return None
    if telling_likeness(members[0], residuals(look, ids)[usual[ids]]) < _ALIKE:
        return None
    if (firsts := traced(sample)) is None:
        return None
    names = tuple(each.name for each in (*fine, *coarse))
    hashes = Groups("jitter", names).ids(sample.columns)
    sizes = np.bincount(firsts.astype(np.intp))
    is_small = sizes <= _most_rows(sizes)
    rows = np.flatnonzero(is_small[firsts])
    rows = rows[np.argsort(hashes[rows])]
    return Groups("jitter", names, sources=(hashes[rows], hashes[firsts[rows]]))
