"""Lines that a phone leaves out of its log. Their absence then proves nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from farm.android import settings
from farm.android.phone import Phone

LEVELS = ("VERBOSE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
# The level of every tag, and of those under which the runtimes report.
LEVEL_PROPERTY = re.compile(
    r"(?:persist\.)?log\.tag(?:\.(?:tflite|litert|neuron|apusys|onnxruntime|ExecuTorch|MNNJNI))?"
)
QUOTA = re.compile(r" ([0-9]+) +[0-9]+ \w LOG_FLOWCTRL *: (.*DROPPED.*)$", re.MULTILINE)
ROWS = re.compile(r"rows\(([0-9]{1,12})\)")


def show_all(phone: Phone) -> tuple[str, ...]:
    """Let every level through until `settings.restore` or a reboot. Returns the gaps that stay."""
    props = phone.props()
    if not (limits := _limits(props)):
        return ()
    # Empty is Android's own default. VERBOSE would also switch on the system's debug logging.
    for key in limits:
        settings.change(phone, key, ["setprop", key, ""], [["setprop", key, props[key]]])
    return by_level(phone.props())


def by_level(props: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        f"{key}={props[key]} drops {', '.join(lost)} lines" for key, lost in _limits(props).items()
    )


def dropped(log: str, package: str, pids: Collection[int] = ()) -> tuple[str, ...]:
    """The gap that ColorOS's quota left in the app's lines, if the log tells of one."""
    name = rf"(?<![\w.]){re.escape(package)}(?![\w.])" if package else "(?!)"
    own = {*map(str, pids), *re.findall(rf"Start proc ([0-9]+):{name}", log)}
    notices = [text for pid, text in QUOTA.findall(log) if pid in own or re.search(name, text)]
    if not notices:
        return ()
    rows = sum(int(count) for text in notices for count in ROWS.findall(text))
    return (f"the phone dropped {rows or 'some'} of the app's lines, over its quota",)


def _limits(props: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The levels that each property drops. Android reads only a value's first letter."""
    kept_from = {"D": 1, "I": 2, "W": 3, "E": 4, "F": 5, "A": 5, "S": 6}
    return {
        key: LEVELS[: kept_from[value[0].upper()]]
        for key, value in props.items()
        if LEVEL_PROPERTY.fullmatch(key) and value[:1].upper() in kept_from
    }
