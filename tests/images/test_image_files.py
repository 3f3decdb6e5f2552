"""Files as apps save them, files that are cut short, and checks across two files."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support.pictures import encode, photo, to_bytes

from farm.images import across, heatmap
from farm.images.compare import judge
from farm.images.decode import BadImage, decode, suffix_of

PICTURE = photo(1, (64, 48))
KINDS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")


def raw_png(width, height, depth, rows):
    def chunk(name, body):
        return (
            struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def with_text(text):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("parameters", text, zip=True)
    return encode(PICTURE, pnginfo=info)


def cause_of(data):
    with pytest.raises(BadImage) as caught:
        decode(data)
    return caught.value.cause


LOSSLESS = {
    "rgba": encode(Image.fromarray(PICTURE).convert("RGBA")),
    "16-bit": raw_png(
        64, 48, 16, [(row.astype(int) * 257).astype(">u2").tobytes() for row in PICTURE]
    ),
    "webp": encode(PICTURE, "WEBP", lossless=True),
    "bmp": encode(PICTURE, "BMP"),
    "tiff": encode(PICTURE, "TIFF"),
    "ppm": encode(PICTURE, "PPM"),
    "metadata": with_text("一只猫, steps: 12"),
    "a whole workflow as metadata": with_text("node " * 400_000),
    "unreadable exif": encode(PICTURE, exif=b"Exif\0\0nonsense"),
    "a trailer": encode(PICTURE) + b"vendor data",
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(decode(LOSSLESS[form]), PICTURE)


def test_sixteen_bit_grey_is_scaled_and_not_clipped():
    grey = PICTURE[..., 1]
    assert np.array_equal(decode(encode(grey.astype(np.uint16) * 257))[..., 0], grey)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_exif_rotation_is_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = decode(encode(np.rot90(PICTURE), kind, exif=exif, quality=98))
    assert np.abs(upright.astype(int) - PICTURE).mean() < 8


def test_a_transparent_image_is_as_blank_as_it_looks():
    clear = np.dstack([PICTURE, np.zeros((48, 64), np.uint8)])
    with pytest.raises(BadImage, match="transparent") as caught:
        decode(encode(clear))
    assert caught.value.cause == "flat"
    clear[0, 0, 3] = 255
    assert (decode(encode(clear))[1:] == 255).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_file_that_is_cut_short_is_named(kind, share):
    data = encode(PICTURE, kind)
    assert cause_of(data[: max(4, int(len(data) * share))]) == "truncated"


WITH_AN_END = [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})]
WITH_NO_END = [
    *((kind, {}) for kind in KINDS[2:]),
    ("WEBP", {"lossless": True}),
    *(("TIFF", {"compression": way}) for way in ("tiff_lzw", "packbits")),
]
FORMS = WITH_AN_END + WITH_NO_END


@pytest.mark.parametrize(("kind", "options"), WITH_NO_END)
@pytest.mark.parametrize("share", [0.5, 0.8])
def test_a_tail_of_zeros_in_another_format_is_left_to_the_image_check(kind, options, share):
    data = encode(photo(1, (160, 129)), kind, **options)
    try:
        pixels = decode(data[: int(len(data) * share)].ljust(len(data), b"\0"))
    except BadImage as error:
        assert error.cause == "truncated"
    else:
        assert not judge(decode(data), pixels).passes()


@pytest.mark.parametrize(("kind", "options"), WITH_AN_END)
@pytest.mark.parametrize("share", [0.5, 0.8, 0.95])
def test_a_tail_of_zeros_is_cut_short_too(kind, options, share):
    data = encode(photo(1, (160, 129)), kind, **options)
    assert cause_of(data[: int(len(data) * share)].ljust(len(data), b"\0")) == "truncated"


@pytest.mark.parametrize(("kind", "options"), FORMS)
def test_a_whole_file_may_end_in_zeros(kind, options):
    picture = photo(1, (384, 384)).copy()
    picture[48:] = 0
    for pixels in (picture, picture[::-1], 0 * picture):
        data = encode(pixels, kind, **options)
        for whole in (data, data + bytes(100)):
            assert np.abs(decode(whole).astype(int) - pixels).mean() < 2


def test_what_is_no_image_is_named():
    assert cause_of(b"") == "truncated"
    assert cause_of(b"<html>502 Bad Gateway</html>") == "unreadable"
    assert cause_of(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n") == "lfs-pointer"
    assert suffix_of(b"<html>") == ".bin"


@pytest.mark.parametrize("side", [6000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    assert cause_of(raw_png(side, side, 8, [])) == "too-large"


@pytest.mark.parametrize("kind", KINDS)
def test_any_bytes_give_pixels_or_our_error(kind):
    rng, data = random.Random(0), encode(PICTURE, kind)
    for _ in range(40):
        mutant = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            mutant[rng.randrange(rng.choice([80, len(data)]))] = rng.randrange(256)
        try:
            pixels = decode(bytes(mutant))
        except BadImage as error:
            assert error.cause in ("truncated", "unreadable", "too-large")
        else:
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_only_identical_pixels_are_the_same_picture():
    nudged = PICTURE.copy()
    nudged[0, 0, 0] ^= 1
    assert across.same_picture(with_text("steps: 7"), with_text("steps: 8"))
    assert not across.same_picture(encode(PICTURE), encode(nudged))
    assert not across.same_picture(encode(PICTURE), encode(PICTURE[:40]))


def test_unchanged_allows_rounding_and_no_more():
    check = across.unchanged
    assert check(encode(PICTURE), encode(PICTURE ^ 1))
    assert not check(encode(PICTURE), encode(to_bytes(PICTURE + 4.0)))
    assert not check(encode(PICTURE), encode(PICTURE[:40]))


def test_the_heat_map_glows_where_the_images_differ():
    actual = PICTURE.copy()
    actual[:16, :16] ^= 128
    red = np.asarray(Image.open(io.BytesIO(heatmap.render(PICTURE, actual))))[..., 0]
    assert red[:16, :16].min() > 200
    assert red[16:].max() < 70
