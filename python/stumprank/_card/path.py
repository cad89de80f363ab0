"""What each further line of a card buys."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import metrics
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.messages import argument, renaming
from stumprank._card.fitting import card_estimator
from stumprank._card.rows import bad_rows
from stumprank._card.scorecard import Scorecard
from stumprank._data import frames, vectors
from stumprank._data.holdout import in_validation
from stumprank._data.intake.sampling import Sampling
from stumprank._data.row_order import require_named
from stumprank._data.training import vector
from stumprank._spec.card import Scale

_BUDGETS = (5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 300, 500)
_PARTS = 5


def lines_path(
    data: Any,
    label: Any,
    *,
    bad: Any,
    max_lines: int = 100,
    sample_weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
    validation: Any = None,
    **card_arguments: Any,
) -> pl.DataFrame:
    """The held-out AUC of the best card of each size, from one run.

    A fifth of the rows is held out, with rows that belong together on one side. It takes no part
    in the fit. The cards are judged on the same rows, so their differences are surer than their
    intervals suggest.

    Args:
        data: A table, as for `fit_scorecard`. A LazyFrame is collected.
        label: The outcome, as a column name or a vector.
        bad: The label of the bad outcome.
        max_lines: The largest card to try.
        sample_weight: Each row's weight, as a column name or a vector.
        counts: Likewise. The independent cases that each row stands for.
        validation_group: Likewise. Rows that share a value are one source of evidence. By default
            such rows are looked for; False says that there are none.
        validation: Your own held-out rows, as a table or `(X, y)`. All of `data` is then fitted.
        **card_arguments: Others of `fit_scorecard`, such as `interactions` and `special`.

    Returns:
        A row for each size: `lines`, `features`, and `auc` with its 95% interval from `low` to
        `high`. It ends early where further lines would add nothing.

    Examples:
        >>> import stumprank as sr
        >>> path = sr.lines_path(sr.datasets.make_loans(4000), "label", bad=1, max_lines=30)
        >>> path.columns
        ['lines', 'features', 'auc', 'low', 'high']
    """
    if card_arguments.get("fixed_points"):
        raise InputError(
            argument("fixed_points") + " names the bins of one card, and each size has its own"
        )
    points = {"base_points": 600, "base_odds": 50, "pdo": 20}
    scale = Scale.of(*(card_arguments.pop(name, usual) for name, usual in points.items()))
    estimator = card_estimator(bad, scale, card_arguments | {"max_lines": max_lines})
    estimator.smaller_budgets = [
        n for n in _BUDGETS if n < checks.integer("max_lines", max_lines, 2)
    ]

    require_named(data, label, sample_weight, counts, validation_group)
    frame = frames.as_frame(data)
    roles = {"sample_weight": sample_weight, "counts": counts, "validation_group": validation_group}
    if validation is None:
        sampling = _sampling(frame, label, roles)
        labels = _labels(frame, label)
        is_held = _held_out(labels, sampling, checks.seed(card_arguments.get("random_state", 0)))
        sides = (labels.filter(own).n_unique() for own in (is_held, ~is_held))
        if min(sides) < 2 <= labels.n_unique():
            raise InputError("too few cases have one of the outcomes for some to be held out")
        held, labels, sampling = (
            frame.filter(is_held),
            labels.filter(is_held),
            sampling.where(is_held),
        )
        frame, label = frame.filter(~is_held), _where(label, ~is_held)
        roles = {name: _where(given, ~is_held) for name, given in roles.items()}
    else:
        with in_validation():
            held, labels, sampling = _own_rows(validation, label, roles)
    with renaming(positive="bad"):
        estimator.fit(frame, label, offset=card_arguments.get("offset"), **roles)

    rows = []
    with in_validation():
        is_bad = bad_rows(estimator.content, labels)
        for card in map(Scorecard, [*estimator.smaller, estimator.content]):
            area = metrics.auc_interval(is_bad, -card.points(held), **sampling.arguments)
            rows.append((card.lines, len(card.features), area.value, area.low, area.high))
    path = pl.DataFrame(rows, ["lines", "features", "auc", "low", "high"], orient="row")
    return path.unique("lines", keep="last").sort("lines")


def _labels(frame: pl.DataFrame, label: Any) -> pl.Series:
    labels = vectors.as_series(vector(frame, label), "the labels")
    vectors.require_length(labels, frame.height, "the labels")
    vectors.require_complete(labels, "the labels", None)
    return labels


def _sampling(frame: pl.DataFrame, label: Any, roles: dict[str, Any]) -> Sampling:
    weight, counts, group = map(roles.get, ("sample_weight", "counts", "validation_group"))
    return Sampling.of(
        frame, None, label=label, weight=weight, counts=counts, validation_group=group
    )


def _held_out(labels: pl.Series, sampling: Sampling, seed: int) -> NDArray[np.bool_]:
    """Groups are dealt in the order of their outcomes, so that both sides have the rare one."""
    groups = np.arange(len(labels)) if sampling.groups is None else sampling.groups
    outcomes = np.bincount(groups, labels.cast(pl.String).rank("dense").to_numpy() > 1) > 0
    order = np.lexsort((np.random.default_rng(seed).random(len(outcomes)), outcomes))
    return np.isin(groups, order[::_PARTS])


def _where(given: Any, rows: NDArray[np.bool_]) -> Any:
    if isinstance(given, str | bool | None):
        return given
    return vectors.as_series(given, "a vector").filter(rows)


def _own_rows(
    validation: Any, label: Any, roles: dict[str, Any]
) -> tuple[pl.DataFrame, pl.Series, Sampling]:
    """They have the weights, counts and groups whose columns they hold."""
    if isinstance(validation, tuple) and len(validation) == 2:
        validation, label = validation
    elif not isinstance(label, str):
        raise InputError("label is no column's name, so give validation=(X, y)")
    frame = frames.as_frame(validation)
    own = {k: v for k, v in roles.items() if v is False or (isinstance(v, str) and v in frame)}
    return frame, _labels(frame, label), _sampling(frame, label, own)
