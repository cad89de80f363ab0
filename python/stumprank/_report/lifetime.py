"""The validation report of a hazard model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._base.messages import argument, within
from stumprank._data import frames
from stumprank._data.intake.columns import DATE
from stumprank._data.row_order import require_named
from stumprank._display.sheet import Sheet
from stumprank._display.views import counted
from stumprank._fit.hazard.suspects import CALENDAR
from stumprank._lending.incidence import Followed, Index
from stumprank._lending.periods import Periods, period_values
from stumprank._model.hazard.model import HazardModel
from stumprank._report import checks, page
from stumprank._report.parts import Finding, Section
from stumprank._report.sample import for_sample
from stumprank._report.sections import development, incidence
from stumprank._report.sections.incidence import Grouped
from stumprank._spec.model import Spec
from stumprank.metrics import _bins

_UNUSED = (
    *("reference", "challenger", "positive", "group", "cutoff", "age", "gain", "loss"),
    *("qid", "docid", "propensity"),
)
_HORIZONS = (1, 2, 3, 6, 12, 24, 36, 60, 120, 240, 360)
_MOST_HORIZONS = _RISK_GROUPS = 5
# A vintage that is a number with more values than this is cut into so many ranges.
_MOST_VINTAGES, _VINTAGE_RANGES = 12, 6


def report(
    model: HazardModel,
    frame: Any,
    label: Any,
    path: PathLike,
    title: str | None,
    roles: Mapping[str, Any],
    options: Mapping[str, Any],
) -> pl.DataFrame:
    """`roles` are `by`, `weight`, `counts` and `validation_group`, among all the `options`."""
    if stray := [name for name in _UNUSED if options.get(name) is not None]:
        raise InputError("the report of a hazard model takes no " + argument(stray[0]))
    is_document = page.is_document(path)
    hazards, samples, vintages = model._hazards, {}, {}
    named, given = frame if isinstance(frame, Mapping) else {"": frame}, {"label": label, **roles}
    for name, rows in named.items():
        own = {role: for_sample(role, each, name, len(named)) for role, each in given.items()}
        with within(f"the sample {name!r}") if name else nullcontext():
            require_named(rows, *own.values())
            table = frames.as_frame(rows, features=hazards.features.values())
            if table.is_empty():
                raise InputError("there are no rows to judge the model on")
            by, group = own.pop("by"), own.pop("validation_group")
            samples[str(name)] = followed = Followed.of(hazards, table, group=group, **own)
            vintages[str(name)] = _vintages(followed, by, model.dropped)
    if not samples:
        raise InputError("there is no sample to judge the model on")

    horizons = _horizons(samples.values())
    risks = {name: each.risks(horizons) for name, each in samples.items()}
    whole, by_risk, by_vintage = list[Grouped](), list[Grouped](), list[Grouped]()
    for name, followed in samples.items():
        bands = [_risk_groups(followed, each[:, len(horizons) // 2]) for each in risks[name]]
        everyone = np.zeros(len(followed.histories.firsts), np.intp), ["all"]
        groupings = [everyone, vintages[name] or everyone, *bands]
        tallies = followed.tallies([each[0] for each in groupings])
        for at, (cause, spec) in enumerate(zip(hazards.endings.titles, hazards.specs, strict=True)):
            for parts, k in ((whole, 0), (by_vintage, 1), (by_risk, 2 + at)):
                if k != 1 or vintages[name]:
                    parts.append(
                        Grouped(name, cause, groupings[k][1], tallies[k][at], _events(spec))
                    )

    middle = counted(horizons[len(horizons) // 2], "period")
    lead = f"Loans by their predicted chance over {middle} when first seen, from 1, the lowest."
    sections = [
        incidence.overall(whole),
        incidence.by_group(by_risk, "risk group", lead),
        _by_vintage(by_vintage, next((each[2] for each in vintages.values() if each), "")),
        incidence.concordance([(k, each, risks[k]) for k, each in samples.items()], horizons),
    ]
    findings = [each for section in sections for each in section.findings]
    remark = page.headline_source([*samples][-1])
    remark += "Each cause's own model has a report too, with its tables and its stability."
    heading = "Lifetime risk report"
    if is_document:
        heading = "Lifetime risk development document"
        about = "model", hazards.specs, hazards.specs[0].about.training, _sizes(samples)
        sections = development.around(sections, findings, *about, has_groups=False)
    heading = heading if title is None else title
    page.write(path, hazards, heading, _facts(model, samples), sections, findings, remark)
    return checks.frame(findings)


def _horizons(samples: Iterable[Followed]) -> list[int]:
    """Round ones, up to the time for which a tenth of the loans were followed."""
    longest = max(
        np.quantile(each.lives.lengths, 0.9, weights=each.loan_masses, method="inverted_cdf")
        for each in samples
    )
    return [each for each in _HORIZONS if each <= max(longest, 1)][-_MOST_HORIZONS:]


def _events(spec: Spec) -> float:
    """The events, in unweighted rows, that would measure the rate as closely as training did."""
    record, baseline = spec.about.training, spec.about.baseline
    level = baseline.calibration.overall if baseline and baseline.calibration else None
    table = spec.require_terms("report")[0].table
    if record and record.is_weighted and baseline and level and level.stderr:
        # A book that keeps every default has far more of them than its weighted rate implies.
        return (
            (level.observed / level.stderr) ** 2 * sum(table.counts) / sum(baseline.scores.counts)
        )
    return sum(table.counts) * sum(table.positives or ()) / (sum(table.weights) or 1)


def _risk_groups(followed: Followed, risks: Any) -> tuple[Index, list[str]]:
    edges = _bins.edges_for(risks, followed.loan_masses, _RISK_GROUPS)
    return np.searchsorted(edges, risks, "right"), [str(k + 1) for k in range(len(edges) + 1)]


def _vintages(
    followed: Followed, by: Any, dropped: Mapping[str, str]
) -> tuple[Index, Sequence[str], str] | None:
    """Each loan's, their names, and their column. By default that has the earliest dates."""
    frame, firsts = followed.frame, followed.histories.firsts
    if by is None:
        names = [k for k, why in dropped.items() if why in (DATE, CALENDAR) and k in frame.columns]
        starts = [frames.column(frame, name)[firsts].drop_nulls() for name in names]
        alike = [each for each in starts if len(each) and each.dtype == starts[0].dtype]
        if not alike:
            return None
        by = min(alike, key=lambda each: each.sort()[len(each) // 2]).name
    values = period_values(frame, by)[firsts]
    is_count = values.dtype.is_numeric() and dropped.get(values.name) != DATE
    if not (is_count and values.n_unique() > _MOST_VINTAGES and not values.has_nulls()):
        periods = Periods.of(values)
        return periods.locate(values).astype(np.intp), periods.names, values.name
    numbers = values.cast(pl.Float64).to_numpy()
    edges = _bins.edges_for(numbers, None, _VINTAGE_RANGES)
    ranges = (
        numbers[(numbers >= a) & (numbers < b)] for a, b in pairwise([-np.inf, *edges, np.inf])
    )
    names = [" to ".join(dict.fromkeys(f"{e:.10g}" for e in (r.min(), r.max()))) for r in ranges]
    return np.searchsorted(edges, numbers, "right"), names, values.name


def _by_vintage(parts: Sequence[Grouped], column: str) -> Section:
    if parts:
        lead = f"Loans by {f'their first {column!r}' if column else 'the vintage given'}."
        return incidence.by_group(parts, "vintage", lead)
    cause = "No column of vintages was given as by, and the training rows had no dates."
    return Section("By vintage", cause, findings=[Finding("Incidence by vintage", cause, "quiet")])


def _facts(model: HazardModel, samples: Mapping[str, Followed]) -> list[tuple[str, str]]:
    hazards = model._hazards
    ageing, causes = hazards.ageing, ", ".join(hazards.endings.titles)
    facts = [
        ("Model", f"competing hazards of {causes}; {counted(len(model.features), 'feature')}"),
        ("Ages seen in training", f"{ageing.youngest} to {ageing.oldest}, in {ageing.age}"),
    ]
    for name, each in samples.items():
        loans, periods = _size(each)
        facts.append((name or "Sample", f"{loans} loans, at risk in {periods} periods"))
    own = [(name, each.sampling.roles, each.sampling.grouping) for name, each in samples.items()]
    return facts + page.sampling_facts(own)


def _sizes(samples: Mapping[str, Followed]) -> Sheet:
    rows = [[name or "sample", *_size(each)] for name, each in samples.items()]
    return Sheet(["Sample", "Loans", "Periods at risk"], rows)


def _size(sample: Followed) -> tuple[str, str]:
    """Its loans, and their periods at risk."""
    counts = np.ones(sample.frame.height) if sample.cases.counts is None else sample.cases.counts
    loans, periods = counts[sample.histories.firsts].sum(), (counts * sample.rows.lengths).sum()
    return f"{loans:,.0f}", f"{periods:,.0f}"
