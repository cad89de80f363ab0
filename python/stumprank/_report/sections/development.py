"""What a development document has beside the evidence. Only the author can say much of it."""

from collections.abc import Sequence

import numpy as np

from stumprank._data.types import to_text
from stumprank._display.sheet import Sheet, number
from stumprank._lending.subject import Subject
from stumprank._report import checks
from stumprank._report.parts import Block, Finding, Section, outcome_style, shown, summary_of
from stumprank._report.sample import Sample
from stumprank._report.sections.history import left_out


def purpose(subject: Subject) -> Section:
    noun = subject.noun.lower()
    blanks = [
        f"The decisions that the {noun} supports, and the products and people that it covers.",
        "The definition of the outcome, and the time over which it is observed.",
        f"Who owns the {noun}, and what it replaces.",
    ]
    lead = "Each shaded line is for something that only the author knows."
    return Section("Purpose and scope", lead, blocks=[Block(blanks=blanks)])


def data(samples: Sequence[Sample]) -> Section:
    subject = samples[0].subject
    section = Section("Data and exclusions", "What the fit recorded, and the samples judged here.")
    if (record := subject.record) and record.rows:
        facts = {
            "Rows": f"{record.description}.",
            "Column of outcomes": record.label,
            "Sampling weights": record.sample_weight or ("given" if record.is_weighted else "none"),
            "Counts of cases": record.counts or ("given" if record.is_counted else "none"),
        }
        grid = Sheet(["", ""], [[name, fact] for name, fact in facts.items() if fact], 2)
        section.blocks.append(Block("Training rows", grid=grid))
    outcome = subject.outcome if subject.labels or subject.regression else "mean grade"
    headings = ["Sample", "Rows", "Rows without weight", outcome.capitalize()]
    blanks = [
        "Where the data came from, and the dates that each sample covers.",
        "The rows that were excluded before the fit, and why; and how rejects were treated.",
    ]
    grid = Sheet(headings, list(map(_counted, samples)))
    section.blocks += [Block("Samples", grid=grid, blanks=blanks), *left_out(subject)]
    return section


def _counted(sample: Sample) -> list[str]:
    weights = sample.rows.scaled
    mean = float(np.average(sample.targets, weights=weights))
    sizes = (f"{size:,}" for size in (len(weights), np.count_nonzero(weights == 0)))
    return [sample.name or "sample", *sizes, shown(mean, outcome_style(sample.subject))]


def limits(subject: Subject, findings: Sequence[Finding], *, has_groups: bool) -> Section:
    section = Section("Limits", f"Where this evidence does not support the {subject.noun.lower()}.")
    if still_open := [each for each in checks.by_urgency(findings) if each.tone != "good"]:
        blanks = ["For each of these: why it is acceptable, or what will be done about it."]
        section.blocks.append(Block("Open checks", grid=summary_of(still_open), blanks=blanks))
    if not has_groups:
        note = "It was not examined, since no group and cut-off were given."
        section.blocks.append(Block("Fairness", note=note, blanks=["How fairness was assessed."]))
    usual, rows = subject.spec.about.usual or {}, []
    for feature in (each for each in subject.spec.features if each.name in usual):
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


def approval() -> Section:
    blanks = [f"{step} by: name, date and signature." for step in ("Developed", "Validated")]
    lead = "An approval applies to the saved file whose checksum is at the foot of each page."
    blocks = [Block(blanks=[*blanks, "Approved by: name, date, signature and any conditions."])]
    return Section("Approval", lead, blocks=blocks)
