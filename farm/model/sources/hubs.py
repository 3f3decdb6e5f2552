"""Hugging Face and ModelScope: what their URLs mean, and which host each token is for."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

HUGGING_FACE, MODELSCOPE = "Hugging Face", "ModelScope"
TOKEN_VARIABLES = {HUGGING_FACE: "HF_TOKEN", MODELSCOPE: "MODELSCOPE_API_TOKEN"}

_HOSTS = {
    HUGGING_FACE: ("huggingface.co", "hf.co", "hf-mirror.com"),
    MODELSCOPE: ("modelscope.cn", "modelscope.ai"),
}
_VIEWS = "resolve|tree|blob|raw|commit|file/view"
_PLACE = (
    rf"(?:/(?P<view>{_VIEWS})/(?P<revision>refs/(?:pr|convert|heads|tags)/[^/]+|[^/]+)"
    r"(?:/(?P<folder>.+))?)?"
)
_REPO = r"(?P<repo>[^/]+/[^/]+)"
_ON_MODELSCOPE = re.compile(rf"/(?P<kind>models|datasets)/{_REPO}(?:/summary|/files)?{_PLACE}")
_MODELSCOPE_API = re.compile(rf"/api/v1/(?P<kind>models|datasets)/{_REPO}/repo(?:/files|/tree)?")
# The oldest repositories, such as gpt2, have no owner.
_ON_HUGGING_FACE = re.compile(
    rf"(?:/(?P<kind>datasets|spaces))?/(?P<repo>[^/]+(?:/[^/]+)??){_PLACE}"
)
_MIRROR_PREFIX = re.compile(rf"(.*?)(?:/datasets|/spaces)?/[^/]+/[^/]+/(?:{_VIEWS})/.+")


@dataclass(frozen=True)
class Hub:
    """A folder of a repository on a model hub."""

    name: str
    root: str
    """The hub's address, with any credentials and a mirror's prefix."""
    kind: str
    repo: str
    revision: str
    folder: str
    certain: bool
    """False where only the path's shape suggests a hub, which a plain file host may copy."""

    @property
    def files(self) -> str:
        """The URL under which the folder's files are served by their paths."""
        kind = "" if (self.name, self.kind) == (HUGGING_FACE, "models") else f"{self.kind}/"
        revision = quote(self.revision, safe="")
        return f"{self.root}/{kind}{self.repo}/resolve/{revision}/{quote(self.folder)}"

    @property
    def api(self) -> str:
        version = "v1/" if self.name == MODELSCOPE else ""
        return f"{self.root}/api/{version}{self.kind}/{self.repo}"

    def file(self, path: str) -> str:
        """The URL that the hub's own client downloads."""
        if self.name == HUGGING_FACE or not self.certain:
            return f"{self.files.rstrip('/')}/{quote(path)}"
        query = {"Revision": self.revision, "FilePath": f"{self.folder}/{path}".lstrip("/")}
        return f"{self.api}/repo?{urlencode(query, quote_via=quote)}"

    def parent(self) -> Hub:
        return replace(self, folder=self.folder.rpartition("/")[0])


def find_hub(url: str) -> Hub | None:
    """Any page of a repository on a known host. On other hosts, a page that names a revision."""
    parts = urlsplit(url)
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    known = hub_at(url)
    hub = None if known == HUGGING_FACE else _on_modelscope(root, path, parts.query, bool(known))
    return hub or (None if known == MODELSCOPE else _on_hugging_face(root, path, bool(known)))


def _on_modelscope(root: str, path: str, query_text: str, known: bool) -> Hub | None:
    if found := _MODELSCOPE_API.fullmatch(path):
        query = {key: values[0] for key, values in parse_qs(query_text).items()}
        folder = (query.get("FilePath") or query.get("Root", "")).strip("/")
        revision = query.get("Revision", "master")
        hub = Hub(MODELSCOPE, root, found["kind"], found["repo"], revision, folder, True)
        return hub.parent() if "FilePath" in query and not is_zip(folder) else hub
    found = _ON_MODELSCOPE.fullmatch(path)
    if found and (known or (found["view"] and "/models/" in path)):
        return _hub(MODELSCOPE, root, found, "master", known)
    return None


def _on_hugging_face(root: str, path: str, known: bool) -> Hub | None:
    prefix = urlsplit(_endpoint(HUGGING_FACE)).path if known else ""
    if not known and (mirror := _MIRROR_PREFIX.fullmatch(path)):
        prefix = mirror[1]
    prefix = prefix if path.startswith(f"{prefix}/") else ""
    found = _ON_HUGGING_FACE.fullmatch(path.removeprefix(prefix))
    if found and (known or (found["view"] and "/" in found["repo"])):
        return _hub(HUGGING_FACE, root + prefix, found, "main", known)
    return None


def is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def hub_at(url: str) -> str:
    """The name of the hub that this URL is known to be on; else empty."""
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    return next((name for name in _HOSTS if host in _HOSTS[name] or _is_endpoint(name, url)), "")


def token_headers(url: str) -> dict[str, str]:
    """A token goes only to the one address that the hub's own client would send it to."""
    if _is_endpoint(HUGGING_FACE, url) and (token := _hugging_face_token()):
        return {"Authorization": f"Bearer {token}"}
    token = os.environ.get(TOKEN_VARIABLES[MODELSCOPE], "").strip()
    if token and _is_endpoint(MODELSCOPE, url):
        return {"Authorization": f"Bearer {token}", "Cookie": f"m_session_id={token}"}
    return {}


def _hub(name: str, root: str, found: re.Match[str], default: str, certain: bool) -> Hub:
    revision, folder = unquote(found["revision"] or default), unquote(found["folder"] or "")
    hub = Hub(name, root, found["kind"] or "models", found["repo"], revision, folder, certain)
    # A link to one file stands for its folder, unless the file is the zipped model.
    one_file = found["view"] in ("blob", "file/view") and certain and not is_zip(folder)
    return hub.parent() if one_file else hub


def _endpoint(name: str) -> str:
    if name == HUGGING_FACE:
        given = os.environ.get("HF_ENDPOINT") or "huggingface.co"
    else:
        older = os.environ.get("MODELSCOPE_DOMAIN")
        given = os.environ.get("MODELSCOPE_ENDPOINT") or older or "modelscope.cn"
    given = given.strip().rstrip("/")
    return given if "://" in given else f"https://{given}"


def _is_endpoint(name: str, url: str) -> bool:
    def place(text: str) -> tuple[tuple[str, str, int], str]:
        parts = urlsplit(text)
        host = (parts.hostname or "").removeprefix("www.")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return (parts.scheme, "huggingface.co" if host == "hf.co" else host, port), f"{parts.path}/"

    (ours, prefix), (theirs, path) = place(_endpoint(name)), place(url)
    return ours == theirs and path.startswith(prefix)


def _hugging_face_token() -> str:
    """From the environment, or from the file that `hf auth login` writes."""
    variables = os.environ
    if token := variables.get("HF_TOKEN") or variables.get("HUGGING_FACE_HUB_TOKEN"):
        return token.strip()
    home = variables.get("HF_HOME") or f"{variables.get('XDG_CACHE_HOME', '~/.cache')}/huggingface"
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(variables.get("HF_TOKEN_PATH") or f"{home}/token").expanduser()
        return path.read_text("utf-8-sig").strip()
    return ""
