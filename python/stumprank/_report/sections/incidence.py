"""A hazard model's sections: cumulative incidence, and concordance by horizon."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from stumprank._data.vectors import Floats
from stumprank._display.sheet import Cell, Sheet, Tone
from stumprank._display.views import counted
from stumprank._lending.incidence import FEWEST_AT_RISK, Followed, Incidence
from stumprank._lending.standards import LEAST_FALL, LEVEL
from stumprank._report import checks
from stumprank._report.drawing import Axis, Chart
from stumprank._report.drawing.marks import Mark, dots, layered, level, lines, stacked
from stumprank._report.parts import (
    VERDICTS,
    Block,
    Figure,
    Finding,
    Section,
    Tile,
    interval,
    shown,
)

METHOD = (
    "Observed cumulative incidence is Aalen and Johansen's, which allows for late entry, censoring "
    "and the other causes. The predicted one is built in the same way from the model's chances for "
    "the loans at risk at each age, with their features as they then were. Both leave out ages at "
    f"which fewer than {FEWEST_AT_RISK} loans were at risk. A check compares the numbers of events "
    f"over all periods. A miss is marked if it is beyond chance at {LEVEL:.1%}, with the errors of "
    "this sample and of training and with Bonferroni's correction for the groups: Watch, or Review "
    f"from {2 * LEAST_FALL:.0%} of the prediction. With so few events that twice as many would "
    "pass, it is Not tested."
)
_AGE, _INCIDENCE = Axis("age", "Age", "d"), Axis("value", "Cumulative incidence", "%")
_MOST_LINES = 8


@dataclass(frozen=True)
class Grouped:
    """One cause in one sample."""

    sample: str
    cause: str
    names: Sequence[str]
    tally: Incidence
    # The independent events on which the model was fitted.
    trained: float

    @property
    def title(self) -> str:
        return f"{self.cause}, {self.sample}" if self.sample else self.cause

    @property
    def ratios(self) -> Floats:
        return self.tally.observed / np.maximum(self.tally.predicted, 1e-300)

    @property
    def ranges(self) -> tuple[Floats, Floats]:
        """The ends of each ratio's 95% interval."""
        reach = 1.96 * np.sqrt(self.tally.variance) / np.maximum(self.tally.predicted, 1e-300)
        return np.maximum(self.ratios - reach, 0), self.ratios + reach

    def tones(self) -> list[Tone]:
        own = self.tally
        shares = own.predicted / max(own.predicted.sum(), 1e-300)
        noise = np.sqrt(own.variance + own.predicted**2 / np.maximum(self.trained * shares, 1))
        reach = -NormalDist().inv_cdf(LEVEL / 2 / len(self.names)) * noise
        alarms = np.abs(own.observed - own.predicted) > reach
        return [
            checks.outcome_tone(ratio - 1, bool(alarm) if alarm or is_sharp else None, "good")
            for ratio, alarm, is_sharp in zip(
                self.ratios, alarms, reach < own.predicted, strict=True
            )
        ]


def overall(parts: Sequence[Grouped]) -> Section:
    lead = "The share of loans that have ended in each way by each age, as predicted and observed."
    section, figures = Section("Cumulative incidence", lead, METHOD), []
    for part in parts:
        own = {
            k.capitalize(): part.tally.curves.select("age", value=k)
            for k in ("observed", "predicted")
        }
        figures.append(Figure(part.title, layered(lines(stacked(own), _AGE, _INCIDENCE))))
        result, (tone,) = f"{_counted(part, 0).capitalize()}.", part.tones()
        check = f"Incidence of {part.cause}"
        section.findings.append(Finding(check, result, tone, part.ratios[0], part.sample))
        if part.sample == parts[-1].sample:
            name = f"Observed over predicted: {part.cause}"
            section.tiles.append(Tile(name, shown(part.ratios[0], ".2f"), _ratio_range(part, 0)))
    rows = [[part.title, *_row(part, 0, part.tones()[0])] for part in parts]
    section.blocks.append(Block(figures=figures, grid=Sheet(["Cause", *_HEADINGS], rows)))
    return section


def by_group(parts: Sequence[Grouped], noun: str, lead: str) -> Section:
    section = Section(f"By {noun}", f"{lead} Solid lines are observed, and dashed ones predicted.")
    for part in parts:
        tones = part.tones()
        places = [at for at in range(len(tones)) if part.tally.loans[at]]
        rows = [[part.names[at], *_row(part, at, tones[at])] for at in places]
        grid = Sheet([noun.capitalize(), *_HEADINGS], rows)
        section.blocks.append(Block(part.title, figures=_figures(part, noun), grid=grid))
        worst = min(
            places, key=lambda at: (list(VERDICTS).index(tones[at]), -abs(part.ratios[at] - 1))
        )
        result = {
            "good": f"No {noun} is off beyond chance.",
            "quiet": "There are too few events to tell.",
        }.get(tones[worst], f"In {noun} {part.names[worst]}, {_counted(part, worst)}.")
        check = f"Incidence of {part.cause} by {noun}"
        section.findings.append(
            Finding(check, result, tones[worst], part.ratios[worst], part.sample)
        )
    return section


_HEADINGS = [
    "Loans",
    "Events",
    "Predicted",
    "Ratio",
    "Range",
    "Oldest age",
    "Incidence then",
    "Predicted then",
]


def _row(part: Grouped, at: int, tone: Tone) -> list[Cell | str]:
    own, ends = part.tally, ["", "", ""]
    if (curve := own.curves.filter(group=at)).height:
        _, age, *last = curve.row(-1)
        ends = [str(age), *(shown(each, ".1%") for each in last)]
    counts = [shown(each[at], ",.0f") for each in (own.loans, own.observed, own.predicted)]
    ratio = Cell(shown(part.ratios[at], ".2f"), "" if tone == "good" else tone)
    return [*counts, ratio, _ratio_range(part, at), *ends]


def _counted(part: Grouped, at: int) -> str:
    observed, predicted = part.tally.observed[at], part.tally.predicted[at]
    return f"there were {observed:,.0f} events, against {predicted:,.0f} predicted"


def _ratio_range(part: Grouped, at: int) -> str:
    low, high = part.ranges
    return interval(low[at], high[at], ".2f")


def _figures(part: Grouped, noun: str) -> list[Figure]:
    own = part.tally
    largest = np.argsort(-own.loans, kind="stable")[:_MOST_LINES].tolist()
    curves = own.curves.filter(pl.col("group").is_in(largest))
    curves = curves.with_columns(
        score=pl.Series(part.names, dtype=pl.String).gather(curves["group"])
    )
    predicted = Mark(
        "guide", curves.rename({"predicted": "value"}), _AGE, _INCIDENCE, series="score"
    )
    chart = layered(lines(curves.rename({"observed": "value"}), _AGE, _INCIDENCE), predicted)
    most = f", in the {_MOST_LINES} largest" * (len(part.names) > _MOST_LINES)
    return [
        Figure(f"Cumulative incidence{most}", chart),
        Figure("Events", _ratio_chart(part, noun)),
    ]


def _ratio_chart(part: Grouped, noun: str) -> Chart:
    own, y = part.tally, Axis("value", "Observed over predicted", zero=False)
    ends = dict(zip(("low", "high"), part.ranges, strict=True))
    points = pl.DataFrame(
        {"at": range(len(part.ratios)), "value": part.ratios, **ends, "score": ""}
    )
    x = Axis.named("at", part.names, noun.capitalize())
    return layered(level("y", y, 1), *dots(points.filter(own.predicted >= 1), x, y))


def concordance(
    samples: Sequence[tuple[str, Followed, Floats]], horizons: Sequence[int]
) -> Section:
    """Each sample has its name, its loans and their `risks`."""
    section = Section(
        "Concordance",
        "How often a loan that ends within a horizon had a higher predicted chance of that than a "
        "loan that outlasts it. One half is chance.",
        "Harrell's C. Time runs from a loan's first period in the sample, and its prediction uses "
        "only that period's features. A loan that ends in another way is censored then. The "
        "interval is from Hoeffding's projection. The check is at the middle horizon: Review if "
        "the value is not above one half, and Watch if its interval is not.",
    )
    rows, figures = [], []
    x, y = Axis("horizon", "Horizon", "d"), Axis("value", "Concordance", zero=False)
    for at, cause in enumerate(samples[0][1].hazards.endings.titles):
        points, check = {}, f"Concordance of {cause}"
        for name, followed, risks in samples:
            found = [
                followed.concordance(at + 1, risks[at, :, k], h) for k, h in enumerate(horizons)
            ]
            each = [one and one.estimate(0.95, "logit") for one in found]
            known = [(h, e.value, e.low, e.high) for h, e in zip(horizons, each, strict=True) if e]
            schema = dict.fromkeys(("horizon", "value", "low", "high"), pl.Float64)
            points[name or cause] = pl.DataFrame(known, schema, orient="row")
            texts = [f"{e.value:.3f} ({interval(e.low, e.high)})" if e else "" for e in each]
            rows.append([f"{cause}, {name}" if name else cause, *texts])
            middle = len(horizons) // 2
            judged, own = each[middle], found[middle]
            if judged is None or own is None or own.doubt or not np.ptp(risks[at, :, middle]):
                result = "There are too few events to tell, or all loans have one prediction."
                section.findings.append(Finding(check, result, "quiet", None, name))
                continue
            tone: Tone = "good" if judged.low > 0.5 else "watch" if judged.value > 0.5 else "poor"
            result = f"It is {texts[middle]} over {horizons[middle]} periods."
            section.findings.append(Finding(check, result, tone, judged.value, name))
            if name == samples[-1][0]:
                tile = f"Concordance over {horizons[middle]} periods: {cause}"
                section.tiles.append(
                    Tile(tile, f"{judged.value:.3f}", interval(judged.low, judged.high))
                )
        data = stacked(points)
        figures.append(
            Figure(cause, layered(level("y", y, 0.5), lines(data, x, y), *dots(data, x, y)))
        )
    grid = Sheet(["Cause", *(counted(each, "period") for each in horizons)], rows)
    section.blocks.append(Block(figures=figures, grid=grid))
    return section
