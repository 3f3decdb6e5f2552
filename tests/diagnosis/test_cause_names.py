import ast
from pathlib import Path

from farm.causes import CAUSES

ROOT = Path(__file__).parents[2]
# The words of an image's verdict. In a cell they become `flat-image` or `broken-image`.
VERDICT_WORDS = {"flat", "truncated", "unreadable", "too-large", "lfs-pointer"}


def named_causes(tree):
    for node in ast.walk(tree):
        match node:
            case (
                ast.keyword("cause" | "causes", value)
                | ast.Assign([ast.Name("default_cause")], value)
                | ast.Call(ast.Name("Finding" | "finding" | "Sign"), [value, *_])
            ):
                yield from filter(None, literals(value))


def literals(node):
    match node:
        case ast.Constant(str(name)):
            yield name
        case ast.IfExp(_, one, other) | ast.BoolOp(_, [one, other]):
            yield from (*literals(one), *literals(other))
        case ast.List(items):
            yield from (name for item in items for name in literals(item))


def test_every_cause_in_the_source_is_in_the_table():
    used = {
        name: path.relative_to(ROOT)
        for path in [*(ROOT / "farm").rglob("*.py"), *(ROOT / "suites").rglob("*.py")]
        for name in named_causes(ast.parse(path.read_bytes()))
    }
    assert {"bad-input", "foreign-cache", "leftover"} <= used.keys()
    assert {
        name: path for name, path in used.items() if name not in {*CAUSES, *VERDICT_WORDS}
    } == {}
