"""An additive fit whose passes run on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import renaming
from stumprank._card.fitting import card_estimator, card_of
from stumprank._card.population import with_population
from stumprank._card.scorecard import Scorecard
from stumprank._data.intake import sampling
from stumprank._data.training import given_others, require_rows
from stumprank._data.vectors import MIN_PROPENSITY
from stumprank._fit.additive.base import AdditiveEstimator
from stumprank._fit.additive.sources import RowArguments
from stumprank._fit.base import Ranker
from stumprank._fit.clicks.log import ROLES
from stumprank._spec.card import Content, Population, Scale
from stumprank.dask._cluster import Cluster
from stumprank.dask._dataset import Dataset
from stumprank.dask._parts import Parts

Additive = TypeVar("Additive", bound=AdditiveEstimator)


def fit(
    estimator: Additive,
    source: Any,
    y: str,
    *,
    client: Any,
    qid: str | None = None,
    sample_weight: str | None = None,
    columns: Sequence[str] | None = None,
    counts: str | None = None,
    validation_group: str | Literal[False] | None = None,
    validation: Any = None,
    offset: str | None = None,
    position: str | None = None,
    document: str | None = None,
    impressions: str | None = None,
    propensity: str | None = None,
    min_propensity: float = MIN_PROPENSITY,
) -> Additive:
    """Fit `estimator` on rows that stay on the workers, and return it.

    Args:
        estimator: An `AdditiveClassifier`, an `AdditiveRegressor`, or an `AdditiveRanker` with
            `qid`; none with `top`. Its `memory_limit` and `n_jobs` apply to each worker. They
            default to half of the worker's memory and to its threads.
        source: A Parquet file, folder or glob that every worker can read, a list of those, or a
            Dask DataFrame.
        y: The name of the label column.
        client: A `distributed.Client`. Its workers need this version of stumprank.
        qid: The name of the query id column, for a ranker. A query may span files.
        sample_weight: The name of the weight column.
        columns: The features. By default, all other columns.
        counts: The name of the column of the cases that each row stands for.
        validation_group: The name of a column whose equal values stay in one fold, or False.
        validation: Your own held-out rows in place of folds, as a table on this machine.
        offset: The name of a column that is added to the score.
        position: For a ranker on clicks, the name of the column of ranks at which rows were shown.
        document: With it, the name of the column of their documents.
        impressions: For a summed log, the name of the column of the times that a row was shown.
        propensity: In place of `position`, the name of the column of chances of being seen.
        min_propensity: Smaller chances are raised to this.

    Examples:
        >>> import stumprank as sr
        >>> from distributed import Client
        >>> sr.datasets.make_loans(1000).write_parquet("loans.parquet")
        >>> estimator = sr.AdditiveClassifier(radius=2)
        >>> local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        >>> with Client(processes=False, **local) as client:
        ...     fitted = sr.dask.fit(estimator, "loans.parquet", "label", client=client)
        >>> fitted.radius_
        2.0
    """
    others = {"validation_group": validation_group, "offset": offset, "counts": counts}
    others |= {"position": position, "propensity": propensity}
    others |= {"document": document, "impressions": impressions}
    roles = _by_name(RowArguments(y, sample_weight, qid, others))
    _require_supported(estimator, roles)
    parts = _open(Cluster(client), source, roles, columns)
    return estimator._fit_source(parts, roles, validation, min_propensity)


def fit_scorecard(
    source: Any,
    label: str,
    *,
    client: Any,
    bad: Any,
    sample_weight: str | None = None,
    columns: Sequence[str] | None = None,
    counts: str | None = None,
    validation_group: str | Literal[False] | None = None,
    validation: Any = None,
    offset: str | None = None,
    base_points: float = 600,
    base_odds: float = 50,
    pdo: float = 20,
    **additive_arguments: Any,
) -> Scorecard:
    """`stumprank.fit_scorecard` on a cluster.

    `source`, `client`, `sample_weight`, `columns`, `counts`, `validation_group` and `validation`
    are as in `stumprank.dask.fit`. `label` is a column's name. `bad`, `offset`, `base_points`,
    `base_odds`, `pdo` and `additive_arguments` are as in `stumprank.fit_scorecard`.

    Examples:
        >>> import stumprank as sr
        >>> from distributed import Client
        >>> sr.datasets.make_loans(1000).write_parquet("loans.parquet")
        >>> local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        >>> with Client(processes=False, **local) as client:
        ...     card = sr.dask.fit_scorecard("loans.parquet", "label", client=client, bad=1)
        >>> "credit_utilization" in card.features
        True
    """
    scale = Scale.of(base_points, base_odds, pdo)
    others = {"validation_group": validation_group, "offset": offset, "counts": counts}
    roles = _by_name(RowArguments(label, sample_weight, None, others))
    estimator = card_estimator(bad, scale, additive_arguments)
    _require_supported(estimator, roles)
    parts = _open(Cluster(client), source, roles, columns)
    cluster, data = parts.cluster, parts.data
    with renaming(positive="bad"):
        estimator._fit_source(parts, roles, validation)
    given = {"sample_weight": sample_weight, "validation": validation, **roles.others}
    content = card_of(estimator, given | additive_arguments)
    calls = (data.call(partial(_population, content, roles), part) for part in data.parts)
    found = [each for each in cluster.run("population", calls) if each is not None]
    return Scorecard(replace(content, population=_total(found)))


def _by_name(roles: RowArguments) -> RowArguments:
    others = (roles.weight, roles.qid, *given_others(roles.others, None).values())
    if not isinstance(roles.label, str) or not all(isinstance(o, str | None) for o in others):
        raise InputError(
            "on a cluster the labels, and all else that a row has, are given by column name"
        )
    return roles


def _require_supported(estimator: Any, roles: RowArguments) -> None:
    if not isinstance(estimator, AdditiveEstimator):
        raise InputError(
            "a cluster fits an AdditiveClassifier, an AdditiveRanker or an AdditiveRegressor, and "
            f"cards through stumprank.dask.fit_scorecard, but not {estimator!r}"
        )
    ranks = isinstance(estimator, Ranker)
    for role in ("qid", *ROLES):
        if {"qid": roles.qid, **roles.others}.get(role) is not None and not ranks:
            raise InputError(f"{role} is for an AdditiveRanker; a classifier has no queries")
    top = getattr(estimator, "top", None)
    if top is not None or (ranks and roles.qid is None):
        what = "ranking without qid" if top is None else "top"
        raise InputError(
            f"{what} needs the ranks of all rows, which no worker of a cluster has; fit on one "
            "machine from a LazyFrame"
        )


def _open(
    cluster: Cluster, source: Any, roles: RowArguments, columns: Sequence[str] | None
) -> Parts:
    if columns is not None:
        if not isinstance(columns, list | tuple) or not all(isinstance(c, str) for c in columns):
            raise InputError(f"columns must be a list of column names, not {columns!r}")
        columns = list(dict.fromkeys([*columns, *roles.names]))
    data = Dataset.of(cluster, source, columns, roles.names)
    if not data.parts:
        require_rows(weighted=False)
    return Parts(cluster, data.joined(cluster), roles)


def _population(content: Content, roles: RowArguments, frame: pl.LazyFrame) -> Population | None:
    if roles.stream(frame).count() == 0:
        return None
    masses = sampling.Roles(roles.weight, roles.others["counts"])
    return with_population(content, frame, masses).population


def _total(populations: Sequence[Population]) -> Population:
    totals, places = np.unique(np.concatenate([p.totals for p in populations]), return_inverse=True)
    terms = np.hstack([np.array([p.weights, *p.point_sums]) for p in populations])
    mass, *point_sums = (tuple(np.bincount(places, row).tolist()) for row in terms)
    return Population(tuple(totals.tolist()), mass, tuple(point_sums))
