"""The core works with `farm/tools` deleted, and the help is in the order of a user's day."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

import farm
from farm import optional
from farm.cli.commands import SECTIONS, app

TARGETS = {name: target for section in SECTIONS.values() for name, target in section.items()}


def listed(help_text):
    """Each command's name and description."""
    commands = help_text.split("--help", 1)[1]
    rows = re.findall(r"^  (\w+) +(.*(?:\n {5,}.*)*)", commands, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in rows}


def test_without_the_tools_the_demo_is_green_and_the_help_lists_the_rest(project, tmp_path):
    package = Path(farm.__file__).parent
    shutil.copytree(package, tmp_path / "core/farm")
    shutil.rmtree(tmp_path / "core/farm/tools")
    env = {"PYTHONPATH": str(tmp_path / "core")}

    command = [sys.executable, "-P", "-m", "farm", "--help"]
    shown = subprocess.check_output(command, env=os.environ | env, text=True)
    core = [name for name, target in TARGETS.items() if not target.startswith("farm.tools.")]
    assert list(listed(shown)) == core and {"init", "golden", "report"} <= set(core)

    run = project.run("-k", "chip_9500", env=env).expect(0)
    assert run.cells and "passed" in {cell["outcome"] for cell in run.cells}


def test_the_daily_commands_come_first_and_none_is_missing():
    assert [target for target in TARGETS.values() if not optional.is_installed(target)] == []
    names = list(listed(CliRunner().invoke(app, ["--help"]).output))
    assert names == list(TARGETS) and names[:2] == ["review", "doctor"]
    assert names.index("init") < names.index("explain")


GROUPS = [n for n, c in typer.main.get_command(app).commands.items() if hasattr(c, "commands")]


@pytest.mark.parametrize("group", ["", *GROUPS])
def test_no_sentence_of_the_help_is_cut_off(group):
    rows = listed(CliRunner().invoke(app, [*group.split(), "--help"]).output)
    assert rows and [text for text in rows.values() if not re.search(r"[^.]\.$", text)] == []
