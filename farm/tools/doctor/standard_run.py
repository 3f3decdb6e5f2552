"""The rehearsal's main part: a project for our own app, and a real pytest run of it."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import yaml

from farm import language
from farm.cli.template import write_project
from farm.clock import Deadline
from farm.goldens.golden import Provenance
from farm.goldens.store import GoldenStore
from farm.language import Phrase, later, phrase
from farm.matrix.chips import platform_of
from farm.matrix.phones import Installs
from farm.pool.discovery import SeenPhone, Unit
from farm.results.claims import OWN_SOURCE
from farm.results.store import read_summary
from farm.results.summary import Summary
from farm.tools.doctor.rehearsal import APK, APP
from farm.tools.doctor.steps import REPORT_IT, RehearsalStep, Result

NAME = later("standard run")
SECONDS = 300
"""The run has deadlines of its own. This one only ends a run that hangs."""
_ONLY_A_LIMIT = ("mirror-failed", "phone-busy")
"""These stop the rehearsal, but a run of the user's app would go on, or wait."""


def write_rehearsal_project(folder: Path, phone: Unit | SeenPhone, installs: Installs) -> None:
    assert phone.identity
    settings = yaml.safe_load((APP / "device_matrix.yaml").read_bytes())
    settings["app"]["apk"] = str(APK)
    settings["model"]["sources"] = [str(APP / "model")]
    chip = {"platform": platform_of(phone.identity), "serials": [phone.serial]}
    settings["chips"], settings["adb_servers"] = {"rehearsal": chip}, [phone.server]
    settings["installs"] = installs.model_dump(mode="json")
    settings["language"] = language.current()
    texts = {"device_matrix.yaml": yaml.safe_dump(settings)}
    write_project(folder, ("conftest.py", "suites/*.py"), texts)

    # Loading the matrix would make its language and its secrets this process's own.
    (prompt,), (tier,) = settings["model"]["prompts"], settings["model"]["tiers"]
    for steps in settings["model"]["steps"]:
        image = (APP / "golden" / f"steps-{steps}.png").read_bytes()
        made = Provenance(
            prompt=prompt["text"],
            seed=prompt["seed"],
            tier=tier,
            steps=steps,
            sha256=hashlib.sha256(image).hexdigest(),
            virtual=False,
            chip="jvm",
        )
        GoldenStore(folder / "golden").add(image, made)


def standard_run(
    phone: Unit | SeenPhone,
    installs: Installs,
    results: Path,
    stop: threading.Event,
    *,
    needs_screen: bool,
) -> list[RehearsalStep]:
    """The run takes the phone's lease itself, and leaves the app on it."""
    shutil.rmtree(results, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="farm-rehearsal-") as scratch:
        project = Path(scratch)
        write_rehearsal_project(project, phone, installs)
        said = _python(project, stop, "farm", "assets", "lock")
        said = said or _python(project, stop, "pytest", f"--results={results}")
    if not (results / "summary.json").exists():
        detail = phrase("the run wrote no results: {output}", output=said[-600:])
        return [RehearsalStep(NAME, "our bug", detail, REPORT_IT)]
    return steps_of(read_summary(results), needs_screen=needs_screen)


def steps_of(summary: Summary, *, needs_screen: bool) -> list[RehearsalStep]:
    """How the run went, and then each claim of its ledger."""
    run = _outcome(summary, "failed" if needs_screen else "limited")
    steps = [run]
    for claim in dict.fromkeys(row.claim for row in summary.ledger if row.claim != "npu"):
        rows = [row for row in summary.ledger if row.claim == claim and row.part != OWN_SOURCE]
        row = next((row for row in rows if row.state != "proved"), rows[0])
        if row.state == "proved":
            steps.append(RehearsalStep(claim, "worked", row.examined))
        elif row.state == "failed":
            steps.append(RehearsalStep(claim, "our bug", row.examined))
        elif run.result == "worked":
            steps.append(RehearsalStep(claim, "limited", row.examined, row.fix))
    return steps


def _outcome(summary: Summary, if_not_tested: Result) -> RehearsalStep:
    # What stops the farm would stop the user's run too, so it must not hide behind our app.
    for outcome in ("not-tested", "failed"):
        if cell := next((cell for cell in summary.cells if cell.outcome == outcome), None):
            detail = Phrase(f"{cell.cause}: {cell.message}")
            if outcome == "failed":
                return RehearsalStep(NAME, "our bug", detail, REPORT_IT)
            result = "limited" if cell.cause in _ONLY_A_LIMIT else if_not_tested
            return RehearsalStep(NAME, result, detail, Phrase(cell.fix))
    passed = sum(cell.outcome == "passed" for cell in summary.cells)
    return RehearsalStep(NAME, "worked", phrase("{count} tests passed", count=passed))


def _python(project: Path, stop: threading.Event, *module: str) -> str:
    """What it printed if it failed, or else nothing."""
    # The user's own options and plugins are for their tests. CI would queue the run behind others.
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_") and k != "CI"}
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [sys.executable, "-m", *module],
            cwd=project,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,  # Or Ctrl-C would reach it twice: from the terminal, and from us.
        ) as process:
            for _ in Deadline(SECONDS).polls(0.1):
                if process.poll() is not None or stop.is_set():
                    break
            process.terminate()
        output.seek(0)
        return output.read().decode(errors="replace").strip() if process.returncode else ""
