"""The model or card under review, and the rows that it is judged on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._data import frames, vectors
from stumprank._data.feature import Feature
from stumprank._data.intake.record import Record
from stumprank._data.intake.sampling import Sampling, record_of
from stumprank._data.row_order import require_named
from stumprank._data.vectors import Floats, Label
from stumprank._model.model import as_model
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.card import Content
from stumprank._spec.link import Link
from stumprank._spec.model import Spec
from stumprank._spec.printing import by_importance
from stumprank._spec.terms import Table, Term
from stumprank.metrics import _inputs
from stumprank.metrics._cases import Cases

Index = NDArray[np.integer]

OTHER_RULES = "(other rules)"
_LEADING_RULES = 50
# The Tweedie loss has its own power, and the logit loss none.
_POWERS = {"squared": 0.0, "poisson": 1.0, "gamma": 2.0}


@dataclass(frozen=True)
class Subject:
    """A model or a card, seen alike: a higher `risk` points to the positive, or bad, label."""

    # For a card, that of the model whose score is its points.
    spec: Spec
    # The negative label, then the positive one.
    labels: tuple[Label, Label] | None
    # From the risk to the label's expected value.
    link: Link | None
    card: Scorecard | None = None

    @classmethod
    def of(cls, given: Any) -> "Subject":
        given = getattr(given, "card_", given)
        if isinstance(given, Scorecard):
            content = given._content
            return cls(given._spec, (content.good, content.bad), content.scale.link, given)
        spec = as_model(given)._spec
        return cls(spec, spec.about.labels, spec.about.link)

    def with_outcomes(self) -> "Subject":
        """A ranker has no labels of its own, so its outcomes are taken to be 0 and 1."""
        return self if self.labels or self.regression else replace(self, labels=(0, 1))

    @property
    def record(self) -> Record | None:
        return record_of(
            self.spec.about.training, self.card._content.settings if self.card else None
        )

    @property
    def saved(self) -> Spec | Content:
        """What its file holds."""
        return self.card._content if self.card else self.spec

    @property
    def regression(self) -> bool:
        return self.spec.about.regression

    @property
    def power(self) -> float | None:
        """Of the mean in a regressor's variance. None for classes and fractions."""
        about = self.spec.about
        if not about.regression:
            return None
        return about.power if about.cost == "tweedie" else _POWERS.get(str(about.cost))

    @property
    def noun(self) -> str:
        return "Scorecard" if self.card else "Model"

    @property
    def event(self) -> str:
        return "bad" if self.card else "positive"

    @property
    def other(self) -> str:
        return "good" if self.card else "negative"

    @property
    def outcome(self) -> str:
        return "mean" if self.regression else f"{self.event} rate"

    @property
    def unit(self) -> str:
        return "points" if self.card else "score"

    @property
    def sign(self) -> int:
        """Turns a risk into the subject's own score, and back."""
        return -1 if self.card else 1

    @cached_property
    def terms(self) -> Sequence[Term] | None:
        """An additive subject's tables and slopes with any effect, the most important first."""
        if self.spec.terms is None:
            return None
        return by_importance(t for t in self.spec.terms if not (t.is_rule or t.is_blank))

    @cached_property
    def rules(self) -> Sequence[Term]:
        return by_importance(term for term in self.spec.terms or () if term.is_rule)

    @property
    def leading_rules(self) -> Sequence[Term]:
        """Those that are judged one by one. A model may have thousands."""
        return self.rules[:_LEADING_RULES]

    @cached_property
    def other_rules(self) -> Spec | None:
        """The model whose score is the sum of the rest."""
        if not (rest := self.rules[_LEADING_RULES:]):
            return None
        mains = (self.spec.terms or ())[: len(self.spec.features)]
        zeros = (np.zeros(len(term.table.scores)) for term in mains)
        blank = [
            Term(t.axes, Table.of(z, t.table.census)) for t, z in zip(mains, zeros, strict=True)
        ]
        return Spec(
            *Additive.of(0, [*blank, *rest]),
            replace(self.spec.about, offset=None, offset_rate=None),
        )

    def frame(self, given: Any, *beside: Any) -> pl.DataFrame:
        """`beside` are the arguments that may have a value for each of its rows."""
        require_named(given, *beside)
        return frames.as_frame(given, self.spec.about.inputs, f"the {self.noun.lower()}")

    def grouping(self, given: Any, columns: Collection[str]) -> Any:
        """The caller's `validation_group`. If nothing else groups a ranker's rows, its queries."""
        record = self.record
        if given is not None or record is None or record.qid not in columns:
            return given
        has_ids = record.grouping == "id" and record.group_columns[0] in columns
        return None if has_ids or record.grouping == "given" else record.qid

    def expected(self, risk: Floats) -> Floats | None:
        """The probability of the positive label, or a regressor's prediction."""
        return None if self.link is None else self.link.means(risk)

    def approves(self, risk: Floats, cutoff: float) -> NDArray[np.bool_]:
        """Those with at least so many points, or with a model's score below the cut-off."""
        return -risk >= cutoff if self.card else risk < cutoff

    def targets(self, given: Any, rows: int, *, gaps: bool = False) -> Floats:
        """Two classes as 0 and 1, and other labels as they are. With `gaps`, a null is NaN."""
        labels = vectors.as_series(given, "the labels")
        vectors.require_length(labels, rows, "the labels")
        labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
        if not gaps:
            vectors.require_complete(labels, "the labels")
        targets, known = np.full(rows, np.nan), labels.drop_nulls()
        if len(known):
            targets[labels.is_not_null().to_numpy()] = self._numbers(known)
        return targets

    def _numbers(self, labels: pl.Series) -> NDArray[Any]:
        named = vectors.describe(labels, "the labels")
        if self.labels is None:
            values = vectors.real_values(labels, "the labels")
            if np.isinf(values).any():
                raise InputError(f"{named} hold an infinite value; drop or fill those rows")
            return values
        distinct = labels.unique().sort().head(6)
        found = tuple(distinct.cast(pl.Float64) if distinct.dtype.is_decimal() else distinct)
        if not set(found) <= set(self.labels):
            raise InputError(
                f"{named} are {found}, but the {self.noun.lower()} was fitted on {self.labels}; "
                "recode them to match"
            )
        if self.labels[1] not in found:
            return np.zeros(len(labels))
        return vectors.is_positive(labels, found[found.index(self.labels[1])])


@dataclass(frozen=True)
class ScoredRows:
    frame: pl.DataFrame
    # What scoring reads, by name and in the form that Rust takes.
    columns: dict[str, pl.Series]
    risk: Floats
    sampling: Sampling

    @classmethod
    def of(
        cls, subject: Subject, frame: pl.DataFrame, sampling: Sampling | None = None
    ) -> "ScoredRows":
        columns = subject.spec.read(frame)
        risk = subject.sign * subject.spec.score(columns, None)
        named = {column.name: column for column in columns}
        return cls(frame, named, risk, sampling or Sampling())

    @classmethod
    def inheriting(cls, subject: Subject, given: Any, weight: Any, **others: Any) -> "ScoredRows":
        """`others` are the `label`, `counts` and `validation_group` of `Sampling.of`."""
        frame = subject.frame(given, weight, *others.values())
        others["validation_group"] = subject.grouping(others["validation_group"], frame.columns)
        return cls.of(subject, frame, Sampling.of(frame, subject.record, weight=weight, **others))

    @classmethod
    def filled(
        cls, subject: Subject, given: Any, weight: Any, role: str, **others: Any
    ) -> "ScoredRows":
        rows = cls.inheriting(subject, given, weight, **others)
        if rows.is_empty:
            raise InputError(f"{role} has no rows, or all of its weights are zero")
        return rows

    @property
    def weights(self) -> Floats | None:
        """Sampling weights times counts."""
        return self.sampling.masses

    @cached_property
    def cases(self) -> Cases:
        return cases_of(self.sampling, self.frame.height)

    @property
    def is_empty(self) -> bool:
        return self.frame.is_empty() or (self.weights is not None and not self.weights.any())

    @cached_property
    def scaled(self) -> Floats:
        """The weights, or ones, at a size whose squares do not overflow."""
        if self.weights is None:
            return np.ones(len(self.risk))
        return _inputs.workable(self.weights, frequency=False)

    def where(self, chosen: NDArray[np.bool_]) -> "ScoredRows":
        mask = pl.Series(chosen)
        columns = frames.join(self.columns.values()).filter(mask).to_dict()
        return ScoredRows(
            self.frame.filter(mask), columns, self.risk[chosen], self.sampling.where(chosen)
        )

    def locate(self, term: Term) -> Index:
        """Several sections of a page ask for each term. Rules are too many to keep."""
        if term.is_rule:
            return term.locate(self.columns, None)
        key = term.axes, term.cells
        if key not in self._places:
            kind = np.min_scalar_type(len(term.table.scores))
            self._places[key] = term.locate(self.columns, None).astype(kind)
        return self._places[key]

    @cached_property
    def _places(self) -> dict[Any, Index]:
        return {}

    def values(self, term: Term) -> Floats:
        """The term's part of each row's score."""
        if term.slope:
            return term.values(self.columns, None)
        return np.array(term.table.scores)[self.locate(term)]

    def scores(self, spec: Spec) -> Floats:
        return spec.score([self.columns[each.name] for each in spec.columns], None)

    def parts(self, subject: Subject) -> dict[str, Floats]:
        """Each table's and any offset's part of each row's score; none for other models."""
        if subject.spec.terms is None:
            return {}
        named = zip(subject.spec.part_names, subject.spec.parts, strict=True)
        apart = {*map(id, (*(subject.terms or ()), *subject.leading_rules))}
        parts = {
            name: reduce(np.add, map(self.values, own))
            for name, terms in named
            if (own := [term for term in terms if id(term) in apart])
        }
        if subject.other_rules:
            parts[OTHER_RULES] = self.scores(subject.other_rules)
        if (offset := subject.spec.about.offset) is not None:
            parts[offset] = subject.spec.offsets([self.columns[offset]])
        return parts


def cases_of(sampling: Sampling, rows: int) -> Cases:
    return Cases(rows, sampling.weights, sampling.counts, sampling.groups)


def slots_of(feature: Feature, column: pl.Series) -> Index:
    return _core.tables.locate([feature], [column], None)[0]
