"""The online classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._base.progress import progress
from stumprank._data import frames, vectors
from stumprank._data.binning import Binning
from stumprank._data.feature import Feature
from stumprank._data.intake.decide import InMemory
from stumprank._data.lazy import batches_of
from stumprank._data.row_order import require_named
from stumprank._data.training import Classes, Training, read_batch, require_rows
from stumprank._data.vectors import Floats
from stumprank._fit.base import Classifier
from stumprank._fit.class_weights import ClassWeights
from stumprank._fit.mirror.stream import CODINGS, Learning, MirrorSettings, in_random_order

# The pool comes from this many rows at the start, however they arrive in the first call.
_POOL_ROWS = 1 << 16
_STUMP_RADII = {"logit": 12.0, "psi": 12.0, "hinge": 8.0, "exp": 4.0}
# Steps grow with the radius, and a shorter stream has no time to average them out.
_LONG_STREAM, _SHORT_POWER = 10_000, 0.3
# The square of exp's slope at the radius must be a number.
_MAX_RADII = {"exp": 300.0}
_HISTORY_SCHEMA = {"rows": pl.Int64, "online_risk": pl.Float64, "excess_risk_bound": pl.Float64}

# X, y, the weights and the counts.
Batch = tuple[Any, Any, Any, Any]


class MirrorAveragingClassifier(Classifier):
    """Learns a weighted vote of a pool of predictors in one pass, in memory that does not grow.

    Rows must come in random order. The result is the same however they are split into batches,
    once the pool is fixed.

    Args:
        radius: The sum of the weights. `None` is 1 for given columns. For stumps it is 12, but 8
            for the hinge cost and 4 for exp, or less if `fit` has under 10,000 rows.
        pool: `"stumps"` on the columns of `X`; or the `"columns"` themselves, as predictions in
            [−1, 1]; or `"probabilities"`, the same for columns in [0, 1]. A null abstains.
        temperature: `"adaptive"` follows the gradients seen; `"theory"` assumes the worst. With
            `"theory"` and a radius of your own, the model is the weighted vote as it stands.
            Otherwise a model of stumps has the intercept that gives the stream's rate.
        cost: `"logit"`, `"exp"`, `"psi"` or `"hinge"`. `"auto"` is `"logit"`, but for a blend of
            probabilities it is the squared error, which alone does not favour confident models.
        positive: The label that scores, and given columns, point to. Default `classes_[1]`.
        class_weight: `{label: factor}`, or `"balanced"` among the rows that fix the pool.
        max_bins: For stumps, the most intervals that a column is cut into.
        edges: For stumps, `{column: [edges]}` in place of those found in the first batch.
        groups: For stumps, `{column: [[labels], ...]}` in place of the first batch's categories.
        special: For stumps, `{column: [codes]}`, or one list for all numeric columns.
        categorical: For stumps, numeric columns to treat as categories.
        keep: Columns that are features whatever they look like. Ids, dates and copies of the label
            are otherwise left out, and listed in `model_.dropped`.
        min_label_rows: A label that fewer independent rows carry, among those that fix the pool, is
            not stored.
        n_jobs: Threads for binning and scoring. Learning is sequential.
        verbose: Whether `fit` shows progress. By default a long one does, in a terminal.

    Attributes:
        model_: The fitted `Model`; for stumps, an additive one.
        weights_: The weight of each member of the pool.
        radius_: The radius used.
        excess_risk_bound_: Bounds the expected risk above that of the best weights of this radius.
            `None` if the rows' weights differ.
        history_: After 1, 2, 4, … `rows`, and now: the `online_risk` and the `excess_risk_bound`.

    Notes:
        The pool of stumps has the constant, each edge (0 for a special or missing value), each
        other bin against the rest, and their negations. A row costs time in proportion to their
        number. Its `sample_weight` multiplies its gradient, and the bound's L by the greatest so
        far.

        The adaptive temperature learns faster, but is noisier on a short stream. So is a large
        radius, and `fit` on n rows under 10,000 multiplies the default by (n/10,000)^0.3.

    Examples:
        >>> import stumprank as sr
        >>> stream = sr.MirrorAveragingClassifier()
        >>> for batch in sr.datasets.make_twonorm(4000).iter_slices(1000):
        ...     stream = stream.partial_fit(batch, "label")
        >>> stream.score(sr.datasets.make_twonorm(1000, seed=1), "label") > 0.9
        True
    """

    weights_: Floats
    radius_: float
    excess_risk_bound_: float | None
    _stream_: Learning

    def __init__(
        self,
        *,
        radius: float | None = None,
        pool: str = "stumps",
        temperature: str = "adaptive",
        cost: str = "auto",
        positive: Any = None,
        class_weight: Any = None,
        max_bins: int = 32,
        edges: Mapping[str, Any] | None = None,
        groups: Mapping[str, Any] | None = None,
        special: Any = None,
        categorical: Sequence[str] | None = None,
        keep: Any = None,
        min_label_rows: int = 5,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.radius = radius
        self.pool = pool
        self.temperature = temperature
        self.cost = cost
        self.positive = positive
        self.class_weight = class_weight
        self.max_bins = max_bins
        self.edges = edges
        self.groups = groups
        self.special = special
        self.categorical = categorical
        self.keep = keep
        self.min_label_rows = min_label_rows
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, counts: Any = None) -> Self:
        """Start afresh and make one pass over the rows, in their order unless that is by label.

        Args:
            X: A table of features. A LazyFrame is streamed.
            y: Two classes, as a vector or a column's name.
            sample_weight: Likewise; it multiplies a row's gradient.
            counts: Likewise; the cases that each row stands for.
        """
        return self._learn(None, (X, y, sample_weight, counts), None, is_all=True)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, counts: Any = None
    ) -> Self:
        """Go on from the rows seen so far. The first call fixes the pool and the arguments.

        Args:
            X: The next rows' features.
            y: Their labels, as a vector or a column's name.
            classes: Both labels; needed only if the first batch lacks one.
            sample_weight: As in `fit`.
            counts: As in `fit`.
        """
        stream = getattr(self, "_stream_", None)
        if classes is not None:
            classes = Classes.of(vectors.as_series(classes, "classes"), self.positive)
        if stream is not None:
            now = classes or Classes.of(pl.Series(stream.classes.both), self.positive)
            if (self._settings(), now) != (stream.settings, stream.classes):
                raise InputError(
                    "the classes or the arguments have changed since the first batch; set them "
                    "back, or call fit to start afresh"
                )
        return self._learn(stream, (X, y, sample_weight, counts), classes, is_all=False)

    @property
    def pool_(self) -> pl.DataFrame:
        """A row for each of `weights_`: `feature`, `kind`, `edge`, `bin` and `sign`."""
        self._fitted_model()
        return self._stream_.members()

    def _learn(
        self, stream: Learning | None, given: Batch, classes: Classes | None, *, is_all: bool
    ) -> Self:
        # A LazyFrame's batch is a stretch of a longer order, which shuffling it would only hide.
        batches, is_whole = _batches(*given), not isinstance(given[0], pl.LazyFrame)
        if stream is None:
            settings, first = self._settings(), _first_rows(batches)
            classes = classes or self._classes(first.labels, *given[:2])
            first = in_random_order(first, classes) if is_whole else first
            stream = self._begin(settings, first, classes, given)
            first = stream.admitted(first)
            if is_all and settings.is_default:
                shrink = min(1.0, first.rows / _LONG_STREAM) ** _SHORT_POWER
                stream = replace(stream, radius=max(1.0, round(settings.radius * shrink, 1)))
            stream = stream.after(first)
        with progress(self.verbose, "batches") as report:
            for done, batch in enumerate(batches, 1):
                rows = stream.read(*batch)
                rows = in_random_order(rows, stream.classes) if is_whole else rows
                stream = stream.after(stream.admitted(rows))
                if report:
                    report(done)
        if stream.order.looks_sorted:
            raise InputError(
                "the rows come sorted by label, which would spoil an online fit; shuffle them, or "
                "give them all at once as a DataFrame"
            )
        weights, history = stream.learner.weights(), stream.learner.history()
        self._adopt(
            stream.model(weights, checks.threads(self.n_jobs)),
            named=stream.named,
            weights_=weights,
            radius_=stream.radius,
            excess_risk_bound_=history[-1][2],
            history_=pl.DataFrame(history, _HISTORY_SCHEMA, orient="row"),
            _stream_=stream,
        )
        return self

    def _settings(self) -> MirrorSettings:
        cost = checks.choice("cost", self.cost, ("auto", *checks.COSTS))
        pool = checks.choice("pool", self.pool, ("stumps", *CODINGS))
        if cost == "auto":
            cost = "squared" if pool == "probabilities" else "logit"
        temperature = checks.choice("temperature", self.temperature, ("adaptive", "theory"))
        radius = _STUMP_RADII[cost] if pool == "stumps" else 1.0
        if self.radius is not None:
            radius = checks.number("radius", self.radius, 0, _MAX_RADII.get(cost, 1e12), "(]")
        return MirrorSettings(
            cost, radius, pool, temperature, self.radius is None and pool == "stumps"
        )

    def _classes(self, labels: pl.Series, X: Any, y: Any) -> Classes:
        """From the first batch's labels or, if those are all alike, from all that were given."""
        if labels.n_unique() == 1 and isinstance(X, pl.LazyFrame):
            if isinstance(y, str):
                y = frames.select(X, [y]).drop_nulls().unique().collect()
            labels = vectors.as_series(y, "the labels")
        if labels.n_unique() == 1:
            raise InputError(
                f"{vectors.describe(labels, 'the labels')} have only one class, {labels[0]!r}, "
                "so far; shuffle the rows, or name both with partial_fit(classes=)"
            )
        return Classes.of(labels, self.positive)

    def _begin(
        self, settings: MirrorSettings, first: Training, classes: Classes, given: Batch
    ) -> Learning:
        head = first.take(np.arange(_POOL_ROWS)) if first.rows > _POOL_ROWS else first
        roles = {"sample_weight": given[2], "counts": given[3]}
        intake, survey = self._take_in(InMemory(head), given[1], **roles)
        head = survey.sample
        factors = ClassWeights.of(self, classes, survey)
        if settings.pool != "stumps":
            features, fixed = self._given_predictors(head, classes), set()
        else:
            checks.integer("max_bins", self.max_bins, 2, 255)
            binning = Binning.of(self, head := factors.applied(head))
            features, fixed = binning.features(head, checks.threads(self.n_jobs)), binning.fixed
        # Rows are learnt one by one, so groups have done their work once labels are counted.
        intake = replace(intake, groups=None, copies=None, storable={})
        return Learning(
            settings,
            settings.radius,
            features,
            classes,
            fixed,
            first.named,
            head.inputs,
            intake,
            factors,
        )

    def _given_predictors(self, first: Training, classes: Classes) -> list[Feature]:
        for name in ("edges", "groups", "special", "categorical"):
            if getattr(self, name) is not None:
                raise InputError(f"{name} is for pool='stumps', not pool={self.pool!r}")
        for name, kind in zip(first.names, first.types, strict=True):
            if kind not in ("number", "boolean"):
                raise InputError(
                    f"column {name!r} is not numeric, so it is no prediction to blend; drop it, or "
                    "use pool='stumps'"
                )
        lowest: list[Any] = [column.min() for column in first.columns]
        if self.pool == "columns" and not any(value and value < 0 for value in lowest):
            warn(
                "no column is ever negative, so with pool='columns' none votes for the negative "
                "class; for predictions in [0, 1] use pool='probabilities'"
            )
        if self.positive is None and not vectors.has_evident_positive(classes.both):
            warn(
                f"the columns are taken to predict {classes.positive!r}; say so with "
                + argument("positive")
            )
        return [Feature(*each, edges=()) for each in zip(first.names, first.types, strict=True)]


def _batches(X: Any, y: Any, sample_weight: Any, counts: Any) -> Iterator[Batch]:
    """A LazyFrame's batches, at least one, each with its part of the vectors; any other X whole."""
    if not isinstance(X, pl.LazyFrame):
        yield X, y, sample_weight, counts
        return
    require_named(X, y, sample_weight, counts)
    roles = {
        role: each if each is None or isinstance(each, str) else vectors.as_series(each, role)
        for role, each in (
            ("the labels", y),
            ("the weights", sample_weight),
            ("the counts", counts),
        )
    }
    done = 0
    for frame in batches_of(X, _POOL_ROWS):
        labels, weights, cases = (
            each.slice(done, frame.height) if isinstance(each, pl.Series) else each
            for each in roles.values()
        )
        yield frame, labels, weights, cases
        done += frame.height
    if done == 0:
        yield X.clear().collect(), y, sample_weight, counts
    for role, each in roles.items():
        if isinstance(each, pl.Series):
            vectors.require_length(each, done, role)


def _first_rows(batches: Iterator[Batch]) -> Training:
    """As many batches as hold the pool's rows, which only rows of positive weight count towards."""
    parts: list[Training] = []
    for batch in batches:
        part = read_batch(*batch[:3], None, {"counts": batch[3]})
        parts += [part] if part.rows else []
        if sum(each.rows for each in parts) >= _POOL_ROWS:
            break
    if not parts:
        require_rows(weighted=batch[2] is not None)
    return Training.joining(parts)
