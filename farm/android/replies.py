"""What `pm` and `am start` answer. Their exit codes differ by version, so the text decides."""

from __future__ import annotations

import re
from dataclasses import dataclass

from farm.errors import AppFailure, FarmError, FarmFault

ALLOW_SHELL = (
    "In Developer options, turn on 'USB debugging (Security settings)' (Xiaomi), or 'Disable "
    "permission monitoring' or 'Disable system optimization' (OPPO, OnePlus, realme)."
)
NOT_TEST_ONLY = "ColorOS also refuses an APK that is marked android:testOnly."
FARM_FIXES = {
    "storage": ("storage", "Free some storage on the phone."),
    "booting": ("booting", "Wait until the phone has booted, and unlock it once."),
}
# The APK's own defects, by a part of Android's code for them. Any other refusal is the phone's.
APK_FIXES = {
    "UPDATE_INCOMPATIBLE": "Sign this build with the same key as the installed one.",
    "SHARED_USER_INCOMPATIBLE": "Sign the apps that share a user id with one key.",
    "VERSION_DOWNGRADE": "Give this build a higher versionCode than the installed one.",
    "PERMISSION_MODEL_DOWNGRADE": "Do not lower targetSdk in an update.",
    "UID_CHANGED": "Do not change sharedUserId in an update.",
    "NO_MATCHING_ABIS": "Build the native libraries for arm64-v8a.",
    "CPU_ABI_INCOMPATIBLE": "Build the native libraries for arm64-v8a.",
    "MISSING_SHARED_LIBRARY": 'Declare libraries that some phones lack with required="false".',
    "MISSING_FEATURE": 'Declare features that some phones lack with required="false".',
    "MISSING_SPLIT": "List every split APK of the build in the matrix.",
    "OLDER_SDK": "Lower minSdk, or test on a newer Android.",
    "NEWER_SDK": "Raise or remove maxSdkVersion.",
    "DEPRECATED_SDK_VERSION": "Raise targetSdk.",
    "TEST_ONLY": "Build without android:testOnly.",
    "INSTALL_PARSE_FAILED": "Rebuild, align and sign the APK; check it with `apksigner verify`.",
    "INVALID_APK": "Rebuild the APK, and take all its splits from one build.",
    "DEXOPT": "Rebuild the APK: Android cannot compile its code.",
}
PROBLEMS = {
    "storage": r"INSUFFICIENT_STORAGE|not enough space|No space left|ENOSPC|Failed to allocate",
    "booting": r"still booting|Can't find service|Is the system running|Failure calling service",
    "absent": r"not installed for \d",
    "denied": r"SecurityException",
    "apk-unreadable": r"Unable to open file|Can't open file",
}


@dataclass(frozen=True)
class PmReply:
    ok: bool
    code: str | None  # Such as INSTALL_FAILED_ABORTED, or a vendor's number.
    problem: str | None  # A key of PROBLEMS.
    session: int | None


@dataclass(frozen=True)
class Launch:
    started: bool
    status: str  # "timeout" means slow, not failed.
    missing: bool  # There is no such activity, or the shell may not start it.


def parse_pm(text: str) -> PmReply:
    failure = re.search(r"Failure \[(?:([A-Z_]+|-?[0-9]+)[:\]])?", text)
    # From Android 15, an install with warnings exits 1 although it worked.
    done = re.search(r"^(?:Success\b|Completed with warning)", text, re.MULTILINE)
    session = re.search(r"created install session \[([0-9]{1,10})\]", text)
    return PmReply(
        ok=bool(done and not failure),
        code=failure[1] if failure else None,
        problem=next((name for name, sign in PROBLEMS.items() if re.search(sign, text)), None),
        session=int(session[1]) if session else None,
    )


def parse_paths(text: str) -> list[str]:
    """The APKs that `pm path` lists."""
    return re.findall(r"^package:(\S+)", text, re.MULTILINE)


def install_error(reply: PmReply, message: str, advice: str = "") -> FarmError:
    """Whose fault a failed install is, and what to change. `advice` names the phone's settings."""
    if reply.problem != "storage":
        for part, fix in APK_FIXES.items():
            if part in (reply.code or ""):
                return AppFailure(message, fix, cause="install-failed")
    if reply.code in ("INSTALL_FAILED_CONFLICTING_PROVIDER", "INSTALL_FAILED_DUPLICATE_PERMISSION"):
        return FarmFault(message, "Uninstall the other app that it names.", cause="install-refused")
    if reply.code == "INSTALL_FAILED_ALREADY_EXISTS":
        return FarmFault(message, "Uninstall the app for all users.", cause="leftover")
    advice = f"Unlock the phone. {advice} {NOT_TEST_ONLY * (reply.code == '-99')}".strip()
    cause, fix = FARM_FIXES.get(reply.problem or "", ("install-refused", advice))
    return FarmFault(message, fix, cause=cause)


def parse_launch(text: str) -> Launch:
    # Android 12 to 14 exit 0 after an error.
    status = re.search(r"^Status: (\w+)", text, re.MULTILINE)
    failed = re.search(r"^(?:Error|Exception|Security exception)", text, re.MULTILINE)
    return Launch(
        started=bool(status and not failed),
        status=status[1] if status else "",
        missing=bool(re.search(r"does not exist|unable to resolve Intent|not exported", text)),
    )
