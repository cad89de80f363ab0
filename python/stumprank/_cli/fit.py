"""`stumprank fit`."""

import inspect
import json
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import polars as pl

import stumprank as sr
from stumprank import _frames, _vectors
from stumprank._cli import inputs, outputs, training
from stumprank._errors import InputError, warn
from stumprank.io._batches import Request, model_in

# --model -> (its classifier, its ranker)
_MODELS = {
    "additive": ("AdditiveClassifier", "AdditiveRanker"),
    "scorecard": ("AdditiveClassifier", None),
    "boosting": ("BoostingClassifier", "BoostingRanker"),
    "mirror": ("MirrorAveragingClassifier", None),
    "svm": (None, "SVMRanker"),
}
_CARD_ARGUMENTS = ("base_points", "base_odds", "pdo")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    label: str
    qid: str | None
    weight: str | None

    @property
    def fit_arguments(self) -> dict[str, str]:
        named = {"sample_weight": self.weight, "qid": self.qid}
        return {argument: column for argument, column in named.items() if column}


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--label", required=True, metavar="COL", help="The column to predict.")
@click.option("--out", required=True, metavar="MODEL", help="The model file to write, or -.")
@click.option("--positive", metavar="VALUE", help="The label that scores point to: a card's bad.")
@click.option("--qid", metavar="COL", help="The query ids. It implies --rank.")
@click.option("--rank", is_flag=True, help="Fit a ranker, for graded or real-valued labels.")
@click.option("--weight", metavar="COL", help="The rows' weights.")
@click.option("--drop", multiple=True, metavar="COL", help="A column to ignore, such as an id.")
@click.option(
    "--model", "kind", type=click.Choice(list(_MODELS)), default="additive", show_default=True
)
@click.option("--cost", type=click.Choice(["logit", "exp", "psi", "hinge"]), help="The loss.")
@click.option("--radius", metavar="NUMBER", help="The L1 radius; by default, found by validation.")
@click.option("--top", type=float, metavar="FRACTION", help="Fit for the local AUC of this share.")
@click.option(
    "--monotone",
    multiple=True,
    metavar="COL=WAY",
    help="increasing, decreasing or auto; or just auto.",
)
@click.option("--special", multiple=True, metavar="[COL=]CODES", help="Such as --special=-7,-9.")
@click.option("--categorical", multiple=True, metavar="COL", help="Numbers that are categories.")
@click.option("--set", "extra", multiple=True, metavar="NAME=VALUE", help="Any estimator argument.")
@click.option("--seed", "random_state", type=int, help="Fixes the validation split.")
@click.option("--jobs", "n_jobs", type=int, help="Threads; by default, every core.")
@click.option(
    "--memory-limit", metavar="SIZE", help="Stream the data, holding this much, as in 2GB."
)
@click.option("--scheduler", metavar="ADDRESS", help="Fit Parquet files on this Dask cluster.")
@outputs.json_option
@inputs.reads_data
def fit(
    data: tuple[str, ...],
    label: str,
    out: str,
    positive: str | None,
    qid: str | None,
    rank: bool,
    weight: str | None,
    drop: tuple[str, ...],
    kind: str,
    scheduler: str | None,
    as_json: bool,
    reader: inputs.Reader,
    **flags: Any,
) -> None:
    """Fit a model to DATA: files, globs, or - for standard input.

    Every column is a feature, but for those of --label, --qid, --weight and --drop. Labels other
    than 0/1, -1/+1 or true/false need --positive.

    \b
    Examples:
      stumprank fit loans.csv --label status --positive default --drop id --out model.json
      stumprank fit loans.xlsx --label bad --model scorecard --set pdo=40 --out card.json
      stumprank fit train.txt --label relevance --qid qid --out ranker.json
      stumprank fit 'book/*.parquet' --label bad --memory-limit 2GB --out model.json
    """
    paths, roles, arguments = inputs.expand(data), Roles(label, qid, weight), _arguments(**flags)
    outputs.check_destination(out, paths)
    ranking = rank or bool(qid) or kind == "svm"
    if _MODELS[kind][ranking] is None:
        raise click.UsageError(f"--model {kind} cannot rank; leave out --qid and --rank")
    request = _request(roles, drop)
    if scheduler and not training.are_plain_parquet(paths, reader):
        raise InputError("--scheduler takes Parquet files, with no reading options")
    with ExitStack() as cleanup:
        stream = bool(scheduler) or "memory_limit" in arguments
        frame = training.read_rows(paths, reader, request, stream=stream, cleanup=cleanup)
        frame = _without_document_ids(frame, roles)
        if not ranking:
            arguments["positive"] = _positive(frame, label, positive)
        elif positive is not None:
            frame = _as_grades(frame, label, _positive(frame, label, positive))
        estimator = _estimator(kind, ranking, arguments)
        start = time.perf_counter()
        if scheduler:
            fitted = _fit_on_cluster(estimator, kind, paths, frame, roles, scheduler, arguments)
        elif kind == "scorecard":
            bad = arguments.pop("positive")
            fitted = sr.fit_scorecard(frame, label, bad=bad, **roles.fit_arguments, **arguments)
        else:
            fitted = estimator.fit(frame, label, **roles.fit_arguments)
        seconds = time.perf_counter() - start
    with outputs.path_for(out) as path:
        fitted.save(path)
    _print_summary(fitted, kind, out, seconds, as_json)


def _arguments(
    radius: str | None,
    monotone: Sequence[str],
    special: Sequence[str],
    categorical: Sequence[str],
    memory_limit: str | None,
    extra: Sequence[str],
    **plain: Any,
) -> dict[str, Any]:
    """The estimator's arguments that the user gave."""
    given = {
        **plain,
        "radius": radius and _value(radius),
        "monotone": "auto" if monotone == ("auto",) else inputs.assignments("--monotone", monotone),
        "special": _special(special),
        "categorical": list(categorical),
        "memory_limit": memory_limit and _bytes(memory_limit),
    }
    chosen = {name: value for name, value in given.items() if value not in (None, {}, [])}
    for item in extra:
        name, equals, value = item.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {item!r}")
        chosen[name.replace("-", "_")] = _value(value)
    return chosen


def _value(text: str) -> Any:
    """JSON, or else the text itself."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text


def _special(given: Sequence[str]) -> Any:
    def codes(text: str) -> list[Any]:
        return [_value(code) for code in text.split(",")]

    if not any("=" in item for item in given):
        return [code for item in given for code in codes(item)]
    return {name: codes(text) for name, text in inputs.assignments("--special", given).items()}


def _bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) ?([kmgt]i?)?b?", text.lower())
    if found is None:
        raise click.UsageError(f"--memory-limit takes a size such as 500MB or 2GiB, not {text!r}")
    return int(float(found[1]) * _UNITS[found[2] or ""])


def _request(roles: Roles, drop: Sequence[str]) -> Request:
    taken = [roles.label, *roles.fit_arguments.values(), *dict.fromkeys(drop)]
    if len(set(taken)) < len(taken):
        raise click.UsageError("--label, --qid, --weight and --drop must name different columns")
    types: dict[str, str | None] = {roles.label: None}
    if roles.qid:
        types[roles.qid] = "text"
    if roles.weight:
        types[roles.weight] = "number"
    return Request(types, drop=drop)


def _without_document_ids(frame: Any, roles: Roles) -> Any:
    names = frame.collect_schema().names()
    if not roles.qid and "qid" in names and roles.label != "qid":
        warn("the column 'qid' is used as a feature; to rank within queries, pass --qid qid")
    return frame.drop("docid") if roles.qid and "docid" in {*names} - {roles.qid} else frame


def _positive(frame: pl.DataFrame | pl.LazyFrame, label: str, given: str | None) -> Any:
    labels = _frames.select(frame.lazy(), [label])
    # Of rows in memory, so that a null's message has its row; of a stream, just enough.
    found = labels if isinstance(frame, pl.DataFrame) else labels.unique()
    try:
        classes = _vectors.two_classes(found.collect().to_series())
    except InputError as error:
        raise InputError(re.sub(r"grades to rank$", "grades with --rank", str(error))) from None
    if given is None:
        return _vectors.resolve_positive(classes, None, required=True)
    return inputs.match_label(given, classes)


def _as_grades(frame: Any, label: str, positive: Any) -> Any:
    place = frame.collect_schema().names().index(label)
    return frame.with_columns((pl.nth(place) == positive).cast(pl.Int8).alias(label))


def _estimator(kind: str, ranking: bool, arguments: dict[str, Any]) -> Any:
    estimator = getattr(sr, str(_MODELS[kind][ranking]))
    own = _CARD_ARGUMENTS if kind == "scorecard" else ()
    allowed = [*inspect.signature(estimator).parameters, *own]
    for name in arguments:
        if name not in allowed:
            raise InputError(f"--model {kind} has no setting {name!r}; it has {', '.join(allowed)}")
    return estimator(**{name: value for name, value in arguments.items() if name not in own})


def _fit_on_cluster(
    estimator: Any,
    kind: str,
    paths: Sequence[str],
    frame: Any,
    roles: Roles,
    address: str,
    arguments: dict[str, Any],
) -> Any:
    from distributed import Client

    files = [str(Path(path).absolute()) for path in paths]
    with Client(address, timeout=10) as client:
        return sr.dask.fit(estimator, files, roles.label, client=client, **roles.fit_arguments)


def _print_summary(fitted: Any, kind: str, out: str, seconds: float, as_json: bool) -> None:
    model = model_in(fitted)
    name = "Scorecard" if kind == "scorecard" else model._about.estimator
    labels, importances = model._about.labels, model.importances()
    piped = out == "-"
    if as_json:
        figures = {"model": name, "out": out, "positive": labels and labels[1], "seconds": seconds}
        figures |= {"radius": getattr(fitted, "radius_", None)}
        outputs.print_json({**figures, "features": outputs.records(importances)}, err=piped)
        return
    aim = f" for the label {labels[1]!r}" if labels else ""
    click.echo(
        f"Fitted {name}{aim} on {importances.height} features in {seconds:.2f} s.\n", err=piped
    )
    outputs.print_table(importances.head(10), err=piped)
