"""Predictions of a real-valued label: deviance and the Lorenz curve, with each row's influence."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stumprank._data.vectors import Floats, dot
from stumprank.metrics._cases import Cases
from stumprank.metrics._intervals import Measured


@dataclass(frozen=True)
class Linearised:
    """A statistic whose error is, to first order, the sum of `parts`, one a row."""

    value: float
    parts: Floats
    cases: Cases
    # The skew of the parts is that of the statistic only if it is a mean.
    is_mean: bool = False

    @classmethod
    def mean(cls, values: Floats, cases: Cases) -> "Linearised":
        shares = cases.masses / cases.masses.sum()
        value = float(np.sum(shares * values))
        return cls(value, shares * (values - value), cases, is_mean=True)

    def __sub__(self, other: "Linearised") -> "Linearised":
        is_mean = self.is_mean and other.is_mean
        return Linearised(self.value - other.value, self.parts - other.parts, self.cases, is_mean)

    def __truediv__(self, other: "Linearised") -> "Linearised":
        value = self.value / other.value
        return Linearised(value, (self.parts - value * other.parts) / other.value, self.cases)

    @property
    def measured(self) -> Measured:
        """With under two cases, the standard error is NaN."""
        cells = self.cases.whole
        stderr, degrees, skew = (float(each[0]) for each in cells.spread(cells.totals(self.parts)))
        return Measured(self.value, stderr, None, degrees, (-np.inf, np.inf), skew * self.is_mean)


def unit_deviances(y: Floats, mean: Floats, power: float | None) -> Floats:
    """Of Tweedie's family or, with no `power`, of a fraction. Not finite outside the domain."""
    from scipy.special import kl_div

    with np.errstate(all="ignore"):
        if power is None:
            return np.asarray(2 * (kl_div(y, mean) + kl_div(1 - y, 1 - mean)))
        if power == 0:
            return np.square(y - mean)
        if power == 1:
            return np.asarray(2 * kl_div(y, mean))
        if power == 2:
            return np.where(mean > 0, 2 * (y / mean - np.log(y / mean) - 1), np.nan)
        a, b = 1 - power, 2 - power
        return 2 * (y**b / (a * b) - y * mean**a / a + mean**b / b)


def constant_model(y: Floats, offsets: Floats, weights: Floats, power: float | None) -> Floats:
    """The predictions of least deviance from one number and the offsets."""
    from scipy.optimize import brentq
    from scipy.special import expit

    if power == 0:
        return offsets + np.average(y - offsets, weights=weights)
    if power is None:
        reach = 50 + np.abs(offsets).max()
        shift = brentq(lambda b: dot(weights, expit(offsets + b) - y), -reach, reach)
        return np.asarray(expit(offsets + shift))
    sizes: Floats = np.exp(offsets - offsets.max())
    return sizes * float(np.average(y / sizes, weights=weights * sizes ** (2 - power)))


def lorenz(
    y: Floats, order: Floats, sizes: Floats, cases: Cases
) -> tuple[pl.DataFrame, Linearised]:
    """The curve of the `label`'s share against the `exposure`'s, from the lowest of `order` up.

    Also its Gini index: twice the area between it and the diagonal.
    """
    tie, weights = np.unique(order, return_inverse=True)[1], cases.masses
    shares = [weights * each / dot(weights, each) for each in (sizes, y)]
    across, up = (np.concatenate([[0], np.cumsum(np.bincount(tie, each))]) for each in shares)
    # For each row: the share that comes before it, less the share that comes after.
    ahead, gained = ((each[1:] + each[:-1] - 1)[tie] for each in (across, up))
    gini = dot(shares[1], ahead)
    parts = shares[1] * (ahead - gini) - shares[0] * (gained + gini)
    return pl.DataFrame({"exposure": across, "label": up}), Linearised(gini, parts, cases)
