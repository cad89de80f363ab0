"""The search for a card that treats groups more alike, and what that costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import metrics
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._core import stats
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._lending.fairness import ProtectedGroups, warn_if_feature
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank._spec import listing
from stumprank._spec.recipe import Unsaved
from stumprank._spec.terms import Term, parts_of

_STEPS = 10
# Of all the moves, judged without a refit on at most so many rows, these few are refitted.
_SCREENED_ROWS = 20_000
_REFITS = 3
# Added to each move's cost in Gini, so that a large gain beats a tiny one that is free.
_STEP_COST = 0.01
_LEAST_GAIN = 0.005
_NEAR_PARITY = 0.97


@dataclass(frozen=True)
class _Trial:
    """Rows on which cards are judged at one approval rate."""

    rows: ScoredRows
    events: Floats
    groups: ProtectedGroups
    approval_rate: float

    @classmethod
    def of(
        cls, subject: Subject, rows: ScoredRows, label: str, group: str, rate: float
    ) -> "_Trial":
        events = subject.targets(vector(rows.frame, label), rows.frame.height)
        groups = ProtectedGroups.of(rows, group)
        if groups.solid.sum() < 2:
            raise InputError(
                f"column {group!r} needs two groups with at least 30 rows and 2% of the weight, in "
                "both train and test"
            )
        return cls(rows, events, groups, rate)

    def scored(self, card: Scorecard) -> ScoredRows:
        return ScoredRows.of(Subject.of(card), self.rows.frame, self.rows.sampling)

    def approvals(self, risk: Floats) -> tuple[Floats, int, int, float]:
        """Each row's approval; the least and the most approved large groups; and their ratio."""
        approved = stats.top_shares(-risk, self.rows.weights, [self.approval_rate])[0]
        rates = self.groups.approval_rates(approved)
        least, most = (
            int(np.argmin(np.where(self.groups.solid, rates, 2))),
            self.groups.favoured(rates),
        )
        return approved, least, most, float(rates[least] / (rates[most] or 1))

    def judge(self, risk: Floats) -> tuple[float, float]:
        """The lowest impact ratio, and the Gini."""
        return self.approvals(risk)[3], metrics.gini(self.events, risk, weight=self.rows.weights)


@dataclass(frozen=True)
class _Move:
    text: str
    # For `refit`.
    changes: dict[str, Any]
    # The features that it changes.
    size: int = 1


def fairer_alternatives(
    card: Scorecard,
    train: Any,
    test: Any,
    label: str,
    *,
    group: str,
    approval_rate: float,
    weight: str | Literal[False] | None = None,
    counts: str | Literal[False] | None = None,
    validation_group: str | Literal[False] | None = None,
) -> pl.DataFrame:
    """Cards with a better impact ratio, each with its cost in Gini.

    Each step drops features or joins some bins of one, and refits. It takes the move that gains
    the most impact ratio for the Gini that it loses, on `train` alone. The group is never a
    feature. The search is greedy, so finding nothing does not prove that nothing exists.

    Args:
        card: The card to start from.
        train: The rows to search and refit on.
        test: Other rows, on which the candidates are judged.
        label: The column of outcomes.
        group: The column of groups. Those under 30 rows or 2% of the weight are not compared.
        approval_rate: The share that every candidate approves. Ties at the cut count in part.
        weight: The column of sampling weights. By default, the one that the card was fitted with.
        counts: The column of how many cases each row stands for. By default, the fit's.
        validation_group: The column that ties an applicant's rows together. By default they are
            found as in the fit. For all three, False means that there are none.

    Returns:
        A row for each `step`, from the card itself at 0, with the `change` that it adds. On `test`:
        the lowest `impact_ratio`, with its 95% interval from `low` to `high`, that `group` and its
        `reference`; the `gini`, and its `gini_change` from step 0 with a paired interval. A row is
        on the `frontier` if no other is better at both. `card` holds the `Scorecard`.

    Examples:
        >>> import stumprank as sr
        >>> train, test = (sr.datasets.make_loans(2_000, seed=seed) for seed in (0, 1))
        >>> card = sr.fit_scorecard(train.drop("region"), "label", bad=1)
        >>> policy = {"group": "region", "approval_rate": 0.7}
        >>> found = sr.fairer_alternatives(card, train, test, "label", **policy)
        >>> found["card"][0] == card
        True
    """
    if not isinstance(card, Scorecard):
        raise InputError(f"the search refits a Scorecard, not this {type(card).__name__}")
    roles = (
        each
        for each in (weight, counts, validation_group)
        if each is not None and each is not False
    )
    if not all(isinstance(each, str) for each in (label, group, *roles)):
        raise InputError(
            "label, group, weight, counts and validation_group must be names of columns of both "
            "train and test"
        )
    subject, rate = Subject.of(card), checks.number("approval_rate", approval_rate, 0, 1)
    others = {"label": label, "counts": counts, "validation_group": validation_group}
    searched, judged = (
        _Trial.of(
            subject, ScoredRows.filled(subject, data, weight, role, **others), label, group, rate
        )
        for role, data in (("train", train), ("test", test))
    )
    warn_if_feature(subject, searched.groups, "every alternative leaves it out")
    for trial in (searched, judged):
        trial.rows.sampling.warn()
    rows = searched.rows
    sampled = np.random.default_rng(0).random(len(rows.risk)) * len(rows.risk) < _SCREENED_ROWS
    screen = _Trial.of(subject, rows.where(sampled), label, group, rate)

    def refit(start: Scorecard, changes: dict[str, Any]) -> Scorecard:
        return start.refit(rows.frame, label, **changes, **_roles(start, rows, validation_group))

    path, uses_group = [("none", card)], group in card.features
    if (current := refit(card, {"drop": [group] * uses_group})) != card:
        path.append((f"drop {group}" if uses_group else "refit", current))
    refused: set[str] = set()
    for _ in range(_STEPS):
        now = searched.judge(searched.scored(current).risk)
        if now[0] >= _NEAR_PARITY:
            break
        tried = []
        for move in _promising(current, screen, refused):
            try:
                tried.append((move, refit(current, move.changes)))
            except InputError:
                # It would lose an edit, such as a bin's wording.
                refused.add(move.text)
        results = [searched.judge(searched.scored(each).risk) for _, each in tried]
        # Small steps come first, so that the table shows the cheap alternatives too; but not one
        # that a larger step beats on both counts.
        merits = [
            0 if np.greater(results, own).all(axis=1).any() else _merit(now, own) / move.size
            for (move, _), own in zip(tried, results, strict=True)
        ]
        if max(merits, default=0) <= 0:
            break
        move, current = tried[int(np.argmax(merits))]
        path.append((move.text, current))
    return _table(path, judged)


def _roles(card: Scorecard, rows: ScoredRows, validation_group: Any) -> dict[str, Any]:
    """The arguments with which a refit reads these rows as the search does."""
    roles, saved = rows.sampling.roles, card.settings
    wanted = {"sample_weight": roles.weight, "counts": roles.counts}
    if isinstance(saved.get("validation"), Unsaved):
        # A card does not keep its held-out rows, and the test rows must stay unseen.
        wanted["validation"] = None
    fitted = saved.get("validation_group")
    is_at_hand = fitted is False or (isinstance(fitted, str) and fitted in rows.frame)
    if validation_group is not None or not is_at_hand:
        wanted["validation_group"] = validation_group
    return {name: given for name, given in wanted.items() if given != saved.get(name)}


def _merit(before: tuple[float, float], after: tuple[float, float]) -> float:
    return (after[0] - before[0] - _LEAST_GAIN) / (max(0.0, before[1] - after[1]) + _STEP_COST)


def _promising(card: Scorecard, trial: _Trial, refused: set[str]) -> list[_Move]:
    """The best moves of a few features, judged with the other features' points held still."""
    rows, scored = trial.scored(card), card._content.scored
    now, kept = trial.judge(rows.risk), (card.settings or {}).get("keep") or ()
    best, links = list[tuple[float, _Move]](), dict[str, float]()
    behind = trial.groups.index == trial.approvals(rows.risk)[1]
    locked = {each.term.name for each in scored if each.locked}
    # A refit drops a pair's grid and rules together, by their one name.
    for terms in parts_of(each.term for each in scored if any(each.points)):
        if (term := terms[0]).name in locked:
            continue
        places, scores = rows.locate(term), np.array(term.table.scores)
        tried = [
            (move, trial.judge(rows.risk + (scores - new)[places])) for move, new in _joins(term)
        ]
        if len(scored) > 1 and term.name not in ([kept] if isinstance(kept, str) else kept):
            points = sum(map(rows.values, terms))
            tried.append((_dropping([term.name]), trial.judge(rows.risk + points)))
            links[term.name] = _association(places, behind)
        merits = [(_merit(now, after), move) for move, after in tried if move.text not in refused]
        best += [max(merits, key=lambda each: each[0])] if merits else []
    best.sort(key=lambda each: -each[0])
    # A refit passes a dropped feature's part to the group's next proxy, so those also go together.
    proxies = sorted(links, key=lambda name: -links[name])
    sizes = range(2, min(_REFITS, len(proxies), len(card.features) - 1) + 1)
    singles = [move for merit, move in best[:_REFITS] if merit > 0]
    return singles + [_dropping(proxies[:size]) for size in sizes]


def _association(places: Index, members: NDArray[np.bool_]) -> float:
    """How well a table's bins tell who is in a group: the sum of squares between them."""
    rows = np.bincount(places)
    return float((np.bincount(places, members - members.mean()) ** 2 / rows.clip(min=1)).sum())


def _dropping(names: list[str]) -> _Move:
    return _Move(f"drop {' and '.join(names)}", {"drop": names}, len(names))


def _joins(term: Term) -> Iterator[tuple[_Move, Floats]]:
    """Ways to join bins, each with a first guess at the points that would follow."""
    axis, name = term.axes[0], term.name
    scores, weights = np.array(term.table.scores), np.array(term.table.weights)
    if len(term.axes) > 1:
        return
    chain = (
        sorted(range(1, axis.missing_slot), key=lambda at: scores[at])
        if axis.categorical
        else list(range(axis.intervals))
    )
    ends = range(2, len(chain))
    runs = {*pairwise(chain), *(tuple(chain[:k]) for k in ends), *(tuple(chain[-k:]) for k in ends)}
    for run in map(list, sorted(runs)):
        if len(run) == len(chain) or not weights[run].any():
            continue
        points, keys = scores.copy(), np.arange(len(scores))
        points[run], keys[run] = np.average(scores[run], weights=weights[run]), run[0]
        joined, places = axis.merged(keys)
        bins = (
            {"groups": listing.groups_of([joined])}
            if axis.categorical
            else {"edges": listing.edges_of([joined])}
        )
        text = f"in {name}, make one bin of {list(joined.slots())[places[run[0]]].text}"
        yield _Move(text, bins), points


def _table(path: list[tuple[str, Scorecard]], trial: _Trial) -> pl.DataFrame:
    records, names, design = [], trial.groups.values.names, trial.rows.cases.options
    for step, (change, card) in enumerate(path):
        risk = trial.scored(card).risk
        approved, least, most, _ = trial.approvals(risk)
        paired = metrics.compare_auc(trial.events, risk, trial.rows.risk, **design)
        record = {"step": step, "change": change, "features": len(card.features)}
        record |= {
            name: float(values[least])
            for name, values in trial.groups.impact(approved, most).items()
        }
        record |= {"group": names[least], "reference": names[most], "gini": trial.judge(risk)[1]}
        ends = {"gini_change_low": 2 * paired.low, "gini_change_high": 2 * paired.high}
        records.append(record | {"gini_change": 2 * paired.difference, **ends})
    table = pl.DataFrame(records).fill_nan(None)
    both = table["impact_ratio", "gini"].to_numpy()
    beaten = [((both >= own).all(axis=1) & (both > own).any(axis=1)).any() for own in both]
    cards = pl.Series([card for _, card in path], dtype=pl.Object)
    return table.with_columns(frontier=~np.array(beaten), card=cards)
