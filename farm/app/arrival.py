"""Evidence for `fresh`: the model was absent after the install, and then it arrived."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from farm.android import app_storage, files, health, network
from farm.android.phone import FARM_DIR, Phone
from farm.app.config import WorkerConfig
from farm.app.download_meter import expected_bytes
from farm.app.shared_storage import FoundFiles, find_model_files
from farm.facts import Asset
from farm.language import Phrase, phrase
from farm.results.claims import ProofRecord
from farm.sizes import size_text
from farm.words import some

_NEAR_NOTHING = 1 << 20
_SHARE = 0.75
"""Of the locked size. An app need not fetch every tier, or the compiled graphs."""
_PACKS_TO = 4
"""An archive makes weights at most this many times smaller."""


class Arrival:
    """Make it after the install and before the first launch, as an app may download by itself."""

    def __init__(self, phone: Phone, config: WorkerConfig) -> None:
        self._phone, self._config = phone, config
        self.found = self._model_files()
        self._data, self._free = self._app_data(), self._free_storage()
        self._received = network.received_bytes(phone)
        self.listed_none = False
        """The app's own list of files, or its folder, was seen to be empty."""
        self.downloaded = False
        self.own_source = False
        """The download did not come from the mirror."""

    @property
    def doubt(self) -> ProofRecord | None:
        """What speaks against an empty start."""
        if paths := [file.path for file in (*self.found.locked, *self.found.possible)]:
            return held_before(paths)
        if self._data and self._data > _NEAR_NOTHING:
            size = size_text(self._data)
            examined = phrase("before its first launch, the app holds {size} of data", size=size)
            fix = phrase("Turn off the phone's restoring of app data.")
            return _fresh("doubted", examined, fix)
        return None

    def unpacked(self) -> ProofRecord | None:
        """A doubt, if the model may have come out of an archive and not over the network."""
        if not (self.found.archives and self.own_source):
            return None
        size, now = max(self.grown(), self._due()), network.received_bytes(self._phone)
        if now and self._received is not None and now - self._received >= size / _PACKS_TO:
            return None
        paths = [file.path for file in self.found.archives if file.bytes >= size / _PACKS_TO]
        return held_before(paths) if paths else None

    def grown(self) -> int:
        """The bytes that have come since the install, by the app's storage or else the phone's."""
        data = self._app_data()
        if data is None or self._data is None:
            return self._free - self._free_storage()
        if data - self._data >= self._due():
            return data - self._data
        # Android does not count the app's files in Download as the app's.
        shared = _size(self._model_files()) - _size(self.found)
        return data - self._data + shared

    def proof(self, pictures: int = 0) -> ProofRecord:
        """`pictures` is the size of the images so far, which the app may have kept."""
        grown = self.grown() - 2 * pictures
        if grown >= self._due():
            said = phrase(
                "no model file was on the phone after the install, and then {size} arrived",
                size=size_text(grown),
            )
            return _fresh("proved", said)
        said = phrase(
            "only {size} arrived after the install, so the model came from somewhere else",
            size=size_text(max(0, grown)),
        )
        fix = phrase("Find where the app got its model, and name that folder in `app.leftovers`.")
        return _fresh("unproved", said, fix)

    def explains(self, held: Sequence[Asset]) -> bool:
        """Whether these files can have come since the install."""
        size = sum(asset.bytes for asset in held if asset.bytes > 0)
        return self.grown() >= max(size * _SHARE, 1)

    def by_listing(self, count: int) -> ProofRecord:
        said = phrase("the app held no file after the install, and then {count}", count=count)
        return _fresh("proved", said)

    def _due(self) -> float:
        return expected_bytes(self._config) * _SHARE or _NEAR_NOTHING

    def _model_files(self) -> FoundFiles:
        return find_model_files(self._phone, self._config.matrix, self._config.subject.lock)

    def _app_data(self) -> int | None:
        package = self._config.subject.build.package
        storage = app_storage.read(self._phone, package) if package else None
        return storage.data if storage else None

    def _free_storage(self) -> int:
        """As if the farm's own helper, program and video were not there."""
        own = sum(file.bytes for file in files.readable_files(self._phone, [FARM_DIR]))
        return health.free_storage(self._phone) + own


def _size(found: FoundFiles) -> int:
    return sum(file.bytes for file in (*found.locked, *found.possible))


def held_before(paths: Sequence[str]) -> ProofRecord:
    examined = phrase("before any download, the phone holds {files}", files=some(paths, 3))
    fix = phrase(
        "If the app can use them, name their folder in `app.leftovers`, and the farm "
        "deletes it. If not, name it in `app.other_files`."
    )
    return _fresh("doubted", examined, fix)


def _fresh(
    state: Literal["proved", "unproved", "doubted"], said: Phrase, fix: Phrase | None = None
) -> ProofRecord:
    return ProofRecord(claim="fresh", part="", state=state, examined=said, fix=fix)
