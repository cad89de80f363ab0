"""A master scale found from outcomes."""

import math
from dataclasses import replace
from numbers import Integral
from statistics import NormalDist
from string import ascii_uppercase
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._card import editing, rows
from stumprank._data import frames, vectors
from stumprank._data.intake.sampling import Sampling, record_of
from stumprank._data.row_order import require_named
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._spec.card import Content
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.rates import Rates

# Grades are made of these bands of equal weight, or of four for each grade if that is more.
_BANDS = 50
_LEVEL = 0.05


def graded(content: Content, grades: Any, data: Any, label: Any, roles: dict[str, Any]) -> Content:
    """`roles` are the `weight`, `counts` and `validation_group` of `Sampling.of`."""
    if not isinstance(grades, Integral):
        if any(each is not None for each in (data, label, *roles.values())):
            raise InputError("rows serve only to find grades; pass their number, or no rows")
        return editing.graded(content, grades)
    most = checks.integer("the number of grades", grades, 1, len(ascii_uppercase))
    if data is None or label is None:
        raise InputError("to find grades, pass data and a label after their number")
    risk, is_bad, cases = _outcomes(content, data, label, roles)
    starts = _bins.edges_for(risk, cases.amounts, max(_BANDS, 4 * most))
    # Far out on the scale, neighbouring totals stand for the same probability.
    safer, riskier = (content.scale.probabilities(shift - starts) for shift in (1, 0))
    is_usable = (safer > 0) & (safer < riskier)
    bands = np.searchsorted(starts[is_usable], risk, side="right")
    cuts = _cuts(bands, is_bad, cases, most)
    if most > 1 and not len(cuts):
        warn("no bands of points differ in their bad rates beyond chance, so there is one grade")
    limits = map(_roundest, safer[is_usable][cuts - 1], riskier[is_usable][cuts - 1])
    new = editing.graded(content, dict(zip(ascii_uppercase, [*limits, 1.0], strict=False)))
    *earlier, last = new.edits
    text = f"{last.text} They were found from the outcomes of {cases.rows:,} rows."
    return replace(new, edits=(*earlier, replace(last, text=text)))


def _outcomes(
    content: Content, data: Any, label: Any, roles: dict[str, Any]
) -> tuple[Floats, NDArray[np.bool_], Cases]:
    require_named(data, label, *roles.values())
    frame, spec = frames.as_frame(data, content.inputs, "the card"), content.spec()
    record = record_of(content.training, content.settings)
    sampling = Sampling.of(frame, record, label=label, **roles)
    sampling.warn()
    labels = vectors.as_series(vector(frame, label), "the labels")
    vectors.require_length(labels, frame.height, "the labels")
    kept = np.arange(frame.height) if sampling.masses is None else np.flatnonzero(sampling.masses)
    vectors.require_complete(labels[kept], "the labels", kept)
    is_bad = rows.bad_rows(content, labels[kept])
    if is_bad.all() or not is_bad.any():
        raise InputError("finding grades needs both goods and bads")
    cases = Cases(frame.height, sampling.weights, sampling.counts, sampling.groups).where(kept)
    return -spec.score(spec.read(frame), None)[kept], is_bad, cases


def _cuts(bands: Any, is_bad: NDArray[np.bool_], cases: Cases, most: int) -> NDArray[np.intp]:
    """The first band of each grade but the safest, for the grades that keep the most Gini.

    Each rise is tested at 5%, with Bonferroni's correction for the places where it could have been.
    The search takes rows as independent, so it is made stricter until groups bear its answer out.
    """
    count = int(bands.max()) + 1
    needed = demanded = NormalDist().inv_cdf(_LEVEL / max(count, 2)) ** 2
    parts = (cases.masses * own * by for by in (1, cases.each) for own in (is_bad, ~is_bad))
    totals = np.array([np.cumsum([0, *_bins.sums(bands, each, count)]) for each in parts])
    # For each run of bands, from the first index up to the second.
    bads, goods, *squares = totals[:, None, :] - totals[:, :, None]
    usual = totals[2:, -1] / totals[:2, -1]
    spreads = [
        np.where(mass > 0, ratio(square, mass), fallback)
        for mass, square, fallback in zip((bads, goods), squares, usual, strict=True)
    ]
    runs = Rates((bads, goods), (spreads[0], spreads[1]))
    rate, size = runs.observed, runs.rows(runs.observed)
    # A run's part in the AUC: its bads against the safer goods, and against half of its own.
    fits = np.where(bads + goods > 0, bads * (totals[1][:, None] + goods / 2), -np.inf)
    rises = _rise(rate[:, :, None], size[:, :, None], rate[None], size[None])
    while len(cuts := _best(fits, rises >= demanded, most)):
        grades = Rates.of(np.searchsorted(cuts, bands, side="right"), len(cuts) + 1, is_bad, cases)
        rate, size = grades.observed, grades.rows(grades.observed)
        if _rise(rate[:-1], size[:-1], rate[1:], size[1:]).min() >= needed:
            break
        demanded *= 1.25
    return cuts


def _rise(rate: Floats, size: Floats, next_rate: Floats, next_size: Floats) -> Floats:
    """The likelihood-ratio statistic of two rates among so many rows, or 0 if they do not rise."""
    with np.errstate(all="ignore"):
        pooled = (rate * size + next_rate * next_size) / (size + next_size)
        gains = (
            n * (xlogy(p, p / pooled) + xlogy(1 - p, (1 - p) / (1 - pooled)))
            for p, n in ((rate, size), (next_rate, next_size))
        )
        return np.where(next_rate > rate, 2 * sum(gains), 0)


def _best(fits: Floats, may_follow: NDArray[np.bool_], most: int) -> NDArray[np.intp]:
    """By dynamic programming over the last run. `may_follow[i, j, k]` is for i:j, then j:k."""
    best = np.full_like(fits, -np.inf)
    best[0] = fits[0]
    layers, origins = [best], []
    for _ in range(most - 1):
        offers = np.where(may_follow, layers[-1][:, :, None], -np.inf)
        origins.append(offers.argmax(axis=0))
        layers.append(offers.max(axis=0) + fits)
    ends = np.array([layer[:, -1] for layer in layers])
    steps, start = np.unravel_index(ends.argmax(), ends.shape)
    cuts = [len(fits) - 1, int(start)]
    for origin in origins[:steps][::-1]:
        cuts.append(origin[cuts[-1], cuts[-2]])
    return np.array(cuts[-2:0:-1], np.intp)


def _roundest(least: float, limit: float) -> float:
    """The number of the fewest digits from `least` up to, but not at, `limit`."""
    for digits in range(-math.floor(math.log10(least)), 16):
        if least <= (tried := math.ceil(least * 10**digits) / 10**digits) < limit:
            return float(tried)
    return float(least)
