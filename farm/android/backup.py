"""Auto Backup restores an app's old data as part of installing it. A fresh install forbids that."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from farm.android import settings
from farm.android.phone import Phone
from farm.errors import FarmFault

CHANGE = "auto-restore"
SETTING = ("secure", "backup_auto_restore")
NO_BACKUP_SERVICE = re.compile(r"not activated|Could not access the Backup Manager|not found")


@contextlib.contextmanager
def no_restore(phone: Phone) -> Iterator[None]:
    with settings.undoing(phone, CHANGE):
        if settings.get(phone, *SETTING) != "0":
            _turn_off(phone)
        yield


def _turn_off(phone: Phone) -> None:
    # The service reads the setting only at boot, so it takes bmgr to change it. An unset value
    # means on, so turning it on is the way back from both.
    back = [["bmgr", "autorestore", "true"]]
    output = settings.change(phone, CHANGE, ["bmgr", "autorestore", "false"], back)
    if "now disabled" in output.text:
        return
    settings.forget(phone, CHANGE)
    if not NO_BACKUP_SERVICE.search(output.text):
        raise FarmFault(
            f"{phone.serial}: cannot keep Auto Backup from restoring old data: {output.brief}",
            "Turn off 'Automatic restore' in the phone's backup settings.",
            cause="leftover",
        )
