"""A hazard model's predictions beside what became of some loans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.intake.judged import groups_in
from stumprank._data.intake.record import Record
from stumprank._data.intake.sampling import Sampling
from stumprank._data.lives import Histories, Spells
from stumprank._data.training import vector
from stumprank._data.vectors import Floats
from stumprank._lending.subject import cases_of
from stumprank._model.hazard.curves import Curves, chances, cumulated, ticked
from stumprank._spec.hazard import Hazards
from stumprank.metrics import _bins
from stumprank.metrics._cases import Cases
from stumprank.metrics._concordance import measure
from stumprank.metrics._intervals import Measured

Index = NDArray[np.intp]
_BATCH_PERIODS = 1 << 18
# A curve leaves out the ages at which fewer loans were at risk, since one event would decide it.
FEWEST_AT_RISK = 20


@dataclass(frozen=True)
class Incidence:
    """Of one cause, for each of some groups of loans."""

    loans: Floats
    # Weighted numbers of events, and the variance of their difference.
    observed: Floats
    predicted: Floats
    variance: Floats
    # A row for each `group` and `age`, with the cumulative incidence `observed` and `predicted`.
    curves: pl.DataFrame


@dataclass(frozen=True)
class Followed:
    """Loans as a fit would take them, in a panel or with a row each."""

    hazards: Hazards
    frame: pl.DataFrame
    rows: Spells
    histories: Histories
    sampling: Sampling

    @classmethod
    def of(
        cls, hazards: Hazards, frame: pl.DataFrame, label: Any, group: Any, **roles: Any
    ) -> "Followed":
        """`roles` are the `weight` and `counts` of `Sampling.of`."""
        ageing, record = hazards.ageing, hazards.specs[0].about.training or Record()
        outcomes = vectors.as_series(vector(frame, label), "the outcomes")
        vectors.require_length(outcomes, frame.height, "the outcomes")
        codes, ages = hazards.endings.codes(outcomes), frames.column(frame, ageing.age)
        if group is None:
            group = _inherited_group(frame, codes, record, is_panel=ageing.is_panel)
        sampling = Sampling.of(frame, record, validation_group=group, **roles)
        every = np.arange(frame.height)
        histories = Histories(every, every, every)
        if not ageing.is_panel:
            entries = None if ageing.entry is None else frames.column(frame, ageing.entry)
            rows = Spells.of_loans(ages, entries, codes)
        else:
            rows = Spells.of_panel(ages, codes)
            if group is not False:
                ids = vectors.as_series(vector(frame, group), "the loans' ids")
                histories = Histories.of(ids, rows)
        followed = cls(hazards, frame, rows, histories, sampling)
        if not (rows.lengths * followed.cases.masses).any():
            raise InputError("no loan is at risk in any period, or all of the weights are zero")
        return followed

    @property
    def cases(self) -> Cases:
        """Of the rows."""
        return cases_of(self.sampling, self.frame.height)

    @property
    def lives(self) -> Spells:
        return self.histories.lives(self.rows)

    @property
    def loan_masses(self) -> Floats:
        return self.cases.masses[self.histories.firsts]

    def risks(self, horizons: Sequence[int]) -> Floats:
        """By cause, loan and horizon: the cumulative chance, from what its first row holds."""
        curves, steps = Curves(self.hazards, max(horizons), {}, None), np.array(horizons) - 1
        columns = dict(curves.read(self.frame[self.histories.firsts], set()))
        # The curves start a period before that row, so its counters are turned back too.
        for name in columns.keys() & self.hazards.ageing.clocks:
            columns[name] = ticked(self.hazards, name, columns[name], np.array([-1]))
        batches = curves.batches(columns, self.lives.entries)
        return np.concatenate([np.array(own[1:])[:, :, steps] for _, own in batches], axis=1)

    def concordance(self, code: int, risks: Floats, horizon: int) -> Measured | None:
        """Over so many periods from each loan's first."""
        lives = self.lives
        lengths, events = lives.lengths.astype(np.float64), lives.codes == code
        cases = self.cases.where(self.histories.firsts)
        return measure(0 * lengths, lengths, events & (lengths <= horizon), risks.copy(), cases)

    def tallies(self, groupings: Sequence[Index]) -> list[list[Incidence]]:
        """For each grouping of the loans, and each cause."""
        cases, causes, ages = self.cases, len(self.hazards.specs), int(self.rows.exits.max()) + 1
        by_row = [each[self.histories.loans] for each in groupings]
        # By group and age: loans, their mass, then each cause's observed and predicted events.
        sums = [np.zeros((2 + 2 * causes, (each.max() + 1) * ages)) for each in groupings]
        expected, spreads = np.zeros((2, causes, cases.rows))
        loans = np.where(cases.masses > 0, 1.0 if cases.counts is None else cases.counts, 0.0)
        for owners, periods, predicted in self._periods():
            ended = [periods.codes == code for code in range(1, causes + 1)]
            amounts = [loans[owners], *(cases.masses[owners] * e for e in (1, *ended, *predicted))]
            for groups, own in zip(by_row, sums, strict=True):
                at_age = groups[owners] * ages + periods.exits
                own += [np.bincount(at_age, each, own.shape[1]) for each in amounts]
            for at, chance in enumerate(predicted):
                expected[at] += np.bincount(owners, chance, cases.rows)
                spreads[at] += np.bincount(owners, chance * (1 - chance), cases.rows)

        unit = cases.masses.sum() / loans.sum()
        found = []
        for of_loans, groups, own in zip(groupings, by_row, sums, strict=True):
            count, masses, *events = own.reshape(len(own), -1, ages)
            is_seen = count >= min(FEWEST_AT_RISK, count.max())
            rates = np.array(events) * is_seen / np.where(masses > 0, masses, 1)
            paths = [cumulated(list(each))[1:] for each in (rates[:causes], rates[causes:])]
            places = dict(zip(("group", "age"), np.nonzero(is_seen), strict=True))
            cells, tallies = cases.cells(groups, len(count)), []
            for at in range(causes):
                misses = cases.masses * ((self.rows.codes == at + 1) - expected[at])
                # Residuals understate the noise where there are few events, and the model's own
                # variance does where loans belong together.
                variance = np.maximum(
                    cells.moment(cells.totals(misses), 2),
                    np.bincount(groups, cases.masses * cases.each * spreads[at], len(count)),
                )
                ends = {"observed": paths[0][at][is_seen], "predicted": paths[1][at][is_seen]}
                tallies.append(
                    Incidence(
                        _bins.sums(of_loans, loans[self.histories.firsts], len(count)),
                        events[at].sum(axis=1) / unit,
                        events[causes + at].sum(axis=1) / unit,
                        variance / unit**2,
                        pl.DataFrame(places | ends),
                    )
                )
            found.append(tallies)
        return found

    def _periods(self) -> Iterator[tuple[Index, Spells, list[Floats]]]:
        """Each period at risk, with its row and each cause's chance in it."""
        specs, age = self.hazards.specs, self.hazards.ageing.age
        read = frames.join(frames.feature_columns(self.frame, [*self.hazards.features.values()]))
        for some in self.rows.stretches(_BATCH_PERIODS):
            owners, periods = self.rows.where(some).periods()
            rows = read[owners + some.start].with_columns(pl.Series(age, periods.exits))
            named = {column.name: column for column in rows}
            scores = [spec.score([named[f.name] for f in spec.features], None) for spec in specs]
            yield owners + some.start, periods, chances(specs, scores)


def _inherited_group(
    frame: pl.DataFrame, codes: pl.Series, record: Record, *, is_panel: bool
) -> Any:
    """The column that grouped the training rows; for a panel, else what a search finds."""
    if len(record.group_columns) == 1 and record.group_columns[0] in frame.columns:
        return record.group_columns[0]
    if not (is_panel and record.is_grouped):
        return False
    if (found := groups_in(frame, codes, record)) is None:
        raise InputError("name the loans' ids with " + argument("validation_group"))
    return found.ids.alias("")
