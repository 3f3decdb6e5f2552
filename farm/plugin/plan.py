"""`farm plan`: collects as a run would, and prints what that run would cost."""

from __future__ import annotations

from collections.abc import Generator, Sequence

import pytest

from farm.errors import InputError
from farm.plugin.arguments import usage_errors
from farm.plugin.cells import CELL, SELECTION
from farm.run.build_under_test import read_subject
from farm.run.plan import describe_plan


def plan(args: Sequence[str]) -> int:
    return pytest.main([*args, "--collect-only", "-qq", "--no-summary"], [_Planner()])


class _Planner:
    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if not config.pluginmanager.has_plugin("farm.plugin.options"):
            with usage_errors():
                raise InputError("this folder is in no farm project", "run `farm init` to make one")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        cells = [item.stash[CELL] for item in session.items if CELL in item.stash]
        session.config.option.collectonly = False  # so that pytest lists nothing itself
        yield
        session.config.option.collectonly = True
        config, selection = session.config, session.config.stash[SELECTION]
        left_out = config.pluginmanager.get_plugin("farm-left-out")
        assert left_out is not None
        with usage_errors():
            subject = read_subject(selection.matrix, selection.apk, cells)
            lines = [describe_plan(selection, subject, cells), *left_out.claims(subject)[1]]
        config.get_terminal_writer().line("\n".join(lines))
