"""What a ranker's labels stand for, and the weighted pairs that they become."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data import frames, vectors
from stumprank._data.gains import LabelGain, gains_of, grades_worth, read_label_gain
from stumprank._data.impressions import impression_values
from stumprank._data.intake.plan import Intake
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._data.vectors import MIN_PROPENSITY, Floats
from stumprank._fit.clicks import showings
from stumprank._fit.clicks.bias import Bias, estimate_bias

ROLES = ("position", "propensity", "document", "impressions")
# The bias is estimated on the queries of about this many rows at most.
_SAMPLED_ROWS = 1 << 21


@dataclass(frozen=True)
class ClickLog:
    """The default stands for labels that are no clicks, and changes nothing."""

    label_gain: LabelGain | None = None
    # Whether the fit weights its pairs for NDCG, through which it sees the gains of judgments.
    by_ndcg: bool = False
    has_clicks: bool = False
    # Whether a label is a share of its row's impressions, as 0 and 1 are, and not a grade.
    has_rates: bool = False
    min_propensity: float = MIN_PROPENSITY
    # The share of the queries on which the bias is still to be estimated.
    sampled_share: float = 0.0
    bias: Bias | None = None
    # The names of the columns that had any of the `ROLES`.
    columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, survey: Survey, min_propensity: float, label_gain: Any, *, by_ndcg: bool
    ) -> "ClickLog":
        least = checks.number("min_propensity", min_propensity, 1e-9, 1, "[]")
        given = [role for role in ROLES if role in survey.sample.others]
        gains = read_label_gain(label_gain, for_clicks=bool(given))
        _require_compatible(given, gains, has_queries=survey.has_queries)
        if not given:
            return cls(gains, by_ndcg)
        if (grades := survey.grades()).min() < 0:
            raise InputError(
                f"with {given[0]} the labels are clicks: 0 for none, and above 0 for one, but a "
                f"label is {grades.min():g}"
            )
        has_rates = gains is None and ("impressions" in given or grades.max() <= 1)
        share = min(1, _SAMPLED_ROWS / survey.rows) if "position" in given else 0
        columns = {role: survey.sample.others[role].name for role in given}
        return cls(gains, by_ndcg, True, has_rates, least, share, columns=columns)

    def shown(self, intake: Intake, batches: Iterable[Training]) -> list[pl.DataFrame]:
        """What the bias is estimated from. Each batch has whole queries, as they were read."""
        batches = (intake.narrowed(intake.parsed(batch)) for batch in batches)
        return [showings.of(rows, *self._counts(rows), self.sampled_share) for rows in batches]

    def with_bias(self, shown: Sequence[pl.DataFrame]) -> "ClickLog":
        return replace(self, sampled_share=0, bias=estimate_bias(showings.cells(pl.concat(shown))))

    def described(self) -> dict[str, Any]:
        """The fields that a model has for it."""
        return {"label_gain": self.label_gain, **(self.bias.described() if self.bias else {})}

    def attributes(self) -> dict[str, Any]:
        """Those that a fitted ranker has for it."""
        return {"_clicks_": self} if self.has_clicks else {}

    def metric_arguments(self, frame: pl.DataFrame, features: Sequence[str]) -> dict[str, Any]:
        """For the measures of rows that have the log's columns. Other rows are judgments."""
        own = {
            role: frames.column(frame, name)
            for role, name in self.columns.items()
            if name in frame.columns
        }
        found: dict[str, Any] = {k: own[k] for k in ("propensity", "impressions") if k in own}
        if self.bias is not None and "position" in own:
            positions = vectors.real_values(own["position"], "the positions")
            found["propensity"] = self.bias.chances(positions)
        if "impressions" in own:
            alike = frames.join(frames.column(frame, name) for name in features)
            found["docid"] = own["document"] if "document" in own else alike.hash_rows()
        return found | {"min_propensity": self.min_propensity}

    @property
    def splits_rows(self) -> bool:
        """Whether `prepared` may make two rows of one."""
        return self.has_clicks or (self.label_gain is not None and not self.by_ndcg)

    def prepared(self, rows: Training) -> Training:
        """With the labels and weights whose pair risk the fit is to lower."""
        if self.splits_rows:
            return self._weighted(rows)
        if self.label_gain is None:
            return rows
        grades = grades_worth(gains_of(rows.grades(), self.label_gain))
        return replace(rows, labels=pl.Series(rows.labels.name, grades))

    def _counts(self, rows: Training) -> tuple[Floats, Floats]:
        """Each row's impressions and clicks, times its weight."""
        weights = np.ones(rows.rows) if rows.weights is None else rows.weights
        grades = rows.grades()
        if "impressions" in rows.others:
            return weights * impression_values(rows.others["impressions"], grades), weights * grades
        if self.has_rates and grades.max(initial=0) > 1:
            raise InputError(f"the labels are clicks or their rates, but one is {grades.max():g}")
        return weights, weights * (grades if self.has_rates else grades > 0)

    def _chances(self, rows: Training) -> Floats | float:
        if self.bias is not None:
            return self.bias.chances(showings.positions(rows)).clip(min=self.min_propensity)
        if "propensity" not in rows.others:
            return 1.0
        return vectors.propensity_values(rows.others["propensity"], rows.rows, self.min_propensity)

    def _weighted(self, rows: Training) -> Training:
        """Each click counts by its gain over its propensity, against the rows that had none.

        Joachims, Swaminathan and Schnabel (2017), "Unbiased learning-to-rank with biased feedback".
        A row with both kinds of impression becomes two, so a summed log has its visits' pairs. With
        `label_gain` a gain counts against every row, so that scores follow the expected gain.
        """
        (shown, clicks), grades = self._counts(rows), rows.grades()
        if self.label_gain is None:
            worth, passed = clicks, shown - clicks
        else:
            worth, passed = shown * gains_of(grades, self.label_gain), shown
        sides = np.column_stack([worth / self._chances(rows), passed])
        places, is_passed = np.nonzero(sides > 0)
        is_graded = not self.has_rates and self.label_gain is None
        labels = np.where(is_passed, 0.0, grades[places] if is_graded else 1.0)
        assert rows.offsets is not None
        offsets = np.unique(np.searchsorted(places, rows.offsets))
        # A list's risk is its mean over its pairs, which would cancel these weights. It counts by
        # its mean weight, so that is made the worth of its clicks.
        weights, starts, sizes = sides[places, is_passed], offsets[:-1], np.diff(offsets)
        means = np.add.reduceat(weights, starts) / sizes
        wanted = np.add.reduceat(weights * (1 - is_passed), starts)
        if not self.has_clicks:
            # As in NDCG, a judged query counts the same however much it has to gain.
            wanted = np.add.reduceat(shown[places], starts) / sizes
        weights *= np.repeat(np.where(wanted > 0, wanted / means, 1), sizes)
        if not np.array_equal(places, np.arange(rows.rows)):
            rows = rows.take(places)
        labelled = pl.Series(rows.labels.name, labels)
        return replace(rows, labels=labelled, weights=weights, offsets=offsets)


def _require_compatible(
    given: Sequence[str], label_gain: LabelGain | None, *, has_queries: bool
) -> None:
    if "position" in given and "propensity" in given:
        raise InputError(
            "give position or propensity, not both: the first estimates what the second states"
        )
    if "document" in given and "position" not in given:
        raise InputError("document serves to estimate the bias of positions, so it needs position")
    if "impressions" in given and label_gain is not None:
        raise InputError("with impressions a label is a number of clicks, and has no label_gain")
    if given and not has_queries:
        raise InputError(f"{given[0]} needs qid, with one id for each list that was shown")
    if label_gain is not None and not has_queries:
        raise InputError("label_gain is what a grade is worth in a query's list, so it needs qid")
