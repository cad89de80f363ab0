"""How close a regressor's predictions come, and how well they order the rows."""

from collections.abc import Sequence

import numpy as np

from stumprank._base.errors import InputError
from stumprank._data import vectors
from stumprank._data.vectors import Floats
from stumprank._report import charts, scoreboard
from stumprank._report.parts import AMOUNT, Figure, Section
from stumprank._report.sample import Sample
from stumprank._report.scoreboard import Marks, Scoreboard, curves_of
from stumprank.metrics import Estimate
from stumprank.metrics._credit.means import (
    Linearised,
    constant_model,
    lorenz,
    unit_deviances,
)

_EXPLAINED, _DEVIANCE, _CONSTANT = "Deviance R²", "Mean deviance", "Constant's deviance"
_GINI, _SOMERS = "Lorenz Gini", "Somers' D"
_STYLES = {_EXPLAINED: ".4f", _DEVIANCE: AMOUNT, _CONSTANT: AMOUNT, _GINI: ".4f", _SOMERS: ".4f"}
_METHOD = (
    "The constant model is the one number, with any offset, of least deviance on the sample "
    "itself. The deviance R² is 1 − the model's over the constant's, and passes if its "
    "interval lies above zero. The Lorenz curve adds up the label from the lowest prediction to "
    "the highest; with a log link and an offset, it goes by the predicted rate and against the "
    "exposure. Its Gini is twice the area up to the diagonal. Somers' D is the share of pairs "
    "with different labels that are in the right order, less that in the wrong one. Intervals "
    "come from each case's first-order influence, and the deviance's are corrected for skew."
)


def accuracy(samples: Sequence[Sample]) -> Section:
    about = samples[0].subject.spec.about
    loss = f"{about.cost} loss" + (
        f" with power {about.power:g}" if about.cost == "tweedie" else ""
    )
    lead = f"The deviance is that of the {loss}, which the model was fitted with. Lower is better."
    section = Section("Accuracy", lead, f"{_METHOD} {scoreboard.METHOD}")
    marks, traced = zip(*map(_measure, samples), strict=True)
    figures = []
    if curves := curves_of(samples, traced):
        cases = "exposure" if _has_exposure(samples[0]) else "cases"
        axes = (
            ("exposure", f"share of {cases}, lowest prediction first"),
            ("label", "share of the label's total"),
        )
        figures.append(Figure("Lorenz curve", charts.shares(curves, *axes)))
    Scoreboard(samples, marks, _STYLES).fill(section, figures, "Better than a constant")
    return section


def _has_exposure(sample: Sample) -> bool:
    about = sample.subject.spec.about
    return about.offset is not None and about.link is not None and about.link.kind == "log"


def _measure(sample: Sample) -> tuple[Marks, charts.Curves]:
    subject, rows, about = sample.subject, sample.rows, sample.subject.spec.about
    kept = rows.scaled > 0
    y, cases = sample.targets[kept], rows.cases.where(kept)
    power = subject.power
    offsets = (
        np.zeros(len(y))
        if about.offset is None
        else vectors.offset_values(rows.columns[about.offset])[kept]
    )
    sizes = np.exp(offsets - offsets.max()) if _has_exposure(sample) else np.ones(len(y))

    def deviance(means: Floats, fault: str, values: Floats) -> Linearised:
        each = unit_deviances(y, means, power)
        if (outside := ~np.isfinite(each)).any():
            raise InputError(
                f"{outside.sum():,} of {fault}, such as {values[outside][0]:g}, have no finite "
                f"deviance under the {about.cost} loss; drop or correct those rows"
            )
        return Linearised.mean(each, cases)

    deviance(np.full(len(y), 0.5), "the labels", y)
    marks, curves, found = Marks(), {}, list[dict[str, Linearised]]()
    constant = None
    if np.ptp(y):
        constant = deviance(constant_model(y, offsets, cases.masses, power), "the labels", y)
    else:
        marks.cautions.append("the labels do not vary")
    if constant and y.min() < 0:
        marks.cautions.append("some labels are negative, so there is no Lorenz curve")
    for name, means in (
        (subject.noun, subject.expected(rows.risk)),
        ("Challenger", sample.challenger),
    ):
        if means is None:
            continue
        means = means[kept]
        figures = {_DEVIANCE: deviance(means, f"the {name.lower()}'s predictions", means)}
        if constant and constant.value > 0:
            figures |= {_EXPLAINED: (constant - figures[_DEVIANCE]) / constant, _CONSTANT: constant}
        if constant and y.min() >= 0:
            # Dividing leaves rounding errors, which would split rows with one rate.
            rates = (
                (means / sizes / np.max(means / sizes)).astype(np.float32)
                if _has_exposure(sample)
                else means
            )
            curve, figures[_GINI] = lorenz(y, rates, sizes, cases)
            curves[name] = charts.thinned(curve, "exposure", "label")
        estimates = marks.rival if found else marks.own
        estimates |= {key: each.measured.estimate(0.95, "wald") for key, each in figures.items()}
        if constant and len(y) > 2:
            outcomes = sample.outcomes()
            somers = (outcomes.scored(means) if found else outcomes).ginis()
            estimates[_SOMERS] = Estimate(*somers.drop("note").fill_null(np.nan).row(0))
        found.append(figures)
    if len(found) == 2:
        own, rival = found
        marks.tests = {
            key: (own[key] - rival[key]).measured.tested(0.95) for key in own if key != _CONSTANT
        }
    return marks, curves
