import posixpath
import random

import pytest

from farm.android.paths import check_removable

ALIASES = [
    "/sdcard",
    "/mnt/sdcard",
    "/storage/emulated/0",
    "/storage/emulated/999",
    "/storage/self/primary",
    "/mnt/user/0/emulated/0",
    "/data/media/0",
    "/storage/1A2B-3C4D",
]
PEOPLES = [
    *["", "/", "/.", "//DCIM//", "/dcim", "/DCIM ", "/DC\u200bIM", "/DCIM/Camera/a.jpg"],
    *["/Download", "/Pictures/Screenshots", "/Android", "/Android/data", "/Android/obb/"],
    *["/app/..", "/app/../..", "/*", "/app\n"],
]


@pytest.mark.parametrize("root", ALIASES)
def test_shared_folders_are_refused_under_every_name(root):
    for rest in PEOPLES:
        with pytest.raises(ValueError, match="holds"):
            check_removable(root + rest)
    for rest in ("/Paint", "/Download/玑绘 it's", "/Android/data/org.paint", "/DCIM/Paint"):
        assert check_removable(f"{root}/{rest}/") == root + rest


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("", "empty"),
        (" ", "empty"),
        ("..", r"'\.\.'"),
        ("Download/app", "absolute"),
        ("-rf", "absolute"),
        ("/", "not inside"),
        ("/data", "not inside"),
        ("/data/local/tmp/.", "not inside"),
        ("/data/local/tmpx/a", "not inside"),
        ("/storage/emulated", "not inside"),
        ("/sdcardx/a", "not inside"),
        ("/data/local/tmp/dimensity-farm/", "farm's own"),
    ],
)
def test_a_refusal_gives_its_reason(path, reason):
    with pytest.raises(ValueError, match=reason):
        check_removable(path)


def test_whatever_is_accepted_lies_below_a_safe_root():
    rng = random.Random(5)
    parts = ["", ".", "..", " ", "app", "DCIM", "Android", "data", "\0", "🦊", "tmp"]
    accepted = 0
    for _ in range(3000):
        root = rng.choice(["/sdcard", "/data/local/tmp", "/data/local", ""])
        path = "/".join([root, *rng.choices(parts, k=rng.randrange(4))])
        try:
            tidy = check_removable(path)
        except ValueError:
            continue
        accepted += 1
        assert tidy == posixpath.normpath(tidy) == check_removable(tidy)
        assert tidy.startswith(("/sdcard/", "/data/local/tmp/"))
        assert tidy not in ("/sdcard/DCIM", "/sdcard/Android", "/sdcard/Android/data")
    assert accepted > 100
