"""`stumprank demo`."""

import time

import click
import polars as pl

import stumprank as sr
from stumprank._cli import outputs

_TOP = 0.1
_LINES = 50
_SPECIAL_CODES = {
    "credit_utilization": [-9],
    "credit_history_months": [-9],
    "recent_inquiries": [-9],
    "months_since_delinquency": [-7, -9],
}


def _book(rows: int, seed: int) -> pl.DataFrame:
    """Loans in which long terms are riskier for renters alone, so that there is a rule to find."""
    exposed = (pl.col("term_months") >= 48) & (pl.col("home_ownership") == "rent")
    # Keeping one in three of their good loans trebles their odds of default.
    unwanted = exposed & (pl.col("label") == 0) & (pl.int_range(pl.len()) % 3 > 0)
    loans: pl.DataFrame = sr.datasets.make_loans(2 * rows, seed=seed)
    return loans.remove(unwanted).head(rows)


@click.command()
@click.option(
    "--rows", type=click.IntRange(2000), default=200_000, show_default=True, help="To fit."
)
@click.option(
    "--out",
    default="stumprank-demo.html",
    metavar="FILE",
    show_default=True,
    help="The report to write.",
)
@outputs.json_option
def demo(rows: int, out: str, as_json: bool) -> None:
    """Fit a one-page card to made-up loans, judge it on new ones, and write a report.

    \b
    Example:
      stumprank demo --rows 1000000
    """
    if out == "-":
        raise click.UsageError("standard output is for the figures; give --out a file")
    outputs.check_destination(out, [])
    train, test = _book(rows, seed=0), _book(rows // 4, seed=1)
    known = train.drop("application_date")
    # The name is looked up first, so that its imports are not timed.
    fit = sr.fit_scorecard
    start = time.perf_counter()
    card = fit(known, "label", bad=1, special=_SPECIAL_CODES, max_lines=_LINES, interactions="auto")
    seconds = time.perf_counter() - start
    scores = card.predict_probability(test)
    auc, local = (sr.metrics.auc_interval(test["label"], scores, top=top) for top in (1.0, _TOP))
    if not as_json:
        click.echo(f"{card}\n")
        click.echo(f"Fitted {rows:,} loans with {known.width - 1} columns in {seconds:.2f} s.")
        click.echo(f"On {test.height:,} new loans, with 95% intervals:")
        for name, found in {"AUC": auc, f"local AUC of the top {_TOP:.0%}": local}.items():
            click.echo(f"  {name:<25} {found.value:.4f}  ({found.low:.4f} to {found.high:.4f})")
    sr.report(card, test, "label", out, reference=train, by="application_date")
    if as_json:
        figures = {"auc": auc._asdict(), "local_auc": {"top": _TOP, **local._asdict()}}
        leading = card.importances().head(5)
        fitted = {"rows": rows, "seconds": seconds, "features": outputs.records(leading)}
        outputs.print_json({**fitted, **figures, "interactions": card.interactions, "report": out})
    else:
        click.echo(f"\nThe report is in {out}.")
