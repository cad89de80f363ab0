"""The commands that change a card without fitting it again."""

from collections.abc import Sequence
from typing import Any

import click

from stumprank._cli import inputs, outputs
from stumprank._cli.commands.card.shared import (
    card_argument,
    group_option,
    load_card,
    open_card,
    optional_data,
    optional_label,
    out_option,
    save_card,
    weight_option,
)


@click.command()
@card_argument
@optional_data
@click.option(
    "--points",
    type=(str, str, int),
    multiple=True,
    metavar="FEATURE BIN POINTS",
    help="A bin as the card prints it, and its new points.",
)
@click.option("--lift", type=(str, str), multiple=True, metavar="FEATURE BIN", help="Undo one.")
@weight_option
@out_option
@inputs.reads_data
def override(
    card_file: str,
    data: tuple[str, ...],
    points: Sequence[tuple[str, str, int]],
    lift: Sequence[tuple[str, str]],
    weight: str | None,
    out: str,
    reader: inputs.Reader,
) -> None:
    """Set some bins' points. DATA, the development rows, keeps reasons at a cut-off available.

    \b
    Example:
      stumprank card override card.json --points income '(missing)' 0 --out revised.json
    """
    if not points and not lift:
        raise click.UsageError("give --points or --lift")
    old, rows = open_card(card_file, data, out, reader, None, weight)
    chosen = dict.fromkeys(lift) | {(feature, text): value for feature, text, value in points}
    save_card(old.with_points(chosen, reference=rows, sample_weight=weight), out, len(old.edits))


@click.command()
@card_argument
@optional_data
@click.option("--bad-rate", type=float, metavar="FRACTION", help="A long-run rate of bads.")
@optional_label
@weight_option
@out_option
@inputs.reads_data
def calibrate(
    card_file: str,
    data: tuple[str, ...],
    bad_rate: float | None,
    label: str | None,
    weight: str | None,
    out: str,
    reader: inputs.Reader,
) -> None:
    """Move the intercept to a bad rate, or fit intercept and slope on the outcomes in DATA.

    \b
    Examples:
      stumprank card calibrate card.json --bad-rate 0.04 --out anchored.json
      stumprank card calibrate card.json recent.csv --label defaulted --out recalibrated.json
    """
    if bad_rate is None and label is None:
        raise click.UsageError("give --bad-rate, or DATA and --label")
    old, rows = open_card(card_file, data, out, reader, label, weight)
    save_card(
        old.calibrate(rows, label, bad_rate=bad_rate, sample_weight=weight), out, len(old.edits)
    )


@click.command()
@card_argument
@click.argument("grades", nargs=-1, required=True, metavar="NAME=HIGHEST_PD...|DATA...")
@click.option("--most", type=int, metavar="N", help="Find up to so many grades in DATA.")
@optional_label
@weight_option
@click.option("--counts", metavar="COL", help="The cases in each row; by default the fit's.")
@group_option
@out_option
@inputs.reads_data
def grade(
    card_file: str,
    grades: tuple[str, ...],
    most: int | None,
    label: str | None,
    weight: str | None,
    counts: str | None,
    group: str | None,
    out: str,
    reader: inputs.Reader,
) -> None:
    """Give CARD a master scale, whose grades `score` then writes.

    \b
    Examples:
      stumprank card grade card.json A=0.01 B=0.05 C=1 --out graded.json
      stumprank card grade card.json loans.csv --most 7 --label defaulted --out graded.json
    """
    if (most is None) != (label is None):
        raise click.UsageError("--most and --label go together")
    old, rows = open_card(card_file, () if most is None else grades, out, reader, label, weight)
    scale: Any = most
    if most is None:
        given = inputs.assignments("a grade", grades)
        if len(given) < len(grades):
            raise click.UsageError("two grades have one name")
        scale = {name: click.FLOAT(text) for name, text in given.items()}
    roles = {"sample_weight": weight, "counts": counts, "validation_group": group}
    save_card(old.with_grades(scale, rows, label, **roles), out, len(old.edits))


@click.command()
@card_argument
@click.option("--feature", "whole", type=(str, str), multiple=True, metavar="FEATURE TEXT")
@click.option("--bin", "bins", type=(str, str, str), multiple=True, metavar="FEATURE BIN TEXT")
@click.option("--lift", type=(str, str), multiple=True, metavar="FEATURE BIN", help="Undo one.")
@out_option
def word(
    card_file: str,
    whole: Sequence[tuple[str, str]],
    bins: Sequence[tuple[str, str, str]],
    lift: Sequence[tuple[str, str]],
    out: str,
) -> None:
    """Give the reasons of a feature, or of one bin, your own text."""
    if not (whole or bins or lift):
        raise click.UsageError("give --feature or --bin")
    outputs.check_destination(out, [card_file])
    old, texts = load_card(card_file), dict[Any, str | None](whole) | dict.fromkeys(lift)
    texts |= {(name, printed): text for name, printed, text in bins}
    save_card(old.with_reasons(texts), out, len(old.edits))
