"""For the drivers' tests: the docs' examples, projects made of them, and inner pytest runs."""

import json
import re
import subprocess
import sys
from pathlib import Path

from farm.cli.template import write_project
from farm.drivers.base import DriverContext
from farm.matrix.cells import ImageRequest
from farm.matrix.load import load_matrix

ROOT = Path(__file__).parents[2]
AWKWARD = '-n it\'s "a" $(echo x) `id` $HOME; a&b=c%20 {seed} \\n\n第二行 🎨\t '
MODEL = """\
model:
  tiers: {square: 128x128}
  steps: [6, 8]
  prompts: [{text: a red house by day, seed: 7}]
chips: [9500]
"""


def example(page, holding):
    """The page's one fenced block with these words in it."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    (block,) = [block for block in blocks if holding in block]
    return block


def project(folder, app, address="127.0.0.1:1", model=MODEL):
    text = f"{app}{model}adb_servers: [{address}]\n"
    write_project(folder, ("conftest.py", "suites/*.py"), {"device_matrix.yaml": text})
    return folder / "device_matrix.yaml"


def context(matrix_file, phone, package="", activity=""):
    """A driver's context, and the list that its events go to."""
    events = []
    return DriverContext(phone, load_matrix(matrix_file), package, activity, events.append), events


def asking(context, prompt, seed=7, steps=8):
    return ImageRequest(prompt, seed, next(iter(context.matrix.model.tiers.values())), steps)


def run(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", *arguments], cwd=folder, capture_output=True, text=True, timeout=150
    )


def suites(folder, *arguments):
    """Each device test's outcome if it did not fail, and its first cause if it did."""
    summary = folder / "farm-results/summary.json"
    summary.unlink(missing_ok=True)
    result = run(folder, "pytest", *arguments)
    print(result.stdout, result.stderr)
    found = {}
    for cell in json.loads(summary.read_text())["cells"]:
        if cell["chip"]:
            name = re.search(r"::test_(\w+)", cell["test"])[1]
            found.setdefault(name, set()).add((cell["causes"] or [cell["outcome"]])[0])
    return {name: "/".join(sorted(outcomes)) for name, outcomes in found.items()}


def approve(folder):
    result = run(folder, "farm", "golden", "approve")
    assert result.returncode == 0, result.stdout + result.stderr
