"""The tables that an app shows or serves: its self-check, and its model's files. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from farm.errors import AppFailure
from farm.facts import Asset

Row = Mapping[str, Any]

UNKNOWN_SIZE = -1
_PASSED = {"true", "1", "ok", "pass", "passed", "success", "通过", "成功"}
_HASH = re.compile(r"[0-9a-f]{8,64}")


def find_rows(pattern: str, pages: Sequence[str], names: Iterable[str] = ("",)) -> list[Row]:
    """No row is an error if the text holds one of `names`: the app is not to blame for a pattern.

    Where a pattern has groups for both verdicts, which one matched is the verdict.
    """
    rows: list[Row] = []
    for match in (each for page in pages for each in re.finditer(pattern, page, re.MULTILINE)):
        row: dict[str, Any] = match.groupdict()
        if {"passed", "failed"} <= row.keys():
            row["passed"] = bool(row["passed"]) and not row["failed"]
        rows.append(row)
    if not rows and any(name in page for name in names for page in pages):
        raise _unreadable("the pattern finds no row", " | ".join(pages[0].splitlines()))
    return rows


def file_names(locked: Iterable[Asset]) -> list[str]:
    return [asset.path.rpartition("/")[2] for asset in locked]


def json_rows(answer: object, columns: Mapping[str, str], name: str) -> list[Row]:
    """A list of objects, or a mapping from each row's `name` to an object or to its one value."""
    if isinstance(answer, dict):
        return [{**_row(value, columns, name), name: key} for key, value in answer.items()]
    if isinstance(answer, list) and all(isinstance(item, dict) for item in answer):
        return [_row(item, columns, name) for item in answer]
    raise _unreadable("the answer is not a list of objects or a mapping", answer)


def _row(value: object, columns: Mapping[str, str], name: str) -> Row:
    if isinstance(value, dict):
        return value | {ours: value.get(theirs) for ours, theirs in columns.items()}
    if name == "path":
        return {"sha256": value}
    return {"code" if type(value) is int else "passed": value}


def graph_results(rows: Iterable[Row]) -> dict[str, bool]:
    """A graph passes only if every row about it says so."""
    results: dict[str, bool] = {}
    for row in rows:
        passed, code, failed = row.get("passed"), row.get("code"), row.get("failed")
        verdicts = [str(passed).strip().lower() in _PASSED] if passed is not None else []
        verdicts += [bool(re.fullmatch("(0x)?0+", str(code).strip()))] if code is not None else []
        verdicts += [not failed] if failed is not None else []
        if not (row.get("graph") and verdicts):
            raise _unreadable("a row of the self-check lacks `graph`, or `passed` or `code`", row)
        name = str(row["graph"]).strip()
        results[name] = results.get(name, True) and all(verdicts)
    return results


def listed_assets(rows: Iterable[Row], locked: Sequence[Asset]) -> list[Asset]:
    """The lock completes a hash that the app cuts short, and drops its folder from a path."""
    paths = {asset.path for asset in locked}
    assets: dict[str, Asset] = {}
    for row in rows:
        path, digest = str(row.get("path") or "").strip(), str(row.get("sha256")).strip().lower()
        if not (path and _HASH.fullmatch(digest)):
            raise _unreadable("a file's row lacks `path`, or 8 digits or more of `sha256`", row)
        endings = (path.split("/", cut)[-1] for cut in range(path.count("/") + 1))
        path = next((ending for ending in endings if ending in paths), path)
        known = next((asset for asset in locked if asset.sha256.startswith(digest)), None)
        size = re.sub("[, ]", "", str(row.get("bytes")))
        assets[path] = Asset(
            path,
            int(size) if size.isdecimal() else known.bytes if known else UNKNOWN_SIZE,
            known.sha256 if known else digest,
        )
    return list(assets.values())


def _unreadable(problem: str, value: object) -> AppFailure:
    fix = "compare the matrix's `collect`, `pattern` or `columns` with what the app gives"
    return AppFailure(f"{problem}: {str(value)[:300]}", fix, cause="protocol-error")
