"""The goldens folder: one folder for each request, and a provenance file for each golden.

An image counts only once a provenance file names it. A change first writes its images, then one
journal that lists all its provenance files and removals. Readers apply the journal in memory, so
whenever the process dies they see all of the change or none of it.
"""

from __future__ import annotations

import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field

from farm.errors import InputError
from farm.goldens.golden import RESTORE, BadGolden, Golden, Key, Provenance, read_file
from farm.images.decode import suffix_of
from farm.storage import parse_versioned, write_atomic

JOURNAL = "unfinished-approval.json"

_FOLDER = r"[\w-]+-seed-?\d+-\d+steps-[0-9a-f]{8}"
_IMAGE = r"(?:shared|chip-[\w-]+?|pin)(?:-virtual)?-([0-9a-f]{8})\.(?!json)\w+"
_PROVENANCE = rf"{_IMAGE}\.json|pin-[\w-]+-[0-9a-f]{{8}}\.json"
_OURS = rf"{_PROVENANCE}|{_IMAGE}|trace-[0-9a-f]{{8}}\.npz"
_Stored = TypeVar("_Stored", bound=BaseModel)
_Name = Annotated[str, Field(pattern=rf"^[\w-]+/{_FOLDER}/(?:{_OURS})$")]


class _Journal(BaseModel, regex_engine="python-re"):
    format: Literal[1] = 1
    write: dict[_Name, Provenance] = {}
    remove: list[_Name] = []


@dataclass(frozen=True)
class NewGolden:
    provenance: Provenance
    image: bytes
    trace: bytes | None = None


@dataclass(frozen=True)
class GoldenStore:
    root: Path

    def folder(self, key: Key) -> Path:
        folder = self.root / slug(key[2]) / request_name(key)
        if folder.exists():
            return folder
        # A golden that was approved with an option of None lies under another hash.
        for path in folder.parent.glob(f"{folder.name[:-8]}*/*.json"):
            with suppress(BadGolden):
                if read_json(path, Provenance).key == Key(*key):
                    return path.parent
        return folder

    def find(self, key: Key) -> list[Golden]:
        """Every golden of one request: shared, per chip and pinned, real and virtual."""
        found = self._read_folder(self.folder(key), self._journal())
        return [golden for golden in found if golden.provenance.key == Key(*key)]

    def all(self) -> list[Golden]:
        journal = self._journal()
        paths = (path for tier in _listing(self.root) for path in _listing(tier))
        folders = [path for path in paths if re.fullmatch(_FOLDER, path.name)]
        return [one for folder in folders for one in self._read_folder(folder, journal)]

    def other_request(self, key: Key, sha256: str, pixels: str = "") -> Key | None:
        """Another request for which these very bytes, or these pixels, are approved."""
        with suppress(BadGolden, OSError):  # The request's own check reports such a folder.
            changed = tuple(path.stat().st_mtime_ns for path in self.root.glob("*/*"))
            owners = _owners(self, changed)
            found = [*owners.get(sha256, ()), *owners.get(pixels, ())]
            return None if key in found else next(iter(found), None)
        return None

    def add(self, data: bytes, provenance: Provenance) -> None:
        self.change([NewGolden(provenance, data)], [])

    def change(self, add: Sequence[NewGolden], remove: Sequence[Golden]) -> list[Path]:
        """Add and remove goldens, all or none. The caller keeps other writers out.

        Returns the files that were written or removed.
        """
        self.finish()
        write: dict[Path, Provenance] = {}
        data: dict[Path, bytes] = {}
        gone: list[Path] = []
        keys = [one.provenance.key for one in add] + [one.provenance.key for one in remove]
        for key in dict.fromkeys(keys):
            new = {self._provenance_file(one): one for one in add if one.provenance.key == key}
            leaving = {*new, *(golden.provenance_file for golden in remove)}
            staying = [one for one in self.find(key) if one.provenance_file not in leaving]
            files = _files_needed(self.folder(key), new, staying)
            write |= {path: one.provenance for path, one in new.items()}
            data |= {path: content for path, content in files.items() if content is not None}
            used = {*files, *new, *(golden.provenance_file for golden in staying)}
            gone += [path for path in _our_files(self.folder(key)) if path not in used]
        changed = [*write, *gone, *(path for path in data if not path.exists())]
        if changed:
            journal = _Journal(
                write={self._name(path): provenance for path, provenance in write.items()},
                remove=[self._name(path) for path in gone],
            )
            self._start({**data, self.root / JOURNAL: journal.model_dump_json(indent=1).encode()})
            self.finish()
        return changed

    def finish(self) -> None:
        """Carry out the journal, if there is one."""
        if not (self.root / JOURNAL).exists():
            return
        journal = self._journal()
        try:
            for name, provenance in journal.write.items():
                text = provenance.model_dump_json(indent=2)
                write_atomic(self.root / name, text + "\n")
            for path in (self.root / name for name in journal.remove):
                path.unlink(missing_ok=True)
                with suppress(OSError):  # A folder that holds anything else stays.
                    path.parent.rmdir()
                    path.parent.parent.rmdir()
            (self.root / JOURNAL).unlink()
        except OSError as error:
            raise InputError(
                f"cannot finish changing {self.root}: {error}",
                f"The change already counts, and is kept in {JOURNAL}. Make the folder writable,"
                " then run the command again.",
            ) from error

    def _start(self, files: Mapping[Path, bytes]) -> None:
        created = [path for path in files if not path.exists()]
        try:
            for path, content in files.items():
                write_atomic(path, content)
        except OSError as error:
            for path in created:
                with suppress(OSError):
                    path.unlink()
            raise InputError(
                f"cannot write to {self.root}: {error.strerror}",
                "Make the folder writable and try again. No golden was lost or changed.",
            ) from error

    def _journal(self) -> _Journal:
        path = self.root / JOURNAL
        return read_json(path, _Journal) if path.exists() else _Journal()

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _provenance_file(self, new: NewGolden) -> Path:
        made = new.provenance
        virtual, digest = "-virtual" if made.virtual else "", made.sha256[:8]
        if made.pin:
            setup = json.dumps([made.for_chip, made.firmware, made.runtime_version]).encode()
            scope = f"pin-{slug(made.chip)}{virtual}-{hashlib.sha256(setup).hexdigest()[:6]}"
            return self.folder(made.key) / f"{scope}-{digest}.json"
        scope = f"chip-{slug(made.for_chip)}" if made.for_chip else "shared"
        return self.folder(made.key) / f"{scope}{virtual}-{digest}{suffix_of(new.image)}.json"

    def _read_folder(self, folder: Path, journal: _Journal) -> list[Golden]:
        files = [path for path in _our_files(folder) if self._name(path) not in journal.remove]
        found = {
            path: read_json(path, Provenance)
            for path in files
            if re.fullmatch(_PROVENANCE, path.name) and self._name(path) not in journal.write
        }
        pending = {self.root / name: made for name, made in journal.write.items()}
        found |= {path: made for path, made in pending.items() if path.parent == folder}
        return [
            Golden(_image_of(path, made, files), made, path, _trace_of(folder, made))
            for path, made in sorted(found.items())
        ]


@functools.lru_cache(maxsize=1)
def _owners(store: GoldenStore, changed: tuple[int, ...]) -> dict[str, list[Key]]:
    """The requests that each hash is approved for. It is read again only if `changed` differs."""
    owners: dict[str, list[Key]] = {}
    for made in (golden.provenance for golden in store.all()):
        for digest in filter(None, (made.sha256, made.pixels)):
            owners.setdefault(digest, []).append(made.key)
    return owners


def _files_needed(
    folder: Path, new: Mapping[Path, NewGolden], staying: Sequence[Golden]
) -> dict[Path, bytes | None]:
    """The images and traces of one request, with the bytes of those that must be written.

    A pin has no image of its own while any other golden holds the same bytes.
    """
    files: dict[Path, bytes | None] = {one.trace: None for one in staying if one.trace}
    images: dict[str, Path] = {}
    for golden in (one for one in staying if not one.provenance.pin):
        images[golden.provenance.sha256], files[golden.path] = golden.path, None
    for path, one in sorted(new.items(), key=lambda item: item[1].provenance.pin):
        made = one.provenance
        own = folder / f"pin-{made.sha256[:8]}{suffix_of(one.image)}"
        image = images.get(made.sha256, own) if made.pin else path.with_suffix("")
        images[made.sha256], files[image] = image, one.image
        if trace := _trace_of(folder, made):
            files[trace] = one.trace
    for pin in (one for one in staying if one.provenance.pin):
        if pin.provenance.sha256 not in images:
            image = folder / f"pin-{pin.provenance.sha256[:8]}{pin.path.suffix}"
            moves = image != pin.path and pin.path.exists()
            images[pin.provenance.sha256] = image
            files[image] = pin.path.read_bytes() if moves else None
    return files


def _our_files(folder: Path) -> list[Path]:
    return [path for path in _listing(folder) if re.fullmatch(_OURS, path.name)]


def _listing(folder: Path) -> list[Path]:
    """Unlike `glob`, this does not take a folder that cannot be read for an empty one."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise BadGolden(f"{folder}: {error.strerror}", "Make the folder readable.") from error


def _image_of(provenance_file: Path, made: Provenance, files: Iterable[Path]) -> Path:
    if not made.pin:
        return provenance_file.with_suffix("")
    for path in files:
        if (match := re.fullmatch(_IMAGE, path.name)) and match[1] == made.sha256[:8]:
            return path
    return provenance_file.with_name(f"pin-{slug(made.sha256[:8])}.png")


def _trace_of(folder: Path, made: Provenance) -> Path | None:
    return folder / f"trace-{slug(made.trace[:8])}.npz" if made.trace else None


def request_name(key: Key) -> str:
    """Readable, and distinct for requests that differ only in case or in what `slug` drops."""
    prompt, seed, _, steps, variant = Key(*key)
    digest = hashlib.sha256(json.dumps(key if variant else key[:4]).encode()).hexdigest()
    return f"{slug(prompt)}-seed{seed}-{steps}steps-{digest[:8]}"


def slug(text: str) -> str:
    """Lower-case letters and digits of any script, in a form that no file system rewrites."""
    plain = "".join(
        letter
        for letter in unicodedata.normalize("NFKD", text).casefold()
        if not unicodedata.combining(letter)
    )
    # Hangul decomposes into letters that Git on macOS composes again.
    words = re.findall(r"[^\W_\u1100-\u11ff]+", plain)
    return "-".join(words).encode()[:48].decode(errors="ignore").strip("-") or "untitled"


def read_json(path: Path, kind: type[_Stored]) -> _Stored:
    try:
        return parse_versioned(read_file(path), kind, path, what="a golden's record", fix=RESTORE)
    except InputError as error:
        raise BadGolden(error.message, error.fix) from error
