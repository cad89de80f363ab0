"""The scorecard itself. What scoring does not need is imported where it is used."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base import checks
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.feature import Feature
from stumprank._data.results import as_column
from stumprank._model.exports import MOST_REASONS, CardExports
from stumprank._model.model import as_model
from stumprank._spec import envelope, listing, recipe
from stumprank._spec.card import Content, Scale

if TYPE_CHECKING:
    from stumprank._display.views import Display
    from stumprank._exports.reasons import Reasons

# A service may pass any number of cut-offs.
_MOST_DECIDERS = 64


class Scorecard(CardExports):
    """Whole points for each bin of each feature. An applicant's points are their sum.

    Higher is safer. The table, `points` and every export give the same integer, and the probability
    follows from that integer. A card never changes; get one from `fit_scorecard`, `from_model` or
    `load`. Methods take `X` and `n_jobs` as a `Model`'s do.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> card = sr.fit_scorecard(loans, "label", bad=1)
        >>> card.save("card.json")
        >>> sr.Scorecard.load("card.json").points(loans).equals(card.points(loans))
        True
    """

    __slots__ = ("_content", "_deciders")

    def __init__(self, _content: Content, /) -> None:
        self._content = _content
        # For each choice of reasons.
        self._deciders: dict[Any, Callable[[Mapping[str, Any]], dict[str, Any]]] = {}
        super().__init__(_content.spec())

    @classmethod
    def from_model(
        cls,
        model: Any,
        *,
        bad: Any = None,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
        reference: Any = None,
        sample_weight: Any = None,
    ) -> "Scorecard":
        """Scale an additive classifier to points.

        Neighbouring intervals, and categories, that round to the same points are joined, and a
        feature that earns no points is left out.

        Args:
            model: A `Model`, or a fitted classifier.
            bad: The label of the bad outcome. It may be left out only if the model's positive label
                is 1 or True and the other is 0, -1 or False; then it is that positive label.
            base_points: The points at `base_odds`.
            base_odds: The number of goods for each bad at `base_points`.
            pdo: The points that double the odds.
            reference: Development rows. Only reasons with `baseline="cutoff"` need them.
            sample_weight: The weights of `reference`, as a column name or a vector.
        """
        from stumprank._card import scaling

        model = as_model(model)
        labels = model._about.labels
        if bad is None and labels is not None:
            if labels not in ((0, 1), (-1, 1)):
                which = f" which of the labels {labels} is the bad outcome"
                raise InputError("say with " + argument("bad") + which)
            bad = labels[1]
        content = scaling.content_of(model._spec, bad, Scale.of(base_points, base_odds, pdo))
        scaling.warn_of_no_points(content)
        return cls(scaling.with_reference(content, reference, sample_weight))

    @classmethod
    def load(cls, path: PathLike) -> "Scorecard":
        """Open the file that `save` wrote at `path`. Loading never runs code from the file."""
        return envelope.read(path, {"stumprank.scorecard": _from_builtins})

    @property
    def intercept_points(self) -> int:
        """The points that every applicant starts with."""
        return self._content.intercept_points

    @property
    def edges(self) -> dict[str, list[Any]]:
        """Each ordered feature's exact edges, as `fit_scorecard` takes them."""
        return listing.edges_of(self._main_axes())

    @property
    def groups(self) -> dict[str, list[list[Any]]]:
        """Each categorical feature's groups, as `fit_scorecard` takes them."""
        return listing.groups_of(self._main_axes())

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that `fit_scorecard` was given after the label, with the card's defaults.

        A vector or a function shows as "not saved". A card that came another way has none.
        """
        return dict(recipe.decode(self._content.settings or {}))

    @property
    def edits(self) -> list[dict[str, Any]]:
        """Each change since the first fit, oldest first: its `kind`, a `text` and its particulars.

        A refit has among those the earlier edits that it `replayed`.
        """
        return [edit.public() for edit in self._content.edits]

    @property
    def lines(self) -> int:
        """The rows of `table` that training rows fell in: bins, cells of grids, and rules.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
            >>> card.lines == (card.table()["count"] > 0).sum()
            True
        """
        return listing.lines(self._content.terms)

    def importances(self) -> pl.DataFrame:
        """`feature` and `importance`, largest first.

        It is the mean absolute deviation of the feature's points over the training rows.
        """
        return self._importances()

    def table(
        self,
        *,
        stderr: bool = False,
        data: Any = None,
        label: Any = None,
        sample_weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> pl.DataFrame:
        """A row for each bin: the columns of `Model.table`, then `points`, `bad_rate` and `woe`.

        `score` is the log-odds of bad that the points stand for. `bad_rate` and `woe`, which is
        ln(share of goods / share of bads), describe the weighted training rows. Both are null in an
        empty bin, and `woe` also in a bin with one class.

        Args:
            stderr: Add `stderr`, the standard error of the bin's points against its feature's mean.
                It is null where the points were set by hand, or the rows cannot tell them.
            data: The training rows, for a card that is too large to have recorded its errors.
            label: Their outcomes.
            sample_weight: As in `feature_tests`.
            counts: As in `feature_tests`.
            validation_group: As in `feature_tests`.
        """
        from stumprank._card import evidence

        table, rows = self._content.table(), (data, label, sample_weight, validation_group, counts)
        if checks.flag("stderr", stderr):
            return table.with_columns(evidence.standard_errors(self._content, *rows))
        if any(each is not None for each in rows):
            raise InputError("the table uses rows only for standard errors; pass stderr=True")
        return table

    def feature_tests(
        self,
        data: Any,
        label: Any,
        *,
        sample_weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> pl.DataFrame:
        """A test of dropping each feature, from unpenalised fits on the card's bins.

        Args:
            data: The rows. Those that chose the bins make the p-values too small.
            label: Their outcomes.
            sample_weight: Their sampling weights; by default the column that the fit used.
            counts: How many independent cases each row stands for; by default the fit's column.
            validation_group: Rows that share a value count as one source of evidence. By default
                they are found as in the fit. For all three, False means that there are none.

        Returns:
            For each `feature`: `df`, the rise in `deviance` without it, the `design_effect` of
            weights and groups on that rise, the `p_value`, and the `gini_loss` on these rows.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
            >>> tests = card.feature_tests(sr.datasets.make_loans(4000, seed=1), "label")
            >>> tests.filter(feature="credit_utilization")["p_value"].item() < 0.001
            True
        """
        from stumprank._card import evidence, significance

        rows = data, label, sample_weight, validation_group, counts
        return significance.feature_tests(self._content, evidence.design_of(self._content, *rows))

    def refit(
        self, data: Any, label: Any, *, drop: str | Sequence[str] = (), **changes: Any
    ) -> "Scorecard":
        """Fit the points again, with the same features, bins and settings but for `changes`.

        Grids keep their bands, and rules their conditions and signs. Overrides, calibrations,
        wording and grades are made again in their order, and an error names any that cannot be.
        With no change, on the rows that it was fitted on, the result is this card. On those rows,
        give or take a few, points on which the changes have no bearing stay as they are.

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

        return Scorecard(refitted(self._content, data, label, drop, changes))

    def merge_bins(
        self, data: Any, label: Any, feature: str, bins: Sequence[Any], **changes: Any
    ) -> "Scorecard":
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
        return Scorecard(refit.refitted(self._content, data, label, drop, changes, joined))

    def split_bin(
        self, data: Any, label: Any, feature: str, at: Any, **changes: Any
    ) -> "Scorecard":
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
        return Scorecard(refit.refitted(self._content, data, label, drop, changes, parted))

    def diff(self, other: "Scorecard") -> pl.DataFrame:
        """A row for each `feature` and `bin` that differs: points `before`, and `after` in `other`.

        They are null on the card that lacks the bin. The intercept's feature is "(intercept)".

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
            >>> revised = card.with_points({("debt_to_income", "(missing)"): -99})
            >>> card.diff(revised).select("feature", "bin", "after").rows()
            [('debt_to_income', '(missing)', -99)]
        """
        from stumprank._card.diff import differences

        if not isinstance(other, Scorecard):
            raise InputError(f"diff compares two cards, and this is a {type(other).__name__}")
        return differences(self._content, other._content)

    def interaction_table(self, a: str, b: str) -> pl.DataFrame:
        """The points of one of `interactions`: the bins of `a` down, and those of `b` across."""
        return listing.cross_table(self._spec.require_terms("interaction_table"), a, b, pl.Int64)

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

    def with_reasons(self, texts: Mapping[str | tuple[str, str], str | None]) -> "Scorecard":
        """A copy with your own wording of reasons, which its file and its exports keep.

        Args:
            texts: A text for each feature name, or for each `(feature, bin)` as `table` spells it.
                None lifts an earlier wording.
        """
        from stumprank._card import editing

        return Scorecard(editing.reworded(self._content, texts))

    def with_points(
        self,
        points: Mapping[tuple[str, str], int | None],
        *,
        reference: Any = None,
        sample_weight: Any = None,
    ) -> "Scorecard":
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
        from stumprank._card import editing, scaling

        content = editing.overridden(self._content, points)
        return Scorecard(scaling.with_reference(content, reference, sample_weight))

    def calibrate(
        self,
        data: Any = None,
        label: Any = None,
        *,
        bad_rate: float | None = None,
        sample_weight: Any = None,
    ) -> "Scorecard":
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
        return Scorecard(content)

    def with_grades(
        self,
        grades: Mapping[str, float] | int,
        data: Any = None,
        label: Any = None,
        *,
        sample_weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
    ) -> "Scorecard":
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
        return Scorecard(grading.graded(self._content, grades, data, label, roles))

    def save(self, path: PathLike) -> None:
        """Write the card as JSON. If that fails, an earlier file at `path` is left whole."""
        envelope.write(path, "stumprank.scorecard", self._content.encode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scorecard) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_builtins, (self._content.encode().content,)

    def __repr__(self) -> str:
        low, high = self._content.span
        return f"<Scorecard: {len(self.features)} features, {low} to {high} points>"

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

    def _display(self) -> "Display":
        from stumprank._display.views import of_card

        return of_card(self._content)

    def _main_axes(self) -> list[Feature]:
        return [each.feature for each in self._content.characteristics if not each.crossed]


def _from_builtins(content: Any) -> Scorecard:
    return Scorecard(Content.decode(content))
