"""Reading a frame, and deciding what each column and each row is."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import polars as pl

from stumprank._base.errors import warn
from stumprank._base.messages import argument
from stumprank._data.intake import amounts, columns, weights
from stumprank._data.intake.census import Census, Counter
from stumprank._data.intake.groups import Groups, exact_copies, find_cases
from stumprank._data.intake.look import Look
from stumprank._data.intake.plan import Intake
from stumprank._data.intake.record import Record
from stumprank._data.intake.wishes import Wishes
from stumprank._data.streaming import Survey
from stumprank._data.training import Training

T = TypeVar("T")
_RARE = "none of its labels has {least} independent rows, as is so of an id or of free text"
_NAMED_IN_A_WARNING = 10
# Rows that agree in this many of the finest columns count as one for a label.
_IDENTIFYING = 24


class Source(Protocol):
    """Rows in memory, on disk or on a cluster."""

    def survey(self) -> Survey: ...

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        """`work` on each part's batches, and the number of rows before them."""


@dataclass(frozen=True)
class InMemory:
    rows: Training

    def survey(self) -> Survey:
        return Survey.of(self.rows)

    def each_part(self, work: Callable[[Iterable[Training], int], T]) -> list[T]:
        return [work([self.rows], 0)]


def take_in(
    source: Source, arguments: Mapping[str, Any], roles: Mapping[str, Any], threads: int | None
) -> tuple[Intake, Survey]:
    """The decisions, and the survey of the rows as they make them. In memory, its sample is all.

    `arguments` and `roles` are as in `Wishes.of`.
    """
    survey = source.survey()
    wishes = Wishes.of(arguments, roles, survey.sample)
    intake, survey = decide(source, survey, wishes, threads)
    if intake.dropped:
        warn_of_dropped(intake.dropped)
    return intake, survey


def decide(
    source: Source, survey: Survey, wishes: Wishes, threads: int | None
) -> tuple[Intake, Survey]:
    """As `take_in`, with no warning."""
    glance = survey.glance
    look = Look.of(glance, survey.rows, threads)
    marks = {c.name: amounts.decimal_mark(look, c) for c in look.columns if c.is_text}
    decimals = {k: mark for k, mark in marks.items() if mark and k not in wishes.categorical}
    intake = Intake(_told(look, survey, wishes), decimals=decimals)
    sample = intake.parsed(survey.sample)
    if decimals:
        look = Look.of(intake.parsed(glance), survey.rows, threads)

    reasons = columns.suspects(look, sample, has_queries=survey.has_queries)
    ignored = [] if wishes.only is None else [n for n in sample.names if n not in wishes.only]
    varying = {each.name for each in look.columns if each.distinct > 1} - {*ignored}
    spared = {*wishes.kept, *ignored}

    def dropped() -> dict[str, str]:
        return _unless_all({k: why for k, why in reasons.items() if k not in spared}, varying)

    if is_open := intake.record.grouping is None and not intake.record.is_counted:
        unused = {*dropped(), *ignored}
        if survey.has_queries:
            groups = exact_copies(look.without(unused))
        else:
            groups = find_cases(look, sample, reasons, unused, wishes.kept)
        if groups:
            reasons |= dict.fromkeys(groups.names, columns.GROUPS)
            intake = _grouped(intake, groups)
    intake = replace(intake, dropped=dropped(), ignored=ignored)
    look = look.without({*intake.dropped, *ignored})
    if (counts := intake.counts(sample)) is not None:
        intake = replace(intake, cases_a_row=weights.cases_a_row(survey, counts))
    elif not survey.has_queries:
        intake = replace(intake, hefts=weights.Heft.of(survey))

    rows = intake.apply(sample)
    few = rows if glance is survey.sample else intake.apply(glance)
    counter = _counter(rows, look, wishes, may_copy=is_open)
    if sample.rows == survey.rows:
        counted = 0 if counts is None else counts.sum()
        whole = counter.of(rows, counted, intake.cases(rows), is_all=True)
    else:
        whole = _census(source, intake, counter) or Census(survey.rows, 0, None, {})
    intake = _with_census(intake, whole, rows, wishes, varying)
    intake = replace(intake, record=replace(intake.record, rows=survey.rows))

    rows = intake.narrowed(rows)
    # Written-out rows may be too many for a glance, which is then taken afresh.
    kept = None if intake.record.is_counted else intake.narrowed(few)
    survey = Survey.of(rows) if survey.glimpsed is None else replace(survey, rows=whole.rows)
    return intake, replace(survey, sample=rows, glimpsed=kept)


def warn_of_dropped(dropped: Mapping[str, str]) -> None:
    names = list(dropped)[:_NAMED_IN_A_WARNING]
    told = "; ".join(f"{name!r}, since {dropped[name]}" for name in names)
    more = f"; and {len(dropped) - len(names):,} more" * (len(dropped) > len(names))
    warn(
        f"left out: {told}{more}. To use such a column all the same, name it in " + argument("keep")
    )


def _told(look: Look, survey: Survey, wishes: Wishes) -> Record:
    """What the arguments say, but that the weights of a grouped table are its counts."""
    roles = dict(wishes.roles)
    may_count = "counts" not in roles and "validation_group" not in roles and not survey.has_queries
    if may_count and weights.are_counts(look, roles.get("sample_weight")):
        roles["counts"] = roles.pop("sample_weight")
    group = roles.get("validation_group")
    return Record(
        label=roles.get("label"),
        sample_weight=roles.get("sample_weight"),
        counts=roles.get("counts"),
        is_weighted="sample_weight" in roles,
        is_counted="counts" in roles,
        grouping="given"
        if "validation_group" in roles
        else None
        if wishes.seeks_groups
        else "unsought",
        group_columns=() if group is None else (group,),
        min_label_rows=wishes.min_label_rows,
        has_queries=survey.has_queries,
        qid=roles.get("qid"),
    )


def _unless_all(dropped: Mapping[str, str], varying: Collection[str]) -> dict[str, str]:
    """Nothing is left out if nothing else varies."""
    return dict(dropped) if any(name not in dropped for name in varying) else {}


def _grouped(intake: Intake, groups: Groups) -> Intake:
    named = groups.columns if groups.kind in ("id", "constant") else ()
    record = replace(intake.record, grouping=groups.kind, group_columns=named)
    if groups.kind == "copies":
        return replace(intake, record=record, copies=groups)
    return replace(intake, record=record, groups=groups)


def _counter(rows: Training, look: Look, wishes: Wishes, *, may_copy: bool) -> Counter:
    labelled = {*wishes.categorical, *rows.codes}
    kinds = zip(rows.names, rows.types, strict=True)
    names = [name for name, kind in kinds if kind == "text" or name in labelled]
    finest = sorted(look.columns, key=lambda each: each.collision)[:_IDENTIFYING]
    # Rows that were not looked at may be copies too.
    identity = [each.name for each in finest if may_copy and look.tells_cases_apart]
    return Counter(names, wishes.min_label_rows, identity, look.threads)


def _census(source: Source, intake: Intake, counter: Counter) -> Census | None:
    """A further read of the rows, unless there is nothing to count."""
    if not (counter.names or intake.record.is_counted or intake.record.is_grouped):
        return None
    parts = source.each_part(partial(_census_of_part, intake, counter))
    return Census.joining([part for part in parts if part is not None], counter.least)


def _census_of_part(
    intake: Intake, counter: Counter, batches: Iterable[Training], start: int
) -> Census | None:
    """Joined as they come, so that memory does not grow with the batches."""
    found = None
    for batch in batches:
        rows, counts = intake.apply(batch, start), intake.counts(batch)
        counted = 0 if counts is None else counts.sum()
        part = counter.of(rows, counted, intake.cases(rows, start), is_all=False)
        found = part if found is None else Census.joining([found, part], counter.least)
        start += batch.rows
    return found


def _with_census(
    intake: Intake, whole: Census, rows: Training, wishes: Wishes, varying: Collection[str]
) -> Intake:
    """With the number of cases, and the labels that enough of them carry."""
    storable, rare, least = {}, {}, wishes.min_label_rows
    for column in (each for each in rows.columns if each.name in whole.tallies):
        tally = whole.tallies[column.name]
        storable[column.name] = frequent = tally.storable
        is_id = not frequent.values and len(tally.labels.values) > columns.FEW
        if is_id and column.name not in wishes.kept:
            rare[column.name] = _RARE.format(least=least)
        elif isinstance(column.dtype, pl.Enum):
            storable[column.name] = tally.labels
    cases = len(whole.cases) if whole.cases is not None else round(whole.counted) or whole.rows
    dropped = _unless_all({**intake.dropped, **rare}, varying) or intake.dropped
    record = replace(intake.record, cases=cases)
    return replace(intake, record=record, dropped=dropped, storable=storable)
