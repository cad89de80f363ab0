"""What a card says of applicants: points, grades and reasons."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base import checks
from stumprank._card.methods.tables import CardTables
from stumprank._data.results import as_column
from stumprank._model.exports import MOST_REASONS

if TYPE_CHECKING:
    from stumprank._exports.reasons import Reasons


# A service may pass any number of cut-offs.
_MOST_DECIDERS = 64


class CardDecisions(CardTables):
    __slots__ = ()

    # For each choice of reasons.
    _deciders: dict[Any, Callable[[Mapping[str, Any]], dict[str, Any]]]

    def points(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """Each row's total, as Int64. Higher is safer."""
        return self._scores(X, n_jobs).cast(pl.Int64).rename("points")

    def predict_probability(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """The probability of bad that each row's points stand for."""
        return self._probabilities(self._scores(X, n_jobs))

    def grade(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """Each row's grade on the scale of `with_grades`, as an Enum from safest to riskiest."""
        self._content.require_grades()
        return self._grades(self._scores(X, n_jobs))

    def contributions(self, X: Any, *, n_jobs: int | None = None) -> pl.DataFrame:
        """The points from each of `features`, plus `intercept`; each row sums to its points."""
        return self._contributions(X, n_jobs).cast(pl.Int64)

    def reasons(
        self,
        X: Any,
        n: int = 4,
        baseline: str = "mean",
        *,
        cutoff: float | str | None = None,
        detail: bool = False,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """Texts `reason_1` to `reason_n`: the features that fall furthest below their baselines.

        Features whose bins share a text count as one, and their distances from their baselines are
        added. Of two reasons that fall equally far, the earlier on the card comes first. One at or
        above its baseline is no reason, so later columns may be null.

        Args:
            X: The applicants.
            n: The number of reasons.
            baseline: What a feature's points are compared with: "mean" for those of the average
                training row; "cutoff" for those of the 5% of training rows just at or above
                `cutoff`; "max" for the most that it can earn.
            cutoff: The fewest points that are accepted, or the worst grade that is.
            detail: Give a row for each reason instead: `row` (from 0), `rank` (from 1), `reason`,
                the list of its `features`, and its `shortfall` in points.
            n_jobs: The number of threads; every core by default.
        """
        from stumprank._card import reasons

        count, threads = checks.integer("n", n, 1, MOST_REASONS), checks.threads(n_jobs)
        ranking, done = reasons.ranking_of(self._content, baseline, cutoff), 0

        def of_batch(columns: list[pl.Series]) -> pl.DataFrame:
            nonlocal done
            slots, first, done = (
                ranking.locate(columns, threads),
                done,
                done + len(columns[0]),
            )
            if not checks.flag("detail", detail):
                return ranking.strongest(slots, count)
            given = reasons.detailed(ranking, self._content, slots, count)
            return given.with_columns(pl.col("row") + first)

        return self._apply(X, of_batch)

    def decide(
        self,
        record: Mapping[str, Any],
        *,
        reasons: int = 4,
        baseline: str = "mean",
        cutoff: float | str | None = None,
    ) -> dict[str, Any]:
        """One applicant's `points`, `probability`, `grade`, `reasons` and `notes`.

        The grade is None on a card without grades. The notes say what in the record was unseen, or
        out of its usual range, in training. Several threads may call this at once.

        Args:
            record: A value for each of `features`, as JSON or Python has it; None if it is missing.
                An absent key is an error, and other keys are ignored.
            reasons: The most reasons to list, strongest first.
            baseline: As in `reasons`.
            cutoff: As in `reasons`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1)
            >>> card.decide(loans.row(0, named=True))["points"] == card.points(loans)[0]
            True
        """
        try:
            decide = self._deciders[reasons, baseline, cutoff]
        except (KeyError, TypeError):
            decide = None
        if decide is None:
            from stumprank._exports.python import live

            wanted = self._reasons(reasons, baseline, cutoff)
            decide = live.of_card(self._spec, self._content, wanted).decide
            if len(self._deciders) >= _MOST_DECIDERS:
                self._deciders.clear()
            self._deciders[reasons, baseline, cutoff] = decide
        return decide(record)

    def explain(self, record: Mapping[str, Any]) -> pl.DataFrame:
        """One applicant's `points` from each `feature`, grid and rule; add `intercept_points`.

        Beside them are the `value` and its `bin`, the `mean` points in training, and the `most`.

        Args:
            record: As in `decide`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1)
            >>> points = card.explain(loans.row(0, named=True))["points"]
            >>> card.intercept_points + points.sum() == card.points(loans)[0]
            True
        """
        from stumprank._card import applicant

        return applicant.explain(self._content, record)

    def to_reach(
        self, record: Mapping[str, Any], points: float | str, *, fixed: str | Sequence[str] = ()
    ) -> pl.DataFrame:
        """The fewest changes of bin that bring one applicant to a score.

        Of equally few it takes the shortest moves, and a code or an empty answer only if that saves
        a change. If the score is out of reach, the error says how far one can get.

        Args:
            record: As in `decide`.
            points: The score to reach, or a grade.
            fixed: The features that cannot change, such as age.

        Returns:
            A row for each `feature` to change, with its bin `before` and `after`, the nearest
            `value` in the new one, and the `gain` and `total` as the changes are made in turn.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card, record = sr.fit_scorecard(loans, "label", bad=1), loans.row(0, named=True)
            >>> steps = card.to_reach(record, 580, fixed=["age"])
            >>> card.decide(record | dict(steps["feature", "value"].rows()))["points"] >= 580
            True
        """
        from stumprank._card import applicant

        return applicant.to_reach(self._content, record, points, fixed)

    def _reasons(self, count: int, baseline: str, cutoff: float | str | None) -> "Reasons":
        from stumprank._card.reasons import ranking_of
        from stumprank._exports.reasons import Reasons

        count = checks.integer("reasons", count, 0, MOST_REASONS)
        return Reasons(ranking_of(self._content, baseline, cutoff), count, baseline)

    def _probabilities(self, points: pl.Series) -> pl.Series:
        return as_column(self._content.scale.probabilities(points.to_numpy()), "probability")

    def _grades(self, points: pl.Series) -> pl.Series:
        names = self._content.require_grades()
        floors = pl.Series(self._content.grade_floors[::-1]).cast(points.dtype)
        places = floors.search_sorted(points, side="right")
        return pl.Series("grade", names[::-1], pl.Enum(names)).gather(places)
