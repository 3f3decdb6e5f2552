"""The matrix's `app` section."""

from __future__ import annotations

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from farm.android.paths import check_removable
from farm.matrix.drivers import CommandSettings, InstrumentSettings
from farm.matrix.http import HttpSettings
from farm.matrix.log_facts import LogFacts
from farm.matrix.ui import UiSettings, always_needed
from farm.matrix.values import (
    BadValue,
    HostPath,
    Keyword,
    Regex,
    RemovablePath,
    Section,
    Text,
    Words,
)


def _app_path(value: str) -> str:
    path = value.strip().removeprefix("./").rstrip("/")
    if path in ("", ".") or "\0" in path or ".." in path.split("/"):
        fix = "Write /sdcard/MyApp/model, or a path in the app's data folder, such as files/model."
        raise BadValue(f"{value!r} is not a folder of the app's", fix)
    if path.partition("/")[0] in ("sdcard", "storage", "data", "mnt"):
        raise BadValue(f"{value!r} is not a path on the phone", "Start it with /, as in /sdcard/.")
    return path


AppPath = Annotated[str, AfterValidator(_app_path)]
"""Absolute, or relative to the app's private data folder."""


def _shared_path(value: str) -> str:
    path = re.sub("^/storage/emulated/0/", "/sdcard/", value.strip().rstrip("/"))
    if not path.startswith(("/sdcard/", "/data/local/tmp/")):
        fix = "Name a file or a folder inside /sdcard or /data/local/tmp."
        raise BadValue(f"{value!r} is not in the phone's shared storage", fix)
    return path


SharedPath = Annotated[str, AfterValidator(_shared_path)]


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
    other_files: tuple[SharedPath, ...] = ()
    """Files and folders in shared storage that look like a model, and that the app never reads."""
    assets_dir: AppPath | None = None
    """Where the app keeps its model, for the farm to hash. A private folder, such as `files/model`,
    needs a debuggable build."""
    compiled_dir: AppPath | None = None
    """The folder of the app's compiled graphs, and of nothing else: the farm may delete it."""
    option_defaults: dict[str, JsonValue] = Field(default_factory=dict)
    """What the `ui`, `http` and `command` drivers send for an option that a request leaves out."""
    permissions: Words | None = None
    """Runtime permissions, and "All files access", to grant. By default, all that the APK asks
    for."""
    abi: Keyword = "arm64-v8a"
    log_patterns: tuple[LogPattern, ...] = ()
    """Your own causes, found in a failed test's log."""
    log_facts: LogFacts = LogFacts()
    """Patterns that turn the app's own log lines into facts."""

    @property
    def downloads(self) -> bool:
        """False for a native program that runs on a model that someone put on the phone."""
        return not (self.driver == "command" and self.command and not self.command.download)

    @model_validator(mode="after")
    def _options_can_be_reset(self) -> Self:
        """A field keeps its text, so the next image would be made with the last one's option."""
        for name in sorted(always_needed(self.ui.generate) if self.ui else ()):
            if self.option_defaults.get(option := name.removeprefix("options.")) is None:
                fix = f"Add `{option}` to app.option_defaults, or put its steps under `if: {name}`."
                raise BadValue(f"{{{name}}} has no value for a request without it", fix, key="ui")
        return self

    @model_validator(mode="after")
    def _compiled_dir_can_be_deleted(self) -> Self:
        folder, fix = self.compiled_dir, "Name the folder that holds only the compiled graphs."
        if folder and f"{self.assets_dir}/".startswith(f"{folder}/"):
            raise BadValue("this folder holds the whole model", fix, key="compiled_dir")
        if (
            folder
            and folder.startswith("/")
            and not folder.startswith(("/data/data", "/data/user"))
        ):
            try:
                check_removable(folder)
            except ValueError as error:
                raise BadValue(str(error), fix, key="compiled_dir") from None
        return self
