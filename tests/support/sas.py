"""An interpreter for the few DATA step statements that a card's export uses.

SAS itself cannot run here. This follows its documented rules: a missing number is below every
other, text is compared as if padded with blanks, and blank text is missing.
"""

import math
import re
import struct

import polars as pl

from tests.support.engines import as_numbers

_TOKEN = re.compile(r"'(?:[^']|'')*'[nx]?|hex16\.|\|\||\d+|\w+|\S")
_MISSING = -math.inf
_FUNCTIONS = {
    "missing": lambda value: value in (_MISSING, b""),
    "largest": lambda rank, *values: sorted(values)[-rank],
    "logistic": lambda value: 1 / (1 + math.exp(-value)),
    "mod": math.fmod,
    "floorz": math.floor,
    "max": max,
    "vtype": lambda value: b"C" if isinstance(value, bytes) else b"N",
    "vformatn": lambda value: b"BEST",
    "translate": lambda text, to, of: text.translate(bytes.maketrans(of, to)),
    "prxchange": lambda rule, _, text: re.sub(*rule.split(b"/")[1:3], text + b"  ").rstrip(b" "),
    "input": lambda digits, _: struct.unpack(">d", bytes.fromhex(digits.decode()))[0],
}


class Abort(Exception):
    """The step stopped."""


def _python(token):
    if token in ("ne", "ge", "||"):
        return {"ne": "!=", "ge": ">=", "||": "+"}[token]
    if token.startswith("'"):
        body = token[1 : token.rindex("'")].replace("''", "'")
        if token.endswith("n"):
            return f"row[{body.lower()!r}]"
        return repr((bytes.fromhex(body) if token.endswith("x") else body.encode()).rstrip(b" "))
    if token[0].isalpha() or token[0] == "_":
        is_word = token in (*_FUNCTIONS, "or", "and", "not", "in")
        return token if is_word else "None" if token == "hex16." else f"row[{token.lower()!r}]"
    return "==" if token == "=" else token


def _compiled(program):
    statements = [[]]
    for token in _TOKEN.findall(program):
        statements.append([]) if token == ";" else statements[-1].append(token)
    lines, blocks, widths = [], [], {}

    def assign(tokens):
        return f"{_python(tokens[0])} = {' '.join(map(_python, tokens[2:]))}"

    for head, *rest in statements[:-1]:
        margin = "    " * blocks.count("do")
        if head == "select":
            blocks.append("select")
            lines.append(f"{margin}if False: pass")
        elif head in ("when", "otherwise"):
            # The action is `do`, or a name, `=` and a sum or a text.
            action = 1 if rest[-1] == "do" else rest[::-1].index("=") + 2
            test = " ".join(map(_python, rest[:-action])) or "True"
            lines.append(f"{margin}elif {test}: {'' if action == 1 else assign(rest[-action:])}")
            blocks += ["do"] * (action == 1)
        elif head == "if":
            then = rest.index("then")
            is_block = rest[-1] == "do"
            test = " ".join(map(_python, rest[:then]))
            lines.append(f"{margin}if {test}: {'' if is_block else assign(rest[then + 1 :])}")
            blocks += ["do"] * is_block
        elif head in ("options", "putlog"):
            lines.append(f"{margin}said = {' '.join(rest)!r}")
        elif head == "abort":
            lines.append(f"{margin}raise Abort(said)")
        elif head == "end":
            blocks.pop()
        elif head == "length":
            widths |= dict.fromkeys(rest[:-2], int(rest[-1]))
        elif head == "drop":
            lines += [f"del {_python(name)}" for name in rest]
        else:
            lines.append(margin + assign([head, *rest]))
    assert not blocks
    return compile("\n".join(lines), "sas", "exec"), widths


def _stored(column):
    if column.dtype == pl.String:
        return [(text or "").encode().rstrip(b" ") for text in column]
    days = 3653 if column.dtype in (pl.Date, pl.Datetime) else 0
    is_clock = column.dtype.is_temporal() and column.dtype != pl.Date
    return [
        _MISSING if x != x else (int(x) + days * 86_400 * 10**6) / 10**6 if is_clock else x + days
        for x in as_numbers(column).clip(-1e308, 1e308).tolist()
    ]


def run_sas(program, frame):
    """The variables that `program` adds to each row."""
    code, widths = _compiled(program)
    names, found = [name.lower() for name in frame.columns], {}
    for values in zip(*map(_stored, frame), strict=True):
        row = dict(zip(names, values, strict=True))
        exec(code, _FUNCTIONS | {"row": row, "Abort": Abort})
        for name in row.keys() - names:
            value = row[name][: widths[name]].decode() or None if name in widths else row[name]
            found.setdefault(name, []).append(value)
    return found
