"""L1-regularised stump boosting on the risk over all pairs, solved to its optimum."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.streaming import Survey
from stumprank._data.vectors import MIN_PROPENSITY
from stumprank._fit.additive.base import AdditiveEstimator
from stumprank._fit.additive.targets import Targets
from stumprank._fit.base import Ranker
from stumprank._fit.clicks.weighting import read_pair_weight

if TYPE_CHECKING:
    from stumprank._core.additive import Fit


class AdditiveRanker(AdditiveEstimator, Ranker):
    """The sum of stumps with the least pair φ-risk inside an L1 ball: one table for each feature.

    Every pair of rows with different labels counts, within its query if there are queries, and
    none is formed. Labels are any finite numbers.

    Args:
        cost: φ: `"logit"`, `"exp"`, `"psi"` or `"hinge"`.
        radius: The most that the stumps' absolute weights may sum to. `"auto"` chooses it on
            held-out rows, or on whole held-out queries.
        pair_weight: `"uniform"`; `"ndcg"`, which weights a pair by its effect on its query's NDCG
            and needs `qid` and grades of zero or more; or `"auto"`, the one with the higher
            NDCG@10 on held-out queries. `pair_weight_` says which was used.
        label_gain: What the grades 0, 1, 2 and so on are worth, in place of 2^grade − 1. Scores
            then follow the expected gain, so that a purchase can outweigh several clicks.
        smoothing: A ridge on the stumps' weights, which spreads a slope over many small steps.
            `"auto"` is tuned along with `radius="auto"`, and is 0 otherwise.
        top: A fraction u: fit for the local AUC of the top u, if that does better than the plain
            fit on held-out rows. `top_cut_` is then the score that selects the top u. Not with
            `qid`.
        interactions: `"auto"`: the grids and rules that held-out rows support. A number: at most
            that many grids. A list of tuples of names: exactly those grids.
        linear: Columns that get one slope, as in `AdditiveClassifier`.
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
        max_features: The most features in the model.
        max_lines: The most lines in the model's table. Features, bins and groups of labels are
            chosen together under that budget, and with `interactions` so are rules.
        fit_intercept: Whether to add the constant that makes the mean training score zero.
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
        position_bias_: After a fit with `position`: each `position`, and its `bias`, the chance of
            being seen there over that at the first.
        position_bias_intervals_: The same, with the `low` and `high` of a 95% interval.

    Examples:
        >>> import stumprank as sr
        >>> judged = sr.datasets.make_search(500).drop("docid")
        >>> ranker = sr.AdditiveRanker().fit(judged, "label", qid="qid")
        >>> sr.metrics.ndcg(judged["label"], ranker.predict_score(judged), judged["qid"]) > 0.7
        True
    """

    pair_weight_: str

    top_cut_: float

    def __init__(
        self,
        *,
        cost: str = "logit",
        radius: float | str = "auto",
        smoothing: float | str = "auto",
        pair_weight: str = "auto",
        label_gain: Sequence[float] | None = None,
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
        self.pair_weight = pair_weight
        self.label_gain = label_gain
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
        """Fit on a table; a LazyFrame is streamed. A query's rows need not be together.

        Each of `y`, `sample_weight` and `qid` is a vector, or names a column of `X` that is no
        feature. A pair's weight is the product of its rows' weights. `validation_group`,
        `validation`, `offset` and `counts` are as in `AdditiveClassifier.fit`; a group holds whole
        queries, and held-out rows may also be `(X, y, qid)`.

        For a click log, `y` is above zero for a click and `qid` has an id for each visit. Give
        `position` or `propensity`. Each of these is a vector or a column's name, and none is needed
        to score.

        Args:
            position: The rank at which each row was shown. Its bias is estimated from the documents
                that one query showed at different positions, and serves as the propensities. A log
                in which they move too little is refused. Visits have one query if they share their
                `validation_group` or, without that, most of their documents.
            document: With `position`, each row's document. By default, a query's rows with the same
                features are one document.
            impressions: For a log summed by query, document and position: the times that each row
                was shown. `qid` is then the query, and `y` the number of clicks. Rates of clicks,
                with the impressions as `sample_weight`, give the same fit.
            propensity: Each row's known chance of being seen. A click counts by one over it.
            min_propensity: Smaller chances are raised to this, so that no click outweighs the log.
        """
        others = {"validation_group": validation_group, "offset": offset, "counts": counts}
        others |= {"position": position, "propensity": propensity}
        others |= {"document": document, "impressions": impressions}
        return self._fit(X, y, sample_weight, qid, others, validation, min_propensity)

    def _targets(self, survey: Survey) -> Targets:
        return Targets(checks.choice("cost", self.cost, checks.COSTS))

    def _objective(self, survey: Survey) -> dict[str, Any]:
        if self.top is not None and survey.has_queries:
            raise InputError("top is for one list of rows; with qid, use pair_weight='ndcg'")
        grades = survey.grades()
        if grades.min() == grades.max():
            raise InputError(
                f"the labels have only one class, {grades[0]:g}, so there is nothing to rank"
            )
        has_ndcg = survey.has_queries and grades.min() >= 0
        pair_weight = read_pair_weight(self, survey.sample, has_ndcg=has_ndcg)
        if pair_weight == "auto" and self.label_gain is not None:
            pair_weight = "uniform"
        automatic = isinstance(self.radius, str) and self.radius == "auto"
        radius = "auto" if automatic else self._given_radius('"auto"')
        return {"radius": radius, "pair_weight": pair_weight}

    def _own_attributes(self, fit: "Fit") -> dict[str, Any]:
        return {"pair_weight_": "ndcg" if fit["reweighted"] and self.top is None else "uniform"}
