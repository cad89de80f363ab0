"""The one logistic regression outside the solver. It has no penalty, and serves evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stumprank._data.vectors import Floats, dot

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Directions:
    """The ways in which coefficients may move: along `basis`, but for its `held` combinations.

    `basis` has unit curvature near the optimum. So one factorisation serves every nested model,
    and a step costs only a pass over the rows.
    """

    basis: Floats
    # Orthonormal columns.
    held: Floats

    @classmethod
    def every(cls, basis: Floats) -> "Directions":
        return cls(basis, np.zeros((basis.shape[1], 0)))

    def free(self, steps: Floats) -> Floats:
        return steps - self.held @ (self.held.T @ steps)

    def moved(self, steps: Floats) -> Floats:
        return self.basis @ self.free(steps)

    def along(self, gradient: Floats) -> Floats:
        return self.free(self.basis.T @ gradient)


@dataclass(frozen=True)
class Regression:
    # A matrix or a linear operator, with a row for each of the rest.
    design: Any
    weights: Floats
    # The weight of the bad cases.
    bads: Floats
    offsets: Floats | float = 0.0

    def log_odds(self, values: Floats) -> Floats:
        return np.asarray(self.design @ values + self.offsets)

    def deviance(self, values: Floats) -> float:
        return 2 * loss_of(self.log_odds(values), self.weights, self.bads)

    def curvatures(self, values: Floats) -> Floats:
        risk = chances(self.log_odds(values))
        return self.weights * risk * (1 - risk)

    def residuals(self, values: Floats) -> Floats:
        return self.bads - self.weights * chances(self.log_odds(values))

    def likeliest(
        self, start: Floats, directions: Directions, tolerance: float = 1e-11
    ) -> tuple[Floats, float]:
        """The coefficients, and their deviance, which is found to this share of itself."""
        # SciPy is slow to import, and scoring does without it.
        from scipy.optimize import minimize

        def loss(steps: Floats) -> tuple[float, Floats]:
            odds = self.log_odds(start + directions.moved(steps))
            gradient = self.design.T @ (self.weights * chances(odds) - self.bads)
            return loss_of(odds, self.weights, self.bads), directions.along(gradient)

        steps, options = (
            np.zeros(directions.basis.shape[1]),
            {"gtol": tolerance**0.5, "ftol": tolerance},
        )
        found = minimize(loss, steps, jac=True, method="L-BFGS-B", options=options)
        return start + directions.moved(found.x), 2 * float(found.fun)


def loss_of(log_odds: Floats, weights: Floats, bads: Floats) -> float:
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return dot(weights, softplus) - dot(bads, log_odds)


def chances(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


def whitened(gram: Floats) -> tuple[Floats, Floats]:
    """Directions that the rows determine, each of unit length under `gram`; then the others."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    values, vectors = np.linalg.eigh(gram / lengths / lengths.T)
    seen = values > _NEGLIGIBLE
    return (vectors / lengths)[:, seen] / np.sqrt(values[seen]), (vectors / lengths)[:, ~seen]
