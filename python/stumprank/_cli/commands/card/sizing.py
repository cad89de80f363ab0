"""`stumprank card lines`."""

from typing import Any

import click

import stumprank as sr
from stumprank._cli import inputs, outputs
from stumprank._cli.commands.card.shared import required_data, required_label
from stumprank._cli.fitting import Fitting
from stumprank._cli.settings import gathered


@click.command()
@required_data
@required_label
@click.option("--bad", required=True, metavar="VALUE", help="The label of the bad outcome.")
@click.option("--max-lines", type=int, metavar="N", help="The largest card to try [100].")
@click.option("--weight", "sample_weight", metavar="COL", help="The rows' sampling weights.")
@click.option("--validation-group", metavar="COL", help="Rows that share it are one case.")
@click.option("--drop", multiple=True, metavar="COL", help="A column to ignore.")
@click.option("--special", multiple=True, metavar="[COL=]CODES", help="Such as --special=-7,-9.")
@click.option("--set", "extra", multiple=True, metavar="NAME=VALUE", help="Any other setting.")
@outputs.table_options
@inputs.reads_data
def lines(
    data: tuple[str, ...],
    bad: str,
    extra: tuple[str, ...],
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
    **options: Any,
) -> None:
    """Give the held-out AUC of the best card of each size on DATA.

    \b
    Example:
      stumprank card lines loans.csv --label status --bad default --set interactions=auto
    """
    paths = inputs.expand(data)
    outputs.check_destination(out or "-", paths)
    fitting = Fitting.of(gathered(None, extra, model="scorecard", **options))
    fitting.check()
    frame = reader.frame(paths, fitting.request())
    arguments: dict[str, Any] = fitting.arguments | {
        "bad": inputs.positive_in(frame[fitting.label], bad)
    }
    if "validation" in arguments:
        arguments["validation"] = reader.frame(
            inputs.expand([arguments["validation"]]), fitting.request()
        )
    outputs.give_table(sr.lines_path(frame, fitting.label, **arguments), out, as_json)
