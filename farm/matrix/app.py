"""The matrix's `app` section."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from farm.matrix.drivers import CommandSettings, HttpSettings, InstrumentSettings, UiSettings
from farm.matrix.values import (
    HostPath,
    Keyword,
    PhonePath,
    Regex,
    RemovablePath,
    Section,
    Text,
    Words,
)


class LogPattern(Section):
    pattern: Regex
    """A regular expression, searched for in each log line."""
    cause: Keyword
    fix: Text = ""


class AppSettings(Section):
    apk: tuple[HostPath, ...] = ()
    """One APK, or a base and its splits. Only the `command` driver needs none."""
    upgrade_from: tuple[tuple[HostPath, ...], ...] = ()
    """Older builds, each one APK or a list of splits."""
    driver: Text = "instrument"
    """`instrument`, `ui`, `http`, `command`, or `module:Class`."""
    instrument: InstrumentSettings | None = None
    ui: UiSettings | None = None
    http: HttpSettings | None = None
    command: CommandSettings | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Free-form settings for a `module:Class` driver."""
    leftovers: tuple[RemovablePath, ...] = ()
    """Paths that outlive an uninstall. A fresh install removes them."""
    assets_dir: PhonePath | None = None
    """Where the app keeps its model, if the shell can read it: the farm then hashes it itself."""
    permissions: Words | None = None
    """Runtime permissions to grant. By default, all that the APK asks for."""
    abi: Keyword = "arm64-v8a"
    log_patterns: tuple[LogPattern, ...] = ()
