"""Bounds and penalties in closed form. The numbers of the results are the thesis's."""

import math
from typing import Any

import numpy as np

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.vectors import real_values, weight_values
from stumprank.theory._costs import cost as cost_named


def vc_dimension(d: int, *, base: str = "stump") -> int:
    """The VC dimension V that the bounds use for a base class.

    Stumps have at most ⌊2 log₂(2d)⌋, hyperplanes d + 1, boxes 2d + 1 and balls d + 2. For trees
    with d + 1 leaves it is the thesis's d log₂(2d), rounded up: an order of growth, not a count.

    Args:
        d: The number of features.
        base: `"stump"`, `"tree"`, `"hyperplane"`, `"box"` or `"ball"`.

    Examples:
        >>> import stumprank as sr
        >>> sr.theory.vc_dimension(20)
        10
    """
    checks.integer("d", d, 1)
    stump = d + 1 if d <= 4 else math.floor(2 * math.log2(2 * d))
    dimensions = {
        "stump": stump,
        "tree": max(stump, math.ceil(d * math.log2(2 * d))),
        "hyperplane": d + 1,
        "box": 2 * d + 1,
        "ball": d + 2,
    }
    if base not in dimensions:
        raise InputError(f"base must be one of {list(dimensions)}, not {base!r}")
    return int(dimensions[base])


def _lipschitz(radius: float, cost: str) -> float:
    """λφ′(λ): the most that the loss moves when a combination in [−1, 1] moves by one."""
    checks.number("radius", radius, 0, ends="[)")
    return float(radius) * float(cost_named(cost).derivative(radius))


def deviation_bound(radius: float, n: int, vc: float, *, cost: str = "logit") -> float:
    """Lemma 8: the expected widest gap between training and true φ-risk is at most this.

    It is 4λφ′(λ)√(2V ln(4n+2)/n).

    Args:
        radius: The L1 radius λ.
        n: The number of training rows.
        vc: The VC dimension V of the base class.
        cost: The name of φ.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.deviation_bound(2.0, 1_000_000, 10), 3)
        0.177
    """
    checks.integer("n", n, 1)
    checks.number("vc", vc, 1, ends="[)")
    return 4 * _lipschitz(radius, cost) * math.sqrt(2 * vc * math.log(4 * n + 2) / n)


def vc_penalty(radius: float, n: int, vc: float, *, k: int = 1, cost: str = "logit") -> float:
    """Theorem 11's penalty: `deviation_bound` plus λφ′(λ)√(ln(6n²k²/π²)/n).

    Adding it to the training φ-risk and taking the best radius is consistent, but very cautious.

    Args:
        radius: The L1 radius λ.
        n: The number of training rows.
        vc: The VC dimension V of the base class.
        k: The place of this radius among those tried, from 1.
        cost: The name of φ.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.vc_penalty(2.0, 1_000_000, 10), 3)
        0.19
    """
    checks.integer("k", k, 1)
    deviation = deviation_bound(radius, n, vc, cost=cost)
    confidence = max(0.0, math.log(6 * (float(n) * k / math.pi) ** 2))
    return deviation + _lipschitz(radius, cost) * math.sqrt(confidence / n)


def oracle_penalty(
    radius: float,
    n: int,
    vc: float,
    *,
    cost: str = "logit",
    c1: float = 1.0,
    c2: float = 1.0,
    alpha: float = 1.0,
    xi: float | None = None,
) -> float:
    """Theorem 15's penalty: c₁R(λ, n) + c₂b(λ)(α ln λ + ξ + ln 2)/n.

    Here b(λ) = (L_φ + 2)φ(λ), and R^(V+1) = (V+2)^(V+2) b(λ) (λφ′(λ))^V / n^((V+2)/2). The theorem
    is about radii above 1; below it, ln λ counts as 0.

    Args:
        radius: The L1 radius λ.
        n: The number of training rows.
        vc: The VC dimension V of the base class.
        cost: The name of φ; not `"hinge"`.
        c1: The theorem's first constant. It says only that one exists.
        c2: Its second, also unknown.
        alpha: An α with Σ λ^−α ≤ 1 over the radii tried; 1 suits 2, 4, 8 and so on.
        xi: The guarantee holds with chance 1 − exp(−ξ). The default is Corollary 16's 2 ln n.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.oracle_penalty(2.0, 1_000_000, 10), 3)
        0.023
    """
    checks.integer("n", n, 1)
    checks.number("vc", vc, 1, ends="[)")
    xi = 2 * math.log(n) if xi is None else xi
    for name, value in {"c1": c1, "c2": c2, "alpha": alpha, "xi": xi}.items():
        checks.number(name, value, 0, ends="[)")
    record, lipschitz = cost_named(cost), _lipschitz(radius, cost)
    if record.variance_constant is None:
        raise InputError(f"Theorem 15 needs a smooth cost, which {cost!r} is not; use vc_penalty")
    b = (record.variance_constant + 2) * float(record.phi(radius))
    share = 1 / (vc + 1)
    rate = ((vc + 2) / math.sqrt(n)) ** (1 + share) * b**share * lipschitz ** (1 - share)
    return float(c1 * rate + c2 * b * (alpha * math.log(max(radius, 1)) + xi + math.log(2)) / n)


def radius_schedule(n: int, *, cost: str = "logit", ranking: bool = False) -> float:
    """A radius that grows with n slowly enough to be consistent.

    For Theorem 10 it solves λφ′(λ) = (n / ln(4n+2))^¼, and for Corollary 27, λ²φ′(λ) = n^¼. Each
    spends half of the allowed rate on growth. They ignore the data: validation does better.

    Args:
        n: The number of training rows.
        cost: The name of φ.
        ranking: Whether the risk is over pairs (Corollary 27), not rows (Theorem 10).

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.radius_schedule(1_000_000), 3)
        11.101
    """
    checks.integer("n", n, 1)
    target = (n if ranking else n / math.log(4 * n + 2)) ** 0.25
    # Every cost has φ′ ≥ 1 from 1 upward, so the root is below this.
    low, high = 0.0, max(float(target), 1.0)
    while low < (middle := (low + high) / 2) < high:
        if _lipschitz(middle, cost) * (middle if ranking else 1) < target:
            low = middle
        else:
            high = middle
    return high


def excess_error_bound(
    excess_risk: float, *, cost: str = "logit", alpha: float = 0.0, beta: float = 1.0
) -> float:
    """How far the error rate can exceed the Bayes error, given the excess φ-risk.

    With the defaults it is Zhang's 2c(A − A*)^(1/s). Under low noise it is Lemma 17's
    ((2c)ˢ βˢ⁻¹ (A − A*))^(1/(s − sα + α)), with its misprinted constant corrected.

    Args:
        excess_risk: A − A*, the φ-risk less the least possible.
        cost: The name of φ.
        alpha: From 0 to 1, such that any rule disagrees with the Bayes rule with a chance of at
            most β(L − L*)^α. Every distribution allows α = 0 with β = 1.
        beta: That β.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.excess_error_bound(0.01), 3)
        0.118
    """
    checks.number("excess_risk", excess_risk, 0, ends="[)")
    checks.number("alpha", alpha, 0, 1, "[]")
    checks.number("beta", beta, 0, ends="[)")
    record = cost_named(cost)
    c, s = record.zhang_c, record.zhang_s
    return float(((2 * c) ** s * beta ** (s - 1) * excess_risk) ** (1 / (s - s * alpha + alpha)))


def mirror_bound(radius: float, n: int, pool_size: int, *, cost: str = "logit") -> float:
    """Theorem 13: mirror averaging's expected excess φ-risk is at most this.

    It is 2λφ′(λ)√((n+2) ln M)/(n+1), for `temperature="theory"`.

    Args:
        radius: The L1 radius λ.
        n: The number of rows seen.
        pool_size: The number M of predictors; a stump's two signs count as two.
        cost: The name of φ.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.mirror_bound(2.0, 1_000_000, 100), 3)
        0.011
    """
    checks.integer("n", n, 0)
    checks.integer("pool_size", pool_size, 1)
    return 2 * _lipschitz(radius, cost) * math.sqrt((n + 2) * math.log(pool_size)) / (n + 1)


def ranking_bound(rademacher: float, n: int, *, delta: float = 0.05) -> float:
    """Proposition 25: 4·`rademacher` + 4√(ln(1/δ)/(n−1)).

    The rule with the least training ranking risk is within this of the best of its class.

    Args:
        rademacher: The class's expected Rademacher average over pairs; one sample's estimates it.
        n: The number of training rows.
        delta: The chance that the bound fails.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.ranking_bound(0.01, 10_000), 3)
        0.109
    """
    checks.number("rademacher", rademacher, 0, ends="[)")
    checks.integer("n", n, 2)
    checks.number("delta", delta, 0, 1, "[]")
    return 4 * rademacher + 4 * math.sqrt(-math.log(delta) / (n - 1)) if delta else math.inf


def bayes_ranking_risk(eta: Any, *, weight: Any = None) -> float:
    """The least ranking risk of any score, for binary labels: p(1−p) − ½E|η − η′|.

    Args:
        eta: Each member of the population's true chance of being positive; p is their mean.
        weight: Each member's share of the population, on any scale. By default they are equal.

    Examples:
        >>> import stumprank as sr
        >>> round(sr.theory.bayes_ranking_risk([0.1, 0.9]), 3)
        0.05
    """
    chances = real_values(eta, "the probabilities")
    if not len(chances) or chances.min() < 0 or chances.max() > 1:
        raise InputError("eta must hold one or more probabilities, from 0 to 1")
    weights = weight_values(weight, len(chances))
    weights = np.ones(len(chances)) if weights is None else weights
    if not weights.any():
        raise InputError("the weights are all zero")
    order = np.argsort(chances, kind="stable")
    chances, shares = chances[order], weights[order] / weights.sum()
    # A pair is misranked when its lower member is positive and its higher one is not.
    positive = shares * chances
    below = np.cumsum(positive) - positive / 2
    return float(2 * np.sum((shares - positive) * below))
