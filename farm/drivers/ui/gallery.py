"""A request's input files in the phone's gallery, where an app's picker finds them."""

from __future__ import annotations

import uuid

from farm.android import files
from farm.android.phone import Phone
from farm.drivers.template import phone_name
from farm.errors import FarmFault
from farm.matrix.inputs import InputFile

FOLDER = "/sdcard/Pictures/dimensity-farm-inputs"

_SCAN_SECONDS = 120


class Gallery:
    """For one request. Names are new each time, since pickers remember thumbnails by name."""

    def __init__(self, phone: Phone) -> None:
        self._phone, self._unique = phone, f"-{uuid.uuid4().hex[:6]}"
        self._added: list[str] = []

    def name(self, name: str, file: InputFile) -> str:
        return phone_name(name, file, self._unique)

    def add(self, name: str, file: InputFile) -> None:
        """The file becomes the newest. If it is not listed, a tap would pick someone's photo."""
        if not self._added:
            files.remove(self._phone, FOLDER)  # A run that lost its connection may have left some.
        name = self.name(name, file)
        self._added.append(path := f"{FOLDER}/{name}")
        self._phone.push(file.data, path)
        self._phone.run(["touch", path])  # A push carries the host's time, not the phone's.
        # The reply does not say whether it worked. Scanning the whole volume may take minutes.
        for method, argument in (("scan_file", path), ("scan_volume", "external_primary")):
            said = self._scan(method, argument)
            query = ["--uri", "content://media/external/file", "--where", f"_display_name='{name}'"]
            if "Row:" in self._content("query", "--projection", "_id", *query):
                return
        message = f"{self._phone.serial}: the gallery does not list {path}: {said[:300]}"
        raise FarmFault(message, "Check that Pictures has no .nomedia file.")

    def clear(self) -> None:
        added, self._added = self._added, []
        if added:
            files.remove(self._phone, FOLDER)
        for path in added:
            self._scan("scan_file", path)

    def _scan(self, method: str, argument: str) -> str:
        """Since Android 11 the scanner's broadcast is deprecated, and may reach nobody."""
        return self._content(
            "call", "--uri", "content://media", "--method", method, "--arg", argument
        )

    def _content(self, *arguments: str) -> str:
        return self._phone.run(["content", *arguments], timeout=_SCAN_SECONDS, check=False).text
