"""A shell with a closed grammar: one command, of plain or quoted words.

`@applet("dumpsys battery")` adds a command or a subcommand, and the longest name that fits wins.
Every module in `applets/` is loaded. So is the apps' module, which can add a pushed program's
stand-in under that program's file name.
"""

from __future__ import annotations

import getopt
import re
import shlex
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from farm.demo.phones.adbd import Hangup
from farm.demo.phones.device import Device
from farm.demo.phones.disk import Disk

GRAMMAR = re.compile(r"""(?:[\w@%+=:,./ -]|'[^']*'|"[^"$`\\]*"|\\[^\n])*""")
ADB_LOGCAT = re.compile(r"""^export ANDROID_LOG_TAGS="?(?:'')?"?; exec (?=logcat)""")
NEEDS_BOOT = {"pm": "package", "am": "activity"}
UNSUPPORTED = 125


class Refusal(Exception):
    """Ends a command with this text on stderr."""

    def __init__(self, text: str, code: int = 1) -> None:
        super().__init__(text)
        self.code = code


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass
class ShellCall:
    """One running command."""

    device: Device
    send: Callable[[int, bytes], None]
    read: Callable[[int], bytes]
    hangup: threading.Event
    env: dict[str, str] = field(default_factory=dict)
    code: int = 0
    as_app: Disk | None = None  # under `run-as`

    @property
    def disk(self) -> Disk:
        return self.as_app or self.device.shell_disk

    def write(self, data: bytes | str) -> None:
        self.send(1, encode(data) if isinstance(data, str) else data)

    def say(self, *lines: str) -> None:
        self.write("".join(f"{line}\n" for line in lines))

    def fail(self, text: str, code: int = 1) -> None:
        self.code = code
        self.send(2, encode(text + "\n"))

    def sleep(self, seconds: float) -> None:
        if self.hangup.wait(seconds):
            raise Hangup

    def each(self, paths: Iterable[str], complaint: str, work: Callable[[str], object]) -> None:
        """Work on each path. As in toybox, a failure is reported and the rest go on."""
        for path in paths:
            try:
                work(path)
            except OSError as error:
                self.fail(f"{complaint.format(path)}: {error.strerror}")


Applet = Callable[[ShellCall, list[str]], None]
APPLETS: dict[tuple[str, ...], Applet] = {}


def applet(*names: str) -> Callable[[Applet], Applet]:
    def register(function: Applet) -> Applet:
        APPLETS.update({tuple(name.split()): function for name in names})
        return function

    return register


def options(args: list[str], short: str, *long: str) -> tuple[dict[str, str], list[str]]:
    found, rest = getopt.gnu_getopt(args, short, list(long))
    return dict(found), rest


def split(line: str) -> list[str]:
    line = ADB_LOGCAT.sub("", line)
    if not line.strip() or not GRAMMAR.fullmatch(line):
        raise Refusal(f"virtual phone: only one command of quoted words runs: {line}", UNSUPPORTED)
    return shlex.split(line)


def run(call: ShellCall, line: str) -> int:
    call.device.note(line)
    call.sleep(0)
    try:
        execute(call, split(line))
    except Refusal as refusal:
        call.fail(str(refusal), refusal.code)
    except (getopt.GetoptError, LookupError, ValueError) as error:
        call.fail(f"virtual phone: cannot run `{line}`: {error!r}", UNSUPPORTED)
    return call.code


def execute(call: ShellCall, argv: list[str]) -> None:
    program = argv[0].removeprefix("/system/bin/")
    if "/" in program and call.device.root.exists(program):
        call.device.apps()
        program = program.rpartition("/")[2]
    words = (program, *argv[1:])
    if words[:2] in (("cmd", "package"), ("cmd", "activity")):
        words = ("pm" if words[1] == "package" else "am", *words[2:])
    if words[0] in NEEDS_BOOT and not call.device.booted:
        raise Refusal(f"cmd: Can't find service: {NEEDS_BOOT[words[0]]}", 20)
    if words[:2] == ("cmd", "connectivity") and "firewall" in call.device.missing:
        raise Refusal(f"Unknown command: {words[2]}", 255)
    if program in call.device.missing:
        raise Refusal(f"/system/bin/sh: {argv[0]}: inaccessible or not found", 127)
    for length in (3, 2, 1):
        if function := APPLETS.get(words[:length]):
            return function(call, list(words[length:]))
    if any(name[0] == words[0] for name in APPLETS):
        raise Refusal(f"virtual phone: cannot run `{shlex.join(argv)}`", UNSUPPORTED)
    raise Refusal(f"/system/bin/sh: {argv[0]}: inaccessible or not found", 127)
