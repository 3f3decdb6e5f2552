"""The settings of the built-in drivers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from farm.matrix.inputs import MODEL_FILE_NAME
from farm.matrix.section import suggest
from farm.matrix.ui import PLACEHOLDER, TIER_PLACEHOLDERS, Step
from farm.matrix.ui import UiSettings as UiSettings
from farm.matrix.values import BadValue, HostPath, Keyword, Regex, Section, Text

IMAGE_PLACEHOLDERS = ("prompt", "seed", "steps", *TIER_PLACEHOLDERS)
PROGRAM_PLACEHOLDERS = ("program", "dir")

_PRESETS: dict[str, dict[str, Any]] = {
    "local-dream": {
        "port": 8081,
        "ready": "/health",
        "generate": {
            "path": "/generate",
            "body": {
                name: f"{{{name}}}" for name in ("prompt", "seed", "steps", "width", "height")
            },
            "result": "image",
            "encoding": "rgb",
            "done": "step",
            "total": "total_steps",
        },
    }
}


def placeholders(template: object) -> Iterator[str]:
    """Those in a text, or anywhere in a list or a mapping's values."""
    if isinstance(template, str):
        yield from PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def _only(allowed: tuple[str, ...], template: object, key: str) -> None:
    for word in placeholders(template):
        if word not in allowed:
            fix = suggest(word, allowed) if allowed else f"`{key}` takes none."
            raise BadValue(f"{{{word}}} is not a placeholder here", fix, key=key)


class InstrumentSettings(Section):
    test_apk: HostPath
    """The APK that holds the drop-in class, signed with the app's key."""


class HttpRequest(Section):
    """A request, and where its reply has each fact. A bare path stands for a GET."""

    path: Text
    """With any query. Placeholders are percent-encoded."""
    method: Literal["GET", "POST", "PUT"] | None = None
    """By default POST if there is a body, else GET."""
    headers: dict[str, Text] = Field(default_factory=dict)
    body: JsonValue = None
    """Sent as JSON. A value that is one placeholder keeps its type."""
    result: Text | None = None
    """The key that holds the answer, with dots for nesting: `images.0`."""
    encoding: Literal["base64", "rgb", "url"] = "base64"
    """An image is base64 of a file, base64 of raw RGB, or a URL or path on the same server."""
    error: Text = "error"
    """The key that holds a failure's message."""
    done: Text = "done"
    """The key of progress so far, in steps or bytes."""
    total: Text = "total"

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if not self.path.startswith("/"):
            fix = "Start it with /. The server is the app's own, at `port` on the phone."
            raise BadValue(f"{self.path!r} is not a path", fix, key="path")
        for name, value in self.headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
                raise BadValue(f"{name!r} cannot be sent", "Use one line of ASCII.", key="headers")
        return self


class HttpSettings(Section):
    preset: Keyword | None = None
    """`local-dream` fills `port`, `ready` and `generate`, where they are not given."""
    port: Annotated[int, Field(ge=1, le=65535)]
    """The port on the phone."""
    start: tuple[Step, ...] = ()
    """Steps of the `ui` driver that make the app start its server."""
    ready: HttpRequest | None = None
    """Answers 2xx once the server can work. By default, the port being open is enough."""
    generate: HttpRequest
    download: HttpRequest | None = None
    """Ends when the download does."""
    steps: HttpRequest | None = None
    """Answers with the step counts that the app offers."""
    notice: HttpRequest | None = None
    """Answers with the support notice."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not data.get("preset"):
            return data
        name = str(data["preset"]).strip().lower()
        if name not in _PRESETS:
            raise BadValue(f"{name!r} is not a preset", suggest(name, _PRESETS), key="preset")
        return _merged(_PRESETS[name], data)

    @model_validator(mode="after")
    def _placeholders_fit(self) -> Self:
        allowed = {"generate": IMAGE_PLACEHOLDERS, "steps": TIER_PLACEHOLDERS}
        for key, request in self:
            if isinstance(request, HttpRequest):
                _only(allowed.get(key, ()), [request.path, request.body], key)
        _only((), [f"{{{word}}}" for step in self.start for word in step.placeholders], "start")
        return self


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


class CommandSettings(Section):
    program: HostPath
    """The native program. It stands in for the APK as the build under test."""
    args: tuple[Text, ...]
    """Its arguments for one image, one to an item. No shell reads them."""
    files: tuple[HostPath, ...] = ()
    """Libraries and helpers to push beside it. Never the model."""
    env: dict[str, Text] = Field(default_factory=dict)
    download: tuple[Text, ...] = ()
    """A whole command that fetches the model. Without one, the model is kept on the phone."""
    progress: Regex | None = None
    """Finds progress in a line of output: done and total, or one group for a percentage."""

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        _only((*IMAGE_PLACEHOLDERS, *PROGRAM_PLACEHOLDERS, "output"), self.args, "args")
        _only(PROGRAM_PLACEHOLDERS, self.download, "download")
        _only(PROGRAM_PLACEHOLDERS, self.env, "env")
        if "output" not in placeholders(self.args):
            fix = "Put {output} where the program takes the image's path."
            raise BadValue("no argument has {output}", fix, key="args")
        if any(re.search(r"\s-.*\{output\}|^-[\w-]+ +\{", arg) for arg in self.args):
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
