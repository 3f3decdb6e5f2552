"""What went wrong in a real app, as changes to what the demo ships or publishes."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from farm.demo import published
from farm.demo.builds import Flaw, make_build
from farm.errors import InputError
from farm.matrix import document
from farm.matrix.load import MAX_BYTES, load_matrix
from farm.matrix.schema import Matrix
from farm.matrix.section import key_name, suggest
from farm.model.survey import write_lock
from farm.text import read_text

HEALTHY = "healthy"
ALL_CHIPS = ("9500", "9400", "9400plus", "8400", "8350", "8300")
_NOT_MT6991 = ("9500", "8400", "8350", "8300")


@dataclass(frozen=True)
class Incident:
    name: str
    story: str
    chips: tuple[str, ...]
    """The chips that fail. The others stay green."""
    cause: str
    keyword: str
    """A `-k` expression for the narrowest test that catches it."""
    flaws: tuple[Flaw, ...] = ()
    misplaced: tuple[str, str] | None = None
    """A published file, and the one whose place it takes."""


_INCIDENTS = (
    Incident(
        "int16-table",
        "The fp16 tier ships with the W8A16 tier's position table. Every image is one colour.",
        ALL_CHIPS, "flat-image",
        "agrees_with_golden and square-fp16",
        misplaced=("tables/w8a16/position_128x128.bin", "tables/fp16/position_128x128.bin"),
    ),
    Incident(
        "missing-tables",
        "The download fetches one step table of seven, so the slider offers only 12.",
        ALL_CHIPS, "missing-step-table",
        "every_asset_arrived", (Flaw.ONE_STEP_TABLE,),
    ),
    Incident(
        "no-backfill",
        "Phones that upgrade from build 103 never get the six tables that it left out.",
        ALL_CHIPS, "missing-step-table",
        "upgrade_has_every_asset and app-103", (Flaw.NO_BACKFILL,),
    ),
    Incident(
        "foreign-cache",
        "The cache token leaves out the chip, so every phone loads an MT6991's graphs: rc=6.",
        _NOT_MT6991, "foreign-cache",
        "npu_ran and square-fp16", (Flaw.CHIPLESS_TOKEN, Flaw.MT6991_CACHES),
    ),
    Incident(
        "stale-cache",
        "The app stops fetching those graphs, but phones that upgrade from build 101 keep them.",
        _NOT_MT6991, "foreign-cache",
        "upgrade_makes_the_golden and app-101", (Flaw.CHIPLESS_TOKEN,),
    ),
    Incident(
        "wrong-adapter",
        "The app takes the first adapter that opens. On the 9500 that one has no devices: rc=6.",
        ("9500",), "wrong-adapter",
        "npu_ran and square-fp16", (Flaw.FIRST_ADAPTER,),
    ),
    Incident(
        "undeclared-library",
        "The manifest leaves out the 9500's adapter, so the app cannot open it.",
        ("9500",), "undeclared-library",
        "npu_ran and square-fp16", (Flaw.UNDECLARED_ADAPTER,),
    ),
    Incident(
        "compile-memory",
        "A cold compile holds every graph's workspace, and the VAE no longer fits: rc=6.",
        ("9400plus",), "out-of-memory",
        "cold_compile and square-fp16", (Flaw.KEEPS_WORKSPACE,),
    ),
    Incident(
        "wrong-notice",
        "The app calls a verified chip unverified, because it does not wait for the cloud's list.",
        ("9500", "9400", "9400plus", "8400"), "wrong-support-notice",
        "support_notice", (Flaw.EARLY_NOTICE,),
    ),
    Incident(
        "cache-miss",
        "The download skips the published compiled graphs, so the first image waits for a compile.",
        ALL_CHIPS, "cache-miss",
        "published_graphs and square-fp16", (Flaw.NO_PUBLISHED_CACHES,),
    ),
    Incident(
        "substituted-table",
        "A request for 7 steps runs the schedule for 8, and says nothing.",
        ALL_CHIPS, "steps-ignored",
        "steps_change and square-fp16", (Flaw.EIGHT_FOR_SEVEN,),
    ),
    Incident(
        "partial-download",
        "An interrupted download leaves files of the right size with zero tails, counted as done.",
        ALL_CHIPS, "corrupt-asset",
        "killed_download", (Flaw.TRUSTS_SIZE,),
    ),
    Incident(
        "cpu-fallback",
        "An old blocklist keeps one phone model off the NPU. The picture is right.",
        ("8300",), "backend-fallback",
        "npu_ran and square-fp16", (Flaw.OLD_BLOCKLIST,),
    ),
    Incident(
        "native-crash",
        "A fast path for the MT6899 dies by SIGSEGV in the middle of a step.",
        ("8400",), "native-crash",
        "npu_ran and square-fp16", (Flaw.MT6899_FAST_PATH,),
    ),
    Incident(
        "phone-reboot",
        "The app takes more NPU memory than the tablet has, and the tablet reboots.",
        ("9400plus",), "phone-rebooted",
        "npu_ran and square-fp16", (Flaw.HUGE_BUFFERS,),
    ),
    Incident(
        "memory-ceiling",
        "On Android 14 the app copies its weights, and the vendor's system stops it above 6 GB.",
        ("8300",), "out-of-memory",
        "npu_ran and square-fp16", (Flaw.COPIES_WEIGHTS,),
    ),
    Incident(
        "shifted-schedule",
        "The app reads its step table one row off. The picture is close enough to pass as drift.",
        ALL_CHIPS, "tensor-diverged",
        "trace and square-fp16", (Flaw.NEXT_ROW,),
    ),
    Incident(
        "bad-op",
        "One op of dit2 does not compile on one chip, however much memory is free: rc=6.",
        ("8350",), "compile-failed",
        "cold_compile and square-fp16", (Flaw.FUSED_GELU,),
    ),
)  # fmt: skip
INCIDENTS = {incident.name: incident for incident in _INCIDENTS}


def prepare(name: str, folder: Path, base_matrix: Path) -> Path:
    """Writes a build, a published model, its lock and a matrix. None of them names the incident."""
    if name != HEALTHY and name not in INCIDENTS:
        raise InputError(f"There is no incident {name!r}.", suggest(name, [HEALTHY, *INCIDENTS]))
    incident = INCIDENTS.get(name)
    base = load_matrix(base_matrix)
    if base.virtual is None:
        raise InputError(
            f"{base_matrix} is for real phones, and the demo app runs on virtual ones only.",
            "Leave out --matrix, or start from `farm init --demo`.",
        )
    folder = folder.resolve()
    model = folder / "published"
    make_build(folder / "app.apk", 104, incident.flaws if incident else ())
    published.write_model(model)
    if incident and incident.misplaced:
        shutil.copyfile(model / incident.misplaced[0], model / incident.misplaced[1])
    write_lock(model, folder / "assets.lock.json", matrix=base)
    published.write_support_list(model)
    matrix = folder / "device_matrix.yaml"
    text = yaml.safe_dump(_settings(base, folder), sort_keys=False, allow_unicode=True)
    matrix.write_text(text, encoding="utf-8")
    return matrix


def _settings(base: Matrix, folder: Path) -> dict[str, Any]:
    """The base's own text, with the files in `folder` and every other path made absolute."""
    assert base.virtual is not None
    app: dict[str, object] = {
        "apk": str(folder / "app.apk"),
        "upgrade_from": [[str(path) for path in build] for build in base.app.upgrade_from],
    }
    if base.app.instrument:
        app["instrument"] = {"test_apk": str(base.app.instrument.test_apk)}
    changes = {
        "app": app,
        "model": {"lock": str(folder / "assets.lock.json")},
        "virtual": {"phones": list(base.virtual.phones), "publish": str(folder / "published")},
        "goldens": str(base.goldens),
        "state": str(folder / "state"),
    }
    return _merged(document.native(document.parse(read_text(base.path, MAX_BYTES))), changes)


def _merged(old: object, changes: dict[str, Any]) -> dict[str, Any]:
    merged = {key_name(key): value for key, value in old.items()} if isinstance(old, dict) else {}
    for key, value in changes.items():
        merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged
