"""Whole runs on phones that prompt, and on phones that are borrowed."""

import signal
import struct
import zipfile

import yaml
from support.pool_matrix import DEMO
from support.runs import ONE_IMAGE, commands, phone_of, wait_until
from support.stf import TOKEN, stf_over

from farm.android.screen import PNG_START
from farm.android.video import is_whole
from farm.demo.builds import make_build
from farm.pool import consent

WAITS = """
import os, time

def test_waits(phone):
    open(f"started-{os.getpid()}", "w").close()
    time.sleep(600)
"""
WITH_NO_LOG = """
def test_image(app, expect):
    expect.golden(app.generate_in_background(app.request()))

def test_crash(app, phone):
    app.notice()
    phone.run(["am", "crash", app.package])
"""


def test_prompts_are_confirmed_with_the_opt_in(project):
    project.only("9500", "8300").edit(virtual={"prompts": True}, installs={"confirm": True})
    run = project.run("-k", ONE_IMAGE).expect(0)
    assert [cell["outcome"] for cell in run.cells] == ["passed"] * 2


def test_without_the_opt_in_the_install_is_refused_with_a_screenshot(project):
    with project.only("9500", "8300").phones("9500", "8300") as farm:
        for index, serial in enumerate(farm.serials):
            consent.enrol(phone_of(farm, index))
            farm.inject(serial, "prompt-installs", how={"seconds": 3})
        run = project.run("-k", ONE_IMAGE).expect(75)
        assert not commands(farm, "installer ", 0) + commands(farm, "installer ", 1)
    assert run.causes("not-tested") == {"9500": {"install-refused"}, "8300": {"install-refused"}}
    for cell, setting in zip(run.cells, ("system optimization", "Install via USB"), strict=True):
        assert setting in cell["fix"] and "installs.confirm" in cell["fix"]
        assert (run.results / cell["files"]["screenshot"]).read_bytes().startswith(PNG_START)


def test_two_phones_are_booked_through_the_bridge_and_released_after_sigterm(project, tmp_path):
    project.only("9500", "8300").edit(profiles={"build": {"mirror": True}})
    project.write("suites/test_waits.py", WAITS)
    with project.phones("9500", "8300", "8400") as farm, stf_over(farm, tmp_path) as stf:
        project.edit(adb_servers=[stf.server.address], stf={"url": stf.url})
        running = project.start("suites/test_waits.py", env=stf.env)
        wait_until(
            lambda: (
                len(list(project.folder.glob("started-*"))) == 2
                or running.process.poll() is not None
            ),
            300,
        )
        serials = ["VIRTUAL8300N01", "VIRTUAL9500N01"]
        assert sorted(stf.events(clear=True)) == [f"book {serial}" for serial in serials]
        running.process.send_signal(signal.SIGTERM)
        run = running.finish()
        assert sorted(stf.events()) == [f"release {serial}" for serial in serials]
        assert not stf.server.attached()
    assert run.code and "The mirror cannot work through STF" in run.output
    assert run.summary["virtual"]
    written = [running.log, *(path for path in run.results.rglob("*") if path.is_file())]
    assert not [path for path in written if TOKEN.encode() in path.read_bytes()]


def test_an_unfit_borrowed_phone_is_swapped_for_another(project, tmp_path):
    with project.only("9500").phones("9500", "9500") as farm, stf_over(farm, tmp_path) as stf:
        farm.inject(farm.serials[0], "refuse-install", text="coloros")
        project.edit(adb_servers=[stf.server.address], stf={"url": stf.url})
        run = project.run("-k", ONE_IMAGE, env=stf.env).expect(0)
        assert stf.events()[-2:] == ["book VIRTUAL9500N02", "release VIRTUAL9500N02"]
    (cell,) = run.cells
    (refused,) = cell["attempts"]
    assert {phone["id"] for phone in run.summary["phones"]} == {cell["phone"], refused["phone"]}
    assert refused["cause"] == "install-refused" and "127.0.0.1" not in refused["message"]


def test_a_library_aligned_to_4_kb_fails_only_with_16_kb_pages_before_android_16(project):
    apk = make_build(project.folder / "small-pages.apk", 105)
    header = struct.pack("<6s12xH12xQ14xHH6x", b"\x7fELF\x02\x01", 183, 64, 56, 1)
    with zipfile.ZipFile(apk, "a") as archive:
        archive.writestr("lib/arm64-v8a/libold.so", header + struct.pack("<I44xQ", 1, 4096))
    with project.only("9500", "9400", "8300").phones("9500", "9400", "8300") as farm:
        for serial in farm.serials[:2]:
            farm.inject(serial, "page-size", size=16384)
        run = project.run("-k", ONE_IMAGE, f"--apk={apk}").expect(1)
    assert run.causes() == {"9400": {"library-not-loadable"}}
    noted = ["compatibility mode" in " ".join(run.cell(f"chip_{n}")["notes"]) for n in (9500, 8300)]
    assert noted == [True, False]


def test_a_phone_with_no_log_still_tests_and_still_finds_a_crash(project):
    project.write("suites/test_mine.py", WITH_NO_LOG)
    with project.only("9500", "8300").phones("9500", "8300") as farm:
        for serial, how in zip(farm.serials, ("off", "empty"), strict=True):
            farm.inject(serial, "spoil-log", how=how)
        run = project.run("suites/test_mine.py").expect(1)
    for chip, words in (("9500", "log is switched off"), ("8300", "log is empty")):
        image, crash = (run.cell(f"test_{name}[chip_{chip}") for name in ("image", "crash"))
        assert (image["outcome"], image["attempts"], crash["causes"]) == (
            "passed",
            [],
            ["java-crash"],
        )
        for cell in (image, crash):
            assert any(words in note and "Logger buffer sizes" in note for note in cell["notes"])
        assert any("never freezes or kills an instrumented app" in note for note in image["notes"])


def test_the_apps_peak_is_held_to_its_budget_and_a_failed_cell_has_a_video(project):
    ui = yaml.safe_load((DEMO / "ui_matrix.yaml").read_text())["app"]["ui"]
    chips = {"8300": {"budgets": {"app_memory": "200MB"}}}
    project.only("9400", "8300").edit(app={"driver": "ui", "ui": ui}, chips=chips)
    with project.phones("9400", "8300") as farm:
        farm.inject(farm.serials[0], "refuse-grants")  # so the log's level stays at INFO
        run = project.run("-k", ONE_IMAGE).expect(1)
        assert all(commands(farm, "screenrecord", index) for index in (0, 1))
    passed, failed = run.cell("chip_9400"), run.cell("chip_8300")
    assert passed["outcome"] == "passed" and passed["peak_pss_mb"] > 200
    assert "video" not in passed["files"] and "log.tag=I drops" in " ".join(passed["notes"])
    assert (
        failed["causes"] == ["over-budget"] and f"{failed['peak_pss_mb']} MB" in failed["message"]
    )
    assert is_whole((run.results / failed["files"]["video"]).read_bytes())


def test_a_peak_near_the_vendors_ceiling_is_noted(project):
    with project.only("8300").phones("8300") as farm:
        line = {"name": "persist.sys.stability.pss_highest_line", "value": str(2200 << 10)}
        farm.inject(farm.serials[0], "set-property", **line)
        (cell,) = project.run("-k", ONE_IMAGE).expect(0).cells
        assert not commands(farm, "screenrecord")
    assert "stops an app that holds more than 2.1 GB" in " ".join(cell["notes"])
