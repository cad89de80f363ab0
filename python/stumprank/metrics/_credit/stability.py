"""Whether two samples' shares of some bins differ, and whether by more than chance."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from stumprank._data.vectors import Floats
from stumprank.metrics._bins import Index
from stumprank.metrics._cases import Cases

# The variance of each independent contrast of a sample's shares, from the largest down, relative
# to that of one row. These are Rao and Scott's design effects over the number of rows.
Noise: TypeAlias = Floats


def stability_index(masses: Floats, rows: float) -> float:
    """The PSI from the two samples' weights in each bin. `rows` is the larger one's size."""
    shares = (masses / masses.sum(axis=1, keepdims=True))[:, masses.any(axis=0)]
    expected, found = np.where(shares > 0, shares, 0.5 / rows)
    return float(((found - expected) * np.log(found / expected)).sum())


def independent(size: float) -> Noise:
    """That of so many independent, unweighted rows."""
    return np.array([1 / size if size else np.inf])


def loudest(noises: Sequence[Noise]) -> Noise:
    return np.asarray(np.max([_spread(each, max(map(len, noises))) for each in noises], axis=0))


def _spread(noise: Noise, contrasts: int) -> Noise:
    return np.interp(np.linspace(0, 1, contrasts), np.linspace(0, 1, len(noise)), noise)


def shift_p_value(masses: Floats, noises: Sequence[Noise]) -> float:
    """The two-sample G-test, from each sample's weight in each bin and its `share_noise`.

    The PSI's own scale would make an alarm of every empty bin. Under groups the statistic is a
    weighted sum of chi-squares, whose first three cumulants are matched to one. The samples'
    noisiest contrasts are taken to be the same, which can only widen it.
    """
    from scipy.special import chdtrc, rel_entr

    shares = masses / masses.sum(axis=1, keepdims=True)
    degrees = max(1, int(np.count_nonzero(shares.any(axis=0))) - 1)
    variances = np.array([_spread(noise, degrees) for noise in noises])
    sizes = 1 / variances.mean(axis=1)
    evidence = (2 * sizes @ rel_entr(shares, sizes @ shares / sizes.sum())).sum()
    weights = variances.sum(axis=0) / variances.sum(axis=0).mean()
    squares, cubes = (weights**2).sum(), (weights**3).sum()
    matched = squares**3 / cubes**2
    return float(chdtrc(matched, max(0.0, matched + (evidence - degrees) * squares / cubes)))


def share_noise(
    cases: Cases, slots: Index, index: Index | None = None, periods: int = 1
) -> list[Noise]:
    """For each period. `slots` are the few bins to compare, and `index` is each row's period."""
    cells = cases.whole if index is None else cases.cells(index, periods)
    noises = [independent(size) for size in cells.effective]
    if cells.ids is None or not cases.rows:
        return noises
    rows, bins = cells.effective_rows, int(slots.max()) + 1
    for period in np.flatnonzero((rows > cells.effective * (1 + 1e-9)) & (cells.number >= 2)):
        ids, own, masses = cells.ids, slots, cases.masses
        if index is not None:
            chosen = np.flatnonzero(index == period)
            ids = (np.cumsum(cells.index == period) - 1)[ids[chosen]]
            own, masses = slots[chosen], masses[chosen]
        groups, number = int(ids.max()) + 1, cells.number[period]
        table = np.bincount(own.astype(np.intp) * groups + ids, masses, bins * groups)
        table = table.reshape(bins, groups) / table.sum()
        shares, products = table.sum(axis=1), np.einsum("ag,bg->ab", table, table)
        centring = np.eye(len(shares)) - shares[:, None]
        if np.count_nonzero(used := shares > 0) < 2:
            continue
        covariance = (centring @ products @ centring.T)[used][:, used] * number / (number - 1)
        relative = covariance / np.sqrt(np.outer(shares[used], shares[used]))
        # The shares add up to one, so the last is zero.
        noises[period] = np.linalg.eigvalsh(relative)[:0:-1].clip(min=1 / rows[period])
    return noises
