"""The table of checks, which gives a page's summary, the returned frame and the exit status."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from stumprank._display.sheet import Tone
from stumprank._display.views import counted
from stumprank._lending import census, standards
from stumprank._lending.monitoring import History
from stumprank._lending.outcomes import UNLABELLED
from stumprank._lending.subject import Subject
from stumprank._report.parts import VERDICTS, Finding, outcome_style, shown

STABLE, SHIFTED = 0.1, 0.25
FEATURES, RANKING = "Stability of the features", "Ranking against training"
LEVEL, BANDS = "Calibration overall", "Calibration by band"
RANKING_METHOD = (
    "A model ranks its own training rows better than new ones, so the Gini expected from training "
    "is the one that its predictions there promise, if that is lower. A Gini is marked Watch if "
    f"it falls short by {standards.LEAST_FALL:.0%}, and Review by {2 * standards.LEAST_FALL:.0%}, "
    f"but only beyond chance at {standards.LEVEL:.1%}, with the errors of both samples."
)
CALIBRATION_METHOD = (
    "A period's outcomes may agree with the prediction or with what training showed, which differ "
    "under class weights or a long-run rate. Overall, and in each tenth of the score, a miss is "
    f"marked if it is beyond chance at {standards.LEVEL:.1%}, with the errors of both samples: "
    f"Watch, or Review from {2 * standards.LEAST_FALL:.0%} of the prediction. The p-value shown is "
    "the plain two-sided test of the prediction. A period so small that twice the odds, or a Gini "
    "of 0, would pass is Not tested."
)
_NAMED_PERIODS = 12
_TOO_FEW = "there are too few outcomes to tell"


def frame(findings: Sequence[Finding]) -> pl.DataFrame:
    rows = [(f.check, f.sample or None, f.value, VERDICTS[f.tone]) for f in by_urgency(findings)]
    schema = {"check": pl.String, "sample": pl.String, "value": pl.Float64, "verdict": pl.String}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def by_urgency(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(VERDICTS).index(finding.tone))


def headline(findings: Sequence[Finding]) -> str:
    urgent = sum(finding.is_urgent for finding in findings)
    skipped = sum(finding.tone == "quiet" for finding in findings)
    if skipped == len(findings):
        return "No check could be run."
    text = f"{urgent or 'None'} of {counted(len(findings) - skipped, 'check')} "
    text += f"{'need' if urgent > 1 else 'needs'} attention."
    return text + f" {skipped} more {'were' if skipped > 1 else 'was'} not tested." * bool(skipped)


def psi_tone(index: float | None, alarm: bool | None, fine: Tone = "") -> Tone:
    return fine if not alarm or index is None else "poor" if index > SHIFTED else "watch"


def outcome_tone(miss: float | None, alarm: bool | None, fine: Tone = "") -> Tone:
    """`miss` is relative to what was expected."""
    if alarm is None:
        return "quiet" if fine else ""
    is_small = miss is not None and abs(miss) < 2 * standards.LEAST_FALL
    return fine if not alarm else "watch" if is_small else "poor"


def of_inputs(history: History) -> list[Finding]:
    """For each period: whether it has rows, and whether its score and features have moved."""
    periods, subject, stick = history.periods, history.subject, history.census.yardsticks.score
    min_psi = history.min_psi
    empty = [name for name, n in zip(periods.names, history.totals["rows"], strict=True) if not n]
    found = [
        Finding("Empty periods", "There are no rows.", "watch", 0, name)
        for name in (*empty, *periods.skipped)
    ]
    own = history.features.partition_by("at", as_dict=True)
    for at, row in enumerate(history.totals.iter_rows(named=True)):
        index, check = row["score_psi"], f"Stability of the {subject.unit}"
        if stick is None or index is None:
            score = _untested(
                check, census.NO_ROWS if stick else "there is nothing to compare with"
            )
        else:
            result = f"The PSI is {index:.3f} against {stick.against}"
            score = _shift(check, result, index, row["score_alarm"], min_psi)
        features = _features(own.get((at,), history.features), periods.column, min_psi)
        found += [replace(each, sample=periods.names[at]) for each in (score, features)]
    return found


def of_features(history: History) -> list[Finding]:
    """For each period in which a feature has moved, with the furthest feature first."""
    size = pl.col("psi").max().over("feature")
    alarms = history.features.filter("alarm").sort(-size, maintain_order=True)
    names = history.periods.names
    return [
        Finding(name, f"The PSI is {psi:.2f}: {note}.", psi_tone(psi, True), psi, names[at])
        for name, psi, note, at in alarms["feature", "psi", "note", "at"].rows()
    ]


def _features(own: pl.DataFrame, defining: str, min_psi: float) -> Finding:
    if own.is_empty():
        return _untested(FEATURES, "there is nothing to compare with")
    if (own := own.drop_nulls("psi")).is_empty():
        return _untested(FEATURES, census.NO_ROWS)
    others = own.filter((pl.col("feature") != defining) | pl.col("alarm"))
    ranked = (others if others.height else own).sort("alarm", "psi", descending=True)
    moved = int(ranked["alarm"].sum())
    leading = ranked.head(min(3, moved) or 1)["feature", "psi"].rows()
    rules = int(own["is_rule"].sum())
    watched = counted(own.height - rules, "feature") + f" and {counted(rules, 'rule')}" * bool(
        rules
    )
    result = (
        f"{moved or 'None'} of {watched} {'have' if moved > 1 else 'has'} "
        f"moved. Largest PSI: {', '.join(f'{name} ({index:.3f})' for name, index in leading)}"
    )
    return _shift(FEATURES, result, leading[0][1], moved > 0, min_psi)


def _shift(check: str, result: str, index: float, alarm: bool, min_psi: float) -> Finding:
    if alarm or index < max(STABLE, min_psi):
        return Finding(check, f"{result}.", psi_tone(index, alarm, "good"), index)
    tone: Tone = "quiet" if index > SHIFTED else "good"
    return Finding(check, f"{result}, but so few cases could give that by chance.", tone, index)


def of_outcomes(history: History) -> list[Finding]:
    """For each period: whether its outcomes rank and average as training's did."""
    if history.tests is None:
        return [_untested(check, "no labels were given") for check in (RANKING, LEVEL, BANDS)]
    found, subject = list[Finding](), history.subject
    rows = history.tests.hstack(history.totals["note", "predicted", "observed"]).to_dicts()
    for name, row in zip(history.periods.names, rows, strict=True):
        own = ranking(subject, row), *_calibration(subject, row)
        found += [replace(each, sample=name) for each in own]
    return found


def ranking(subject: Subject, row: dict[str, Any]) -> Finding:
    """From a row of `Standard.ranking`, with the Gini's `note`."""
    name = "Somers' D" if subject.regression else "The Gini"
    if row["ranking_alarm"] is None:
        cause = row["note"] or _TOO_FEW
        if row["source"] is None:
            cause = "the model has no record of a ranking in training"
        elif row["judged"] is None and row["note"] is None:
            cause = "the other periods are compared with this one"
        return _untested(RANKING, cause, row["judged"])
    result = f"{name} is {row['judged']:.3f}, against {row['gini_expected']:.3f} {row['source']}."
    tone = outcome_tone(row["gini_fall"], row["ranking_alarm"], "good")
    return Finding(RANKING, result, tone, row["judged"])


def _calibration(subject: Subject, row: dict[str, Any]) -> list[Finding]:
    if row["level_alarm"] is None and not row["band_alarm"]:
        cause = UNLABELLED if row["note"] == UNLABELLED else _TOO_FEW
        cause = "this model gives no probabilities" if subject.link is None else cause
        return [_untested(check, cause) for check in (LEVEL, BANDS)]
    observed, predicted, developed = (
        shown(row[key], outcome_style(subject)) for key in ("observed", "predicted", "developed")
    )
    result = f"The {subject.outcome} is {observed}, against {predicted} predicted"
    if are_apart(row["developed"], row["predicted"]):
        result += f" and {developed} for such rows in training"
    tone = outcome_tone(row["miss"], row["level_alarm"], "good")
    level = Finding(LEVEL, f"{result}.", tone, row["observed"] - row["predicted"])
    result = "No band's prediction is off beyond chance."
    if row["band_alarm"]:
        side = "low" if row["band_miss"] is None or row["band_miss"] > 0 else "high"
        result = (
            f"The prediction is too {side} in band {row['band'] + 1}, from the lowest prediction."
        )
    tone = outcome_tone(row["band_miss"], row["band_alarm"], "good")
    return [level, Finding(BANDS, result, tone, row["band_miss"])]


def are_apart(developed: float | None, predicted: float | None) -> bool:
    """Whether what training showed is worth giving beside the prediction."""
    if developed is None or predicted is None:
        return False
    return abs(developed - predicted) > standards.LEAST_FALL * abs(predicted)


def _untested(check: str, cause: str, value: float | None = None) -> Finding:
    return Finding(check, f"{cause[0].upper()}{cause[1:]}.", "quiet", value)


def summarised(findings: Sequence[Finding]) -> list[Finding]:
    """One line for each check, with the verdict of its worst period."""
    lines = []
    for check in dict.fromkeys(each.check for each in findings):
        own = [each for each in findings if each.check == check]
        worst = by_urgency(own[::-1])[0]
        urgent = [each.sample for each in own if each.is_urgent]
        skipped = [each.sample for each in own if each.tone == "quiet"]
        result = worst.result
        if len(urgent) == 1 and worst.sample != "all":
            result = f"In {urgent[0]}: {_lowered(result)}"
        elif len(urgent) > 1:
            result = f"Alarms in {_listed(urgent)}. In {worst.sample}: {_lowered(result)}"
        elif len(own) > 1 and worst.tone == "good":
            tested = counted(len(own) - len(skipped), "period")
            result = f"No alarm in {tested}. In {worst.sample}: {_lowered(result)}"
        if 0 < len(skipped) < len(own):
            result += f" Not tested in {_listed(skipped)}."
        lines.append(Finding(check, result, worst.tone, worst.value))
    return lines


def _lowered(sentence: str) -> str:
    return sentence if sentence.startswith("Somers") else sentence[0].lower() + sentence[1:]


def _listed(names: Sequence[str]) -> str:
    if len(names) > _NAMED_PERIODS:
        return f"{len(names)} periods between {names[0]} and {names[-1]}"
    return ", ".join(names)
