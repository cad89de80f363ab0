"""Charts of models and scores. Each is an Altair chart, and needs the `plot` extra."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from stumprank import metrics
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._lending.subject import Subject
from stumprank._report import charts
from stumprank._report.drawing import marks, vega
from stumprank._report.drawing.marks import Axis, Chart, Mark
from stumprank._spec.terms import Term
from stumprank.metrics._docs import documented

with needing("plot", "stumprank.plot"):
    import altair as alt

__all__ = ["calibration", "lines_path", "local_auc", "path", "roc", "shapes"]


def shapes(
    model_or_card: Any,
    features: str | Sequence[str | tuple[str, ...]] | None = None,
    *,
    columns: int = 3,
) -> alt.ConcatChart:
    """Each table's score, or points: bars for a few bins, steps for many, a heat map for a grid.

    In a heat map, a cell with fewer than 30 training rows shrinks to a small square. Of a table
    with many labels or cells, the 20 that matter most are drawn, and then the mean of the others.

    Args:
        model_or_card: A `Scorecard`, or an additive `Model` or fitted estimator.
        features: The features to draw, and interactions as "a × b" or `("a", "b")`. By default,
            all with any effect, the most important first.
        columns: The number of panels in a row.

    Examples:
        >>> import stumprank as sr
        >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
        >>> sr.plot.shapes(card, "debt_to_income").save("shapes.html")
    """
    subject = Subject.of(model_or_card)
    terms = subject.spec.require_terms("plot.shapes")
    if features is None:
        chosen = subject.terms or terms
    else:
        chosen = [
            _term(terms, each) for each in ([features] if isinstance(features, str) else features)
        ]
    # One scale for all, so that a weak feature looks weak.
    every = [0.0, *(end(charts.drawn_scores(term)) for term in chosen for end in (min, max))]
    panels = [
        _altair(
            charts.shape(term, subject.unit, (min(every), max(every))),
            title=marks.shortened(term.name, 48),
            width=280,
        )
        for term in chosen
    ]
    chart = alt.ConcatChart(concat=panels, columns=checks.integer("columns", columns, 1))
    return chart.resolve_scale(color="independent", fill="independent")  # type: ignore[no-any-return]


def _term(terms: Sequence[Term], given: Any) -> Term:
    for term in terms:
        if given == term.name or (isinstance(given, tuple) and set(given) == set(term.names)):
            return term
    raise InputError(f"{given!r} is not among the tables, {[term.name for term in terms[:30]]}")


def _altair(chart: Chart, **more: Any) -> alt.LayerChart:
    layers = [
        alt.Chart(each.data, alt.FacetedEncoding(**each.encoding), alt.MarkDef(**each.mark))
        for each in vega.layers(chart)
    ]
    return alt.LayerChart(layer=layers, height=chart.height, **{"width": 340, **more})


@documented
def roc(y: Any, score: Any, *, weight: Any = None, positive: Any = None) -> alt.LayerChart:
    """The ROC curve, thinned to a few hundred points.

    Args:
        score: Each row's score, or a mapping from names to several such scores.

    Examples:
        >>> import stumprank as sr
        >>> sr.plot.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).save("roc.html")
    """
    curves = _curves(score, lambda s: metrics.roc_curve(y, s, weight=weight, positive=positive))
    axes = ("fpr", "false positive rate"), ("tpr", "true positive rate")
    return _altair(charts.shares(curves, *axes))


@documented
def local_auc(y: Any, score: Any, *, weight: Any = None, positive: Any = None) -> alt.LayerChart:
    """The local AUC for each top fraction, between that of chance and that of a perfect score.

    Args:
        score: Each row's score, or a mapping from names to several such scores.

    Examples:
        >>> import stumprank as sr
        >>> sr.plot.local_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).save("local.html")
    """
    curves = _curves(
        score, lambda s: metrics.local_auc_curve(y, s, weight=weight, positive=positive)
    )
    return _altair(charts.local_auc(curves))


@documented
def calibration(
    y: Any,
    probability: Any,
    *,
    bins: int | Sequence[float] = 10,
    weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
    positive: Any = None,
) -> alt.LayerChart:
    """Observed against predicted rates, with 95% Jeffreys intervals.

    Args:
        probability: Each row's predicted probability of the positive class.
        bins: A number of grades of about equal weight, or the edges between them.

    Examples:
        >>> import stumprank as sr
        >>> sr.plot.calibration([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).save("rates.html")
    """
    table = metrics.calibration_table(
        y,
        probability,
        bins=bins,
        weight=weight,
        counts=counts,
        validation_group=validation_group,
        positive=positive,
    )
    return _altair(charts.calibration({"score": table}, "rate", "%"))


def path(estimator: Any) -> alt.LayerChart:
    """Training and validation risk against the L1 radius, with the chosen radius marked.

    Each amount of smoothing that was tried has its own pair of lines.

    Args:
        estimator: A fitted `AdditiveClassifier` or `AdditiveRanker`.

    Examples:
        >>> import stumprank as sr
        >>> fitted = sr.AdditiveClassifier().fit(sr.datasets.make_loans(1000), "label")
        >>> sr.plot.path(fitted).save("path.html")
    """
    if not hasattr(estimator, "path_"):
        raise InputError(
            "only a fitted AdditiveClassifier or AdditiveRanker has a path_; this "
            f"{type(estimator).__name__} has none"
        )
    risks = (
        estimator.path_.rename({"training_risk": "training", "validation_risk": "validation"})
        .unpivot(["training", "validation"], index=["radius", "smoothing", "steps"])
        .rename({"variable": "rows", "value": "risk"})
        .filter(pl.col("risk").is_finite())
    )
    x, y = Axis("radius", "L1 radius", zero=False), Axis("risk", "risk", zero=False)
    lines = Mark(
        "line",
        risks.sort("radius", maintain_order=True),
        x,
        y,
        series="rows",
        named=True,
        detail="smoothing",
        point=True,
        tips=risks.columns,
    )
    return _altair(marks.layered(marks.level("x", x, estimator.radius_), lines))


def lines_path(path: pl.DataFrame | Mapping[str, pl.DataFrame]) -> alt.LayerChart:
    """The held-out AUC against the number of lines, with its 95% interval.

    Args:
        path: What `stumprank.lines_path` returns, or a mapping from names to several such frames.

    Examples:
        >>> import stumprank as sr
        >>> path = sr.lines_path(sr.datasets.make_loans(4000), "label", bad=1, max_lines=30)
        >>> sr.plot.lines_path(path).save("lines.html")
    """

    def checked(frame: Any) -> pl.DataFrame:
        if not isinstance(frame, pl.DataFrame) or {"lines", "auc"} - {*frame.columns}:
            raise InputError("plot.lines_path takes the frame that stumprank.lines_path returns")
        return frame

    sizes = marks.stacked(_curves(path, checked))
    x, y = Axis("lines", "lines", "d"), Axis("auc", "held-out AUC", zero=False)
    return _altair(marks.layered(marks.lines(sizes, x, y), *marks.dots(sizes, x, y)))


def _curves(score: Any, trace: Callable[[Any], pl.DataFrame]) -> charts.Curves:
    scores = score if isinstance(score, Mapping) else {"score": score}
    if not 1 <= len(scores) <= 12:
        raise InputError(f"a chart takes from 1 to 12 scores, not {len(scores)}")
    return {str(name): trace(each) for name, each in scores.items()}
