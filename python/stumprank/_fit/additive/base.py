"""The course of an additive fit, which the classifier, the ranker and the regressor share."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl
from sklearn.exceptions import ConvergenceWarning

from stumprank._base import checks
from stumprank._base.collector import uncollected
from stumprank._base.errors import InputError, warn
from stumprank._base.progress import progress
from stumprank._data.binning import Binning, directions
from stumprank._data.holdout import Holdout, read_validation
from stumprank._data.intake.plan import Intake
from stumprank._data.naming import by_column, column_list
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._data.vectors import MIN_PROPENSITY
from stumprank._fit.additive import arguments, slopes
from stumprank._fit.additive.arguments import is_auto, number_or, optional
from stumprank._fit.additive.floor import with_total_kept
from stumprank._fit.additive.near_copies import warn_of_near_copies
from stumprank._fit.additive.plan import Plan, Settings, Treatment
from stumprank._fit.additive.sources import AdditiveSource, RowArguments, Solver, source_of
from stumprank._fit.additive.targets import Signs, Targets
from stumprank._fit.base import Estimator
from stumprank._fit.class_weights import ClassWeights
from stumprank._fit.clicks.log import ClickLog
from stumprank._fit.history import with_history
from stumprank._model.model import Model
from stumprank._spec.model import About

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store

# A column with more labels than this gets a Gaussian prior in place of stumps.
_MANY_LABELS = 64

# A search among hundreds of features gains nothing from fine bins, and pays for each.
_MOST_BINS_IN_ALL = 64_000
_FEWEST_BINS = 32

# The search for lines is cubic in their number.
_MOST_LINES = 1_000

_PATH_SCHEMA = {
    "radius": pl.Float64,
    "smoothing": pl.Float64,
    "steps": pl.Int64,
    "training_risk": pl.Float64,
    "validation_risk": pl.Float64,
}
_HISTORY_SCHEMA = {
    "iteration": pl.UInt32,
    "l1_norm": pl.Float64,
    "steps": pl.Int64,
    "risk": pl.Float64,
    "duality_gap": pl.Float64,
    "sweeps": pl.Int64,
}


class AdditiveEstimator(Estimator):
    interactions: Any
    keep: Any
    linear: Any
    radius: float | str
    smoothing: float | str
    monotone: Any
    max_bins: int
    max_levels: Any
    min_bin_share: float | None
    max_features: int | None
    max_lines: int | None
    memory_limit: int | None
    random_state: Any
    verbose: bool | None

    _is_card: ClassVar = False

    radius_: float
    smoothing_: float
    duality_gap_: float
    path_: pl.DataFrame

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        qid: Any,
        others: Mapping[str, Any],
        validation: Any,
        min_propensity: float = MIN_PROPENSITY,
    ) -> Self:
        given = RowArguments(y, sample_weight, qid, others)
        return self._fit_source(
            source_of(X, given, checks.threads(self.n_jobs)), given, validation, min_propensity
        )

    def _fit_source(
        self,
        source: AdditiveSource,
        given: RowArguments,
        validation: Any = None,
        min_propensity: float = MIN_PROPENSITY,
    ) -> Self:
        """The one course of a fit, from memory, disk or a cluster."""
        memory_limit = optional(checks.integer, "memory_limit", self.memory_limit, 0)
        roles = {"sample_weight": given.weight, "qid": given.qid, **given.others}
        intake, survey = self._take_in(source, given.label, **roles)
        plan, glance = self._plan(intake, survey, min_propensity), survey.glance
        source.remember(survey)
        del survey
        if plan.clicks.sampled_share:
            plan = plan.with_bias(source.shown(plan))
        plan = plan.with_means(source, checks.threads(self.n_jobs))
        judge = self._judge(plan, glance, validation, given)
        with source.binned(plan, memory_limit, self.n_jobs) as solver:
            return self._solve(plan, solver, judge, glance)

    @uncollected()
    def _plan(self, intake: Intake, survey: Survey, min_propensity: float = MIN_PROPENSITY) -> Plan:
        """Check the arguments, and choose the bins."""
        targets, threads = self._targets(survey), checks.threads(self.n_jobs)
        classes = targets.classes if isinstance(targets, Signs) else None
        class_weights = ClassWeights.of(self, classes, survey)
        sample = class_weights.applied(survey.sample)
        smoothing = (
            None if is_auto(self.smoothing) else number_or("smoothing", self.smoothing, '"auto"')
        )
        max_lines = optional(checks.integer, "max_lines", self.max_lines, 2, _MOST_LINES)
        settings = Settings(
            features=(),
            treatments=(),
            loss=targets.loss,
            smoothing=smoothing,
            interactions=arguments.interactions(self.interactions, sample),
            # The regressor has neither of these.
            fit_intercept=checks.flag("fit_intercept", getattr(self, "fit_intercept", True)),
            top=optional(checks.number, "top", getattr(self, "top", None), 0, 1, "(]"),
            min_bin_share=optional(checks.number, "min_bin_share", self.min_bin_share, 0, 1, "[]"),
            min_bin_bads=optional(
                checks.integer, "min_bin_bads", getattr(self, "min_bin_bads", None), 0
            )
            or None,
            max_features=optional(checks.integer, "max_features", self.max_features, 1),
            max_lines=[] if max_lines is None else [max_lines],
            seed=checks.seed(self.random_state),
            **self._objective(survey),
        )
        gains, by_ndcg = getattr(self, "label_gain", None), settings.pair_weight == "ndcg"
        clicks = ClickLog.of(survey, min_propensity, gains, by_ndcg=by_ndcg)
        # A Gaussian prior needs curvature, and lies outside the radius that bounds every score.
        takes_priors = targets.cost != "hinge" and (settings.fit_intercept or classes is None)
        linear = column_list("linear", self.linear, sample)
        needs = {"interactions": settings.interactions, "min_bin_bads": settings.min_bin_bads}
        for name, is_wanted in (needs | {"linear": linear}).items():
            if is_wanted and not takes_priors:
                raise InputError(f"{name} cannot go with cost='hinge' or fit_intercept=False")
        levels = arguments.for_each_column(checks.integer, "max_levels", self.max_levels, sample, 1)
        is_grouped = settings.min_bin_share is not None or settings.min_bin_bads or max_lines
        may_shrink = takes_priors and settings.radius == "auto" and not is_grouped
        every_label = {name for name in sample.names if may_shrink and name not in levels}
        kept = column_list("keep", self.keep, sample)

        max_bins = checks.integer("max_bins", self.max_bins, 2, 255)
        if settings.radius == "auto":
            max_bins = min(max_bins, max(_FEWEST_BINS, _MOST_BINS_IN_ALL // len(sample.columns)))
        shapes = self.monotone if isinstance(self.monotone, Mapping) else None
        ordered = {k for k, way in by_column("monotone", shapes, sample).items() if way is not None}
        binning = replace(
            Binning.of(self, sample), max_bins=max_bins, every_label=every_label, ordered=ordered
        )
        listed = settings.interactions if isinstance(settings.interactions, list) else []
        slopes.require_plain(linear, sample, binning, chain.from_iterable(listed))
        binning = replace(binning, short_edges=self._is_card or max_lines is not None)
        features, treatments = binning.features(sample, threads), []
        for feature, direction in zip(
            features, directions(self.monotone, features, sample, ordered), strict=True
        ):
            fixed = feature.name in binning.fixed
            is_many = feature.categorical and len(feature.levels) > _MANY_LABELS
            is_many &= feature.name in every_label
            treatments.append(
                Treatment(
                    direction,
                    feature.categorical,
                    fixed,
                    "labels" if is_many and not (fixed or direction) else "stumps",
                    levels.get(feature.name),
                    keep=feature.name in kept,
                    min_label_rows=intake.record.min_label_rows,
                )
            )
        for at in map(sample.names.index, dict.fromkeys(linear)):
            features[at] = slopes.finely_cut(features[at], sample.columns[at], threads)
            sign = slopes.sign(features[at].name, treatments[at].monotone)
            treatments[at] = Treatment(
                sign, categorical=False, fixed=True, role="linear", keep=True
            )
        holdout = Holdout.of(survey, features, settings.seed, threads)
        offset = next(iter({*sample.inputs} - {*sample.candidates}), None)
        mean_weight = 1.0 if sample.weights is None else sample.weights.mean()
        about = About(type(self).__name__, sample.inputs, targets.cost, top=settings.top)
        plan = Plan(
            replace(about, offset=offset, **intake.described(), **clicks.described()),
            intake,
            replace(settings, features=features, treatments=treatments),
            targets,
            holdout,
            class_weights,
            clicks,
            2.0 ** round(math.log2(mean_weight)),
            sample.named,
        )
        plan.require_axes(sample, threads)
        return plan

    def _judge(
        self, plan: Plan, sample: Training, validation: Any, given: RowArguments
    ) -> "Store | None":
        """The user's held-out rows, binned."""
        if validation is None:
            return None
        rows = read_validation(
            validation, sample, given.label, given.weight, given.qid, given.others
        )
        if isinstance(plan.targets, Signs):
            plan.targets.classes.require_in_validation(rows.labels)
        return plan.validation_store(rows, checks.threads(self.n_jobs))

    def _solve(self, plan: Plan, solver: Solver, judge: "Store | None", sample: Training) -> Self:
        fit, model = self._run(plan, solver, judge, sample)
        unit = plan.targets.risk_unit
        if fit["gap"] > max(10 * fit["tolerance"], 1e-4 * fit["scale"]):
            warn(
                f"the solver stopped with a duality gap of {fit['gap'] * unit:.2g}, so the risk "
                "may be that far above its minimum; a smaller radius or a smooth cost converges "
                "further",
                ConvergenceWarning,
            )
        plan.warn_of_lost_tables(model)
        if judge is None and "validation_group" not in sample.others and not sample.is_independent:
            warn_of_near_copies(model._spec, fit["relaxation"])
        path = [
            (*at[:3], at[3] * unit, None if at[4] is None else at[4] * unit) for at in fit["path"]
        ]
        history = [
            (step, *at[:2], at[2] * unit, at[3] * unit, at[4])
            for step, at in enumerate(fit["history"])
        ]
        self._adopt(
            model,
            named=plan.named,
            radius_=fit["radius"],
            smoothing_=fit["smoothing"],
            duality_gap_=fit["gap"] * unit,
            path_=pl.DataFrame(path, schema=_PATH_SCHEMA, orient="row"),
            history_=pl.DataFrame(history, schema=_HISTORY_SCHEMA, orient="row"),
            **({} if model.top_cut is None else {"top_cut_": model.top_cut}),
            **self._own_attributes(fit),
            **plan.clicks.attributes(),
        )
        return self

    def _run(
        self, plan: Plan, solver: Solver, judge: "Store | None", sample: Training
    ) -> tuple["Fit", Model]:
        with progress(self.verbose, "passes") as report:
            threads = checks.threads(self.n_jobs)
            fit = solver(judge, plan.settings, threads, report)
        with uncollected():
            model = plan.model(fit, plan.levelling(sample, threads))
            return fit, with_history(with_total_kept(model, sample, threads), sample, threads)

    def _given_radius(self, choices: str) -> float:
        return number_or("radius", self.radius, choices)

    def _targets(self, survey: Survey) -> Targets:
        raise NotImplementedError

    def _objective(self, survey: Survey) -> dict[str, Any]:
        """The settings `radius` and `pair_weight`."""
        raise NotImplementedError

    def _own_attributes(self, fit: "Fit") -> dict[str, Any]:
        return {}
