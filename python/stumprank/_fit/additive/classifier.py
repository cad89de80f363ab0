"""L1-regularised stump boosting for two classes, solved to its optimum."""

from collections.abc import Callable
from typing import Any, Self

from stumprank import theory
from stumprank._base import checks
from stumprank._data.binning import is_constrained
from stumprank._data.streaming import Survey
from stumprank._data.training import Classes
from stumprank._fit.additive.base import AdditiveEstimator
from stumprank._fit.additive.targets import Signs
from stumprank._fit.base import Classifier

# The radii that a penalty chooses among: from 1/64 to 256, in steps of √2.
_PENALIZED_RADII = tuple(2 ** (k / 2) for k in range(-12, 17))


class AdditiveClassifier(AdditiveEstimator, Classifier):
    """The sum of stumps with the least φ-risk inside an L1 ball: one table for each feature.

    Args:
        cost: φ: `"logit"`, `"exp"`, `"psi"` or `"hinge"`. The hinge gives no probabilities.
        radius: The most that the stumps' absolute weights may sum to. `"auto"` chooses it on
            held-out rows, and `"penalized"` by `penalty`, with none held out.
        penalty: For `radius="penalized"`: `"residual"` (a Rademacher rule on the residuals),
            `"vc"` (Theorem 11), `"oracle"` (Theorem 15), or a function of the radius and the
            number of rows whose value is added to the training risk.
        positive: The label that `predict_score`, `monotone` and `top` point to.
        class_weight: `{label: factor}` or `"balanced"`; it multiplies the weights of the rows.
        label_smoothing: Train as if each label flipped at this rate; probabilities undo it.
        smoothing: A ridge on the stumps' weights, which spreads a slope over many small steps.
            `"auto"` is tuned along with `radius="auto"`, and is 0 otherwise.
        top: A fraction u: fit for the local AUC of the top u, if that does better than the plain
            fit on held-out rows. `top_cut_` is then the score that selects the top u.
        interactions: `"auto"`: the grids and rules that held-out rows support. A number: at most
            that many grids. A list of tuples of names: exactly those grids.
        linear: Columns that get one slope in place of a table. It goes on beyond the training
            range, lies outside the radius and is in no interaction. `monotone` gives its sign.
            Missing values and special codes have entries of their own.
        monotone: `{column: "increasing" | "decreasing" | "peak" | "valley" | "auto" |
            "where_supported"}`, or one of the last two for every numeric column. `"auto"` takes
            the direction that fits better; `"where_supported"` also leaves a column free if the
            data contradict both. Categories follow the order of an Enum, or else of `groups`.
        special: `{column: [codes]}`, or one list for every numeric column. Each code, or nested
            list of codes, gets its own bin, outside the intervals and their order.
        categorical: Numeric columns to treat as categories.
        edges: `{column: [edges]}`: intervals to keep exactly.
        groups: `{column: [[labels], ...]}`: groups of categories to keep exactly.
        keep: Columns that are features whatever they look like. Ids, dates and copies of the label
            are otherwise left out, and listed in `model_.dropped`.
        min_label_rows: A label that fewer independent rows carry is not stored, and is unseen.
        max_bins: Candidate intervals for each feature, at most 255.
        max_levels: The most intervals, or groups of categories, in a feature's final table: one
            number, or `{column: number}`.
        min_bin_share: The least share of the rows in each of those.
        min_bin_bads: The fewest positive rows in each of those. A bin of special codes or of
            missing values that has fewer scores zero, and its feature lies outside the radius.
        max_features: The most features in the model.
        max_lines: The most lines in the model's table. Features, bins and groups of labels are
            chosen together under that budget, and with `interactions` so are rules.
        fit_intercept: If False, the constant is one more stump, paid for out of the radius, so
            that no score exceeds the radius in size.
        memory_limit: Bytes of binned rows to keep in memory; the rest go to a temporary file.
            The default is 512 MiB for a LazyFrame, and no limit otherwise.
        n_jobs: Threads; every core by default. The result does not depend on it.
        random_state: The seed of the validation folds.
        verbose: Whether to show progress. By default, long fits do in a terminal or notebook.

    Attributes:
        model_: The fitted `Model`.
        radius_: The radius used.
        smoothing_: The ridge used.
        duality_gap_: A bound on how far the objective is above its minimum at that radius.
        path_: The radii tried, with their training and validation risks.
        history_: The solver's iterations on all rows.

    Examples:
        >>> import stumprank as sr
        >>> train, test = sr.datasets.make_loans(2000), sr.datasets.make_loans(2000, seed=1)
        >>> fitted = sr.AdditiveClassifier().fit(train, "label")
        >>> sr.metrics.auc(test["label"], fitted.predict_score(test)) > 0.65
        True
    """

    top_cut_: float

    def __init__(
        self,
        *,
        cost: str = "logit",
        radius: float | str = "auto",
        smoothing: float | str = "auto",
        penalty: str | Callable[[float, int], float] = "residual",
        positive: Any = None,
        class_weight: Any = None,
        label_smoothing: float = 0.0,
        top: float | None = None,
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
        fit_intercept: bool = True,
        memory_limit: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.cost = cost
        self.radius = radius
        self.smoothing = smoothing
        self.penalty = penalty
        self.positive = positive
        self.class_weight = class_weight
        self.label_smoothing = label_smoothing
        self.top = top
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
        validation_group: Any = None,
        validation: Any = None,
        offset: str | None = None,
        counts: Any = None,
    ) -> Self:
        """Fit on a table; a LazyFrame is streamed. A column that an argument names is no feature.

        Args:
            X: A Polars, pandas or PyArrow table, or an array.
            y: The labels, as a column's name or a vector.
            sample_weight: Each row's weight, likewise.
            validation_group: Likewise. Rows that share a value, such as one loan's months, stay in
                one fold and count as one source of evidence. By default the fit looks for such
                rows; False says that there are none.
            validation: Your own held-out rows in place of folds: a table with the same columns, or
                `(X, y)`. They are never trained on.
            offset: The name of a column that is added to the score. Scoring then needs it too.
            counts: As a column's name or a vector: the independent cases that each row stands for,
                as in a grouped table.
        """
        others = {"validation_group": validation_group, "offset": offset, "counts": counts}
        return self._fit(X, y, sample_weight, None, others, validation)

    def _targets(self, survey: Survey) -> Signs:
        directed = is_constrained(self.monotone) or self.top is not None
        classes = Classes.of(survey.labels, self.positive, required=directed)
        flip_rate = checks.number("label_smoothing", self.label_smoothing, 0, 0.5, "[)")
        cost = checks.choice("cost", self.cost, checks.COSTS)
        return Signs(cost, classes=classes, flip_rate=flip_rate)

    def _objective(self, survey: Survey) -> dict[str, Any]:
        if not callable(self.penalty):
            checks.choice("penalty", self.penalty, ("residual", "vc", "oracle"))
        radius: Any = self.radius
        if not isinstance(radius, str) or radius not in ("auto", "penalized"):
            radius = self._given_radius('"auto" or "penalized"')
        elif radius == "penalized":
            radius = "residual" if self.penalty == "residual" else self._charges(survey)
        return {"radius": radius, "pair_weight": None}

    def _charges(self, survey: Survey) -> list[tuple[float, float]]:
        rows, dimension = survey.rows, theory.vc_dimension(len(survey.sample.columns))

        def charge(place: int, radius: float) -> float:
            if callable(self.penalty):
                return checks.number("penalty's value", self.penalty(radius, rows), 0, ends="[)")
            if self.penalty == "vc":
                return theory.vc_penalty(radius, rows, dimension, k=place, cost=self.cost)
            # Σ λ^−α over the radii above 1 must not exceed 1.
            return theory.oracle_penalty(radius, rows, dimension, cost=self.cost, alpha=2)

        return [(radius, charge(place, radius)) for place, radius in enumerate(_PENALIZED_RADII, 1)]
