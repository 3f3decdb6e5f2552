"""Builds of the demo app. A build's flaws are data in its APK, which the app reads."""

from __future__ import annotations

import io
import json
import struct
import zipfile
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path

from farm.errors import InputError
from farm.storage import write_atomic

BUILD_FILE = "assets/build.json"
ADAPTERS = ("libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.9.mtk.so")
_BASE = Path(__file__).with_name("base.apk")
_STRINGS, _START, _END = 0x0001, 0x0102, 0x0103


class Flaw(StrEnum):
    ONE_STEP_TABLE = "one-step-table"
    NO_BACKFILL = "no-backfill"
    CHIPLESS_TOKEN = "chipless-token"
    MT6991_CACHES = "mt6991-caches"
    NO_PUBLISHED_CACHES = "no-published-caches"
    TRUSTS_SIZE = "trusts-size"
    FIRST_ADAPTER = "first-adapter"
    UNDECLARED_ADAPTER = "undeclared-adapter"
    KEEPS_WORKSPACE = "keeps-workspace"
    HUGE_BUFFERS = "huge-buffers"
    OLD_BLOCKLIST = "old-blocklist"
    MT6899_FAST_PATH = "mt6899-fast-path"
    EARLY_NOTICE = "early-notice"
    EIGHT_FOR_SEVEN = "eight-for-seven"
    COPIES_WEIGHTS = "copies-weights"
    NEXT_ROW = "next-row"
    FUSED_GELU = "fused-gelu"


def make_build(path: Path, version_code: int, flaws: Iterable[str] = ()) -> Path:
    """Writes an APK. It is unsigned, so only a virtual phone installs it."""
    flaws = sorted(flaws)
    if unknown := set(flaws) - set(Flaw):
        raise InputError(f"The demo has no flaw {min(unknown)!r}.", f"Use {', '.join(Flaw)}.")
    undeclared = ADAPTERS[1] if Flaw.UNDECLARED_ADAPTER in flaws else None
    with zipfile.ZipFile(_BASE) as base:
        entries = {name: base.read(name) for name in base.namelist() if "META-INF" not in name}
    entries[BUILD_FILE] = json.dumps({"flaws": flaws}).encode()
    entries["AndroidManifest.xml"] = _edit(entries["AndroidManifest.xml"], version_code, undeclared)
    apk = io.BytesIO()
    with zipfile.ZipFile(apk, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    write_atomic(path, apk.getvalue())
    return path


def _edit(manifest: bytes, version_code: int, undeclared: str | None) -> bytes:
    """Binary XML is a row of chunks: the strings, then one for each tag that opens or closes."""
    strings: list[str] = []
    body = bytearray()
    dropping = False
    for kind, chunk in _chunks(manifest):
        if kind == _STRINGS:
            strings = _strings(chunk)
        elif kind == _START:
            for at in range(36, len(chunk), 20):
                name, text = struct.unpack_from("<4xii", chunk, at)
                if strings[name] == "versionCode":
                    struct.pack_into("<I", chunk, at + 16, version_code)
                dropping |= text >= 0 and strings[text] == undeclared
        if not dropping:
            body += chunk
        dropping &= kind != _END
    return manifest[:4] + struct.pack("<I", 8 + len(body)) + body


def _chunks(manifest: bytes) -> Iterator[tuple[int, bytearray]]:
    at = 8
    while at < len(manifest):
        kind, size = struct.unpack_from("<H2xI", manifest, at)
        yield kind, bytearray(manifest[at : at + size])
        at += size


def _strings(pool: bytearray) -> list[str]:
    count, start = struct.unpack_from("<8xI8xI", pool)
    places = [start + offset for offset in struct.unpack_from(f"<{count}I", pool, 28)]
    return [pool[at + 2 : at + 2 + 2 * pool[at]].decode("utf-16-le") for at in places]
