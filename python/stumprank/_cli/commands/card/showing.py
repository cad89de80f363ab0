"""The commands that read a card."""

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli import inputs, outputs
from stumprank._cli.commands.card.shared import (
    card_argument,
    group_option,
    load_card,
    open_card,
    optional_data,
    optional_label,
    required_data,
    required_label,
    weight_option,
)
from stumprank._cli.labelled import cutoff_in
from stumprank.io._batches import Request


@click.command()
@card_argument
@outputs.json_option
def show(card_file: str, as_json: bool) -> None:
    """Print CARD with its settings, the columns left out and the later changes."""
    found = load_card(card_file)
    if as_json:
        history = {"settings": found._content.settings or {}, "dropped": found.dropped}
        edits = [{"kind": e.kind, "text": e.text, **e.details} for e in found._content.edits]
        outputs.print_json(history | {"edits": edits, "table": outputs.records(found.table())})
        return
    click.echo(str(found))
    for frame in (
        pl.DataFrame(
            {"setting": [*found.settings], "value": [*map(repr, found.settings.values())]}
        ),
        pl.DataFrame({"left out": [*found.dropped], "because": [*found.dropped.values()]}),
        pl.DataFrame({"edit": [each["text"] for each in found.edits]}),
    ):
        if frame.height:
            click.echo()
            outputs.print_table(frame)


@click.command()
@card_argument
@optional_data
@click.option("--stderr", is_flag=True, help="Add each bin's standard error, from DATA if given.")
@optional_label
@weight_option
@group_option
@outputs.table_options
@inputs.reads_data
def table(
    card_file: str,
    data: tuple[str, ...],
    stderr: bool,
    label: str | None,
    weight: str | None,
    group: str | None,
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Give a row for each bin of CARD."""
    found, rows = open_card(card_file, data, out, reader, label, weight)
    roles = {"label": label, "sample_weight": weight, "validation_group": group}
    outputs.give_table(found.table(stderr=stderr, data=rows, **roles), out, as_json)


@click.command()
@card_argument
@required_data
@required_label
@weight_option
@group_option
@outputs.table_options
@inputs.reads_data
def tests(
    card_file: str,
    data: tuple[str, ...],
    label: str,
    weight: str | None,
    group: str | None,
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Test dropping each feature of CARD, on DATA."""
    found, rows = open_card(card_file, data, out, reader, label, weight)
    tested = found.feature_tests(rows, label, sample_weight=weight, validation_group=group)
    both = tested.join(found.importances(), on="feature", how="left", maintain_order="left")
    outputs.give_table(both, out, as_json)


@click.command()
@card_argument
@required_data
@click.option("-n", "--reasons", "count", default=4, help="The most reasons for a row [4].")
@click.option("--baseline", type=click.Choice(["mean", "cutoff", "max"]), default="mean")
@click.option("--cutoff", metavar="POINTS|GRADE", help="The least that is accepted.")
@click.option("--keep", multiple=True, metavar="COL", help="A column to copy, such as an id.")
@outputs.table_options
@inputs.reads_data
def reasons(
    card_file: str,
    data: tuple[str, ...],
    count: int,
    baseline: str,
    cutoff: str | None,
    keep: tuple[str, ...],
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Give a row for each reason of each row of DATA, with its features and shortfall."""
    paths = inputs.expand(data)
    outputs.check_destination(out or "-", [card_file, *paths])
    found = load_card(card_file, paths)
    is_grade = cutoff in [grade.name for grade in found._content.grades]
    number = None if is_grade else pl.Series([cutoff], dtype=pl.String).cast(float, strict=False)[0]
    request = Request({}, others=False, keep=list(dict.fromkeys(keep))).with_model(found)
    parts, done = [], 0
    for rows, kept in reader.batches(paths, request):
        least = cutoff if number is None else number
        long = found.reasons(rows, count, baseline, cutoff=least, detail=True)
        copied = [column.gather(long["row"]) for column in kept]
        parts.append(long.with_columns(pl.col("row") + done).hstack(copied))
        done += rows.height
    outputs.give_table(pl.concat(parts, how="vertical_relaxed"), out, as_json)


@click.command()
@card_argument
@required_data
@click.option("--row", default=0, type=click.IntRange(0), help="The applicant, counted from 0.")
@click.option("--reach", metavar="POINTS|GRADE", help="Give the fewest changes that reach this.")
@click.option("--fixed", multiple=True, metavar="FEATURE", help="A feature that cannot change.")
@outputs.table_options
@inputs.reads_data
def explain(
    card_file: str,
    data: tuple[str, ...],
    row: int,
    reach: str | None,
    fixed: tuple[str, ...],
    out: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Give one applicant's points for each feature, or a way to more.

    \b
    Example:
      stumprank card explain card.json applicants.csv --row 7 --reach 560 --fixed age
    """
    if fixed and reach is None:
        raise click.UsageError("--fixed goes with --reach")
    found, rows = open_card(card_file, data, out, reader, None, None)
    if rows is None or row >= rows.height:
        raise InputError(f"the data has no row {row}; they are counted from 0")
    record = rows.row(row, named=True)
    if reach is None:
        outputs.give_table(found.explain(record), out, as_json)
        return
    steps = found.to_reach(record, cutoff_in(found, reach), fixed=fixed)
    texts = [None if each is None else str(each) for each in steps["value"]]
    outputs.give_table(steps.with_columns(value=pl.Series(texts, dtype=pl.String)), out, as_json)


@click.command()
@card_argument
@click.argument("other_file", metavar="OTHER")
@outputs.table_options
def diff(card_file: str, other_file: str, out: str | None, as_json: bool) -> None:
    """Give a row for each bin whose points differ: before in CARD, and after in OTHER."""
    outputs.check_destination(out or "-", [card_file, other_file])
    outputs.give_table(load_card(card_file).diff(load_card(other_file)), out, as_json)
