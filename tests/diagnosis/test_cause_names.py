import ast
import re
from pathlib import Path

from farm.judge.causes import CAUSES

ROOT = Path(__file__).parents[2]


def test_the_manual_holds_the_same_table():
    manual = (ROOT / "docs/causes.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\S+)` \| (app|farm) \| (.+) \| (.+) \|$", manual, re.MULTILINE)
    assert sorted(rows) == sorted((c.name, c.fault, c.meaning, c.fix) for c in CAUSES.values())


def named_causes(tree):
    for node in ast.walk(tree):
        if (isinstance(node, ast.keyword) and node.arg in ("cause", "causes")) or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "default_cause"):
            yield from literals(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "Finding",
            "finding",
            "Sign",
        ):
            yield from (name for first in node.args[:1] for name in literals(first))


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
    assert {name: path for name, path in used.items() if name not in CAUSES} == {}
