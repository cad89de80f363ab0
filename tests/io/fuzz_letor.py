"""Hold `read_letor` to a plain parser on damaged files: `python -m tests.io.fuzz_letor SECONDS`."""

import io
import math
import random
import re
import sys
import time
import warnings

import numpy as np

import stumprank as sr
from tests.support.damage import damaged

SEEDS = [
    b"2 qid:1 1:0.5 3:-2e-3 #docid = a inc = 1\n0 qid:1 2:7 # b\n\n1 qid:x9 1:NULL 12:4\r\n",
    b"# a title\n+1 0:1 5:.25\n-1 5:inf 2:3.\n0.5\n",
]


def _number(text):
    if not text.isascii() or "_" in text or text != text.strip():
        raise ValueError(text)
    return float(text)


def plain_parse(text):
    """(relevance, qid, {index: value}) for each row, or ValueError."""
    rows = []
    for line in re.split(r"\r\n|\r|\n", text):
        if words := re.findall(r"[^ \t\f]+", line.partition("#")[0]):
            grade = _number(words.pop(0))
            query = words.pop(0)[4:] if words and words[0].startswith("qid:") else None
            pairs = [word.split(":") for word in words]
            values = {
                int(index): math.nan if value.lower() == "null" else _number(value)
                for index, value in pairs
                if index.isascii() and index.isdigit() and int(index) <= 100_000
            }
            if len(values) < len(words) or query == "" or not math.isfinite(grade):
                raise ValueError(line)
            rows.append((grade, query, values))
    if len({query is None for _, query, _ in rows}) != 1:
        raise ValueError("no rows, or only some with a query")
    return rows


def check(seed):
    """Whether this seed's file was read. The two parsers must agree on that, and on every value."""
    rng = random.Random(seed)
    data = damaged(rng.choice(SEEDS), rng)
    try:
        expected = plain_parse(data.decode("utf-8-sig"))
    except ValueError:
        expected = None
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = sr.io.read_letor(io.BytesIO(data), encoding="utf-8")
    except sr.InputError:
        assert expected is None, data
        return False
    assert expected is not None, data
    grades, queries, rows = zip(*expected, strict=True)
    assert frame["relevance"].to_list() == list(grades), data
    assert queries[0] is None or list(map(str, frame["qid"])) == list(queries), data
    for index in set().union(*rows):
        np.testing.assert_array_equal(frame[f"f{index}"], [row.get(index, 0) for row in rows])
    return True


if __name__ == "__main__":
    stop, runs, read = time.monotonic() + float(sys.argv[1]), 0, 0
    while time.monotonic() < stop:
        runs, read = runs + 1, read + check(runs)
    print(f"{runs} files, {read} read, no disagreement")
