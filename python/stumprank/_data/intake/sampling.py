"""The weights, counts and groups of the rows on which a model is judged.

Each is what the caller gave; or nothing, for `False`; or else what the model's fit used.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError, warn
from stumprank._data import vectors
from stumprank._data.intake.judged import groups_in
from stumprank._data.intake.record import Record
from stumprank._data.training import vector
from stumprank._data.vectors import Floats


def record_of(training: Record | None, settings: Mapping[str, Any] | None) -> Record | None:
    """A card saved without a record still names its weights and groups in its `settings`."""
    if training is not None or settings is None:
        return training
    weight, group = settings.get("sample_weight"), settings.get("validation_group")
    return Record(
        sample_weight=weight if isinstance(weight, str) else None,
        is_weighted=weight is not None,
        grouping=None if group is None else "given",
        group_columns=(group,) if isinstance(group, str) else (),
    )


def named_group(record: Record | None, columns: Collection[str]) -> str | bool:
    """For queries, whose rows belong together anyway: the group that the fit was told, or False."""
    names = record.group_columns if record and record.grouping == "given" else ()
    return next((name for name in names if name in columns), False)


@dataclass(frozen=True)
class Roles:
    """Each is a column's name, a vector or None. They can be settled before any row is read."""

    weight: Any = None
    counts: Any = None
    # None asks for a search, and False for none.
    validation_group: Any = False
    # What the fit had and these rows lack, as clauses.
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        record: Record | None,
        columns: Collection[str],
        weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> "Roles":
        for name, given in (("weight", weight), ("counts", counts), ("groups", validation_group)):
            if given is True:
                raise InputError(f"the {name} must be a column's name, a vector or False, not True")
        record, cautions = record or Record(), []

        def settled(given: Any, name: str | None, was_used: bool, noun: str, effect: str) -> Any:
            if given is not None or not was_used:
                return None if given is False else given
            if name is not None and name in columns:
                return name
            source = f"{noun} in {name!r}, which these rows lack" if name else f"a vector of {noun}"
            cautions.append(f"the fit had {source}, so {effect}")
            return None

        if isinstance(weight, str) and weight == record.counts and counts is None:
            # The fit took these weights for counts, and they apply only once.
            weight, counts = None, weight
        if isinstance(counts, str) and counts == record.sample_weight and weight is None:
            weight = False
        weight = settled(
            weight,
            record.sample_weight,
            record.is_weighted,
            "weights",
            "the figures are unweighted",
        )
        counts = settled(
            counts, record.counts, record.is_counted, "counts", "each row counts as one case"
        )
        if validation_group is None and record.grouping == "unsought":
            validation_group = False
        return cls(weight, counts, validation_group, tuple(cautions))

    def warn(self, opening: str = "") -> None:
        if self.cautions:
            warn(f"{opening}{'; '.join(self.cautions)}. Pass them, or False if that is right")

    def ungrouped(self, record: Record | None, columns: Collection[str]) -> "Roles":
        """After a search that found no groups."""
        cautions = self.cautions
        if record and record.grouping == "given" and not named_group(record, columns):
            names = ", ".join(map(repr, record.group_columns))
            source = f"groups in {names}, which these rows lack" if names else "a vector of groups"
            cautions += (f"the fit had {source}, so the rows are taken to be independent",)
        return replace(self, validation_group=False, cautions=cautions)


@dataclass(frozen=True)
class Sampling:
    """How rows stand for a population, and which of them are independent."""

    # Only their ratios matter.
    weights: Floats | None = None
    # The cases that each row stands for.
    counts: Floats | None = None
    # A number from 0 up for each row's group. None if no two rows are in one.
    groups: NDArray[np.intp] | None = None
    # Ends the sentence "Rows count as one case if they ...".
    grouping: str = ""
    roles: Roles = Roles()

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        record: Record | None,
        *,
        label: Any = None,
        weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> "Sampling":
        """`label`, a name or a vector, helps the search for groups."""
        roles = Roles.of(record, frame.columns, weight, counts, validation_group)
        return cls.read(frame, record, roles, label)

    @classmethod
    def read(
        cls, frame: pl.DataFrame, record: Record | None, roles: Roles, label: Any = None
    ) -> "Sampling":
        weights = vectors.weight_values(vector(frame, roles.weight), frame.height)
        found = cls(weights, count_values(vector(frame, roles.counts), frame.height), roles=roles)
        if roles.validation_group is False or frame.is_empty():
            return found
        if roles.validation_group is not None:
            ids = _series(frame, roles.validation_group, "the validation groups")
            kept = None if found.masses is None else np.flatnonzero(found.masses)
            vectors.require_complete(
                ids if kept is None else ids[kept], "the validation groups", kept
            )
            return found.grouped(ids, f"share their {repr(ids.name) if ids.name else 'group'}")
        labels = None if label is None else _series(frame, label, "the labels")
        if (groups := groups_in(frame, labels, record)) is not None:
            return found.grouped(groups.ids, groups.text)
        return replace(found, roles=roles.ungrouped(record, frame.columns))

    def grouped(self, ids: pl.Series, text: str) -> "Sampling":
        codes = ids.alias("").rank("dense").fill_null(0).to_numpy().astype(np.intp)
        codes -= codes.min()
        if codes.max() + 1 == len(codes) and (self.counts is None or self.counts.max() <= 1):
            return self
        return replace(self, groups=codes, grouping=text)

    @cached_property
    def masses(self) -> Floats | None:
        """What each row counts for in a mean."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def arguments(self) -> dict[str, Any]:
        """As the intervals and tests of `metrics` take them."""
        given = {"weight": self.weights, "counts": self.counts, "validation_group": self.groups}
        return {name: each for name, each in given.items() if each is not None}

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.roles.cautions

    def where(self, chosen: NDArray[Any]) -> "Sampling":
        """For a mask or positions. The groups keep their numbers."""
        every = {"weights": self.weights, "counts": self.counts, "groups": self.groups}
        some: dict[str, Any] = {k: each[chosen] for k, each in every.items() if each is not None}
        return replace(self, **some)

    @classmethod
    def joining(cls, parts: Sequence["Sampling"]) -> "Sampling":
        """Batches in turn, whose groups may have any numbers."""

        def chained(name: str) -> Any:
            each = [getattr(part, name) for part in parts]
            return None if each[0] is None else np.concatenate(each)

        whole = replace(parts[0], weights=chained("weights"), counts=chained("counts"), groups=None)
        ids = chained("groups")
        return (
            whole if ids is None or not len(ids) else whole.grouped(pl.Series(ids), whole.grouping)
        )

    def warn(self) -> None:
        """For a result that has no page to say it on."""
        self.roles.warn()


def _series(frame: pl.DataFrame, given: Any, role: str) -> pl.Series:
    series = vectors.as_series(vector(frame, given), role)
    vectors.require_length(series, frame.height, role)
    return series


def count_values(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    series = vectors.as_series(given, "the counts")
    vectors.require_length(series, rows, "the counts")
    counts = vectors.real_values(series, "the counts")
    if (unfit := ~((counts >= 0) & (counts <= 2.0**53) & (counts == np.floor(counts)))).any():
        row = int(unfit.argmax())
        raise InputError(
            f"{vectors.describe(series, 'the counts')} must be whole numbers from 0 to 2⁵³, but "
            f"row {row} has {counts[row]}; pass sampling weights as weight"
        )
    return counts
