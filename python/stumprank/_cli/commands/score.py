"""`stumprank score`."""

from typing import Any

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli import inputs, outputs
from stumprank._data.results import as_column
from stumprank.io._batches import Request
from stumprank.io._trec import write_trec_run


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--keep", multiple=True, metavar="COL", help="A column to copy, such as an id.")
@click.option("--out", default="-", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file.")
@click.option("--probability", is_flag=True, help="Add the positive label's probability.")
@click.option(
    "--reasons", type=click.IntRange(1), metavar="N", help="Add a card's first N reasons."
)
@click.option("--trec", metavar="TAG", help="Write a TREC run of this name.")
@click.option("--qid", default="qid", metavar="COL", help="With --trec: the query ids [qid].")
@click.option("--docid", default="docid", metavar="COL", help="With --trec: the documents [docid].")
@inputs.cause_option
@outputs.escape_option
@inputs.reads_data
def score(
    model_file: str,
    data: tuple[str, ...],
    keep: tuple[str, ...],
    out: str,
    probability: bool,
    reasons: int | None,
    trec: str | None,
    qid: str,
    docid: str,
    cause: str | None,
    escape: bool,
    reader: inputs.Reader,
) -> None:
    """Score each row of DATA, in order, a batch at a time.

    The result is CSV on standard output, with a column `score`: higher is more positive, or more
    relevant. For a scorecard it holds the points: higher is safer. A regressor adds `prediction`.
    MODEL or DATA may be - for standard input.

    \b
    Examples:
      stumprank score model.json applicants.csv --keep id --out scores.csv
      stumprank score ranker.json test.letor --trec mine --out mine.run
    """
    paths = inputs.expand(data)
    outputs.check_destination(out, [model_file, *paths])
    model = inputs.load_model(model_file, paths, cause)
    if reasons and not inputs.is_card(model):
        raise InputError("--reasons needs a scorecard; fit one with --model scorecard")
    if trec is not None:
        if keep or probability or reasons:
            raise click.UsageError("a TREC run has no room for --keep, --probability or --reasons")
        keep = (qid, docid)
    elif (qid, docid) != ("qid", "docid"):
        raise click.UsageError("--qid and --docid need --trec")
    request = Request({}, others=False, keep=list(dict.fromkeys(keep))).with_model(model)
    batches = (
        _beside(kept, _results(model, features, probability, reasons))
        for features, kept in reader.batches(paths, request)
    )
    if trec is None:
        outputs.write_table(batches, out, escape=escape)
        return
    run = pl.concat(batches, how="vertical_relaxed")
    with outputs.path_for(out) as path:
        write_trec_run(run, path, tag=trec, qid=qid, docid=docid)


def _results(
    model: Any, features: pl.DataFrame, probability: bool, reasons: int | None
) -> list[pl.Series]:
    """The rows are scored once, and all but the reasons follow from their scores."""
    if inputs.is_card(model):
        points = model.points(features)
        return [
            points.alias("score"),
            *([model._probabilities(points)] if probability else []),
            *([model._grades(points)] if model._content.grades else []),
            *(model.reasons(features, n=reasons) if reasons else []),
        ]
    scores, about = model.predict_score(features), model._about
    if probability:
        return [scores, as_column(model._link().probabilities(scores.to_numpy()), "probability")]
    if about.regression:
        return [scores, as_column(about.link.means(scores.to_numpy()), "prediction")]
    return [scores]


def _beside(kept: pl.DataFrame, results: list[pl.Series]) -> pl.DataFrame:
    for column in results:
        if column.name in kept.columns:
            raise InputError(f"--keep {column.name} clashes with a column of the result; rename it")
    return pl.DataFrame([*kept, *results])
