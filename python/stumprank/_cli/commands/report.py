"""`stumprank report`."""

from typing import Any

import click

import stumprank as sr
from stumprank._cli import inputs, outputs
from stumprank._cli.labelled import (
    ALARM,
    cutoff_in,
    read_labelled,
    read_reference,
    sampling_options,
    sampling_types,
    stake_options,
    stake_types,
)
from stumprank._cli.messages import say
from stumprank.io._batches import Request

# The options that name a column, and its type.
_COLUMNS = {"by": None, "group": None, "propensity": "number", "qid": "text", "docid": "text"}


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1)
@click.option(
    "--sample",
    "samples",
    multiple=True,
    metavar="NAME=DATA",
    help="Samples to show side by side, in place of DATA.",
)
@click.option("--label", required=True, metavar="COL", help="The column of true labels.")
@click.option("--out", required=True, metavar="FILE", help="An .html or .docx file, or -.")
@click.option("--reference", metavar="DATA", help="The training rows, to measure drift against.")
@click.option("--challenger", metavar="MODEL", help="Another model, for a paired test.")
@click.option("--baseline", metavar="COL", help="A column of scores, as the challenger.")
@click.option("--by", metavar="COL", help="The column of periods or segments.")
@sampling_options
@click.option("--top", default=0.1, metavar="FRACTION", help="The top share for the local AUC.")
@click.option("--positive", metavar="VALUE", help="For a ranker: the label that high scores mean.")
@click.option("--title", help="The page's heading.")
@click.option("--group", metavar="COL", help="The column of groups, for a section on fairness.")
@click.option("--cutoff", help="The fewest points approved, or the last grade.")
@stake_options
@click.option("--qid", metavar="COL", help="The column of queries, for a ranker's report.")
@click.option("--docid", metavar="COL", help="With --qid: the documents' names.")
@click.option("--propensity", metavar="COL", help="For clicks: each row's chance of being seen.")
@click.option("--age", metavar="COL", help="The column of ages, to check Regulation B's rule.")
@click.option(
    "--fail-on",
    type=click.Choice(["review", "watch"]),
    help=f"Exit with status {ALARM} if a check has this verdict, or a worse one.",
)
@outputs.json_option
@inputs.reads_data
def report(
    model_file: str,
    data: tuple[str, ...],
    samples: tuple[str, ...],
    label: str,
    out: str,
    reference: str | None,
    challenger: str | None,
    baseline: str | None,
    positive: str | None,
    cutoff: str | None,
    sampling: dict[str, Any],
    fail_on: str | None,
    as_json: bool,
    reader: inputs.Reader,
    **settings: Any,
) -> None:
    """Write a validation report: one HTML file, or the development document as .docx.

    \b
    Example:
      stumprank report card.json test.csv --label defaulted --reference train.csv --out report.html
      stumprank report card.json --sample old=a.csv --sample new=b.csv --label bad --out both.html
      stumprank report ranker.json test.txt --label relevance --qid qid --out ranker.html
    """
    if bool(data) == bool(samples):
        raise click.UsageError("give either DATA or --sample")
    if as_json and out == "-":
        raise click.UsageError("--json prints the checks, so the page needs a file")
    if challenger and baseline:
        raise click.UsageError("give either --challenger or --baseline")
    files = {
        name: inputs.expand([each])
        for name, each in inputs.assignments("--sample", samples).items()
    }
    if len(files) < len(samples):
        raise click.UsageError("each --sample needs a name of its own")
    files = files or {"": inputs.expand(data)}
    paths = [path for each in files.values() for path in each]
    earlier = inputs.expand([reference] if reference else [])
    outputs.check_destination(out, [model_file, challenger, *paths, *earlier])
    models = [inputs.load_any(path, paths) for path in (model_file, challenger) if path]
    types = {settings[name]: kind for name, kind in _COLUMNS.items() if settings[name]}
    types |= stake_types(settings["gain"], settings["loss"])
    more = Request(sampling_types(sampling) | types | ({baseline: "number"} if baseline else {}))
    frames = {
        name: read_labelled(reader, each, models, label, more) for name, each in files.items()
    }
    with outputs.path_for(out) as path:
        checks = sr.report(
            models[0],
            frames,
            label,
            path,
            reference=read_reference(reader, earlier, models[0], sampling),
            challenger=models[1] if challenger else baseline,
            positive=positive and inputs.positive_in(next(iter(frames.values()))[label], positive),
            cutoff=None if cutoff is None else cutoff_in(models[0], cutoff),
            **sampling,
            **settings,
        )
    if as_json:
        outputs.print_json(outputs.records(checks))
    failing = {"review": ["Review"], "watch": ["Review", "Watch"]}.get(str(fail_on), [])
    if (failed := checks.filter(checks["verdict"].is_in(failing))).height:
        say("warning", f"these checks need attention: {', '.join(dict.fromkeys(failed['check']))}")
        raise click.exceptions.Exit(ALARM)
