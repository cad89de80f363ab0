import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import stumprank as sr
from stumprank import metrics

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATE = ["value", "stderr", "low", "high"]


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 4, 900)
    old, new = grade + rng.normal(0, [[3], [2]], (2, 900))
    return pl.DataFrame(
        {
            "status": np.where(grade > 1, "bad", "good"),
            "grade": grade,
            "old": old,
            "new": new.round(),
            "region": ["west", None, "east"] * 300,
            "weight": rng.lognormal(0, 0.3, 900),
            "qid": np.arange(900) // 3,
        }
    )


def estimate(table, **wanted):
    return table.filter(**wanted).select(ESTIMATE).row(0)


def test_each_segment_has_the_values_of_the_plain_functions(book):
    table = metrics.summary(
        book, "status", ["old", "new"], by="region", top=0.2, weight="weight", positive="bad"
    )
    assert table.columns == ["region", "score", "metric", *ESTIMATE, "count", "note"]
    assert table["region"].to_list() == ["east"] * 8 + ["west"] * 8 + [None] * 8
    assert table["note"].is_null().all()
    part, table = book.filter(region="west"), table.filter(region="west", score="new", count=300)
    columns, options = (part["status"], part["new"]), {"weight": part["weight"], "positive": "bad"}
    value, stderr, low, high = metrics.auc_interval(*columns, **options)
    assert estimate(table, metric="auc") == (value, stderr, low, high)
    assert estimate(table, metric="gini") == (2 * value - 1, 2 * stderr, 2 * low - 1, 2 * high - 1)
    assert estimate(table, metric="ks") == (metrics.ks(*columns, **options), None, None, None)
    assert estimate(table, metric="local_auc") == metrics.auc_interval(*columns, top=0.2, **options)


def test_real_labels_get_the_ranking_risk_and_correlations(book):
    table, columns = metrics.summary(book, "grade", "new", top=0.5), (book["grade"], book["new"])
    assert estimate(table, metric="ranking_risk") == metrics.ranking_risk_interval(*columns)
    local = metrics.ranking_risk_interval(*columns, top=0.5)
    assert estimate(table, metric="local_ranking_risk") == local
    for function in (metrics.somers_d, metrics.kendall_tau):
        left_out = [function(*(np.delete(c, row) for c in np.array(columns))) for row in range(900)]
        value, stderr, _, _ = estimate(table, metric=function.__name__)
        assert value == pytest.approx(function(*columns))
        assert stderr == pytest.approx(np.std(left_out) * 899**0.5, rel=0.01)


def test_queries_get_students_interval_and_a_count_of_those_left_out(book):
    table = metrics.summary(book, "grade", "new", qid="qid")
    assert table["metric"].to_list() == ["ndcg@10", "map", "mrr"]
    values = metrics.per_query(book["grade"], book["new"], book["qid"], "map")["map"].drop_nulls()
    ends = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(table, metric="map") == pytest.approx((values.mean(), stats.sem(values), *ends))
    assert table["count"][1] == len(values) < 300
    assert table["note"][1].startswith(f"{300 - len(values)} of 300 queries left out")


def test_a_segment_that_cannot_be_measured_is_null_with_the_reason():
    frame = pl.DataFrame(
        {
            "month": np.repeat([1, 2, 3, 4], 3),
            "y": [0, 0, 0, 0, 1, None, 0, 1, 1, 0, 0, 1],
            "s": [1.0, 2, 3, 1, 2, 3, 1, np.nan, 3, 1, 3, 2.0],
        }
    )
    table = metrics.summary(frame, "y", "s", by="month").filter(metric="auc")
    assert table["value"].to_list() == [None, None, None, 0.5]
    assert table["stderr"].is_null().all()
    reasons = "one class", "(column 'y') are null", "(column 's') are null", "two rows of each"
    assert all(reason in note for reason, note in zip(reasons, table["note"], strict=True))
    assert "one class" in metrics.summary(frame[:3], "y", "s")["note"][0]


def test_an_unreliable_interval_is_noted_and_constant_scores_have_no_tau(book):
    assert "unreliable" in metrics.summary(book[:12], "status", "old", positive="bad")["note"][0]
    table = metrics.summary(book.with_columns(new=1), "grade", "new")
    assert table["value"].to_list()[1:] == [0, None]


def test_any_frame_and_any_column_name_will_do(book):
    by = ["region", (pl.col("qid") // 150).alias("half")]
    expected = metrics.summary(book, "grade", "old", by=by)
    assert expected.height == 18
    for frame in (book.lazy(), book.to_pandas(), book.to_arrow()):
        assert_frame_equal(metrics.summary(frame, "grade", "old", by=by), expected)
    odd = book.rename({"region": "^.*$", "old": "*", "grade": "rows"}).lazy()
    found = metrics.summary(odd, "rows", "*", by="^.*$")
    assert found.columns[:2] == ["^.*$", "score"]
    assert found["value"].equals(metrics.summary(book, "grade", "old", by="region")["value"])
    assert metrics.summary(book.rename({"old": "^a$"}), "grade", "^a$")["score"][0] == "^a$"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positive": None}, "say which one"),
        ({"scores": "OLD"}, "no column 'OLD'"),
        ({"scores": "region"}, "must be numbers"),
        ({"scores": []}, "one score column"),
        ({"weight": "old"}, "not negative"),
        ({"by": pl.col("region").alias("metric")}, "two columns named 'metric'"),
        ({"by": pl.col("month")}, "by cannot be evaluated"),
        ({"qid": "qid", "top": 0.1}, "does not apply to queries"),
        ({"level": 95}, "level must be"),
    ],
)
def test_a_mistake_in_the_call_is_an_error_and_not_a_note(book, change, message):
    with pytest.raises(sr.InputError, match=message):
        metrics.summary(book, **{"label": "status", "scores": "old", "positive": "bad"} | change)


def test_queries_may_be_relevant_throughout(book):
    table = metrics.summary(book.with_columns(grade=True), "grade", "old", qid="qid")
    assert table["value"].to_list() == pytest.approx([1, 1, 1])
