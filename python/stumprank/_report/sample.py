"""The labelled samples that a report judges."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import vectors
from stumprank._data.feature import Feature
from stumprank._data.intake.sampling import named_group
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.periods import Periods, period_values
from stumprank._lending.standards import Standard, Unedited
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank._model.base import Scoring
from stumprank._report.parts import Finding
from stumprank._spec.terms import Term

# More would not fit side by side.
_MOST_SAMPLES = 5


@dataclass(frozen=True)
class Sample:
    # Empty for a lone sample.
    name: str
    subject: Subject
    rows: ScoredRows
    # The caller's arguments that go row by row, such as `label`, for this sample.
    given: Mapping[str, Any]
    # Whether the challenger came as scores that run the other way, as points do.
    is_rival_turned: bool = False

    @cached_property
    def targets(self) -> Floats:
        return self.subject.targets(self.column("label"), self.rows.frame.height)

    @cached_property
    def events(self) -> NDArray[np.bool_]:
        return self.targets > 0

    @cached_property
    def has_both_classes(self) -> bool:
        return bool(np.ptp(self.targets[self.rows.scaled > 0]))

    @cached_property
    def periods(self) -> tuple[Periods, Index] | None:
        if self.given["by"] is None:
            return None
        values = period_values(self.rows.frame, self.given["by"])
        periods = Periods.of(values)
        return periods, periods.locate(values)

    @cached_property
    def watched(self) -> ScoredRows:
        """The rows as stability counts them: unless they have other groups, a query is one case."""
        if self.given["qid"] is None or self.rows.sampling.groups is not None:
            return self.rows
        queries = vectors.as_series(self.column("qid"), "the query ids")
        return replace(self.rows, sampling=self.rows.sampling.grouped(queries, "share their query"))

    @cached_property
    def rival(self) -> Subject | None:
        """The challenger, if it came as a model or a card."""
        given = self.given["challenger"]
        return Subject.of(given) if isinstance(given, Scoring) or hasattr(given, "fit") else None

    @cached_property
    def challenger(self) -> Floats | None:
        """Its risks or, against a regressor, its predictions."""
        given, frame, own = self.given["challenger"], self.rows.frame, self.subject
        if given is None:
            return None
        if (rival := self.rival) is None:
            scores = vectors.as_series(vector(frame, given), "the challenger's scores")
            vectors.require_length(scores, frame.height, "the challenger's scores")
            values = vectors.real_values(scores, "the challenger's scores")
            return -values if self.is_rival_turned else values
        risk = ScoredRows.of(rival, frame).risk
        if own.regression:
            if not rival.regression:
                raise InputError("the challenger of a regressor is a regressor, or its predictions")
            return rival.expected(risk)
        if rival.labels is None or own.labels is None:
            return risk
        if set(rival.labels) != set(own.labels):
            raise InputError(
                f"the challenger was fitted on the labels {rival.labels}, not {own.labels}; pass "
                f"its scores instead, with higher ones pointing to {own.labels[1]!r}"
            )
        return risk if rival.labels[1] == own.labels[1] else -risk

    def column(self, argument: str) -> Any:
        return vector(self.rows.frame, self.given[argument])

    def outcomes(self, index: Index | None = None, bins: int = 1) -> Outcomes:
        whole = self._outcomes
        return whole if index is None else whole.binned(whole.own(index), bins)

    def in_bins(self, term: Term) -> Outcomes:
        """By the entries of the term's table."""
        if term.is_rule:
            return self.outcomes(self.rows.locate(term), 2)
        if term.axes not in self._binned:
            self._binned[term.axes] = self.outcomes(self.rows.locate(term), len(term.table.scores))
        return self._binned[term.axes]

    @cached_property
    def _binned(self) -> dict[tuple[Feature, ...], Outcomes]:
        return {}

    @cached_property
    def _outcomes(self) -> Outcomes:
        index, rows = np.zeros(len(self.targets), np.intp), self.rows
        return Outcomes.of(self.subject, 1, index, self.targets, rows.risk, rows.cases)

    @cached_property
    def standard(self) -> Standard:
        return Standard.of(self.subject, self.rows.frame.columns)

    @cached_property
    def unedited(self) -> Unedited:
        return self.standard.unedited(self.rows)

    def about(self, finding: Finding) -> Finding:
        return replace(finding, sample=self.name)

    def titled(self, text: str) -> str:
        return f"{text}, {self.name}" if self.name else text


def samples_of(
    subject: Subject, data: Any, positive: Any, given: Mapping[str, Any]
) -> tuple[list[Sample], list[str]]:
    """The samples that have rows, and the names of the others."""
    named = data if isinstance(data, Mapping) else {"": data}
    if not 1 <= len(named) <= _MOST_SAMPLES:
        raise InputError(f"a report takes from 1 to {_MOST_SAMPLES} samples, not {len(named)}")
    samples, empty = [], []
    for name, table in named.items():
        own = {role: for_sample(role, each, name, len(named)) for role, each in given.items()}
        table = subject.frame(table, *own.values())
        others = {role: own[role] for role in ("label", "counts", "validation_group")}
        if own["qid"] is not None and others["validation_group"] is None:
            others["validation_group"] = named_group(subject.record, table.columns)
        rows = ScoredRows.inheriting(subject, table, own["weight"], **others)
        if rows.is_empty:
            empty.append(str(name))
        else:
            samples.append(Sample(str(name), subject, rows, own))
    if not samples:
        raise InputError("frame has no rows, or all of its weights are zero")
    if not subject.regression and (given["qid"] is None or subject.labels or positive is not None):
        subject = _with_classes(subject, samples, positive)
    samples = [replace(sample, subject=subject) for sample in samples]
    if not subject.regression and given["qid"] is None and _runs_backward(samples):
        warn(
            f"the challenger's higher scores point to the {subject.other} label, so they are "
            "judged turned round; negate them if they are points, or else check them"
        )
        samples = [replace(sample, is_rival_turned=True) for sample in samples]
    return samples, empty


def _runs_backward(samples: Sequence[Sample]) -> bool:
    """Beyond chance, in the first sample that can tell. A model says itself which way it runs."""
    first = next((each for each in samples if each.has_both_classes), None)
    if first is None or first.rival is not None or first.challenger is None:
        return False
    outcomes = first.outcomes()
    return outcomes.scored(outcomes.own(first.challenger)).area(1.0)[0].high < 0.5


def reference_rows(subject: Subject, reference: Any, given: Mapping[str, Any]) -> ScoredRows | None:
    """They share the caller's names for weights and counts, and for groups if they can."""
    if reference is None:
        return None
    frame = subject.frame(reference)
    weight, counts, group = (
        each if isinstance(each := given[role], str) or each is False else None
        for role in ("weight", "counts", "validation_group")
    )
    group = None if isinstance(group, str) and group not in frame.columns else group
    rows = ScoredRows.filled(
        subject, frame, weight, "reference", counts=counts, validation_group=group
    )
    rows.sampling.roles.warn("for the reference, ")
    return rows


def for_sample(role: str, value: Any, name: Any, samples: int) -> Any:
    """One sample's part of an argument that goes row by row."""
    if samples > 1 and isinstance(value, Sized) and not isinstance(value, str | Mapping):
        raise InputError(
            f"{role} must be a column's name, or a mapping with a vector for each sample"
        )
    if isinstance(value, Mapping) and name not in value:
        raise InputError(f"{role} has no entry for the sample {name!r}")
    return value[name] if isinstance(value, Mapping) else value


def _with_classes(subject: Subject, samples: Sequence[Sample], positive: Any) -> Subject:
    """One of several samples may lack a class, but not all of them."""
    labels = [vectors.as_series(sample.column("label"), "the labels") for sample in samples]
    for each in labels:
        vectors.require_complete(each, "the labels")
    distinct = [pl.DataFrame({"label": each.unique()}) for each in labels]
    together = pl.concat(distinct, how="vertical_relaxed").to_series().alias(labels[0].name)
    if subject.labels is None and together.n_unique() > 2:
        raise InputError(
            f"{vectors.describe(together, 'the labels')} have {together.n_unique()} values; name "
            "the queries with "
            + argument("qid")
            + " to judge them as grades, or reduce them to two classes"
        )
    classes = vectors.two_classes(together)
    if subject.labels is None:
        chosen = vectors.resolve_positive(classes, positive, required=True)
        return replace(subject, labels=(classes[1 - classes.index(chosen)], chosen))
    if positive not in (None, subject.labels[1]):
        raise InputError(
            f"the {subject.event} label is {subject.labels[1]!r}; leave out " + argument("positive")
        )
    return subject
