"""The results folder: what belongs in it, and reading and writing its summary."""

from __future__ import annotations

import json
import math
import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from farm.errors import FarmError, FarmFault, InputError
from farm.results.migrate import with_ledger
from farm.results.summary import Summary
from farm.storage import refuse_newer, write_atomic

SUMMARY = "summary.json"
ALLURE = "allure-results"
EVIDENCE = "cells"
"""The folder, inside the results, for all that a run saves beside its reports."""

_REPORTS = (SUMMARY, "junit.xml", ALLURE, "report.html", "summary.md", "support.json")
OURS = (*_REPORTS, EVIDENCE, "contact-sheet.html")
# A killed run leaves evidence and no summary: the marker says that those files are ours.
_MARKER = ".farm-results"


def read_summary(folder_or_file: Path) -> Summary:
    path = folder_or_file / SUMMARY if folder_or_file.is_dir() else folder_or_file
    again = "Name the results folder of a finished run."
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", again) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}", again) from None
    refuse_newer(path, data.get("format") if isinstance(data, dict) else None, 1)
    try:
        summary = Summary.model_validate(_plain(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path} is not a summary: {place}: {first['msg']}", again) from None
    for cell in summary.cells:
        for name in cell.paths:
            if _is_outside(path.parent, name):
                raise InputError(f"{path}: the evidence {name!r} is outside its folder", again)
    return summary if "ledger" in data else with_ledger(summary)


def write_summary(summary: Summary, folder: Path) -> None:
    write_atomic(folder / SUMMARY, summary.model_dump_json(indent=1) + "\n")


def storable(summary: Summary) -> Summary:
    """The summary without what JSON and SQLite refuse: lone surrogates, infinities and NaN."""
    data = summary.model_dump()
    try:  # There are nearly never any, and this is much faster than visiting each value.
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return Summary.model_validate(_plain(data))
    return summary


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items() if _finite(item)}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value if _finite(item)]
    return value


def _finite(value: object) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def evidence(folder: Path, name: str | None) -> Path | None:
    """The file that a cell names, if it is there and inside the folder."""
    if not name or _is_outside(folder, name):
        return None
    return folder / name if os.path.isfile(folder / name) else None  # noqa: PTH113 (never raises)


def _is_outside(folder: Path, name: str) -> bool:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or "\0" in name:
        return True
    return not Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder))


def prepare_folder(path: Path) -> None:
    """Remove what an earlier run wrote, and nothing else."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        found = [name for name in OURS if os.path.lexists(path / name)]
        # With `--alluredir`, Allure's plugin has already made its empty folder.
        filled = [name for name in found if not _is_empty_folder(path / name)]
        if filled and not _holds_results(path):
            raise InputError(
                f"{path} holds {', '.join(filled)}, which no farm run wrote",
                "Choose another folder for the results, or move those files.",
            )
        (path / _MARKER).touch()
        for name in filled:
            remove(path / name)
        if ALLURE in found:
            (path / ALLURE).mkdir(exist_ok=True)  # That plugin writes there during the run.
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"cannot keep results in {path}: {error.strerror}", "Name a folder that you can write."
        ) from None
    except OSError as error:
        raise FarmFault(
            f"cannot prepare {path}: {error.strerror}", "Check the disk, and its free space."
        ) from None


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _holds_results(path: Path) -> bool:
    if (path / _MARKER).exists():
        return True
    try:  # CI artifacts often lose hidden files.
        read_summary(path)
    except FarmError:
        return False
    return True


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def duplicate(source: Path, target: Path) -> None:
    """Copy a file that nobody will change. A hard link takes no time and no space."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)
