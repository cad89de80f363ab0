"""The changes to a card, each of which gives a new one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from stumprank._card.methods.decisions import CardDecisions
from stumprank._spec.card import Content

if TYPE_CHECKING:
    pass


class CardEdits(CardDecisions):
    __slots__ = ()

    def refit(
        self, data: Any, label: Any, *, drop: str | Sequence[str] = (), **changes: Any
    ) -> Self:
        """Fit the points again, with the same features, bins and settings but for `changes`.

        Grids keep their bands, and rules their conditions and signs. Overrides, calibrations,
        wording and grades are made again in their order, and an error names any that cannot be.
        With no change, on the rows that it was fitted on, the result is this card. Otherwise
        points move as far as the rows or the changes ask: another sample gives a fresh fit on the
        same bins, and so does a setting of the whole card. A rule left without points goes.

        Args:
            data: The rows.
            label: Their outcomes.
            drop: Features or interactions to leave out, or rules in the words of `table`.
            **changes: Arguments of `fit_scorecard`. One given by column changes only those columns,
                and brings in any that the card lacks. None in `edges` or `groups` has a column's
                bins chosen afresh, as does a new limit such as `max_levels`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1)
            >>> card.refit(loans, "label", edges={"age": [30, 50]}).edges["age"]
            [30.0, 50.0]
        """
        # It imports scikit-learn, which scoring does without.
        from stumprank._card.refit import refitted

        return self._of(refitted(self._content, data, label, drop, changes))

    def merge_bins(
        self, data: Any, label: Any, feature: str, bins: Sequence[Any], **changes: Any
    ) -> Self:
        """A refit with some bins of one feature joined. All other bins stay.

        Intervals must be neighbours. The missing values, or a special code, that join another
        kind of bin keep their own row of `table`, and are fitted as one with it.

        Args:
            data: The rows.
            label: Their outcomes.
            feature: The feature.
            bins: Each as `table` spells it, or by a label or a code that it holds.
            **changes: As in `refit`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1, edges={"age": [30, 40, 50]})
            >>> card.merge_bins(loans, "label", "age", ["[30, 40)", "[40, 50)"]).edges["age"]
            [30.0, 50.0]
        """
        from stumprank._card import rebinning, refit

        joined = rebinning.merging(self._content, feature, bins)
        drop = changes.pop("drop", ())
        return self._of(refit.refitted(self._content, data, label, drop, changes, joined))

    def split_bin(self, data: Any, label: Any, feature: str, at: Any, **changes: Any) -> Self:
        """A refit with one bin of a feature split in two. All other bins stay.

        Args:
            data: The rows.
            label: Their outcomes.
            feature: The feature.
            at: The value at which the upper interval starts. Or the labels or special codes that
                leave their bin together; "(missing)" leaves a bin that it was joined to.
            **changes: As in `refit`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1, edges={"age": [30]})
            >>> card.split_bin(loans, "label", "age", 50).edges["age"]
            [30.0, 50.0]
        """
        from stumprank._card import rebinning, refit

        parted = rebinning.splitting(self._content, feature, at)
        drop = changes.pop("drop", ())
        return self._of(refit.refitted(self._content, data, label, drop, changes, parted))

    def with_reasons(self, texts: Mapping[str | tuple[str, str], str | None]) -> Self:
        """A copy with your own wording of reasons, which its file and its exports keep.

        Args:
            texts: A text for each feature name, or for each `(feature, bin)` as `table` spells it.
                None lifts an earlier wording.
        """
        from stumprank._card import editing

        return self._of(editing.reworded(self._content, texts))

    def with_points(
        self,
        points: Mapping[tuple[str, str], int | None],
        *,
        reference: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """A copy in which some bins earn other points. Nothing is fitted again.

        Args:
            points: Whole points for each `(feature, bin)` as `table` spells it. None lifts an
                override.
            reference: The development rows. Only reasons with `baseline="cutoff"` need them.
            sample_weight: Their weights; by default the column that the fit used.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
            >>> card.with_points({("debt_to_income", "(missing)"): 0}).edits[0]["points"]
            0
        """
        from stumprank._card import editing
        from stumprank._card.population import with_reference

        content = editing.overridden(self._content, points)
        return self._of(with_reference(content, reference, sample_weight))

    def calibrate(
        self,
        data: Any = None,
        label: Any = None,
        *,
        bad_rate: float | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """A copy whose points, still whole and on the same scale, stand for the right odds.

        Args:
            data: Rows to calibrate on. They become the card's reference applicants.
            label: Their outcomes. One slope is then fitted, which multiplies the points of every
                bin that is neither locked nor overridden.
            bad_rate: The mean probability of bad that the intercept is moved to, over `data` or
                else the reference applicants. By default, the bad rate of `label`.
            sample_weight: The weights of `data`; by default the column that the fit used.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1).calibrate(bad_rate=0.2)
            >>> round(card.predict_probability(loans).mean(), 2)
            0.2
        """
        from stumprank._card import calibration

        content = calibration.calibrated(self._content, data, label, bad_rate, sample_weight)
        return self._of(content)

    def with_grades(
        self,
        grades: Mapping[str, float] | int,
        data: Any = None,
        label: Any = None,
        *,
        sample_weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> Self:
        """A copy with a master scale, which its file, its report and its exports keep.

        Args:
            grades: The highest probability of bad in each grade; the riskiest must reach 1. Or the
                most grades to find, up to 26. They are named from A, and their bad rates in `data`
                rise from each to the next beyond chance.
            data: The rows to find grades in.
            label: Their outcomes.
            sample_weight: As in `feature_tests`.
            counts: As in `feature_tests`.
            validation_group: As in `feature_tests`.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> card = sr.fit_scorecard(loans, "label", bad=1)
            >>> card.with_grades({"low": 0.05, "high": 1}).grade(loans).unique().sort().to_list()
            ['low', 'high']
            >>> card.with_grades(3, loans, "label").grade(loans).unique().sort().to_list()
            ['A', 'B', 'C']
        """
        from stumprank._card import grading

        roles = {"weight": sample_weight, "counts": counts, "validation_group": validation_group}
        return self._of(grading.graded(self._content, grades, data, label, roles))

    @abstractmethod
    def _of(self, content: Content) -> Self: ...
