"""Image files as apps save them, decoded to what a person would see."""

from __future__ import annotations

import io
import warnings
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, PngImagePlugin

from farm.errors import FarmError
from farm.storage import is_lfs_pointer

Pixels = NDArray[np.uint8]
"""Height x width x RGB."""

MAX_PIXELS = 8192 * 4096
MAX_BYTES = 512 * 1024**2
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm")

# Apps embed whole workflows, and Pillow takes more than 1 MB of text for a broken file.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

_ROWS = 64
_PADDING = 64
"""Data that a phone appends to a JPEG seldom ends in this many zeros."""
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_SIGNATURES = {
    b"\x89PNG": ".png",
    b"\xff\xd8\xff": ".jpg",
    b"RIFF": ".webp",
    b"BM": ".bmp",
    b"GIF8": ".gif",
    b"II*\0": ".tif",
    b"MM\0*": ".tif",
    b"P6": ".ppm",
    b"P5": ".pgm",
}


class BadImage(FarmError):
    """`cause` is `truncated`, `unreadable`, `too-large`, `lfs-pointer` or `flat`."""

    default_cause = "unreadable"


def suffix_of(data: bytes) -> str:
    """The file name ending that suits these bytes."""
    return next((end for start, end in _SIGNATURES.items() if data.startswith(start)), ".bin")


def decode(data: bytes) -> Pixels:
    """Upright 8-bit RGB, with any transparency laid over white."""
    if is_lfs_pointer(data):
        raise BadImage(
            "a Git LFS pointer, not an image", "Run `git lfs pull`.", cause="lfs-pointer"
        )
    if not data:
        raise BadImage("an empty file", cause="truncated")
    if suffix_of(data) == ".bin":
        raise BadImage(
            f"not a PNG, JPEG, WebP, BMP, GIF, TIFF or PPM image: it starts with {data[:16]!r}"
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            return _to_rgb(_load(data))
    except BadImage:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large("the image") from error
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files.
        raise _cut_short(data) from error


def _load(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(f"{image.width}x{image.height}")
    image.load()
    if _lacks_its_end(data, image.format):
        raise _cut_short(data)
    with suppress(Exception):  # Viewers ignore metadata that they cannot read.
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _lacks_its_end(data: bytes, kind: str | None) -> bool:
    """A file handed over too early can have its full size, and zeros that decoders accept."""
    if kind in ("JPEG", "MPO"):
        last_end, last_scan = data.rfind(b"\xff\xd9"), data.rfind(b"\xff\xda")
        return last_end < 0 or (data.endswith(bytes(_PADDING)) and last_end < last_scan)
    return kind == "PNG" and b"IEND\xaeB`\x82" not in data


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getbbox() is None:
            raise BadImage("every pixel is transparent: typical of alpha left at 0", cause="flat")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _ROWS):  # At once, Pillow would make two more whole copies.
        rows = image.crop((0, top, image.width, min(top + _ROWS, image.height)))
        pixels[top : top + _ROWS] = np.asarray(rows.convert("RGB"))
    return pixels


def _cut_short(data: bytes) -> BadImage:
    return BadImage(
        f"the file is cut short or corrupt ({len(data):,} bytes): "
        "typical of a file handed over before it was fully written",
        cause="truncated",
    )


def _too_large(what: str) -> BadImage:
    return BadImage(f"{what} is over the limit of {MAX_PIXELS:,} pixels", cause="too-large")
