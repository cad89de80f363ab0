"""Printed tables for a real-valued label."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.streaming import Survey
from stumprank._data.vectors import Floats
from stumprank._fit.additive import arguments
from stumprank._fit.additive.base import AdditiveEstimator
from stumprank._fit.additive.targets import Amounts

_USUAL_POWER = 1.5


class AdditiveRegressor(RegressorMixin, AdditiveEstimator):  # type: ignore[misc]
    """The sum of printed tables with the least deviance: for losses, amounts and counts.

    Args:
        loss: `"squared"` for any number. `"poisson"` for counts, `"gamma"` for positive amounts and
            `"tweedie"` for amounts that are often zero; these have a log link, so the tables
            multiply. `"logit"` for a fraction from 0 to 1.
        power: For `"tweedie"`, from 1 to 2: the variance grows as this power of the mean. The
            default is 1.5.
        radius: The most that the stumps' absolute weights may sum to. With the squared loss its
            unit is the label's standard deviation. `"auto"` chooses it on held-out rows.
        smoothing: A ridge on the stumps' weights, which spreads a slope over many small steps.
            `"auto"` is tuned along with `radius="auto"`, and is 0 otherwise.
        interactions: `"auto"`: the grids and rules that held-out rows support. A number: at most
            that many grids. A list of tuples of names: exactly those grids.
        linear: Columns that get one slope, as in `AdditiveClassifier`.
        monotone: As in `AdditiveClassifier`; "increasing" makes the prediction rise.
        special: `{column: [codes]}`, or one list for every numeric column. Each code gets its own
            bin, outside the intervals and their order.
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
        max_features: The most features in the model.
        max_lines: The most lines in the model's table. Features, bins and groups of labels are
            chosen together under that budget, and with `interactions` so are rules.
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
        path_: The radii tried, with their training and validation risks. A risk is half the mean
            deviance.
        history_: The solver's iterations on all rows.

    Examples:
        >>> import polars as pl
        >>> import stumprank as sr
        >>> policies = pl.DataFrame({"young": [True, False] * 50, "claims": [3, 1] * 50})
        >>> fitted = sr.AdditiveRegressor(loss="poisson", radius=10).fit(policies, "claims")
        >>> fitted.predict(policies.head(2)).round(1).tolist()
        [3.0, 1.0]
    """

    def __init__(
        self,
        *,
        loss: str = "squared",
        power: float | None = None,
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
        max_features: int | None = None,
        max_lines: int | None = None,
        memory_limit: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.loss = loss
        self.power = power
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
        validation_group: Any = None,
        validation: Any = None,
        offset: str | None = None,
        counts: Any = None,
    ) -> Self:
        """Fit on a table; a LazyFrame is streamed. It returns the estimator.

        `X`, `y`, `sample_weight`, `validation_group`, `validation` and `counts` are as in
        `AdditiveClassifier.fit`. For counts over an exposure, `offset` names a column that holds
        the exposure's logarithm.
        """
        others = {"validation_group": validation_group, "offset": offset, "counts": counts}
        return self._fit(X, y, sample_weight, None, others, validation)

    def predict(self, X: Any) -> Floats:
        """The expected label of each row of `X`. `predict_score` is the sum of the tables."""
        return self._fitted_model().predict(X, n_jobs=self.n_jobs).to_numpy(writable=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the variance of `y` that `predict(X)` explains, by any `sample_weight`."""
        return float(super().score(*self._with_vectors(X, y, sample_weight)))

    def _targets(self, survey: Survey) -> Amounts:
        loss, power = checks.choice("loss", self.loss, checks.LOSSES), None
        if loss == "tweedie":
            power = checks.number(
                "power", _USUAL_POWER if self.power is None else self.power, 1, 2, "[]"
            )
        elif self.power is not None:
            raise InputError(f"power is for loss='tweedie'; loss={loss!r} has its own")
        return Amounts.surveyed(loss, power, survey)

    def _objective(self, survey: Survey) -> dict[str, Any]:
        automatic = arguments.is_auto(self.radius)
        return {
            "radius": "auto" if automatic else self._given_radius('"auto"'),
            "pair_weight": None,
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared"
        return tags
