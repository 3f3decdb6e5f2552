import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.origins import write_files
from support.runs import Project

from farm.goldens.golden import Provenance
from farm.goldens.store import GoldenStore
from farm.model.sources import hubs, web

MATRIX = """\
virtual: true
app: {apk: demo/app-104.apk, driver: "mine:Driver", assets_dir: /sdcard/P, leftovers: [/sdcard/P]}
model:
  sources: [../model]
  tiers: {half: 128x128 fp16}
  steps: 12
  graphs: [dit, vae]
  compiled: aot/{platform}/{graph}.bin
  prompts: [{text: a red house by day, seed: 7}]
chips: [9400]
"""


@pytest.fixture
def folder_app(tmp_path):
    project = Project(tmp_path)
    write_files(tmp_path / "model", {"weights.bin": b"weights"})
    shutil.copy(Path(__file__).with_name("folder_driver.py"), project.folder / "mine.py")
    project.matrix.write_text(MATRIX)
    # The demo's golden of that request becomes this tier's.
    for made in project.folder.glob("golden/square-fp16/a-red*-12steps-*/shared*.png.json"):
        image = made.with_suffix("").read_bytes()
        record = Provenance.model_validate_json(made.read_bytes())
        GoldenStore(project.folder / "golden").add(
            image, record.model_copy(update={"tier": "half", "trace": ""})
        )
    return project


@pytest.fixture(autouse=True)
def pauses(monkeypatch, tmp_path):
    """The waits between retries, which take no time here. No test sees the user's own tokens."""
    for name in (*hubs.TOKEN_VARIABLES.values(), "HUGGING_FACE_HUB_TOKEN", "HF_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "token"))
    waited = []
    monkeypatch.setattr(web, "clock", SimpleNamespace(sleep=waited.append))
    return waited
