"""Trees and rules as arrays that a loop walks. As CASEs, they are too much for Spark and Trino."""

from collections.abc import Mapping, Sequence

from stumprank._data.feature import Feature
from stumprank._exports.sql.dialect import Dialect
from stumprank._spec.bodies.trees import Tree
from stumprank._spec.terms import Term


def slot_codes(feature: Feature) -> list[int]:
    """An interval keeps its number, and the other slots count down from -1."""
    return [*range(feature.intervals), *range(-1, feature.intervals - feature.slot_count - 1, -1)]


def walked(
    dialect: Dialect,
    start: str,
    trees: Sequence[Tree],
    features: Sequence[Feature],
    codes: Sequence[str],
) -> str:
    """`start` plus each tree in order. `codes` has the SQL for each feature's slot code."""
    roots, depth = [], 1
    low: list[int] = []
    high: list[int] = []
    others: list[str] = []
    leaves: list[float] = []
    for tree in trees:
        first, depths = len(others), {0: 1}
        roots.append(first if tree.feature else ~len(leaves))
        for split, at in enumerate(tree.feature):
            for child, side in ((tree.left[split], low), (tree.right[split], high)):
                side.append(first + child if child >= 0 else child - len(leaves))
                depths[child] = depths[split] + 1
            slots, left = (
                range(features[at].intervals, features[at].slot_count),
                {*tree.left_slots[split]},
            )
            others.append("".join("01"[slot in left] for slot in slots))
        leaves += tree.values
        depth = max(depth, max(depths.values()) - 1)
    arrays = {
        "feature": dialect.split((at for tree in trees for at in tree.feature), "INT"),
        "cut": dialect.split((cut for tree in trees for cut in tree.cut), "INT"),
        "others": dialect.split(others, dialect.text),
        "low": dialect.split(low, "INT"),
        "high": dialect.split(high, "INT"),
        "leaf": dialect.split(leaves, "DOUBLE"),
    }
    fields = {"code": dialect.listed(codes), **({} if dialect.folds_constants else arrays)}
    names = arrays | dialect.members("s", fields)

    def item(array: str, place: str) -> str:
        return f"{names[array]}[{place}{' + 1' * dialect.first_index}]"

    # A node n is a split if n >= 0, and leaf -n - 1 otherwise.
    code, reduction = item("code", item("feature", "n")), dialect.reduction or ""
    is_listed = f"SUBSTR({item('others', 'n')}, -{code}, 1) = '1'"
    goes_left = f"IF({code} >= 0, {code} < {item('cut', 'n')}, {is_listed})"
    step = f"(n, d) -> IF(n < 0, n, IF({goes_left}, {item('low', 'n')}, {item('high', 'n')}))"
    reached = reduction.format(f"SEQUENCE(1, {depth})", "root", step)
    adding = f"(total, root) -> total + {item('leaf', f'-1 - {reached}')}"
    return dialect.bound(fields, reduction.format(dialect.split(roots, "INT"), start, adding), "s")


def with_rules(
    dialect: Dialect, start: str, rules: Sequence[Term], slots: Mapping[str, str]
) -> str:
    """`start` plus each rule in order.

    The rules share an axis for each column, and `slots` has the SQL for its slot, counted from 1.
    """
    first, columns = dialect.first_index, {name: at for at, name in enumerate(slots)}
    places: dict[tuple[int, str], int] = {}
    tests = [
        [
            places.setdefault((columns[axis.name], "".join("01"[m] for m in mask)), len(places))
            for axis, mask in rule.masks
        ]
        for rule in rules
    ]
    # A shorter rule repeats a condition.
    turns = {f"test{k}": [own[k % len(own)] for own in tests] for k in range(max(map(len, tests)))}
    arrays = {
        "feature": dialect.split((column + first for column, _ in places), "INT"),
        "inside": dialect.split((mask for _, mask in places), dialect.text),
        "leaf": dialect.split((rule.table.scores[0] for rule in rules), "DOUBLE"),
        **{name: dialect.split((at + first for at in own), "INT") for name, own in turns.items()},
    }
    fields = {"summed": start, "code": dialect.listed(slots.values())}
    fields |= {} if dialect.folds_constants else arrays
    names = arrays | dialect.members("s", fields)
    met = " AND ".join(
        f"SUBSTR({names['inside']}[{test}], {names['code']}[{names['feature']}[{test}]], 1) = '1'"
        for test in (f"{names[name]}[n]" for name in turns)
    )
    adding = f"(total, n) -> IF({met}, total + {names['leaf']}[n], total)"
    every = dialect.split(range(first, first + len(rules)), "INT")
    return dialect.bound(
        fields, (dialect.reduction or "").format(every, names["summed"], adding), "s"
    )
