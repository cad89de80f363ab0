"""A feature's effect as a plain table, where a slope or rules carry it."""

from dataclasses import replace

import numpy as np

from stumprank._data.feature import Feature, refined
from stumprank._data.vectors import Floats
from stumprank._fit.baseline import in_quantiles
from stumprank._lending.subject import ScoredRows, Subject, slots_of
from stumprank._spec.terms import Table, Term
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio


def banded(term: Term, rows: ScoredRows) -> Term:
    """A slope in tenths of these rows, each with its mean score. The tallies are these rows'."""
    (axis,) = in_quantiles(term.axes, [rows.columns[term.name]], rows.weights)
    axis = replace(axis, edges=axis.edges or ())
    slots, census = _tallied(axis, rows)
    sums = _bins.sums(slots, rows.scaled * term.values(rows.columns, None), axis.slot_count)
    means = np.nan_to_num(ratio(sums, census[:, 1]))[: axis.intervals]
    return Term((axis,), Table.of(np.array([*means, *term.table.scores[1:]]), census))


def of_features(subject: Subject, rows: ScoredRows) -> list[Term]:
    """Each feature's own table, plus its rules where their other conditions are met as often as in
    these rows. Either part alone may only offset the other."""
    mains = {term.name: term for term in subject.terms or () if len(term.axes) == 1}
    parts = {name: [banded(term, rows) if term.slope else term] for name, term in mains.items()}
    for rule in subject.rules:
        meets = [np.isin(np.arange(axis.slot_count), own) for axis, own in rule.conditions]
        pairs = zip(rule.axes, meets, strict=True)
        met = [own[slots_of(axis, rows.columns[axis.name])] for axis, own in pairs]
        for at, (axis, own) in enumerate(zip(rule.axes, meets, strict=True)):
            share = np.average(np.all([*met[:at], *met[at + 1 :]], axis=0), weights=rows.scaled)
            table = Table.of(own * share * rule.table.scores[0], np.zeros((len(own), 2)))
            parts.setdefault(axis.name, []).append(Term((axis,), table))
    return [
        own[0] if len(own) == 1 and name in mains else _sum(own, rows)
        for name, own in parts.items()
    ]


def _sum(terms: list[Term], rows: ScoredRows) -> Term:
    axis, places = refined([term.axes[0] for term in terms])
    scores = [np.take(term.table.scores, own) for term, own in zip(terms, places, strict=True)]
    return Term((axis,), Table.of(np.sum(scores, axis=0), _tallied(axis, rows)[1]))


def _tallied(axis: Feature, rows: ScoredRows) -> tuple[_bins.Index, Floats]:
    slots = slots_of(axis, rows.columns[axis.name])
    tallies = [
        _bins.sums(slots, each, axis.slot_count) for each in (rows.cases.counts, rows.scaled)
    ]
    return slots, np.column_stack(tallies)
