"""The screen. Vendors freeze apps that are not in front of a lit, unlocked one."""

from __future__ import annotations

import re

from farm.android import settings
from farm.android.phone import Phone
from farm.android.replies import ALLOW_SHELL
from farm.clock import Deadline
from farm.errors import FarmFault

PNG_START = b"\x89PNG\r\n\x1a\n"
PNG_END = b"IEND\xaeB`\x82"
ANY_CHARGER = "7"
LONGEST_TIMEOUT_MS = str(2**31 - 1)
UNLOCK_SECONDS = 3


def screenshot(phone: Phone) -> bytes:
    data = phone.run_bytes(["screencap", "-p"])
    # A foldable prints a warning about its displays before the image.
    start = data.find(PNG_START)
    if start < 0 or not data.endswith(PNG_END):
        raise FarmFault(
            f"{phone.serial}: screencap gave no whole PNG ({len(data):,} bytes)",
            "Unlock the phone. A window marked secure cannot be captured.",
        )
    return data[start:]


def keep_awake(phone: Phone) -> None:
    """Wake and unlock the phone, and keep its screen on until `settings.restore`."""
    _stay_on(phone)
    phone.run(["input", "keyevent", "KEYCODE_WAKEUP"], check=False)
    for _ in Deadline(UNLOCK_SECONDS).polls(0.3):
        phone.run(["wm", "dismiss-keyguard"], check=False)
        if is_open(phone):
            return
    raise FarmFault(
        f"{phone.serial}: the screen is off or locked",
        f"Unlock the phone and set its screen lock to None. If it has none: {ALLOW_SHELL}",
        cause="screen-locked",
    )


def is_open(phone: Phone) -> bool:
    """Whether the screen is lit and unlocked."""
    return not is_locked(_policy(phone))


def needs_a_person(phone: Phone) -> bool:
    """Whether a PIN, a pattern or a password holds the screen, so that `keep_awake` would fail."""
    keyguard = _policy(phone).partition("KeyguardServiceDelegate")[2]
    return all(re.search(rf"^ *{key}=true\b", keyguard, re.M) for key in ("showing", "secure"))


def is_locked(policy: str) -> bool:
    """Whether `dumpsys window policy` shows a lock screen, or a phone asleep."""
    keyguard = policy.partition("KeyguardServiceDelegate")[2]
    signs = r"^ *(?:showing=true|interactiveState=INTERACTIVE_STATE_SLEEP)\b"
    return bool(re.search(signs, keyguard, re.MULTILINE))


def _policy(phone: Phone) -> str:
    return phone.run(["dumpsys", "window", "policy"]).stdout


def _stay_on(phone: Phone) -> None:
    # The first holds only on a charger, and some vendors cap the second. Either will do.
    held = [
        settings.put(phone, "global", "stay_on_while_plugged_in", ANY_CHARGER),
        settings.put(phone, "system", "screen_off_timeout", LONGEST_TIMEOUT_MS),
    ]
    if not any(held) and settings.get(phone, "global", "stay_on_while_plugged_in") in (None, "0"):
        raise FarmFault(
            f"{phone.serial}: the phone does not let adb keep its screen on",
            "Turn on 'Stay awake' in Developer options.",
            cause="screen-not-kept-on",
        )
