"""What a card says of itself: its bins, their evidence, and its history."""

from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._model.exports import CardExports
from stumprank._spec import listing, recipe

if TYPE_CHECKING:
    pass


class CardTables(CardExports):
    __slots__ = ()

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

    def interaction_table(self, a: str, b: str) -> pl.DataFrame:
        """The points of one of `interactions`: the bins of `a` down, and those of `b` across."""
        return listing.cross_table(self._spec.require_terms("interaction_table"), a, b, pl.Int64)

    def _main_axes(self) -> list[Feature]:
        return [each.feature for each in self._content.characteristics if not each.crossed]
