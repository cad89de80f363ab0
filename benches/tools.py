"""Each tool as its users run it on a real set: from a frame to a function that predicts."""

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS

LIGHTGBM = {"num_leaves": 31, "learning_rate": 0.05, "verbose": -1}


def stumprank(frame, y, threads=THREADS, **arguments):
    fitted = sr.AdditiveClassifier(n_jobs=threads, **arguments).fit(frame, y)

    def predict(rows):
        return fitted.predict_proba(rows)[:, 1]

    predict.model = fitted.model_
    return predict


def card(frame, y, threads=THREADS, **arguments):
    fitted = sr.fit_scorecard(frame, y, bad=True, n_jobs=threads, **arguments)

    def predict(rows):
        return fitted.predict_probability(rows).to_numpy()

    predict.model = fitted
    return predict


def as_matrix(frame):
    """A function from rows to numbers, with text as codes; and the places of the text columns."""
    if not isinstance(frame, pl.DataFrame):
        return lambda rows: rows, []
    text = [column for column in frame if column.dtype == pl.String]
    enums = {column.name: pl.Enum(column.drop_nulls().unique().sort()) for column in text}

    def matrix(rows):
        codes = rows.cast(enums, strict=False).select(pl.all().to_physical())
        return codes.to_numpy(order="c")

    return matrix, [frame.columns.index(name) for name in enums]


def lightgbm(frame, y, threads=THREADS, group=None, offset=None, folds=None, **settings):
    """Three-fold cross-validation chooses the rounds, with a patience of 30, up to 3,000."""
    import lightgbm

    settings = {"objective": "binary", "num_threads": threads} | LIGHTGBM | settings
    matrix, text = as_matrix(frame)
    data = lightgbm.Dataset(
        matrix(frame),
        y,
        group=group,
        init_score=offset,
        categorical_feature=text,
        free_raw_data=False,
        params=settings,
    )
    stop, stratified = lightgbm.early_stopping(30, verbose=False), settings["objective"] == "binary"
    curves = lightgbm.cv(settings, data, 3000, folds, 3, stratified=stratified, callbacks=[stop])
    booster = lightgbm.train(settings, data, len(next(iter(curves.values()))))
    return lambda rows: booster.predict(matrix(rows))


def quiet_catboost(threads=THREADS, **settings):
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        thread_count=threads, verbose=False, allow_writing_files=False, **settings
    )


def catboost(frame, y, threads=THREADS):
    text = [name for name, dtype in frame.schema.items() if dtype == pl.String]

    def table(rows):
        return rows.with_columns(pl.col(text).fill_null("(missing)")).to_pandas()

    fitted = quiet_catboost(threads, cat_features=text).fit(table(frame), y)
    return lambda rows: fitted.predict_proba(table(rows))[:, 1]


def log_loss(y, probabilities):
    return -np.log(np.where(y, probabilities, 1 - probabilities).clip(1e-15)).mean()
