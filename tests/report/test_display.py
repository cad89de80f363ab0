import stumprank as sr
from stumprank._data.feature import Feature
from tests.support import awkward
from tests.support.cards import small_card, small_model


def test_a_card_prints_as_its_table():
    assert repr(small_card()) == "<Scorecard: 2 features, 570 to 630 points>"
    assert str(small_card()).splitlines()[:8] == [
        "Scorecard: 2 features, 570 to 630 points",
        "Everyone starts with 600 points; higher is safer. The bad label is 'bad'.",
        "600 points mean odds of 50 goods to 1 bad, and every 20 more double the odds.",
        "",
        "feature  bin         points  count  bad rate    woe",
        "-------  ----------  ------  -----  --------  -----",
        "age      (-inf, 25)     -20     20     50.0%  -1.39",
        "         [25, 60)         0     50     10.0%   0.81",
    ]


def test_a_model_prints_its_features_by_importance():
    lines = str(small_model()).splitlines()
    assert [line.split()[0] for line in lines[-3:]] == ["home", "age", "noise"]
    assert "mostly falls, 4 intervals" in lines[-2]
    assert "A sum of 30 trees with 105 leaves." in str(awkward.tree_model())


def test_a_wide_model_is_cut_short_and_says_so():
    model = awkward.additive_model([Feature(f"x{j}", "number", (0.0,)) for j in range(200)])
    assert "and 170 more features" in str(model)
    assert "more bins; see .table()" in sr.Scorecard.from_model(model, pdo=500)._repr_html_()


def test_text_stays_text_in_a_notebook_and_a_terminal():
    names = [Feature(name, "number", (0.0,)) for name in ("<script>", "\x1b[2J")]
    model = awkward.additive_model([*names, awkward.PLAIN[-1]])
    for shown in (model, sr.Scorecard.from_model(model)):
        assert "<script>" not in shown._repr_html_()
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "\x1b" not in str(shown)


def test_a_code_that_nobody_had_is_printed_lest_it_be_read_as_an_amount():
    loans = sr.datasets.make_loans(2_000).select("debt_to_income", "label")
    card = sr.fit_scorecard(loans, "label", bad=1, special=[-9], edges={"debt_to_income": [0.3]})
    zeroed = card.with_points({("debt_to_income", text): 0 for text in ("-9", "(missing)")})
    assert str(zeroed).splitlines()[-2].split() == ["-9,", "(missing)", "0", "0"]
