"""A command that is told to write where it cannot says so, before it takes a phone."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.origins import write_files, write_matrix
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.errors import InputError
from farm.history.database import transaction

ROOT = Path(__file__).parents[2]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix = write_matrix(tmp_path, write_files(tmp_path / "model", {"w.bin": b"w"}))
    text = matrix.read_text().replace("  lock: assets.lock.json\n", "")
    shutil.copy(ROOT / "tests/assets/folder_driver.py", "mine.py")
    matrix.write_text(text.replace("app.apk", str(ROOT / "demo/app-104.apk")) + "state: file\n")
    Path("file").touch()
    np.save("trace.npy", np.ones(4))
    with transaction(Path("history/history.sqlite")) as db:
        db.commit()


@pytest.mark.parametrize("place", ["file/out.npz", "x" * 300 + ".npz"], ids=["in-a-file", "long"])
@pytest.mark.parametrize(
    "command",
    [
        "trace shrink trace.npy {}",
        "trace record {} --matrix device_matrix.yaml",
        "assets lock model --output {}",
        "support history --matrix device_matrix.yaml --output {}",
        "cache collect --chip 9500 --matrix device_matrix.yaml --output {}",
        "probe --chip 9500 --matrix device_matrix.yaml",
    ],
)
def test_the_error_names_the_place(project, command, place):
    error = CliRunner().invoke(app, command.format(place).split()).exception
    assert isinstance(error, InputError) and error.message.startswith("Cannot write"), error
