"""The cards that an editor has made, each measured on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._data import frames
from stumprank._data.intake.sampling import Sampling
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._editor.steps import Step
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.subject import ScoredRows, Subject
from stumprank._spec import recipe


@dataclass(frozen=True)
class LabelledRows:
    frame: pl.DataFrame
    targets: Floats
    sampling: Sampling

    @classmethod
    def of(
        cls, subject: Subject, data: Any, label: Any, roles: Mapping[str, Any]
    ) -> "LabelledRows":
        frame = subject.frame(data, label, *roles.values())
        targets = subject.targets(vector(frame, label), frame.height, gaps=True)
        named = {"weight" if name == "sample_weight" else name: own for name, own in roles.items()}
        return cls(frame, targets, Sampling.of(frame, subject.record, label=label, **named))


@dataclass(frozen=True)
class Scored:
    """One card on one sample."""

    rows: ScoredRows
    outcomes: Outcomes

    @classmethod
    def of(cls, subject: Subject, sample: LabelledRows) -> "Scored":
        assert subject.card
        # Scoring skips a feature that earns no points, but its bins are shown.
        columns = frames.feature_columns(sample.frame, subject.card._main_axes())
        rows = ScoredRows.of(subject, sample.frame, sample.sampling)
        rows = replace(rows, columns={column.name: column for column in columns})
        together = np.zeros(sample.frame.height, np.intp)
        return cls(rows, Outcomes.of(subject, 1, together, sample.targets, rows.risk, rows.cases))

    @cached_property
    def gini(self) -> float | None:
        events = self.outcomes.events
        is_mixed = events.any() and not events.all()
        return 2 * self.outcomes.ranking.local_auc(1.0) - 1 if is_mixed else None


class Session:
    def __init__(
        self, card: Any, data: Any, label: Any, validation: Any, roles: Mapping[str, Any]
    ) -> None:
        subject = Subject.of(card)
        if subject.card is None:
            raise InputError("edit takes a Scorecard; make one with fit_scorecard or from_model")
        self._label, self._always = label, dict(roles)
        for name, value in subject.card.settings.items():
            if name == "validation" and isinstance(value, recipe.Unsaved):
                self._always[name] = None
            elif name not in roles and isinstance(value, recipe.Unsaved):
                raise InputError(f"the card's {name} was not saved; pass {name}= again")
        self.samples = {"training": LabelledRows.of(subject, data, label, roles)}
        if validation is not None:
            is_pair = isinstance(validation, tuple) and len(validation) == 2
            if not (is_pair or isinstance(label, str)):
                raise InputError("the label is a vector, so give validation as (X, y)")
            columns = {name: own for name, own in roles.items() if isinstance(own, str | bool)}
            held, outcomes = validation if is_pair else (validation, label)
            self.samples["validation"] = LabelledRows.of(subject, held, outcomes, columns)
        self.cards, self.steps = [subject.card], list[Step]()
        self.scored = self._scored(subject.card)
        self.first_ginis = {name: each.gini for name, each in self.scored.items()}

    @property
    def code(self) -> str:
        def written(name: str, value: Any) -> str:
            return repr(value) if isinstance(value, str | bool | None) else name

        always = {name: written(name, value) for name, value in self._always.items()}
        lines = [step.written(written("label", self._label), always) for step in self.steps]
        imports = ["import datetime", ""] * any("datetime." in line for line in lines)
        return "".join(f"{line}\n" for line in (*imports, *lines))

    def take(self, step: Step) -> None:
        """If it fails, nothing changes."""
        method, frame = getattr(self.cards[-1], step.method), self.samples["training"].frame
        card = method(frame, self._label, *step.arguments, **step.changes, **self._always)
        self.scored = self._scored(card)
        self.cards.append(card)
        self.steps.append(step)

    def undo(self) -> None:
        if self.steps:
            self.scored = self._scored(self.cards[-2])
            del self.cards[-1], self.steps[-1]

    def _scored(self, card: Scorecard) -> dict[str, Scored]:
        return {name: Scored.of(Subject.of(card), each) for name, each in self.samples.items()}
