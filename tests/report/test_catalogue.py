"""The Chinese catalogue has no gaps, and what is made from it is current."""

import re
import runpy
from pathlib import Path

import pytest
from support.every_state import every_state

from farm import language
from farm.report import junit, markdown, terminal
from farm.results.store import read_summary

AGAIN = "Run ci/translate, fill the empty entries of farm.po, and run it again."
translate = runpy.run_path(str(Path(__file__).parents[2] / "ci/translate"))


@pytest.fixture(scope="module")
def catalogue():
    return translate["refreshed"](translate["read"]())


def test_every_message_has_a_translation_with_the_same_fields(catalogue):
    assert translate["gaps"](catalogue) == [], AGAIN


def test_the_compiled_catalogue_and_both_tables_of_causes_are_current(catalogue):
    made = translate["files"](catalogue)
    assert [path.name for path, data in made.items() if path.read_bytes() != data] == [], AGAIN


def test_a_gap_and_a_changed_field_are_noticed():
    catalogue = translate["Catalog"]("zh_CN")
    catalogue.add("New.")
    catalogue.add("On {chip}.", "在 {芯片} 上。")
    catalogue.add("Run `farm review`.", "运行 `farm reveiw`。")
    catalogue.add(("{count} cell", "{count} cells"), ("{count} 个单元",))
    assert len(translate["gaps"](catalogue)) == 3


@pytest.mark.parametrize(
    ("locale", "chosen", "expected"),
    [("zh_CN.UTF-8", None, "zh-CN"), ("C", "zh-CN", "zh-CN"), ("zh_CN.UTF-8", "en", "en")],
)
def test_the_locale_or_the_matrix_chooses_and_ids_stay(
    tmp_path, monkeypatch, locale, chosen, expected
):
    run = read_summary(every_state(tmp_path))
    english = junit.render(run, tmp_path)
    monkeypatch.setenv("LANGUAGE", locale)
    monkeypatch.setattr(language, "_chosen", chosen)
    every_state(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in (terminal.render(run, tmp_path), markdown.render(run), page):
        assert ("构建 104 失败" in text) == (expected == "zh-CN") and "different-image" in text
        assert ("is not its golden" in text) == (expected == "en")
    assert f'lang="{expected}"' in page and junit.render(run, tmp_path) == english
    assert not re.search("[\u4e00-\u732a]", (tmp_path / "summary.json").read_text("utf-8"))
