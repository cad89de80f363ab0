"""What a validator asks of a model's tables, however well it ranks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from stumprank._data import frames, matching
from stumprank._data.vectors import Floats
from stumprank._lending import drift
from stumprank._lending.effects import sampled
from stumprank._lending.likeness import centred_ranks
from stumprank._lending.outcomes import Outcomes
from stumprank._lending.subject import ScoredRows, Subject, slots_of
from stumprank._spec.terms import Term
from stumprank.metrics._credit.means import Linearised, constant_model

ELDERLY = 62
_ADULT, _OLDEST = 18, 100
# These many rows measure a correlation to two digits, and show the worst of an interaction.
_CORRELATED_ROWS, _AGED_ROWS = 20_000, 1_000
_NO_ANSWER = {"", "?", "-", "na", "n/a", "null", "missing", "unknown", "not provided"}


@dataclass(frozen=True)
class Trend:
    """How a table's risk goes with the outcome, with no other feature held still."""

    feature: str
    # Of the table's values with its bins' mean outcomes.
    correlation: float
    # Small if they run against each other.
    p_value: float


def trends(
    effects: Sequence[Term], rows: ScoredRows, whole: Outcomes, in_bins: Callable[[Term], Outcomes]
) -> list[Trend]:
    """For each feature's effect, the worst of what training and these rows show."""
    subject, expected = whole.subject, _offset_alone(rows, whole)
    errors = whole.targets if expected is None else whole.targets - expected
    noise = Linearised.mean(errors, whole.cases).measured.stderr
    size, found = drift.training_size(subject), []
    for term in effects:
        table, own = term.table, in_bins(term)
        sums = own.sums if expected is None else np.nan_to_num(own.mean(errors)) * own.masses
        tallies = [(own.masses, sums, noise)]
        if table.positives and subject.spec.about.offset is None and 0 < size < math.inf:
            rate = sum(table.positives) / sum(table.weights)
            error = math.sqrt(max(0.0, rate * (1 - rate)) / size)
            tallies.append((np.array(table.weights), np.array(table.positives), error))
        risks = subject.sign * np.array(table.scores)
        # A large effect of missing values could hide a slope that runs the wrong way.
        spans = slice(None), slice(term.axes[0].intervals)
        tested = [
            each
            for masses, sums, error in tallies
            for span in spans
            if (each := _trend(risks[span], masses[span], sums[span], error**2 * masses.sum()))
        ]
        if tested:
            chance, correlation = min(tested)
            found.append(Trend(term.name, correlation, chance))
    return found


def _offset_alone(rows: ScoredRows, whole: Outcomes) -> Floats | None:
    """What an offset predicts with no feature, if there is one."""
    about = whole.subject.spec.about
    if about.offset is None or not np.ptp(whole.targets):
        return None
    offsets = whole.own(whole.subject.spec.offsets([rows.columns[about.offset]]))
    if card := whole.subject.card:
        offsets = -offsets / card._content.scale.factor
    return constant_model(whole.targets, offsets, whole.cases.masses, whole.subject.power)


def _trend(
    risks: Floats, masses: Floats, sums: Floats, variance: float
) -> tuple[float, float] | None:
    """A p-value and a correlation. `variance` is that of the outcome of one unit of weight."""
    risks, sums, masses = (each[masses > 0] for each in (risks, sums, masses))
    if len(risks) < 2 or not np.ptp(risks) or not variance > 0:
        return None
    risks, means = risks - np.average(risks, weights=masses), sums / masses
    means -= np.average(means, weights=masses)
    spread, product = masses @ np.square(risks), float((masses * risks) @ means)
    scale = math.sqrt(spread * (masses @ np.square(means)))
    chance = NormalDist().cdf(product / math.sqrt(spread * variance))
    return chance, float(product / scale) if scale else 0.0


@dataclass(frozen=True)
class Overlap:
    feature: str
    # The variance inflation factor.
    inflation: float
    # The feature that it is most like, and their correlation.
    closest: str
    correlation: float


def overlaps(subject: Subject, effects: Sequence[Term], rows: ScoredRows) -> list[Overlap]:
    """By what the features add to the score, and by the order of their values.

    A fit gives two near copies different steps, so the first alone would understate their likeness.
    """
    some = sampled(rows, _CORRELATED_ROWS)
    masses, parts, ranks = rows.cases.masses[some], dict[str, Floats](), dict[str, Floats]()
    for term in effects:
        parts[term.name] = np.array(term.table.scores)[rows.locate(term)[some]]
    for feature in subject.spec.features if subject.terms is None else (t.axes[0] for t in effects):
        if not feature.categorical:
            column = rows.columns[feature.name].alias("").gather(some)
            ranks[feature.name] = centred_ranks(feature, column, slots_of(feature, column))
    found: dict[str, Overlap] = {}
    for view in (parts, ranks):
        for new in _overlaps(view, masses):
            old = found.get(new.feature, new)
            near = max(old, new, key=lambda each: abs(each.correlation))
            most = max(old.inflation, new.inflation)
            found[new.feature] = Overlap(new.feature, most, near.closest, near.correlation)
    return list(found.values())


def _overlaps(columns: dict[str, Floats], masses: Floats) -> Iterator[Overlap]:
    names = [name for name, values in columns.items() if np.ptp(values)]
    # With few rows for each column, they would all seem to be sums of each other.
    if len(names) < 2 or len(masses) < 10 * len(names):
        return
    covariance = np.cov([columns[name] for name in names], aweights=masses, ddof=0)
    scales = np.sqrt(covariance.diagonal())
    correlations = covariance / np.outer(scales, scales)
    identity = np.eye(len(names))
    inflations = np.linalg.inv(correlations + 1e-9 * identity).diagonal()
    for at, other in enumerate((np.abs(correlations) - 2 * identity).argmax(axis=1)):
        yield Overlap(names[at], inflations[at], names[other], correlations[at, other])


@dataclass(frozen=True)
class Reward:
    """A bin that an empty or zero answer falls in, and that no other answer beats."""

    feature: str
    answer: str
    # Over the mean applicant's score, in the safe direction.
    gain: float


def rewards(subject: Subject, effects: Sequence[Term]) -> list[Reward]:
    return [reward for term in effects for reward in _rewards(term, -subject.sign)]


def _rewards(term: Term, sign: int) -> Iterator[Reward]:
    axis, safety = term.axes[0], sign * np.array(term.table.scores)
    weights = np.array(term.table.weights)
    answers = {axis.missing_slot: "an empty answer"}
    for at, level in enumerate(axis.levels, axis.first_level):
        for label in level:
            if isinstance(label, str) and matching.fold(label) in _NO_ANSWER:
                answers[at] = f"the answer {label!r}"
    if axis.type == "number" and axis.intervals:
        zero = int(slots_of(axis, pl.Series([0.0]))[0])
        if zero >= axis.intervals or _breaks_trend(safety[: axis.intervals], weights, zero):
            answers[zero] = "a zero"
    # Bins that no training row reached have the mean, which rewards nobody.
    best, mean = safety.max(), sign * term.table.mean()
    for at, answer in answers.items():
        if safety[at] == best and (weights[at] or not weights.any()):
            yield Reward(term.name, answer, float(best - mean))


def _breaks_trend(safety: Floats, weights: Floats, zero: int) -> bool:
    """No arrears should earn the most. No income should not, where more of it is safer."""
    above, masses = safety[zero + 1 :], weights[zero + 1 : len(safety)]
    if zero > 0 or len(above) < 2 or not masses.any():
        return False
    return bool(np.cov(np.arange(len(above)), above, aweights=masses, ddof=0)[0, 1] > 0)


@dataclass(frozen=True)
class AgeGap:
    """The most that an elderly applicant scores below a younger one who is otherwise the same."""

    shortfall: float
    elderly: float
    younger: float


def age_gap(subject: Subject, rows: ScoredRows, name: str) -> AgeGap | str | None:
    """None if the score does not use that column, and the reason if it cannot be told."""
    feature = next((each for each in subject.spec.features if each.name == name), None)
    if feature is None:
        if name not in subject.spec.about.inputs:
            frames.positions(rows.frame.columns, [name])
        return None
    column = rows.columns[name].alias("")
    if feature.type != "number" or not _ADULT <= _median(column) <= _OLDEST:
        return f"The column {name} does not hold ages in years"
    axes = [feature, *(a for t in subject.spec.terms or () for a in t.axes if a.name == name)]
    codes = {float(code) for level in feature.levels for code in level}
    ages = {*map(float, range(_ADULT, _OLDEST + 1)), *(e for a in axes for e in a.edges or ())}
    ages = codes if feature.categorical else ages - codes
    tried = np.array(sorted(age for age in ages if _ADULT <= age <= _OLDEST))
    is_old = tried >= ELDERLY
    if is_old.all() or not is_old.any():
        return f"The {subject.noun.lower()} has no ages on one side of {ELDERLY}"
    some = np.repeat(sampled(rows, _AGED_ROWS), len(tried))
    columns = frames.join(rows.columns.values())[some].to_dict()
    columns[name] = pl.Series(name, np.resize(tried, len(some)))
    risk = subject.sign * subject.spec.score(list(columns.values()), None).reshape(-1, len(tried))
    old, young = risk[:, is_old], risk[:, ~is_old]
    row = int((old.max(axis=1) - young.min(axis=1)).argmax())
    return AgeGap(
        float(old[row].max() - young[row].min()),
        tried[is_old][old[row].argmax()],
        tried[~is_old][young[row].argmin()],
    )


def _median(column: pl.Series) -> float:
    values = column.cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    return float(np.median(values)) if len(values) else math.nan
