"""`stumprank evaluate`."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import click
import polars as pl

import stumprank as sr
from stumprank._base.errors import InputError
from stumprank._cli import inputs, outputs
from stumprank._cli.labelled import read_labelled, sampling_options, sampling_types
from stumprank._data.intake.sampling import Sampling, named_group
from stumprank._data.training import vector
from stumprank._lending.subject import Subject
from stumprank._spec.model import free_name
from stumprank.io._batches import Request
from stumprank.metrics._intervals import Comparison
from stumprank.metrics._search.queries import measure_mean

_TREC_MEASURES = ("map", "ndcg_cut_10", "P_10", "recip_rank")
_FOR_QUERIES = {"measures": "--measure"} | {
    name: f"--{name.replace('_', '-')}"
    for name in ("convention", "docid", "baseline", "propensity", "impressions", "label_gain")
}
# The settings that name a column, and its type.
_ROLES = {"qid": "text", "docid": "text", "propensity": "number", "impressions": "number"}


def _gains(text: str) -> list[float]:
    return [float(each) for each in text.split(",")]


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[MODEL] DATA...")
@click.option("--label", metavar="COL", help="The column of true labels or grades.")
@click.option("--score", "scores", multiple=True, metavar="COL", help="Scores, in place of MODEL.")
@click.option("--positive", metavar="VALUE", help="With --score: the label that high scores mean.")
@sampling_options
@click.option("--by", multiple=True, metavar="COL", help="Give each segment its own figures.")
@click.option("--top", type=float, metavar="FRACTION", help="Add the local AUC of this top share.")
@click.option("--qid", metavar="COL", help="The query ids, for retrieval measures.")
@click.option("--measure", "measures", multiple=True, help="For queries: ndcg@10, map and so on.")
@click.option("--convention", help="For queries: default, trec_eval, lightgbm or sklearn.")
@click.option("--label-gain", type=_gains, metavar="0,1,3", help="For queries: each grade's worth.")
@click.option("--docid", metavar="COL", help="Document ids: for trec_eval's ties, or a summed log.")
@click.option("--baseline", metavar="COL", help="For queries: scores to test the others against.")
@click.option("--propensity", metavar="COL", help="For clicks: each row's chance of being seen.")
@click.option("--min-propensity", type=float, metavar="P", help="Raise smaller ones to this.")
@click.option("--impressions", metavar="COL", help="For a summed log: the times a row was shown.")
@click.option("--qrels", metavar="FILE", help="TREC judgments; DATA is then TREC runs.")
@outputs.json_option
@inputs.reads_data
def evaluate(
    files: tuple[str, ...],
    qrels: str | None,
    as_json: bool,
    reader: inputs.Reader,
    sampling: dict[str, Any],
    **flags: Any,
) -> None:
    """Judge a model, columns of scores, or TREC runs.

    Two classes get the AUC, Gini and KS; other labels get the ranking risk; queries get NDCG@10,
    MAP and MRR. A regressor also gets its errors. Intervals are at 95%.
    A model's weights, counts and groups carry over from its fit.
    Later runs are tested against the first.

    \b
    Examples:
      stumprank evaluate model.json test.csv --label defaulted --top 0.1 --by region
      stumprank evaluate scored.csv --score old --score new --label defaulted --json
      stumprank evaluate old.run new.run --qrels qrels.txt --measure map
      stumprank evaluate model.json log.csv --label click --qid visit --propensity seen
    """
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if qrels:
        if given.keys() - {"measures", "convention", "label_gain"} or any(sampling.values()):
            raise click.UsageError(
                "--qrels takes runs, and only --measure, --convention and --label-gain"
            )
        found = _judge_runs(files, qrels, **given)
    elif "label" not in given:
        raise click.UsageError("Missing option '--label'.")
    elif "qid" not in given and (stray := [f for name, f in _FOR_QUERIES.items() if name in given]):
        raise click.UsageError(f"{', '.join(stray)}: these need --qid")
    elif "min_propensity" in given and "propensity" not in given:
        raise click.UsageError("--min-propensity needs --propensity")
    elif "baseline" in given and "by" in given:
        raise click.UsageError("--baseline tests all queries together; leave out --by")
    else:
        found = _judge_table(files, reader, sampling, **given)
    if as_json:
        outputs.print_json(outputs.records(found))
    else:
        outputs.print_table(found)


def _judge_runs(
    runs: Sequence[str], qrels: str, measures: Sequence[str] = _TREC_MEASURES, **settings: Any
) -> pl.DataFrame:
    judged = sr.io.read_qrels(qrels)
    # Every table has a row for each judged query, in the same order.
    tables = [
        sr.metrics.evaluate_run(
            sr.io.read_trec_run(sys.stdin.buffer if run == "-" else run),
            judged,
            list(measures),
            **settings,
        ).drop("qid")
        for run in runs
    ]
    # As in trec_eval, counts add up over the queries, and all else is averaged.
    rows = [
        (run, each.name, each.sum() if each.dtype.is_integer() else each.mean(), each.count())
        for run, table in zip(runs, tables, strict=True)
        for each in table
    ]
    schema = {"run": pl.String, "metric": pl.String, "value": pl.Float64, "count": pl.Int64}
    found = pl.DataFrame(rows, schema=schema, orient="row")
    if len(runs) == 1:
        return found.drop("run")
    tests = []
    for run, table in zip(runs[1:], tables[1:], strict=True):
        for each in (table - tables[0]).select(pl.col(pl.Float64)):
            differences = each.drop_nulls().to_numpy()
            test = measure_mean(differences).tested(0.95)
            tests.append({"run": f"{run} - {runs[0]}", **_cells(each.name, test)})
    return pl.concat([found, pl.DataFrame(tests)], how="diagonal")


def _cells(metric: str, test: Comparison) -> dict[str, Any]:
    shown = {name: getattr(test, name) for name in ("stderr", "low", "high", "p_value")}
    return {"metric": metric, "value": test.difference, **shown}


def _judge_table(
    files: Sequence[str],
    reader: inputs.Reader,
    sampling: dict[str, Any],
    label: str,
    scores: Sequence[str] = (),
    positive: str | None = None,
    baseline: str | None = None,
    **settings: Any,
) -> pl.DataFrame:
    types = sampling_types(sampling) | dict.fromkeys(settings.get("by", ()))
    types |= {settings[role]: kind for role, kind in _ROLES.items() if role in settings}
    baselines = [] if baseline is None else [baseline]
    types |= dict.fromkeys(baselines, "number")
    aim, regresses = None, False
    if scores:
        types |= {label: None, **dict.fromkeys(scores, "number")}
        frame = reader.frame(inputs.expand(files), Request(types, others=False))
    elif len(files) < 2:
        raise click.UsageError("give MODEL and DATA, or DATA with --score")
    else:
        model = inputs.load_model(files[0], files[1:])
        frame = read_labelled(reader, inputs.expand(files[1:]), [model], label, Request(types))
        sampling = _inherited(model, frame, label, sampling, has_queries="qid" in settings)
        if "qid" in settings and not settings.keys() & {"propensity", "impressions"}:
            settings.setdefault("label_gain", model._spec.about.label_gain)
        frame, aim, regresses = _scored(model, frame)
        scores = frame.columns[-1:]
    if positive is not None:
        if aim not in (None, named := inputs.positive_in(frame[label], positive)):
            raise InputError(f"the model's scores point to {aim!r}; leave out --positive")
        aim = named
    scores = [name for name in scores if name != baseline]
    found: pl.DataFrame = sr.metrics.summary(
        frame, label, baselines + scores, positive=aim, **settings, **sampling
    )
    if not found["value"].count():
        raise InputError(found["note"][0])
    if regresses:
        masses = Sampling.of(frame, None, **{**sampling, "validation_group": False}).masses
        weight = None if masses is None else free_name("weight", frame.columns)
        weighed = frame if masses is None else frame.hstack([pl.Series(weight, masses)])
        errors = _prediction_errors(weighed, label, scores[0], weight, settings.get("by", ()))
        found = pl.concat([found, errors], how="diagonal")
    if baseline is None:
        return found
    arguments = {name: frame[v] if name in _ROLES else v for name, v in settings.items()}
    arguments |= {name: vector(frame, v) for name, v in sampling.items()}
    arguments.pop("measures", None)
    compare = partial(sr.metrics.compare_queries, frame[label], positive=aim, **arguments)
    tests = [
        {
            "score": f"{name} - {baseline}",
            **_cells(metric, compare(a=frame[name], b=frame[baseline], measure=metric)),
        }
        for name in scores
        for metric in found["metric"].unique(maintain_order=True)
    ]
    return pl.concat([found, pl.DataFrame(tests)], how="diagonal")


def _inherited(
    model: Any, frame: pl.DataFrame, label: str, given: dict[str, Any], *, has_queries: bool
) -> dict[str, Any]:
    record, group = Subject.of(model).record, given["validation_group"]
    if has_queries and group is None:
        given = {**given, "validation_group": named_group(record, frame.columns)}
    sampling = Sampling.of(frame, record, label=label, **given)
    sampling.warn()
    if has_queries:
        # The measures look for repeated visits themselves, unless groups are given or refused.
        return sampling.arguments | {"validation_group": given["validation_group"] or group}
    return sampling.arguments


def _scored(model: Any, frame: pl.DataFrame) -> tuple[pl.DataFrame, Any, bool]:
    """The data with a model's scores last, the label that they point to, and if they predict it."""
    name = "model"
    while name in frame.columns:
        name += "_"
    if model._spec.about.regression:
        return frame.hstack([model.predict(frame).alias(name)]), None, True
    # Points fall as the chance of bad rises.
    scores = -model.points(frame) if inputs.is_card(model) else model.predict_score(frame)
    classes = inputs.labels_of(model)
    return frame.hstack([scores.alias(name)]), classes and classes[1], False


def _prediction_errors(
    frame: pl.DataFrame, label: str, prediction: str, weight: str | None, by: Sequence[str]
) -> pl.DataFrame:
    """How far a regressor is from the labels, in the columns of `metrics.summary`."""
    keys = {f"key {at}": frame[name] for at, name in enumerate(by)}
    rows = pl.DataFrame({"y": frame[label], "p": frame[prediction], **keys})
    rows = rows.with_columns(w=frame[weight] if weight else 1.0).drop_nulls(["y", "w"])
    y, p, w = pl.col("y"), pl.col("p"), pl.col("w")
    means = {"rmse": (y - p) ** 2, "mae": (y - p).abs(), "mean_label": y, "mean_prediction": p}
    figures = {name: (each * w).sum() / w.sum() for name, each in means.items()}
    figures["rmse"] = figures["rmse"].sqrt()
    found = rows.group_by(*keys).agg(**figures).sort(*keys) if keys else rows.select(**figures)
    long = found.unpivot(index=list(keys), variable_name="metric")
    return long.rename(dict(zip(keys, by, strict=True))).with_columns(score=pl.lit(prediction))
