"""Harrell's concordance index: the U-statistic of ranking under censoring."""

from typing import Any

import numpy as np

from stumprank._base.errors import InputError
from stumprank._core import stats
from stumprank._data import lives, vectors
from stumprank._data.vectors import Floats, dot
from stumprank.metrics import _inputs
from stumprank.metrics._cases import Cases
from stumprank.metrics._docs import documented
from stumprank.metrics._inputs import Mask, WeightKind
from stumprank.metrics._intervals import Estimate, Measured, Scale

_FEW_EVENTS = 10


@documented
def concordance(
    duration: Any,
    event: Any,
    risk: Any,
    *,
    entry: Any = None,
    cause: Any = None,
    horizon: float | None = None,
    level: float = 0.95,
    scale: Scale = "logit",
    weight: Any = None,
    weight_kind: WeightKind = "sampling",
    counts: Any = None,
    validation_group: Any = None,
) -> Estimate:
    """Harrell's C: how often a row's event comes with a higher risk than a row that outlasts it.

    Each event is paired with every row that is at risk then, but for those with an event at the
    same time. Equal risks count half. It takes O(n log n) time.

    Args:
        duration: Each row's age when it ended, or when it was last seen.
        event: Whether it ended, as booleans or 0 and 1; or, with `cause`, how.
        risk: Each row's risk. Higher means sooner.
        entry: Each row's age when it came under observation. It is at risk only after that.
        cause: The value of `event` that counts. A row that ends otherwise is censored then.
        horizon: Only events up to this age count.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loan_panel(2000).unique("loan", keep="last")
        >>> age, status, risk = loans["age"], loans["status"], -loans["credit_score"]
        >>> found = sr.metrics.concordance(age, status, risk, cause="default")
        >>> 0.5 < found.low < found.value < found.high
        True
    """
    events = _events(event, cause)
    exits = _times(duration, len(events), "the durations")
    entries = np.full(len(events), -np.inf)
    if entry is not None:
        entries = _times(entry, len(events), "the entries")
        lives.require_order(entries, exits, events)
    if horizon is not None:
        events = events & (exits <= _times([horizon], 1, "the horizon")[0])
    cases = Cases.of(len(events), weight, counts, validation_group, weight_kind).weighty()
    risks = _inputs.score_values(risk, len(events), "the risks")
    if (found := measure(entries, exits, events, risks, cases)) is None:
        raise InputError("no event has a row that outlasts it, so there is no pair to judge")
    return found.reported(level, scale)


def measure(
    entries: Floats, exits: Floats, events: Mask, risks: Floats, cases: Cases
) -> Measured | None:
    """With the standard error of its Hoeffding projection. None if there is no pair."""
    masses = cases.masses
    right, partners = stats.censored_partners(entries, exits, events, masses, risks)
    # Each pair is met from both of its rows. Sums of weights that come and go leave rounding.
    pairs = dot(masses, partners) / 2
    if not pairs > 1e-12 * masses[events].sum() * masses.sum():
        return None
    value = min(max(dot(masses, right) / 2 / pairs, 0.0), 1.0)
    found = cases.measured(value, masses * (right - value * partners) / pairs)
    if (count := cases.effective(events)) < _FEW_EVENTS:
        return found._replace(doubt=f"it rests on only {count:.0f} events")
    return found


def _events(event: Any, cause: Any) -> Mask:
    series = vectors.as_series(event, "the events")
    vectors.require_complete(series, "the events")
    found = lives.distinct(series)
    if cause is None and not {*found} <= {0, 1}:
        raise InputError(
            f"{vectors.describe(series, 'the events')} hold {found[:6]}; say which one counts "
            "with cause=, or give booleans"
        )
    if cause is not None and (np.ndim(cause) or cause not in found):
        raise InputError(f"cause={cause!r} is not among the events, which hold {found[:6]}")
    counted = 1 if cause is None else cause
    if counted not in found:
        return np.zeros(len(series), bool)
    return vectors.is_positive(series, found[found.index(counted)])


def _times(given: Any, rows: int, role: str) -> Floats:
    series = vectors.as_series(given, role)
    vectors.require_length(series, rows, role)
    return vectors.real_values(series, role)
