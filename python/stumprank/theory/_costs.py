"""The four costs, with the functions and constants that the bounds need."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stumprank import _core
from stumprank._base.errors import InputError

Function = Callable[[ArrayLike], Any]
LN2 = math.log(2)


@dataclass(frozen=True)
class Cost:
    """A convex cost. Its functions take a number or an array, and return the same.

    Attributes:
        name: `"logit"`, `"exp"`, `"psi"` or `"hinge"`.
        phi: φ. A score f on a label y = ±1 loses φ(−y·f).
        derivative: φ′.
        link: The best score where the chance of a positive is η.
        probability: The inverse of the link, or None where it has none.
        entropy: H(η), the expected loss of the best score. With m = min(η, 1 − η), it is the
            entropy in bits, 2√(η(1 − η)), m(2 + ln((1 − m)/m)) and 2m, for the four costs in turn.
        zhang_c, zhang_s: The constants c and s of |½ − η|ˢ ≤ cˢ(1 − H(η)). For `psi` they are
            numerical, and for `logit` the thesis gives the looser c = 1/√2.
        variance_constant: L_φ of Lemma 14, or None where it is not finite.
    """

    name: str
    phi: Function = field(repr=False)
    derivative: Function = field(repr=False)
    link: Function = field(repr=False)
    probability: Function | None = field(repr=False)
    entropy: Function = field(repr=False)
    zhang_c: float
    zhang_s: int
    variance_constant: float | None


def _on_scores(formula: Callable[[Any], Any]) -> Function:
    def function(x: ArrayLike) -> Any:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            return np.asarray(formula(np.asarray(x, dtype=np.float64)))[()]

    return function


def _on_chances(formula: Callable[[Any], Any]) -> Function:
    def checked(eta: Any) -> Any:
        if not np.all((eta >= 0) & (eta <= 1)):
            raise InputError("eta must hold probabilities, from 0 to 1")
        return formula(eta)

    return _on_scores(checked)


def _logistic(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def _logit(eta: Any) -> Any:
    return np.log(eta) - np.log1p(-eta)


def _from_core(name: str, link: Callable[[Any], Any], **rest: Any) -> Cost:
    """φ and φ′ are those that the solvers use, and the entropy follows from them and the link."""

    def term(order: int, x: Any) -> Any:
        # The core's φ(0) may be off in its last bit.
        terms, at_zero = (_core.stats.cost_terms(name, each) for each in (np.ravel(x), np.zeros(1)))
        return np.asarray(terms[order].reshape(np.shape(x)) / at_zero[0][0])

    def entropy(eta: Any) -> Any:
        best = link(eta)
        return sum(np.where(p > 0, p * term(0, x), 0) for p, x in ((eta, -best), (1 - eta, best)))

    phi, derivative = (_on_scores(partial(term, order)) for order in (0, 1))
    return Cost(name, phi, derivative, _on_chances(link), entropy=_on_chances(entropy), **rest)


_COSTS = (
    _from_core(
        "logit",
        link=_logit,
        probability=_on_scores(_logistic),
        zhang_c=math.sqrt(LN2 / 2),
        zhang_s=2,
        variance_constant=2 / LN2 - 2,
    ),
    _from_core(
        "exp",
        link=lambda eta: _logit(eta) / 2,
        probability=_on_scores(lambda f: _logistic(2 * f)),
        zhang_c=math.sqrt(0.5),
        zhang_s=2,
        variance_constant=0.0,
    ),
    _from_core(
        "psi",
        link=_logit,
        probability=_on_scores(_logistic),
        # Found numerically, and rounded up so that the bound holds.
        zhang_c=0.5282,
        zhang_s=2,
        variance_constant=2.0,
    ),
    _from_core(
        "hinge",
        link=lambda eta: np.sign(2 * eta - 1),
        probability=None,
        zhang_c=0.5,
        zhang_s=1,
        variance_constant=None,
    ),
)


def cost(name: str) -> Cost:
    """A cost's functions (`phi`, `derivative`, `link`, `probability`, `entropy`) and constants.

    Args:
        name: `"logit"`, `"exp"`, `"psi"` or `"hinge"`.

    Examples:
        >>> import stumprank as sr
        >>> float(sr.theory.cost("exp").probability(0.0))
        0.5
    """
    for known in _COSTS:
        if known.name == name:
            return known
    raise InputError(f"cost must be 'logit', 'exp', 'psi' or 'hinge', not {name!r}")
