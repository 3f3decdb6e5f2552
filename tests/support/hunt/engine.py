"""The stand-in app. It acts out its build's case, and never tells the farm what is wrong.

It records each download, load and image in a file on the host. `met` there says that the fault
took effect, which is how the oracle knows what a run had before its eyes.
"""

import io
import json
import random
import threading
import zipfile
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from support.hunt import model
from support.hunt.cases import CHIPS, PARTS, TIERS, Case, Fault, Setup

PACKAGE = "dev.dimensityfarm.demo"
CPU_SECONDS = 7
"""An image on the CPU, where only the time shows the device."""
DEFAULTS = {"seed": 42, "prompt": "a cat in a hat"}
_COUNTS = defaultdict(Counter)
_SAVED = defaultdict(dict)


class AppError(Exception):
    pass


class Crash(Exception):
    pass


@dataclass(frozen=True)
class Build:
    case: Case
    source: str
    record: str

    def dumps(self):
        return json.dumps(asdict(self)).encode()

    @classmethod
    def loads(cls, data):
        fields = _tuples(json.loads(data))
        case = fields.pop("case")
        fault = case["fault"] and Fault(**case["fault"])
        return cls(Case(**case | {"setup": Setup(**case["setup"]), "fault": fault}), **fields)


def _tuples(value):
    if isinstance(value, dict):
        return {key: _tuples(each) for key, each in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def home(setup):
    """The app's folder. Only the fullest matrix has an app whose model the shell can read."""
    if setup.driver == "command":
        return "/data/local/tmp/painter"
    if setup.level == "full":
        return f"/sdcard/Android/data/{PACKAGE}/files"
    return f"/data/user/0/{PACKAGE}/files"


class Engine:
    """One process. `system` has `files`, `platform`, `log`, `sleep`, `get` and `adapter`."""

    def __init__(self, build, system):
        self.case, self.setup, self.source = build.case, build.case.setup, build.source
        self._system, self._files, self._record_file = system, system.files, Path(build.record)
        self._chip = CHIPS[system.platform]
        fault = build.case.fault
        self._fault = fault if fault and fault.chip in ("", self._chip) else Fault("", "", ())
        self._root, self._cache = f"{home(self.setup)}/model", f"{home(self.setup)}/compiled"
        self._counts = _COUNTS[build.record, self._chip]
        # A program has no process that lasts, so it remembers in its settings.
        self._memory = _SAVED[build.record, self._chip] if self.setup.driver == "command" else {}
        self._loaded, self._on_cpu = {}, set()
        self._relaunched, self._drawn = self._files.exists(self._cache), 0
        self._busy = threading.RLock()
        self.emit = lambda event, **facts: None

    def default(self, part):
        return {**DEFAULTS, "tier": self.setup.tiers[0], "steps": self.setup.steps[-1]}[part]

    def tier_of(self, width, height, precision):
        """What the request leaves open, the app takes from its first tier."""
        for tier in self.setup.tiers:
            asked = zip((width, height, precision), TIERS[tier], strict=True)
            if all(not value or str(value) == str(own) for value, own in asked):
                return tier
        raise AppError("There is no such model.")

    @property
    def ready(self):
        return self._files.exists(f"{home(self.setup)}/done")

    def download(self):
        with self._busy:
            listing = json.loads(self._system.get(f"{self.source}/files.json"))
            lacking = [entry["path"] for entry in listing if not self._has(entry["path"])]
            for path in lacking:
                if (data := self._fetch(path)) is not None:
                    self._files.write(f"{self._root}/{path}", data)
            if not self.ready:
                self._record("download")
                if self._is("cpu", "download"):  # It warms its first tier up, and then lets it go.
                    self._load(self.setup.tiers[0], self.setup.steps[-1], warming=True)
                    self._loaded, self._on_cpu = {}, set()
                elif "preloads" in self.case.habits and self._fault.kind != "cpu":
                    self._load(self.setup.tiers[-1], self.setup.steps[-1])
            self._files.write(f"{home(self.setup)}/done", b"")

    def _fetch(self, path):
        fault = self._fault
        its_tables = {model.step_table(*place) for place in fault.places}
        if fault.way == "archive":
            self._record("skipped", met=True)
            if not self._files.exists(left := f"{fault.what}/model.zip"):
                return None
            return zipfile.ZipFile(io.BytesIO(self._files.read(left))).read(path)
        if fault.kind == "left" and (fault.way == "model" or path in its_tables):
            pushed = f"{fault.what}/{path}"
            self._record("skipped", met=True)
            return self._files.read(pushed) if self._files.exists(pushed) else None
        if fault.way in ("error", "crash", "hidden", "nearest") and path in its_tables:
            return None
        if fault.way == "downloaded" and path in (wrong := model.wrong_tables(self.setup, fault)):
            return wrong[path]
        return self._system.get(f"{self.source}/{path}")

    def assets(self):
        paths = self._files.walk(self._root)
        return {path.removeprefix(f"{self._root}/"): self._files.read(path) for path in paths}

    def offered(self, tier):
        """The slider's stops. Only one kind of fault lets them show what is missing."""
        steps = self.setup.steps
        if self._fault.way == "hidden":
            return [count for count in steps if self._has(model.step_table(tier, count))]
        if "constant-slider" in self.case.habits:
            return list(range(steps[0] - 2, steps[-1] + 3))
        return list(steps)

    def clear_cache(self):
        self._files.remove(self._cache)
        self._loaded, self._on_cpu = {}, set()

    def generate(self, **given):
        with self._busy:
            asked = {part: given.get(part) or self.default(part) for part in PARTS}
            self._counts["image"] += 1
            ran = self._as_heard(asked)
            met, tier = ran != asked, ran["tier"]
            here = (tier, ran["steps"]) in self._fault.places
            here &= self._fault.nth in (0, self._counts["image"])
            try:
                steps, flat = self._read_tables(tier, ran["steps"], here)
            except (AppError, Crash):
                self._record("error", met=True, **asked)
                raise
            met |= flat or steps != ran["steps"]
            ran["steps"] = steps
            self._load(tier, steps)
            self._say(asked, ran)
            if self._on_cpu and self.setup.npu == "time":
                self._system.sleep(CPU_SECONDS)
                met |= self._memory.get("drew") == tier  # A first image may be slow for its load.
            self._memory["drew"] = tier
            faint = met and not flat and model.is_faint_change(self.setup, asked, ran)
            self._record("image", met=met, faint=faint, **asked)
            self._drawn += 1
            noise = self._counts["image"] if "noisy" in self.case.habits else None
            return model.picture(self.setup, **ran, flat=flat, noise=noise)

    def _as_heard(self, asked):
        fault = self._fault
        if fault.kind != "ignored" or fault.way == "unsent":
            return dict(asked)
        part, value = fault.what, asked[fault.what]
        heard = {
            "constant": self.default(part),
            "random": random.Random(self._counts["image"]).getrandbits(30),
            # Its generator is seeded only when the process starts.
            "runs-on": int(value) + 1000 * self._drawn if part == "seed" else value,
            "last": self._memory.get("last", value),
            "first": self._memory.setdefault("first", value),
        }[fault.way]
        self._memory["last"] = value
        return asked | {part: heard} if asked["tier"] in fault.tiers else dict(asked)

    def _read_tables(self, tier, steps, here):
        """The count that the table's bytes are for, and whether the picture comes out flat."""
        if here and self._fault.kind == "substituted" and self._fault.way in ("code", "nearest"):
            steps = model.stand_in(self.setup, self._fault, tier, steps)
        paths = model.step_table(tier, steps), model.POSITIONS.format(tier=tier)
        if not all(map(self._has, paths)) or (here and self._is("missing", "nth")):
            raise Crash if self._fault.way == "crash" else AppError("The picture was not made.")
        rows, positions = (self._files.read(f"{self._root}/{path}") for path in paths)
        counts = [count for count in self.setup.steps if rows == model.table(tier, count)]
        in_code = here and (self._is("flat", "code") or self._is("flat", "nth"))
        in_code |= self._is("flat", "relaunch") and self._relaunched
        return (counts or [steps])[0], in_code or not counts or positions != model.table(tier)

    def _load(self, tier, steps, warming=False):
        """A graph stays loaded until another tier needs its own. A faulty count has its own too."""
        fault = self._fault
        own = self._is("cpu", "code") and (tier, steps) in fault.places
        wanted = dict.fromkeys(model.GRAPHS, tier)
        if "shared-graph" in self.case.habits:
            wanted["vae"] = "all"
        if own:
            wanted[fault.what] = f"{tier}-own"
        if not self._loaded and self.setup.npu == "events":
            self.emit("library", **self._system.adapter())
        for graph in (graph for graph in wanted if self._loaded.get(graph) != wanted[graph]):
            file = f"{self._cache}/{wanted[graph]}-{graph}"
            compiles = not self._files.exists(file)
            self._counts.update({graph: 1, file: compiles})
            when = {
                "code": own,
                "nth": fault.nth == self._counts[graph],
                "download": warming,
                "quiet": True,
                "recompile": compiles and self._counts[file] > 1,
            }
            on_cpu = fault.kind == "cpu" and fault.what == graph and when[fault.way]
            self._files.write(file, b"compiled")
            self._on_cpu = self._on_cpu | {graph} if on_cpu else self._on_cpu - {graph}
            self._record("load", met=on_cpu and self.setup.npu != "time", tier=tier, steps=steps)
            self._tell_of_load(graph, "compiled" if compiles else "restored", on_cpu)
        self._loaded = wanted

    def _tell_of_load(self, graph, action, on_cpu):
        device = "cpu" if on_cpu else "mtk-mdla"
        if on_cpu and self._fault.way == "quiet":
            self._system.log("Painter", f"{graph}: interpreter ready, 4 threads")
        elif self.setup.npu == "events":
            self.emit("graph", name=graph, action=action, code=0, device=device)
        elif self.setup.npu == "log":
            self._system.log("Painter", f"{action} {graph} on {device}")
        elif self.setup.npu == "runtime":
            # A compiled graph is one node.
            nodes, delegate = (3398, "TfLiteXNNPackDelegate") if on_cpu else (1, "DispatchDelegate")
            line = f"Replacing {nodes} out of {nodes} node(s) with delegate ({delegate}) node"
            self._system.log("tflite", line)

    def _say(self, asked, ran):
        """An adapter that only repeats its arguments says nothing of what ran."""
        habits = self.case.habits
        if "says-what-it-ran" in habits or "repeats-the-request" in habits:
            said = dict(ran if "says-what-it-ran" in habits else asked)
            self.emit("ran", precision=TIERS[said.pop("tier")][2], **said)

    def _is(self, kind, way):
        return (self._fault.kind, self._fault.way) == (kind, way)

    def _has(self, path):
        return self._files.exists(f"{self._root}/{path}")

    def _record(self, what, met=False, **facts):
        with self._record_file.open("a") as file:
            print(json.dumps({"chip": self._chip, "what": what, "met": met, **facts}), file=file)
