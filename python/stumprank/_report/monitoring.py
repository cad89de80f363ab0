"""The monitor's frame and its page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from stumprank._base.atomic import PathLike
from stumprank._base.checks import number
from stumprank._display.views import counted
from stumprank._lending.monitoring import History, watch
from stumprank._lending.source import MonitoredRows
from stumprank._lending.subject import Subject
from stumprank._report import checks as verdicts
from stumprank._report import page
from stumprank._report.parts import Finding
from stumprank._report.sample import reference_rows
from stumprank._report.sections.periods import alarms, features, score

_NAMED = 3


def monitor(
    card: Any,
    data: Any,
    path: PathLike | None = None,
    *,
    by: Any = None,
    label: Any = None,
    weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
    reference: Any = None,
    min_psi: float = 0.02,
    title: str | None = None,
    checks: bool = False,
) -> pl.DataFrame:
    """How far each period's rows have moved from the training rows, and with labels its outcomes.

    `weight`, `counts` and `validation_group` are by default the columns that the fit used, and
    `False` means none.

    Args:
        card: A `Scorecard`, a `Model` or a fitted estimator.
        data: The rows that it scored. A LazyFrame is streamed, unless an argument is a vector.
        path: An HTML page, or a `.docx` document, to write as well.
        by: Each row's period, as a column name, vector or expression. Dates are grouped into days,
            weeks or months. Without it, all the rows are one period.
        label: The outcomes, as a column name or a vector. Nulls are outcomes not known yet.
        weight: Sampling weights, as a column name or a vector. A name also applies to `reference`.
        counts: The independent cases that each row stands for, given in the same way.
        validation_group: Rows that share a value count as one case, such as a loan's months. By
            default groups are also looked for, as in a fit, and a ranker's queries are groups.
        reference: Rows to compare shares with. By default it is what the card or model recorded in
            training, and for whatever it did not record, the first period.
        min_psi: The least PSI that raises an alarm. It must also be beyond chance.
        title: The heading of the page.
        checks: Return the table of checks instead, as `report` does, with a `sample` for each
            period.

    Returns:
        A row for each `period` and `feature`, the worst `alarm` first. It has the `psi` with the
        `p_value` of a move so large, the `points_shift` in the mean, and the `missing_share` and
        `unseen_share`. The period's own figures are repeated on its rows: `rows` with any weight,
        `mean_score`, `score_psi`, `score_alarm` and `score_shift`, the sum of the shifts. Labels
        add the `predicted` and `observed` rates with a two-sided `calibration_p`, the `gini` and
        `gini_expected`, and the tests against training: `calibration_alarm` and `ranking_alarm`.
        An alarm is null where it was not tested.
        `note` gives the cause of an alarm, or the reason for a null.

    Notes:
        Every fit records a baseline from up to about 32,000 rows. A file without one still has its
        tables' counts. Of a LazyFrame, groups are looked for in the first batch; labels and groups
        each keep about 30 bytes a row in memory, and groups make it several times slower.

        Numbers in a column with a name like `month` or `vintage` are periods too. `score_shift`
        leaves out any offset, and a regressor's `gini` is Somers' D. A score with no scale, as from
        the hinge cost, is held to half of its training Gini. After an override, the Gini and the
        score's PSI are judged with the points as fitted, which is what the baseline describes.
        The 50 leading rules are watched as features are, and of the others only their sum.

    Examples:
        >>> import polars as pl, stumprank as sr
        >>> loans = sr.datasets.make_loans(2_000).drop("application_date")
        >>> card = sr.fit_scorecard(loans, "label", bad=1)
        >>> faulty = loans.with_columns(pl.col("debt_to_income") * 100)
        >>> sr.monitor(card, faulty).select("feature", "alarm").row(0)
        ('debt_to_income', True)
    """
    given = {"by": by, "label": label, "weight": weight, "counts": counts}
    given["validation_group"] = validation_group
    found = Monitored.of(card, data, given, reference, min_psi)
    if path is None:
        found.source.roles.warn()
    else:
        found.write(path, title)
    return verdicts.frame(found.findings) if checks else found.history.frame()


@dataclass(frozen=True)
class Monitored:
    source: MonitoredRows
    history: History

    @classmethod
    def of(
        cls, card: Any, data: Any, given: dict[str, Any], reference: Any, min_psi: float
    ) -> "Monitored":
        subject, least = Subject.of(card).with_outcomes(), number("min_psi", min_psi, 0, ends="[)")
        earlier = reference_rows(subject, reference, given)
        source = MonitoredRows.of(subject, data, given)
        return cls(source, watch(subject, source, earlier, least))

    @property
    def findings(self) -> list[Finding]:
        """For each period."""
        return [*verdicts.of_features(self.history), *self._general]

    @cached_property
    def _general(self) -> list[Finding]:
        return [*verdicts.of_inputs(self.history), *verdicts.of_outcomes(self.history)]

    @property
    def summary(self) -> list[Finding]:
        """A line for each check. That of all the features stands for any that are left out."""
        moved = verdicts.summarised(verdicts.of_features(self.history))
        return [*moved[:_NAMED], *verdicts.summarised(self._general)]

    def write(self, path: PathLike, title: str | None) -> None:
        history, source = self.history, self.source
        periods, subject = history.periods, history.subject
        rows = counted(int(history.totals["rows"].sum()), "row")
        size = f"{rows} in {counted(len(periods.keys), 'period')}"
        facts = page.model_facts(subject)
        facts += [("Data", f"{size}, {periods.span}" if periods.in_time else size)]
        facts += page.sampling_facts([("", source.roles, source.grouping)])
        sections = [alarms(history), score(history), features(history)]
        heading = f"{subject.noun} monitoring" if title is None else title
        page.write(path, subject.saved, heading, facts, sections, self.summary, "")
