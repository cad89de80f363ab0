"""Signs, collinearity, bins that invite gaming, and the rule on age."""

from stumprank._display.sheet import Cell, Sheet, Tone, number
from stumprank._display.views import counted
from stumprank._lending import soundness as found
from stumprank._lending.effects import of_features
from stumprank._lending.soundness import ELDERLY, Overlap, Trend
from stumprank._lending.subject import Subject
from stumprank._report.parts import Block, Finding, Section
from stumprank._report.sample import Sample
from stumprank._spec.terms import Term

# The usual limits for Watch and for Review.
_INFLATION, _CORRELATION = (5, 10), (0.8, 0.9)
_NAMED, _OPEN_ROWS = 3, 20
_NO_TABLES = "This model has no table for each feature."
_METHOD = (
    "A feature's trend is the correlation of its values in the score with its bins' own outcomes, "
    "over all bins and over the intervals alone, in development and in the first sample; the worst "
    "is shown. A negative one is marked Watch if significant at 5%, and Review if at 1% with "
    "Bonferroni's correction. The variance inflation factor (VIF) and the closest correlation are "
    "the larger of those of the tables' values and of the ranks of the numbers. Watch means a VIF "
    f"of {_INFLATION[0]} or a correlation of {_CORRELATION[0]}, and Review {_INFLATION[1]} or "
    f"{_CORRELATION[1]}."
)
_REWARDS = (
    " An empty answer is marked Watch if no other scores better. So is a zero, if it is a code or "
    "the other intervals favour larger values."
)
_RULES = (
    " A feature's values include each of its rules, times the share of the sample that meets the "
    "rule's other conditions."
)
_AGE = (
    " For Regulation B, up to 1,000 applicants are scored at every age from "
    f"18 to 100. None may do worse at {ELDERLY} or over than at any younger age."
)


def soundness(sample: Sample, age: str | None, *, lends: bool) -> Section:
    """`lends` says that a low risk is something that an applicant wants."""
    subject, rows = sample.subject, sample.rows
    section = Section(
        "Soundness",
        "Whether each feature's values run with its own trend, and how far the others repeat it.",
        _METHOD + _REWARDS * lends + _AGE * (age is not None),
    )
    if subject.rules:
        section.method += _RULES
    effects = of_features(subject, rows)
    trends = found.trends(effects, rows, sample.outcomes(), sample.in_bins)
    overlaps = found.overlaps(subject, effects, rows)
    section.findings += [_signs(subject, trends), _collinearity(overlaps)]
    if trends or overlaps:
        grid = _grid(trends, overlaps)
        fold = f"All {len(grid.rows)} features" if len(grid.rows) > _OPEN_ROWS else ""
        section.blocks.append(Block(grid=grid, fold=fold))
    if lends:
        section.findings.append(_rewards(subject, effects))
    if age is not None:
        section.findings.append(_age(sample, age))
    return section


def _grid(trends: list[Trend], overlaps: list[Overlap]) -> Sheet:
    slopes = {t.feature: Cell(number(t.correlation, "+.2f"), _against(t, trends)) for t in trends}
    likes = {each.feature: each for each in overlaps}
    lines: list[list[Cell | str]] = []
    for name in dict.fromkeys([*slopes, *likes]):
        like: list[Cell | str] = ["", "", ""]
        if each := likes.get(name):
            like = [
                each.closest,
                Cell(number(each.correlation, "+.2f"), _tone(abs(each.correlation), _CORRELATION)),
                Cell(_inflation(each), _tone(each.inflation, _INFLATION)),
            ]
        lines.append([name, *like, slopes.get(name, "")])
    headings = ["Feature checked", "Most like", "Correlation", "VIF", "With its own trend"]
    width = len(headings) - (not trends)
    return Sheet(headings[:width], [line[:width] for line in lines], 2)


def _inflation(each: Overlap) -> str:
    return number(each.inflation, ".1f") if each.inflation < 1_000 else "over 1,000"


def _tone(value: float, limits: tuple[float, float]) -> Tone:
    return "poor" if value >= limits[1] else "watch" if value >= limits[0] else ""


def _against(trend: Trend, every: list[Trend]) -> Tone:
    if trend.p_value * len(every) < 0.01:
        return "poor"
    return "watch" if trend.p_value < 0.05 else ""


def _some(texts: list[str]) -> str:
    return "; ".join(texts[:_NAMED]) + f"; and {len(texts) - _NAMED} more" * (len(texts) > _NAMED)


def _signs(subject: Subject, trends: list[Trend]) -> Finding:
    check = "Signs of the features"
    if not trends:
        cause = _NO_TABLES if subject.terms is None else "No feature has a trend in these rows."
        return Finding(check, cause, "quiet")
    wrong = [t.feature for t in sorted(trends, key=lambda t: t.p_value) if _against(t, trends)]
    result = f"None of {counted(len(trends), 'feature')} runs against its own trend beyond chance."
    if wrong:
        result = (
            f"The {subject.unit} and the feature's own trend run opposite ways: {_some(wrong)}."
        )
    tone = _against(min(trends, key=lambda each: each.p_value), trends) or "good"
    return Finding(check, result, tone, min(each.correlation for each in trends))


def _collinearity(overlaps: list[Overlap]) -> Finding:
    if not overlaps:
        return Finding("Collinearity", "There are too few features or rows to compare.", "quiet")
    most = max(overlaps, key=lambda each: each.inflation)
    pair = max(overlaps, key=lambda each: abs(each.correlation))
    tones = _tone(most.inflation, _INFLATION), _tone(abs(pair.correlation), _CORRELATION)
    result = (
        f"The largest VIF is {_inflation(most)} ({most.feature}). The closest pair is "
        f"{pair.feature} and {pair.closest}, at {number(pair.correlation, '.2f')}."
    )
    tone: Tone = "poor" if "poor" in tones else "watch" if "watch" in tones else "good"
    return Finding("Collinearity", result, tone, most.inflation)


def _rewards(subject: Subject, effects: list[Term]) -> Finding:
    check = "Empty and zero answers"
    if subject.terms is None:
        return Finding(check, _NO_TABLES, "quiet")
    rewards = sorted(found.rewards(subject, effects), key=lambda each: -each.gain)
    if not rewards:
        return Finding(check, "None scores best against its feature's trend.", "good", 0)
    style = ".0f" if subject.card else ".3f"
    texts = [f"{r.answer} for {r.feature} ({r.gain:+{style}} on the mean)" for r in rewards]
    return Finding(
        check, f"The best score of its table goes to {_some(texts)}.", "watch", len(rewards)
    )


def _age(sample: Sample, name: str) -> Finding:
    check, subject = f"Age {ELDERLY} and over", sample.subject
    gap = found.age_gap(subject, sample.rows, name)
    if gap is None:
        return Finding(check, f"The {subject.noun.lower()} does not use {name}.", "good", 0)
    if isinstance(gap, str):
        return Finding(check, f"{gap}.", "quiet")
    if gap.shortfall <= 1e-9:
        return Finding(check, "No younger applicant scores better for age.", "good", gap.shortfall)
    amount = counted(round(gap.shortfall), "point") if subject.card else f"{gap.shortfall:.3g}"
    result = (
        f"An applicant of {gap.elderly:g} scores up to {amount} worse than the same one would at "
        f"{gap.younger:g}. Regulation B does not allow that."
    )
    return Finding(check, result, "poor", gap.shortfall)
