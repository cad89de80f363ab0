"""Seeded damage to a file's bytes, for property tests and for fuzzing."""

_SPLICES = [
    *(b"\n", b"\r", b"\0", b" ", b"\t", b",", b";", b'"', b":", b"#", b"-", b".", b"e", b"{", b"["),
    *(b"qid:", b"docid =", b"nan", b"inf", b"1e999", b"2000000000:", b"9" * 30, b"0", b"NULL"),
    *(b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b"\xe9", "é−１€".encode(), b"\x81"),
]


def damaged(data, rng):
    """`data` after a few cuts, flips, repeats and splices, drawn from a `random.Random`."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        span = slice(at, at + rng.choice([0, 1, 1, 3, 40]))
        data[span] = rng.choice(
            [b"", rng.randbytes(1), data[span] * 3, rng.choice(_SPLICES), rng.choice(_SPLICES)]
        )
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)
