"""Why an applicant's points are not higher.

A reason is a text. Its shortfall is the sum of baseline minus points over the applicant's bins that
have that text. A whole-number priority holds both the shortfall and the text's place on the card,
so Python and every export just pick an applicant's highest priorities.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._card.gates import gates_of
from stumprank._exports.reasons import LEAST_SHORTFALL, Found, Pool, ReasonOrder
from stumprank._spec.card import Content

# "Just above the cut-off" is this share of the reference population, rounded up to whole scores.
_NEAR_SHARE = 0.05
# Shortfalls that agree to this many decimals are tied, whatever the last bits of their means.
_DECIMALS = 9
_FRACTION_BITS = 30
# Priorities stay exact in a double.
_EXACT_BITS = 52


def ranking_of(content: Content, baseline: str, cutoff: float | str | None) -> ReasonOrder:
    scored, shared = content.scored, content.shared_reasons
    printed = (each.reasons[at] for each in scored for at in each.term.order)
    texts = list(dict.fromkeys(printed))[::-1]
    codes, modulus = {text: code for code, text in enumerate(texts, 1)}, len(texts) + 1
    low, high = content.span
    room = _EXACT_BITS - ((high - low + 1) * modulus).bit_length()
    unit = 2 ** (min(_FRACTION_BITS, room) if shared else _FRACTION_BITS)
    levels = [round(round(b, _DECIMALS) * unit) for b in _baselines(content, baseline, cutoff)]

    # A priority is positive from the least shortfall up.
    least = math.ceil(LEAST_SHORTFALL * unit) * modulus
    priorities = [[0] * len(each.points) for each in scored]
    parts: dict[str, dict[int, list[int]]] = {text: {} for text in texts if text in shared}
    for at, (each, level) in enumerate(zip(scored, levels, strict=True)):
        for slot, (points, text) in enumerate(zip(each.points, each.reasons, strict=True)):
            shortfall = (level - points * unit) * modulus
            if text in shared:
                parts[text].setdefault(at, [0] * len(each.points))[slot] = shortfall
            elif shortfall >= least:
                priorities[at][slot] = shortfall + codes[text] - least
    pools = [Pool(codes[text] - least, list(own.items())) for text, own in parts.items()]
    if not pools:
        # Every priority is known beforehand, so small ranks can stand for them.
        found = sorted({0}.union(*priorities))
        ranks = {priority: rank for rank, priority in enumerate(found)}
        priorities = [[ranks[priority] for priority in own] for own in priorities]
        texts = [texts[priority % modulus - 1] for priority in found[1:]]
    baselines = [level / unit for level in levels]
    terms = [each.term for each in scored]
    # Against the best that each table offers, no fact helps.
    is_gated = baseline != "max" and (content.gated or any(term.is_rule for term in terms))
    gates = gates_of(terms, baselines) if is_gated else [None] * len(terms)
    return ReasonOrder(terms, baselines, priorities, pools, texts, gates)


def detailed(ranking: ReasonOrder, content: Content, found: Found, count: int) -> pl.DataFrame:
    """A row for each reason given, with the terms that share it."""
    codes = ranking.best(found, count).T
    rows, ranks = np.nonzero(codes)
    reasons = pl.Series([None, *ranking.texts], dtype=pl.String).gather(codes[rows, ranks])
    given = pl.DataFrame({"row": rows, "rank": ranks + 1, "reason": reasons})
    parts = []
    for each, level, slots, is_shut in zip(content.scored, ranking.baselines, *found, strict=True):
        gaps = level - np.array(each.points)[slots[rows]]
        counts = (pl.Series(each.reasons).gather(slots[rows]) == reasons).to_numpy()
        at = np.flatnonzero(counts if is_shut is None else counts & ~(is_shut[rows] & (gaps > 0)))
        parts.append(given[at].with_columns(features=pl.lit(each.term.name), shortfall=gaps[at]))
    joined = pl.concat(parts).group_by("row", "rank", "reason")
    return joined.agg(pl.col("features").unique(maintain_order=True), pl.sum("shortfall")).sort(
        "row", "rank"
    )


def _baselines(content: Content, baseline: str, cutoff: float | str | None) -> Sequence[float]:
    if checks.choice("baseline", baseline, ("mean", "cutoff", "max")) == "cutoff":
        return _just_above(content, cutoff)
    if cutoff is not None:
        raise InputError(
            "cutoff has no effect on this baseline; pass "
            + argument("baseline", "cutoff")
            + " with it"
        )
    return [max(c.points) if baseline == "max" else c.term.table.mean() for c in content.scored]


def _just_above(content: Content, cutoff: float | str | None) -> Sequence[float]:
    """Each feature's mean points among the lowest-scoring applicants who are accepted."""
    if cutoff is None:
        raise InputError("reasons against a cut-off need it; pass yours as " + argument("cutoff"))
    if content.earlier is not None:
        raise InputError(
            "baseline='cutoff' needs the applicants near the cut-off, and an override has moved "
            "them; pass the development rows as reference= to with_points, or to calibrate as data"
        )
    if (population := content.population) is None:
        raise InputError(
            "baseline='cutoff' needs the applicants near the cut-off; make the card with "
            "fit_scorecard, or pass reference= to Scorecard.from_model"
        )
    first = int(np.searchsorted(population.totals, content.cutoff(cutoff)))
    if first == len(population.totals):
        raise InputError(
            "no reference applicant reaches "
            + argument("cutoff", cutoff)
            + f"; the best has {population.totals[-1]}"
        )
    weights = np.array(population.weights)
    wanted = _NEAR_SHARE * weights.sum() * (1 - 1e-12)
    near = slice(first, first + int(np.searchsorted(np.cumsum(weights[first:]), wanted)) + 1)
    return [math.fsum(sums[near]) / math.fsum(weights[near]) for sums in population.point_sums]
