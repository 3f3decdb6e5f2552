"""Start and stop virtual phones, with the private adb server that serves them."""

from __future__ import annotations

import json
import select
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml

from farm.android.binary import find_adb
from farm.errors import FarmFault, InputError

MAX_PHONES = 128
REPLY_SECONDS = 60


class PhoneEvent(NamedTuple):
    """A shell command as sent, `push PATH`, `pull PATH`, `download URL`, a service or a fault."""

    time: float
    text: str


def _specs(chips: Sequence[str]) -> list[dict[str, Any]]:
    known = yaml.safe_load(Path(__file__).with_name("phones.yaml").read_text("utf-8"))
    if not 0 < len(chips) <= MAX_PHONES:
        raise InputError(f"Asked for {len(chips)} virtual phones.", f"Ask for 1 to {MAX_PHONES}.")
    twins: Counter[str] = Counter()
    specs = []
    for chip in chips:
        if chip not in known:
            raise InputError(
                f"There is no virtual phone with the chip {chip!r}.",
                f"Use one of {', '.join(known)}, or run on real phones.",
            )
        twins[chip] += 1
        specs.append(known[chip] | {"serialno": f"VIRTUAL{chip.upper()}N{twins[chip]:02}"})
    return specs


class VirtualFarm:
    """One phone for each chip id; name a chip twice for twins.

    The phones run in a session of their own, so Ctrl-C leaves them up while the run tidies them.
    They stop when this process closes their pipe, however it ends.
    """

    address: str
    serials: list[str]
    folder: Path

    def __init__(
        self,
        chips: Sequence[str],
        *,
        apps: str = "farm.demo.app:APPS",
        env: Mapping[str, str] | None = None,
        prompts: bool = False,
    ) -> None:
        phones = [spec | {"prompts": prompts} for spec in _specs(chips)]
        self._config = {"phones": phones, "apps": apps, "env": dict(env or {})}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        adb = str(find_adb())
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "farm.demo.phones.host"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            self._send(self._config | {"adb": adb, "path": sys.path})
            status = self._ask("ensure")
            if not status["running"]:
                raise FarmFault(
                    f"{adb} did not start as the virtual phones' server.",
                    "Install Android's platform-tools 30 or later.",
                )
        except BaseException:
            self.__exit__()
            raise
        self.address, self.serials = status["address"], status["serials"]
        self.folder = Path(status["folder"])
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _send(self, message: Mapping[str, object]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(message, default=str).encode() + b"\n")
            self._process.stdin.flush()

    def _ask(self, op: str, **args: object) -> Any:
        replies = self._process.stdout
        assert replies
        with self._lock:
            self._send({"op": op, **args})
            line = select.select([replies], [], [], REPLY_SECONDS)[0] and replies.readline()
        if not line:
            raise FarmFault("The virtual phones' process has stopped.", "Run again.")
        reply = json.loads(line)
        if "error" in reply:
            raise InputError(f"The virtual phones refused {op} {args}: {reply['error']}")
        return reply["value"]

    @property
    def pids(self) -> list[int]:
        """The phones' process, the adb server of the moment, and the one that cleans up."""
        return list(self._ask("status")["pids"])

    def inject(self, serial: str, fault: str, **args: object) -> None:
        """Cause one of `faults.Faults` now, or `on` the phone's next matching journal entry.

        `on` is `install`, `pull`, `download` or a regular expression. `skip` lets that many
        matches pass first, and `delay` waits that many seconds more.
        """
        self._ask("inject", serial=serial, fault=fault, **args)

    def journal(self, serial: str) -> list[PhoneEvent]:
        return [PhoneEvent(*entry) for entry in self._ask("journal", serial=serial)]
