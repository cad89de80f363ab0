"""`stumprank monitor`."""

from contextlib import ExitStack
from typing import Any

import click

from stumprank._cli import inputs, outputs
from stumprank._cli.labelled import (
    ALARM,
    labelled_request,
    read_reference,
    sampling_options,
    sampling_types,
)
from stumprank._cli.messages import say
from stumprank._cli.training import read_rows
from stumprank.io._batches import Request

_PRINTED = (
    "period",
    "feature",
    "alarm",
    "psi",
    "points_shift",
    "missing_share",
    "unseen_share",
    "note",
)
_PRINTED_ROWS = 20


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--by", metavar="COL", help="The column of dates or periods.")
@click.option("--label", metavar="COL", help="The outcomes; empty where not known yet.")
@sampling_options
@click.option("--reference", metavar="DATA", help="Rows to compare with, in place of training's.")
@click.option("--min-psi", default=0.02, show_default=True, help="The least PSI of an alarm.")
@click.option("--out", metavar="FILE", help="A page (.html), or the whole table (.csv, .parquet).")
@click.option("--title", help="The page's heading.")
@click.option(
    "--fail-on-alarm",
    is_flag=True,
    help=f"Exit with status {ALARM} if a check is Watch or Review.",
)
@click.option("--checks", "as_checks", is_flag=True, help="Give the table of checks instead.")
@inputs.cause_option
@outputs.json_option
@inputs.reads_data
def monitor(
    model_file: str,
    data: tuple[str, ...],
    by: str | None,
    label: str | None,
    sampling: dict[str, Any],
    reference: str | None,
    min_psi: float,
    out: str | None,
    title: str | None,
    fail_on_alarm: bool,
    as_checks: bool,
    cause: str | None,
    as_json: bool,
    reader: inputs.Reader,
) -> None:
    """Show how far each period has moved from the training rows, the worst first.

    \b
    Example:
      stumprank monitor card.json applications.csv --by date --out pack.html --fail-on-alarm
    """
    # The pages are slow to import, and other commands do without them.
    from stumprank._report import checks
    from stumprank._report.monitoring import Monitored

    paths, earlier = inputs.expand(data), inputs.expand([reference] if reference else [])
    outputs.check_destination(out or "-", [model_file, *paths, *earlier])
    model = inputs.load_model(model_file, paths, cause)
    more = Request(sampling_types(sampling) | ({by: None} if by else {}))
    with ExitStack() as cleanup:
        request = labelled_request(paths, [model], label, more)
        rows = read_rows(paths, reader, request, stream=True, cleanup=cleanup)
        before = read_reference(reader, earlier, model, sampling)
        seen = Monitored.of(model, rows, {"by": by, "label": label, **sampling}, before, min_psi)
    seen.source.roles.warn()
    found = checks.frame(seen.findings) if as_checks else seen.history.frame()
    if out is not None and out.lower().endswith((".html", ".htm")):
        seen.write(out, title)
    elif out is not None:
        outputs.write_table([found], out, escape=True)
    if out != "-" and as_json:
        outputs.print_json(outputs.records(found))
    elif out != "-":
        outputs.print_table(found if as_checks else found.select(_PRINTED).head(_PRINTED_ROWS))
    for line in checks.by_urgency(seen.summary):
        if line.is_urgent:
            say("warning", f"{line.check}: {line.result}")
    if fail_on_alarm and any(finding.is_urgent for finding in seen.findings):
        raise click.exceptions.Exit(ALARM)
