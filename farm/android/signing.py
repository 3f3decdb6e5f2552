"""Who signed an APK, and which other APKs Android accepts beside it.

Whether a signature is valid is for Android to say. The layout is in the specifications of APK
Signature Scheme v2 and v3.
"""

from __future__ import annotations

import hashlib
import struct
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_MAGIC = b"APK Sig Block 42"
_V2, _V3, _V3_1 = 0x7109871A, 0xF05368C0, 0x1B93AD61
_ROTATION = b"\x8c\x6f\xa0\x3b"
_MAY_KEEP_DATA, _MAY_COME_BACK = 1, 8


@dataclass(frozen=True)
class Signer:
    certificates: frozenset[bytes]
    """Of the newest scheme, which is the only one that Android reads. Empty if not signed."""
    history: Mapping[bytes, int] = field(default_factory=dict)
    """After a rotation: each key's certificate, oldest first, with flags for what it may do."""

    def __str__(self) -> str:
        return "+".join(sorted(hashlib.sha256(c).hexdigest()[:12] for c in self.certificates))

    def is_same(self, other: Signer) -> bool:
        """As a split must be."""
        return self.certificates == other.certificates

    def may_update(self, older: Signer) -> bool:
        """A return to a retired key needs a permission that is off by default."""
        forward, back = self._lets(older, _MAY_KEEP_DATA), older._lets(self, _MAY_COME_BACK)
        return self.is_same(older) or forward or back

    def may_instrument(self, app: Signer) -> bool:
        """Android also accepts two that began with one key."""
        return self.is_same(app) or self._first() == app._first()

    def has_retired(self, other: Signer) -> bool:
        return other.certificates <= self.history.keys() - self.certificates

    def _lets(self, other: Signer, flag: int) -> bool:
        return all(self.history.get(each, 0) & flag for each in other.certificates)

    def _first(self) -> frozenset[bytes]:
        return frozenset([*self.history][:1]) or self.certificates


def read_signer(path: Path) -> Signer | None:
    """None if the signature cannot be read."""
    try:
        schemes = dict(_signing_block(path))
        if newest := next((scheme for scheme in (_V3_1, _V3, _V2) if scheme in schemes), None):
            return _signer(schemes[newest], rotates=newest != _V2)
        from pyaxmlparser.core import APK

        apk = APK(str(path), skip_analysis=True)
        with apk.zip:
            found = [apk.get_certificate_der(name) for name in apk.get_signature_names()]
        return Signer(frozenset(map(bytes, found)))
    # zipfile and pyaxmlparser raise errors of many types on damaged bytes.
    except Exception:
        return None


def _signing_block(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each id and value. The block lies just before the zip's directory."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        end = archive.start_dir - 24
        file.seek(max(end, 0))
        size, magic = struct.unpack("<Q16s", file.read(24))
        if magic != _MAGIC:
            return
        file.seek(archive.start_dir - size)
        while file.tell() < end:
            length, name = struct.unpack("<QI", file.read(12))
            yield name, file.read(min(max(length - 4, 0), size))


def _signer(scheme: bytes, *, rotates: bool) -> Signer:
    certificates, history = set(), {}
    for signer in _items(_item(scheme)[0]):
        _digests, rest = _item(_item(signer)[0])
        chain, rest = _item(rest)
        certificates.add(_item(chain)[0])
        # Two SDK levels come before the attributes, and a version before the history.
        for attribute in _items(_item(rest[8:])[0]) if rotates else ():
            for key in _items(attribute[8:]) if attribute.startswith(_ROTATION) else ():
                signed, flags = _item(key)
                history[_item(signed)[0]] = int.from_bytes(flags[:4], "little")
    return Signer(frozenset(certificates), history)


def _item(data: bytes) -> tuple[bytes, bytes]:
    """The value after a length, and what follows it."""
    (size,) = struct.unpack_from("<I", data)
    return data[4 : 4 + size], data[4 + size :]


def _items(data: bytes) -> Iterator[bytes]:
    while data:
        item, data = _item(data)
        yield item
