"""`stumprank export`."""

import inspect
from pathlib import Path
from typing import Any

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli import inputs, outputs
from stumprank._cli.labelled import cutoff_in

# format -> (its method, fixed arguments). The method takes a path, or gives text or a frame.
_FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    "sql": ("to_sql", {}),
    "pmml": ("to_pmml", {}),
    "sas": ("to_sas", {}),
    "onnx": ("to_onnx", {}),
    "python": ("to_python", {}),
    "xgboost": ("to_xgboost_json", {}),
    "xgboost-classifier": ("to_xgboost_json", {"format": "classifier"}),
    "xgboost-score": ("to_xgboost_json", {"format": "score"}),
    "xgboost-dump": ("to_xgboost_json", {"format": "dump"}),
    "solr": ("to_solr", {}),
    "opensearch": ("to_opensearch", {}),
    "painless": ("to_painless", {}),
    "excel": ("to_excel", {}),
    "table": ("table", {}),
    "cases": ("test_cases", {}),
}
_BY_SUFFIX = {f".{name}": name for name in ("sql", "pmml", "sas", "onnx")}
_BY_SUFFIX |= {".py": "python", ".xlsx": "excel", ".csv": "table"}


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--to",
    "--format",
    "target",
    type=click.Choice(list(_FORMATS)),
    help="By default, what the name of --out implies.",
)
@click.option("--dialect", default="duckdb", show_default=True, help="Of the SQL.")
@click.option("--check", is_flag=True, help="Write SQL that lists the cases an engine gets wrong.")
@click.option("--table", metavar="NAME", help="For a card's SQL: a whole query on this table.")
@click.option("--keep", multiple=True, metavar="COL", help="With --table: a column to select too.")
@click.option("--reasons", type=click.IntRange(0), metavar="N", help="Give a card's N reasons.")
@click.option("--baseline", metavar="NAME", help="Of the reasons: mean, cutoff or max.")
@click.option("--cutoff", metavar="POINTS", help="For --baseline cutoff; or a grade's name.")
@click.option("--as-numbers", is_flag=True, help="For PMML: take booleans and times as doubles.")
@click.option("--name", help="For Solr and OpenSearch: the model's name there.")
@click.option("--min-score", type=float, help="For search engines: shift scores to at least this.")
@click.option(
    "--max-length",
    type=click.IntRange(1),
    metavar="N",
    help="For SQL, Solr and Painless: the engine's limit on size, if it is not the default.",
)
@click.option("--out", default="-", metavar="FILE", help="By default, standard output.")
@inputs.cause_option
@outputs.escape_option
def export(
    model_file: str, target: str | None, dialect: str, out: str, escape: bool, **flags: Any
) -> None:
    """Write a model or card in a form that other systems score or people read.

    `table` is the model's bins as CSV, `cases` is rows with which to test a deployment, and
    `excel` is a card's workbook.

    \b
    Examples:
      stumprank export model.json --to sql --dialect postgres
      stumprank export card.json --out card.xlsx
      stumprank export card.json --to cases --out cases.csv
    """
    target = target or _BY_SUFFIX.get(Path(out).suffix.lower())
    if target is None:
        raise click.UsageError("say what to write with --to")
    outputs.check_destination(out, [model_file])
    model = inputs.load_model(model_file, cause=flags.pop("cause"))
    name, arguments = _FORMATS[target]
    holder = "a scorecard" if inputs.is_card(model) else "a model that is not a scorecard"
    if not hasattr(model, name):
        raise InputError(f"{holder} has no {target} export; try --to sql or --to table")
    method = getattr(model, name)
    taken = inspect.signature(method).parameters
    given = {k: v for k, v in flags.items() if not (v is None or v is False or v == ())}
    if unknown := [flag.replace("_", "-") for flag in given if flag not in taken]:
        raise click.UsageError(f"the {target} export of {holder} takes no --{unknown[0]}")
    if "cutoff" in given:
        given["cutoff"] = cutoff_in(model, given["cutoff"])
    given |= arguments | ({"dialect": dialect} if "dialect" in taken else {})
    if target in ("solr", "opensearch"):
        if out == "-":
            raise click.UsageError(
                f"--to {target} writes a feature list too, so it needs --out FILE"
            )
        from stumprank._exports.forest.rescoring import features_path, trees_path

        for beside in (features_path, trees_path):
            outputs.check_destination(str(beside(out)), [model_file])
    if "path" in taken:
        with outputs.path_for(out) as path:
            method(path, **given)
    elif isinstance(made := method(**given), pl.DataFrame):
        # A test case is for a program, and with a quote in front it would be another category.
        outputs.write_table([made], out, escape=escape and target != "cases")
    else:
        with outputs.stream_to(out) as stream:
            stream.write(f"{made}\n".encode())
