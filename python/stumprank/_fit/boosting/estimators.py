"""Stagewise boosting, for classes and for ranking."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._base.progress import progress
from stumprank._data import frames, vectors
from stumprank._data.binning import MAX_BINS, Binning, is_constrained
from stumprank._data.feature import Feature
from stumprank._data.holdout import read_validation
from stumprank._data.intake.decide import InMemory
from stumprank._data.intake.plan import Intake
from stumprank._data.streaming import Survey
from stumprank._data.training import Classes, Training, read_training
from stumprank._data.vectors import MIN_PROPENSITY, Floats
from stumprank._fit.base import Classifier, Estimator, Ranker
from stumprank._fit.boosting.folds import Folds, has_pair
from stumprank._fit.boosting.rows import monotone_signs, read_rows
from stumprank._fit.boosting.rules import Course, read_rules
from stumprank._fit.boosting.settings import BoostingSettings, read_settings
from stumprank._fit.boosting.sizes import fit_best_size
from stumprank._fit.class_weights import ClassWeights
from stumprank._fit.clicks.log import ClickLog
from stumprank._fit.clicks.weighting import read_pair_weight
from stumprank._fit.history import with_history
from stumprank._model.model import Model
from stumprank._spec.link import link_of_cost
from stumprank._spec.model import About

_ROUNDS_WITHOUT_VALIDATION = 100
_SHARED_DOC = """\
        base: "stump", "tree", "hyperplane", "box" or "ball". By default, trees for Newton steps and
            stumps for the classical algorithms.
        cost: "logit", "exp", "psi" or "hinge". AdaBoost and RankBoost always use "exp".
        n_rounds: The number of rounds (by default 100), or their limit with early stopping (3,000).
        learning_rate: The share of each step that is taken. By default 1 for the classical
            algorithms; for Newton steps, 0.05 on trees and 0.2 on the other classes.
        early_stopping: Whether held-out rows choose the number of rounds. By default they do for
            Newton steps, unless `n_rounds` is given, and in any fit that is given `validation`.
        max_leaves: The most leaves in a tree, up to 255. A ranker that stops early takes 4 or 2 if
            those do better on held-out queries.
        min_leaf_rows: The fewest rows in a leaf. By default 1 for the classical algorithms. For
            Newton steps it is 20, or a twentieth of the rows if that is fewer; and more if rows
            repeat.
        leaf_ridge: Added to each leaf's curvature in a Newton step.
        row_share: The share of the rows that each tree sees. By default 0.8 for Newton steps, and 1
            otherwise.
        column_share: The share of the columns that each split chooses among. By default 0.5 for
            Newton steps (a ranker's splits see at most 2.5·√d of d columns), and 1 otherwise.
        monotone: `{column: "increasing" / "decreasing" / "auto"}`, or "auto" for all numeric
            columns. It is for stumps and trees. "auto" follows the column's rank correlation with
            the label.
        special: Codes that belong to no interval: `{column: [codes]}`, or one list for all.
        categorical: Numeric columns to treat as categories.
        edges: `{column: [edges]}`: fixed intervals.
        groups: `{column: [[labels], ...]}`: fixed groups of categories.
        keep: Columns that are features whatever they look like. Ids, dates and copies of the label
            are otherwise left out, and listed in `model_.dropped`.
        min_label_rows: A label that fewer independent rows carry is not stored, and is unseen.
        max_bins: Candidate bins for each feature; None searches every threshold.
        n_jobs: Threads; by default every core. The model does not depend on it.
        random_state: Seeds the folds, the subsampling and the approximate searches.
        verbose: Whether to show progress. By default, long fits do in a terminal or notebook.

    Attributes:
        model_: The fitted `Model`.
        history_: A row for each `round`: the weighted `error` of the rule's sign, the `weight` of
            the step with the rule scaled into [−1, 1], the `l1_norm` so far, the training `risk`
            after it, and any `validation_loss`."""


class _Boosting(Estimator):
    min_leaf_rows: int | None
    monotone: Any
    verbose: bool | None
    _course_: Course

    def staged_predict_score(self, X: Any) -> Iterator[pl.Series]:
        """The scores of `X` after each round in turn. The last are `predict_score`, to rounding."""
        model = self._fitted_model()
        frame = frames.as_frame(X, model._about.inputs, model._about.estimator)
        columns = frames.feature_columns(frame, model._features)
        stages = self._course_.stages(columns, checks.threads(self.n_jobs))
        name = model._about.offset
        start = 0.0 if name is None else vectors.offset_values(frames.column(frame, name))
        return (pl.Series("score", scores + start) for scores in stages)

    def _boost(
        self,
        parts: Sequence[Training],
        values: Sequence[Floats],
        settings: BoostingSettings,
        about: About,
        glance: Training,
        **others: Any,
    ) -> None:
        """`parts` are the training rows and then any held-out rows, and `values` their labels.

        `glance` is a few training rows, with the weights that the user gave.
        """
        training, threads, folds = parts[0], checks.threads(self.n_jobs), None
        binning = Binning.of(self, training)
        if settings.base in ("stump", "tree"):
            features = binning.features(training, threads)
        else:
            features = replace(binning, max_bins=MAX_BINS).features(training, threads)
        if settings.validates:
            folds = Folds.of(training, values[0], features, settings.seed, threads)
            is_given = self.min_leaf_rows is not None
            settings = settings.for_copies(folds.copies, training.rows, keeps_leaf_rows=is_given)
        if settings.base not in ("stump", "tree"):
            features = [f if f.name in binning.fixed else _one_interval(f) for f in features]
        columns, targets = read_rows(parts, values, folds)
        if settings.validates and targets.folds is None:
            settings = _without_validation(settings)
        signs = monotone_signs(self.monotone, features, training, values[0], settings)
        with progress(
            self.verbose, "rounds", None if settings.validates else settings.n_rounds
        ) as report:
            fit = partial(_core.boosting.fit, features, columns, signs, targets)
            found = fit_best_size(lambda own: fit(own, threads, report), settings)

        unit = 1.0 if training.weights is None else training.weights.mean()
        tally = np.array([1, unit, unit] if about.labels else [1, unit])
        rules = read_rules(found["rules"], features, binning.fixed, tally)
        course = Course(rules, found["intercept"], found["terms"])
        attributes = {"history_": _history(found), "_course_": course, **others}
        if settings.algorithm == "marginboost_l1":
            # An approximate search may miss the best rule, and then the gap bounds nothing.
            gap = found["gap"] if settings.base == "stump" else None
            attributes |= {"radius_": found["radius"], "duality_gap_": gap}
        model = with_history(Model(*course.body(), about), glance, threads)
        self._adopt(model, named=training.named, **attributes)

    def _read(
        self,
        rows: Training,
        y: Any,
        weight: Any,
        qid: Any,
        others: Mapping[str, Any],
        validation: Any,
    ) -> tuple[Intake, Training, list[Training]]:
        """Also a glance at the training rows; those rows, and then any held-out rows."""
        intake, survey = self._take_in(InMemory(rows), y, sample_weight=weight, qid=qid, **others)
        parts = [survey.sample]
        if validation is not None:
            parts.append(read_validation(validation, survey.sample, y, weight, qid, others))
        return intake, survey.glance, parts


def _one_interval(feature: Feature) -> Feature:
    """That is enough for the base classes that read the values themselves."""
    return replace(feature, edges=()) if feature.edges else feature


def _without_validation(settings: BoostingSettings) -> BoostingSettings:
    if settings.early_stopping:
        settings = replace(settings, n_rounds=min(settings.n_rounds, _ROUNDS_WITHOUT_VALIDATION))
    if settings.algorithm == "marginboost_l1" and settings.radius is None:
        settings = replace(settings, radius=1.0)
    radius = "" if settings.radius is None else f" at radius {settings.radius:g}"
    warn(
        f"too few rows differ in label to hold any out; fitting {settings.n_rounds} rounds{radius}"
    )
    return replace(settings, early_stopping=False)


def _history(found: dict[str, Any]) -> pl.DataFrame:
    schema = dict.fromkeys(("error", "weight", "l1_norm", "risk"), pl.Float64)
    history = pl.DataFrame(found["history"], schema=schema, orient="row")
    if found["validation"]:
        history = history.with_columns(validation_loss=pl.Series(found["validation"]))
    return history.with_row_index("round", offset=1).cast({"round": pl.Int64})


class BoostingClassifier(_Boosting, Classifier):
    __doc__ = f"""Boosting for two classes. By default, LogitBoost on trees, stopped early.

    Args:
        algorithm: "logitboost" (Newton steps), or one of the classical "adaboost", "marginboost"
            and "marginboost_l1", whose rules are ±1.
        radius: The L1 radius of "marginboost_l1", or "auto" to choose it by validation.
        class_weight: `{{label: factor}}` or `"balanced"`; it multiplies the weights of the rows.
        positive: The label that scores and `monotone` point to; by default `classes_[1]`.
{_SHARED_DOC}
        radius_: For "marginboost_l1", the radius used.
        duality_gap_: For it on stumps, how far at most the risk is above its minimum.

    Notes:
        LogitBoost starts from the best constant, the classical algorithms from zero, and all from
        any `offset`. A fit ends when no rule helps; a ±1 rule with no error gets a weight of 20 and
        ends it too. A Newton step moves no score by more than 2, and on "psi" and "hinge", which
        lack curvature in places, its length is searched. The hinge's corner is rounded within 0.1,
        since single steps would stick at it, so its risk is at most 0.025 too high.

        MarginBoost.L1 moves weight from the worst rule in use, which is much faster than the
        thesis's shrinking of all. With `radius="auto"` the radius doubles from ½ while the held-out
        risk falls.

        A tree grows its best leaf first. Its split, or a Newton stump, sends any set of categories
        to one side; among over eight labels it must first beat what chance would gain. Missing
        values and each special code learn their own side, and a value that the node never saw
        follows most of its rows. A ±1 stump tests one threshold or category, and a threshold gives
        missing values and codes its mean.

        Hyperplanes, boxes (of up to eight faces) and balls see each numeric column standardised and
        held within its training range, with missing values and codes at the mean. Up to 32
        categories or codes of a column each add an indicator. A region is searched from several
        starts on about 4,096 rows, drawn by their gradient, and gets its values from all rows.

        Early stopping waits 50 rounds for a gain. Where copies or groups agree, `leaf_ridge` and
        the default `min_leaf_rows` are multiplied by the design effect.

    Examples:
        >>> import stumprank as sr
        >>> train, test = sr.datasets.make_loans(2000), sr.datasets.make_loans(2000, seed=1)
        >>> trees = sr.BoostingClassifier(n_rounds=30).fit(train, "label")
        >>> sr.metrics.auc(test["label"], trees.predict_score(test)) > 0.65
        True
    """

    def __init__(
        self,
        *,
        algorithm: str = "logitboost",
        base: str | None = None,
        cost: str = "logit",
        n_rounds: int | None = None,
        learning_rate: float | None = None,
        early_stopping: bool | None = None,
        radius: float | str = "auto",
        max_leaves: int = 31,
        min_leaf_rows: int | None = None,
        leaf_ridge: float = 10.0,
        row_share: float | None = None,
        column_share: float | None = None,
        positive: Any = None,
        class_weight: Any = None,
        monotone: Any = None,
        special: Any = None,
        categorical: Any = None,
        edges: Any = None,
        groups: Any = None,
        keep: Any = None,
        min_label_rows: int = 5,
        max_bins: int | None = MAX_BINS,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.__dict__.update(_given(locals()))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_group: Any = None,
        validation: Any = None,
        offset: str | None = None,
        counts: Any = None,
    ) -> Self:
        """`y` and `sample_weight` are vectors, or name columns of `X` that are then no features.

        `validation_group`, `validation`, `offset` and `counts` are as in `AdditiveClassifier.fit`.
        """
        others = {"validation_group": validation_group, "offset": offset, "counts": counts}
        rows = read_training(X, y, sample_weight, None, others)
        intake, glance, parts = self._read(rows, y, sample_weight, None, others, validation)
        training, *held_out = parts
        algorithms = ("logitboost", "adaboost", "marginboost", "marginboost_l1")
        settings = read_settings(self, algorithms, training, has_held_out=bool(held_out))
        classes = Classes.of(training.labels, self.positive, required=is_constrained(self.monotone))
        for rows in held_out:
            classes.require_in_validation(rows.labels)
        parts = list(map(ClassWeights.of(self, classes, Survey.of(training)).applied, parts))
        name, link = type(self).__name__, link_of_cost(settings.cost)
        about = About(name, training.inputs, settings.cost, classes.oriented, link, offset=offset)
        self._boost(
            parts,
            [classes.signs(part.labels) for part in parts],
            settings,
            replace(about, **intake.described()),
            glance,
        )
        return self


class BoostingRanker(_Boosting, Ranker):
    __doc__ = f"""Stagewise boosting on the pair risk. By default, LambdaMART, stopped early.

    Args:
        algorithm: "newton", or the classical "rankboost", whose rules are ±1.
        pair_weight: "uniform", or "ndcg" to weight a pair by the change in NDCG if its rows
            swapped. "auto" is "ndcg" for Newton steps with `qid` and no negative grade, unless on
            clicks.
        label_gain: What the grades 0, 1, 2 and so on are worth, as in `AdditiveRanker`.
{_SHARED_DOC}
        position_bias_: After a fit with `position`, as in `AdditiveRanker`.
        position_bias_intervals_: Likewise.

    Notes:
        As in LightGBM, a pair's NDCG weight falls with the distance between its scores. Early
        stopping then follows 1 − NDCG@10, which moves in jumps, so it is judged by its mean over
        the later half of the rounds, and given 100 rounds to improve.

        Large trees learn a few queries by heart. So if they stop within 250 rounds, on at most
        200,000 rows, the fit tries 4 leaves and then 2.

    Examples:
        >>> import stumprank as sr
        >>> judged = sr.datasets.make_search(500).drop("docid")
        >>> ranker = sr.BoostingRanker(n_rounds=20).fit(judged, "label", qid="qid")
        >>> ranker.score(judged, "label", qid="qid") > 0.7
        True
    """

    def __init__(
        self,
        *,
        algorithm: str = "newton",
        base: str | None = None,
        cost: str = "logit",
        pair_weight: str = "auto",
        label_gain: Sequence[float] | None = None,
        n_rounds: int | None = None,
        learning_rate: float | None = None,
        early_stopping: bool | None = None,
        max_leaves: int = 31,
        min_leaf_rows: int | None = None,
        leaf_ridge: float = 10.0,
        row_share: float | None = None,
        column_share: float | None = None,
        monotone: Any = None,
        special: Any = None,
        categorical: Any = None,
        edges: Any = None,
        groups: Any = None,
        keep: Any = None,
        min_label_rows: int = 5,
        max_bins: int | None = MAX_BINS,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.__dict__.update(_given(locals()))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        qid: Any = None,
        *,
        validation_group: Any = None,
        validation: Any = None,
        offset: str | None = None,
        counts: Any = None,
        position: Any = None,
        document: Any = None,
        impressions: Any = None,
        propensity: Any = None,
        min_propensity: float = MIN_PROPENSITY,
    ) -> Self:
        """`y` holds grades, higher being better. Pairs form within each `qid`, or among all rows.

        `y`, `sample_weight` and `qid` are vectors, or name columns of `X` that are then no
        features. `validation_group`, `validation`, `offset`, `counts`, `position`, `document`,
        `impressions`, `propensity` and `min_propensity` are as in `AdditiveRanker.fit`.
        """
        others = {"validation_group": validation_group, "offset": offset, "counts": counts}
        others |= {"position": position, "propensity": propensity}
        others |= {"document": document, "impressions": impressions}
        rows = read_training(X, y, sample_weight, qid, others)
        intake, glance, parts = self._read(rows, y, sample_weight, qid, others, validation)
        has_ndcg = qid is not None and all(part.grades().min() >= 0 for part in parts)
        weight = read_pair_weight(self, parts[0], has_ndcg=has_ndcg)
        by_ndcg = weight == "ndcg" or (weight == "auto" and self.algorithm == "newton")
        clicks = ClickLog.of(Survey.of(parts[0]), min_propensity, self.label_gain, by_ndcg=by_ndcg)
        if clicks.sampled_share:
            clicks = clicks.with_bias(clicks.shown(intake, [rows]))
        parts = list(map(clicks.prepared, parts))
        training, grades = parts[0], [part.grades() for part in parts]
        for part, values, which in zip(parts, grades, ("", "validation "), strict=False):
            if not has_pair(values, part.offsets):
                raise InputError(
                    f"the {which}labels are all equal{'' if qid is None else ' within each query'}"
                    ", as for one class or one sample, so there is no pair to put in order"
                )
        algorithms = ("newton", "rankboost")
        settings = read_settings(
            self, algorithms, training, has_held_out=len(parts) > 1, by_ndcg=by_ndcg
        )
        about = About(type(self).__name__, training.inputs, settings.cost, offset=offset)
        about = replace(about, **intake.described(), **clicks.described())
        self._boost(parts, grades, settings, about, glance, **clicks.attributes())
        return self


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, which scikit-learn wants stored as they came."""
    return {name: value for name, value in arguments.items() if name != "self"}
