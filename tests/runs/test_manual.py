"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import farm

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "training/README.md"]


def test_the_example_tests_pass_on_the_demo(project):
    page = (ROOT / "docs/writing-tests.md").read_text()
    project.write("suites/test_mine.py", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    run = project.run("suites/test_mine.py", "--chip=9500").expect(0)
    assert [cell["outcome"] for cell in run.cells] == ["passed"] * 4


@pytest.mark.parametrize("name", ["App", "Expect", "Picture"])
def test_every_public_method_is_in_the_manual(name):
    page = (ROOT / "docs/writing-tests.md").read_text()
    methods = [n for n, _ in inspect.getmembers(getattr(farm, name)) if not n.startswith("_")]
    assert methods and [n for n in methods if not re.search(rf"[`.]{n}\b", page)] == []


def test_the_suites_use_only_the_public_api():
    assert all(getattr(farm, name) for name in farm.__all__)
    for path in ROOT.glob("suites/*.py"):
        assert not re.search(r"(from|import) farm\.|\._[a-z]", path.read_text()), path


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme] == []


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "farm", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and loaded.isdisjoint({"numpy", "adbutils", "pydantic", "pytest"})


@pytest.mark.parametrize("chinese", [p for p in PAGES if "zh-CN" in p.name], ids=lambda p: p.name)
def test_a_chinese_page_keeps_in_step(chinese):
    def shape(path):
        page = path.read_text()
        links = re.findall(r"\]\(([^)#]+)", page.replace(".zh-CN", ""))
        return {
            "links": set(links),
            "commands": [line.strip() for line in re.findall(r"^    ([^#\n]+)", page, re.M)],
            "code": set(re.findall(r"`([^`\n]+)`", page)),
            "numbers": set(re.findall(r"\d[\d.,]*\d", page)),
            "parts": re.findall(r"^(#+|-|\|) ?", page, re.M),
        }

    assert shape(chinese) == shape(chinese.with_name(chinese.name.replace(".zh-CN", "")))


def test_the_generated_references_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]
    stale = [path.name for path, text in pages() if path.read_text() != text]
    assert not stale, "run `python docs/generate.py`"
