"""Every report: a summary of what needs attention, the sections, and their methods."""

import os
from collections.abc import Sequence
from pathlib import Path

from stumprank import _core
from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError
from stumprank._data.intake.sampling import Roles
from stumprank._display.sheet import render
from stumprank._display.views import counted
from stumprank._lending.edits import long_run_rate
from stumprank._lending.subject import Subject
from stumprank._report import checks, drawing
from stumprank._report.parts import Finding, Page, Section, summary_of
from stumprank._spec import envelope
from stumprank._spec.card import Content
from stumprank._spec.hazard import Hazards
from stumprank._spec.model import Spec

# With more findings than this, those that pass are folded away.
_SHORT_SUMMARY = 9


def is_document(path: PathLike) -> bool:
    """Whether the name asks for Word's format. Any other gets HTML, if it could hold that."""
    suffix = Path(os.fsdecode(path)).suffix.lower()
    if suffix in (".doc", ".odt", ".pdf"):
        raise InputError(f"a report is .html or .docx; open either, and save it as {suffix}")
    return suffix == ".docx"


def write(
    path: PathLike,
    saved: Spec | Content | Hazards,
    title: str,
    facts: Sequence[tuple[str, str]],
    sections: Sequence[Section],
    findings: Sequence[Finding],
    remark: str,
) -> None:
    """`findings` make up the summary, and `remark` closes it.

    The page has the checksum of the file of `saved`, which ties it to what is deployed.
    """
    every = checks.by_urgency(findings)
    remark = (
        "Ranges are 95% confidence intervals. Each status follows a fixed rule, given under "
        f"Methods. {remark}"
    )
    source = _core.__version__, envelope.checksum(saved.encode().content)
    page = Page(title, facts, checks.headline(every), every, remark, sections, *source)
    if is_document(path):
        from stumprank._report.word.document import document

        content = document(page)
    else:
        content = _html(page).encode(errors="backslashreplace")
    with replacing(path) as stream:
        stream.write(content)


def _html(page: Page) -> str:
    every = page.findings
    passed = [f for f in every if f.tone == "good" and len(every) > _SHORT_SUMMARY]
    return render(
        "report.html",
        "stumprank._report",
        page=page,
        findings=summary_of([finding for finding in every if finding not in passed]),
        passed=summary_of(passed),
        draw=drawing.svg,
    )


def headline_source(sample: str) -> str:
    """Opens a remark, if the samples have names."""
    return f"The figures at the top are those of {sample}. " if sample else ""


def sampling_facts(samples: Sequence[tuple[str, Roles, str]]) -> list[tuple[str, str]]:
    """How rows were weighted and grouped, from each sample's name, roles and grouping."""
    said: dict[tuple[str, str], list[str]] = {}
    for name, roles, grouping in samples:
        weights, counts = (
            f"in {each}" if isinstance(each, str) else "as given"
            for each in (roles.weight, roles.counts)
        )
        facts = [
            *[("Sampling weights", weights)] * (roles.weight is not None),
            *[("Counts of cases", counts)] * (roles.counts is not None),
            *[("Groups", f"rows count as one case if they {grouping}")] * bool(grouping),
            *(("Caution", caution) for caution in roles.cautions),
        ]
        for fact in facts:
            said.setdefault(fact, []).append(name)
    return [
        (kind if len(names) == len(samples) else f"{kind}, {', '.join(names)}", text)
        for (kind, text), names in said.items()
    ]


def model_facts(subject: Subject) -> list[tuple[str, str]]:
    spec = subject.spec
    size = counted(len(spec.features), "feature")
    if crossed := sum(len(term.axes) > 1 for term in subject.terms or ()):
        size += f" and {counted(crossed, 'interaction')}"
    if subject.rules:
        size += f", with {counted(len(subject.rules), 'rule')}"
    if subject.card is None:
        return [(subject.noun, f"{spec.body.kind}, {size}, by {spec.about.estimator}")]
    low, high = subject.card._content.span
    facts = [(subject.noun, f"{size}, {low} to {high} points; higher is safer")]
    rate = long_run_rate(subject.card._content)
    return facts if rate is None else [*facts, ("Set to a long-run bad rate", f"{rate:.2%}")]
