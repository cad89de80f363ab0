"""The immutable result of any fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from stumprank import _arguments, _core, _frames, _model_file
from stumprank._atomic import PathLike
from stumprank._bodies import BODIES
from stumprank._bodies.additive import Additive
from stumprank._bodies.base import Body
from stumprank._errors import InputError
from stumprank._exports.program import Program
from stumprank._feature import Feature
from stumprank._link import Link
from stumprank._types import to_value
from stumprank._vectors import Floats, Label

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


@dataclass(frozen=True)
class About:
    """What a model's scores mean, and what it was fitted on."""

    # The estimator's class name.
    estimator: str
    # Every feature column of the training data in order, which names the columns of an array.
    inputs: tuple[str, ...]
    cost: str | None = None
    # The negative label, then the positive one. Rankers have none.
    labels: tuple[Label, Label] | None = None
    link: Link | None = None
    top: float | None = None
    top_cut: float | None = None


class Model:
    """A fitted scoring function. Get one from an estimator's `model_` or from `stumprank.load`.

    Wherever a method takes `X`, it is a Polars, pandas or PyArrow table whose columns are matched
    by name, or an array with the training columns in their order. `n_jobs` defaults to every core.
    """

    __slots__ = ("_about", "_body", "_features", "_layout", "_scorer")

    def __init__(self, _features: Sequence[Feature], _body: Body, _about: About, /) -> None:
        self._features, self._body, self._about = tuple(_features), _body, _about
        if not self._features or len(set(self.features)) < len(self._features):
            raise ValueError("a model needs features with distinct names")
        self._scorer = _body.scorer(self._features)
        # The last one-row frame's column names, and the features' places among them.
        self._layout: tuple[list[str], list[int]] | None = None

    @property
    def features(self) -> list[str]:
        """The columns that scoring needs."""
        return [feature.name for feature in self._features]

    @property
    def top_cut(self) -> float | None:
        """For a fit with `top`, the lowest score in that top fraction of the training rows."""
        return self._about.top_cut

    @property
    def edges(self) -> dict[str, list[Any]]:
        """Each ordered feature's exact edges, as the estimators' `edges` argument takes them."""
        return {
            feature.name: [to_value(edge, feature.type) for edge in feature.edges]
            for feature in self._features
            if feature.edges is not None
        }

    @property
    def groups(self) -> dict[str, list[list[Any]]]:
        """Each categorical feature's groups, as the estimators' `groups` argument takes them."""
        return {
            feature.name: [
                [
                    label if isinstance(label, str) else to_value(label, feature.type)
                    for label in level
                ]
                for level in feature.levels
            ]
            for feature in self._features
            if feature.categorical
        }

    def predict_score(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """Float64 scores in row order. Higher means more positive, or more relevant."""
        threads = _arguments.threads(n_jobs)
        if isinstance(X, pl.DataFrame) and (score := self._score_one_row(X)) is not None:
            return pl.Series("score", [score], pl.Float64)
        return self._apply(
            X, lambda columns: pl.Series("score", self._scorer.score(columns, threads))
        )

    def predict_probability(self, X: Any, *, n_jobs: int | None = None) -> pl.Series:
        """The probability of the positive label. Rankers and the hinge cost give none."""
        link = self._link()
        scores: Floats = self.predict_score(X, n_jobs=n_jobs).to_numpy()
        return pl.Series("probability", link.probabilities(scores))

    def contributions(self, X: Any, *, n_jobs: int | None = None) -> pl.DataFrame:
        """A column for each feature, plus `intercept`; each row sums to its score.

        If a feature is itself called `intercept`, the added column gets a leading underscore.
        """
        threads, names, extra = _arguments.threads(n_jobs), self.features, "intercept"
        while extra in names:
            extra = f"_{extra}"

        def explain(columns: list[pl.Series]) -> pl.DataFrame:
            parts, intercept = self._body.contributions(self._features, columns, threads)
            parts.append(np.full(len(columns[0]), intercept))
            return pl.DataFrame(dict(zip([*names, extra], parts, strict=True)))

        return self._apply(X, explain)

    def table(self) -> pl.DataFrame:
        """A row for each bin of an additive model.

        The columns are `feature`, `kind`, `bin`, `lower`, `upper`, `count` (training rows) and
        `score`. Intervals are `[lower, upper)`. For a date, the bounds count days since 1970; for
        other temporal types, microseconds.
        """
        if not isinstance(self._body, Additive):
            raise self._body.refusal("table")
        return self._body.rows(self._features)

    def importances(self) -> pl.DataFrame:
        """`feature` and `importance`, largest first.

        For an additive model it is the mean absolute deviation of the feature's contribution over
        the training rows.
        """
        values = pl.Series(self._body.importances(self._features), dtype=pl.Float64)
        ranked = pl.DataFrame({"feature": self.features, "importance": values})
        return ranked.sort("importance", descending=True, maintain_order=True)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an earlier file at `path` is left whole."""
        _model_file.write(path, "stumprank.model", self._content())

    def to_expr(self) -> pl.Expr:
        """The score as a Polars expression named `score`, for eager, lazy or streaming frames."""
        from stumprank._exports.expression import to_expr

        return to_expr(self._program("to_expr"))

    def to_sql(self, dialect: str = "duckdb") -> str:
        """The score as one SQL expression over the features' columns.

        Args:
            dialect: "duckdb", "sqlite", "postgres", "spark", "bigquery" or "snowflake".
        """
        from stumprank._exports.sql import to_sql

        return to_sql(self._program("to_sql"), dialect)

    def to_onnx(self, path: PathLike) -> None:
        """Write a float64 ONNX graph to `path`.

        It has an input for each of `features`, and gives `score` and any `probability`. A missing
        number is NaN, and missing text is "(missing)".
        """
        from stumprank._exports.onnx_graph import to_onnx

        to_onnx(self._program("to_onnx"), path)

    def to_xgboost_json(self, path: PathLike, format: str = "model") -> None:
        """Write the model as XGBoost trees, which compute in float32.

        The inputs are `features` in order. Text is given as the position of its group in `groups`,
        or -1 if it is unseen.

        Args:
            path: The file to write. XGBoost wants its name to end in .json.
            format: "model" for `xgboost.Booster`; "dump" for search engines' ranking plug-ins.
        """
        from stumprank._exports.xgboost_json import to_xgboost_json

        to_xgboost_json(self._program("to_xgboost_json"), path, format)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def __reduce__(self) -> tuple[Any, ...]:
        return from_content, (self._content(),)

    def __repr__(self) -> str:
        features = len(self._features)
        return f"<Model: {self._body.kind}, {features} features, by {self._about.estimator}>"

    def __str__(self) -> str:
        from stumprank._report.display import of_model

        return of_model(self).text()

    def _repr_html_(self) -> str:
        from stumprank._report.display import of_model

        return of_model(self).html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _program(self, method: str) -> Program:
        return Program.of(self._features, self._body, self._about.link, method)

    def _parts(self) -> tuple[tuple[Feature, ...], Body, About]:
        return self._features, self._body, self._about

    def _content(self) -> dict[str, Any]:
        return {
            **msgspec.to_builtins(self._about),
            "features": msgspec.to_builtins(self._features),
            "kind": self._body.kind,
            "body": msgspec.to_builtins(self._body),
        }

    def _link(self) -> Link:
        if self._about.link is None:
            cause = "a ranker" if self._about.labels is None else f"the {self._about.cost} cost"
            raise InputError(
                f"the scores of {cause} are not probabilities; use predict_score, or fit a "
                "classifier with cost='logit'"
            )
        return self._about.link

    def _apply(self, X: Any, compute: Callable[[list[pl.Series]], Rows]) -> Rows:
        """`compute` on the features' columns; a LazyFrame goes through batch by batch."""
        if isinstance(X, pl.LazyFrame):
            needed = _frames.select(X, self.features)
            batches = [self._apply(batch, compute) for batch in needed.collect_batches()]
            return pl.concat(batches) if batches else self._apply(needed.clear().collect(), compute)
        frame = _frames.as_frame(X, self._about.inputs, self._about.estimator)
        return compute(_frames.feature_columns(frame, self._features))

    def _score_one_row(self, frame: pl.DataFrame) -> float | None:
        """Exporting a column costs more than scoring a value, so one row goes as a tuple."""
        if frame.height != 1 or not isinstance(self._scorer, _core.tables.AdditiveScorer):
            return None
        names, layout = frame.columns, self._layout
        if layout is None or layout[0] != names:
            plain = all(each.type in ("number", "boolean", "text") for each in self._features)
            layout = self._layout = names, _frames.positions(names, self.features) if plain else []
        try:
            return self._scorer.score_row(frame.row(0), layout[1]) if layout[1] else None
        except (ValueError, OverflowError, pl.exceptions.PanicException):
            # Some other column has a date beyond Python's calendar.
            return None


def from_content(content: Any) -> Model:
    """The inverse of `Model._content`."""
    parts = msgspec.convert(content, dict[str, Any])
    kind = msgspec.convert(parts.get("kind"), str)
    if kind not in BODIES:
        raise ValueError(f"this release knows no model of kind {kind!r}; a newer one may")
    about = msgspec.convert(parts, About)
    features = msgspec.convert(parts.get("features"), tuple[Feature, ...])
    return Model(features, msgspec.convert(parts.get("body"), BODIES[kind]), about)


def load(path: PathLike) -> Model:
    """Open a file written by `Model.save`. Loading never runs code from the file."""
    return _model_file.read(path, "stumprank.model", from_content)
