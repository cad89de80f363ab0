"""The ranking SVM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import warn
from stumprank._base.progress import progress
from stumprank._data.binning import Binning
from stumprank._data.feature import Feature
from stumprank._data.intake.decide import InMemory
from stumprank._data.training import Training, read_training
from stumprank._fit.base import Ranker
from stumprank._fit.history import with_history
from stumprank._model.model import Model
from stumprank._spec.bodies.dense import Coding, Gaussian, Landmark, Linear, LinearTerm
from stumprank._spec.model import About

# Standardised coordinates have a squared norm near their number, and kernel features near 1.
_DEFAULT_C = {"linear": 30.0, "rbf": 500.0}
_MAX_COMPONENTS = 4096


class SVMRanker(Ranker):
    """Minimises ‖f‖²/(2C) plus the mean hinge loss over all pairs of rows with different labels.

    Ordered columns are standardised. Categories, and missing values that training saw, become
    indicators. The pairs are never formed, so a fit is near-linear in the rows.

    Args:
        kernel: `"linear"`, or `"rbf"` for exp(−gamma · ‖a − b‖²).
        C: Larger values fit the training pairs more closely. `None` is 30 for the linear kernel
            and 500 for RBF. It multiplies a mean, so it need not shrink as the data grows.
        gamma: For RBF. `"scale"` is one over the summed variance of the coordinates.
        n_components: For RBF, the most training rows that the function is expanded on.
        categorical: Numeric columns to treat as categories.
        keep: Columns that are features whatever they look like. Ids, dates and copies of the label
            are otherwise left out, and listed in `model_.dropped`.
        min_label_rows: A label that fewer independent rows carry is not stored, and is unseen.
        n_jobs: Threads; the default is every core. The model does not depend on it.
        random_state: Seeds the choice of those training rows.
        verbose: Whether to show progress. By default a long fit does, in a terminal or notebook.

    Attributes:
        model_: The fitted `Model`.
        risk_: The mean hinge loss over the training pairs.
        duality_gap_: How far, at most, the objective is above its minimum.
        history_: A row for each `iteration`, with the `width` of the hinge's rounded corner, the
            `objective` and the `duality_gap`.

    Notes:
        A missing number is the column's mean, and an infinity its least or greatest finite training
        value. In a linear model, a category or null first met in scoring gets the feature's mean
        contribution; in an RBF model such a category differs from every landmark's.

        The landmarks are drawn by randomly pivoted Cholesky, 4,096 at most. With no more rows than
        `n_components` the result is the exact kernel machine. A fit holds 8 × `n_components` bytes
        for each row.

        The solver stops at a duality gap of 10⁻⁵ of the objective, or warns after 5,000 steps.

    Examples:
        >>> import stumprank as sr
        >>> judged = sr.datasets.make_search(500).drop("docid")
        >>> ranker = sr.SVMRanker().fit(judged, "label", qid="qid")
        >>> sr.metrics.ndcg(judged["label"], ranker.predict_score(judged), judged["qid"]) > 0.7
        True
    """

    risk_: float
    duality_gap_: float

    def __init__(
        self,
        *,
        kernel: str = "linear",
        C: float | None = None,
        gamma: float | str = "scale",
        n_components: int = 256,
        categorical: Sequence[str] | None = None,
        keep: Any = None,
        min_label_rows: int = 5,
        n_jobs: int | None = None,
        random_state: int | None = 0,
        verbose: bool | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.n_components = n_components
        self.categorical = categorical
        self.keep = keep
        self.min_label_rows = min_label_rows
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        qid: Any = None,
        *,
        validation_group: Any = None,
        counts: Any = None,
    ) -> Self:
        """Learn to score rows with higher labels higher.

        Args:
            X: A table of features.
            y: Any real labels, as a vector or a column's name.
            sample_weight: Likewise. A pair counts by the product of its rows' weights.
            qid: Likewise. Pairs then form within a query, and each query counts by its mean.
            validation_group: Likewise, or False. Rows that share it count once for a label.
            counts: Likewise. The cases that each row stands for.
        """
        kernel = checks.choice("kernel", self.kernel, _DEFAULT_C)
        c = _DEFAULT_C[kernel] if self.C is None else checks.number("C", self.C, 1e-12, 1e12)
        rbf, threads = self._rbf(), checks.threads(self.n_jobs)
        others = {"validation_group": validation_group, "counts": counts}
        rows = InMemory(read_training(X, y, sample_weight, qid, others))
        intake, survey = self._take_in(rows, y, sample_weight=sample_weight, qid=qid, **others)
        training = survey.sample
        features = self._features(training, threads)
        offsets = None if training.offsets is None else training.offsets.tolist()
        labels = training.grades(), training.weights, offsets
        with progress(self.verbose, "iterations") as report:
            fit = _core.dense.fit_svm(features, training.columns, *labels, c, rbf, threads, report)

        history = pl.DataFrame(fit.history, ["width", "objective", "duality_gap"], orient="row")
        gap = fit.history[-1][2]
        if not fit.converged:
            message = f"the solver stopped with a duality gap of {gap:.2g}; a smaller C helps"
            warn(message, ConvergenceWarning)
        about = About("SVMRanker", training.inputs, "hinge", **intake.described())
        self._adopt(
            with_history(Model(features, _body(fit), about), survey.glance, threads),
            named=training.named,
            history_=history.with_row_index("iteration").cast({"iteration": pl.Int64}),
            risk_=fit.risk,
            duality_gap_=gap,
        )
        return self

    def _rbf(self) -> tuple[float | None, int, int] | None:
        gamma = None
        if isinstance(self.gamma, str):
            checks.choice("gamma, if not a number,", self.gamma, ["scale"])
        else:
            gamma = checks.number("gamma", self.gamma, 0)
        components = checks.integer("n_components", self.n_components, 1, _MAX_COMPONENTS)
        seed = checks.seed(self.random_state)
        return (gamma, components, seed) if self.kernel == "rbf" else None

    def _features(self, training: Training, threads: int | None) -> list[Feature]:
        """A level for each category, and a single interval for each ordered column."""
        binning = Binning.of(self, training)
        kinds = zip(training.names, training.types, strict=True)
        ordered = {name for name, kind in kinds if kind != "text"} - set(binning.categorical)
        return replace(binning, edges=dict.fromkeys(ordered, ())).features(training, threads)


def _body(fit: _core.dense.SvmFit) -> Linear | Gaussian:
    codings = tuple(Coding(*coding) for coding in fit.codings)
    if fit.kernel is None:
        return Linear(tuple(_terms(codings, fit.shares, fit.weights)))
    gamma, points = fit.kernel
    landmarks = tuple(
        Landmark(tuple(numbers), tuple(slots), weight)
        for (numbers, slots), weight in zip(points, fit.weights, strict=True)
    )
    return Gaussian(codings, gamma, landmarks)


def _terms(
    codings: Sequence[Coding], shares: Sequence[list[float]], weights: list[float]
) -> Iterator[LinearTerm]:
    """Each feature's term, with a mean of 0: that is what a slot that training never saw scores."""
    numbers = sum(1 for coding in codings if coding.factor)
    number_weights, slot_weights = iter(weights[:numbers]), iter(weights[numbers:])
    for coding, share in zip(codings, shares, strict=True):
        weight = next(number_weights) if coding.factor else 0.0
        variance, scores = weight**2 * share[0], np.zeros(0)
        if coding.indicators:
            scores = np.fromiter(islice(slot_weights, len(share)), float)
            scores = np.where(share, scores - math.fsum(scores * share), 0.0)
            variance += math.fsum(scores**2 * share)
        slope = weight * coding.factor
        yield LinearTerm(
            coding.centre, slope, coding.ends, tuple(scores.tolist()), math.sqrt(variance)
        )
