import os
from pathlib import Path

import pytest

from farm.android import app_storage, packages
from farm.android.app_storage import AppStorage
from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm

PACKAGE = "dev.dimensityfarm.demo"
APK = Path(__file__).parents[2] / "demo/app-104.apk"
STATS = """code: 52428800 bytes (50.00 Mb)
data: 5368709120 bytes (5,00 Gb)
cache: 0 bytes
apk: 3000000 bytes (2.86 Mb)
external cache: 4096 bytes (4.00 Kb)
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (STATS, AppStorage(code=50 << 20, data=5 << 30, cache=0)),
        ("Unknown command: get-package-storage-stats\n", None),
        ("Error: get_package_storage_stats flag is not enabled\n", None),
        ("code: 9 bytes\nFailure [failed to get storage stats], reason: no\n", None),
    ],
)
def test_the_sizes_are_read_whole_or_not_at_all(text, expected):
    assert app_storage.parse(text) == expected


def test_data_follows_the_app_s_own_folders_on_phones_that_say():
    with VirtualFarm(["9500", "8300"]) as farm:
        new, old = map(AdbServer.parse(farm.address).phone, farm.serials)
        assert app_storage.read(new, PACKAGE) is None
        for phone in (new, old):
            packages.install(phone, [APK], timeout=30)
        assert app_storage.read(old, PACKAGE) is None
        before = app_storage.read(new, PACKAGE).data
        new.push(os.urandom(1 << 16), f"/sdcard/Android/data/{PACKAGE}/files/model.bin")
        new.push(os.urandom(1 << 16), "/sdcard/Download/model.bin")
        assert app_storage.read(new, PACKAGE).data - before == 1 << 16
        farm.inject(new.serial, "lack", commands=["storage-stats"])
        assert app_storage.read(new, PACKAGE) is None
