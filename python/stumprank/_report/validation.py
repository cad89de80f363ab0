"""The validation report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.atomic import PathLike
from stumprank._base.checks import number
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.vectors import dot
from stumprank._display.views import counted
from stumprank._lending.fairness import cutoff_of
from stumprank._lending.subject import Subject
from stumprank._model.hazard.model import as_hazard
from stumprank._report import checks, lifetime, page
from stumprank._report.parts import AMOUNT, Finding, shown
from stumprank._report.runs import Run
from stumprank._report.sample import Sample, reference_rows, samples_of
from stumprank._report.sections import development
from stumprank._report.sections.calibration import calibration
from stumprank._report.sections.challenger import two_cards
from stumprank._report.sections.cutoffs import cutoffs
from stumprank._report.sections.discrimination import discrimination
from stumprank._report.sections.fairness import fairness
from stumprank._report.sections.history import history, left_out
from stumprank._report.sections.ranking import ranking
from stumprank._report.sections.regression import accuracy
from stumprank._report.sections.shapes import features, whole_card
from stumprank._report.sections.soundness import soundness
from stumprank._report.sections.stability import stability


def report(
    model_or_card: Any,
    frame: Any,
    label: Any,
    path: PathLike,
    *,
    reference: Any = None,
    challenger: Any = None,
    by: Any = None,
    weight: Any = None,
    top: float = 0.1,
    positive: Any = None,
    title: str | None = None,
    group: Any = None,
    cutoff: float | str | None = None,
    qid: Any = None,
    docid: Any = None,
    propensity: Any = None,
    validation_group: Any = None,
    counts: Any = None,
    age: str | None = None,
    gain: Any = None,
    loss: Any = None,
) -> pl.DataFrame:
    """Write a validation report as one HTML file, or the development document for Word.

    Two classes get the Gini, AUC, KS and local AUC with intervals, backtests by grade and cut-offs.
    A regressor gets its deviance, its Lorenz curve and actual against predicted. With `qid` there
    are retrieval measures, and wins and losses by query. All get stability and each table's bins.

    A hazard model gets cumulative incidence, overall, by risk group and by the vintages in `by`,
    and concordance by horizon.

    `weight`, `counts` and `validation_group` are by default the columns that the fit used, and
    `False` means none.

    Args:
        model_or_card: A `Scorecard`, a `Model` or a fitted estimator.
        frame: The rows to judge it on; or up to five samples by name, which are shown side by side
            and compared with the first. An argument that is a vector is then a mapping too.
        label: Their outcomes, as a column name or a vector.
        path: The file to write. The page has no scripts, opens offline and prints. A name that ends
            in `.docx` gets the document, with the `document` extra: the same checks and tables, the
            data, the limits, and marked blanks for what only its author knows.
        reference: Rows to measure stability against; they need no labels. By default it is what
            the model or card recorded of its training rows, or else the first sample or period.
        challenger: Another model or card for a paired test; or its scores, as a column name or a
            vector in which higher means riskier, unless it clearly runs the other way; or a
            regressor's predictions. Two cards also get their differences, and the moves between
            their grades.
        by: A column name, vector or Polars expression that gives each row's period or segment.
            Dates are grouped into days, weeks, months, quarters or years.
        weight: Sampling weights, as a column name or a vector. A name also applies to `reference`.
        top: The fraction of the rows for the local AUC.
        positive: For a ranker, the label that high scores point to, unless it is 1 or True.
        title: The heading of the page.
        group: Each row's group, for a section on `fairness`. It needs `cutoff`.
        cutoff: As in `fairness`. The swap set against a challenger is also shown at it.
        qid: Each row's query, as a column name or a vector. The labels are then grades.
        docid: Each row's document, to name it in the queries that are opened.
        propensity: With `qid`, when the labels are clicks: each row's chance of being seen.
        validation_group: Rows that share a value count as one case, such as a loan's months or a
            query's visits. By default, and without `qid`, groups are also looked for as in a fit.
        counts: The independent cases that each row stands for, given as `weight` is.
        age: The column of ages, to check Regulation B's rule for applicants of 62 and over.
        gain: As in `cutoffs`, for the profit of each cut-off.
        loss: As in `cutoffs`.

    Returns:
        A row for each `check` and `sample`, the most urgent first, with the `value` that it rests
        on and a `verdict`: Pass, Watch, Review or Not tested.

    Examples:
        >>> import stumprank as sr
        >>> old, new = (sr.datasets.make_loans(2_000, seed=seed) for seed in (0, 1))
        >>> card = sr.fit_scorecard(old.drop("application_date"), "label", bad=1)
        >>> checks = sr.report(card, {"development": old, "new": new}, "label", "report.html")
        >>> checks.filter(check="Ranks better than chance")["verdict"].to_list()
        ['Pass', 'Pass']
    """
    if (hazard := as_hazard(model_or_card)) is not None:
        roles = {"by": by, "weight": weight, "counts": counts, "validation_group": validation_group}
        return lifetime.report(hazard, frame, label, path, title, roles, locals())
    subject, top = Subject.of(model_or_card), number("top", top, 0, 1, "(]")
    if group is not None and cutoff is None:
        raise InputError("group needs " + argument("cutoff") + ", which says who is approved")
    if qid is not None and (cutoff is not None or subject.regression):
        raise InputError("qid is for a ranker or classifier, and goes with no group or cutoff")
    of_queries = {"docid": docid, "propensity": propensity}
    if qid is None and (stray := [name for name, value in of_queries.items() if value is not None]):
        raise InputError(f"{stray[0]} applies to queries; pass " + argument("qid") + " too")
    if age is not None and (not isinstance(age, str) or qid is not None):
        raise InputError("age is the name of the column of applicants' ages, and goes with no qid")
    if (gain is not None or loss is not None) and (qid is not None or subject.regression):
        raise InputError("gain and loss are for two classes, with no qid")
    is_document = page.is_document(path)
    limit = None if cutoff is None else cutoff_of(subject, cutoff)
    given = {"label": label, "weight": weight, "challenger": challenger, "by": by}
    given |= {"counts": counts, "validation_group": validation_group}
    given |= {"group": group, "gain": gain, "loss": loss, "qid": qid, **of_queries}
    samples, empty = samples_of(subject, frame, positive, given)
    reference = reference_rows(subject, reference, given)

    subject = samples[0].subject
    if qid is not None:
        sections = ranking(samples)
    elif subject.regression:
        sections = [accuracy(samples), calibration(samples)]
    else:
        sections = [discrimination(samples, top), calibration(samples), cutoffs(samples, limit)]
    if qid is None:
        sections[0].findings += map(_against_training, samples)
        sections[0].method += f" {checks.RANKING_METHOD}"
    if qid is None and subject.card and (rival := samples[0].rival) and rival.card:
        sections.append(two_cards(samples, subject.card, rival.card))
    sections.append(stability(samples, reference, by_period=qid is None))
    if group is not None and limit is not None:
        sections.append(fairness(samples, limit))
    if qid is None:
        lends = subject.card is not None or limit is not None or age is not None
        sections.append(soundness(samples[0], age, lends=lends))
    if subject.card is not None:
        sections.append(whole_card(subject.card))
    sections.append(features(samples))
    if subject.card is not None:
        sections.append(history(subject.card, [] if is_document else left_out(subject.spec)))

    cause = "It has no rows, or all of its weights are zero."
    findings = [Finding("Sample", cause, "watch", 0, name) for name in empty]
    findings += [finding for section in sections for finding in section.findings]
    kind = "Ranking" if qid is not None else f"{subject.noun} validation"
    heading = f"{kind} report"
    if is_document:
        heading = f"{subject.noun} development document"
        about = subject.noun.lower(), [subject.spec], subject.record, development.sizes(samples)
        sections = development.around(sections, findings, *about, has_groups=group is not None)
    heading = heading if title is None else title
    page.write(path, subject.saved, heading, _facts(samples), sections, findings, _remark(samples))
    return checks.frame(findings)


def _against_training(sample: Sample) -> Finding:
    outcomes = sample.outcomes()
    row = sample.standard.ranking(outcomes, sample.unedited).row(0, named=True)
    return sample.about(checks.ranking(sample.subject, row | {"note": outcomes.ginis()["note"][0]}))


def _remark(samples: Sequence[Sample]) -> str:
    last, samplings = samples[-1], [sample.rows.sampling for sample in samples]
    remark = page.headline_source(last.name)
    units = "Cases" if last.given["qid"] is None else "Queries"
    units = "Groups" if any(each.groups is not None for each in samplings) else units
    weighted = any(each.weights is not None for each in samplings)
    return f"{remark}{units} are taken to be independent.{' Counts are weighted.' * weighted}"


def _facts(samples: Sequence[Sample]) -> list[tuple[str, str]]:
    subject = samples[0].subject
    facts = page.model_facts(subject)
    for sample in samples:
        rows = sample.rows
        mean = float(np.average(sample.targets, weights=rows.scaled))
        sampling = rows.sampling
        cases = np.ones(rows.frame.height) if sampling.counts is None else sampling.counts
        text = counted(int(cases.sum()), "case")
        if sampling.groups is not None:
            text = (
                f"{counted(int(sampling.groups.max()) + 1, 'group')} with {cases.sum():,.0f} rows"
            )
        weighted = "" if sampling.weights is None else " by weight"
        if sample.given["qid"] is not None:
            text = Run(sample).description
        elif subject.regression:
            text += f", with a mean of {shown(mean, AMOUNT)}{weighted}"
        else:
            text += (
                f", {dot(cases, sample.events):,.0f} of them {subject.event} ({mean:.2%}{weighted})"
            )
        if sample.periods and sample.periods[0].in_time:
            text += f", {sample.periods[0].span}"
        facts.append((sample.name or "Sample", text))
    if subject.labels:
        facts.append((f"{subject.event.capitalize()} label", str(subject.labels[1])))
    if (record := subject.record) and record.rows and (record.is_grouped or record.is_counted):
        facts.append(("Development", record.description))
    own = [(s.name, s.rows.sampling.roles, s.rows.sampling.grouping) for s in samples]
    return facts + page.sampling_facts(own)
