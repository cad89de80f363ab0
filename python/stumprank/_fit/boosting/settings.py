"""A boosting estimator's arguments, checked and with their defaults filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.training import Training
from stumprank._fit.boosting.folds import MANY_ROWS

_BASES = ("stump", "tree", "hyperplane", "box", "ball")
_NEWTON = ("logitboost", "newton")
_FIXED_ROUNDS = 100
_MOST_ROUNDS = 3000
_LEAF_ROWS = 20


@dataclass(frozen=True)
class BoostingSettings:
    algorithm: str
    base: str
    cost: str
    by_ndcg: bool
    n_rounds: int
    learning_rate: float
    early_stopping: bool
    # None lets validation choose it, if the algorithm has one.
    radius: float | None
    max_leaves: int
    # Whether held-out queries may choose smaller trees.
    may_shrink: bool
    min_leaf_rows: int
    leaf_ridge: float
    row_share: float
    column_share: float
    seed: int

    @property
    def validates(self) -> bool:
        return self.early_stopping or (self.algorithm == "marginboost_l1" and self.radius is None)

    def for_copies(self, copies: float, rows: int, *, keeps_leaf_rows: bool) -> "BoostingSettings":
        """With a leaf's size and ridge counted in independent rows."""
        settings = replace(self, leaf_ridge=self.leaf_ridge * copies)
        if keeps_leaf_rows or self.algorithm not in _NEWTON:
            return settings
        return replace(settings, min_leaf_rows=round(_leaf_rows(rows / copies) * copies))


def read_settings(
    estimator: Any,
    algorithms: Sequence[str],
    training: Training,
    *,
    has_held_out: bool,
    by_ndcg: bool = False,
) -> BoostingSettings:
    algorithm = checks.choice("algorithm", estimator.algorithm, algorithms)
    newton = algorithm in _NEWTON

    def given(name: str, default: Any) -> Any:
        value = getattr(estimator, name)
        return default if value is None else value

    def share(name: str, default: float) -> float:
        value = checks.number(name, given(name, default if newton else 1), 0, 1, "(]")
        if base != "tree" and given(name, 1) != 1:
            raise InputError(f"{name} applies only to trees; leave it out, or pass base='tree'")
        return value

    base = checks.choice("base", given("base", "tree" if newton else "stump"), _BASES)
    radius = _radius(algorithm, getattr(estimator, "radius", "auto"))
    # Held-out rows choose the radius if there is one to choose, and otherwise the rounds.
    choose_rounds = has_held_out and (algorithm != "marginboost_l1" or radius is not None)
    stops = given("early_stopping", choose_rounds or (newton and estimator.n_rounds is None))
    if not isinstance(stops, bool | np.bool_):
        raise InputError(f"early_stopping must be True, False or None, not {stops!r}")
    if choose_rounds and not stops:
        raise InputError("with early_stopping=False, the validation rows have nothing to choose")
    rounds = given("n_rounds", _MOST_ROUNDS if stops else _FIXED_ROUNDS)
    rate = given("learning_rate", (0.05 if base == "tree" else 0.2) if newton else 1)
    leaf_rows = _leaf_rows(training.rows) if newton else 1
    # A ranker's many features tend to repeat each other, so a split needs to see few of them.
    columns = min(0.5, 2.5 / len(training.columns) ** 0.5) if algorithm == "newton" else 0.5
    return BoostingSettings(
        algorithm=algorithm,
        base=base,
        cost=_cost(algorithm, estimator.cost),
        by_ndcg=by_ndcg,
        n_rounds=checks.integer("n_rounds", rounds, 1),
        learning_rate=checks.number("learning_rate", rate, 0, 1, "(]"),
        early_stopping=bool(stops),
        radius=radius,
        max_leaves=checks.integer("max_leaves", estimator.max_leaves, 2, _core.boosting.MAX_LEAVES),
        may_shrink=base == "tree" and training.offsets is not None and training.rows <= MANY_ROWS,
        min_leaf_rows=checks.integer("min_leaf_rows", given("min_leaf_rows", leaf_rows), 1),
        leaf_ridge=checks.number("leaf_ridge", estimator.leaf_ridge, 0, ends="[)"),
        row_share=share("row_share", 0.8),
        column_share=share("column_share", columns),
        seed=checks.seed(estimator.random_state),
    )


def _leaf_rows(rows: float) -> int:
    return min(_LEAF_ROWS, 1 + int(rows) // _LEAF_ROWS)


def _cost(algorithm: str, cost: Any) -> str:
    """The two algorithms that are defined by the exponential cost replace the default with it."""
    if algorithm not in ("adaboost", "rankboost"):
        return checks.choice("cost", cost, checks.COSTS)
    if checks.choice("cost", cost, checks.COSTS) not in ("logit", "exp"):
        other = "marginboost" if algorithm == "adaboost" else "newton"
        raise InputError(f"{algorithm} has the cost 'exp'; for {cost!r} use algorithm={other!r}")
    return "exp"


def _radius(algorithm: str, radius: Any) -> float | None:
    if radius is None or (isinstance(radius, str) and radius == "auto"):
        return None
    if algorithm != "marginboost_l1":
        raise InputError("radius applies only to algorithm='marginboost_l1'")
    return checks.number("radius", radius, 0)
