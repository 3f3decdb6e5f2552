"""A request's options and input files, checked before any driver sees them."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from farm.errors import InputError
from farm.storage import refuse_lfs_pointer

MAX_INPUT_BYTES = 64 * 1024**2
MODEL_FILE_NAME = re.compile(
    r".*\.(bin|ckpt|dla|ggml|gguf|litertlm|mnn|npy|npz|onnx|pte?|pth|safetensors|tflite|weight)",
    re.IGNORECASE,
)
MODEL_FILE_FIX = "The app must download its model itself. To choose a LoRA, name it in `options`."

# GGUF, LiteRT-LM, NumPy, TFLite, ExecuTorch, safetensors and a PyTorch archive.
_MODEL_FILE_START = re.compile(
    rb'GGUF|LITERTLM|\x93NUMPY|.{4}(TFL3|ET\d\d)|.{4}\0{4}\{"|PK\x03\x04.{26}[^\0]*data\.pkl',
    re.DOTALL,
)
_INPUT_NAME = re.compile(r"\w[\w-]{0,63}")


@dataclass(frozen=True)
class InputFile:
    """A request's file. It is read once, so that a report names the bytes that were used."""

    name: str
    """The file's own name, without its folder."""
    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


InputSource = str | os.PathLike[str] | bytes | Image.Image | InputFile


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that holds only JSON values, or InputError."""
    if not isinstance(options, Mapping) or not all(isinstance(n, str) and n for n in options):
        raise InputError("options need names", 'Write options={"guidance": 7.5}.')
    checked = {}
    for name, value in options.items():
        try:
            checked[name] = json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError) as error:
            fix = "Give text, a number, a boolean, a list or a mapping. A file goes in `inputs`."
            raise InputError(f"the option {name} cannot be sent: {error}", fix) from None
    return checked


def read_inputs(inputs: Mapping[str, InputSource]) -> dict[str, InputFile]:
    """Each path, bytes or PIL image as an `InputFile`. InputError for a model file."""
    if not isinstance(inputs, Mapping):
        raise InputError("inputs need names", 'Write inputs={"mask": "mask.png"}.')
    return {name: read_input(name, source) for name, source in inputs.items()}


def read_input(name: str, source: InputSource) -> InputFile:
    if not (isinstance(name, str) and _INPUT_NAME.fullmatch(name)):
        raise InputError(f"{name!r} cannot name an input", "Use letters, digits, - and _.")
    file = _as_file(name, source)
    refuse_lfs_pointer(file.data, f"the input {name}, {file.name},")
    if MODEL_FILE_NAME.fullmatch(file.name) or _MODEL_FILE_START.match(file.data[:512]):
        raise InputError(f"the input {name} is a model file: the farm pushes none", MODEL_FILE_FIX)
    if not file.data:
        raise InputError(f"the input {name} is empty", "Give a file that has content.")
    if len(file.data) > MAX_INPUT_BYTES:
        message = f"the input {name} is over the limit of {MAX_INPUT_BYTES >> 20} MB"
        raise InputError(message, "Give a smaller file. A model is never an input.")
    return file


def _as_file(name: str, source: InputSource) -> InputFile:
    if isinstance(source, InputFile):
        return source
    if isinstance(source, Image.Image):
        saved = io.BytesIO()
        source.save(saved, "PNG")
        return InputFile(f"{name}.png", saved.getvalue())
    if isinstance(source, bytes | bytearray | memoryview):
        return InputFile(name + _image_suffix(bytes(source)), bytes(source))
    if not isinstance(source, str | os.PathLike):
        message = f"the input {name} is of type {type(source).__name__}"
        raise InputError(message, "Give a path, bytes or a PIL image.")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(f"the input {name}, {path.absolute()}, is not a file", "Fix its path.")
        with path.open("rb") as opened:
            return InputFile(path.name, opened.read(MAX_INPUT_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the input {name}: {error}", "Check the file.") from None


def _image_suffix(data: bytes) -> str:
    """A gallery and many programs choose a decoder by the file's name."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            return f".{image.format}".lower().replace("jpeg", "jpg")
    except (OSError, Image.DecompressionBombError):
        return ""
