"""The memory that an app itself holds, and the most that its phone's system allows."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from farm.android import vendor
from farm.android.phone import Phone
from farm.sizes import size_text

NEAR = 0.85
PROCESS = re.compile(r"^ *([0-9]+) +([0-9]+) +(\S.*?)\s*$", re.MULTILINE)
# The summary, else the table's last row. Both count pages that were swapped out.
PSS = (r"\bTOTAL(?: PSS)?: +([0-9]{1,12})", r"^ *TOTAL +([0-9]{1,12})")
BUFFER_FIELD = re.compile(r"^(/proc/\S+?):(ino|size|exp_name):\s*(\S+)", re.MULTILINE)

AS_AN_APP = (
    'echo 0 >/proc/self/oom_score_adj; log -p i -t "$0" "Start proc $$:program/shell"; exec "$@"'
)
"""A script for `sh -c`, before a log tag and a command. It logs the program's pid as Android would.

adbd's children are the last that the kernel kills. So a program that took all the memory would
bring down the owner's apps and the system, where an app in front would itself be killed.
"""


@dataclass(frozen=True)
class AppMemory:
    """In bytes."""

    pss: int
    """Of all the app's processes, and the programs that they started."""
    largest: int
    """The PSS of the largest one. A vendor's ceiling applies to each process."""
    dma: int | None
    """The DMA buffers that they have open. Android shows these only for a debuggable build."""


def read(phone: Phone, name: str) -> AppMemory | None:
    """`name` is a package or a program. None if it is not running, or Android does not say."""
    pids = parse_processes(phone.run(["ps", "-A", "-o", "PID,PPID,NAME"], check=False).stdout, name)
    # Without --local, Android calls into the app and makes it collect garbage.
    dumps = (phone.run(["dumpsys", "meminfo", "--local", pid], check=False) for pid in pids)
    sizes = [size for dump in dumps if (size := parse_pss(dump.stdout)) is not None]
    return AppMemory(sum(sizes), max(sizes), _dma(phone, name, pids)) if sizes else None


def ceiling(phone: Phone) -> int | None:
    """The PSS above which this phone's system is known to stop an app, even one in front."""
    props = phone.props()
    return vendor.system_of(props).memory_ceiling(props)


def near_ceiling(largest: int, limit: int | None) -> str:
    """A warning, or "" while there is room."""
    if not limit or largest < NEAR * limit:
        return ""
    return (
        f"the app held {size_text(largest)}, and this phone's system stops an app that "
        f"holds more than {size_text(limit)}"
    )


def parse_processes(text: str, name: str) -> list[str]:
    """The ids of the processes with this name or `name:suffix`, and of their descendants."""
    rows = PROCESS.findall(text)
    found = [pid for pid, _, own in rows if posixpath.basename(own).partition(":")[0] == name]
    for parent in found:
        found += [pid for pid, ppid, _ in rows if ppid == parent and pid not in found]
    return found


def parse_pss(text: str) -> int | None:
    matches = (re.search(pattern, text, re.MULTILINE) for pattern in PSS)
    # Android prints zeros for a process whose pages it could not read.
    return next((int(match[1]) * 1024 or None for match in matches if match), None)


def parse_buffers(text: str) -> int | None:
    """The bytes in DMA buffers, from lines of fdinfo. A buffer that is open twice counts once."""
    opened: dict[str, dict[str, str]] = {}
    for path, key, value in BUFFER_FIELD.findall(text):
        opened.setdefault(path, {})[key] = value
    sizes = {
        fields.get("ino", path): int(fields["size"])
        for path, fields in opened.items()
        if "exp_name" in fields and fields.get("size", "").isdecimal()
    }
    return sum(sizes.values()) if opened else None


def _dma(phone: Phone, name: str, pids: list[str]) -> int | None:
    grep = ["grep", "-rsE", "^(ino|size|exp_name):", *(f"/proc/{pid}/fdinfo" for pid in pids)]
    as_app = parse_buffers(phone.run(["run-as", name, *grep], check=False).stdout)
    # A native program belongs to the shell.
    return parse_buffers(phone.run(grep, check=False).stdout) if as_app is None else as_app
