"""docs/causes.zh-CN.md keeps in step with the table of causes."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from farm.causes import CAUSES

PAGE = (Path(__file__).parents[2] / "docs/causes.zh-CN.md").read_text(encoding="utf-8")
SECTIONS = {
    "应用的问题": "app",
    "项目的问题": "project",
    "测试环境的问题": "farm",
    "跳过": "nobody",
}
ROW = re.compile(r"^\| `([\w-]+)` \| (.+) \| (.+) <!-- (\w+) --> \|$", re.MULTILINE)


def out_of_step(causes):
    """A row's stamp is a hash of the English that it was translated from."""
    rows = {
        name: (SECTIONS[section.partition("\n")[0]], meaning, fix, stamp)
        for section in PAGE.split("\n## ")[1:]
        for name, meaning, fix, stamp in ROW.findall(section)
    }
    problems = [f"{name}: remove its row" for name in rows if name not in causes]
    for name, cause in causes.items():
        english = f"{cause.meaning}\n{cause.fix}"
        stamp = hashlib.sha256(english.encode()).hexdigest()[:6]
        fault, meaning, fix, old_stamp = rows.get(name, ("", "", "", ""))
        chinese = all(re.search("[\u4e00-\u9fff]", text) for text in (meaning, fix))
        same_code = set(re.findall("`.+?`", english)) == set(re.findall("`.+?`", meaning + fix))
        if not (chinese and same_code and (fault, old_stamp) == (cause.fault, stamp)):
            problems.append(f"{name} ({cause.fault}): translate {english!r}, and stamp it {stamp}")
    return problems


def test_every_cause_has_a_current_translation():
    assert not out_of_step(CAUSES), "\n".join(out_of_step(CAUSES))


def test_a_new_changed_or_removed_cause_is_noticed():
    known, anr = len(out_of_step(CAUSES)), CAUSES["anr"]
    for causes in (
        {**CAUSES, "anr": replace(anr, meaning="Other words.")},
        {**CAUSES, "anr": replace(anr, fix="Other words.")},
        {**CAUSES, "anr": replace(anr, fault="farm")},
        {**CAUSES, "new": replace(anr, name="new")},
        {name: cause for name, cause in CAUSES.items() if name != "anr"},
    ):
        assert len(out_of_step(causes)) == known + 1
