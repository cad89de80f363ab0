"""How well the scores separate the two classes, alone and against a challenger."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import metrics
from stumprank._base.errors import InputError
from stumprank._core import stats
from stumprank._data.vectors import Floats
from stumprank._report import charts, scoreboard
from stumprank._report.parts import Figure, Section
from stumprank._report.sample import Sample
from stumprank._report.scoreboard import UNKNOWN, Marks, Scoreboard, curves_of
from stumprank.metrics import Comparison, Estimate, _bins
from stumprank.metrics._cases import Cases
from stumprank.metrics._curves import local_aucs_of
from stumprank.metrics._intervals import Measured

# Each costs a pass over the rows. They are close where the curve bends.
_TOPS = [percent / 100 for percent in (1, *range(2, 20, 2), *range(20, 50, 5), *range(50, 101, 10))]
_METHOD = (
    "The AUC's interval is DeLong's, on the logit scale, and the Gini is 2 × AUC − 1. The local "
    "AUC's allows for the estimated cut. KS is the widest gap between the two classes' "
    "distributions; its interval is a large-sample one, and KS itself runs a little high in small "
    "samples. Tied scores earn half credit. The check passes if the Gini's interval lies above "
    "zero."
)


def discrimination(samples: Sequence[Sample], top: float) -> Section:
    event, other = samples[0].subject.event, samples[0].subject.other
    names = {
        "gini": "Gini",
        "auc": "AUC",
        "ks": "KS",
        "local_auc": f"Local AUC, top {top * 100:g}%",
    }
    section = Section(
        "Discrimination",
        f"The AUC is the chance that a {event} case is ranked above a {other} one. The local AUC "
        f"also asks that it be among the top {top * 100:g}% of all cases: by chance alone that is "
        f"{top - top**2 / 2:.3f}.",
        f"{_METHOD} {scoreboard.METHOD}",
    )
    marks, rocs, tops = zip(*(_measure(sample, names, top) for sample in samples), strict=True)
    figures = []
    if curves := curves_of(samples, rocs):
        axes = ("fpr", f"share of {other}s"), ("tpr", f"share of {event}s")
        figures = [
            Figure("ROC curve", charts.shares(curves, *axes)),
            Figure(
                "Local AUC, between chance and a perfect score",
                charts.local_auc(curves_of(samples, tops)),
            ),
        ]
    board = Scoreboard(samples, marks, dict.fromkeys(names.values(), ".4f"))
    board.fill(section, figures, "Ranks better than chance")
    if samples[0].is_rival_turned:
        section.lead += f" The challenger's scores are negated, since they favour the {other}s."
    return section


def _measure(
    sample: Sample, names: dict[str, str], top: float
) -> tuple[Marks, charts.Curves, charts.Curves]:
    if not sample.has_both_classes:
        return Marks(cautions=["the labels have only one class"]), {}, {}
    marks, rocs, tops = Marks(), {}, {}
    own = sample.outcomes()
    rival = None if sample.challenger is None else own.scored(own.own(sample.challenger))
    events, cases = own.events, own.cases
    for name, outcomes, found in (
        (sample.subject.noun, own, marks.own),
        ("Challenger", rival, marks.rival),
    ):
        if outcomes is None:
            continue
        *gini, doubt = outcomes.ginis().fill_null(math.nan).row(0)
        found["Gini"], found["AUC"] = Estimate(*gini), Estimate(*np.add(gini, (1, 0, 1, 1)) / 2)
        found[names["local_auc"]], caution = outcomes.area(top)
        marks.cautions += filter(None, [doubt, caution])
        rocs[name], widest = traced(outcomes.ranking)
        found["KS"] = ks_interval(widest, events, outcomes.risk, cases)
        tops[name] = local_aucs_of(outcomes.ranking, _TOPS)
    if rival is not None and math.isfinite(marks.own["AUC"].stderr):
        whole, local = (
            metrics.compare_auc(events, own.risk, rival.risk, top=u, **cases.options)
            for u in (1.0, top)
        )
        doubled = Comparison(*np.multiply(whole, (2, 2, 1, 1, 2, 2)))
        marks.tests = {"Gini": doubled, "AUC": whole, names["local_auc"]: local}
    return marks, rocs, tops


def traced(ranking: stats.Ranking) -> tuple[pl.DataFrame, tuple[float, float, float]]:
    """Enough of the ROC curve to draw; and the cut, and both rates, where they differ most."""
    scores, *masses = ranking.groups()
    true, false = (np.cumsum(each, out=each) for each in masses)
    true /= true[-1]
    false /= false[-1]
    gaps = true - false
    at = int(np.abs(gaps, out=gaps).argmax())
    curve = charts.thinned(pl.DataFrame({"fpr": false, "tpr": true}), "fpr", "tpr")
    origin = pl.DataFrame({"fpr": [0.0], "tpr": [0.0]})
    return origin.vstack(curve), (scores[at], false[at], true[at])


def ks_interval(
    widest: tuple[float, float, float], events: NDArray[np.bool_], risk: Floats, cases: Cases
) -> Estimate:
    """To first order, KS varies as the difference of two rates at the cut where it is reached."""
    cut, false, true = widest
    value, cell = abs(true - false), 2 * events.view(np.uint8) + (risk >= cut)
    masses = _bins.sums(cell, None if cases.amounts is None else cases.masses, 4)
    others, own = masses[:2].sum(), masses[2:].sum()
    influence = np.array([false / others, (false - 1) / others, -true / own, (1 - true) / own])
    if cases.amounts is None and cases.groups is None:
        return Measured(value, math.sqrt(masses @ np.square(influence))).estimate(0.95, "wald")
    parts = cases.masses * influence[cell]
    try:
        return cases.measured(value, parts).estimate(0.95, "wald")
    except InputError:
        return UNKNOWN._replace(value=value)
