"""The folder in which the app saves its images."""

from __future__ import annotations

import re
from contextlib import suppress

from farm.android import files
from farm.android.files import RemoteFile
from farm.android.phone import MissingFile, Phone
from farm.drivers.ui.gallery import FOLDER as GALLERY
from farm.errors import InputError
from farm.images.decode import BadImage, decode
from farm.matrix.values import Size

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
_SECOND_OF_ITS_NAME = re.compile(r" \(\d+\)\.\w+$")
_INPUTS = GALLERY.removeprefix("/sdcard") + "/"


class Album:
    """Remembers what the folder holds when it is built, to tell what comes afterwards."""

    def __init__(self, phone: Phone, folder: str) -> None:
        self._phone, self.folder = phone, folder
        self._old = self._last = self._list()
        self._tried: dict[RemoteFile, tuple[bytes, Size | None]] = {}

    def new_image(self, size: Size) -> bytes | None:
        """A new file that is whole and of this size, once two listings in a row agree on it."""
        listing, last = self._list(), self._last
        self._last = listing
        # An old file that was moved keeps its size and time.
        moved = {(file.bytes, file.mtime) for file in self._old - listing}
        fresh = [f for f in (listing & last) - self._old if (f.bytes, f.mtime) not in moved]
        self._tried = {file: self._tried.get(file) or self._read(file) for file in fresh}
        whole = [file for file in fresh if self._tried[file][1] == size]
        return self._take(max(whole, key=lambda file: file.mtime)) if whole else None

    def has_new_file(self) -> bool:
        return bool(self._list() - self._old)

    @property
    def unusable(self) -> frozenset[RemoteFile]:
        """The new files that are not such an image: unfinished, damaged or of another size."""
        return frozenset(self._tried)

    def largest_unusable(self) -> bytes:
        return self._take(max(self._tried, key=lambda file: file.bytes))

    def _take(self, file: RemoteFile) -> bytes:
        """MediaStore numbers the files that share a name, and refuses the 33rd. So ours go."""
        is_ours = all(file.path != old.path for old in self._old)
        if is_ours and _SECOND_OF_ITS_NAME.search(file.path):
            with suppress(InputError):  # The camera's folder is never touched.
                files.remove(self._phone, file.path)
        return self._tried[file][0]

    def _read(self, file: RemoteFile) -> tuple[bytes, Size | None]:
        data = b""
        try:
            data = self._phone.read(file.path)
            height, width = decode(data).shape[:2]
        except (MissingFile, BadImage):
            return data, None
        return data, Size(width, height)

    def _list(self) -> set[RemoteFile]:
        found = files.list_files(self._phone, self.folder)
        return {file for file in found if is_image(file.path, self.folder)}


def is_image(path: str, folder: str) -> bool:
    """MediaStore hides unfinished files, thumbnails and its bin behind a leading dot."""
    is_hidden = "/." in path.removeprefix(folder)
    return path.lower().endswith(_SUFFIXES) and not is_hidden and _INPUTS not in path
