"""`stumprank curve`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli import hazards, inputs, outputs
from stumprank._data import frames
from stumprank._data.lives import OLDEST
from stumprank._lending.expected_loss import losses
from stumprank._model.hazard.curves import Curves, scenario_of
from stumprank._model.hazard.model import HazardModel
from stumprank.io._batches import Request

_AMOUNT = "NUMBER|COL"


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--horizon", required=True, type=click.IntRange(1, OLDEST), help="The periods ahead.")
@click.option("--scenario", metavar="DATA", help="A row for each step, with columns to replace.")
@click.option("--age", metavar=_AMOUNT, help="The loans' ages; by default, as in the fit.")
@click.option("--keep", multiple=True, metavar="COL", help="A column to copy, such as an id.")
@click.option("--cause", help="Give each row's expected loss from this cause, and no curves.")
@click.option("--exposure", metavar=_AMOUNT, help="The amount owed; by default 1.")
@click.option("--lgd", metavar=_AMOUNT, help="The share of it that is lost; by default 1.")
@click.option("--rate", metavar=_AMOUNT, help="The yearly rate of discount; by default 0.")
@click.option("--periods-per-year", type=click.IntRange(1), help="By default 12.")
@click.option("--out", default="-", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file.")
@outputs.escape_option
@inputs.reads_data
def curve(
    model_file: str,
    data: tuple[str, ...],
    horizon: int,
    scenario: str | None,
    age: str | None,
    keep: tuple[str, ...],
    cause: str | None,
    periods_per_year: int | None,
    out: str,
    escape: bool,
    reader: inputs.Reader,
    **given: str | None,
) -> None:
    """Give a hazard model's curves for the open loans in DATA, or their expected loss.

    The result has a row for each loan and step, with its survival and each cause's cumulative
    chance. With --cause it has one for each loan, with the loss over a year and in all. A column
    that --exposure, --lgd or --rate names may be the scenario's, and is then a schedule by step.

    \b
    Examples:
      stumprank curve hazard.json book.csv --horizon 60 --keep loan --out curves.parquet
      stumprank curve hazard.json book.csv --horizon 60 --scenario severe.csv \\
          --cause default --exposure balance --lgd 0.4 --rate 0.05 --keep loan
    """
    if cause is None and (periods_per_year or any(given.values())):
        raise click.UsageError("an expected loss needs --cause")
    paths = inputs.expand(data)
    outputs.check_destination(out, [model_file, scenario, *paths])
    model = inputs.load_any(model_file, paths)
    if not isinstance(model, HazardModel):
        raise InputError(f"{model_file} holds no hazard model; fit one with --period or --duration")
    amounts = {k: inputs.number_or_text(given[k] or ("0" if k == "rate" else "1")) for k in given}
    path = None if scenario is None else _scenario(model, reader, scenario, amounts)
    curves = Curves(model._hazards, horizon, scenario_of(model._hazards, path, horizon), None)

    start: Any = None if age is None else inputs.number_or_text(age)
    named = list(dict.fromkeys(each for each in amounts.values() if isinstance(each, str)))
    numbers = dict.fromkeys([*named, *[start] * isinstance(start, str)], "number")
    ageing, wanted = model._hazards.ageing, Request(numbers, keep=list(dict.fromkeys(keep)))
    request = hazards.request_for(model, wanted, {ageing.age, *curves.scenario})
    optional: dict[Any, Any] = {ageing.age: "number", ageing.entry: "number"}
    cause_label = next(iter(model.models_))
    optional[model.training["label"]] = None if ageing.is_panel else inputs.label_type(cause_label)
    optional = {k: kind for k, kind in optional.items() if k and kind and k not in request.types}
    # A file's rows are counted by some column, even if the model reads none.
    request = replace(request, optional=optional, others=not request.types)
    batches = reader.batches(paths, request)
    first = next(batches)
    start = model._age_in(first[0]) if start is None else start
    loss = None if cause is None else (cause, amounts, periods_per_year or 12)
    results = _results(model, curves, chain([first], batches), start, named, loss)
    outputs.write_table(results, out, escape=escape)


def _scenario(
    model: HazardModel, reader: inputs.Reader, path: str, amounts: dict[str, Any]
) -> pl.DataFrame | None:
    """Without the schedules, which take their names' places in `amounts`."""
    known = hazards.request_for(model, Request({}))
    request = Request({}, optional=known.types, known=known.known, reading=known.reading)
    frame = replace(reader, types={}).frame([path], request)
    steps = frame["step"] if "step" in frame.columns else pl.Series(range(1, frame.height + 1))
    schedules = {k: name for k, name in amounts.items() if name in frame.columns}
    for role, name in schedules.items():
        amounts[role] = pl.DataFrame({"step": steps.cast(pl.Int64), "value": frame[name]})
    spent = {*schedules.values()} - {*model.features}
    rest = frames.join(column for column in frame if column.name not in spent)
    return rest if {*rest.columns} - {"step"} else None


def _results(
    model: HazardModel,
    curves: Curves,
    batches: Iterable[tuple[pl.DataFrame, pl.DataFrame]],
    age: Any,
    named: list[str],
    loss: tuple[str, dict[str, Any], int] | None,
) -> Iterator[pl.DataFrame]:
    first_row = 0
    for typed, kept in batches:
        for result in model._curves([typed], curves, age, named):
            if loss is not None:
                result = losses([result], *loss)
            if clashes := {*kept.columns} & {*result.columns}:
                raise InputError(f"--keep {clashes.pop()} clashes with a column of the result")
            copied = [column.gather(result["row"]) for column in kept]
            yield frames.join([*copied, *result.with_columns(pl.col("row") + first_row)])
        first_row += typed.height
