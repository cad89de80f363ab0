"""What every estimator does once it has a `Model`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stumprank import metrics
from stumprank._base import checks
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.intake.decide import Source, take_in
from stumprank._data.intake.plan import Intake
from stumprank._data.streaming import Survey
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._model.model import Model


class Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model
    history_: pl.DataFrame
    n_jobs: int | None

    def predict_score(self, X: Any) -> pl.Series:
        """A Float64 score for each row of `X`. Higher means more positive, or more relevant."""
        return self._fitted_model().predict_score(X, n_jobs=self.n_jobs)

    def save(self, path: PathLike) -> None:
        """Save `model_` to `path`; `stumprank.load` opens it."""
        self._fitted_model().save(path)

    @property
    def feature_importances_(self) -> Floats:
        """Each training column's share of `model_.importances()`, in the columns' order.

        The features of an interaction share its importance equally.
        """
        model = self._fitted_model()
        spec, shares = model._spec, dict.fromkeys(model._about.inputs, 0.0)
        parts = (
            [term.names for term, *_ in spec.parts]
            if spec.terms
            else [(f.name,) for f in spec.features]
        )
        try:
            importances = spec.body.importances(spec.features)
        except InputError as error:
            # So that `hasattr` gives its answer.
            raise AttributeError(str(error)) from None
        for names, importance in zip(parts, importances, strict=True):
            for name in names:
                shares[name] += importance / len(names)
        values = np.array(list(shares.values()))
        return values / values.sum() if values.any() else values

    def _fitted_model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        return self.model_

    def _take_in(self, source: Source, label: Any, **roles: Any) -> tuple[Intake, Survey]:
        """`roles` are the other arguments of `fit` that have a value for each row."""
        threads = checks.threads(self.n_jobs)
        return take_in(source, self._naming_arguments(), {"label": label, **roles}, threads)

    def _naming_arguments(self) -> Mapping[str, Any]:
        return vars(self)

    def _adopt(self, model: Model, *, named: bool, **attributes: Any) -> None:
        """Replace every fitted attribute at once, so that a fit that fails changes nothing."""
        inputs, labels = model._about.inputs, model._about.labels
        fitted = {"model_": model, "n_features_in_": len(inputs), **attributes}
        if named:
            fitted["feature_names_in_"] = np.array(inputs, dtype=object)
        if labels is not None:
            fitted["classes_"] = np.array(sorted(labels))
        kept = {key: value for key, value in vars(self).items() if not key.endswith("_")}
        self.__dict__ = kept | fitted

    def _with_vectors(self, X: Any, *vectors: Any) -> tuple[Any, ...]:
        """`X`, then each of `vectors` with a column's name replaced by the column."""
        if not any(isinstance(each, str) for each in vectors):
            return X, *vectors
        frame = frames.as_table(X)
        return frame, *(vector(frame, each) for each in vectors)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


def _has_probabilities(classifier: "Classifier") -> bool:
    if hasattr(classifier, "model_"):
        return classifier.model_._about.link is not None
    return classifier.cost != "hinge"


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    classes_: NDArray[Any]
    cost: str
    class_weight: Any

    def decision_function(self, X: Any) -> Floats:
        """Scores of `X` that point to `classes_[1]`, whatever `positive` is."""
        scores: Floats = self.predict_score(X).to_numpy(writable=True)
        return scores if self._points_to_second_class() else -scores

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of the rows of `X`, with a column for each of `classes_`."""
        positive = self._fitted_model().predict_probability(X, n_jobs=self.n_jobs).to_numpy()
        columns = [1 - positive, positive]
        return np.column_stack(columns if self._points_to_second_class() else columns[::-1])

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self.predict_proba(X))
        return logs

    def predict(self, X: Any) -> NDArray[Any]:
        """`classes_[1]` where `decision_function(X)` is above zero, and otherwise `classes_[0]`."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of `y` that `predict(X)` gets right, by any `sample_weight`."""
        X, y, weight = self._with_vectors(X, y, sample_weight)
        if isinstance(y, pl.Series) and y.dtype.is_decimal():
            y = y.cast(pl.Float64)
        return float(super().score(X, y, weight))

    def _points_to_second_class(self) -> bool:
        labels = self.model_._about.labels
        return labels is not None and bool(labels[1] == self.classes_[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Ranker(Estimator):
    position_bias_: pl.DataFrame
    position_bias_intervals_: pl.DataFrame

    def _adopt(self, model: Model, *, named: bool, **attributes: Any) -> None:
        if "qid" in model.features:
            warn(
                "the column 'qid' is used as a feature; to rank within queries, pass "
                + argument("qid", "qid")
            )
        if (bias := model._about.bias_table()) is not None:
            attributes["position_bias_"] = bias.select("position", "bias")
            attributes["position_bias_intervals_"] = bias
        super()._adopt(model, named=named, **attributes)

    def predict(self, X: Any) -> Floats:
        """`predict_score(X)` as a NumPy array."""
        return self.predict_score(X).to_numpy(writable=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None, qid: Any = None) -> float:
        """NDCG@10 within queries; after a fit with none, the share of pairs put in order.

        `X`, `y` and `sample_weight` are as in `fit`, and `qid` defaults to the column that it
        named. For the NDCG, negative grades are first shifted so that the lowest is zero. After
        a fit on clicks, they are weighed as in that fit if `X` has its columns, such as `position`.
        """
        if qid is None and (record := self._fitted_model()._about.training) and record.has_queries:
            # scikit-learn's searches pass `qid` to `fit` alone.
            qid = record.qid if record.qid in getattr(X, "columns", ()) else None
            if qid is None:
                raise InputError(
                    "this ranker was fitted within queries, so its score needs qid. In a search or "
                    "in cross-validation, keep the ids in a column of X, and pass its name as qid"
                )
        X, y, weight, qid = self._with_vectors(X, y, sample_weight, qid)
        scores = self.predict_score(X)
        if qid is not None:
            grades = vectors.real_values(y, "the labels")
            given = {"weight": weight, "label_gain": self.model_._about.label_gain}
            if hasattr(self, "_clicks_"):
                given |= self._clicks_.metric_arguments(frames.as_frame(X), self.model_.features)
            return float(metrics.ndcg(grades - grades.min(initial=0), scores, qid, **given))
        return (1 + float(metrics.somers_d(y, scores, weight=weight))) / 2
