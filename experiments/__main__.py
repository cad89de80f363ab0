"""Rerun the experiments: print each one's table, and write its plots."""

from pathlib import Path

import click
import polars as pl

from experiments import later, online, radius

EXPERIMENTS = {
    "costs": radius.costs,
    "noise": radius.noise,
    "stagewise": radius.stagewise,
    "online": online.mirror_against_logitboost,
    "excess-risk": later.excess_risk,
    "variance": later.variance,
    "local-auc": later.local_auc,
}
IMAGES = Path(__file__).parents[1] / "docs" / "images"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=IMAGES)
@click.option("--tiny", is_flag=True, help="A trial run, too small to show anything.")
def main(names: tuple[str, ...], out: Path, tiny: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name in names or EXPERIMENTS:
        table, charts = EXPERIMENTS[name](tiny)
        for stem, chart in charts.items():
            chart.configure(aria=False).save(out / f"{stem}.svg")
        with pl.Config(
            tbl_formatting="MARKDOWN",
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
            tbl_rows=-1,
            tbl_cols=-1,
            tbl_width_chars=-1,
            float_precision=4,
        ):
            click.echo(f"{name}\n\n{table}\n")


if __name__ == "__main__":
    main()
