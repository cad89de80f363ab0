"""With no feature but the age, each age's own rate. Its curves are Aalen and Johansen's."""

import numpy as np
from scipy.special import logit

from stumprank._data.feature import Feature
from stumprank._fit.hazard.periods import CausePeriods
from stumprank._fit.history import with_history
from stumprank._model.model import Model
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.link import Link
from stumprank._spec.model import About
from stumprank._spec.terms import Table, Term

# A score must be finite, so no chance is nearer than this to 0 or to 1.
_LEAST_CHANCE = 1e-12
# Beyond the oldest age, the rate is that of the oldest ages that hold this many events.
_TAIL_EVENTS = 30


def life_table(periods: CausePeriods, threads: int | None) -> Model:
    ageing, glance = periods.book.ageing, periods.survey().glance
    # A slot for each age from 0, one for all older ones, and one for a missing age.
    census, events = np.zeros((ageing.oldest + 3, 3)), np.zeros(ageing.oldest + 3)
    for rows in periods.batches():
        ages = rows.columns[rows.names.index(ageing.age)].to_numpy().astype(np.intp)
        ends = rows.labels.to_numpy()
        weights = np.ones(rows.rows) if rows.weights is None else rows.weights
        for at, amounts in enumerate((None, weights, weights * ends)):
            census[:, at] += np.bincount(ages, amounts, len(census))
        events += np.bincount(ages, ends, len(census))
    _, weights, positives = census.T
    rates = positives / np.where(weights > 0, weights, 1)
    tail = np.cumsum(events[::-1])[::-1] - events < _TAIL_EVENTS
    rates[-2:] = positives[tail].sum() / weights[tail].sum(), positives.sum() / weights.sum()

    feature = Feature(ageing.age, "number", tuple(map(float, range(1, ageing.oldest + 2))))
    scores = logit(rates.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    body = Additive.of(scores[-1], [Term((feature,), Table.of(scores - scores[-1], census))])
    about = About("", glance.inputs, "logit", (0, 1), Link(), **periods.intake.described())
    return with_history(Model(*body, about), glance, threads)
