"""How a cut-off treats each group of applicants."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._data.row_order import require_named
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._lending.outcomes import Outcomes, joined_notes, two_sided
from stumprank._lending.periods import Periods, period_values
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._cases import Cells
from stumprank.metrics._credit.rates import Rates

GAP = "gap_"
# With fewer rows, a group has no rates.
FEWEST_ROWS = 10
# A rate among fewer independent cases would come close to telling each one's own outcome.
_FEWEST_CASES = 5
# The highest of several noisy rates is too high, so a small group is never the reference.
_SOLID_ROWS, _SOLID_SHARE = 30, 0.02


@dataclass(frozen=True)
class ProtectedGroups:
    values: Periods
    index: Index
    cells: Cells
    # The rows that have any weight in each, a counted row being so many.
    sizes: NDArray[np.int64]
    # Those that are known, and large enough for the others to be compared with them.
    solid: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: ScoredRows, group: Any) -> "ProtectedGroups":
        given = period_values(rows.frame, group)
        values = Periods.of(given)
        index, count = values.locate(given).astype(np.intp), len(values.keys)
        cells = rows.cases.cells(index, count)
        sizes = replace(cells.cases, groups=None).cells(index, count).number.astype(np.int64)
        shares = cells.sum(cells.masses) / cells.masses.sum()
        known = values.keys.is_not_null().to_numpy()
        # Where validation groups are few, as branches are, it is enough to be in most of them.
        is_spread = cells.number >= min(_SOLID_ROWS, cells.cases.whole.number[0] / 2)
        solid = known & (sizes >= _SOLID_ROWS) & is_spread & (shares >= _SOLID_SHARE)
        return cls(values, index, cells, sizes, solid if solid.any() else sizes == sizes.max())

    def approval_rates(self, approved: NDArray[Any]) -> Floats:
        count, masses = self.cells.bins, self.cells.cases.masses
        return ratio(
            _bins.sums(self.index, approved * masses, count), self.cells.sum(self.cells.masses)
        )

    def impact(self, approved: NDArray[Any], reference: int) -> dict[str, Floats]:
        """Each approval rate over the reference's, with its 95% interval.

        The ends of the two Jeffreys intervals are combined on the log scale (MOVER: Zou and Donner,
        2008), which holds for small groups and for rates near 0 or 1.
        """
        rates = Rates.of(self.index, self.cells.bins, approved, self.cells.cases)
        rate, (low, high) = rates.observed, rates.interval()
        value = ratio(rate, rate[reference])
        correlations = self.cells.correlations(approved, reference)

        def combined(own: Floats, other: float) -> Floats:
            shared = np.where(correlations != 0, 2 * correlations * own * other, 0)
            return np.asarray(np.sqrt((own**2 + other**2 - shared).clip(min=0)))

        with np.errstate(divide="ignore", invalid="ignore"):
            down, up = np.log(rate / low), np.log(high / rate)
            least = value * np.exp(-combined(down, up[reference]))
            most = value * np.exp(combined(up, down[reference]))
        least[value == 0], most[value == 0] = 0, ratio(high, low[reference])[value == 0]
        least[reference] = most[reference] = value[reference]
        return {"impact_ratio": value, "low": least, "high": most}

    def favoured(self, rates: Floats) -> int:
        return int(np.argmax(np.where(self.solid, rates, -1)))

    def place(self, value: Any) -> int:
        for spelled in (self.values.keys.to_list(), self.values.names):
            if value in spelled:
                return spelled.index(value)
        raise InputError(f"reference_group={value!r} is not among the groups, {self.values.names}")


@dataclass(frozen=True)
class GroupOutcomes:
    groups: ProtectedGroups
    reference: int
    table: pl.DataFrame


def cutoff_of(subject: Subject, cutoff: Any) -> float:
    if subject.card is not None:
        return subject.card._content.cutoff(cutoff)
    return checks.number("cutoff", cutoff, -np.inf)


def warn_if_feature(subject: Subject, groups: ProtectedGroups, consequence: str) -> None:
    if (name := groups.values.column) in {each.name for each in subject.spec.columns}:
        warn(f"the group column {name!r} is a feature of the {subject.noun.lower()}; {consequence}")


def group_outcomes(
    subject: Subject,
    rows: ScoredRows,
    targets: Floats | None,
    group: Any,
    cutoff: float,
    reference: Any,
) -> GroupOutcomes:
    groups, approved = ProtectedGroups.of(rows, group), subject.approves(rows.risk, cutoff)
    warn_if_feature(
        subject, groups, "it treats the groups differently by design, so refit without it"
    )
    rates, count = groups.approval_rates(approved), len(groups.sizes)
    base = groups.favoured(rates) if reference is None else groups.place(reference)
    figures = {"approval_rate": rates, **groups.impact(approved, base)}
    masses = _bins.sums(groups.index, rows.scaled, count)
    notes: list[pl.Expr] = [
        pl.when(pl.col("impact_ratio").is_null()).then(pl.lit("the reference has no approvals"))
    ]

    def gap(values: Floats) -> Floats:
        means = ratio(_bins.sums(groups.index, values * rows.scaled, count), masses)
        return np.asarray(means - means[base])

    table = pl.DataFrame(figures)
    if targets is not None:
        outcomes = Outcomes.of(subject, count, groups.index, targets, rows.risk, rows.cases)
        table = table.hstack(_errors(outcomes, cutoff))
        notes.append(pl.col("note"))
    gaps = {GAP + name: gap(values) for name, values in rows.parts(subject).items()}
    table = table.hstack(pl.DataFrame({"points_gap": gap(subject.sign * rows.risk), **gaps}))

    few_rows = pl.Series(groups.sizes < FEWEST_ROWS)
    small = few_rows | pl.Series(groups.cells.number < _FEWEST_CASES)
    table = table.fill_nan(None).with_columns(note=joined_notes(*notes))
    table = pl.DataFrame({each.name: each.alias("").set(small, None) for each in table})
    lead = {
        "group": groups.values.keys,
        "rows": groups.sizes,
        "share": masses / masses.sum(),
        "reference": np.arange(count) == base,
    }
    note = table["note"].set(
        small, f"fewer than {_FEWEST_CASES} validation groups, too few for a rate"
    )
    note = note.set(few_rows, f"fewer than {FEWEST_ROWS} rows, too few for a rate")
    return GroupOutcomes(groups, base, pl.DataFrame(lead).hstack(table.drop("note")).hstack([note]))


def _errors(outcomes: Outcomes, cutoff: float) -> pl.DataFrame:
    found = outcomes.backtest().select(
        "predicted",
        "observed",
        observed_low="low",
        observed_high="high",
        calibration_p=two_sided(pl.col("p_value")),
    )
    if not outcomes.subject.regression:
        approved, bad = outcomes.subject.approves(outcomes.risk, cutoff), outcomes.targets
        errors = {
            "goods_declined": ratio(outcomes.mean((1 - bad) * ~approved), outcomes.mean(1 - bad)),
            "bads_approved": ratio(outcomes.mean(bad * approved), outcomes.mean(bad)),
        }
        found = pl.DataFrame(errors).hstack(found)
    found = found.hstack(outcomes.ginis())
    known = outcomes.cases.cells(outcomes.index, outcomes.bins).number
    few = pl.Series((known > 0) & (known < _FEWEST_CASES))
    note = found["note"].set(few, f"fewer than {_FEWEST_CASES} cases have a label")
    return pl.DataFrame([each.set(few, None) for each in found.drop("note")]).hstack([note])


def fairness(
    card: Any,
    data: Any,
    label: Any = None,
    *,
    group: Any,
    cutoff: float | str,
    reference_group: Any = None,
    weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
) -> pl.DataFrame:
    """Approval rates and impact ratios by group, and the features that make up each gap.

    These figures describe a difference. They prove neither discrimination nor its absence.

    Args:
        card: A `Scorecard`; or a `Model` or fitted estimator whose high scores are the risky ones.
        data: The applicants, declined ones included.
        label: Their outcomes, as a column name or a vector. Nulls are outcomes not known.
        group: Each row's group, as a column name, vector or expression. It should be no feature.
        cutoff: The fewest points that are approved, or the last grade. A model approves the scores
            below it.
        reference_group: The group that the others are compared with. By default it is the one with
            the highest approval rate, of those with at least 30 rows and 2% of the weight.
        weight: Sampling weights, as a column name or a vector. By default, the fit's column.
        counts: How many independent cases each row stands for. By default, the fit's column.
        validation_group: Rows that share a value count as one source of evidence. By default they
            are found as in the fit. For all three, False means that there are none.

    Returns:
        A row for each `group`: its `rows` and `share`, whether it is the `reference`, its
        `approval_rate`, and its `impact_ratio` with a 95% interval from `low` to `high`. Then its
        mean score less the reference's, `points_gap`, and each feature's part of that, `gap_` and
        its name; rules beyond the leading 50 share one. With labels: the shares of `goods_declined`
        and `bads_approved`, the `predicted` and `observed` bad rates with a two-sided
        `calibration_p`, and the `gini`. `note` gives the reason for any null. A group with under 5
        known outcomes gets no bad rate.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2_000)
        >>> card = sr.fit_scorecard(loans.drop("region"), "label", bad=1)
        >>> sr.fairness(card, loans, group="region", cutoff=540)["impact_ratio"].max()
        1.0
    """
    subject = Subject.of(card)
    require_named(data, group)
    limit, targets = cutoff_of(subject, cutoff), None
    rows = ScoredRows.filled(
        subject, data, weight, "data", label=label, counts=counts, validation_group=validation_group
    )
    rows.sampling.warn()
    if label is not None:
        subject = subject.with_outcomes()
        targets = subject.targets(vector(rows.frame, label), rows.frame.height, gaps=True)
    return group_outcomes(subject, rows, targets, group, limit, reference_group).table
