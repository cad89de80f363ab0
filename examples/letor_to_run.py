"""From LETOR files to a TREC run and its evaluation.

    python examples/letor_to_run.py train.txt test.txt run.txt

Each line needs a comment that names its document, as in `#docid = GX000-00-0000000`. With no
arguments, the script makes up both files in the current folder.
"""

import sys

import polars as pl

import stumprank as sr


def letor_to_run(train_file: str, test_file: str, run_file: str) -> pl.DataFrame:
    train = sr.io.read_letor(train_file).drop("docid", strict=False)
    ranker = sr.AdditiveRanker().fit(train, "relevance", qid="qid")
    test = sr.io.read_letor(test_file, n_features=int(train.columns[-1].removeprefix("f")))
    sr.io.write_trec_run(test.with_columns(score=ranker.predict_score(test)), run_file)
    # The test file's own grades serve as the judgments; `sr.io.read_qrels` reads separate ones.
    return sr.metrics.evaluate_run(run_file, test, ["ndcg_cut_10", "map", "P_5"])


def make_up(path: str, seed: int) -> str:
    results = sr.datasets.make_search(4000, seed=seed)
    names = results.drop("label", "qid", "docid").columns
    words = [pl.format(f"{index}:{{}}", name) for index, name in enumerate(names, start=1)]
    line = ["label", pl.format("qid:{}", "qid"), *words, pl.format("#docid = {}", "docid")]
    lines = results.select(pl.concat_str(line, separator=" ", ignore_nulls=True))
    lines.write_csv(path, include_header=False, quote_style="never")
    return path


if __name__ == "__main__":
    files = sys.argv[1:] or [make_up("train.txt", 0), make_up("test.txt", 1), "run.txt"]
    for measure, mean in letor_to_run(*files).drop("qid").mean().row(0, named=True).items():
        print(f"{measure:<12} {mean:.4f}")
