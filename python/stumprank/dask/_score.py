"""Scores that stay on the cluster."""

from functools import partial
from itertools import accumulate
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._card.scorecard import Scorecard
from stumprank._data import frames
from stumprank._model.model import Model
from stumprank.dask._cluster import Cluster, task
from stumprank.dask._dataset import Dataset, is_dask_frame


def predict_score(model: Any, source: Any, *, client: Any) -> Any:
    """A lazy Dask Series of scores, or of a card's points, in row order.

    Args:
        model: A `Model`, a fitted estimator or a `Scorecard`.
        source: A Dask DataFrame, whose index and partitions the result shares; or Parquet files
            as `stumprank.dask.fit` takes them, and the result's index numbers their rows.
        client: A `distributed.Client`. Its workers need this version of stumprank.

    Examples:
        >>> import stumprank as sr
        >>> from distributed import Client
        >>> loans = sr.datasets.make_loans(1000)
        >>> loans.write_parquet("loans.parquet")
        >>> fitted = sr.AdditiveClassifier(radius=2).fit(loans, "label")
        >>> local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        >>> with Client(processes=False, **local) as client:
        ...     scores = sr.dask.predict_score(fitted, "loans.parquet", client=client).compute()
        >>> len(scores)
        1000
    """
    # Workers import this package to fit, which needs no data frames but Polars'.
    with needing("dask", "stumprank.dask.predict_score"):
        import dask.dataframe as dd

    model = getattr(model, "card_", model)
    if hasattr(model, "_fitted_model"):
        model = model._fitted_model()
    if not isinstance(model, Model | Scorecard):
        raise InputError(f"model must be a Model, a fitted estimator or a Scorecard, not {model!r}")
    cluster, features = Cluster(client), model.features
    blank = pl.DataFrame(schema=dict.fromkeys(features, pl.Null))
    meta = _scores(model, 0, blank.lazy())
    if is_dask_frame(source):
        needed = source.iloc[:, frames.positions(list(map(str, source.columns)), features)]
        meta.index = source._meta.index
        return needed.map_partitions(partial(_of_partition, model), meta=meta)

    data = Dataset.of(cluster, source, features)
    if not data.parts:
        return dd.from_pandas(meta, npartitions=1)  # type: ignore[no-untyped-call]
    *starts, rows = accumulate((part.rows for part in data.parts), initial=0)
    pairs = zip(starts, data.parts, strict=True)
    calls = (data.call(partial(_scores, model, start), part) for start, part in pairs)
    tasks = [task(function, *arguments) for function, arguments in calls]
    return dd.from_delayed(tasks, meta=meta, divisions=(*starts, rows - 1))


def _scores(model: Model | Scorecard, first_row: int, frame: pl.LazyFrame) -> Any:
    import pandas as pd

    scores = model.points(frame) if isinstance(model, Scorecard) else model.predict_score(frame)
    rows = pd.RangeIndex(first_row, first_row + len(scores))
    return pd.Series(scores.to_numpy(writable=True), rows, name=scores.name)


def _of_partition(model: Model | Scorecard, partition: Any) -> Any:
    frame = frames.as_frame(partition.rename(columns=str))
    return _scores(model, 0, frame.lazy()).set_axis(partition.index)
