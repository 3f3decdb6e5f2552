"""The `http` driver's settings."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from farm.matrix.placeholders import (
    COLUMNS,
    IMAGE_PLACEHOLDERS,
    allow_only,
    check_columns,
    check_placeholders,
    check_row_pattern,
    placeholders,
)
from farm.matrix.section import suggest
from farm.matrix.ui import Step, step_texts
from farm.matrix.values import BadValue, Keyword, Regex, Section, Text

_LOCAL_DREAM_BODY = {
    **{name: f"{{{name}}}" for name in ("prompt", "seed", "steps", "width", "height")},
    **{name: f"{{options.{name}}}" for name in ("negative_prompt", "cfg", "denoise_strength")},
    # The server takes the CPU without this. True is the GPU.
    "use_opencl": "{options.use_opencl}",
    **{name: f"{{inputs.{name}}}" for name in ("image", "mask")},
}
_PRESETS: dict[str, dict[str, Any]] = {
    "local-dream": {
        "port": 8081,
        "ready": "/health",
        "generate": {
            "path": "/generate",
            "body": _LOCAL_DREAM_BODY,
            "result": "image",
            "encoding": "rgb",
            "done": "step",
            "total": "total_steps",
        },
    }
}


class HttpRequest(Section):
    """A request, and where its reply has each fact. A bare path stands for a GET."""

    path: Text
    """With any query. Placeholders are percent-encoded."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] | None = None
    """By default POST if there is a body or a form, else GET."""
    headers: dict[str, Text] = Field(default_factory=dict)
    body: JsonValue = None
    """Sent as JSON. A value that is one placeholder keeps its type. An input is base64."""
    form: dict[str, Text] | None = None
    """Sent as multipart/form-data, in place of `body`. A value that is one input is a file."""
    pass_options: bool = False
    """Also send, under its own name, each option that no placeholder takes."""
    result: Text | None = None
    """The key that holds the answer, with dots for nesting: `images.0`."""
    encoding: Literal["base64", "rgb", "url"] = "base64"
    """An image is base64 of a file, base64 of raw RGB, or a URL or path on the same server."""
    error: Text = "error"
    """The key that holds a failure's message."""
    done: Text = "done"
    """The key of progress so far, in steps or bytes."""
    total: Text = "total"
    columns: dict[str, Text] = Field(default_factory=dict)
    """For `assets` and `self_check`: the reply's key for each value of a row, if not its name."""
    pattern: Regex | None = None
    """For `assets` and `self_check` that answer with text: named groups for each row."""

    @property
    def template(self) -> list[object]:
        return [self.path, self.body, self.form]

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
        if self.form is not None and self.body is not None:
            raise BadValue("this has a body too", "Keep `body` or `form`.", key="form")
        if self.pass_options and not isinstance(self.form or self.body, dict):
            fix = "Add a `body` or a `form` that holds keys and values."
            raise BadValue("the options have no place to go", fix, key="pass_options")
        if any(name.startswith("inputs.") for name in placeholders(self.path)):
            raise BadValue("a file cannot go in a path", "Use `body` or `form`.", key="path")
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
    generate_with: tuple[HttpRequest, ...] = ()
    """Other routes, such as img2img. The first that can pass a request is used if `generate`
    cannot."""
    download: HttpRequest | None = None
    """Ends when the download does."""
    steps: HttpRequest | None = None
    """Answers with the step counts that the app offers."""
    notice: HttpRequest | None = None
    """Answers with the support notice."""
    assets: HttpRequest | None = None
    """Answers with the model's files: `path`, `sha256` and `bytes` for each."""
    self_check: HttpRequest | None = None
    """Answers with the result of each graph: `graph`, and `passed` or `code`."""
    sources: HttpRequest | None = None
    """Sets where the app downloads from, with {url} and {fallback}, or the list {urls}."""
    clear_cache: HttpRequest | None = None
    """Deletes the compiled graphs."""
    cancel: HttpRequest | None = None
    """Stops the generation that is running."""
    cancel_by_disconnect: bool = False
    """The server has no route for it, and stops when its client disconnects."""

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
        for key, request in self:
            if isinstance(request, HttpRequest):
                _check_request(key, request)
        for request in self.generate_with:
            allow_only(IMAGE_PLACEHOLDERS, request.template, "generate_with")
        check_placeholders("start", step_texts(self.start))
        if self.cancel and self.cancel_by_disconnect:
            raise BadValue("there is a `cancel` route too", "Keep one.", key="cancel_by_disconnect")
        return self


def _check_request(key: str, request: HttpRequest) -> None:
    check_placeholders(key, request.template)
    if key in COLUMNS:
        check_columns(key, request.columns)
        if request.pattern:
            check_row_pattern(key, request.pattern)
    elif request.columns or request.pattern:
        fix = "Remove `columns` and `pattern`: only `assets` and `self_check` take them."
        raise BadValue(f"the answer to `{key}` has no rows", fix, key=key)


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}
