"""What the browser draws, as JSON's own types."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stumprank._card.scorecard import Scorecard
from stumprank._data.types import to_text
from stumprank._editor.session import Scored, Session
from stumprank._editor.steps import lines_of, tabled
from stumprank._spec.terms import Term

Json = dict[str, Any]


def described(session: Session, name: str | None) -> Json:
    """With the feature `name` open, or else the most important."""
    first, card = session.cards[0], session.cards[-1]
    printed = dict.fromkeys((term.name for term in tabled(card)), 0.0)
    printed |= {own: size for own, size in card.importances().rows() if own in printed}
    features = [
        {"feature": own, "importance": printed[own]}
        for own in sorted(printed, key=lambda own: -printed[own])
    ]
    columns = session.samples["training"].frame.columns
    reasons = dict.fromkeys(card.features, "only rules use it") | card.dropped
    absent = {n: why for n, why in reasons.items() if n not in printed and n in columns}
    if name not in printed and name not in absent:
        name = max(printed, key=printed.__getitem__)
    figures = [
        {"name": f"Gini, {sample}", "now": own.gini, "first": session.first_ginis[sample]}
        for sample, own in session.scored.items()
    ]
    return {
        "ginis": figures,
        "size": {"name": "Lines", "now": card.lines, "first": first.lines},
        "features": features,
        "absent": list(absent),
        "samples": list(session.samples),
        "open": {"name": name, "reason": absent.get(name), **_table(session, name)},
        "code": session.code,
    }


def _table(session: Session, name: str) -> Json:
    card, lines = session.cards[-1], []
    before = {e.text: t.table.scores[e.at] for t, e in lines_of(session.cards[0], name)}
    printed = {*map(id, tabled(card))}
    own = [
        c for c in card._content.characteristics if c.term.name == name and id(c.term) in printed
    ]
    for each in own:
        term, is_main = each.term, not each.crossed
        samples = [_outcomes(scored, term) for scored in session.scored.values()]
        middles = _middles(session.scored["training"], term) if is_main else {}
        ties = {at: number for number, tied in enumerate(each.tied, 1) for at in tied}
        for entry in term.entries():
            at, members = entry.at, entry.slots[0].members if is_main else ()
            is_locked = at in each.locked
            line = {
                "text": entry.text,
                "kind": entry.kind,
                "points": each.points[at],
                "first": before.get(entry.text),
                "stderr": each.stderr[at] if each.stderr and not is_locked else None,
                "locked": is_locked,
                "tie": ties.get(at),
                "middle": middles.get(at),
                "labels": [term.axes[0].level_text((member,)) for member in members],
                "samples": [sample[at] for sample in samples],
            }
            lines.append(line)
    is_main = len(own) == 1 and not own[0].crossed
    is_ordered = is_main and own[0].feature.edges is not None
    return {
        "lines": lines,
        "is_main": is_main,
        "direction": _direction(card, name) if is_ordered else None,
    }


def _direction(card: Scorecard, name: str) -> str:
    """Empty where the risk may take any shape."""
    shapes = card.settings.get("monotone", "where_supported")
    return (shapes.get(name, "where_supported") if isinstance(shapes, Mapping) else shapes) or ""


def _outcomes(scored: Scored, term: Term) -> list[Json]:
    """Each entry's rows, and its bad rate with a 95% interval unless they are very few."""
    size, places = len(term.table.scores), scored.rows.locate(term)
    outcomes = scored.outcomes.binned(scored.outcomes.own(places), size)
    rates = outcomes.rates()
    figures = np.column_stack([rates.observed, *rates.interval()])
    is_shown = ~outcomes.are_few & np.isfinite(figures).all(axis=1)
    counts = np.bincount(places, scored.rows.sampling.counts, size)
    return [
        {"rows": round(count), "rate": own if shown else None}
        for count, own, shown in zip(counts.tolist(), figures.tolist(), is_shown, strict=True)
    ]


def _middles(scored: Scored, term: Term) -> dict[int, str]:
    """For each interval that can be split: a short value that leaves rows on both sides."""
    (feature,), found = term.axes, {}
    if feature.edges is None or feature.type == "duration":
        return {}
    values, places = scored.rows.columns[feature.name].to_numpy(), scored.rows.locate(term)
    for at in range(feature.intervals):
        own = values[places == at].astype(np.float64)
        own = np.sort(own[np.isfinite(own)])
        if len(own) and own[0] < own[-1]:
            middle = float(own[max(len(own) // 2, np.searchsorted(own, own[0], "right"))])
            low, high = min(own[len(own) // 3], middle), max(own[2 * len(own) // 3], middle)
            short = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
            edge = next(each for each in short if low <= each <= high and each > own[0])
            found[at] = to_text(edge, feature.type)
    return found
