"""What `dumpsys package NAME` says, on Android 12 to 16."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import takewhile

NUMBER = r"([0-9]{1,19})"
USER = re.compile(rf"^ *User {NUMBER}:.* installed=true\b.*$", re.MULTILINE)


@dataclass(frozen=True)
class PackageInfo:
    version_code: int
    version_name: str
    uid: int
    allow_backup: bool
    debuggable: bool
    not_launched: bool
    first_install_time: str
    native_libraries: tuple[str, ...]  # Required and optional.
    users: tuple[int, ...]  # Those who have it installed: none when only its data was kept.
    target_sdk: int = 0
    last_update_time: str = ""


def parse_package(text: str, package: str) -> PackageInfo | None:
    # An updated system app is listed again further down, at its factory version.
    lines = _under(text, f"Package [{package}]")
    if not lines:
        return None
    block = "\n".join(lines)

    def field(pattern: str) -> str:
        found = re.search(pattern, block, re.MULTILINE)
        return found[1].strip() if found else ""

    flags = field(r"^ *(?:flags|pkgFlags)=\[(.*)\]").split()
    users = list(USER.finditer(block))
    libraries = _under(block, "usesNativeLibraries:") + _under(
        block, "usesOptionalNativeLibraries:"
    )
    return PackageInfo(
        version_code=int(field(rf"^ *versionCode={NUMBER}") or 0),
        version_name=field(r"^ *versionName=(.*)"),
        uid=int(field(rf"^ *(?:appId|userId)={NUMBER}") or 0),
        allow_backup="ALLOW_BACKUP" in flags,
        debuggable="DEBUGGABLE" in flags,
        not_launched=all("notLaunched=true" in user[0] for user in users),
        first_install_time=field(r"^ *firstInstallTime=(.*)"),
        last_update_time=field(r"^ *lastUpdateTime=(.*)"),
        native_libraries=tuple(line.strip() for line in libraries),
        users=tuple(int(user[1]) for user in users),
        target_sdk=int(field(rf"\btargetSdk={NUMBER}") or 0),
    )


def _under(text: str, heading: str) -> list[str]:
    """The lines indented below the first line that starts with the heading."""
    lines = (line for line in text.splitlines() if line.strip())
    first = next((line for line in lines if line.lstrip().startswith(heading)), "")
    return list(takewhile(lambda line: _indent(line) > _indent(first), lines))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
