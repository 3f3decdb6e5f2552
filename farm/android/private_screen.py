"""Keeps other apps' notifications, and the matrix's secrets, out of screenshots and video.

Nothing can be removed from a video afterwards. So banners are switched off, and a picture of a
screen that still showed something private is not kept.
"""

from __future__ import annotations

import re

from farm.android import screen, settings
from farm.android.phone import Phone
from farm.errors import FarmFault
from farm.redaction import holds_secret

_FLAG = ["cmd", "statusbar", "send-disable-flag"]
_NOTIFICATION = re.compile(
    r'resource-id="[\w.]+:id/(?:expandableNotificationRow|status_bar_latest_event_content)"'
)
# The lock screen is in this window too.
_SHADE = re.compile(r"mCurrentFocus=Window\{[^}]* (?:NotificationShade|StatusBar)\}")
_NOTIFICATIONS = "other apps' notifications"
_SECRET = "a secret of the matrix, which a password field would hide"

_now: dict[str, str] = {}
_earlier: dict[str, str] = {}
"""By serial: what was private in the last dump of the screen, and in any since `begin`."""


def silence(phone: Phone) -> bool:
    """No banners until `settings.restore`. False if the phone refuses. They still arrive."""
    if settings.put(phone, "global", "heads_up_notifications_enabled", "0"):
        return True
    # Some vendors let the shell write no setting. This way also mutes them, so it comes second.
    command, back = [*_FLAG, "notification-alerts"], [[*_FLAG, "none"]]
    return settings.change(phone, "banners", command, back, may_lapse=True).code == 0


def notice(phone: Phone, dump: str) -> None:
    """Called with every dump of the screen."""
    _now[phone.serial] = ""
    if _NOTIFICATION.search(dump):
        _now[phone.serial] = _earlier[phone.serial] = _NOTIFICATIONS
    elif holds_secret(dump):
        _now[phone.serial] = _earlier[phone.serial] = _SECRET


def begin(phone: Phone) -> None:
    """A recording starts."""
    _earlier[phone.serial] = _now.get(phone.serial, "")


def shown(phone: Phone, *, since_begin: bool = False) -> str:
    """What the screen shows that is private, or ""."""
    if seen := (_earlier if since_begin else _now).get(phone.serial):
        return seen
    windows = phone.run(["dumpsys", "window", "displays"], check=False).stdout
    return _NOTIFICATIONS if _SHADE.search(windows) else ""


def screenshot(phone: Phone) -> bytes:
    """For evidence that is saved."""
    if private := shown(phone):
        raise FarmFault(f"no screenshot was kept, because the screen showed {private}")
    return screen.screenshot(phone)
