"""What pytest or another plugin offers and the farm cannot honour. It says what to use instead."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import pytest

from farm.errors import InputError

_STEPWISE = "--sw", "tests do not run in their order here", "use -x, then --lf"
_REMOTE = "--tx", "each phone gets a worker on this host", "list other hosts under adb_servers"
# By the name under which pytest keeps the option.
_REFUSED = {
    "stepwise": _STEPWISE,
    "stepwise_skip": _STEPWISE,
    "stepwise_reset": _STEPWISE,
    "tx": _REMOTE,
    "looponfail": ("--looponfail", "it would hold the phones for ever", "use --lf"),
    "forked": ("--forked", "a test shares its phone's install", "leave it out"),
    "reruns": (
        "--reruns",
        "a failure of the app is never retried",
        "leave it out: `health.retries` retries the farm's own faults",
    ),
}


def check_options(config: pytest.Config) -> None:
    for name, (option, reason, fix) in _REFUSED.items():
        if config.getoption(name, None):
            raise InputError(f"the farm cannot run with {option}: {reason}", fix)


def check_ids(items: Sequence[pytest.Item]) -> None:
    for test, count in Counter(item.nodeid for item in items).most_common(1):
        if count > 1:
            raise InputError(
                f"{test} is selected {count} times, and a test has one result",
                "leave out --keep-duplicates; to repeat a test, parametrize it",
            )


def check_paths(config: pytest.Config) -> None:
    """Workers get the paths and arguments as UTF-8."""
    texts = [str(config.rootpath), str(config.invocation_params.dir), *config.args]
    for text in (*texts, *map(str, config.invocation_params.args)):
        if text != text.encode(errors="replace").decode():
            raise InputError(
                f"{text!a} is not text in this locale",
                "set LC_ALL=C.UTF-8 or PYTHONUTF8=1",
            )
