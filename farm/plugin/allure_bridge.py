"""Takes a test's own `allure.step`, `allure.attach` and labels into its cell's record."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import allure_commons
import pytest
from allure_pytest.utils import allure_labels

from farm.app.recorder import Recorder


def labels_of(item: pytest.Item) -> list[tuple[str, str]]:
    return [(str(name), str(getattr(value, "value", value))) for name, value in allure_labels(item)]


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    listener = _Listener(recorder)
    allure_commons.plugin_manager.register(listener)
    try:
        yield
    finally:
        allure_commons.plugin_manager.unregister(listener)


class _Listener:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def start_step(self, title: str) -> None:
        self._recorder.begin_step(title)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def stop_step(self, exc_type: object) -> None:
        self._recorder.end_step(exc_type is None)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def attach_data(
        self, body: str | bytes, name: str | None, attachment_type: object, extension: str | None
    ) -> None:
        files = self._recorder.files
        suffix = Path(f"x.{getattr(attachment_type, 'extension', extension) or 'txt'}").suffix
        label = name if name and name not in files else f"{name or 'attachment'} {len(files) + 1}"
        self._recorder.attach(label, f"attachment-{len(files) + 1}{suffix}", body)

    @allure_commons.hookimpl  # type: ignore[untyped-decorator]
    def attach_file(
        self, source: str, name: str | None, attachment_type: object, extension: str | None
    ) -> None:
        path = Path(source)
        self.attach_data(path.read_bytes(), name, attachment_type, extension or path.suffix[1:])
