"""Whole runs on phones that prompt, and on phones that are borrowed."""

import signal
import struct
import zipfile

from support.runs import ONE_IMAGE, commands, phone_of, wait_until
from support.stf import TOKEN, stf_over

from farm.android.screen import PNG_START
from farm.demo.builds import make_build
from farm.pool import consent

WAITS = """
import time

def test_waits(app):
    open(f"started-{app.chip.id}", "w").close()
    time.sleep(600)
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
    assert run.summary["virtual"] and len(run.summary["phones"]) == 2
    written = [running.log, *(path for path in run.results.rglob("*") if path.is_file())]
    assert not [path for path in written if TOKEN.encode() in path.read_bytes()]


def test_a_library_aligned_to_4_kb_fails_only_on_a_phone_with_16_kb_pages(project):
    apk = make_build(project.folder / "small-pages.apk", 105)
    header = struct.pack("<6s12xH12xQ14xHH6x", b"\x7fELF\x02\x01", 183, 64, 56, 1)
    with zipfile.ZipFile(apk, "a") as archive:
        archive.writestr("lib/arm64-v8a/libold.so", header + struct.pack("<I44xQ", 1, 4096))
    with project.only("9500", "8300").phones("9500", "8300") as farm:
        farm.inject(farm.serials[0], "page-size", size=16384)
        run = project.run("-k", ONE_IMAGE, f"--apk={apk}").expect(1)
    assert run.causes() == {"9500": {"library-not-loadable"}}
