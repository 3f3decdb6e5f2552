"""Lost phones and workers, cancelled jobs, and phones that are shared."""

import os
import re
import signal
import subprocess
import sys

import pytest
from support.runs import ONE_IMAGE, commands, phone_of, wait_until

from farm.android import settings
from farm.clock import Deadline
from farm.pool import leases

IMAGE = ("-k", f"9500 and {ONE_IMAGE}")
QUICK = {"command": 4, "reconnect": 6}
linux = pytest.mark.skipif(sys.platform != "linux", reason="finds the run's processes in /proc")


def retried(cell):
    return [attempt["cause"] for attempt in cell["attempts"]]


@pytest.mark.parametrize("moment", ["install", "download", "^pull .*png"])
def test_a_dropped_cable_is_retried_and_shown(project, moment):
    with project.phones("9500") as farm:
        farm.inject(farm.serials[0], "away", seconds=1, on=moment)
        run = project.run(*IMAGE).expect(0)
    assert retried(run.cells[0]) == ["phone-lost"] and "Retried" in run.output
    assert "1 passed" in run.output.splitlines()[-1]


def test_a_phone_that_stays_away_hands_over_to_its_twin(project):
    with project.edit(deadlines=QUICK).phones("9500", "9500") as farm:
        for serial in farm.serials:
            farm.inject(serial, "away", seconds=600, on="download")
        running = project.start(*IMAGE)
        wait_until(lambda: any(commands(farm, "fault away", index) for index in (0, 1)))
        for serial in farm.serials:
            farm.inject(serial, "disarm")
        (cell,) = running.finish().expect(0).cells
    assert retried(cell) == ["phone-lost"] and cell["attempts"][0]["phone"] != cell["phone"]


def test_a_frozen_phone_with_no_twin_is_not_tested(project):
    with project.edit(deadlines=QUICK).phones("9500") as farm:
        farm.inject(farm.serials[0], "freeze", seconds=600, on="download")
        run = project.run("-k", "9500 and agrees_with_golden").expect(75)
    assert [cell["causes"] for cell in run.cells] == [["phone-lost"]] * 4


def test_a_reboot_that_a_person_asked_for_is_not_the_apps_fault(project):
    with project.phones("9500") as farm:
        farm.inject(farm.serials[0], "reboot", on="^pull .*png")
        assert retried(project.run(*IMAGE).expect(0).cells[0]) == ["phone-lost"]


def test_a_phone_that_keeps_dropping_is_quarantined_for_the_next_run_too(project):
    with project.edit(health={"quarantine_after": 2}).phones("9500") as farm:
        for skip in range(2):
            farm.inject(farm.serials[0], "drop", on="^pm install-create", skip=skip)
        assert project.run(*IMAGE).expect(75).cells[0]["causes"] == ["quarantined"]
        assert "--release" in project.run(*IMAGE).expect(75).cells[0]["fix"]


def test_retries_of_a_test_that_kills_or_hangs_its_worker_are_bounded(project):
    test = "import os, time\ndef test_dies(chip): os._exit(3)\ndef test_lives(chip): pass\n"
    project.write("suites/test_mine.py", test)
    run = project.edit(health={"retries": 1}).run("suites/test_mine.py", "--chip=9500").expect(75)
    assert (run.cell("dies")["causes"], retried(run.cell("dies"))) == (["worker-lost"],) * 2
    assert run.cell("lives")["outcome"] == "passed"

    project.write("suites/test_mine.py", "import time\ndef test_hangs(chip): time.sleep(3600)\n")
    project.edit(health={"retries": 0}, deadlines={"test": 3})
    run = project.run("suites/test_mine.py", "--chip=9500").expect(75)
    assert "deadlines.test" in run.cell("hangs")["message"]


@linux
@pytest.mark.parametrize("how", ["ctrl-c", "sigterm", "ctrl-c without workers"])
def test_a_cancelled_run_releases_restores_and_reports(project, how):
    with project.phones("9500") as farm:
        phone = phone_of(farm)
        before = settings.get(phone, "global", "stay_on_while_plugged_in")
        running = project.start("-k", "chip_9500", *["-n0"] * ("without" in how))
        wait_until(lambda: commands(farm, "download "))
        assert leases.holder(phone)
        if how == "sigterm":
            running.process.terminate()
        else:
            os.killpg(running.process.pid, signal.SIGINT)
        run = running.finish().expect(2)
        assert leases.holder(phone) is None
        assert settings.get(phone, "global", "stay_on_while_plugged_in") == before
    assert run.summary["interrupted"] and len(run.cells) == 18
    assert run.causes("not-tested") == {"9500": {"interrupted"}}
    assert running.processes() == {}


@linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_running(project, number):
    running = project.start("-k", "chip_9500")
    running.wait_for(": download")
    assert running.workers() and len(running.processes()) >= 4
    running.process.send_signal(number)
    running.finish()
    wait_until(lambda: not running.processes(), 15)


def test_two_runs_at_once_never_overlap_on_a_phone_and_both_finish(project):
    with project.only("9500", "8400").phones("9500", "8400") as farm:
        selection = ("-k", f"fresh or {ONE_IMAGE}")
        both = [project.start(*selection) for _ in range(2)]
        runs = [running.finish().expect(0) for running in both]
        work = [commands(farm, ("pm install-commit", "pull /storage"), index) for index in (0, 1)]
    runs[1].results = project.folder / "farm-results-2"
    for chip, journal in zip(("9500", "8400"), work, strict=True):
        spans = sorted(
            (min(c["start"] for c in own), max(c["start"] + c["seconds"] for c in own))
            for own in ([cell for cell in run.cells if cell["chip"] == chip] for run in runs)
        )
        assert spans[0][1] <= spans[1][0]
        assert [entry.text.split()[0] for entry in journal] == ["pm", "pm", "pull"] * 2


def test_a_busy_phone_is_waited_for_up_to_a_limit_and_its_holder_is_named(project):
    with (
        project.edit(deadlines={"lease": 2}).phones("9500") as farm,
        leases.acquire(phone_of(farm), "the night shift", "person", Deadline(5)),
    ):
        run = project.run(*IMAGE).expect(75)
        assert not commands(farm, "pm install")
    assert run.cells[0]["causes"] == ["phone-busy"]
    assert run.output.count("the night shift") >= 2


def test_the_nightly_run_steps_aside_for_a_person(project):
    with project.phones("9500") as farm:
        args = ("--profile=nightly", "-k", "9500 and agrees_with_golden and tall-w8")
        running = project.start(*args, env={"CI": "true"})
        wait_until(lambda: commands(farm, "download "))
        with leases.acquire(phone_of(farm), "a person", "person", Deadline(120)):
            images = len(commands(farm, "pull /storage"))
        run = running.finish().expect(0)
    assert images < len(run.cells) == 8


def test_with_the_mirror_one_phone_and_the_mirror_fetch_each_file(project):
    project.only("9500", "9400", "8400").edit(profiles={"build": {"mirror": True}})
    with project.phones("9500", "9400", "8400"):
        run = project.run("-k", "every_asset").expect(0)
        fetched = {path: n for path, n in project.host.requests.items() if "files.json" not in path}
    assert len(run.cells) == 3 and len(fetched) > 20
    assert max(n for path, n in fetched.items() if path.startswith("/primary/")) == 2


def test_the_mirror_injects_faults_and_nightly_still_uses_the_origin_once(project):
    test = """
import pytest
@pytest.mark.farm(state="installed", spoils=True)
@pytest.mark.parametrize("fault", ["dead", "corrupt"])
def test_faults(app, expect, fault):
    app.download(fault=fault)
    expect.all_assets()
"""
    project.write("suites/test_mine.py", test)
    with project.edit(profiles={"nightly": {"mirror": True}}).phones("9400") as farm:
        project.run("--profile=nightly", "--chip=9400", "-k", "faults or asset_arrived").expect(0)
        urls = " ".join(entry.text for entry in commands(farm, "download "))
    assert all(f"/{source}/" in urls for source in ("primary", "dead", "corrupt", "model"))


def test_shards_on_two_adb_servers_merge_and_a_missing_one_is_not_tested(project):
    project.only("9500", "8400", "8300")
    with project.phones("9500") as one, project.phones("8400") as other:
        project.edit(adb_servers=[one.address, other.address])
        for chip in ("9500", "8400"):
            project.run("-k", "fresh", "--chip", chip, "--results", chip).expect(0)
    merge = [sys.executable, "-m", "farm", "report", "9500", "8400", "--output", "all"]
    merged = subprocess.run(merge, cwd=project.folder, capture_output=True, text=True)
    assert merged.returncode == 75 and re.search("missing-shard: .* on .*8300", merged.stdout)


def test_plan_counts_cells_and_downloads_without_starting_a_phone(project):
    def plan(*args):
        command = [sys.executable, "-m", "farm", "plan", *args]
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [line.split() for line in done.stdout.splitlines()]

    nightly = plan("--profile", "nightly", "--chip", "9500")
    assert nightly[1][:5] == ["9500", "1", "91", "fresh", "5"] and nightly[2][0] == "99"
    project.edit(profiles={"build": {"fresh": "rotate"}})
    assert sorted(row[3] for row in plan()[1:7]) == ["fresh", *["in"] * 5]
    assert not (project.folder / "farm-results").exists()
