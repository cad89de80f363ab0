"""From data to a card in one call."""

from typing import Any

from stumprank._card.fitting import fitted_content
from stumprank._card.scorecard import Scorecard
from stumprank._spec.card import Scale


def fit_scorecard(
    frame: Any,
    label: Any,
    *,
    bad: Any,
    sample_weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
    validation: Any = None,
    offset: str | None = None,
    keep: Any = None,
    fixed_points: Any = None,
    missing_points: Any = None,
    base_points: float = 600,
    base_odds: float = 50,
    pdo: float = 20,
    **additive_arguments: Any,
) -> Scorecard:
    """Choose the bins, the features and their points together, and return the card.

    By default a feature has at most 8 intervals or groups of categories, each interval holds at
    least 2% of the rows, and points move one way unless the data clearly say otherwise. A column
    stays only if its evidence, given the others, is unlikely to be chance; `dropped` has the rest.

    Args:
        frame: A Polars DataFrame or LazyFrame, a pandas or PyArrow table, or an array. Every
            column that `label` and `sample_weight` do not name is a candidate feature.
        label: The outcome, as a column name or a vector.
        bad: The label of the bad outcome.
        sample_weight: Each row's weight, as a column name or a vector.
        counts: Likewise. The independent cases that each row stands for, as in a grouped table.
        validation_group: Likewise. Rows that share a value, such as one loan's months, stay in
            one fold and count as one source of evidence. By default the fit looks for such rows;
            False says that there are none.
        validation: Your own held-out rows in place of folds, as a table or `(X, y)`.
        offset: A column of log-odds of bad that are added to the card's own, as whole points.
            Scoring then needs it too.
        keep: Features that stay whatever the evidence, even if they look like ids or dates.
        fixed_points: `{feature: {bin: points}}`: locks, around which the rest is fitted. A bin is
            named by its text in the `table()` of the card without them, whose other intervals or
            categories keep their mean points.
        missing_points: `"fitted"` (the default), `"neutral"` for no points, or `"worst"` for the
            feature's fewest; one of them, or by column. It covers nulls and unseen labels.
        base_points: The points at `base_odds`.
        base_odds: The number of goods for each bad at `base_points`.
        pdo: The points that double the odds.
        **additive_arguments: Arguments of `AdditiveClassifier`, such as `special`, `edges`,
            `groups`, `max_features`, `min_label_rows` and `monotone`. A direction in `monotone` is
            that of the risk, so "increasing" makes the points fall. Columns that it leaves out keep
            the default, and None frees a column. `max_lines=50` gives the best card of fifty lines,
            some of which are rules if there are `interactions`.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> rules = {"special": [-7, -9], "monotone": {"debt_to_income": "increasing"}}
        >>> card = sr.fit_scorecard(loans, "label", bad=1, **rules)
        >>> card.points(loans).dtype
        Int64
    """
    policy = {"keep": keep, "fixed_points": fixed_points, "missing_points": missing_points}
    rows = {
        "sample_weight": sample_weight,
        "counts": counts,
        "validation_group": validation_group,
        "validation": validation,
        "offset": offset,
    }
    if "only" in additive_arguments:
        raise TypeError("fit_scorecard() got an unexpected keyword argument 'only'")
    scale = Scale.of(base_points, base_odds, pdo)
    return Scorecard(fitted_content(frame, label, bad, scale, additive_arguments | policy | rows))
