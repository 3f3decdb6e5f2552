"""The command driver with a compiled program, on AOSP's adbd with mksh and toybox."""

import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from support.driving import AWKWARD, approve, asking, context, example, project, suites
from support.real_adbd import RealAdbd

from farm.android import activity, files
from farm.android.apk import program_build
from farm.clock import Deadline
from farm.drivers.base import Cancelled
from farm.drivers.command import FOLDER, CommandDriver
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.facts import Library, Progress
from farm.matrix.inputs import read_inputs

SD, MNN = example("drivers.md", "build/sd-cli"), example("drivers.md", "build/diffusion_demo")
SD_WITHOUT_ENV = SD.replace("env: {LD_LIBRARY_PATH: /vendor/lib64}", "")
WAIVE = "waive: {fresh: the example downloads nothing}\n"
ADAPTER = "libneuronusdk_adapter.9.mtk.so"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with RealAdbd(tmp_path_factory.mktemp("adbd")) as rig:
        yield rig


@pytest.fixture(scope="module")
def build(rig, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("build"), Path(__file__).with_name("painter.c")
    (folder / "mnn.c").write_text(f'const char *adapter(void) {{ return "{ADAPTER}"; }}')
    for arguments in (
        ["libMNN.so", "-shared", "-fPIC", "mnn.c"],
        ["diffusion_demo", "-DLINKED", source, "-L.", "-lMNN"],
        ["sd-cli", source],
        ["flat", "-DFLAT", source],
    ):
        subprocess.run(["gcc", "-o", *arguments], cwd=folder, check=True, timeout=60)
    return folder


@pytest.fixture
def folder(tmp_path, build):
    (tmp_path / "build").symlink_to(build)
    return tmp_path


@pytest.fixture
def drive(rig, folder):
    def drive(app=MNN, told=""):
        made, events = context(
            project(folder, app + f"    env: {{PAINTER: '{told}'}}\n"), rig.phone()
        )
        return CommandDriver(made), made, events

    return drive


def test_the_standard_suites_judge_a_compiled_program(rig, folder):
    project(
        folder, f"{SD}  abi: {program_build(folder / 'build/sd-cli').abis[0]}\n{WAIVE}", rig.address
    )
    images = ("-k", "agrees_with_golden")
    assert suites(folder, *images) == {"image_agrees_with_golden": "no-golden"}
    approve(folder)
    found = suites(folder, "--profile", "nightly")
    assert set(found.values()) == {"passed", "skipped"}
    assert {name for name, outcome in found.items() if outcome == "passed"} >= {
        "image_agrees_with_golden", "steps_change_the_image", "seed_changes_the_image",
        "prompt_changes_the_image", "same_request_repeats", "npu_ran",
    }  # fmt: skip
    flat = suites(folder, *images, "--apk", "build/flat")
    assert flat == {"image_agrees_with_golden": "flat-image"}


def test_a_prompt_arrives_as_typed_and_the_output_is_evidence(rig, drive):
    driver, made, events = drive(told="echo")
    assert driver.generate(asking(made, AWKWARD, steps=2)).decode() == AWKWARD
    assert events == [Progress(50, 100), Progress(100, 100), Library(ADAPTER, "9.2.0")]
    assert "farm-command: INFO: Loading MediaTek" in (rig.root / "data/system/log").read_text()
    assert files.listdir(made.phone, FOLDER) == ["diffusion_demo", "libMNN.so"]


def test_a_flood_of_output_keeps_its_start_its_end_and_its_warnings(rig, drive):
    driver, made, _ = drive(told="verbose")
    driver.generate(asking(made, "a cat"))
    log = (rig.root / "data/system/log").read_text()
    for kept in ("tensor 1 read", "falling back to the CPU at 1500", "tensor 3000 read"):
        assert kept in log
    assert "earlier lines were not copied" in log and log.count(" read\n") < 2000


@pytest.mark.parametrize(
    ("app", "told", "cause", "said"),
    [
        (MNN, "crash", "native-crash", "died by SIGSEGV.*decoding"),
        (MNN, "fail", "unknown", "exited 3.*cannot read the tokenizer"),
        (MNN.replace(" 0, 1, 3,", ""), "", "generate-failed", "exited 0 and wrote no image.*usage"),
        (MNN.replace("build/libMNN.so", ""), "", "launch-failed", "libMNN.so"),
    ],
    ids=["crash", "exit 3", "no image", "no library"],
)
def test_failures_are_named(drive, app, told, cause, said):
    driver, made, _ = drive(app, told)
    with pytest.raises(AppFailure, match=said) as caught:
        driver.generate(asking(made, "a cat"))
    assert caught.value.cause == cause


def test_closing_kills_a_program_that_ignores_a_hangup_and_its_child(drive):
    driver, made, _ = drive(told="hang")

    def running(count):
        polls = Deadline(10).polls(0.05)
        return any(len(activity.pids(made.phone, "diffusion_demo")) == count for _ in polls)

    arguments = (FarmFault, driver.generate, asking(made, "a cat"))
    waiting = threading.Thread(target=pytest.raises, args=arguments)
    waiting.start()
    assert running(2)
    driver.close()
    waiting.join(10)
    assert running(0)
    assert not waiting.is_alive()


def test_the_download_is_a_whole_command(drive):
    download = "    download: [cp, '{dir}/libMNN.so', /sdcard/Download/got]\n"
    driver, made, _ = drive(
        (MNN + download).replace("app:", "app:\n  leftovers: [/sdcard/Download/got]")
    )
    driver.download()
    assert made.phone.read("/sdcard/Download/got").startswith(b"\x7fELF")


def test_options_and_inputs_are_arguments_and_the_inputs_are_removed(drive):
    driver, made, _ = drive(SD_WITHOUT_ENV, "echo")
    plain = asking(made, "a cat")
    full = replace(plain, options={"negative": AWKWARD}, inputs=read_inputs({"image": b"pixels"}))
    assert driver.generate(full).decode() == f"a cat|--negative-prompt|{AWKWARD}|--init-img|pixels"
    assert files.listdir(made.phone, FOLDER) == ["sd-cli"]
    assert driver.generate(plain) == b"a cat"
    with pytest.raises(Unsupported, match=r"options\.lora"):
        driver.generate(replace(plain, options={"lora": "x"}))


@pytest.mark.parametrize("told", ["slow", "deaf"])
def test_a_cancel_is_a_signal_that_a_program_may_ignore(drive, told):
    _, made, _ = drive(SD_WITHOUT_ENV, told)
    driver = CommandDriver(replace(made, emit=lambda e: type(e) is Progress and driver.cancel()))
    if told == "deaf":
        assert driver.generate(asking(made, "a cat")).startswith(b"\x89PNG")
    else:
        with pytest.raises(Cancelled):
            driver.generate(asking(made, "a cat"))


def test_the_compiled_graphs_are_cleared_by_their_folder(drive):
    driver, made, _ = drive(MNN.replace("app:\n", "app:\n  compiled_dir: /sdcard/Paint/cache\n"))
    for name in ("cache/unet.dla", "unet.mnn"):
        made.phone.push(b"x", f"/sdcard/Paint/{name}")
    driver.clear_cache()
    assert files.listdir(made.phone, "/sdcard/Paint") == ["unet.mnn"]
