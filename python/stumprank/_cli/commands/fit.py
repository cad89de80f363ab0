"""`stumprank fit`."""

import time
from contextlib import ExitStack
from typing import Any

import click
import polars as pl

from stumprank._base.checks import LOSSES
from stumprank._base.errors import InputError, warn
from stumprank._cli import hazards, inputs, outputs, summary, training
from stumprank._cli.fitting import MODELS, Fitting
from stumprank._cli.settings import gathered
from stumprank._data import frames, vectors
from stumprank._data.lazy import reading as reading_errors
from stumprank._data.vectors import Label
from stumprank._spec.reading import Reading


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--label", metavar="COL", help="The column to predict.")
@click.option("--out", metavar="MODEL", help="The model file to write, or -.")
@click.option("--positive", metavar="VALUE", help="The label that scores point to: a card's bad.")
@click.option("--qid", metavar="COL", help="The query ids. It implies --rank.")
@click.option("--rank", is_flag=True, help="Fit a ranker, for graded or real-valued labels.")
@click.option("--weight", "sample_weight", metavar="COL", help="The rows' weights.")
@click.option("--counts", metavar="COL", help="The cases that each row stands for.")
@click.option("--independent", is_flag=True, help="Do not look for rows that belong together.")
@click.option("--validation-group", metavar="COL", help="Rows that share it stay in one fold.")
@click.option("--validation", metavar="DATA", help="Held-out rows, in place of folds.")
@click.option("--offset", metavar="COL", help="A column that is added to the score as it is.")
@click.option("--position", metavar="COL", help="For clicks: the rank at which a row was shown.")
@click.option("--document", metavar="COL", help="With --position: each row's document.")
@click.option("--impressions", metavar="COL", help="For summed clicks: the times a row was shown.")
@click.option("--propensity", metavar="COL", help="For clicks: each row's chance of being seen.")
@click.option("--min-propensity", type=float, metavar="P", help="Raise smaller ones to this.")
@click.option("--label-gain", metavar="GAINS", help="What grades from 0 are worth, such as 0,1,10.")
@click.option("--period", metavar="COL", help="Fit hazards to a panel: each row's age in periods.")
@click.option("--duration", metavar="COL", help="Fit hazards to loans: each one's age at its exit.")
@click.option("--entry", metavar="COL", help="With --duration: its age when it was first seen.")
@click.option("--censored", metavar="VALUE", help="For hazards: the label of open loans [0].")
@click.option("--drop", multiple=True, metavar="COL", help="A column to ignore.")
@click.option("--model", type=click.Choice(list(MODELS)), help="By default, additive.")
@click.option("--settings", metavar="FILE", help="A TOML file of settings; flags override it.")
@click.option("--class-weight", multiple=True, metavar="LABEL=FACTOR", help="Or just balanced.")
@click.option(
    "--cost", type=click.Choice(["logit", "exp", "psi", "hinge"]), help="For classes or ranks."
)
@click.option("--loss", type=click.Choice(LOSSES), help="Fit a regressor, with this loss.")
@click.option("--power", type=float, help="The variance's power, for --loss tweedie.")
@click.option("--interactions", multiple=True, metavar="A,B", help="Or auto, or the most to find.")
@click.option("--max-lines", type=int, metavar="N", help="The best model of at most N lines.")
@click.option("--radius", metavar="NUMBER", help="The L1 radius; by default, found by validation.")
@click.option("--top", type=float, metavar="FRACTION", help="Fit for the local AUC of this share.")
@click.option(
    "--monotone",
    multiple=True,
    metavar="COL=WAY",
    help="increasing, decreasing, peak, valley or auto; or just auto.",
)
@click.option("--linear", multiple=True, metavar="COL", help="A column that gets one slope.")
@click.option("--special", multiple=True, metavar="[COL=]CODES", help="Such as --special=-7,-9.")
@click.option("--categorical", multiple=True, metavar="COL", help="Numbers that are categories.")
@click.option("--min-bin-bads", type=int, metavar="N", help="The fewest positive rows in a bin.")
@click.option("--keep", multiple=True, metavar="COL", help="A feature, whatever it looks like.")
@click.option("--min-label-rows", type=int, metavar="N", help="Store no rarer label; by default 5.")
@click.option(
    "--fixed-points", type=(str, str, int), multiple=True, metavar="COL BIN POINTS", help="A lock."
)
@click.option("--missing-points", multiple=True, metavar="[COL=]WAY", help="neutral or worst.")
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
    out: str | None,
    scheduler: str | None,
    as_json: bool,
    reader: inputs.Reader,
    **flags: Any,
) -> None:
    """Fit a model to DATA: files, globs, or - for standard input.

    Every column is a feature, but for ids, dates and those that --label, --drop and the like name.
    Labels other than 0/1, -1/+1 or true/false need --positive. It prints how it read each column,
    and what it left out.

    \b
    Examples:
      stumprank fit loans.csv --label status --positive default --drop branch --out model.json
      stumprank fit loans.xlsx --label bad --model scorecard --set pdo=40 --out card.json
      stumprank fit loans.sas7bdat --settings recipe.toml --out card.json
      stumprank fit policies.csv --label claims --loss poisson --offset log_years --out model.json
      stumprank fit panel.csv --label status --period age --censored open --out hazard.json
      stumprank fit train.txt --label relevance --qid qid --out ranker.json
      stumprank fit 'book/*.parquet' --label bad --memory-limit 2GB --out model.json
    """
    paths, fitting = inputs.expand(data), Fitting.of(gathered(**flags))
    # Checked here, so that a missing label, which the settings may give, is named first.
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    arguments, request = fitting.arguments, fitting.request()
    held_out = inputs.expand([arguments["validation"]] if "validation" in arguments else [])
    outputs.check_destination(out, [*paths, *held_out, flags["settings"]])
    if scheduler and not training.are_plain_parquet(paths, reader):
        raise InputError("--scheduler takes Parquet files that exist here, and no reading options")
    if scheduler and fitting.task == "hazard":
        raise InputError("a hazard model is not fitted on a cluster; stream it with --memory-limit")
    with ExitStack() as cleanup:
        stream = bool(scheduler) or "memory_limit" in arguments
        frame = training.read_rows(paths, reader, request, stream=stream, cleanup=cleanup)
        _warn_of_query_ids(frame, fitting)
        reading = reader.readings[-1] if reader.readings else Reading()
        columns = summary.columns_as_read(frame, reading)
        if held_out:
            alike = request.following(frame.clear().lazy().collect(), reading)
            arguments["validation"] = reader.frame(held_out, alike)
        if fitting.task == "classify":
            _name_classes(_classes(frame, fitting.label), arguments)
        elif fitting.task == "hazard" and "censored" in arguments:
            arguments["censored"] = hazards.censored_in(frame, fitting.label, arguments["censored"])
        elif "positive" in arguments and scheduler:
            raise click.UsageError("on a cluster, a ranker's labels are grades: drop --positive")
        elif "positive" in arguments and fitting.task == "rank":
            _name_classes(_classes(frame, fitting.label), arguments)
            positive = arguments.pop("positive")
            frame = _as_grades(frame, fitting.label, positive)
            if held_out:
                arguments["validation"] = _as_grades(
                    arguments["validation"], fitting.label, positive
                )
        fitting.check()
        start = time.perf_counter()
        fitted = fitting.on_cluster(scheduler, paths, frame) if scheduler else fitting.here(frame)
        seconds = time.perf_counter() - start
    if fitting.task == "hazard":
        return hazards.finish_fit(fitted.model_, reading, columns, out, seconds, as_json)
    with outputs.path_for(out) as path:
        inputs.remembering(getattr(fitted, "model_", fitted), reading).save(path)
    summary.print_summary(fitted, columns, out, seconds, as_json=as_json)


def _warn_of_query_ids(frame: Any, fitting: Fitting) -> None:
    features = {*frame.collect_schema().names()} - {fitting.label, *fitting.roles.values()}
    # A ranker says this itself.
    if "qid" in features and fitting.task != "rank":
        warn("the column 'qid' is used as a feature; to rank within queries, pass --qid qid")


def _classes(frame: pl.DataFrame | pl.LazyFrame, label: str) -> tuple[Label, Label]:
    labels = frames.select(frame.lazy(), [label])
    # Of rows in memory, so that a null's message has its row; of a stream, just enough.
    found = labels if isinstance(frame, pl.DataFrame) else labels.unique()
    with reading_errors("the data"):
        distinct = found.collect().to_series()
    return vectors.two_classes(distinct)


def _name_classes(classes: tuple[Label, Label], arguments: dict[str, Any]) -> None:
    """Turn the labels that the user wrote as text into the data's own."""
    given = arguments.get("positive")
    named = None if given is None else inputs.match_label(str(given), classes)
    arguments["positive"] = vectors.resolve_positive(classes, named, required=True)
    if isinstance(weights := arguments.get("class_weight"), dict):
        labels = (inputs.match_label(text, classes, "--class-weight") for text in weights)
        arguments["class_weight"] = dict(zip(labels, weights.values(), strict=True))


def _as_grades(frame: Any, label: str, positive: Any) -> Any:
    place = frame.collect_schema().names().index(label)
    return frame.with_columns((pl.nth(place) == positive).cast(pl.Int8).alias(label))
