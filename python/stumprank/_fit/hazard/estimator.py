"""Competing hazards in discrete time, each an additive model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from stumprank._base import checks
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._base.messages import within
from stumprank._data.intake.decide import Source
from stumprank._data.intake.plan import Intake
from stumprank._data.naming import column_list
from stumprank._data.streaming import Survey
from stumprank._data.vectors import Label
from stumprank._fit.additive.arguments import is_auto
from stumprank._fit.additive.classifier import AdditiveClassifier
from stumprank._fit.additive.sources import RowArguments
from stumprank._fit.hazard.book import Book
from stumprank._fit.hazard.life_table import life_table
from stumprank._fit.hazard.periods import CausePeriods
from stumprank._model.hazard.model import HazardModel
from stumprank._model.model import Model
from stumprank._spec.hazard import Hazards

# The arguments that shape a table, and so ask for more than a life table.
_SHAPING = (
    *("linear", "monotone", "edges", "special", "categorical", "groups"),
    *("max_levels", "min_bin_share", "min_bin_bads", "max_lines"),
)


class AdditiveHazard(BaseEstimator):  # type: ignore[misc]
    """Each way in which a loan can end, such as default or payoff, period by period.

    Every cause gets an additive `Model` of its chance in one period, with a table for the loan's
    age. With no other feature, that table is the plain life table. These are as in
    `AdditiveClassifier`: `radius`, `smoothing`, `interactions`, `special`, `categorical`, `edges`,
    `groups`, `min_label_rows`, `max_bins`, `max_levels`, `min_bin_share`, `min_bin_bads`,
    `max_features`, `max_lines`, `memory_limit`, `n_jobs`, `random_state` and `verbose`.

    Args:
        censored: The outcome that means "still open", or None if a null does. Every other value
            is a cause.
        linear: Columns that get one slope, which goes on beyond the training range. Name those
            that scenarios will stress.
        monotone: As for a classifier, for all causes; or `{cause: {column: direction}}`, since
            what hastens default often delays payoff. One word for all columns leaves the age free.
        keep: Columns that are features whatever they look like. Beside ids and dates, those that
            count calendar periods or tell of the loan's end are left out.

    Attributes:
        models_: A `Model` for each cause.
        model_: All of them as one `HazardModel`, which is what a saved file holds.

    Examples:
        >>> import stumprank as sr
        >>> panel = sr.datasets.make_loan_panel(1000).drop("month")
        >>> hazard = sr.AdditiveHazard(censored="open")
        >>> hazard = hazard.fit(panel, "status", period="age", validation_group="loan")
        >>> hazard.predict_curve(panel.head(5), 24).columns
        ['row', 'step', 'survival', 'default', 'payoff']
    """

    model_: HazardModel
    models_: dict[Label, Model]

    def __init__(
        self,
        *,
        censored: Any = 0,
        radius: float | str = "auto",
        smoothing: float | str = "auto",
        interactions: Any = None,
        linear: Any = None,
        monotone: Any = None,
        special: Any = None,
        categorical: Any = None,
        edges: Any = None,
        groups: Any = None,
        keep: Any = None,
        min_label_rows: int = 5,
        max_bins: int = 255,
        max_levels: Any = None,
        min_bin_share: float | None = None,
        min_bin_bads: int | None = None,
        max_features: int | None = None,
        max_lines: int | None = None,
        memory_limit: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.censored = censored
        self.radius = radius
        self.smoothing = smoothing
        self.interactions = interactions
        self.linear = linear
        self.monotone = monotone
        self.special = special
        self.categorical = categorical
        self.edges = edges
        self.groups = groups
        self.keep = keep
        self.min_label_rows = min_label_rows
        self.max_bins = max_bins
        self.max_levels = max_levels
        self.min_bin_share = min_bin_share
        self.min_bin_bads = min_bin_bads
        self.max_features = max_features
        self.max_lines = max_lines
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
        period: Any = None,
        duration: Any = None,
        entry: Any = None,
        validation_group: Any = None,
        counts: Any = None,
        censored: Any = ...,
    ) -> Self:
        """Fit on a panel, with `period`, or on a row for each loan, with `duration`.

        Each argument but `X` and `censored` is a column's name or a vector. A LazyFrame is
        streamed, and a loan's periods are never all held as a frame.

        Args:
            X: A Polars, pandas or PyArrow table, or an array.
            y: How the period or the loan ended.
            sample_weight: Each row's weight.
            period: The loan's age in this row, in whole periods.
            duration: The loan's age when it ended, or when it was last seen.
            entry: Its age when it came under observation, 0 by default. It is at risk from the
                next period, up to and including its duration.
            validation_group: In a panel, the loan's id; otherwise loans that belong together. By
                default the fit looks for them, and False says that there are none.
            counts: The independent cases that each row stands for.
            censored: In place of the estimator's own.
        """
        threads, arguments = checks.threads(self.n_jobs), self.get_params(deep=False)
        still_open = arguments.pop("censored")
        by_cause = _by_cause(self.monotone)
        named = (
            self.monotone
            if by_cause is None
            else {k: v for c in by_cause.values() for k, v in c.items()}
        )
        book = Book.of(
            X,
            RowArguments(
                y, sample_weight, None, {"validation_group": validation_group, "counts": counts}
            ),
            {"period": period, "duration": duration, "entry": entry},
            still_open if censored is ... else censored,
            arguments | {"monotone": named},
            threads,
        )
        endings, specs = book.endings, []
        if stray := {*map(str, by_cause or ())} - {*endings.names}:
            raise InputError(f"monotone names {stray.pop()!r}, but the causes are {endings.causes}")
        for code, cause in enumerate(endings.causes, 1):
            own = {str(k): v for k, v in (by_cause or {}).items()}.get(str(cause))
            shaped = arguments if by_cause is None else arguments | {"monotone": own}
            spec = _fitted(CausePeriods(book, code), shaped, threads)._spec
            specs.append(replace(spec, about=replace(spec.about, estimator="AdditiveHazard")))

        model = HazardModel(Hazards(endings, book.ageing, tuple(specs)))
        inputs = specs[0].about.inputs
        fitted = {"model_": model, "models_": model.models_, "n_features_in_": len(inputs)}
        if book.survey.sample.named:
            fitted["feature_names_in_"] = np.array(inputs, dtype=object)
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        return self

    def predict_curve(
        self, X: Any, horizon: int, *, scenario: Any = None, age: Any = None, keep: Any = None
    ) -> Any:
        """`survival` and each cause's cumulative chance.

        `X`, `horizon` and `scenario` are as in `HazardModel.predict_curve`.
        """
        return self._fitted_model().predict_curve(
            X, horizon, scenario=scenario, age=age, keep=keep, n_jobs=self.n_jobs
        )

    def predict_probability(self, X: Any) -> pl.DataFrame:
        """A column for each cause: its chance in the period of each row of `X`."""
        return self._fitted_model().predict_probability(X, n_jobs=self.n_jobs)

    def save(self, path: PathLike) -> None:
        """Save every cause's model in one file at `path`; `stumprank.load` opens it."""
        self._fitted_model().save(path)

    def _fitted_model(self) -> HazardModel:
        check_is_fitted(self, "model_")
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


class _Cause(AdditiveClassifier):
    def _take_in(self, source: Source, label: Any, **roles: Any) -> tuple[Intake, Survey]:
        periods = cast(CausePeriods, source)
        return periods.intake, periods.survey()


def _by_cause(monotone: Any) -> Mapping[Any, Mapping[Any, Any]] | None:
    is_nested = isinstance(monotone, Mapping) and all(
        isinstance(e, Mapping) for e in monotone.values()
    )
    return monotone if is_nested and monotone else None


def _fitted(periods: CausePeriods, arguments: dict[str, Any], threads: int | None) -> Model:
    book = periods.book
    sample, age = book.final.narrowed(book.survey.sample), book.times.age
    is_shaped = not is_auto(arguments["radius"]) or any(
        arguments.get(k) is not None for k in _SHAPING
    )
    if not (is_shaped or any(each.name != age and each.n_unique() > 1 for each in sample.columns)):
        return life_table(periods, threads)
    own: dict[str, Any] = {"keep": [*column_list("keep", arguments["keep"], sample), age]}
    if isinstance(every := arguments["monotone"], str):
        # Risk first rises with age and then falls.
        free = {age, *sample.codes, *column_list("categorical", arguments["categorical"], sample)}
        free |= {*column_list("groups", list(arguments["groups"] or ()), sample)}
        ordered = (n for n, kind in zip(sample.names, sample.types, strict=True) if kind != "text")
        way = checks.choice("monotone", every, ("auto", "where_supported"))
        own["monotone"] = {name: way for name in ordered if name not in free}
    with within(f"the model of {book.endings.causes[periods.code - 1]!r}"):
        return _Cause(**arguments | own)._fit_source(periods, RowArguments(None)).model_
