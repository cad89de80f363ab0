"""How much each position is looked at, from the documents that were shown at several.

A click's chance is its position's bias times a free value for its query and document. Given a
document's number of clicks, that value cancels: they fall on its positions in proportion to
impressions times bias. So nothing that the live ranker knew about the document can mislead.

The estimate leans towards a power law. The intervals do not, except between neighbouring positions
with few clicks, and below the last position to which a document moved their lower end is 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.vectors import Floats

# The log of the bias is straight in that of the position between knots. A position is a knot once
# moved documents have had this many clicks since the last, and if it is this much deeper.
_CLICKS_A_KNOT = 20
_LEAST_SPACING = 1.05
# The precision of a prior on each step between knots. It only keeps an unknown step finite.
_PRIOR = 0.01
# How far the log of the bias may stray from a power law, over one unit of log position.
_STRAYS = np.geomspace(0.03, 3, 15)
_MOST_STEPS = 100
_TOLERANCE = 1e-9
# A log is refused if this share of its clicks lie where the bias is not known to this factor.
_DOUBTFUL_SHARE = 0.25
_WIDEST_FACTOR = 3.0


@dataclass(frozen=True)
class Bias:
    """Relative to the first position, with 95% intervals."""

    positions: tuple[int, ...]
    values: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...]

    def chances(self, positions: Floats) -> Floats:
        """Of being seen, if the best position always is."""
        return np.asarray(np.interp(positions, self.positions, self.values) / max(self.values))

    def described(self) -> dict[str, Any]:
        pairs = tuple(zip(self.positions, self.values, strict=True))
        return {"position_bias": pairs, "position_bias_intervals": self.intervals}


def estimate_bias(cells: pl.DataFrame) -> Bias:
    """`cells` are as `showings.cells` gives them."""
    positions, places = np.unique(cells["position"].to_numpy(), return_inverse=True)
    tells = ((pl.len() > 1) & (pl.sum("clicks") > 0)).over("document")
    telling = cells.with_columns(place=places).filter(tells)
    if telling.is_empty():
        raise _refusal("no clicked document of a query is seen at two positions")
    moves, depths = _Moves.of(telling, len(positions)), np.log(positions - positions[0] + 1)
    knots = _knots(depths, moves.information(np.zeros(len(positions))).diagonal())
    # Each column is one step between knots: how much of it lies above each position.
    basis = ((depths[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    steps, covariance, degrees = moves.fit(basis)
    if degrees < 1:
        raise _refusal("documents move so little that their clicks are too few to compare")
    variances = ((basis @ covariance) * basis).sum(axis=1).clip(min=0)
    reach, free = stdtrit(degrees, 0.975) * np.sqrt(variances), basis @ steps
    logs = basis @ _towards_a_power_law(steps, covariance, np.diff(knots))
    # Nothing is known below the last document that moved, so the bias is held level there.
    is_unknown = depths > knots[-1]

    clicks = np.bincount(places, cells["clicks"].to_numpy())
    is_doubtful = is_unknown | ~(reach <= np.log(_WIDEST_FACTOR))
    # An estimate that is too low makes its clicks count for more, and one too high hides them.
    weights = (clicks, clicks * np.exp(np.minimum(-logs, 50)))
    if any(each[is_doubtful].sum() > _DOUBTFUL_SHARE * each.sum() for each in weights):
        raise _refusal(
            f"documents move so little that the bias of position {positions[is_doubtful][0]:.0f} "
            f"is not known to within a factor of {_WIDEST_FACTOR:g}"
        )
    # The intervals assume no law, but always hold the estimate.
    reach = reach.clip(max=50)
    low = np.where(is_unknown, 0, np.exp(np.minimum(free - reach, logs)))
    high = np.exp(np.maximum(free + reach, logs))
    intervals = tuple(zip(low.tolist(), high.tolist(), strict=True))
    return Bias(tuple(map(int, positions)), tuple(np.exp(logs).tolist()), intervals)


def _towards_a_power_law(steps: Floats, covariance: Floats, widths: Floats) -> Floats:
    """The steps' posterior mean, if they stray from one slope by as much as the log suggests.

    Errors add up down the page, and a bias that is too low gives a few clicks a great weight.
    """
    means, evidence = [], []
    for stray in _STRAYS:
        prior = np.outer(widths, widths) / _PRIOR + stray**2 * np.diag(widths)
        solved = np.linalg.solve(prior + covariance, steps)
        means.append(prior @ solved)
        evidence.append(-(steps @ solved + np.linalg.slogdet(prior + covariance)[1]) / 2)
    return np.asarray(np.average(means, axis=0, weights=np.exp(evidence - np.max(evidence))))


def _refusal(sign: str) -> InputError:
    return InputError(
        f"this log cannot tell position from relevance: {sign}. Run a swap experiment, in which "
        "some visits show neighbouring results in each other's place, or pass known chances of "
        "being seen as "
        + argument("propensity")
        + ". If documents do move but their features change between "
        "visits, name them with "
        + argument("document")
        + " and their query with "
        + argument("validation_group")
    )


def _knots(depths: Floats, information: Floats) -> Floats:
    """From the top to the deepest position that any document has moved to or from."""
    knots, gathered = [0.0], 0.0
    for depth, own in zip(depths[1:].tolist(), information[1:].tolist(), strict=True):
        gathered += own
        if own > 0 and gathered >= _CLICKS_A_KNOT and depth >= knots[-1] + np.log(_LEAST_SPACING):
            knots, gathered = [*knots, depth], 0.0
    return np.array([*knots[: max(len(knots) - 1, 1)], depths[information > 0][-1]])


@dataclass(frozen=True)
class _Moves:
    """A cell for each position of each clicked document that moved."""

    document: NDArray[np.intp]
    place: NDArray[np.intp]
    shown: Floats
    clicks: Floats
    # By document.
    totals: Floats
    positions: int

    @classmethod
    def of(cls, cells: pl.DataFrame, positions: int) -> "_Moves":
        document, clicks = cells["document"].rle_id().to_numpy(), cells["clicks"].to_numpy()
        # Weights have no unit, so the least that was ever clicked stands for one click.
        clicks = clicks / clicks[clicks > 0].min()
        place, shown = cells["place"].to_numpy(), cells["shown"].to_numpy()
        totals = np.bincount(document, clicks).astype(np.float64)
        return cls(document.astype(np.intp), place, shown, clicks, totals, positions)

    def shares(self, logs: Floats) -> Floats:
        """Each cell's expected share of its document's clicks."""
        looks = self.shown * np.exp(np.maximum(logs - logs.max(), -200))[self.place]
        return np.asarray(looks / np.bincount(self.document, looks)[self.document])

    def information(self, logs: Floats) -> csr_array:
        shares = self.shares(logs)
        return self._spread(shares, self.totals[self.document] * shares)

    def _spread(self, shares: Floats, weights: Floats) -> csr_array:
        """Σ weight · v vᵀ over the cells, where v is a cell's position less its document's mean."""
        shape = (len(self.totals), self.positions)
        totals = np.bincount(self.document, weights)[self.document]
        means, own, wide = (
            csr_array((each, (self.document, self.place)), shape)
            for each in (shares, weights, totals * shares)
        )
        squares, cross = csr_array((weights, (self.place,) * 2), shape[1:] * 2), own.T @ means
        return squares - cross - cross.T + wide.T @ means

    def fit(self, basis: Floats) -> tuple[Floats, Floats, int]:
        """By Newton's method: the steps, their covariance, and its degrees of freedom."""
        steps, prior = np.zeros(basis.shape[1]), _PRIOR * np.eye(basis.shape[1])
        for _ in range(_MOST_STEPS):
            shares = self.shares(basis @ steps)
            errors = self.clicks - self.totals[self.document] * shares
            slope = basis.T @ np.bincount(self.place, errors, self.positions) - prior @ steps
            inverse = np.linalg.inv(basis.T @ (self.information(basis @ steps) @ basis) + prior)
            longest = np.abs(basis @ inverse @ slope).max()
            # A logit's curvature changes little within a step of one.
            steps += inverse @ slope / max(longest, 1)
            if longest < _TOLERANCE:
                break
        # The errors are the cells' own, so that weights and unlike visits do not narrow intervals.
        free = len(shares) - len(self.totals)
        degrees = free - len(steps)
        squares = errors**2 / (1 - shares).clip(min=1e-12) * free / max(degrees, 1)
        noise = basis.T @ (self._spread(shares, squares) @ basis) + prior
        return steps, inverse @ noise @ inverse, degrees
