"""What each cut-off would accept, and what it would earn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import vectors
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._lending.fairness import cutoff_of
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.periods import evaluated
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.rates import Rates
from stumprank.metrics._intervals import Spread

# A model's scores may all differ, and a card's on a very fine scale.
_MODEL_CUTOFFS, _CARD_CUTOFFS = 200, 2_000
# A rate whose interval reaches this multiple of it rests on under twenty bads or so.
_ROUGH_RATE = 1.5


def cutoffs(
    card: Any,
    data: Any,
    label: Any,
    *,
    gain: Any = None,
    loss: Any = None,
    at: Any = None,
    weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
) -> pl.DataFrame:
    """The approval rate, the bad rate and the profit of each cut-off.

    Args:
        card: A `Scorecard`, which accepts the points at or above a cut-off; or a `Model` or fitted
            classifier, which accepts the scores below it.
        data: The applicants. Those that the card was fitted on flatter it.
        label: Their outcomes, as a column name or a vector.
        gain: What an accepted good earns: a number, a column name, a vector or an expression.
        loss: What an accepted bad costs, as a positive amount, given in the same way.
        at: The cut-offs, or grades, to judge. By default they are all of a card's totals in `data`,
            or 200 quantiles of a model's scores.
        weight: Sampling weights, as a column name or a vector. By default, the fit's column.
        counts: How many independent cases each row stands for. By default, the fit's column.
        validation_group: Rows that share a value count as one source of evidence. By default they
            are found as in the fit. For all three, False means that there are none.

    Returns:
        A row for each `cutoff`, lowest first: the `approval_rate`; the `bad_rate` of those
        accepted, with a 95% interval from `bad_rate_low` to `bad_rate_high`; the
        `declined_bad_rate`; and the shares of `bads_declined` and `goods_declined`. With `gain` and
        `loss`, also the `profit` for each applicant, accepted or not, from `low` to `high`.

    Examples:
        >>> import stumprank as sr
        >>> card = sr.fit_scorecard(sr.datasets.make_loans(2_000), "label", bad=1)
        >>> new = sr.datasets.make_loans(4_000, seed=1)
        >>> table = sr.cutoffs(card, new, "label", gain=100, loss=900)
        >>> table["profit"].max() > table["profit"][0]
        True
    """
    subject = Subject.of(card).with_outcomes()
    if subject.regression:
        raise InputError("cut-offs need a card or a classifier, and this is a regressor")
    rows = ScoredRows.filled(
        subject, data, weight, "data", label=label, counts=counts, validation_group=validation_group
    )
    rows.sampling.warn()
    targets = subject.targets(vector(rows.frame, label), rows.frame.height)
    outcomes = Outcomes.of(
        subject, 1, np.zeros(len(targets), np.intp), targets, rows.risk, rows.cases
    )
    if at is None:
        limits = candidates(outcomes)
    elif not (given := [cutoff_of(subject, each) for each in ([at] if np.isscalar(at) else at)]):
        raise InputError("at is empty; give at least one cut-off, or leave it out")
    else:
        limits = limits_of(subject, np.array(given))
    stakes = Stakes.of(rows.frame, outcomes, gain, loss)
    return table(outcomes, limits, stakes).sort("cutoff")


@dataclass(frozen=True)
class Stakes:
    # What each row would earn if it were accepted.
    earnings: Floats
    # How much less a bad earns than a good. Root mean squares allow for uneven amounts.
    swing: float

    @classmethod
    def of(cls, frame: pl.DataFrame, outcomes: Outcomes, gain: Any, loss: Any) -> "Stakes | None":
        if gain is None and loss is None:
            return None
        if gain is None or loss is None:
            raise InputError("a profit needs both " + argument("gain") + " and " + argument("loss"))
        events = outcomes.events
        gains, usual_gain = _amounts("gain", gain, frame, outcomes, ~events)
        losses, usual_loss = _amounts("loss", loss, frame, outcomes, events)
        return cls(np.where(events, -losses, gains), usual_gain + usual_loss)


def _amounts(
    name: str, given: Any, frame: pl.DataFrame, outcomes: Outcomes, applies: Any
) -> tuple[Floats, float]:
    """Each row's, and the root mean square where it `applies`. Elsewhere it may be missing."""
    if np.isscalar(given) and not isinstance(given, str):
        amount = checks.number(name, given, 0, ends="[)")
        return np.full(len(applies), amount), amount
    role = f"the amounts of {name}"
    series = evaluated(frame, given, name, role)
    if not series.dtype.is_numeric():
        raise InputError(f"{vectors.describe(series, role)} must be numbers, not {series.dtype}")
    amounts = outcomes.own(series.alias("").cast(pl.Float64).to_numpy())
    if (lacking := applies & ~np.isfinite(amounts)).any():
        row = outcomes.own(np.arange(frame.height))[lacking.argmax()]
        raise InputError(f"{vectors.describe(series, role)} are missing or infinite in row {row}")
    among = applies if applies.any() else np.isfinite(amounts)
    known, shares = amounts[among], outcomes.cases.masses[among]
    shares = shares / shares.sum()
    if vectors.dot(known, shares) < 0:
        raise InputError(f"{name} is negative on average; give it as a positive amount")
    return amounts, vectors.dot(np.square(known), shares) ** 0.5


def candidates(outcomes: Outcomes, most: int | None = None) -> Floats:
    """Rising limits at which the accepted differ. A limit accepts the risks below it."""
    is_card = outcomes.subject.card is not None
    most = most or (_CARD_CUTOFFS if is_card else _MODEL_CUTOFFS)
    limits = np.append(_bins.edges_for(outcomes.risk, outcomes.cases.amounts, most), np.inf)
    if not is_card:
        return limits
    # Each cut-off is the lowest total that it accepts.
    risks = np.unique(outcomes.risk)
    return np.asarray(risks[np.searchsorted(risks, limits) - 1] + 1)


def limits_of(subject: Subject, given: Floats) -> Floats:
    """From cut-offs in the subject's own terms."""
    return np.unique(1 - np.ceil(given) if subject.card else given)


def profits(outcomes: Outcomes, limits: Floats, stakes: Stakes) -> pl.DataFrame:
    """The `approval_rate` and the `profit` alone, which cost far less than their intervals."""
    bands, masses = np.searchsorted(limits, outcomes.risk, side="right"), outcomes.cases.masses
    sums = (_bins.sums(bands, v, len(limits) + 1) for v in (masses, masses * stakes.earnings))
    approved, profit = (np.cumsum(each)[:-1] / masses.sum() for each in sums)
    return pl.DataFrame({"approval_rate": approved, "profit": profit})


def table(outcomes: Outcomes, limits: Floats, stakes: Stakes | None) -> pl.DataFrame:
    """The columns of `cutoffs`, for each of the rising `limits`."""
    # The first limit that accepts each row. Some rows are beyond the last.
    bands, count = np.searchsorted(limits, outcomes.risk, side="right"), len(limits)
    own = outcomes.binned(bands, count + 1)
    each = np.array([own.masses, own.sums])
    (mass, bads), (rest, rest_bads) = each.cumsum(1)[:, :-1], each[:, ::-1].cumsum(1)[:, -2::-1]
    approved, rate = mass / (mass + rest), ratio(bads, mass)
    low, high = _bad_rate_intervals(bands, count, outcomes)
    is_card = outcomes.subject.card is not None
    columns = {
        "cutoff": (1 - limits).clip(-(2**62), 2**62).astype(np.int64) if is_card else limits,
        "approval_rate": approved,
        "bad_rate": rate,
        "bad_rate_low": low,
        "bad_rate_high": high,
        "declined_bad_rate": ratio(rest_bads, rest),
        "bads_declined": ratio(rest_bads, bads + rest_bads),
        "goods_declined": ratio(rest - rest_bads, mass + rest - bads - rest_bads),
    }
    if stakes is not None:
        profit, spread = _running_mean(stakes.earnings, bands, count, outcomes.cases)
        least, most = spread.interval(profit)
        # Where few bads were accepted their spread is unseen, but the bad rate's interval has it.
        are_few = high > _ROUGH_RATE * rate
        reach = are_few * approved * stakes.swing * np.array([high - rate, rate - low])
        least, most = np.fmin(least, profit - reach[0]), np.fmax(most, profit + reach[1])
        columns |= {"profit": profit, "low": least, "high": most}
    return pl.DataFrame(columns).fill_nan(None)


def _bad_rate_intervals(bands: Index, count: int, outcomes: Outcomes) -> Floats:
    """The accepted rows of one group and class count as one, with the same sums of weights."""
    cases, order = (
        outcomes.cases,
        np.argsort(bands.astype(np.min_scalar_type(count)), kind="stable"),
    )
    keys = outcomes.events + 2 * (0 if cases.groups is None else cases.groups)
    masses, squares = np.zeros((2, keys.max() + 1))
    ends = np.full((2, count), np.nan)
    for at, added in enumerate(
        np.split(order, np.bincount(bands, minlength=count).cumsum())[:count]
    ):
        np.add.at(masses, keys[added], cases.masses[added])
        np.add.at(squares, keys[added], cases.masses[added] * cases.each[added])
        if len(held := np.flatnonzero(squares)):
            weights, groups = (
                squares[held] / masses[held],
                None if cases.groups is None else held // 2,
            )
            joined = Cases(len(held), weights, masses[held] / weights, groups)
            ends[:, at] = np.ravel(Rates.of(0 * held, 1, held % 2, joined).interval())
    return ends


def _running_mean(values: Floats, bands: Index, count: int, cases: Cases) -> tuple[Floats, Spread]:
    """`Cells.mean` for each band in turn, with the values of the later bands taken as zero.

    A case's error is its total less its mass times the mean. The powers of that expand into sums
    that each row changes once, so all the bands cost one pass.
    """
    cells, unit = cases.whole, np.abs(values).max() or 1.0
    repeats = np.ones(len(cells.masses)) if cells.repeats is None else cells.repeats
    owners = np.arange(cases.rows) if cells.ids is None else cells.ids
    steps = cases.masses * (values / unit) / repeats[owners]
    masses, before = cells.masses / repeats, np.zeros(cases.rows)
    if cells.ids is not None:
        order = np.lexsort((bands, owners))
        earlier = np.cumsum(steps[order]) - steps[order]
        before[order] = earlier - earlier[np.searchsorted(owners[order], owners[order])]

    def total(power: int, of_mass: int) -> Floats:
        """Over the cases: a power of the total so far, times a power of the mass."""
        factors = repeats * masses**of_mass
        if not power:
            return np.full(count, factors.sum())
        changes = factors[owners] * ((before + steps) ** power - before**power)
        return np.cumsum(_bins.sums(bands, changes, count + 1))[:-1]

    mass = total(0, 1)
    mean = total(1, 0) / mass
    squares = (total(2, 0) - 2 * mean * total(1, 1) + mean**2 * total(0, 2)).clip(min=0)
    cubes = total(3, 0) - 3 * mean * total(2, 1) + 3 * mean**2 * total(1, 2) - mean**3 * total(0, 3)
    stderr = np.sqrt(squares * ratio(cells.number, cells.number - 1)) / mass
    skew = np.nan_to_num(ratio(cubes, squares**1.5)).clip(-1, 1)
    return unit * mean, Spread(unit * stderr, cells.effective - 1, skew)
