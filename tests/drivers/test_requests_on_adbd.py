"""The three tests of docs/requests.md, against a stand-in app behind AOSP's adbd."""

import shutil
import subprocess
import sys

import pytest
from support.driving import MODEL, ROOT, example, project, suites
from support.real_adbd import RealAdbd

TESTS = (
    "inpainting_keeps_what_is_not_masked",
    "a_lora_changes_one_image_only",
    "the_image_after_a_cancel_is_right",
)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with RealAdbd(tmp_path_factory.mktemp("adbd")) as rig:
        rig.run_an_app()
        yield rig


@pytest.mark.parametrize(
    ("manner", "outcomes"),
    [("healthy", ["passed"] * 3), ("deaf", ["option-ignored", "option-ignored", "cancel-ignored"])],
)
def test_each_passes_and_fails_when_the_app_ignores_its_input(rig, tmp_path, manner, outcomes):
    shutil.copy(ROOT / "demo/app-104.apk", tmp_path / "app.apk")
    model = MODEL.replace("[6, 8]", "[8, 12]").replace("128x128", "{size: 128, default_steps: 8}")
    project(tmp_path, example("drivers.md", "path: /interrupt"), rig.address, model)
    (tmp_path / "suites/test_mine.py").write_text(example("requests.md", "def test_inpainting"))
    argv = rig.in_namespace([sys.executable, ROOT / "tests/support/http_stand_in.py", manner])
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            assert suites(tmp_path, "suites/test_mine.py") == dict(
                zip(TESTS, outcomes, strict=True)
            )
        finally:
            server.kill()
