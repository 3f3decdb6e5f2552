"""The forms in which hosts list a model's files. Pure: a bad listing raises ValueError."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlencode, urljoin, urlsplit

import lxml.etree
import lxml.html

from farm.judge.facts import Asset

INDEX = "files.json"

_HUGGING_FACE_HOSTS = ("huggingface.co", "hf.co", "hf-mirror.com")
_MODELSCOPE_HOSTS = ("modelscope.cn", "modelscope.ai")
_REVISION = r"(?:/(?P<view>resolve|tree)/(?P<revision>[^/]+)(?:/(?P<folder>.+))?)?"
_HUGGING_FACE = re.compile(rf"/(?P<kind>datasets/)?(?P<repo>[^/]+/[^/]+){_REVISION}")
_MODELSCOPE = re.compile(rf"/models/(?P<repo>[^/]+/[^/]+)(?:/summary|/files)?{_REVISION}")
_LITTER = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Hub:
    """A repository on a model hub: where it serves files, and where it lists them."""

    files: str
    api: str
    folder: str
    """The hub lists paths from the repository's root; the model may be in a folder of it."""


def find_hub(url: str) -> Hub | None:
    """Any page of a repository on the known hosts; on their mirrors, a `/resolve/` URL."""
    parts = urlsplit(url)
    host = (parts.hostname or "").removeprefix("www.")
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    found = _MODELSCOPE.fullmatch(path)
    if found and (host in _MODELSCOPE_HOSTS or found["view"] == "resolve"):
        repo, revision, folder = found["repo"], found["revision"] or "master", found["folder"] or ""
        query = {"Revision": unquote(revision), "Recursive": "true"}
        query |= {"Root": unquote(folder)} if folder else {}
        return Hub(
            f"{root}/models/{repo}/resolve/{revision}/{folder}",
            f"{root}/api/v1/models/{repo}/repo/files?{urlencode(query)}",
            unquote(folder),
        )
    found = _HUGGING_FACE.fullmatch(path)
    if found and (host in _HUGGING_FACE_HOSTS or found["view"] == "resolve"):
        repo, revision, folder = found["repo"], found["revision"] or "main", found["folder"] or ""
        kind = found["kind"] or ""
        tree = f"{root}/api/{kind or 'models/'}{repo}/tree/{revision}/{folder}".rstrip("/")
        return Hub(
            f"{root}/{kind}{repo}/resolve/{revision}/{folder}",
            f"{tree}?recursive=true",
            unquote(folder),
        )
    return None


def is_page(data: bytes) -> bool:
    return data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def parse_json(data: bytes, folder: str = "") -> list[Asset]:
    """A `files.json`, or a hub's reply (cut down to `folder`). An unknown hash is empty."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    match document:
        case {"Data": {"Files": list(entries)}} | list(entries):
            return [asset for entry in entries if (asset := _entry(entry, folder))]
    raise ValueError('it is not a list of {"path", "size", "sha256"}')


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
