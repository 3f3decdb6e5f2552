"""A demo project in a temporary folder, and real pytest runs in it."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml

from farm.cli.template import demo_project
from farm.demo.host import ModelHost
from farm.demo.incidents import prepare
from farm.demo.phones.launch import VirtualFarm

PACKAGE = "dev.dimensityfarm.demo"
TIMEOUT = 600
ONE_IMAGE = "agrees_with_golden and square-fp16-12steps and not prompt2"


@dataclass
class Outcome:
    code: int
    output: str
    results: Path

    @property
    def summary(self):
        return json.loads((self.results / "summary.json").read_text())

    @property
    def cells(self):
        """Those on phones."""
        return [cell for cell in self.summary["cells"] if cell["chip"]]

    def cell(self, words):
        (found,) = [cell for cell in self.summary["cells"] if words in cell["test"]]
        return found

    def causes(self, outcome="failed"):
        found = {}
        for cell in self.summary["cells"]:
            if cell["outcome"] == outcome:
                found.setdefault(cell["chip"], set()).update(cell["causes"])
        return found

    def expect(self, code):
        assert self.code == code, self.output
        assert "Traceback" not in self.output and "INTERNALERROR" not in self.output, self.output
        return self


class Running:
    """A run in a process group of its own, as a terminal would start it."""

    def __init__(self, project, args, env, wrapper):
        self.tag = uuid.uuid4().hex
        self.results = project.folder / "farm-results"
        for option, value in pairwise(args):
            if option == "--results":
                self.results = project.folder / value
        self.log = project.folder / f"{self.tag}.log"
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "CI"))}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *args],
                cwd=project.folder,
                env=clean | {"COLUMNS": "200", "FARM_TEST_TAG": self.tag} | env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def wait_for(self, words):
        wait_until(lambda: words in self.log.read_text() or self.process.poll() is not None)
        assert words in self.log.read_text(), self.log.read_text()

    def finish(self, typed=""):
        try:
            self.process.communicate(typed.encode(), TIMEOUT)
        finally:
            self.process.kill()
        return Outcome(self.process.returncode, self.log.read_text(), self.results)

    def processes(self):
        """Every live process that descends from the run, by id, with its command line (Linux)."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if self.tag.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
            except OSError:
                continue
        return found

    def workers(self):
        return [pid for pid, line in self.processes().items() if "sys.stdin.readline" in line]


class Project:
    def __init__(self, folder, incident=None):
        self.folder = demo_project(folder / "project")
        self.matrix = self.folder / "device_matrix.yaml"
        shutil.copy(Path(__file__).with_name("paint.py"), self.folder)
        if incident:
            self.matrix.write_text(prepare(incident, folder / "build", self.matrix).read_text())

    def edit(self, **changes):
        """Merge into the matrix. None removes a key."""
        self.matrix.write_text(yaml.safe_dump(_merged(self.settings, changes), sort_keys=False))
        return self

    @property
    def settings(self):
        return yaml.safe_load(self.matrix.read_text())

    def only(self, *chips):
        kept = {key: value for key, value in self.settings["chips"].items() if str(key) in chips}
        return self.edit(chips=None).edit(chips=kept, reference_chip=chips[0])

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def start(self, *args, env=None, wrapper=()):
        return Running(self, args, env or {}, wrapper)

    def run(self, *args, **options):
        return self.start(*args, **options).finish()

    @contextmanager
    def phones(self, *chips):
        """Phones that outlive a run, reached as real ones are: through `adb_servers`."""
        virtual = self.settings.get("virtual")
        published = Path(virtual["publish"]) if isinstance(virtual, dict) else None
        with ModelHost(published) as host, VirtualFarm(chips, env={"DEMO_HOST": host.url}) as farm:
            sources = [f"{host.url}/primary", f"{host.url}/fallback"]
            self.edit(virtual=None, adb_servers=[farm.address], model={"sources": sources})
            self.host = host
            yield farm


def phone_of(farm, index=0):
    from farm.android.server import AdbServer

    return AdbServer.parse(farm.address).phone(farm.serials[index])


def commands(farm, prefix, index=0):
    return [entry for entry in farm.journal(farm.serials[index]) if entry.text.startswith(prefix)]


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)


def _merged(old, changes):
    merged = dict(old) if isinstance(old, dict) else {}
    for key, value in changes.items():
        key = next((known for known in merged if str(known) == str(key)), key)
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged
