"""The export methods. Each imports its writer when called, since some need optional packages."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base import checks
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._model.base import Scoring

if TYPE_CHECKING:
    from stumprank._exports.program import Program
    from stumprank._exports.reasons import Reasons
    from stumprank._spec.card import Content

MOST_REASONS = 100


class Exports(Scoring):
    """Those that a `Model` and a `Scorecard` share."""

    __slots__ = ()

    def test_cases(self) -> pl.DataFrame:
        """Made-up rows with which to prove any implementation, and the results that it must give.

        They lie on and beside every edge, and in every category, special code, missing and unseen
        bin, cell and leaf, and on both sides of each condition of a rule. The columns are
        `features`, then `score` and a regressor's `prediction`, or a card's `points` and any
        `grade`. A result gets a leading underscore if a feature has its name.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(1_000), "label", bad=1)
            >>> cases = card.test_cases()
            >>> cases.select(card.to_expr())["points"].equals(cases["points"])
            True
        """
        from stumprank._exports import cases

        return cases.with_results(self._program("test_cases"))

    def to_expr(self) -> pl.Expr:
        """A Polars expression for eager, lazy or streaming frames.

        It gives the `score`, a card's `points` or a regressor's `prediction`, under that name.
        """
        from stumprank._exports.expression import to_expr

        return to_expr(self._program("to_expr"))

    def to_sql(
        self, dialect: str = "duckdb", *, check: bool = False, max_length: int | None = None
    ) -> str:
        """The score, or a regressor's prediction, as one SQL expression over `features`.

        Args:
            dialect: "duckdb", "sqlite", "postgres", "mysql", "tsql", "oracle", "spark",
                "bigquery", "snowflake", "trino" or "athena".
            check: Give instead a query that needs no table, and returns those of `test_cases` on
                which the engine disagrees.
            max_length: The longest query that your engine takes, if that is not its default.
                Longer SQL is refused.
        """
        from stumprank._exports.sql import queries

        write = queries.to_check if checks.flag("check", check) else queries.to_expression
        return write(self._program("to_sql"), dialect, max_length)

    def to_pmml(self, path: PathLike, *, as_numbers: bool = False) -> None:
        """Write PMML 4.4 to `path`. It gives `score`, and any `probability` or `prediction`.

        Args:
            path: The file to write.
            as_numbers: Take booleans, dates and times as doubles, as `to_onnx` does, for an
                evaluator that lacks those types.

        Examples:
            >>> import stumprank as sr
            >>> model = sr.AdditiveClassifier().fit(sr.datasets.make_loans(1_000), "label").model_
            >>> model.to_pmml("model.pmml")
        """
        from stumprank._exports.pmml.models import model_to_pmml

        model_to_pmml(self._program("to_pmml"), path, as_numbers=as_numbers)

    def to_onnx(self, path: PathLike) -> None:
        """Write a float64 ONNX graph to `path`.

        It has an input for each of `features`, and gives `score` (for a card, int64 `points`) and
        any `probability`, `prediction` or `grade`. A missing number is NaN. Missing text is None,
        or "(missing)" where that cannot be passed or "None" is a label.
        """
        from stumprank._exports.onnx_graph import to_onnx

        to_onnx(self._program("to_onnx"), path)

    def to_python(self, path: PathLike) -> None:
        """Write to `path` a Python module that needs only the standard library.

        It has this model's `decide(record)`, and a `self_check()` over `test_cases`.

        Examples:
            >>> import runpy
            >>> import stumprank as sr
            >>> model = sr.AdditiveClassifier().fit(sr.datasets.make_loans(1_000), "label").model_
            >>> model.to_python("model.py")
            >>> runpy.run_path("model.py")["self_check"]() == model.test_cases().height
            True
        """
        from stumprank._exports.python.module import to_python

        to_python(self._program("to_python"), path)

    def to_xgboost_json(self, path: PathLike, format: str = "model") -> None:
        """Write the score, or a card's points, as XGBoost trees, which compute in float32.

        The inputs are `features` in order. Text is given as the position of its group in `groups`,
        or -1 if it is unseen. Scores agree to about seven digits. To know:

        - A value that float32 rounds to an edge or code is treated as equal to it. Edges or codes
          beyond 16,777,216 get a warning, as in datetimes and `20240102`; two that would become one
          are refused.
        - An offset or a slope is refused, and so is an interaction that parts one of a text
          column's `groups`.
        - A tree's split on special codes or numeric categories, and in the dump also one on text,
          repeats its subtrees. Beyond 2,000,000 nodes the export is refused.
        - If a name has `[`, `]`, `<` or a control character, the model's file has no names and goes
          by position. The first tree is one leaf, the intercept.
        - Some plug-ins send NaN right at every split. So in a dump, missing values always go right,
          at a threshold of the largest float32; `+inf`, which their engines cannot index, counts as
          missing there. Plug-ins that read an absent feature as 0 need the feature set of
          `to_opensearch`.

        Args:
            path: The file to write. XGBoost wants its name to end in .json.
            format: "model" for `xgboost.Booster`, where a regressor gives its prediction;
                "classifier" for `XGBClassifier`, which gives probabilities; "score" for a
                regressor's score, before its link and any floor, which XGBoost cannot apply; "dump"
                for search engines' ranking plug-ins.
        """
        from stumprank._exports.forest.xgboost_json import to_xgboost_json

        to_xgboost_json(self._program("to_xgboost_json"), path, format)

    def _program(self, method: str) -> "Program":
        from stumprank._exports.program import Program

        return Program.of(self._spec, method)


class ModelExports(Exports):
    """Those that only a `Model` has. They give `predict_score`, to float32.

    Each feature is read from the indexed field of its name, and one that a document lacks is
    missing.
    """

    __slots__ = ()

    def to_solr(
        self,
        path: PathLike,
        *,
        name: str = "stumprank",
        min_score: float | None = None,
        max_length: int | None = None,
    ) -> None:
        """Write the body that Solr's LTR model store takes, and beside it the feature store's.

        Args:
            path: The model's file. For `ranker.json`, the features go to `ranker.features.json`.
            name: The name of the model, and of its feature store.
            min_score: Shift all scores alike, so that none is below this.
            max_length: The bytes that a store can keep; by default 1,048,575, as in SolrCloud. A
                larger model goes to `ranker.trees.json`, to be put in `$SOLR_HOME/lib/models` on
                every node, and `path` holds a `DefaultWrapperModel` that names it.

        Examples:
            >>> import stumprank as sr
            >>> judged = sr.datasets.make_search(500).drop("docid")
            >>> model = sr.AdditiveRanker(radius=2).fit(judged, "label", qid="qid").model_
            >>> model.to_solr("ranker.json", name="products")
        """
        from stumprank._exports.forest.rescoring import to_solr

        to_solr(self._program("to_solr"), path, name, min_score, max_length)

    def to_opensearch(
        self, path: PathLike, *, name: str = "stumprank", min_score: float | None = 0.0
    ) -> None:
        """Write the model and feature set for the OpenSearch and Elasticsearch LTR plug-ins.

        Args:
            path: The model's file. For `ranker.json`, the features go to `ranker.features.json`.
            name: The name of the model.
            min_score: Shift all scores alike, so that none is below this. None leaves them.

        Examples:
            >>> import stumprank as sr
            >>> judged = sr.datasets.make_search(500).drop("docid")
            >>> model = sr.AdditiveRanker(radius=2).fit(judged, "label", qid="qid").model_
            >>> model.to_opensearch("ranker.json", name="products")
        """
        from stumprank._exports.forest.rescoring import to_opensearch

        to_opensearch(self._program("to_opensearch"), path, name, min_score)

    def to_painless(self, *, min_score: float | None = 0.0, max_length: int | None = None) -> str:
        """The source of a `script_score` script for OpenSearch and Elasticsearch, with no plug-in.

        Args:
            min_score: Shift all scores alike, so that none is below this before any offset is
                added, and until a slope's value is ten times as far from its centre as in
                training. None leaves them, but the engines refuse a negative score.
            max_length: Your cluster's `script.max_size_in_bytes`, if it is not 65,535. A longer
                script is refused.

        Examples:
            >>> import stumprank as sr
            >>> judged = sr.datasets.make_search(500).drop("docid")
            >>> model = sr.AdditiveRanker(radius=2).fit(judged, "label", qid="qid").model_
            >>> "doc['bm25']" in model.to_painless()
            True
        """
        from stumprank._exports.forest.painless import to_painless

        return to_painless(self._program("to_painless"), min_score, max_length)

    def check_engine(self, log: Any, *, score: Any = "score") -> pl.DataFrame:
        """The logged rows on which a search engine's score is not this model's. None is a pass.

        They keep their columns, after these: `row`; the `expected` score and the engine's
        `difference` from it; the likely `feature`; and `scored_as`, a value of that feature with
        which the model gives the engine's score. Where that is null, the feature is a guess from
        the pattern of the differences. A shift of all scores, as by `min_score`, is no fault.

        Args:
            log: The features' values, as `stumprank.io.read_feature_log` gives them.
            score: The engine's scores, as a column's name or a vector.

        Examples:
            >>> import stumprank as sr
            >>> log = sr.datasets.make_search(2000).drop("docid")
            >>> model = sr.AdditiveRanker().fit(log, "label", qid="qid").model_
            >>> served = model.predict_score(log.fill_null(0))
            >>> model.check_engine(log, score=served)["feature", "scored_as"].row(0)
            ('click_rate', '0')
        """
        from stumprank._exports.forest.checking import check_engine

        return check_engine(self._program("check_engine"), log, score)


class CardExports(Exports):
    """Those that only a `Scorecard` has, or has with reasons."""

    __slots__ = ()

    _content: "Content"

    def to_sql(
        self,
        dialect: str = "duckdb",
        *,
        table: str | None = None,
        keep: str | Sequence[str] = (),
        reasons: int = 0,
        baseline: str = "mean",
        cutoff: float | str | None = None,
        check: bool = False,
        max_length: int | None = None,
    ) -> str:
        """The points as one SQL expression or, with `table`, as a whole query with any grade.

        Args:
            dialect: As in `Model.to_sql`.
            table: The table or view to select from. Dots separate it from its schema.
            keep: Its columns to pass through, such as an id. They come before `points`.
            reasons: The number of columns `reason_1`, `reason_2`... to add.
            baseline: As in `reasons`.
            cutoff: As in `reasons`.
            check: As in `Model.to_sql`. It compares the points, any grade, and the `reasons`.
            max_length: As in `Model.to_sql`.
        """
        from stumprank._exports.sql import queries

        program, wanted = self._program("to_sql"), self._reasons(reasons, baseline, cutoff)
        if checks.flag("check", check):
            if table is not None or keep:
                raise InputError("check=True brings its own rows; leave out table and keep")
            return queries.to_check(program, dialect, max_length, wanted)
        if table is None:
            if wanted.count or keep:
                raise InputError("reasons and keep need a whole query; name its source with table=")
            return queries.to_expression(program, dialect, max_length)
        kept = [keep] if isinstance(keep, str) else keep
        return queries.to_query(program, dialect, max_length, table, kept, wanted)

    def to_pmml(
        self,
        path: PathLike,
        *,
        reasons: int = 4,
        baseline: str = "mean",
        cutoff: float | str | None = None,
        as_numbers: bool = False,
    ) -> None:
        """Write a PMML 4.4 `Scorecard`. It gives `points`, `probability`, any `grade`, and reasons.

        Evaluators differ on tied reasons and on those with no shortfall, so each baseline is
        lowered by less than 1e-9 to settle both as Python does. Where features share a reason's
        text, characteristics with no points do that. Some evaluators repeat the last reason in the
        standard outputs `reason_code_1`, `reason_code_2`...; ours never do.

        Args:
            path: The file to write.
            reasons: The number of outputs `reason_1`, `reason_2`...
            baseline: As in `reasons`.
            cutoff: As in `reasons`.
            as_numbers: As in `Model.to_pmml`.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(1_000), "label", bad=1)
            >>> card.to_pmml("card.pmml", reasons=2)
        """
        from stumprank._exports.pmml.models import card_to_pmml

        wanted = self._reasons(reasons, baseline, cutoff)
        card_to_pmml(self._program("to_pmml"), self._content, wanted, path, as_numbers=as_numbers)

    def to_sas(
        self, *, reasons: int = 4, baseline: str = "mean", cutoff: float | str | None = None
    ) -> str:
        """Statements for a SAS DATA step, to go after its SET statement.

        They set the outputs that `to_pmml` gives, with the same `reasons`, `baseline` and `cutoff`.

        They assume a UTF-8 session with IEEE numbers (not z/OS), and `options validvarname=any` if
        a name is more than letters, digits and underscores. Names have at most 32 bytes. Dates,
        datetimes (in UTC if they had a zone), times and durations are SAS's own days and seconds,
        and booleans are 0 and 1. Every special missing value is missing. SAS ignores trailing
        blanks and takes blank text for missing, so a card that gives such labels different points
        is refused.

        The step stops if a variable is absent or of another type. For that the statements set
        `options varinitchk=error` (SAS 9.4), which lasts for the session.

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(1_000), "label", bad=1)
            >>> card.to_sas().startswith(f"points = {card.intercept_points};")
            True
        """
        from stumprank._exports.sas import to_sas

        return to_sas(self._program("to_sas"), self._reasons(reasons, baseline, cutoff))

    def to_python(
        self,
        path: PathLike,
        *,
        reasons: int = 4,
        baseline: str = "mean",
        cutoff: float | str | None = None,
    ) -> None:
        """As `Model.to_python`, to `path`. It keeps to these `reasons`, `baseline` and `cutoff`."""
        from stumprank._exports.python.module import to_python

        to_python(self._program("to_python"), path, self._reasons(reasons, baseline, cutoff))

    def to_excel(self, path: PathLike) -> None:
        """Write a workbook to `path`.

        Its sheets hold the bins with their points, training figures and reasons; each label; the
        grids; the probability of each total; the grades; the rules for finding a bin; and the
        card's history. Names and categories are written as text, so `=1+1` is never a formula. So
        is an edge with more than the 15 digits that Excel shows.
        """
        from stumprank._exports.workbook import to_excel

        to_excel(self._content, path)

    def _program(self, method: str) -> "Program":
        from stumprank._exports.program import Program

        return Program.of(self._spec, method, self._content)

    @abstractmethod
    def _reasons(self, count: int, baseline: str, cutoff: float | str | None) -> "Reasons": ...
