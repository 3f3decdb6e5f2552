"""A phone's Neuron stack, found by scanning: it follows the firmware, not the chip."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from farm.android import files
from farm.android.phone import DeniedFile, MissingFile, Phone

LIBRARY_FOLDERS = ("/system_ext/lib64", "/system/lib64", "/vendor/lib64", "/odm/lib64")
LIST_FOLDERS = ("/system/etc", "/system_ext/etc", "/vendor/etc")
LIBRARY = re.compile(r"lib(?:neuron|apuware|apusys|apu_).*\.so[.0-9]*")
ADAPTER = re.compile(r"libneuron\w*_adapter.*")
PUBLIC_LIST = re.compile(r"public\.libraries.*\.txt")
NODE = re.compile(r"apu.*|mdla.*|mtk[_-]apu.*")
MAIN_NODE = "/dev/apusys"


@dataclass(frozen=True)
class NpuStack:
    adapters: tuple[str, ...]  # File names.
    libraries: tuple[str, ...]  # Paths.
    public: tuple[str, ...]  # What an app may open, if its manifest declares it.
    nodes: Mapping[str, str]  # "present" or "denied"; an absent node is left out.
    denied: tuple[str, ...] = ()  # Folders and lists that the shell could not read.


def survey(phone: Phone) -> NpuStack:
    denied: list[str] = []

    def scan(folders: Iterable[str], name: re.Pattern[str]) -> list[str]:
        paths = []
        for folder in folders:
            # SELinux hides some entries of these folders from the shell, and at times all.
            names, hidden = files.scan(phone, folder)
            denied.extend([folder] if folder in hidden else [])
            names += [posixpath.basename(path) for path in hidden if path != folder]
            paths += [f"{folder}/{found}" for found in sorted(names) if name.fullmatch(found)]
        return paths

    platform = phone.run(["getprop", "ro.board.platform"]).stdout.strip()
    by_platform = [f"/vendor/lib64/{platform}"] if platform else []
    libraries = scan([*LIBRARY_FOLDERS, *by_platform], LIBRARY)
    public: list[str] = []
    for path in scan(LIST_FOLDERS, PUBLIC_LIST):
        try:
            public += parse_public_libraries(phone.read(path).decode(errors="replace"))
        except (DeniedFile, MissingFile):
            denied.append(path)
    nodes = {path: files.presence(phone, path) for path in [MAIN_NODE, *scan(["/dev"], NODE)]}
    return NpuStack(
        adapters=adapters_among(libraries),
        libraries=tuple(libraries),
        public=tuple(dict.fromkeys(public)),
        nodes={path: state for path, state in nodes.items() if state != "absent"},
        denied=tuple(denied),
    )


def adapters_among(paths: Iterable[str]) -> tuple[str, ...]:
    names = dict.fromkeys(map(posixpath.basename, paths))
    return tuple(name for name in names if ADAPTER.fullmatch(name))


def parse_public_libraries(text: str) -> list[str]:
    """A line is a name, then perhaps `32`, `64` or `nopreload`."""
    rows = (line.partition("#")[0].split() for line in text.splitlines())
    return [row[0] for row in rows if row and "32" not in row[1:]]
