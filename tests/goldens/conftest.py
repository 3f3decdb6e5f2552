import pytest
from support.golden_project import CAT, Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project()


@pytest.fixture
def approved(project):
    project.run(("9400", CAT))
    project.golden("approve")
    return project
