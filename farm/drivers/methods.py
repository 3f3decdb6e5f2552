"""The table of a driver's optional methods, and which of them a matrix gives its driver."""

from __future__ import annotations

from dataclasses import dataclass

from farm.errors import Unsupported
from farm.matrix.schema import Matrix

FROM_SETTINGS = ("ui", "http", "command")
"""The drivers that do only what the matrix describes."""


@dataclass(frozen=True)
class Method:
    name: str
    key: str = ""
    """Its key under `app.ui` and `app.http`. Empty if only code can offer it."""
    needs: str = ""
    """What the app must have for it."""
    check: str = ""
    """The check that cannot run without it."""


METHODS = {
    method.name: method
    for method in (
        Method("list_assets", "assets", "a list of its files with their hashes"),
        Method("list_steps", "steps", "the step counts that it offers"),
        Method("self_check", "self_check", "its own check of each graph", "self-check"),
        Method("read_notice", "notice", "its support notice", "notice"),
        Method("set_sources", "sources", "a setting for the download source", "fallback"),
        Method("clear_cache", "clear_cache", "a way to delete the compiled graphs"),
        Method("cancel", "cancel", "a way to stop a generation", "cancel"),
        Method("trace"),
        Method("count_ops"),
        Method("compile_ops"),
        Method("read_asset"),
    )
}


def why_not(matrix: Matrix, method: str) -> str:
    """Why the matrix's `ui`, `http` or `command` driver cannot do an optional method, or ""."""
    app, key = matrix.app, METHODS.get(method, Method(method)).key
    if not key or app.driver not in FROM_SETTINGS or (method == "clear_cache" and app.compiled_dir):
        return ""
    if app.driver == "command":
        reasons = {"cancel": "", "clear_cache": "the matrix has no app.compiled_dir"}
        return reasons.get(method, f"the command driver has no {method}")
    sections = _sections(matrix, method)
    if any(getattr(getattr(app, section), key, None) for section in sections):
        return ""
    if method == "cancel" and "http" in sections and app.http and app.http.cancel_by_disconnect:
        return ""
    return f"the matrix has no {' or '.join(f'app.{section}.{key}' for section in sections)}"


def require(matrix: Matrix, method: str) -> None:
    if reason := why_not(matrix, method):
        raise Unsupported(reason)


def _sections(matrix: Matrix, method: str) -> list[str]:
    """A generation that a route started has no button that stops it."""
    if matrix.app.driver == "ui":
        return ["ui"]
    return ["http"] if method == "cancel" else ["http", "ui"]
