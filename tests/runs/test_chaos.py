"""Seeded faults against whole runs, of a sound build and of a bad one.

FARM_CHAOS_ROUNDS sets the length (default 3). With `-s`, each round prints what struck.
"""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from support.runs import Project, commands, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

PHONES = ("9500", "9500", "8400")
# A tmpfs that only the run sees. Its files are copied out before it goes.
SMALL_DISK = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs -o size=6m none disk && "$@"; code=$?; cp -r disk/results kept; exit $code',
    "sh",
]
FAULTS = [
    *(("drop", {"on": moment}) for moment in ("install", "download", "pull", "^am instrument")),
    *(("away", {"on": moment, "seconds": 2}) for moment in ("install", "download", "pull")),
    *(("freeze", {"on": moment, "seconds": 7}) for moment in ("install", "download", "pull")),
    *(("kill-server", {"on": moment}) for moment in ("install", "download", "pull")),
    *(("storage", {"on": moment, "free": 0, "seconds": 4}) for moment in ("install", "download")),
]
SKIPS = {"install": 2, "download": 25, "pull": 4, "^am instrument": 1}


def can_mount():
    probe = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"]
    with suppress(OSError):
        return subprocess.run(probe, capture_output=True).returncode == 0
    return False


def kill_a_worker(running, chance):
    if workers := sorted(running.workers()):
        with suppress(ProcessLookupError):
            os.kill(chance.choice(workers), signal.SIGKILL)
            return ["worker killed"]
    return []


def fill_the_disk(running, project):
    path = f"/proc/{running.process.pid}/root{project.folder}/disk/filler"
    with suppress(OSError), open(path, "wb", buffering=0) as filler:  # noqa: PTH123
        while filler.write(bytes(1 << 16)):
            pass
    return ["results disk full"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FARM_CHAOS_ROUNDS", "3"))))
def test_faults_never_make_a_false_green_a_false_blame_or_a_lost_cell(tmp_path, seed):
    chance, bad, full_disk = random.Random(seed), seed % 2 == 1, seed % 5 == 2 and can_mount()
    project = Project(tmp_path, "int16-table" if bad else None).only("9500", "8400")
    project.edit(
        deadlines={"command": 5, "reconnect": 30, "health": 10, "lease": 120},
        health={"retries": 3, "quarantine_after": 50},
        profiles={"build": {"mirror": seed % 3 == 0}},
    )
    (project.folder / "disk").mkdir()
    with project.phones(*PHONES) as farm:
        for serial in farm.serials:
            for fault, args in chance.sample(FAULTS, 3):
                farm.inject(serial, fault, skip=chance.randrange(SKIPS[args["on"]]), **args)
        args = ("-k", "not preflight", "--results", "disk/results")
        running = project.start(*args, wrapper=SMALL_DISK if full_disk else ())
        running.wait_for(": download")
        time.sleep(chance.uniform(0, 3))
        struck = kill_a_worker(running, chance)
        if full_disk:
            struck += fill_the_disk(running, project)
            running.results = project.folder / "kept"
        run = running.finish()
        struck += [entry.text for i in range(len(PHONES)) for entry in commands(farm, "fault", i)]
    outcomes = Counter(cell["outcome"] for cell in run.cells)
    print(f"\nchaos {seed}: {len(struck)} faults {dict(Counter(struck))} -> {dict(outcomes)}")
    assert len(struck) >= 3

    tests = [cell["test"] for cell in run.cells]
    assert len(tests) == len(set(tests)) == 24
    assert len(list(ElementTree.parse(run.results / "junit.xml").iter("testcase"))) == 24
    for cell in run.cells:
        flat = bad and "golden" in cell["test"] and "square-fp16" in cell["test"]
        if cell["outcome"] != "not-tested":
            assert cell["causes"] == (["flat-image"] if flat else []), cell
            assert cell["outcome"] == ("failed" if flat else "passed"), cell
            assert cell["images"] or "golden" not in cell["test"]
    codes = (
        [1] if outcomes["failed"] else [75] if outcomes["not-tested"] else [0] + [75] * full_disk
    )
    assert run.code in codes and "INTERNALERROR" not in run.output, run.output
    assert not (bad and run.code == 0)
    wait_until(lambda: not running.processes(), 15)
