"""Whole runs through the mirror, whose origin fails. The app is healthy, and is never blamed."""

import pytest
from support.origins import Origin, with_listing
from support.runs import ONE_IMAGE, Project, commands

from farm.demo import published


@pytest.mark.parametrize(("broken", "leased"), [("graphs/vae.onnx", False), ("README.md", True)])
def test_a_file_that_the_origin_fails_leaves_every_cell_not_tested(tmp_path, broken, leased):
    """A needed file stops the run before a lease. An optional one fails when the app asks."""
    published.write_model(model := tmp_path / "model")
    paths = [path for path in model.rglob("*") if path.is_file()]
    files = {path.relative_to(model).as_posix(): path.read_bytes() for path in paths}
    files = with_listing(files | {"README.md": b"A model."})
    files[broken] = lambda handler: handler.reply(501)
    project = Project(tmp_path).only("9500")
    with Origin(files) as origin, project.phones("9500") as phones:
        project.edit(
            model={"sources": [origin.url], "optional": ["*.md"]},
            profiles={"build": {"mirror": True, "origin_once": False}},
        )
        run = project.run("-k", f"every_asset or ({ONE_IMAGE})").expect(75)
        assert bool(commands(phones, "download ")) == leased
    assert [(cell["outcome"], cell["causes"]) for cell in run.cells] == [
        ("not-tested", ["mirror-failed"])
    ] * 2
    assert broken in run.output and "HTTP 501" in run.output
