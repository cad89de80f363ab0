"""A book of loans as a hazard fit reads it: checked, and through intake once for all causes."""

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.binning import Binning
from stumprank._data.intake.columns import FEW
from stumprank._data.intake.decide import InMemory, decide, warn_of_dropped
from stumprank._data.intake.plan import Intake
from stumprank._data.intake.wishes import Wishes
from stumprank._data.lazy import counting_from, reading
from stumprank._data.lives import Endings, Histories, Spells
from stumprank._data.row_order import require_named
from stumprank._data.streaming import Stream, Survey
from stumprank._data.training import Training, read_training
from stumprank._fit.additive.sources import RowArguments
from stumprank._fit.hazard.suspects import Findings, examine
from stumprank._model.hazard.curves import special_codes
from stumprank._spec.hazard import Ageing
from stumprank._spec.model import free_name

# Enough rows to tell what a column is.
_EXAMINED_ROWS, _EXAMINED_CELLS = 1 << 15, 1 << 21
# Groups in which fewer of the rows than this have an age of their own are no loans.
_LEAST_DISTINCT = 0.95


@dataclass(frozen=True)
class Times:
    """The columns that tell when a row was at risk. To intake they are features."""

    age: str
    is_panel: bool
    entry: str | None = None

    @property
    def names(self) -> list[str]:
        return [self.age] if self.entry is None else [self.age, self.entry]

    def spells(self, rows: Training) -> Spells:
        named = dict(zip(rows.names, rows.columns, strict=True))
        if self.is_panel:
            return Spells.of_panel(named[self.age], rows.labels)
        entry = None if self.entry is None else named[self.entry]
        return Spells.of_loans(named[self.age], entry, rows.labels)


@dataclass(frozen=True)
class Book:
    endings: Endings
    ageing: Ageing
    times: Times
    # As it was decided for any fit, and with what only a hazard's fit must leave out.
    intake: Intake
    final: Intake
    # After `intake`. In memory, its sample is all the rows.
    survey: Survey
    stream: Stream | None
    periods: int

    @classmethod
    def of(
        cls,
        X: Any,
        given: RowArguments,
        times: Mapping[str, Any],
        censored: Any,
        arguments: Mapping[str, Any],
        threads: int | None,
    ) -> "Book":
        """`times` are `period`, `duration` and `entry`, and `arguments` the estimator's."""
        frame, timing = _with_times(X if isinstance(X, pl.LazyFrame) else frames.as_frame(X), times)
        if clash := {*timing.names} & {*given.names}:
            raise InputError(f"column {clash.pop()!r} cannot hold both ages and something else")
        frame, coded, endings = _with_codes(frame, given, censored)
        source: Stream | InMemory
        if isinstance(frame, pl.LazyFrame):
            source = coded.stream(frame)
        else:
            rows = read_training(frame, coded.label, coded.weight, None, coded.others)
            source = InMemory(replace(rows, named=frames.has_names(X)))

        raw = source.survey()
        roles = {"label": given.label, "sample_weight": given.weight, **given.others}
        wishes = Wishes.of(arguments, roles, raw.sample)
        if timing.entry in wishes.kept:
            raise InputError(f"{timing.entry!r} is the entry, so no feature; name a copy of it")
        wishes = replace(wishes, kept={*wishes.kept, *timing.names})
        intake, survey = decide(source, raw, wishes, threads)

        parts = source.each_part(partial(_lives_of_part, timing, intake))
        batches = [batch for part in parts for batch in part]
        spells = Spells.joining([own for own, _ in batches])
        if not spells.codes.any():
            raise InputError("no loan ends among the rows that have any weight")
        lives = _lives([own for _, own in batches if own is not None], spells, intake)
        if timing.is_panel and lives is None and wishes.seeks_groups:
            _warn_of_no_loans(survey.glance, timing, intake)
        found = _examined(raw.sample, timing, intake, lives, arguments["special"], threads)

        reasons = {k: why for k, why in found.reasons.items() if k not in wishes.kept}
        ignored = (*intake.ignored, *timing.names[1:])
        final = replace(intake, dropped={**intake.dropped, **reasons}, ignored=ignored)
        if final.dropped:
            warn_of_dropped(final.dropped)
        ageing = _ageing(timing, spells, found.without(final.dropped))
        stream = source if isinstance(source, Stream) else None
        periods = int(spells.lengths.sum())
        return cls(endings, ageing, timing, intake, final, survey, stream, periods)

    def batches(self) -> Generator[Training, None, None]:
        """All rows, after `intake`."""
        if self.stream is None:
            yield self.survey.sample
        else:
            yield from self.intake.batches(self.stream.batches())


def _with_times(frame: Any, given: Mapping[str, Any]) -> tuple[Any, Times]:
    """The frame, with a column for each of them that is a vector."""
    require_named(frame, *given.values())
    given = {role: each for role, each in given.items() if each is not None}
    if {*given} not in ({"period"}, {"duration"}, {"duration", "entry"}):
        raise InputError(
            "give " + argument("period") + " for a row for each loan and period; or, for a row for "
            "each loan, " + argument("duration") + " and any " + argument("entry")
        )
    names = {}
    for role, each in given.items():
        with reading("the data"):
            schema = frame.collect_schema()
        if isinstance(each, str):
            frames.positions(schema.names(), [each])
            names[role], dtype = each, schema[each]
        else:
            column = vectors.as_series(each, f"the values of {role}")
            names[role], dtype = column.name or role, column.dtype
            with reading("the data"):
                height = frame.lazy().select(pl.len()).collect().item()
                vectors.require_length(column, height, f"the values of {role}")
                if names[role] in schema and _column(frame, names[role]).equals(column):
                    continue
            names[role] = free_name(names[role], schema.names())
            frame = frame.with_columns(column.alias(names[role]))
        if not dtype.is_numeric():
            raise InputError(
                argument(role) + f" counts the periods since a loan began, but holds {dtype}"
            )
    if len({*names.values()}) < len(names):
        raise InputError(f"column {names['entry']!r} is both the duration and the entry")
    age = names.get("period", names.get("duration", ""))
    return frame, Times(age, "period" in names, names.get("entry"))


def _column(frame: Any, name: str) -> pl.Series:
    return frames.select(frame.lazy(), [name]).collect().to_series()


def _with_codes(
    frame: Any, given: RowArguments, censored: Any
) -> tuple[Any, RowArguments, Endings]:
    """With the outcomes as `Endings` codes them."""
    label = given.label
    if label is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if isinstance(label, str) and isinstance(frame, pl.LazyFrame):
        with reading("the data"):
            outcomes = frames.select(frame, [label]).unique().collect().to_series()
        endings = Endings.of(vectors.as_series(outcomes, "the outcomes"), censored)
        place = frame.collect_schema().names().index(label)
        codes = endings.coding(pl.nth(place), outcomes.dtype).alias(label)
        return frame.with_columns(codes), given, endings
    outcomes = frames.column(frame, label) if isinstance(label, str) else label
    outcomes = vectors.as_series(outcomes, "the outcomes")
    endings = Endings.of(outcomes, censored)
    if isinstance(label, str):
        return frame.with_columns(endings.codes(outcomes).alias(label)), given, endings
    return frame, replace(given, label=endings.codes(outcomes)), endings


def _loan_ids(rows: Training, times: Times, intake: Intake) -> pl.Series | None:
    """Of a panel's rows, as they were read."""
    if not times.is_panel or "validation_group" in rows.others:
        return rows.others["validation_group"] if times.is_panel else None
    if (groups := intake.groups) is None or groups.kind == "jitter":
        return None
    own = rows.columns[rows.names.index(groups.columns[0])]
    if own.name in groups.names:
        vectors.require_complete(own, "the loans' ids")
        return own
    return pl.Series(replace(groups, common=groups.common[:0]).ids(intake.parsed(rows).columns))


def _lives_of_part(
    times: Times, intake: Intake, batches: Iterable[Training], start: int
) -> list[tuple[Spells, pl.Series | None]]:
    found = []
    for rows in batches:
        with counting_from(start):
            found.append((times.spells(rows), _loan_ids(rows, times, intake)))
        start += rows.rows
    return found


def _lives(
    parts: list[pl.Series], spells: Spells, intake: Intake
) -> tuple[pl.Series, Spells] | None:
    """The ids of a panel's loans, in order, and a row for each. None if they are not known."""
    if not parts:
        return None
    ids, groups = pl.concat(parts), intake.groups
    # Groups that were found by their values alone may join loans that are alike.
    are_named = groups is None or ids.name in groups.names
    loans = Histories.of(ids, spells, is_checked=are_named)
    lives = loans.lives(spells)
    if not are_named and lives.lengths.sum() < _LEAST_DISTINCT * len(ids):
        return None
    return ids[loans.firsts], lives


def _warn_of_no_loans(rows: Training, times: Times, intake: Intake) -> None:
    wholes = (each for each in rows.columns if each.name != times.age and each.dtype.is_integer())
    if not intake.record.is_counted and any(each.n_unique() > FEW for each in wholes):
        warn(
            "no column tells the loans apart, so one that counts calendar periods or tells of a "
            "loan's end may have become a feature; name their ids with "
            + argument("validation_group")
        )


def _examined(
    sample: Training,
    times: Times,
    intake: Intake,
    lives: tuple[pl.Series, Spells] | None,
    special: Any,
    threads: int | None,
) -> Findings:
    most = min(_EXAMINED_ROWS, _EXAMINED_CELLS // len(sample.columns))
    ids = _loan_ids(sample, times, intake)
    loans = np.arange(sample.rows)
    if ids is not None and lives is not None:
        loans = lives[0].search_sorted(ids).to_numpy().astype(np.intp)
    # Whole loans, evenly spread.
    chosen = np.flatnonzero(loans % -(-sample.rows // most) == 0)
    rows = intake.narrowed(intake.parsed(sample.take(chosen)))
    columns = [each for each in rows.columns if each.name not in times.names]
    spells = times.spells(rows)
    if not times.is_panel:
        return examine(columns, spells, None, spells, {}, threads)
    if lives is None:
        return examine(columns, spells, None, None, {}, threads)
    codes = {}
    if special is not None:
        binning = Binning.of(SimpleNamespace(special=special), rows)
        codes = {each.name: special_codes(each) for each in binning.features(rows, threads)}
    return examine(columns, spells, loans[chosen], lives[1].where(loans[chosen]), codes, threads)


def _ageing(times: Times, spells: Spells, found: Findings) -> Ageing:
    seen = spells.where(spells.exits > spells.entries)
    # A stray row at age 0 does not show that loans begin there.
    from_zero = np.count_nonzero(seen.entries < 0) > np.count_nonzero(seen.entries == 0) / 2
    youngest, oldest = int(seen.entries.min()) + 1, int(seen.exits.max())
    first = 0 if from_zero else 1
    return Ageing(
        times.age, times.is_panel, times.entry, first, youngest, oldest, found.clocks, found.varying
    )
