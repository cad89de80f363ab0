"""What a development document has beside the evidence. Only the author can say much of it."""

from collections.abc import Sequence

import numpy as np

from stumprank._data.intake.record import Record
from stumprank._data.types import to_text
from stumprank._display.sheet import Sheet, number
from stumprank._report import checks
from stumprank._report.parts import Block, Finding, Section, outcome_style, shown, summary_of
from stumprank._report.sample import Sample
from stumprank._report.sections.history import left_out
from stumprank._spec.model import Spec


def around(
    evidence: Sequence[Section],
    findings: Sequence[Finding],
    noun: str,
    specs: Sequence[Spec],
    record: Record | None,
    samples: Sheet,
    *,
    has_groups: bool,
) -> list[Section]:
    """The whole document's sections. A hazard model has `specs` for each cause."""
    limits = _limits(noun, specs, findings, has_groups=has_groups)
    return [_purpose(noun), _data(specs[0], record, samples), *evidence, limits, _approval()]


def sizes(samples: Sequence[Sample]) -> Sheet:
    subject = samples[0].subject
    outcome = subject.outcome if subject.labels or subject.regression else "mean grade"
    headings = ["Sample", "Rows", "Rows without weight", outcome.capitalize()]
    return Sheet(headings, list(map(_counted, samples)))


def _purpose(noun: str) -> Section:
    blanks = [
        f"The decisions that the {noun} supports, and the products and people that it covers.",
        "The definition of the outcome, and the time over which it is observed.",
        f"Who owns the {noun}, and what it replaces.",
    ]
    lead = "Each shaded line is for something that only the author knows."
    return Section("Purpose and scope", lead, blocks=[Block(blanks=blanks)])


def _data(spec: Spec, record: Record | None, samples: Sheet) -> Section:
    section = Section("Data and exclusions", "What the fit recorded, and the samples judged here.")
    if record and record.rows:
        facts = {
            "Rows": f"{record.description}.",
            "Column of outcomes": record.label,
            "Sampling weights": record.sample_weight or ("given" if record.is_weighted else "none"),
            "Counts of cases": record.counts or ("given" if record.is_counted else "none"),
        }
        grid = Sheet(["", ""], [[name, fact] for name, fact in facts.items() if fact], 2)
        section.blocks.append(Block("Training rows", grid=grid))
    blanks = [
        "Where the data came from, and the dates that each sample covers.",
        "The rows that were excluded before the fit, and why; and how rejects were treated.",
    ]
    section.blocks += [Block("Samples", grid=samples, blanks=blanks), *left_out(spec)]
    return section


def _counted(sample: Sample) -> list[str]:
    weights = sample.rows.scaled
    mean = float(np.average(sample.targets, weights=weights))
    sizes = (f"{size:,}" for size in (len(weights), np.count_nonzero(weights == 0)))
    return [sample.name or "sample", *sizes, shown(mean, outcome_style(sample.subject))]


def _limits(
    noun: str, specs: Sequence[Spec], findings: Sequence[Finding], *, has_groups: bool
) -> Section:
    section = Section("Limits", f"Where this evidence does not support the {noun}.")
    if still_open := [each for each in checks.by_urgency(findings) if each.tone != "good"]:
        blanks = ["For each of these: why it is acceptable, or what will be done about it."]
        section.blocks.append(Block("Open checks", grid=summary_of(still_open), blanks=blanks))
    if not has_groups:
        note = "It was not examined, which takes a card or a classifier, a group and a cut-off."
        section.blocks.append(Block("Fairness", note=note, blanks=["How fairness was assessed."]))
    usual = {name: own for spec in specs for name, own in (spec.about.usual or {}).items()}
    features, rows = {each.name: each for spec in specs for each in spec.features}, []
    for feature in (each for each in features.values() if each.name in usual):
        own = usual[feature.name]
        ends = (own.low, own.high) if feature.intervals and np.isfinite(own.high - own.low) else ()
        span = " to ".join(to_text(end, feature.type) for end in ends)
        rows.append([feature.name, span, number(own.missing, ".1%")])
    if rows:
        note = "Training held no ordinary value outside these ranges, which are rounded outward."
        grid = Sheet(["Feature", "Range in training", "Missing"], rows, 2)
        section.blocks.append(Block("What training covered", grid=grid, note=note))
    blanks = ["Other limits and assumptions; how it will be monitored, and when it is reviewed."]
    section.blocks.append(Block("Other limits", blanks=blanks))
    return section


def _approval() -> Section:
    blanks = [f"{step} by: name, date and signature." for step in ("Developed", "Validated")]
    lead = "An approval applies to the saved file whose checksum is at the foot of each page."
    blocks = [Block(blanks=[*blanks, "Approved by: name, date, signature and any conditions."])]
    return Section("Approval", lead, blocks=blocks)
