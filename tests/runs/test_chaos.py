"""Seeded faults against whole runs. Every other round tests a broken build.

FARM_CHAOS_ROUNDS sets the length (default 2). With `-rP`, each round prints what struck.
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

from farm.causes import CAUSES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

ROUNDS = int(os.environ.get("FARM_CHAOS_ROUNDS", "2"))
PHONES = ("9500", "9500", "8400")
CHECKS = ["fresh", "assets", "steps", "images", "npu", "cache"]
CELLS = 2 * 7 + 1
# The incident, its cause, and words of the ids of the cells that it fails.
BROKEN = [
    ("cache-miss", "cache-miss", [["published_graphs"]]),
    ("native-crash", "native-crash", [["8400", w] for w in ("golden", "npu_ran", "published")]),
    ("int16-table", "flat-image", [["golden"]]),
    ("wrong-adapter", "wrong-adapter", [["9500", w] for w in ("golden", "npu_ran", "published")]),
]
# A tmpfs that only the run sees. Its files are copied out before it goes.
SMALL_DISK = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs -o size=6m none disk && "$@"; code=$?; cp -r disk/results kept; exit $code',
    "sh",
]
SKIPS = {"install": 6, "download": 120, "pull": 4, "^am instrument": 4, "meminfo": 60}
FAULTS = [
    *(("drop", {"on": moment}) for moment in [*SKIPS, *SKIPS]),
    *(("away", {"on": moment, "seconds": 1}) for moment in SKIPS),
    *(("freeze", {"on": moment, "seconds": 7}) for moment in ("install", "pull", "meminfo")),
    *(("kill-server", {"on": moment}) for moment in ("install", "download", "pull")),
    *(("storage", {"on": moment, "free": 0, "seconds": 4}) for moment in ("install", "download")),
]
KILL_IN_TEARDOWN = """
import os, pathlib, random, pytest

@pytest.fixture(autouse=True)
def killed_in_teardown(request):
    yield
    mark = pathlib.Path("killed", request.node.name)
    if random.Random(f"{seed}{{mark}}").random() < 0.12 and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), 9)
"""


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


def pause(running, chance):
    """One worker, as swapping would, or the whole run, as Ctrl-Z does."""
    workers = sorted(running.workers())
    if not workers:
        return []
    stopped = [chance.choice(workers)] if chance.random() < 0.5 else list(running.processes())
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in stopped:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        # The long pause is longer than the deadlines for an image and for a stall.
        time.sleep(chance.choice([3, 3, 27] if ROUNDS > 2 else [3]) * (number == signal.SIGSTOP))
    return ["host paused"]


def fill_the_disk(running, project):
    path = f"/proc/{running.process.pid}/root{project.folder}/disk/filler"
    with suppress(OSError), open(path, "wb", buffering=0) as filler:  # noqa: PTH123
        while filler.write(bytes(1 << 16)):
            pass
    return ["results disk full"]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_faults_never_make_a_false_green_a_false_blame_or_a_lost_cell(tmp_path, seed):
    chance, full_disk = random.Random(seed), seed % 9 == 4 and can_mount()
    incident, cause, where = BROKEN[seed // 2 % len(BROKEN)] if seed % 2 else (None, "", [])
    project = Project(tmp_path, incident).only("9500", "8400")
    project.edit(
        deadlines={"command": 5, "reconnect": 30, "health": 10, "stall": 25, "generate": 25},
        health={"retries": 30, "quarantine_after": 100},
        budgets={"first_image": None},
        profiles={"build": {"mirror": seed % 3 == 0, "checks": CHECKS}},
    )
    project.write("suites/conftest.py", KILL_IN_TEARDOWN.format(seed=seed))
    for folder in ("disk", "killed"):
        (project.folder / folder).mkdir()
    with project.phones(*PHONES) as farm:
        for serial in farm.serials:
            # A full phone is given up, so only one that has a twin fills.
            faults = [each for each in FAULTS if each[0] != "storage" or serial == farm.serials[0]]
            for fault, args in chance.choices(faults, k=12 if ROUNDS > 2 else 3):
                farm.inject(serial, fault, skip=chance.randrange(SKIPS[args["on"]]), **args)
        args = ("--tier=square-fp16", "--results", "disk/results")
        running = project.start(*args, wrapper=SMALL_DISK if full_disk else ())
        running.wait_for(": download")
        struck = []
        for strike in chance.sample([kill_a_worker, pause, pause], 3 if ROUNDS > 2 else 2):
            time.sleep(chance.uniform(0, 3))
            struck += strike(running, chance)
        if full_disk:
            struck += fill_the_disk(running, project)
            running.results = project.folder / "kept"
        run = running.finish()
        struck += [entry.text for i in range(len(PHONES)) for entry in commands(farm, "fault", i)]
    struck += ["killed in teardown" for _ in (project.folder / "killed").iterdir()]
    outcomes = Counter(cell["outcome"] for cell in run.cells)
    print(f"chaos {seed} {incident}: {len(struck)} faults {dict(Counter(struck))} {dict(outcomes)}")
    print(*{cell["message"] for cell in run.cells if cell["outcome"] == "not-tested"}, sep="\n")
    assert len(struck) >= 3

    cells = [cell for cell in run.cells if cell["row"] != "(session teardown)"]
    assert len(cells) == len({cell["test"] for cell in cells}) == CELLS
    junit = ElementTree.parse(run.results / "junit.xml")
    assert len(list(junit.iter("testcase"))) == len(run.cells)
    for cell in run.cells:
        if cell["outcome"] == "not-tested":
            continue
        broken = any(all(word in cell["test"] for word in words) for words in where)
        assert cell["outcome"] == ("failed" if broken else "passed"), cell
        # A worker that dies as it examines the phone leaves the symptom, and says so.
        vague = any("the farm failed too" in note for note in cell["notes"])
        causes = [each for each in cell["causes"] if not (vague and CAUSES[each].symptom)]
        assert causes == [cause] * broken or (vague and not causes), cell
        assert broken or cell["images"] or "golden" not in cell["test"]
    codes = (
        [1] if outcomes["failed"] else [75] if outcomes["not-tested"] else [0] + [75] * full_disk
    )
    assert run.code in codes and "INTERNALERROR" not in run.output, run.output
    assert not (incident and run.code == 0)
    wait_until(lambda: not running.processes(), 15)
