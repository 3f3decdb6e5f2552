import re
from pathlib import Path

import pytest
import yaml
from support.pool_matrix import matrix_for

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["phones.md", "stf.md"])
def test_the_matrix_examples_load(page, tmp_path):
    assert examples(page)
    for example in map(yaml.safe_load, examples(page)):
        matrix = matrix_for(tmp_path, [], {"9500": {}}, **example)
        assert example.keys() <= matrix.model_fields_set


@pytest.mark.parametrize(
    "pattern",
    [r"^#+ (?:[0-9]\.)?", r"^    \S.*", r"(?s:```.*?```)", r"^\|", r"\]\((?!first-phone)[^)]*\)"],
    ids=["headings", "commands", "examples", "table rows", "links"],
)
def test_the_chinese_guide_keeps_in_step(pattern):
    english, chinese = (
        re.findall(pattern, (DOCS / page).read_text(), re.MULTILINE)
        for page in ("first-phone.md", "first-phone.zh-CN.md")
    )
    assert english and chinese == english
