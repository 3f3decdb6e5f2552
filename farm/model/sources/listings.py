"""The forms in which hosts list a model's files. Pure: a bad listing raises ValueError."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

import lxml.etree
import lxml.html

from farm.facts import Asset

INDEX = "files.json"
MANIFEST = "farm-cache-{chip}.json"
"""What `farm cache collect` says about the compiled graphs of one chip."""

_LITTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")


def is_page(data: bytes) -> bool:
    return data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def parse_json(data: bytes) -> tuple[list[Any], str]:
    """The entries of a `files.json` or of a hub's reply, and the commit that the reply names."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    match document:
        case {"Data": {"Files": list(entries), "LatestCommitter": {"ShortId": str(short)}}} if (
            short
        ):
            # The full id is only in the entries that this commit changed.
            commits = (entry.get("Revision") for entry in entries if isinstance(entry, dict))
            return entries, next((c for c in map(str, commits) if c.startswith(short)), short)
        case {"Data": {"Files": list(entries)}} | list(entries):
            return entries, ""
        case {"Data": {"Files": None}}:
            return [], ""
    raise ValueError('it is not a list of {"path", "size", "sha256"}')


def files_in(entries: Iterable[Any], folder: str = "") -> list[Asset]:
    """The files under `folder`, by their paths from there. An unknown hash is empty."""
    return [asset for entry in entries if (asset := _entry(entry, folder))]


def folders_in(entries: Iterable[Any]) -> list[str]:
    """The folders that a ModelScope reply names."""
    trees = (entry for entry in entries if isinstance(entry, dict) and entry.get("Type") == "tree")
    return [check_path(str(entry.get("Path", ""))) for entry in trees]


def parse_index(page: bytes, url: str) -> list[str]:
    """The names that a directory index links to. A folder's name ends with a slash."""
    here = urlsplit(url)
    folder = unquote(here.path).rpartition("/")[0] + "/"
    names = []
    try:
        links = lxml.html.fromstring(page, parser=lxml.html.HTMLParser(encoding="utf-8"))
    except lxml.etree.ParserError:  # The page is empty.
        return []
    for link in links.xpath("//a/@href"):
        try:
            target = urlsplit(urljoin(url, link))
        except ValueError:
            continue
        path = unquote(target.path)
        name = path.removeprefix(folder)
        inside = target.hostname == here.hostname and path.startswith(folder)
        if inside and name and target.path != here.path:
            check_path(name.removesuffix("/"))
            names.append(name)
    return list(dict.fromkeys(names))


def check_path(path: str) -> str:
    """Refuses a path that could lead out of the model's root, even once a host decodes it."""
    for form in (path, unquote(path)):
        parts = {part.partition(";")[0] for part in form.split("/")}
        if parts & {"", ".", ".."} or re.search(r"[\\\x00-\x1f\x7f\ud800-\udfff]|^\w:", form):
            shown = quote(path[:200], errors="replace")
            raise ValueError(f"the path {shown!r} is not inside the model")
    return path


def is_about_the_model(path: str) -> bool:
    """A list or a manifest, which describes the model and is no part of it."""
    return path == INDEX or re.fullmatch(MANIFEST.format(chip="[^/]+"), path) is not None


def is_litter(path: str) -> bool:
    """What version control, download tools and file managers leave beside a model."""
    return any(part.startswith(".") or part.lower() in _LITTER for part in path.split("/"))


def _entry(entry: Any, folder: str) -> Asset | None:
    match entry:
        case {"type": "directory"} | {"Type": "tree"}:
            return None
        case {"Path": str(path), "Size": int(size)} if size >= 0:
            sha256 = entry.get("Sha256")
        case {"path": str(path), "lfs": {"oid": sha256, "size": int(size)}} if size >= 0:
            pass
        case {"path": str(path), "size": int(size)} if size >= 0:
            # Outside LFS, Hugging Face's `oid` is Git's SHA-1, which is of no use here.
            sha256 = entry.get("sha256")
        case _:
            raise ValueError("an entry lacks its path or its size")
    path = check_path(path.removeprefix("./"))
    if folder and not path.startswith(f"{folder}/"):
        return None
    known = isinstance(sha256, str) and re.fullmatch("[0-9a-fA-F]{64}", sha256)
    return Asset(path.removeprefix(f"{folder}/"), size, str(sha256).lower() if known else "")
