"""`stumprank card`: reading a scorecard, and making a changed one."""

import datetime as dt
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import msgspec
import polars as pl

import stumprank as sr
from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._cli import inputs, outputs
from stumprank._cli.fitting import Fitting
from stumprank._cli.labelled import cutoff_in
from stumprank._cli.settings import gathered
from stumprank.io._batches import Request

_card_file = click.argument("card_file", metavar="CARD")
_some_data = click.argument("data", nargs=-1)
_data = click.argument("data", nargs=-1, required=True)
_some_label = click.option("--label", metavar="COL", help="The column of outcomes in DATA.")
_label = click.option("--label", required=True, metavar="COL", help="The column of outcomes.")
_out = click.option("--out", required=True, metavar="CARD", help="The new card's file, or -.")
_feature = click.option("--feature", required=True, metavar="FEATURE", help="Whose bins change.")
_weight = click.option("--weight", metavar="COL", help="The rows' weights; by default the fit's.")
_group = click.option(
    "--validation-group",
    "group",
    metavar="COL",
    help="It ties rows together; by default the fit's.",
)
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


@click.group(invoke_without_command=True)
@click.pass_context
def card(context: click.Context) -> None:
    """Read, test and change a scorecard. Each change writes a new file.

    \b
    Example:
      stumprank card show card.json
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@card.command()
@_card_file
@outputs.json_option
def show(card_file: str, as_json: bool) -> None:
    """Print CARD with its settings, the columns left out and the later changes."""
    found = _load(card_file)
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


@card.command()
@_card_file
@_some_data
@click.option("--stderr", is_flag=True, help="Add each bin's standard error, from DATA if given.")
@_some_label
@_weight
@_group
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
    found, rows = _open(card_file, data, out, reader, label, weight)
    roles = {"label": label, "sample_weight": weight, "validation_group": group}
    outputs.give_table(found.table(stderr=stderr, data=rows, **roles), out, as_json)


@card.command()
@_card_file
@_data
@_label
@_weight
@_group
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
    found, rows = _open(card_file, data, out, reader, label, weight)
    tested = found.feature_tests(rows, label, sample_weight=weight, validation_group=group)
    both = tested.join(found.importances(), on="feature", how="left", maintain_order="left")
    outputs.give_table(both, out, as_json)


@card.command()
@_card_file
@_data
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
    found = _load(card_file, paths)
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


@card.command()
@_card_file
@_some_data
@click.option(
    "--points",
    type=(str, str, int),
    multiple=True,
    metavar="FEATURE BIN POINTS",
    help="A bin as the card prints it, and its new points.",
)
@click.option("--lift", type=(str, str), multiple=True, metavar="FEATURE BIN", help="Undo one.")
@_weight
@_out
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
    old, rows = _open(card_file, data, out, reader, None, weight)
    chosen = dict.fromkeys(lift) | {(feature, text): value for feature, text, value in points}
    _save(old.with_points(chosen, reference=rows, sample_weight=weight), out, len(old.edits))


@card.command()
@_card_file
@_some_data
@click.option("--bad-rate", type=float, metavar="FRACTION", help="A long-run rate of bads.")
@_some_label
@_weight
@_out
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
    old, rows = _open(card_file, data, out, reader, label, weight)
    _save(old.calibrate(rows, label, bad_rate=bad_rate, sample_weight=weight), out, len(old.edits))


@card.command()
@_card_file
@click.argument("grades", nargs=-1, required=True, metavar="NAME=HIGHEST_PD...|DATA...")
@click.option("--most", type=int, metavar="N", help="Find up to so many grades in DATA.")
@_some_label
@_weight
@click.option("--counts", metavar="COL", help="The cases in each row; by default the fit's.")
@_group
@_out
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
    old, rows = _open(card_file, () if most is None else grades, out, reader, label, weight)
    scale: Any = most
    if most is None:
        given = inputs.assignments("a grade", grades)
        if len(given) < len(grades):
            raise click.UsageError("two grades have one name")
        scale = {name: click.FLOAT(text) for name, text in given.items()}
    roles = {"sample_weight": weight, "counts": counts, "validation_group": group}
    _save(old.with_grades(scale, rows, label, **roles), out, len(old.edits))


@card.command()
@_card_file
@_data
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
    found, rows = _open(card_file, data, out, reader, None, None)
    if rows is None or row >= rows.height:
        raise InputError(f"the data has no row {row}; they are counted from 0")
    record = rows.row(row, named=True)
    if reach is None:
        outputs.give_table(found.explain(record), out, as_json)
        return
    steps = found.to_reach(record, cutoff_in(found, reach), fixed=fixed)
    texts = [None if each is None else str(each) for each in steps["value"]]
    outputs.give_table(steps.with_columns(value=pl.Series(texts, dtype=pl.String)), out, as_json)


@card.command()
@_card_file
@click.option("--feature", "whole", type=(str, str), multiple=True, metavar="FEATURE TEXT")
@click.option("--bin", "bins", type=(str, str, str), multiple=True, metavar="FEATURE BIN TEXT")
@click.option("--lift", type=(str, str), multiple=True, metavar="FEATURE BIN", help="Undo one.")
@_out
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
    old, texts = _load(card_file), dict[Any, str | None](whole) | dict.fromkeys(lift)
    texts |= {(name, printed): text for name, printed, text in bins}
    _save(old.with_reasons(texts), out, len(old.edits))


def _refits(command: Callable[..., None]) -> Callable[..., None]:
    """The arguments of a command that ends in `_refitted`."""
    options: list[Any] = [
        *(_card_file, _data, _label, _weight, _group),
        click.option("--drop", multiple=True, metavar="FEATURE", help="A feature to leave out."),
        click.option(
            "--set", "extra", multiple=True, metavar="NAME=VALUE", help="A setting to change."
        ),
        click.option("--settings", metavar="FILE", help="A TOML file of the settings to change."),
        *(_out, inputs.reads_data),
    ]
    for added in reversed(options):
        command = added(command)
    return command


@card.command()
@_refits
def refit(**arguments: Any) -> None:
    """Fit CARD's points again on DATA, with the same features, bins and settings.

    \b
    Example:
      stumprank card refit card.json loans.csv --label bad --set 'edges={"age": [30]}' --out 2.json
    """
    _refitted(Scorecard.refit, **arguments)


@card.command()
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


@card.command()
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
    old, rows = _open(card_file, data, out, reader, label, weight)
    if "validation" in changes:
        changes["validation"] = _rows(
            old, inputs.expand([changes["validation"]]), reader, label, weight
        )
    _save(edit(old, rows, label, drop=dropped, **changes), out, len(old.edits))


@card.command()
@_card_file
@click.argument("other_file", metavar="OTHER")
@outputs.table_options
def diff(card_file: str, other_file: str, out: str | None, as_json: bool) -> None:
    """Give a row for each bin whose points differ: before in CARD, and after in OTHER."""
    outputs.check_destination(out or "-", [card_file, other_file])
    outputs.give_table(_load(card_file).diff(_load(other_file)), out, as_json)


@card.command()
@_card_file
@click.argument("accepted")
@click.argument("rejected")
@_label
@click.option("--method", type=click.Choice(["fuzzy", "parcelling", "reweight"]), default="fuzzy")
@click.option("--odds-multiplier", default=1.0, help="How much worse a reject's odds are [1].")
@click.option("--bands", default=10, help="The number of bands of points [10].")
@click.option("--seed", "random_state", default=0, help="The seed of parcelling.")
@_weight
@_group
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
    found, known = _open(card_file, [accepted], out, reader, label, weight)
    paths = inputs.expand([rejected])
    outputs.check_destination(out, paths)
    unknown = _rows(found, paths, reader, None, None)
    arguments |= {"sample_weight": weight, "validation_group": group}
    rows = sr.infer_rejects(found, known, unknown, label, **arguments)
    outputs.write_table([rows], out, escape=escape)


def _load(card_file: str, paths: Sequence[str] = ()) -> Scorecard:
    found = inputs.load_model(card_file, paths)
    if not isinstance(found, Scorecard):
        raise InputError(f"{card_file} holds no scorecard; fit one with --model scorecard")
    return found


def _open(
    card_file: str,
    data: Sequence[str],
    out: str | None,
    reader: inputs.Reader,
    label: str | None,
    weight: str | None,
) -> tuple[Scorecard, pl.DataFrame | None]:
    paths = inputs.expand(data)
    outputs.check_destination(out or "-", [card_file, *paths])
    found = _load(card_file, paths)
    return found, _rows(found, paths, reader, label, weight) if paths else None


def _rows(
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


def _save(new: Scorecard, out: str, earlier_edits: int) -> None:
    with outputs.path_for(out) as path:
        new.save(path)
    for text in [edit["text"] for edit in new.edits[earlier_edits:]] or ["Nothing changed."]:
        click.echo(text if text.isprintable() else repr(text), err=out == "-")
