"""Whether the farm may wipe an app, or confirm a prompt. The marks live on the phone."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

from farm.android import files, packages
from farm.android.phone import FARM_DIR, Phone
from farm.android.prompts import PromptPolicy
from farm.android.vendor import Dialog
from farm.errors import FarmFault
from farm.matrix.phones import Installs
from farm.pool.discovery import Unit

_ENROLLED = f"{FARM_DIR}/enrolled"
_STAMP = "%Y%m%d%H%M%S"


def may_wipe(phone: Phone, unit: Unit, package: str) -> bool:
    """True too when the app is not there, since nothing of it can then be lost."""
    return _is_listed(unit) or not packages.present(phone, package) or _consents(phone, package)


def refusal(unit: Unit, package: str) -> FarmFault:
    """The error for a phone on which `may_wipe` is false."""
    return FarmFault(
        f"{unit.id} holds a copy of {package} that the farm did not install, and a run would "
        "wipe it with its data",
        f"Uninstall it, or run `farm enrol {unit.id}` if the phone is meant for tests.",
        cause="wipe-refused",
    )


def prompt_policy(
    phone: Phone, unit_id: str, installs: Installs | None, names: Sequence[str] = ()
) -> PromptPolicy:
    """Prompts are confirmed only if both the matrix and the phone's owner say so."""
    installs = installs or Installs()
    steps = [] if installs.confirm else ["set `installs.confirm: true` in the matrix"]
    steps += [] if is_enrolled(phone) else [f"run `farm enrol {unit_id}`"]
    to_allow = f"To let the farm confirm prompts, {' and '.join(steps)}." if steps else ""
    dialogs = [Dialog(**dialog.model_dump()) for dialog in installs.dialogs]
    return PromptPolicy((*names, *installs.names), dialogs, to_allow)


def mark_installing(phone: Phone, package: str, seconds: float = 300) -> None:
    """Call just before an install that may take `seconds`, in case the run dies before its mark."""
    now = _digits(phone.run(["date", "+%Y-%m-%d %H:%M:%S"]).stdout)
    files.mkdir(phone, f"{_marks(package)}/from-{now}-{round(seconds)}")


def mark_installed(phone: Phone, package: str) -> None:
    """Record that this very install is the farm's. Call it after an upgrade too."""
    if info := packages.info(phone, package):
        mark = _mark_of(info)
        files.mkdir(phone, f"{_marks(package)}/{mark}")
        if older := [f"{_marks(package)}/{n}" for n in _read_marks(phone, package) if n != mark]:
            phone.run(["rm", "-rf", *older])


def enrol(phone: Phone) -> None:
    files.mkdir(phone, _ENROLLED)


def unenrol(phone: Phone) -> None:
    phone.run(["rm", "-rf", _ENROLLED])


def is_enrolled(phone: Phone) -> bool:
    return files.presence(phone, _ENROLLED) == "present"


def _is_listed(unit: Unit) -> bool:
    own = {serial.casefold() for serial in (unit.serial, unit.identity.serialno) if serial}
    return any(serial.casefold() in own for serial in unit.chip.serials)


def _consents(phone: Phone, package: str) -> bool:
    if is_enrolled(phone):
        return True
    info = packages.info(phone, package)
    if info is None or not _digits(info.last_update_time):
        return False
    marks = _read_marks(phone, package)
    return _mark_of(info) in marks or any(_was_announced(m, info.last_update_time) for m in marks)


def _mark_of(info: packages.PackageInfo) -> str:
    # A person's update in place keeps the first install's time, so the last one is what counts.
    return f"at-{_digits(info.last_update_time)}-{info.uid}-{info.version_code}"


def _was_announced(mark: str, installed: str) -> bool:
    if match := re.fullmatch(r"from-([0-9]{14})-([0-9]{1,9})", mark):
        with contextlib.suppress(ValueError):
            began, ended = (datetime.strptime(t, _STAMP) for t in (match[1], _digits(installed)))
            return 0 <= (ended - began).total_seconds() <= int(match[2])
    return False


def _marks(package: str) -> str:
    return f"{FARM_DIR}/installs/{package}"


def _read_marks(phone: Phone, package: str) -> list[str]:
    return phone.run(["ls", _marks(package)], check=False).stdout.splitlines()


def _digits(time: str) -> str:
    return re.sub(r"[^0-9]", "", time)
