"""The commands that fit a card again, or give the rows for that."""

import datetime as dt
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import msgspec

import stumprank as sr
from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._cli import inputs, outputs
from stumprank._cli.commands.card.shared import (
    card_argument,
    group_option,
    open_card,
    out_option,
    read_rows,
    required_data,
    required_label,
    save_card,
    weight_option,
)
from stumprank._cli.fitting import Fitting
from stumprank._cli.settings import gathered

_feature = click.option("--feature", required=True, metavar="FEATURE", help="Whose bins change.")
# An edge of each type of column, as the command line spells it.
_READERS: dict[str, Callable[[str], Any]] = {
    "number": float,
    "boolean": lambda text: bool(["false", "true"].index(text.lower())),
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "instant": dt.datetime.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": lambda text: msgspec.convert(text, dt.timedelta),
}


def _refits(command: Callable[..., None]) -> Callable[..., None]:
    """The arguments of a command that ends in `_refitted`."""
    options: list[Any] = [
        *(card_argument, required_data, required_label, weight_option, group_option),
        click.option("--drop", multiple=True, metavar="FEATURE", help="A feature to leave out."),
        click.option(
            "--set", "extra", multiple=True, metavar="NAME=VALUE", help="A setting to change."
        ),
        click.option("--settings", metavar="FILE", help="A TOML file of the settings to change."),
        *(out_option, inputs.reads_data),
    ]
    for added in reversed(options):
        command = added(command)
    return command


@click.command()
@_refits
def refit(**arguments: Any) -> None:
    """Fit CARD's points again on DATA, with the same features, bins and settings.

    \b
    Example:
      stumprank card refit card.json loans.csv --label bad --set 'edges={"age": [30]}' --out 2.json
    """
    _refitted(Scorecard.refit, **arguments)


@click.command()
@_feature
@click.option("--bin", "bins", multiple=True, required=True, metavar="BIN", help="As printed.")
@_refits
def merge(feature: str, bins: tuple[str, ...], **arguments: Any) -> None:
    """Join some bins of one feature, and fit CARD again on DATA.

    \b
    Example:
      stumprank card merge card.json loans.csv --label bad --out 2.json \\
        --feature age --bin '[30, 40)' --bin '(missing)'
    """
    _refitted(partial(Scorecard.merge_bins, feature=feature, bins=bins), **arguments)


@click.command()
@_feature
@click.option("--at", multiple=True, required=True, metavar="VALUE", help="An edge, or each label.")
@_refits
def split(feature: str, at: tuple[str, ...], **arguments: Any) -> None:
    """Split a bin of one feature at a value or by labels, and fit CARD again on DATA.

    \b
    Example:
      stumprank card split card.json loans.csv --label bad --feature age --at 35 --out 2.json
    """

    def edit(old: Scorecard, rows: Any, label: str, **changes: Any) -> Scorecard:
        return old.split_bin(rows, label, feature, _edge_or_labels(old, feature, at), **changes)

    _refitted(edit, **arguments)


def _edge_or_labels(found: Scorecard, name: str, texts: Sequence[str]) -> Any:
    kinds = {a.name: a.type for a in found._main_axes() if not a.categorical}
    if name not in kinds or len(texts) > 1 or texts[0] == "(missing)":
        return texts
    try:
        return _READERS[kinds[name]](texts[0])
    except ValueError:
        raise InputError(f"--at {texts[0]!r} is no value of the type of {name!r}") from None


def _refitted(
    edit: Callable[..., Scorecard],
    card_file: str,
    data: tuple[str, ...],
    label: str,
    weight: str | None,
    group: str | None,
    drop: tuple[str, ...],
    extra: tuple[str, ...],
    settings: str | None,
    out: str,
    reader: inputs.Reader,
) -> None:
    changes = gathered(settings, extra, drop=drop, sample_weight=weight, validation_group=group)
    dropped = changes.pop("drop", ())
    Fitting("scorecard", "classify", label, [], changes).check()
    outputs.check_destination(out, [settings, changes.get("validation")])
    old, rows = open_card(card_file, data, out, reader, label, weight)
    if "validation" in changes:
        changes["validation"] = read_rows(
            old, inputs.expand([changes["validation"]]), reader, label, weight
        )
    save_card(edit(old, rows, label, drop=dropped, **changes), out, len(old.edits))


@click.command()
@card_argument
@click.argument("accepted")
@click.argument("rejected")
@required_label
@click.option("--method", type=click.Choice(["fuzzy", "parcelling", "reweight"]), default="fuzzy")
@click.option("--odds-multiplier", default=1.0, help="How much worse a reject's odds are [1].")
@click.option("--bands", default=10, help="The number of bands of points [10].")
@click.option("--seed", "random_state", default=0, help="The seed of parcelling.")
@weight_option
@group_option
@click.option("--out", default="-", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file.")
@outputs.escape_option
@inputs.reads_data
def rejects(
    card_file: str,
    accepted: str,
    rejected: str,
    label: str,
    weight: str | None,
    group: str | None,
    out: str,
    escape: bool,
    reader: inputs.Reader,
    **arguments: Any,
) -> None:
    """Write training rows that stand for the ACCEPTED and the REJECTED applicants together."""
    found, known = open_card(card_file, [accepted], out, reader, label, weight)
    paths = inputs.expand([rejected])
    outputs.check_destination(out, paths)
    unknown = read_rows(found, paths, reader, None, None)
    arguments |= {"sample_weight": weight, "validation_group": group}
    rows = sr.infer_rejects(found, known, unknown, label, **arguments)
    outputs.write_table([rows], out, escape=escape)
