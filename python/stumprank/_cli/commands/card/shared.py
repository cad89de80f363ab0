"""The arguments and the files that the commands of `card` have in common."""

from collections.abc import Sequence

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._cli import inputs, outputs
from stumprank.io._batches import Request

card_argument = click.argument("card_file", metavar="CARD")
optional_data = click.argument("data", nargs=-1)
required_data = click.argument("data", nargs=-1, required=True)
optional_label = click.option("--label", metavar="COL", help="The column of outcomes in DATA.")
required_label = click.option(
    "--label", required=True, metavar="COL", help="The column of outcomes."
)
out_option = click.option("--out", required=True, metavar="CARD", help="The new card's file, or -.")
weight_option = click.option(
    "--weight", metavar="COL", help="The rows' weights; by default the fit's."
)
group_option = click.option(
    "--validation-group",
    "group",
    metavar="COL",
    help="It ties rows together; by default the fit's.",
)


def load_card(card_file: str, paths: Sequence[str] = ()) -> Scorecard:
    found = inputs.load_model(card_file, paths)
    if not isinstance(found, Scorecard):
        raise InputError(f"{card_file} holds no scorecard; fit one with --model scorecard")
    return found


def open_card(
    card_file: str,
    data: Sequence[str],
    out: str | None,
    reader: inputs.Reader,
    label: str | None,
    weight: str | None,
) -> tuple[Scorecard, pl.DataFrame | None]:
    paths = inputs.expand(data)
    outputs.check_destination(out or "-", [card_file, *paths])
    found = load_card(card_file, paths)
    return found, read_rows(found, paths, reader, label, weight) if paths else None


def read_rows(
    found: Scorecard,
    paths: Sequence[str],
    reader: inputs.Reader,
    label: str | None,
    weight: str | None,
) -> pl.DataFrame:
    """With all of their columns, since the card's settings may name some."""
    kind = {str: "text", bool: "boolean"}.get(type(found._content.bad), "number")
    types = {name: own for name, own in ((weight, "number"), (label, kind)) if name}
    return reader.frame(paths, Request(types).with_model(found))


def save_card(new: Scorecard, out: str, earlier_edits: int) -> None:
    with outputs.path_for(out) as path:
        new.save(path)
    for text in [edit["text"] for edit in new.edits[earlier_edits:]] or ["Nothing changed."]:
        click.echo(text if text.isprintable() else repr(text), err=out == "-")
