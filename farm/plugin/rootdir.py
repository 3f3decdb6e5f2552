"""Keeps pytest's rootdir on the project when an option's value is a path outside it.

pytest picks its rootdir before it knows any plugin's options, so it takes the value in
`--apk ../other/app.apk` for a test. Node ids, `testpaths` and `--lf` all hang on the rootdir.
"""

from __future__ import annotations

import os
from dataclasses import replace

import pytest

from farm.plugin.entry import PROJECT


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """`--apk=../other/app.apk` misleads nobody, so start again with that spelling."""
    args, joined = list(config.invocation_params.args), _joined(config)
    if joined == args or config.rootpath == config.stash[PROJECT].root:
        return None
    config._ensure_unconfigure()
    return pytest.main(joined, list(config.invocation_params.plugins or ()))


def pin_for_workers(config: pytest.Config) -> None:
    """A worker parses the same arguments later, when more of their paths exist."""
    pinned = [f"--rootdir={config.rootpath}", f"--config-file={config.inipath or os.devnull}"]
    config.invocation_params = replace(config.invocation_params, args=(*pinned, *_joined(config)))


def _joined(config: pytest.Config) -> list[str]:
    takes_a_value = {
        name
        for action in config._parser.optparser._actions
        for name in action.option_strings
        if name.startswith("--") and action.nargs is None
    }
    joined: list[str] = []
    for arg in config.invocation_params.args:
        if joined and joined[-1] in takes_a_value:
            joined[-1] += f"={arg}"
        else:
            joined.append(str(arg))
    return joined
