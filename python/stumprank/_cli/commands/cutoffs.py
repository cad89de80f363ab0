"""`stumprank cutoffs`."""

from typing import Any

import click

import stumprank as sr
from stumprank._cli import inputs, outputs
from stumprank._cli.labelled import (
    cutoff_in,
    read_labelled,
    sampling_options,
    sampling_types,
    stake_options,
    stake_types,
)
from stumprank.io._batches import Request


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--label", required=True, metavar="COL", help="The column of outcomes.")
@stake_options
@click.option("--at", multiple=True, metavar="POINTS|GRADE", help="A cut-off; by default all.")
@sampling_options
@outputs.table_options
@inputs.reads_data
def cutoffs(
    model_file: str,
    data: tuple[str, ...],
    label: str,
    gain: float | str | None,
    loss: float | str | None,
    at: tuple[str, ...],
    sampling: dict[str, Any],
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Give the approval rate, the bad rate and the profit of each cut-off.

    \b
    Example:
      stumprank cutoffs card.json recent.csv --label defaulted --gain 400 --loss balance
    """
    paths = inputs.expand(data)
    outputs.check_destination(out or "-", [model_file, *paths])
    model = inputs.load_model(model_file, paths)
    more = Request(sampling_types(sampling) | stake_types(gain, loss))
    frame = read_labelled(reader, paths, [model], label, more)
    chosen = [cutoff_in(model, each) for each in at] or None
    found = sr.cutoffs(model, frame, label, gain=gain, loss=loss, at=chosen, **sampling)
    outputs.give_table(found, out, as_json)
