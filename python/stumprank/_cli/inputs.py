"""Data files and model files, as the commands name them."""

import glob
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any, cast

import click
import polars as pl

import stumprank as sr
from stumprank._base.errors import InputError
from stumprank._cli.messages import counting
from stumprank._data.vectors import Label
from stumprank._model.model import Model
from stumprank._spec.reading import Reading
from stumprank.io._batches import Request, read_batches
from stumprank.io._letor import side_file
from stumprank.io._options import FORMATS, Options
from stumprank.io._source import local_copy
from stumprank.io._typing import TYPES

Command = Callable[..., None]

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
_READING = (
    click.option("--type", "types", multiple=True, metavar="COL=TYPE", help=f"{', '.join(TYPES)}."),
    click.option("--format", type=click.Choice(FORMATS), help="The data's format."),
    click.option("--separator", metavar="CHAR", help="Between fields; or tab, or space."),
    click.option("--encoding", help="Of the text, such as cp1251."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header."
    ),
    click.option(
        "--skip-footer", type=click.IntRange(0), metavar="N", help="Rows to drop at the end."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-format", metavar="PATTERN", help="Such as %d/%m/%Y."),
    click.option(
        "--first-year",
        multiple=True,
        metavar="[COL=]YEAR",
        help="The earliest year that two digits may stand for.",
    ),
    click.option("--null-value", "null_values", multiple=True, help="A spelling of missing."),
    click.option("--sheet", metavar="NAME", help="The worksheet."),
)


@dataclass(frozen=True)
class Reader:
    """The reading options, which apply to every data file of a command."""

    options: Options
    types: dict[str, str]
    # The habits of each file that has been read, over those of the files before it.
    readings: list[Reading] = field(default_factory=list)

    def batches(
        self, paths: Sequence[str], request: Request, *, whole: bool = False
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The files in turn. Later ones take the first one's columns and types."""
        request = replace(request, types={**request.types, **self.types})
        if "qid" in (*request.types, *request.keep) and len([*filter(side_file, paths)]) > 1:
            raise InputError(
                "each file's .query file numbers its queries from 1, which would mix them up; join "
                "the files, and their .query files in the same order"
            )
        with counting("reading") as count:
            for path in paths:
                source = sys.stdin.buffer if path == "-" else path
                learn = self.readings.append
                for typed, kept in read_batches(
                    source, self.options, request, whole=whole, learn=learn
                ):
                    yield typed, kept
                    count(typed.height)
                request = request.following(typed, self.readings[-1])

    def frame(self, paths: Sequence[str], request: Request) -> pl.DataFrame:
        parts = [typed for typed, _ in self.batches(paths, request, whole=True)]
        return pl.concat(aligned(parts), how="vertical_relaxed")


def aligned(parts: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    return [pl.DataFrame([part[name] for name in parts[0].columns]) for part in parts]


def reads_data(command: Command) -> Command:
    """Give a command the reading options, as one argument `reader`."""

    @wraps(command)
    def with_reader(types: Sequence[str], **arguments: Any) -> None:
        given = {each.name: arguments.pop(each.name) for each in fields(Options)}
        given["separator"] = _SEPARATORS.get(given["separator"], given["separator"])
        given["first_year"] = _first_years(given["first_year"])
        command(reader=Reader(Options(**given), assignments("--type", types)), **arguments)

    for option in reversed(_READING):
        with_reader = option(with_reader)
    return with_reader


def _first_years(given: Sequence[str]) -> int | dict[str, int] | None:
    if len(given) == 1 and given[0].isdecimal():
        return int(given[0])
    years = assignments("--first-year", given)
    return {name: click.INT(year) for name, year in years.items()} or None


def assignments(flag: str, given: Sequence[str]) -> dict[str, str]:
    """`NAME=VALUE` pairs. A column's name may itself hold an equals sign."""
    for item in given:
        if "=" not in item:
            raise click.UsageError(f"{flag} takes NAME=VALUE, not {item!r}")
    return {name: value for name, _, value in (item.rpartition("=") for item in given)}


def number_or_text(text: str) -> float | str:
    """For an option that takes a number, or else the name of a column or a grade."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def expand(patterns: Sequence[str]) -> list[str]:
    """The files that these names or globs stand for. A name that exists is never a glob."""
    paths = []
    for pattern in patterns:
        if pattern == "-" or Path(pattern).exists() or glob.escape(pattern) == pattern:
            paths.append(pattern)
        elif found := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
            paths.extend(found)
        else:
            raise InputError(f"no file matches {pattern}")
    return paths


cause_option = click.option("--cause", help="For a hazard model: the cause whose model to use.")


def load_model(path: str, data: Sequence[str] = (), cause: str | None = None) -> Any:
    """A `Model` or a `Scorecard`, whichever the file holds; or the `Model` of a hazard's cause."""
    found = load_any(path, data)
    if (models := getattr(found, "models_", None)) is None:
        if cause is not None:
            raise click.UsageError("--cause is for a hazard model")
        return found
    if cause is None:
        raise InputError(
            f"{path} holds a hazard model, for `curve` and `report`; `score`, `export` and "
            f"`monitor` take the model of one --cause, among {list(models)}"
        )
    return models[match_label(cause, list(models), "--cause")]


def load_any(path: str, data: Sequence[str] = ()) -> Any:
    if path == "-" and "-" in data:
        raise click.UsageError("the model and the data cannot both come from standard input")
    with ExitStack() as cleanup:
        return sr.load(local_copy(sys.stdin.buffer, cleanup) if path == "-" else path)


def is_card(model: Any) -> bool:
    return not isinstance(model, Model)


def remembering(model: Any, reading: Reading) -> Any:
    """The model or card, which now knows how its training file was written."""
    if is_card(model):
        return sr.Scorecard(model._content.described(reading=reading))
    return Model(model._features, model._body, replace(model._about, reading=reading))


def labels_of(model: Any) -> tuple[Label, Label] | None:
    """The negative label, then the positive or bad one. A ranker has none."""
    if is_card(model):
        return model._content.good, model._content.bad
    return cast(Model, model)._about.labels


def label_type(label: Label) -> str:
    """The type as which to read a column of such labels."""
    return {str: "text", bool: "boolean"}.get(type(label), "number")


def positive_in(labels: pl.Series, text: str) -> Label:
    """The label of this column that the user wrote as `text`."""
    return match_label(text, labels.alias("").drop_nulls().unique().sort().head(9).to_list())


def match_label(text: str, classes: Sequence[Label], flag: str = "--positive") -> Label:
    """The class that the user wrote as `text`."""
    for label in classes:
        if isinstance(label, str):
            found = text == label
        else:
            number = {"true": "1", "false": "0"}.get(text.lower(), text)
            found = pl.Series([number]).cast(pl.Float64, strict=False)[0] == label
        if found:
            return label
    raise InputError(f"{flag} {text!r} is not one of the labels, {list(classes)}")
