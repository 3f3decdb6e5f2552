import pytest
from support.golden_project import CAT, CAT_DRIFTED, Project


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """Three chips, each pinned to its picture of a cat."""
    monkeypatch.chdir(tmp_path)
    project = Project()
    project.configure(chips=("9400", "9500", "8400"), top={"pin_goldens": True})
    project.run(("9400", CAT), ("9500", CAT), ("8400", CAT_DRIFTED))
    project.accept()
    return project
