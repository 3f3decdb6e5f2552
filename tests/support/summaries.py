"""Summaries and results folders for the tests of reports."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from farm.results.summary import (
    BuildRecord,
    CellRecord,
    ImageRecord,
    PhoneRecord,
    PlannedCell,
    Summary,
)

CHIPS = ["9500", "9400", "9400plus", "8400", "8350", "8300"]
T0 = 1_790_000_000.0
HOSTILE = "</script><img src=x onerror=alert(1)> `a|b` @team \x00\x1b[2J\udcff 猫 $(id) 'q'"


def node(chip, row="test_image"):
    return f"suites/test_images.py::{row}[chip_{chip}]" if chip else f"suites/test_pre.py::{row}"


def cell(chip="9500", outcome="passed", row="test_image", cause=None, **fields):
    cause = cause or {"failed": "flat-image", "not-tested": "phone-lost"}.get(outcome)
    defaults = {
        "test": node(chip, row),
        "phone": chip and f"{chip}-a",
        "causes": [cause] if cause else [],
        "message": "" if outcome == "passed" else f"it ended {outcome}",
        "start": T0,
        "seconds": 2,
    }
    return CellRecord(chip=chip, outcome=outcome, row=row, **{**defaults, **fields})


def planned(chip, row="test_image", tier=None):
    return PlannedCell(test=node(chip, row), chip=chip, row=row, tier=tier)


def build(code):
    digest = hashlib.sha256(str(code).encode()).hexdigest()
    return BuildRecord(package="com.example.app", version_code=code, sha256=digest)


def summary(cells, code=104, at=0, firmware="fw1", **fields):
    phones = {c.phone: c.chip for c in cells if c.phone}
    defaults = {
        "run_id": f"run-{code}-{at}-{'-'.join(phones)[:30]}",
        "started": T0 + at,
        "seconds": 60,
        "virtual": False,
        "build": build(code),
        "model": "m" * 64,
        "chips": {c.chip: "required" for c in cells if c.chip},
        "tiers": ["small"],
        "phones": [PhoneRecord(id=p, chip=chip, firmware=firmware) for p, chip in phones.items()],
    }
    return Summary(cells=cells, **{**defaults, **fields})


def image(passed=True, tier="small", actual="cells/actual.png", **fields):
    defaults = {
        "prompt": "a red house",
        "seed": 7,
        "steps": 8,
        "sha256": "0" * 64,
        "verdict": "match" if passed else "broken",
    }
    return ImageRecord(tier=tier, actual=actual, passed=passed, **{**defaults, **fields})


def png(colour, size=(64, 48)):
    data = io.BytesIO()
    Image.new("RGB", size, colour).save(data, "PNG")
    return data.getvalue()


def save(folder, name, data):
    path = folder / "cells" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return f"cells/{name}"


def failed_image(folder, **fields):
    colours = {"actual": "grey", "golden": "red", "heatmap": "yellow"}
    files = {name: save(folder, f"{name}.png", png(colour)) for name, colour in colours.items()}
    return image(passed=False, **files, **fields)


def farm(*args, cwd=None, timeout=600):
    command = [sys.executable, "-m", "farm", *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=timeout)


def tool(name):
    """An outside program. With FARM_REPORT_TOOLS set, its absence is a failure."""
    if folder := os.environ.get("FARM_REPORT_TOOLS"):
        path = Path(folder, "bin", name)
        assert path.exists(), f"{path} is missing: run ci/report-tools {folder}"
        return str(path.absolute())
    return shutil.which(name) or pytest.skip(f"{name} is not installed: see ci/report-tools")
