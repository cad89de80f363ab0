"""A likelihood-ratio test of dropping each feature of a card."""

import numpy as np
import polars as pl

from stumprank._card.design import Design
from stumprank._card.logistic import Directions, whitened
from stumprank._core import stats
from stumprank._data.vectors import Floats
from stumprank._spec.card import Content
from stumprank._spec.terms import parts_of

_NEGLIGIBLE = 1e-6
# Beyond these log-odds a row's curvature is too small to tell which bins it reaches.
_SUREST = 8
_MOST_CORRECTIONS = 30


def feature_tests(content: Content, design: Design) -> pl.DataFrame:
    # NumPy and SciPy each have a BLAS, whose threads would spin on the other's cores.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        return _tests(content, design)


def _tests(content: Content, design: Design) -> pl.DataFrame:
    model, start = design.regression, design.values_of(content)
    odds = model.log_odds(start).clip(-_SUREST, _SUREST)
    curvature = design.gram(design.weights / (2 + 2 * np.cosh(odds)))
    basis, unseen = whitened(curvature)
    unseen = np.linalg.qr(unseen)[0]
    best, deviance = model.likeliest(start, Directions.every(basis))
    # The same scores, as steps from zero.
    steps = [basis.T @ (curvature @ each) for each in (best, start)]

    gini, found = _gini(design, best), []
    sources = None if design.groups is None else int(design.groups.max()) + 1
    terms = [each.term for each in content.scored]
    for own, *_ in parts_of(terms):
        gone = [s for t, s in zip(terms, design.spans, strict=True) if {*own.names} <= {*t.names}]
        without = Directions(basis, _tested(basis, unseen, gone))
        nearest = min(map(without.moved, steps), key=model.deviance)
        reduced, worse = model.likeliest(nearest, without)
        effects, rise = _design_effects(design, without, reduced), max(worse - deviance, 0.0)
        loss = gini - _gini(design, reduced)
        found.append((own.name, len(effects), rise, *_judged(rise, effects, sources), loss))
    figures = dict.fromkeys(("deviance", "design_effect", "p_value", "gini_loss"), pl.Float64)
    return pl.DataFrame(found, {"feature": pl.String, "df": pl.Int64, **figures}, orient="row")


def _tested(basis: Floats, unseen: Floats, gone: list[slice]) -> Floats:
    """The contrasts among the columns that go which the rows determine, as steps along `basis`.

    They are all zero exactly where the intercept and the other columns give the same scores.
    """
    columns = np.r_[tuple(gone)]
    constant = np.arange(len(columns)) < gone[0].stop - gone[0].start
    vectors, sizes, _ = np.linalg.svd(np.column_stack([unseen[columns], constant]))
    contrasts = vectors[:, int((sizes > _NEGLIGIBLE).sum()) :]
    return np.asarray(np.linalg.qr(basis[columns].T @ contrasts)[0])


def _design_effects(design: Design, without: Directions, reduced: Floats) -> Floats:
    """At the fit without the feature: with it, a bin that lacks bads would show no variance."""
    if design.is_plain or not without.held.size:
        return np.eye(without.held.shape[1])
    curvatures = design.regression.curvatures(reduced)[:, None]
    net = _net_of_others(design, without, curvatures)
    spread = design.spread_along(net, design.regression.residuals(reduced))
    return np.asarray(np.linalg.lstsq(net.T @ (curvatures * net), spread)[0])


def _net_of_others(design: Design, without: Directions, curvatures: Floats) -> Floats:
    """Each row's tested contrasts, less what the other columns make up for: conjugate gradients."""
    matrix = design.regression.design
    net: Floats = matrix @ (without.basis @ without.held)
    step, before = np.zeros(without.held.shape), np.ones(without.held.shape[1])
    for _ in range(_MOST_CORRECTIONS):
        slope = without.along(matrix.T @ (curvatures * net))
        if (size := (slope**2).sum(axis=0)).max() < 1e-9:
            break
        step, before = step * size / before - slope, size + 1e-300
        rows = matrix @ (without.basis @ step)
        net += rows * (size / ((curvatures * rows**2).sum(axis=0) + 1e-300))
    return net


def _judged(rise: float, effects: Floats, sources: int | None) -> tuple[float | None, float | None]:
    """The mean design effect, and the p-value by Rao and Scott's second-order correction."""
    from scipy.special import chdtrc, fdtrc

    if not (total := float(np.trace(effects))) > 0:
        return None, None
    degrees = total**2 / float(np.trace(effects @ effects))
    if sources is None:
        return total / len(effects), float(chdtrc(degrees, rise / total * degrees))
    return total / len(effects), float(fdtrc(degrees, sources - 1, rise / total))


def _gini(design: Design, values: Floats) -> float:
    # Rounding keeps apart only the rows that truly differ.
    scores = design.regression.log_odds(values).round(9)
    return 2 * stats.Ranking(design.is_bad, scores, design.weights).local_auc(1.0) - 1
