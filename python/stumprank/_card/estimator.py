"""`fit_scorecard` as a scikit-learn estimator."""

import inspect
import json
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._card.fit import fit_scorecard
from stumprank._card.scorecard import Scorecard, _from_builtins
from stumprank._data import frames, vectors
from stumprank._data.training import vector
from stumprank._data.vectors import Floats


class ScorecardClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`fit_scorecard` for pipelines, searches and model registries.

    Its predictions are those of the card's whole points. `base_points`, `base_odds`, `pdo`, `keep`,
    `fixed_points` and `missing_points` are as in `fit_scorecard`. So are these, which
    `AdditiveClassifier` explains: `monotone`, `special`, `categorical`, `edges`, `groups`,
    `interactions`, `max_features`, `max_lines`, `max_levels`, `max_bins`, `min_bin_share`,
    `min_bin_bads`, `min_label_rows`, `cost`, `radius`, `smoothing`, `penalty`, `class_weight`,
    `top`, `fit_intercept`, `memory_limit`, `n_jobs`, `random_state` and `verbose`.

    Args:
        bad: The label of the bad outcome; by default `classes_[1]`, the later in sorted order.

    Attributes:
        card_: The fitted `Scorecard`.
        classes_: The two labels in sorted order.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> fitted = sr.ScorecardClassifier(max_features=5).fit(loans, "label")
        >>> fitted.card_ == sr.fit_scorecard(loans, "label", bad=1, max_features=5)
        True
    """

    # Saved estimators name the class, so it goes by its public name.
    __module__ = "stumprank"

    card_: Scorecard
    classes_: NDArray[Any]

    def __init__(
        self,
        *,
        bad: Any = None,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
        keep: Any = None,
        fixed_points: Any = None,
        missing_points: Any = None,
        monotone: Any = "where_supported",
        special: Any = None,
        categorical: Any = None,
        edges: Any = None,
        groups: Any = None,
        interactions: Any = None,
        max_features: int | None = None,
        max_lines: int | None = None,
        max_levels: Any = 8,
        max_bins: int = 255,
        min_bin_share: float | None = 0.02,
        min_bin_bads: int | None = None,
        min_label_rows: int = 5,
        cost: str = "logit",
        radius: float | str = "auto",
        smoothing: float | str = "auto",
        penalty: str | Callable[[float, int], float] = "residual",
        class_weight: Any = None,
        top: float | None = None,
        fit_intercept: bool = True,
        memory_limit: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.bad = bad
        self.base_points = base_points
        self.base_odds = base_odds
        self.pdo = pdo
        self.keep = keep
        self.fixed_points = fixed_points
        self.missing_points = missing_points
        self.monotone = monotone
        self.special = special
        self.categorical = categorical
        self.edges = edges
        self.groups = groups
        self.interactions = interactions
        self.max_features = max_features
        self.max_lines = max_lines
        self.max_levels = max_levels
        self.max_bins = max_bins
        self.min_bin_share = min_bin_share
        self.min_bin_bads = min_bin_bads
        self.min_label_rows = min_label_rows
        self.cost = cost
        self.radius = radius
        self.smoothing = smoothing
        self.penalty = penalty
        self.class_weight = class_weight
        self.top = top
        self.fit_intercept = fit_intercept
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        counts: Any = None,
        validation_group: Any = None,
        validation: Any = None,
        offset: str | None = None,
    ) -> Self:
        """Fit `card_` to the table `X` and its labels `y`, a column's name or a vector.

        `sample_weight`, `counts`, `validation_group`, `validation` and `offset` are as in
        `fit_scorecard`.
        """
        rows = {
            "sample_weight": sample_weight,
            "counts": counts,
            "validation_group": validation_group,
            "validation": validation,
            "offset": offset,
        }
        # The card records its settings, and should list only what `fit_scorecard`'s would.
        given = {name: each for name, each in rows.items() if each is not None} | self._changes()
        frame = X if isinstance(X, pl.LazyFrame) else frames.as_frame(X)
        bad = given.pop("bad") if "bad" in given else _last_label(frame, y)
        card = fit_scorecard(frame, y, bad=bad, **given)
        content = card._content
        self.card_, self.classes_ = card, np.array(sorted([content.good, content.bad]))
        self.n_features_in_ = len(content.inputs)
        self.feature_names_in_ = np.array(content.inputs, dtype=object)
        if not frames.has_names(X):
            del self.feature_names_in_
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]` that the points of each row of `X` stand for."""
        scale = self._card()._content.scale
        points = self.card_.points(X, n_jobs=self.n_jobs).to_numpy()
        of_bad: Floats = (scale.offset - points) / scale.factor
        return of_bad if self._bad_is_second() else -of_bad

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of the rows of `X`, with a column for each of `classes_`."""
        bad = self._card().predict_probability(X, n_jobs=self.n_jobs).to_numpy()
        return np.column_stack([1 - bad, bad] if self._bad_is_second() else [bad, 1 - bad])

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier label of each row of `X`. To lend, cut `card_.points` instead."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of `y` that `predict(X)` gets right, by any `sample_weight`."""
        if isinstance(y, str) or isinstance(sample_weight, str):
            X = frames.as_frame(X)
            y, sample_weight = vector(X, y), vector(X, sample_weight)
        return float(super().score(X, y, sample_weight))

    def save(self, path: PathLike) -> None:
        """Save `card_` to `path`; `stumprank.load` opens it."""
        self._card().save(path)

    def __getstate__(self) -> dict[str, Any]:
        """The card goes as JSON, so that a format that runs no code, such as skops, can hold it."""
        state = dict(super().__getstate__())
        if "card_" in state:
            state["card_"] = json.dumps(self.card_._content.encode().content)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        card = {"card_": _from_builtins(json.loads(state["card_"]))} if "card_" in state else {}
        super().__setstate__(state | card)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    def _card(self) -> Scorecard:
        check_is_fitted(self, "card_")
        return self.card_

    def _bad_is_second(self) -> bool:
        return bool(self.card_._content.bad == self.classes_[1])

    def _changes(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        defaults = inspect.signature(ScorecardClassifier).parameters
        pairs = ((name, getattr(self, name), each.default) for name, each in defaults.items())
        return {name: v for name, v, usual in pairs if type(v) is not type(usual) or v != usual}


def _last_label(frame: Any, y: Any) -> Any:
    """`classes_[1]`. Whether there are two classes is for the fit to judge."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if isinstance(y, str):
        is_lazy = isinstance(frame, pl.LazyFrame)
        y = frames.column(frames.select(frame, [y]).collect() if is_lazy else frame, y)
    labels = vectors.as_series(y, "the labels").drop_nulls()
    return max(vectors.plain_labels(labels), default=True)
