"""Seeded combinations of a set-up (driver, build and matrix), a fault and harmless habits."""

import random
from dataclasses import dataclass, replace
from itertools import product

DRIVERS = ("instrument", "ui", "http", "command")
LEVELS = ("init", "locked", "files", "full")
"""What `farm init` writes; a lock too; the model's folder too; every check of images too."""
TIERS = {"best": (96, 96, "fp16"), "fast": (96, 96, "w8a16"), "tall": (64, 96, "w8a16")}
CHIPS = {"mt6993": "9500", "mt6991": "9400"}
PARTS = ("tier", "steps", "seed", "prompt")
HABITS = (
    "download-at-launch", "shared-graph", "constant-slider", "no-storage-stats", "says-what-it-ran",
    "repeats-the-request", "noisy", "preloads",
)  # fmt: skip
WAYS = {
    "flat": ("code", "code", "nth", "nth", "published", "unlocked", "downloaded", "relaunch"),
    "missing": ("error", "error", "crash", "hidden", "nth", "unpublished"),
    "substituted": ("nearest", "published", "downloaded", "code"),
    "left": ("tables", "tables", "model", "archive"),
    "ignored": ("constant", "constant", "random", "last", "first", "unsent", "runs-on"),
    "cpu": ("code", "code", "nth", "download", "recompile", "quiet"),
}
"""Each kind of fault, and the ways in which it comes about. engine.py says what each does."""
KINDS = ("flat", "missing", "ignored", "cpu", "substituted", "ignored", "left")


@dataclass(frozen=True)
class Setup:
    """A project. Its goldens are approved once, on a healthy build."""

    driver: str
    level: str = "init"
    debuggable: bool = False
    npu: str = "log"
    """What shows the device: `events`, `log`, `runtime`, `time`, or nothing: `waived`."""
    tiers: tuple = ("best",)
    steps: tuple = (6, 7, 8)
    seed: int = 42
    chips: tuple = ("9500",)
    redraws: bool = False
    """Its sampler draws another scene at each step count."""
    label: bool = False
    """It puts its label in a corner of each picture."""

    @property
    def places(self):
        return tuple(product(self.tiers, self.steps))

    @property
    def readable(self):
        """Whether the farm can hash the model on the phone, and knows what it should find."""
        if self.level == "files":  # The folder is private.
            return self.debuggable or self.driver in ("instrument", "command")
        return self.level == "full"


@dataclass(frozen=True)
class Fault:
    kind: str
    way: str
    places: tuple
    """The tiers and step counts that have it."""
    what: str = ""
    """The part of the request, the graph, or the folder in which files were left."""
    nth: int = 0
    """Only this image or load of a phone has it."""
    chip: str = ""
    """Only this chip has it."""

    @property
    def tiers(self):
        return tuple(dict.fromkeys(tier for tier, _ in self.places))


@dataclass(frozen=True)
class Case:
    name: str
    setup: Setup
    fault: Fault | None = None
    past: str = "none"
    """`none`; `goldens`, as in a new clone; or `state`: goldens, and the farm's state folder."""
    habits: tuple = ()
    waived: str = ""
    """A claim that has nothing to do with the fault."""
    mistaken: bool = False
    """The app is healthy, and the matrix names the wrong folder, route or argument."""


def group(number, broken, healthy, seed=0):
    """The cases of one set-up. The first is healthy, and gives the others their goldens."""
    rng = random.Random(f"{seed}/{number}")
    setup = _setup(number, rng)
    cases = [Case(f"{number}.first", setup, habits=_habits(rng))]
    for index in range(healthy):
        rng = random.Random(f"{seed}/{number}/healthy/{index}")
        past = ("state", "goldens")[(number + index) % 2]
        cases.append(Case(f"{number}.h{index}", setup, None, past, _habits(rng)))
    for index in range(broken):
        rng = random.Random(f"{seed}/{number}/broken/{index}")
        fault = _fault(KINDS[(number * 3 + index) % len(KINDS)], setup, rng)
        past, waived = rng.choice(["none", "none", "goldens", "state", "state"]), ""
        if fault.way == "quiet":  # Only an earlier run shows how many graphs there are.
            past = "state"
        if rng.random() < 0.15:
            waived = rng.choice(sorted({"fresh", "steps", "request", "npu"} - claims_of(fault)))
        cases.append(Case(f"{number}.b{index}", setup, fault, past, _habits(rng), waived))
    return cases


def claims_of(fault):
    if fault.kind == "ignored":
        return {"request", "steps"} if fault.what == "steps" else {"request"}
    return {
        "flat": {"images", "steps"},
        "missing": {"steps"},
        "substituted": {"steps", "request"},
        "left": {"fresh", "steps"},
        "cpu": {"npu"},
    }[fault.kind]


def _setup(number, rng):
    """Every 40 set-ups hold each driver, level and build. `init` is there twice."""
    driver, level = DRIVERS[number % 4], (*LEVELS, "init")[number // 4 % 5]
    debuggable = number // 20 % 2 == 1 and driver != "command"
    shows = ["log", "runtime", "time", "waived"] if level == "init" else ["log", "log", "runtime"]
    if driver == "instrument":
        shows = ["events", "events", "time", "waived"] if level == "init" else ["events"]
    tiers = rng.choice([("best",), ("best", "fast"), ("best", "fast"), ("fast", "tall"), (*TIERS,)])
    return Setup(
        driver,
        level,
        debuggable,
        npu=rng.choice(shows),
        tiers=tiers,
        steps=tuple(range(6, 9 if len(tiers) == 3 or level == "full" else rng.choice([9, 10, 11]))),
        seed=42 if level == "init" else rng.choice([42, 7351]),
        chips=("9500", "9400") if rng.random() < 0.25 else (rng.choice(["9500", "9400"]),),
        redraws=rng.random() < 0.3,
        label=rng.random() < 0.3,
    )


def _habits(rng):
    return tuple(habit for habit in HABITS if rng.random() < 0.35)


def _fault(kind, setup, rng):
    while True:
        fault = Fault(kind, rng.choice(WAYS[kind]), _places(setup, rng))
        if fault.way == "nth":
            fault = replace(fault, places=setup.places, nth=rng.randint(1, 7))
        if fault.way in ("relaunch", "quiet", "archive"):
            fault = replace(fault, places=setup.places)
        if len(setup.chips) > 1 and fault.way in ("code", "nth", "error") and rng.random() < 0.4:
            fault = replace(fault, chip=rng.choice(setup.chips))
        if fault := _FINISH.get(kind, lambda fault, *_: fault)(fault, setup, rng):
            return fault


def _places(setup, rng):
    """One count of one tier, a whole tier, one count of every tier, or any subset."""
    tier, count = rng.choice(setup.places)
    subset = [place for place in setup.places if rng.random() < 0.5]
    choices = [
        [(tier, count)],
        [(tier, count)],
        product([tier], setup.steps),
        product(setup.tiers, [count]),
        subset or setup.places,
    ]
    return tuple(rng.choice(choices))


def _substituted(fault, setup, _):
    """Each tier keeps a table that can stand in for the others."""
    whole = any({*product([tier], setup.steps)} <= {*fault.places} for tier in setup.tiers)
    return None if whole else fault


def _left(fault, setup, rng):
    folders = ["/sdcard/Download/Painter", "/sdcard/painter", "/data/local/tmp/pushed"]
    places = setup.places if fault.way == "model" else fault.places
    return replace(fault, places=places, what=rng.choice(folders))


def _ignored(fault, setup, rng):
    part = "seed" if fault.way in ("random", "runs-on") else rng.choice(PARTS)
    if part == "tier" and len(setup.tiers) == 1:
        return None
    if fault.way == "runs-on" and setup.driver == "command":  # Each image has its own process.
        return None
    if fault.way == "unsent" and setup.driver == "instrument":
        return None
    tiers = setup.tiers
    if part == "tier" and fault.way != "last":
        tiers = tiers[1:]
    elif fault.way != "unsent" and rng.random() < 0.3:
        tiers = [rng.choice(tiers)]
    return replace(fault, places=tuple(product(tiers, setup.steps)), what=part)


def _cpu(fault, setup, rng):
    if fault.way == "recompile" and setup.level != "full":
        return None
    if fault.way == "quiet" and setup.npu in ("time", "waived"):
        return None
    if fault.way == "nth":
        fault = replace(fault, nth=rng.randint(1, 2 * len(setup.tiers)))
    if fault.way in ("download", "recompile"):
        fault = replace(fault, places=tuple(product(setup.tiers[:1], setup.steps)))
    return replace(fault, what=rng.choice(["dit", "vae"]))


_FINISH = {"substituted": _substituted, "left": _left, "ignored": _ignored, "cpu": _cpu}
