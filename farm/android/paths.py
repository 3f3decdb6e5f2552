"""Which paths on a phone the farm may remove."""

from __future__ import annotations

import re
import unicodedata

SCRATCH = "/data/local/tmp"
FARM_DIR = f"{SCRATCH}/dimensity-farm"

# Every name of shared storage, and memory cards.
SHARED = re.compile(
    r"(?:/sdcard|/mnt/sdcard|/data/media/\d+"
    r"|(?:/storage|/mnt/user/\d+|/mnt/runtime/\w+)"
    r"/(?:emulated/(?:\d+|legacy)|self/primary|primary|sdcard\d|[0-9a-f]{4}-[0-9a-f]{4}))"
    r"(?:/(?P<inside>.*))?"
)
# Folders that hold a person's files, or many apps'. Shared storage ignores case.
PROTECTED = re.compile(
    r"|alarms|audiobooks|backups?|bluetooth|coloros|documents|downloads?|miui|movies|music"
    r"|notifications|pictures|podcasts|recordings|ringtones|screenshots|tencent|whatsapp"
    r"|android(?:/[^/]+)?|dcim|dcim/camera(?:/.*)?|(?:dcim|pictures)/(?:screenshots|weixin)"
)


def check_removable(path: str) -> str:
    """Return the path, tidied, or raise ValueError with the reason that it must stay."""
    if not path.strip():
        raise ValueError("an empty path cannot be removed; name the app's own folder")
    if reason := _malformed(path):
        raise ValueError(f"{path!r} {reason}")
    tidy = "/" + "/".join(part for part in path.split("/") if part not in ("", "."))
    if reason := _shared_with_others(tidy):
        raise ValueError(f"{path!r} {reason}")
    return tidy


def _malformed(path: str) -> str:
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in path):
        return "holds a control character"
    if ".." in _as_compared(path).split("/"):
        return "holds '..'; write the full path"
    if not path.startswith("/"):
        return "is not an absolute path; start it with /sdcard/ or /data/local/tmp/"
    if "*" in path or "?" in path:
        return "holds a wildcard, which is never expanded; name the folder itself"
    return ""


def _shared_with_others(path: str) -> str:
    if path == FARM_DIR:
        return "is the farm's own folder"
    if path.startswith(f"{SCRATCH}/"):
        return ""
    shared = SHARED.fullmatch(_as_compared(path))
    if not shared:
        return "is not inside /sdcard/ or /data/local/tmp/; name the app's own folder there"
    if PROTECTED.fullmatch(shared["inside"] or ""):
        return "holds files that are not the app's; name the app's own folder"
    return ""


def _as_compared(path: str) -> str:
    """Shared storage ignores case and invisible characters; a stray space is surely a mistake."""
    visible = "".join(char for char in path if unicodedata.category(char) != "Cf")
    parts = (part.strip() for part in visible.casefold().split("/"))
    return "/" + "/".join(part for part in parts if part not in ("", "."))
