"""Runs cases: `python -m support.hunt.runner RESULTS.jsonl CASES.pickle`.

Starting Python, the phones and adb costs more than a run, so they are started once. Each case is
then a fork of this process that runs the real `pytest -n0` and the real `farm golden approve`.
"""

import gc
import importlib
import json
import os
import pickle
import pkgutil
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

import pytest
from support.hunt import model
from support.hunt.cases import CHIPS, Case
from support.hunt.engine import Build
from support.hunt.fronts import PICTURES
from support.hunt.oracle import Seen
from support.hunt.project import matrix_of, write_build

import farm
from farm.android import files
from farm.android.server import AdbServer
from farm.cli import main as farm_main
from farm.demo.host import ModelHost
from farm.demo.phones.launch import VirtualFarm
from farm.results.pictures import pictures_of
from farm.results.summary import Summary

TIMEOUT = 900
PYTEST = ["-n0", "-q", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
_LEFT = ["/sdcard/Download/Painter", "/sdcard/painter", "/data/local/tmp/pushed", PICTURES]


def start(results, cases, folder):
    """A process that runs these cases, and appends a line to `results` for each."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".pickle", delete=False) as file:
        pickle.dump(cases, file)
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "CI"))}
    env |= {"HOME": str(folder), "OPENBLAS_NUM_THREADS": "1", "COLUMNS": "160", "LC_ALL": "C.UTF-8"}
    env |= {"ADB_USB": "0", "ADB_MDNS": "0", "ADB_EMU": "0"}
    env["PYTHONPATH"] = os.pathsep.join(map(str, Path(__file__).parents[2:4]))
    return subprocess.Popen([sys.executable, "-m", __spec__.name, results, file.name], env=env)


def read(results):
    """The latest result of each case, by its name."""
    lines = results.read_text().splitlines() if results.exists() else []
    return {each.pop("name"): Seen(**each) for each in map(json.loads, lines)}


def forked(work, log):
    """The exit code of `work`, run in a copy of this process."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    code = 70
    try:
        with log.open("a") as file:
            os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
        signal.alarm(TIMEOUT)
        code = int(work() or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush(), sys.stderr.flush()
        os._exit(code)


def command(*args):
    """`farm ARGS`, for a fork."""
    print("$ farm", *args)
    sys.argv = ["farm", *map(str, args)]
    try:
        farm_main()
    except SystemExit as end:
        return end.code
    return 0


class Bench:
    """Two phones that pass for real ones, a model host, and a project that each case rewrites."""

    def __init__(self, kept, stack):
        self._kept = kept
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hunt-")))
        self._project, self._published = self._folder / "project", self._folder / "published"
        self._published.mkdir()
        self._source = f"{self._start_host(stack)}/primary"
        self.farm = VirtualFarm(list(CHIPS.values()), apps="support.hunt.fronts:APPS")
        stack.enter_context(self.farm)
        os.environ["ANDROID_ADB_SERVER_PORT"] = self.farm.address.rpartition(":")[2]
        for serial in self.farm.serials:
            self.farm.inject(serial, "set_property", name="ro.farm.virtual", value="0")
        self._starters, self._runs = {}, 0

    def _start_host(self, stack):
        """In a process of its own, as one with threads cannot safely fork."""
        ours, theirs = os.pipe()
        if not (pid := os.fork()):
            parent = os.getppid()
            with ModelHost(self._published) as host:
                os.write(theirs, host.url.encode())
                while os.getppid() == parent:
                    time.sleep(1)
            os._exit(0)
        stack.callback(os.kill, pid, signal.SIGKILL)
        return os.read(ours, 100).decode()

    def run(self, case):
        log, self._runs = self._kept / f"{case.name}.log", self._runs + 1
        record, began = self._folder / f"record-{self._runs}", self._cpu_seconds()
        log.write_text(f"{case}\n"), record.touch()
        self._write_project(case, record, log)
        self._prepare_phones(case)
        before = self._goldens()
        code = forked(lambda: self._test_and_approve(case), log)
        approved = sorted({made for name, made in self._goldens().items() if name not in before})
        if case.name.endswith(".first"):
            self._copy_past(self._project, self._past(case), ["golden", ".farm"])
        lines = list(map(json.loads, record.read_text().splitlines()))
        spent = self._cpu_seconds() - began
        return Seen(code, **self._verdict(), approved=approved, record=lines, cpu_seconds=spent)

    def _write_project(self, case, record, log):
        built = write_build(self._folder, Build(case, self._source, str(record)))
        key = case.setup.driver, case.setup.debuggable
        if key not in self._starters:
            os.chdir(self._folder)
            shutil.rmtree(self._project, ignore_errors=True)
            init = "init", self._project, "--apk", built, "--driver", case.setup.driver
            assert forked(lambda: command(*init), log) == 0, log.read_text()
            self._starters[key] = (self._project / "device_matrix.yaml").read_text()
        os.chdir(self._project)
        for name in ("golden", ".farm", "farm-results"):
            shutil.rmtree(name, ignore_errors=True)
        Path("assets.lock.json").unlink(missing_ok=True)
        names = {"none": [], "goldens": ["golden"], "state": ["golden", ".farm"]}[case.past]
        self._copy_past(self._past(case), self._project, names)
        Path("device_matrix.yaml").write_text(matrix_of(case, self._starters[key], self._source))
        stale = case.fault and case.fault.way == "unlocked"
        self._publish(Case("", case.setup) if stale else case)
        if case.setup.level != "init":
            assert forked(lambda: command("assets", "lock", self._published), log) == 0
        if stale:
            self._publish(case)

    def _past(self, case):
        return self._kept / f"past-{case.name.partition('.')[0]}"

    def _copy_past(self, source, target, names):
        for name in names:
            shutil.rmtree(target / name, ignore_errors=True)
            with suppress(FileNotFoundError):
                shutil.copytree(
                    source / name, target / name, ignore=shutil.ignore_patterns("mirror")
                )

    def _publish(self, case):
        for old in self._published.iterdir():
            shutil.rmtree(old)
        for path, data in model.published(case).items():
            (self._published / path).parent.mkdir(parents=True, exist_ok=True)
            (self._published / path).write_bytes(data)

    def _prepare_phones(self, case):
        lacks = ["storage-stats"] if "no-storage-stats" in case.habits else []
        for serial in self.farm.serials:
            self.farm.inject(serial, "lack", commands=lacks)
            phone = AdbServer.parse(self.farm.address).phone(serial)
            for folder in (*_LEFT, "/data/local/tmp/painter"):
                files.remove(phone, folder)
            if (fault := case.fault) and fault.way == "archive":
                phone.push(model.archive(case.setup), f"{fault.what}/model.zip")
            elif fault and fault.kind == "left":
                left = model.files(case.setup)
                tables = [model.step_table(*place) for place in fault.places]
                for path in left if fault.way == "model" else tables:
                    phone.push(left[path], f"{fault.what}/{path}")

    def _test_and_approve(self, case):
        """A person then accepts all that they can: by default, and picture by picture."""
        code = pytest.main(PYTEST)
        summary = Summary.model_validate_json(Path("farm-results/summary.json").read_text())
        if case.fault is None:
            return code if case.past != "none" else command("golden", "approve") or code
        if ids := {each.id for each in pictures_of(summary) if each.in_question}:
            command("golden", "approve", "--new-look")
            command("golden", "approve", *(f"--image={each}" for each in ids))
        return code

    def _goldens(self):
        found = {}
        for path in (self._project / "golden").glob("*/*/*.json"):
            made = json.loads(path.read_text())
            found[path] = made["chip"], made["tier"]
        return found

    def _verdict(self):
        try:
            summary = json.loads(Path("farm-results/summary.json").read_text())
            support = json.loads(Path("farm-results/support.json").read_text())
        except FileNotFoundError:
            return {"causes": [], "farm_faults": ["no results"], "unproved": [], "verified": []}

        def causes(outcome):
            cells = [cell for cell in summary["cells"] if cell["outcome"] == outcome]
            return sorted({cause for cell in cells for cause in cell["causes"]})

        return {
            "causes": causes("failed"),
            "farm_faults": causes("not-tested"),
            "unproved": sorted({r["claim"] for r in summary["ledger"] if r["state"] == "unproved"}),
            "failing": [chip for chip, it in support["chips"].items() if it["status"] == "failing"],
            "verified": [
                (chip, tier)
                for chip, entry in support["chips"].items()
                for tier, each in entry["tiers"].items()
                if each["status"] == "verified"
            ],
        }

    def _cpu_seconds(self):
        """Of this process, its forks, the phones and the adb server (Linux)."""
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        seconds = sum(use.ru_utime + use.ru_stime for use in uses)
        for pid in self.farm.pids:
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return seconds


def import_everything():
    for module in pkgutil.walk_packages(farm.__path__, "farm."):
        if not module.name.startswith(("farm.demo", "farm.__main__")):
            importlib.import_module(module.name)
    for name in ("skimage.metrics", "pyaxmlparser.axmlprinter", "xdist.plugin", "jinja2"):
        importlib.import_module(name)
    gc.freeze()


def main(results, cases):
    import_everything()
    with ExitStack() as stack:
        bench = Bench(results.parent, stack)
        for case in cases:
            line = json.dumps({"name": case.name, **asdict(bench.run(case))})
            with results.open("a") as file:
                file.write(f"{line}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), pickle.loads(Path(sys.argv[2]).read_bytes()))
