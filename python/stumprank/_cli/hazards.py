"""Hazard models in the commands that they share with other models."""

from dataclasses import replace
from typing import Any

import polars as pl

from stumprank._cli import inputs, outputs, summary
from stumprank._data import frames, lives
from stumprank._data.lazy import reading as reading_errors
from stumprank._model.hazard.model import HazardModel
from stumprank._spec.reading import Reading
from stumprank.io._batches import Request

_NULL = ("", "null", "none")


def censored_in(frame: pl.DataFrame | pl.LazyFrame, label: str, given: Any) -> Any:
    """The outcome that the user wrote as text."""
    with reading_errors("the data"):
        found = lives.distinct(frames.select(frame.lazy(), [label]).unique().collect().to_series())
    if str(given).lower() in _NULL and given not in found:
        return None
    return inputs.match_label(str(given), found, "--censored")


def finish_fit(
    model: HazardModel,
    reading: Reading,
    columns: pl.DataFrame,
    out: str,
    seconds: float,
    as_json: bool,
) -> None:
    """Save it, with the habits of its training file, and say what was found."""
    specs = (
        replace(each, about=replace(each.about, reading=reading)) for each in model._hazards.specs
    )
    with outputs.path_for(out) as path:
        HazardModel(replace(model._hazards, specs=tuple(specs))).save(path)
    piped, models = out == "-", model.models_
    parts = [
        m.importances().select(pl.lit(str(k)).alias("cause"), pl.all()) for k, m in models.items()
    ]
    if as_json:
        figures = {
            "model": "AdditiveHazard",
            "out": out,
            "causes": list(models),
            "seconds": seconds,
        }
        figures |= {"dropped": model.dropped, "training": model.training}
        tables = {
            "features": outputs.records(pl.concat(parts)),
            "columns": outputs.records(columns),
        }
        return outputs.print_json(figures | tables, err=piped)
    line = f"Fitted AdditiveHazard for the causes {list(models)} in {seconds:.2f} s."
    summary.print_text(
        columns, line, next(iter(models.values())), pl.concat(p.head(5) for p in parts), piped
    )


def request_for(model: HazardModel, more: Request, replaced: Any = ()) -> Request:
    """The features as they were in training. Those that are `replaced` need not be there."""
    request = replace(more, others=False)
    for each in model.models_.values():
        request = request.with_model(each)
    types = {k: kind for k, kind in request.types.items() if k in more.types or k not in replaced}
    return replace(request, types=types)


def labelled_request(model: HazardModel, label: str, more: Request) -> Request:
    """For a report. The columns that were left out may hold the loans' ids or their vintages."""
    entry, told = model._hazards.ageing.entry, model.training
    types = {**more.types, label: inputs.label_type(next(iter(model.models_)))} | (
        {} if entry is None else {entry: "number"}
    )
    optional = dict.fromkeys(model.dropped) | {
        told[k]: "number" for k in ("sample_weight", "counts")
    }
    optional |= (
        {told["validation_group"]: "text"} if isinstance(told["validation_group"], str) else {}
    )
    request = request_for(model, Request(types))
    return replace(
        request, optional={k: v for k, v in optional.items() if k and k not in request.types}
    )
