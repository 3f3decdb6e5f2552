import re
from pathlib import Path

import pytest
import yaml
from support.pool_matrix import matrix_for

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["phones.md", "farm.md", "first-phone.md"])
def test_the_matrix_examples_load(page, tmp_path):
    assert examples(page)
    for example in map(yaml.safe_load, examples(page)):
        matrix = matrix_for(tmp_path, [], {"9500": {}}, **example)
        assert example.keys() <= matrix.model_fields_set
