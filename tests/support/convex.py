"""The additive problems written out stump by stump for cvxpy, which shares no code with us."""

import cvxpy as cp
import numpy as np
import polars as pl

NUMPY_COSTS = {
    "exp": np.exp,
    "logit": lambda x: np.logaddexp(0, x) / np.log(2),
    "hinge": lambda x: np.maximum(0, 1 + x),
    "psi": lambda x: np.exp(np.minimum(x, 0)) + np.maximum(x, 0),
}


def stump_matrix(frame, weights=None):
    """A ±1 column for every stump, and the name of the feature of each threshold stump."""
    weights = np.ones(frame.height) if weights is None else weights
    columns, owners = [], []
    for column in frame:
        missing = column.is_null().to_numpy()
        if column.dtype == pl.String:
            for label in column.drop_nulls().unique().sort():
                columns.append(2.0 * (column == label).fill_null(False).to_numpy() - 1)
                owners.append(None)
        else:
            values = column.to_numpy()
            for threshold in np.unique(values[~missing])[1:]:
                stump = np.where(values >= threshold, 1.0, -1.0)
                stump[missing] = np.average(stump[~missing], weights=weights[~missing])
                columns.append(stump)
                owners.append(column.name)
        if missing.any():
            columns.append(2.0 * missing - 1)
            owners.append(None)
    return np.column_stack(columns), np.array(owners)


def _losses(cost, x):
    if cost == "psi":
        # ψ is the infimal convolution of exp and the positive part.
        below = cp.Variable(x.shape)
        return cp.exp(below) + cp.pos(x - below)
    return {"exp": cp.exp(x), "logit": cp.logistic(x) / np.log(2), "hinge": cp.pos(1 + x)}[cost]


def least_risk(margins, weights, cost, radius, *, free=None, signs=None, ridge=None):
    """The least weighted mean of φ(−(margins·w + free·b)) over |w|₁ ≤ radius."""
    w = cp.Variable(margins.shape[1])
    x = -(margins @ w) if free is None else -(margins @ w + free * cp.Variable())
    objective = weights / weights.sum() @ _losses(cost, x)
    if ridge is not None:
        objective += ridge @ cp.square(w)
    constraints = [cp.norm1(w) <= radius]
    if signs is not None:
        constraints.append(cp.multiply(signs, w) >= 0)
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver=cp.CLARABEL)


def l1_norm(model):
    """Σ|w| as the printed table gives it."""
    table = model.table()
    intervals = table.filter(kind="interval").select(pl.col("score").diff().over("feature"))
    levels = table.filter(pl.col("kind") != "interval", pl.col("count") > 0)
    return (intervals["score"].abs().sum() + levels["score"].abs().sum()) / 2


def small_frame(rows, seed):
    """Correlated numbers with ties and nulls, a category, and a score that depends on them all."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows).round(1)
    b = (a + rng.normal(size=rows)).round(1)
    c = np.where(rng.random(rows) < 0.2, np.nan, rng.integers(0, 8, rows))
    kind = rng.integers(0, 4, rows)
    frame = pl.DataFrame(
        {"a": a, "b": b, "c": pl.Series(c, nan_to_null=True), "kind": np.array(list("wxyz"))[kind]}
    )
    return frame, a - np.abs(b) + np.nan_to_num(c, nan=9) / 4 + (kind == 2) - 0.5
