"""Files that were handed over before they were fully written: the right size, and a tail of zeros.

Decoders stop at the last pixel, and most of them take zeros for pixels.
"""

from __future__ import annotations

import io
import struct

import numpy as np
from PIL import ExifTags, Image

_FLUSHED = 8
"""An encoder may end its data with up to this many bytes that no decoder reads."""
_PADDING = 64
"""Data that a phone appends to a JPEG seldom ends in this many zeros."""
_RIFF_HEADER = 12
_CUT_ROW = 16
"""In pixels, the shortest part of a row that shows that the writing stopped inside it."""
_LIT = 0.9
"""The share of such a part that must not be black. Shadows have a few black pixels."""


def is_unfinished(data: bytes, image: Image.Image) -> bool:
    """`image` is what `data` decodes to, before any rotation."""
    match image.format:
        case "PNG":
            return b"IEND\xaeB`\x82" not in data
        case "JPEG" | "MPO":
            last_end, last_scan = data.rfind(b"\xff\xd9"), data.rfind(b"\xff\xda")
            return last_end < 0 or (data.endswith(bytes(_PADDING)) and last_end < last_scan)
        case "GIF":
            return data.endswith(b"\0") and not data.rstrip(b"\0").endswith(b"\0;")
        case "WEBP":
            return _webp_is_unfinished(data, image)
        case "TIFF" if tables := image.getexif().get(ExifTags.Base.JPEGTables):
            return not tables.endswith(b"\xff\xd9")
    return _stops_inside_a_row(data, image)


def _webp_is_unfinished(data: bytes, image: Image.Image) -> bool:
    """WebP has no end marker, and a plain area is coded as zeros too.

    But the decoder needs every byte of a whole file, while zeros make it finish early.
    """
    end = min(struct.unpack_from("<I", data, 4)[0] + 8, len(data))
    place, name = _RIFF_HEADER, b""
    while place + 8 <= end:
        name, size = struct.unpack_from("<4sI", data, place)
        if name == bytes(4):
            return True
        place += 8 + size + size % 2
    if name not in (b"VP8 ", b"VP8L") or not data.endswith(bytes(2 * _FLUSHED), 0, end):
        return False
    # The last chunk is cut short by a few bytes, with the sizes in both headers to match.
    kept = (size - _FLUSHED) // 2 * 2
    start = place - size - size % 2
    shorter = bytearray(data[: start + kept])
    struct.pack_into("<I", shorter, 4, len(shorter) - 8)
    struct.pack_into("<I", shorter, start - 4, kept)
    try:
        return Image.open(io.BytesIO(shorter), formats=["WEBP"]).tobytes() == image.tobytes()
    except OSError:
        return False


def _stops_inside_a_row(data: bytes, image: Image.Image) -> bool:
    """In BMP, PPM and plain TIFF a zero is black, and a picture may end in black rows.

    But its last row is not black from the middle on, under a row that has no black there.
    """
    if not data.endswith(bytes(_CUT_ROW)):
        return False
    lit = np.asarray(image).reshape(image.height, image.width, -1).max(2) > 0
    if image.format == "BMP" and not lit[0, -1]:  # Most are stored from the bottom up.
        lit = lit[::-1]
    rows = np.flatnonzero(lit.any(1))
    if len(rows) < 2:
        return False
    last, above = lit[rows[-1]], lit[rows[-1] - 1]
    written = np.flatnonzero(last)[-1] + 1
    if len(last) - written < _CUT_ROW:
        return False
    return bool(min(last[:written].mean(), above[written:].mean()) > _LIT)
