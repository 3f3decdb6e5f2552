"""The settings of the `instrument` and `command` drivers."""

from __future__ import annotations

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from farm.matrix.inputs import MODEL_FILE_NAME
from farm.matrix.placeholders import IMAGE_PLACEHOLDERS, allow_only, placeholders, texts
from farm.matrix.values import BadValue, HostPath, Regex, Section, Text

PROGRAM_PLACEHOLDERS = ("program", "dir")


class InstrumentSettings(Section):
    test_apk: HostPath
    """The APK that holds the drop-in class, signed with the app's key."""


class CommandSettings(Section):
    program: HostPath
    """The native program. It stands in for the APK as the build under test."""
    args: tuple[Text | list[Text], ...]
    """Its arguments for one image, one to an item. No shell reads them. A list inside is left out
    when the request lacks an option or input that it uses."""
    files: tuple[HostPath, ...] = ()
    """Libraries and helpers to push beside it. Never the model."""
    env: dict[str, Text] = Field(default_factory=dict)
    download: tuple[Text, ...] = ()
    """A whole command that fetches the model. Without one, the model is kept on the phone."""
    progress: Regex | None = None
    """Finds progress in a line of output: done and total, or one group for a percentage."""
    cancel: Literal["INT", "TERM", "USR1", "USR2"] = "INT"
    """The signal that asks the program to stop."""

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        allow_only((*IMAGE_PLACEHOLDERS, *PROGRAM_PLACEHOLDERS, "output"), self.args, "args")
        allow_only(PROGRAM_PLACEHOLDERS, self.download, "download")
        allow_only(PROGRAM_PLACEHOLDERS, self.env, "env")
        if "output" not in placeholders(self.args):
            fix = "Put {output} where the program takes the image's path."
            raise BadValue("no argument has {output}", fix, key="args")
        if any(re.search(r"\s-.*\{output\}|^-[\w-]+ +\{", arg) for arg in texts(self.args)):
            fix = "Make each word an item: [--output, {output}]."
            raise BadValue("one item holds several arguments", fix, key="args")
        for name in self.env:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise BadValue(f"{name!r} cannot name a variable", "Write NAME: value.", key="env")
        if self.progress and re.compile(self.progress).groups not in (1, 2):
            fix = r"Put brackets around the numbers: '(\d+)/(\d+)' or '(\d+)%'."
            raise BadValue("this needs one group or two", fix, key="progress")
        return self

    @model_validator(mode="after")
    def _can_be_pushed(self) -> Self:
        names = [path.name for path in (self.program, *self.files)]
        for name in names[1:]:
            if MODEL_FILE_NAME.fullmatch(name):
                fix = "Fetch it with `download`, or put it on the phone yourself."
                raise BadValue(f"{name} is a model file: the farm pushes none", fix, key="files")
            if names.count(name) > 1:
                raise BadValue(f"two files are named {name}", "Rename one.", key="files")
        return self
