"""Install, inspect and remove apps. Nothing here uninstalls or launches as a side effect."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from farm.android import vendor
from farm.android.package_info import PackageInfo, parse_package
from farm.android.phone import FARM_DIR, Phone
from farm.android.prompts import PromptPolicy, PromptWatch
from farm.android.replies import (
    ALLOW_SHELL,
    FARM_FIXES,
    PmReply,
    install_error,
    parse_pm,
)
from farm.clock import Deadline
from farm.errors import FarmFault, InputError, PhoneLost

__all__ = ["PackageInfo", "clear", "grant", "info", "install", "present", "uninstall"]

ALL_FILES = "MANAGE_EXTERNAL_STORAGE"
# The package manager may not read /sdcard.
STAGING = f"{FARM_DIR}/install"
REMOVAL_SECONDS = 300
TIDY_SECONDS = 5
NOT_RUNTIME = re.compile(
    r"not a changeable permission type|Unknown permission|is managed by role|has not requested"
)


def info(phone: Phone, package: str) -> PackageInfo | None:
    """None unless some user has the app installed."""
    found = _look_up(phone, package)
    return found if found and found.users else None


def present(phone: Phone, package: str) -> bool:
    """Whether anything of the app is there: any user's copy, or data kept after an uninstall."""
    return _look_up(phone, package) is not None


def install(
    phone: Phone,
    apks: Sequence[Path],
    *,
    timeout: float,
    replace: bool = False,
    prompts: PromptPolicy | None = None,
) -> str:
    """Install one APK, or a base and its splits. `timeout` starts once they are on the phone.

    Returns the activity of the vendor's prompt, if one was seen.
    """
    sizes = _sizes(apks)
    try:
        for index, apk in enumerate(apks):
            phone.push(apk, f"{STAGING}/{index}.apk")
        watch = PromptWatch(phone, prompts or PromptPolicy())
        _install_staged(phone, apks[0].name, sizes, Deadline(timeout), replace, watch)
        return watch.prompt
    finally:
        _tidy(phone, ["rm", "-rf", STAGING])


def uninstall(phone: Phone, package: str) -> None:
    """Remove the app and its data for every user, and prove that it is gone."""
    # pm prints one failure both for an absent app and for a refusal, so look afterwards.
    output = phone.run(["pm", "uninstall", package], timeout=REMOVAL_SECONDS, check=False)
    left = _look_up(phone, package)
    if left is None:
        return
    for user in left.users:
        argv = ["pm", "uninstall", "--user", str(user), package]
        phone.run(argv, timeout=REMOVAL_SECONDS, check=False)
    if not present(phone, package):
        return
    message = f"{phone.serial}: {package} is still there after `pm uninstall`: {output.brief}"
    if parse_pm(output.text).problem == "booting":
        raise _booting(message)
    raise FarmFault(
        message,
        "Remove it by hand, from work profiles and app clones too. A device administrator must "
        "be deactivated first.",
        cause="leftover",
    )


def clear(phone: Phone, package: str) -> None:
    output = phone.run(["pm", "clear", package], timeout=REMOVAL_SECONDS, check=False)
    reply = parse_pm(output.text)
    if not reply.ok:
        fix = ALLOW_SHELL if reply.problem == "denied" else "Check that the app is installed."
        raise FarmFault(f"{phone.serial}: cannot clear {package}: {output.brief}", fix)


def grant(phone: Phone, package: str, permissions: Iterable[str]) -> list[str]:
    """Grant runtime permissions, and return those refused. ColorOS refuses `pm install -g`."""
    refused = []
    for permission in permissions:
        argv = ["pm", "grant", package, permission]
        if permission == f"android.permission.{ALL_FILES}":  # A switch in Settings, not a dialog.
            argv = ["appops", "set", "--uid", package, ALL_FILES, "allow"]
        output = phone.run(argv, check=False)
        if output.code and not NOT_RUNTIME.search(output.text):
            refused.append(permission)
    return refused


def _look_up(phone: Phone, package: str) -> PackageInfo | None:
    output = phone.run(["dumpsys", "package", package], check=False)
    found = parse_package(output.stdout, package)
    if found is None and "Unable to find package" not in output.text:
        # Silence from a package manager that is down must not count as absence.
        raise _booting(f"{phone.serial}: the package manager does not answer: {output.brief}")
    return found


def _booting(message: str) -> FarmFault:
    cause, fix = FARM_FIXES["booting"]
    return FarmFault(message, fix, cause=cause)


def _sizes(apks: Sequence[Path]) -> list[int]:
    if not apks:
        raise InputError("there is no APK to install", "Name one in the matrix, or with --apk.")
    try:
        return [apk.stat().st_size for apk in apks]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}", "Check the APK's path.") from None


def _install_staged(
    phone: Phone, name: str, sizes: list[int], deadline: Deadline, replace: bool, watch: PromptWatch
) -> None:
    subject = f"{phone.serial}: {name} did not install"

    def pm(*arguments: str) -> PmReply:
        output = phone.run(["pm", *arguments], timeout=deadline.left, check=False)
        reply = parse_pm(output.text)
        if not reply.ok:
            advice = vendor.advice(
                phone.props(), "input" if reply.problem == "denied" else "install"
            )
            raise install_error(reply, f"{subject}: {output.brief}", advice)
        return reply

    session = str(
        pm("install-create", "-t", "-r" if replace else "-R", "-S", str(sum(sizes))).session
    )
    try:
        for index, size in enumerate(sizes):
            pm("install-write", "-S", str(size), session, f"{index}.apk", f"{STAGING}/{index}.apk")
        watch.commit(lambda: pm("install-commit", session), subject)
    except BaseException:
        _tidy(phone, ["pm", "install-abandon", session])
        raise


def _tidy(phone: Phone, argv: list[str]) -> None:
    """Clean up without hiding the error that led here."""
    with contextlib.suppress(PhoneLost):
        phone.run(argv, timeout=min(phone.timeout, TIDY_SECONDS), check=False)
