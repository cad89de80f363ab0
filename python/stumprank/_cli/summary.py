"""What `stumprank fit` says when it is done: how it read the data, and what it found."""

from typing import Any

import click
import polars as pl

from stumprank._cli import inputs, outputs
from stumprank._spec.reading import Reading
from stumprank.io._batches import kind_of

_COLUMNS_SHOWN = 40
_LABELS_SHOWN = 3


def columns_as_read(frame: pl.DataFrame | pl.LazyFrame, reading: Reading) -> pl.DataFrame:
    """A row for each column. Of a stream, only the types are at hand."""
    rows, orders = [], dict(reading.date_orders)
    for name, dtype in frame.collect_schema().items():
        kind = kind_of(dtype) or "text"
        row: dict[str, Any] = {"column": name, "read_as": kind, "missing": None, "values": None}
        if kind in ("date", "datetime") and name in orders:
            row["read_as"] += f" ({orders[name]})"
        if isinstance(frame, pl.DataFrame):
            cells = frame[name].alias("")
            values = (cells.drop_nans() if dtype.is_float() else cells).drop_nulls()
            row |= {"missing": len(cells) - len(values), "values": _glimpse(values, kind)}
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def _glimpse(values: pl.Series, kind: str) -> str | None:
    if values.is_empty():
        return None
    if kind != "text":
        ends = (values.min(), values.max())
        return " to ".join(f"{end:.10g}" if isinstance(end, float) else str(end) for end in ends)
    count = values.n_unique()
    return f"{count:,} label{'s' * (count != 1)}"


def _with_labels(columns: pl.DataFrame, model: Any) -> pl.DataFrame:
    """With a few labels of each column: only those that the model stores, as others are private."""
    stored = {f.name: f.levels for f in model._spec.features if f.type == "text" and f.levels}

    def shown(name: str, count: str | None) -> str | None:
        labels = [label for level in stored.get(name, ())[:_LABELS_SHOWN] for label in level]
        some = ", ".join(repr(label[:20]) for label in labels[:_LABELS_SHOWN])
        return f"{count}, such as {some}" if some and count else count

    values = list(map(shown, columns["column"], columns["values"]))
    return columns.with_columns(values=pl.Series(values, dtype=pl.String))


def _intake_lines(model: Any) -> list[str]:
    record, dropped = model._spec.about.training, list(model.dropped.items())
    lines = [f"Left out {name!r}: {reason}." for name, reason in dropped[:_COLUMNS_SHOWN]]
    lines += [f"Left out {len(dropped) - len(lines):,} more."] * (len(dropped) > len(lines))
    return lines if record.cases == record.rows else [f"{record.description}.", *lines]


def print_summary(
    fitted: Any, columns: pl.DataFrame, out: str, seconds: float, *, as_json: bool
) -> None:
    model, piped = getattr(fitted, "model_", fitted), out == "-"
    name, labels = type(fitted).__name__, inputs.labels_of(model)
    importances, columns = model._importances(), _with_labels(columns, model)
    if as_json:
        figures = {"model": name, "out": out, "positive": labels and labels[1], "seconds": seconds}
        figures |= {"radius": getattr(fitted, "radius_", None)}
        figures |= {"dropped": model.dropped, "training": model.training}
        tables = {"features": outputs.records(importances), "columns": outputs.records(columns)}
        outputs.print_json(figures | tables, err=piped)
        return
    aim = f" for the label {labels[1]!r}" if labels else ""
    line = f"Fitted {name}{aim} on {len(model.features)} features in {seconds:.2f} s."
    print_text(columns, line, model, importances.head(10), piped)


def print_text(
    columns: pl.DataFrame, line: str, model: Any, importances: pl.DataFrame, piped: bool
) -> None:
    if (hidden := columns.height - _COLUMNS_SHOWN) > 0:
        # A misread seldom ends as a number.
        columns = columns.sort(pl.col("read_as") == "number", maintain_order=True)
    outputs.print_table(columns.head(_COLUMNS_SHOWN), err=piped)
    more = f"and {hidden:,} more columns, which --json lists\n" * (hidden > 0)
    click.echo("\n".join([more, line, *_intake_lines(model), ""]), err=piped)
    outputs.print_table(importances, err=piped)
