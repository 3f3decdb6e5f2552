"""Whether a build's native code is aligned for a phone's memory pages."""

from __future__ import annotations

import struct
import zipfile
from typing import IO

from farm.android.apk import Build
from farm.facts import Finding
from farm.words import some

LARGE_PAGE = 16 * 1024
_COMPATIBLE_SDK = 36
_PT_LOAD = 1
_ELF_64 = b"\x7fELF\x02\x01"


def unaligned_libraries(build: Build, abi: str, page: int = LARGE_PAGE) -> list[str]:
    """The native code that a phone with pages of this size cannot load."""
    found = []
    for path in build.paths if abi in build.abis else ():
        if not zipfile.is_zipfile(path):
            with path.open("rb") as program:
                if _has_small_segments(program, page):
                    found.append(path.name)
            continue
        with zipfile.ZipFile(path) as apk, path.open("rb") as raw:
            for info in apk.infolist():
                if not (info.filename.startswith(f"lib/{abi}/") and info.filename.endswith(".so")):
                    continue
                with apk.open(info) as library:
                    small = _has_small_segments(library, page)
                # A library that is not extracted is mapped straight from the APK.
                mapped = not build.extracts_libraries and info.compress_type == zipfile.ZIP_STORED
                if small or (mapped and _start(raw, info) % page):
                    found.append(info.filename.rpartition("/")[2])
    return found


def alignment_fault(build: Build, abi: str, page: int, phones: str) -> Finding | None:
    """The finding for phones whose pages have this size, if the build's libraries do not fit."""
    if page <= 4096 or not (names := unaligned_libraries(build, abi, page)):
        return None
    return Finding(
        "library-not-loadable",
        f"{some(names)} in {build.paths[0].name}: not aligned for the {page // 1024} KB memory "
        f"pages of {phones}.",
        "Link with -Wl,-z,max-page-size=16384, which NDK r28 does by default, and pack with "
        "Android Gradle Plugin 8.5.1 or later, or with `zipalign -P 16`.",
    )


def runs_unaligned(build: Build, sdk: int) -> bool:
    """Android 16 starts such an app in a compatibility mode, behind a warning. Not a program."""
    return bool(build.package) and sdk >= _COMPATIBLE_SDK


def _has_small_segments(file: IO[bytes], page: int) -> bool:
    """Only 64-bit Arm and x86 code counts: a library for a DSP is not mapped into the app."""
    head = file.read(64 * 1024)
    try:
        machine, table, size, count = struct.unpack_from("<18xH12xQ14xHH", head)
        if not head.startswith(_ELF_64) or machine not in (62, 183):
            return False
        segments = [struct.unpack_from("<I44xQ", head, table + n * size) for n in range(count)]
    except (struct.error, OverflowError):
        return False
    return any(kind == _PT_LOAD and alignment < page for kind, alignment in segments)


def _start(apk: IO[bytes], info: zipfile.ZipInfo) -> int:
    """Where an entry's bytes begin. The padding is in its local header alone."""
    apk.seek(info.header_offset + 26)
    name, extra = struct.unpack("<HH", apk.read(4))
    return int(info.header_offset + 30 + name + extra)
