"""The long list: what each candidate feature is worth alone, and what is wrong with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtri

from stumprank import _core
from stumprank._base import checks
from stumprank._base.messages import renaming
from stumprank._data import frames, vectors
from stumprank._data.binning import Binning
from stumprank._data.categories import count_labels
from stumprank._data.feature import Feature
from stumprank._data.intake import columns
from stumprank._data.intake.decide import InMemory, decide
from stumprank._data.intake.plan import Intake
from stumprank._data.intake.sampling import Roles, Sampling
from stumprank._data.intake.wishes import Wishes
from stumprank._data.row_order import require_named
from stumprank._data.training import Classes, Training, read_training
from stumprank._data.types import to_value
from stumprank._data.vectors import Floats, dot
from stumprank._lending import likeness
from stumprank._lending.periods import Periods, period_values
from stumprank.metrics._credit.stability import stability_index

_Z = NormalDist().inv_cdf(0.975)
# With more categories than this, those below the share are pooled: noise would pass for signal.
_FEW_CATEGORIES, _RARE_SHARE = 20, 0.005
_LEAK_GINI, _LEAK_ODDS, _LEAK_SHARE = 0.8, 100, 0.05
_CONSTANT_SHARE = 0.999
_UNSTABLE_PSI = 0.25
_INTAKE_FLAGS = {
    columns.LABEL: "leak",
    columns.WEIGHTS: "leak",
    columns.DATE: "date",
    columns.EMPTY: "constant",
}
_SAMPLE_ROWS = 16_384
_BATCH_CELLS = 1 << 23
_SCHEMA: dict[str, Any] = {
    "feature": pl.String,
    "missing_share": pl.Float64,
    "distinct": pl.Int64,
    **dict.fromkeys(("iv", "gini", "low", "high", "psi"), pl.Float64),
    "most_correlated": pl.String,
    "correlation": pl.Float64,
    "flags": pl.List(pl.String),
}


def screen(
    data: Any,
    label: Any,
    *,
    bad: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
    special: Any = None,
    categorical: Any = None,
    edges: Any = None,
    groups: Any = None,
    max_bins: int = 10,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """Judge each candidate feature alone, before any card is fitted.

    Of over 20 categories, those below 0.5% of the rows share a bin. A flag is raised when:

    - "leak": `low` is above 0.8, or 5% of one class lies in bins where its odds are 100 times the
      usual.
    - "id", "date": a fit would leave it out as one. A copy of the label or the weights is a leak.
    - "copy": an earlier column, itself no leak, id or constant, determines it with a correlation of
      0.98 or more.
    - "constant": one bin holds 99.9% of the weight.
    - "unstable": a period's PSI is above 0.25 by more than its sampling noise.

    Args:
        data: A table, which is held in memory. Every column that no other argument names is judged.
        label: The outcome, as a column name or a vector.
        bad: The label of the bad outcome; it may be left out for labels 0 and 1.
        by: Periods or segments, as a column name, a vector or an expression.
        sample_weight: Each row's sampling weight, as a column name or a vector.
        counts: As in `fit_scorecard`.
        validation_group: As in `fit_scorecard`. Intervals and flags count a group as one case.
        special: As in `fit_scorecard`.
        categorical: As in `fit_scorecard`.
        edges: As in `fit_scorecard`.
        groups: As in `fit_scorecard`.
        max_bins: The most intervals, of about equal weight, in a feature.
        n_jobs: The number of threads; every core by default.

    Returns:
        A row for each `feature`, highest `iv` first: `missing_share`, `distinct`, `iv`, `gini` with
        its 95% interval `low` to `high`, the worst `psi` against the first period, the
        `most_correlated` other feature and that `correlation`, and a list of `flags`.

    Examples:
        >>> import polars as pl, stumprank as sr
        >>> loans = sr.datasets.make_loans(2000).with_columns(written_off=pl.col("label") * 500)
        >>> sr.screen(loans, "label", bad=1).select("feature", "flags").row(0)
        ('written_off', ['leak'])
    """
    require_named(data, label, by, sample_weight, counts, validation_group)
    threads, frame = checks.threads(n_jobs), frames.as_frame(data)
    dates = None if by is None else period_values(frame, by)
    others = {"counts": counts, "validation_group": validation_group}
    roles = {"label": label, "sample_weight": sample_weight, **others}
    if isinstance(by, str) and by not in [name for name in roles.values() if isinstance(name, str)]:
        frame = frames.join(column for column in frame if column.name != by)
    given = {"special": special, "categorical": categorical, "edges": edges, "groups": groups}
    source = InMemory(read_training(frame, label, sample_weight, None, others))
    # Every column is judged, so naming one need not keep it from being flagged.
    wishes = replace(Wishes.of(given, roles, source.rows), kept=())
    intake, _ = decide(source, source.survey(), wishes, threads)
    training = replace(intake, dropped={}).apply(source.rows)
    if dates is not None:
        masses = Sampling.read(frame, None, Roles(sample_weight, counts)).masses
        dates = (dates if masses is None else dates.filter(masses > 0))[intake.sources(source.rows)]
    with renaming(positive="bad"):
        classes = Classes.of(training.labels, bad, required=True)

    binning = Binning.of(SimpleNamespace(max_bins=max_bins, **given), training)
    features = _with_frequent_labels(binning, training).features(training, threads)
    counter = _Counter.of(training, intake, classes, dates)
    sample = _core.tables.sample_rows(training.rows, _SAMPLE_ROWS)
    rows: list[dict[str, Any]] = []
    sampled, step = [], max(2, _BATCH_CELLS // training.rows)
    distinct = _core.intake.count_distinct(training.columns, threads)
    for first in range(0, len(features), step):
        some = slice(first, first + step)
        located = _core.tables.locate(features[some], training.columns[some], threads)
        for feature, slots, count in zip(features[some], located, distinct[some], strict=True):
            row: dict[str, Any] = _judged(feature, slots, counter) | {"distinct": count}
            if (reason := intake.dropped.get(feature.name)) is not None:
                row["flags"] = list(dict.fromkeys([*row["flags"], _INTAKE_FLAGS.get(reason, "id")]))
            rows.append(row)
            sampled.append(slots[sample])

    is_sound = [not {*row["flags"]} - {"unstable", "date"} for row in rows]
    values = [column.alias("").gather(sample) for column in training.columns]
    for row, found in zip(rows, likeness.nearest(features, values, sampled, is_sound), strict=True):
        row |= {"most_correlated": found.name, "correlation": found.correlation}
        row["flags"] += ["copy"] * found.is_copy
    return pl.DataFrame(rows, _SCHEMA).sort("iv", descending=True, maintain_order=True)


def _with_frequent_labels(binning: Binning, training: Training) -> Binning:
    """A group for each frequent category. The others then share the bin of unseen ones."""
    groups = dict(binning.groups)
    for column, kind in zip(training.columns, training.types, strict=True):
        name = column.name
        if (kind == "text" or name in binning.categorical) and name not in groups:
            labels = training.storable.get(name) or count_labels(column)
            if len(labels.values) > _FEW_CATEGORIES:
                labels = labels.where(labels.rows >= max(5, _RARE_SHARE * len(column)))
            groups[name] = [
                [each if kind == "text" else to_value(each, kind)] for each in sorted(labels.values)
            ]
    return replace(binning, groups=groups)


@dataclass(frozen=True)
class _Tally:
    """Both are by period, then good or bad, then bin."""

    weights: Floats
    squares: Floats

    def rows(self, axes: tuple[int, ...]) -> Floats:
        """The effective number of rows, over all of `axes`."""
        return np.asarray(self.weights.sum(axes) ** 2 / self.squares.sum(axes))


@dataclass(frozen=True)
class _Counter:
    # Each row's period and class, as one number.
    cells: NDArray[np.intp]
    periods: int
    weights: Floats | None
    # Each row's group, and the rows that a group has in a period, as its rows see it.
    groups: NDArray[np.intp] | None = None
    copies: float = 1.0

    @classmethod
    def of(
        cls, training: Training, intake: Intake, classes: Classes, dates: pl.Series | None
    ) -> "_Counter":
        places = 0 if dates is None else Periods.of(dates).locate(dates).astype(np.intp)
        cells = 2 * places + vectors.is_positive(training.labels, classes.positive).astype(np.intp)
        weights = None if training.weights is None else training.weights / training.weights.mean()
        counter = cls(cells, int(cells.max()) // 2 + 1, weights)
        if (ids := intake.cases(training)) is None:
            return counter
        groups = pl.Series(ids).rank("dense").to_numpy().astype(np.intp)
        sizes = (
            pl.Series(groups * counter.periods + places)
            .unique_counts()
            .to_numpy()
            .astype(np.float64)
        )
        return replace(counter, groups=groups, copies=float((sizes**2).sum() / sizes.sum()))

    def tally(self, slots: NDArray[np.uint32], size: int) -> _Tally:
        places = self.cells * size
        places += slots

        def summed(masses: Floats | None) -> Floats:
            found = np.bincount(places, masses, 2 * self.periods * size)
            return found.astype(np.float64).reshape(-1, 2, size)

        weights = summed(self.weights)
        squares = weights if self.weights is None else summed(self.weights**2)
        return _Tally(weights, squares * self.copies)

    def variance(self, slots: NDArray[np.uint32], influences: Floats, tally: _Tally) -> float:
        """Of the sum of each row's weight times the influence of its class and bin."""
        if self.groups is None:
            return float((tally.squares.sum(axis=0) * influences**2).sum())
        terms = influences[self.cells % 2, slots] * (1 if self.weights is None else self.weights)
        sums = np.bincount(self.groups, terms)
        return dot(sums, sums)


def _judged(feature: Feature, slots: NDArray[np.uint32], counter: _Counter) -> dict[str, Any]:
    tally = counter.tally(slots, feature.slot_count)
    classes, rows = tally.weights.sum(axis=0), tally.rows((0, 2))
    shares = classes.sum(axis=0) / classes.sum()
    gini, low, high = _gini(classes, lambda influences: counter.variance(slots, influences, tally))
    psi, is_unstable = _worst_shift(tally)
    flags = {
        "leak": low > _LEAK_GINI or _has_pure_bins(classes, rows),
        "constant": shares[int(feature.categorical) :].max() >= _CONSTANT_SHARE,
        "unstable": is_unstable,
    }
    return {
        "feature": feature.name,
        "missing_share": shares[-1],
        "iv": stability_index(classes, max(round(rows.min()), 1)),
        "gini": gini,
        "low": low,
        "high": high,
        "psi": psi,
        "flags": [name for name, holds in flags.items() if holds],
    }


def _gini(classes: Floats, variance: Callable[[Floats], float]) -> tuple[float, float, float]:
    """With the bins in order of their bad rates, and DeLong's interval."""
    used = np.flatnonzero(classes.any(axis=0))
    order = used[np.argsort(classes[1, used] / classes[:, used].sum(axis=0), stable=True)]
    totals = classes.sum(axis=1, keepdims=True)
    shares = classes[:, order] / totals
    below = shares.cumsum(axis=1) - shares / 2
    area = float(shares[1] @ below[0])
    influences = np.zeros_like(classes)
    influences[:, order] = (np.array([1 - below[1], below[0]]) - area) / totals
    error = 2 * math.sqrt(variance(influences))
    gini = max(2 * area - 1, 0.0)
    # Putting the bins in order finds about a squared error of Gini in each, even in noise.
    low = max(gini - _Z * error, 0) ** 2 - max(len(used) - 2, 0) * error**2
    return gini, math.sqrt(max(low, 0)), min(gini + _Z * error, 1.0)


def _has_pure_bins(classes: Floats, rows: Floats) -> bool:
    """Whether a good part of one class lies in bins that the other all but never reaches."""
    shares = classes / classes.sum(axis=1, keepdims=True)
    for own, other, count in zip(shares, shares[::-1], rows[::-1], strict=True):
        pure = own > _LEAK_ODDS * other
        # Half a row in each bin keeps a small sample's luck from counting.
        if own[pure].sum() >= max(_LEAK_SHARE, _LEAK_ODDS * 0.5 * pure.sum() / count):
            return True
    return False


def _worst_shift(tally: _Tally) -> tuple[float | None, bool]:
    """The largest PSI against the first period, and whether one is large beyond its own noise."""
    masses, rows = tally.weights.sum(axis=1), tally.rows((1, 2))
    if len(masses) < 2:
        return None, False
    later = range(1, len(masses))
    found = np.array(
        [stability_index(masses[[0, p]], math.ceil(rows[[0, p]].max())) for p in later]
    )
    degrees = max(int(masses.any(axis=0).sum()) - 1, 1)
    # An empty bin counts as half a row of the larger side, which adds to a small side's noise.
    noise = 2 * chdtri(degrees, 0.001) * (1 / rows[0] + 1 / rows[1:])
    return float(found.max()), bool((found > _UNSTABLE_PSI + noise).any())
