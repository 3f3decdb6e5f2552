"""An app's processes and activities."""

from __future__ import annotations

import re
from typing import NamedTuple

from farm.android.exits import Exit, parse_exits
from farm.android.phone import Phone
from farm.android.replies import parse_launch
from farm.errors import AppFailure, FarmFault

START_SECONDS = 90
# With any other intent, Android stacks a second copy of the activity on a running app, and from
# Android 16 an app may refuse an intent that has no action.
AS_LAUNCHER = ["-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER"]
RECORD = r" ?ActivityRecord\{\S+ u[0-9]+ ([\w.]+/[\w.$]*)"
# The first names the one focused activity. The others appear once for each task or display.
RESUMED = (r"^ *ResumedActivity:", r"\btopResumedActivity=", r"\bmResumedActivity:")


class Front(NamedTuple):
    package: str
    opened_by_app: bool
    """It is the app, or something that the app opened, such as a picker."""


def start(phone: Phone, package: str, activity: str) -> None:
    """Open a launcher activity, as a tap on its icon does. A slow start is no failure."""
    component = activity if "/" in activity else f"{package}/{activity}"
    argv = ["am", "start", "-W", *AS_LAUNCHER, "-n", component]
    output = phone.run(argv, timeout=max(phone.timeout, START_SECONDS), check=False)
    launch = parse_launch(output.text)
    if launch.started:
        return
    message = f"{phone.serial}: cannot start {component}: {output.brief}"
    if launch.missing:
        raise AppFailure(message, "Name an activity that the app's manifest exports.")
    raise FarmFault(message, "Unlock the phone, and check that it has finished booting.")


def force_stop(phone: Phone, package: str) -> None:
    phone.run(["am", "force-stop", package])


def pids(phone: Phone, name: str) -> list[int]:
    output = phone.run(["pidof", name], check=False)
    if output.code > 1:
        raise FarmFault(f"{phone.serial}: pidof failed: {output.brief}")
    return [int(word) for word in output.stdout.split() if word.isdecimal()]


def foreground(phone: Phone) -> str | None:
    """The package in front. Android names one even while the screen is off or locked."""
    return parse_foreground(_activities(phone))


def front_activity(phone: Phone) -> str | None:
    """The activity in front, as `package/class`."""
    return _parse_front(_activities(phone))


def front_of(phone: Phone, package: str) -> Front | None:
    """What is in front, as the app with this package sees it."""
    return parse_front_of(_activities(phone), package)


def parse_front_of(text: str, package: str) -> Front | None:
    if not (front := _parse_front(text)):
        return None
    name, end = re.escape(package), r"\}? t([0-9]+)"
    task = re.search(f"ResumedActivity.*{re.escape(front)}{end}", text)
    in_its_task = task and task[1] in re.findall(rf" u[0-9]+ {name}/[\w.$]*{end}", text)
    record = rf"\* Hist.* {re.escape(front)}\b.*\n(?:.*\n){{0,2}}?.*launchedFromPackage={name} "
    owner = front.partition("/")[0]
    return Front(owner, bool(owner == package or in_its_task or re.search(record, text)))


def parse_foreground(text: str) -> str | None:
    front = _parse_front(text)
    return front and front.partition("/")[0]


def _activities(phone: Phone) -> str:
    return phone.run(["dumpsys", "activity", "activities"]).stdout


def _parse_front(text: str) -> str | None:
    found = (re.search(label + RECORD, text, re.MULTILINE) for label in RESUMED)
    return next((match[1] for match in found if match), None)


def exit_info(phone: Phone, package: str) -> tuple[str, list[Exit]]:
    """Why the app's processes ended, newest first. Uninstalling erases this."""
    text = phone.run(["dumpsys", "activity", "exit-info", package]).stdout
    return text, parse_exits(text)
