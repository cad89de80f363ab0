"""The immutable result of any fit."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._data.results import as_column
from stumprank._model.exports import ModelExports
from stumprank._spec import envelope, listing
from stumprank._spec.bodies.base import Body
from stumprank._spec.link import Link
from stumprank._spec.model import About, Spec

if TYPE_CHECKING:
    from stumprank._display.views import Display


class Model(ModelExports):
    """A fitted scoring function. Get one from an estimator's `model_` or from `stumprank.load`.

    Wherever a method takes `X`, it is a Polars, pandas or PyArrow table whose columns are matched
    by name, or an array with the training columns in their order. `n_jobs` defaults to every core.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> model = sr.AdditiveClassifier(radius=2).fit(loans, "label").model_
        >>> model.predict_score(loans).len()
        2000
        >>> model.table().columns
        ['feature', 'kind', 'bin', 'lower', 'upper', 'count', 'score']
    """

    __slots__ = ("_decide",)

    def __init__(self, _features: Sequence[Feature], _body: Body, _about: About, /) -> None:
        super().__init__(Spec(tuple(_features), _body, _about))
        self._decide: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None

    @property
    def top_cut(self) -> float | None:
        """For a fit with `top`, the lowest score in that top fraction of the training rows."""
        return self._about.top_cut

    @property
    def edges(self) -> dict[str, list[Any]]:
        """Each ordered feature's exact edges, as the estimators' `edges` argument takes them."""
        return listing.edges_of(self._spec.features)

    @property
    def groups(self) -> dict[str, list[list[Any]]]:
        """Each categorical feature's groups, as the estimators' `groups` argument takes them."""
        return listing.groups_of(self._spec.features)

    def predict_score(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """Float64 scores in row order. Higher means more positive, or more relevant."""
        return self._scores(X, n_jobs)

    def predict(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """A regressor's predictions, on the label's scale."""
        if not self._about.regression or self._about.link is None:
            raise InputError("only a regressor predicts; use predict_score or predict_probability")
        return as_column(self._about.link.means(self._scores(X, n_jobs).to_numpy()), "prediction")

    def predict_probability(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """The probability of the positive label. Rankers and the hinge cost give none."""
        link = self._link()
        return as_column(link.probabilities(self._scores(X, n_jobs).to_numpy()), "probability")

    def decide(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """One case's `score`, any `probability` or `prediction`, and `notes`.

        The notes say what in the record was unseen, or out of its usual range, in training.
        Several threads may call this at once.

        Args:
            record: A value for each of `features`, as JSON or Python has it; None if it is missing.
                An absent key is an error, and other keys are ignored.

        Examples:
            >>> import stumprank as sr
            >>> loans = sr.datasets.make_loans(2000)
            >>> model = sr.AdditiveClassifier(radius=2).fit(loans, "label").model_
            >>> model.decide(loans.row(0, named=True))["score"] == model.predict_score(loans)[0]
            True
        """
        if self._decide is None:
            from stumprank._exports.python import live

            self._decide = live.of_model(self._spec).decide
        return self._decide(record)

    def contributions(self, X: Any, *, n_jobs: int | None = None) -> pl.DataFrame:
        """A column for each feature, interaction and offset, plus `intercept`; they sum to scores.

        All the rules on one set of features share a column, with any table that the set has.
        If a feature is itself called `intercept`, the added column gets a leading underscore.
        """
        return self._contributions(X, n_jobs)

    def table(self, *, stderr: bool = False) -> pl.DataFrame:
        """A row for each bin of an additive model, each cell of its interactions, and each rule.

        The columns are `feature`, `kind`, `bin`, `lower`, `upper`, `count` (training rows) and
        `score`. Intervals are `[lower, upper)`. For a date, the bounds count days since 1970; for
        other temporal types, microseconds. With a log link, `multiplier` is exp(`score`).

        A rule's `bin` is its sentence, and rows that do not meet it get nothing from it. A row of
        kind "slope" scores `score + slope * (value - centre)`, with those two as further columns.

        Args:
            stderr: Add the standard error of each bin's score, measured from its feature's mean.
                It allows for shrinkage, related features, weights and groups. It is null for
                slopes, for interactions and their features, and for a feature whose missing
                values are not fitted. Only `AdditiveClassifier` and `AdditiveRegressor` give any,
                and not with the hinge or for the top.
        """
        terms = self._spec.require_terms("table")
        rows = listing.long_table(terms)
        if stderr:
            rows = rows.with_columns(listing.standard_errors(terms))
        link = self._about.link
        is_product = link is not None and link.kind == "log"
        return rows.with_columns(multiplier=pl.col("score").exp()) if is_product else rows

    def interaction_table(self, a: str, b: str) -> pl.DataFrame:
        """The scores of one of `interactions`: a row for each bin of `a`, a column for each of `b`.

        The first column, named `a`, holds its bins. Rules on just these two are added in.
        """
        return listing.cross_table(self._spec.require_terms("interaction_table"), a, b, pl.Float64)

    def importances(self) -> pl.DataFrame:
        """`feature` and `importance`, largest first.

        For an additive model it is the mean absolute deviation of the feature's contribution over
        the training rows. Where several rules share a contribution, it is the sum of theirs.
        """
        return self._importances()

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an earlier file at `path` is left whole."""
        envelope.write(path, "stumprank.model", self._spec.encode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._spec == other._spec

    def __hash__(self) -> int:
        return hash(self._spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_content, (self._spec.encode().content,)

    def __repr__(self) -> str:
        features = len(self._features)
        return f"<Model: {self._body.kind}, {features} features, by {self._about.estimator}>"

    def _described(self, **changes: Any) -> "Model":
        """As `Spec.described`."""
        model = object.__new__(Model)
        ModelExports.__init__(model, self._spec.described(**changes))
        model._decide = None
        return model

    @property
    def _features(self) -> tuple[Feature, ...]:
        return self._spec.features

    @property
    def _body(self) -> Body:
        return self._spec.body

    @property
    def _about(self) -> About:
        return self._spec.about

    def _display(self) -> "Display":
        from stumprank._display.views import of_model

        return of_model(self._spec)

    def _link(self) -> Link:
        if self._about.regression:
            raise InputError("a regressor gives no probabilities; use predict")
        if self._about.link is None:
            cause = "a ranker" if self._about.labels is None else f"the {self._about.cost} cost"
            raise InputError(
                f"the scores of {cause} are not probabilities; use predict_score, or fit a "
                "classifier with cost='logit'"
            )
        return self._about.link


def from_content(content: Any) -> Model:
    spec = Spec.decode(content)
    return Model(spec.features, spec.body, spec.about)


def as_model(given: Any) -> Model:
    """A `Model`, or the one inside a fitted estimator."""
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise InputError(
            f"a Model or a fitted stumprank estimator is needed, not this {type(given).__name__}"
        )
    return model
