"""The demo: an app for virtual phones, its model, its host and its incidents (docs/demo.md)."""

from importlib.util import find_spec

from farm.errors import InputError

PACKAGE = "dev.dimensityfarm.demo"


def require_runtime() -> None:
    if find_spec("onnxruntime") is None:
        raise InputError(
            "The demo app runs its model on onnxruntime, which is not installed.",
            "Run `pip install 'dimensity-farm[demo]'`.",
        )
