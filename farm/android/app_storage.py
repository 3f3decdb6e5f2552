"""How much storage Android counts for an app. This works on a release build, without root."""

from __future__ import annotations

import re
from dataclasses import dataclass

from farm.android.phone import Phone

SIZE = re.compile(r"^(code|data|cache): ([0-9]{1,18}) bytes\b", re.MULTILINE)


@dataclass(frozen=True)
class AppStorage:
    """In bytes of whole disk blocks. Files in Download or Pictures are in none of these."""

    code: int
    """The APKs, what Android compiled from them, and the app's Android/obb folder."""
    data: int
    """Its private folders, and its own in Android/data and Android/media. Includes `cache`."""
    cache: int


def read(phone: Phone, package: str) -> AppStorage | None:
    """None if the app is not installed, or the phone does not say.

    The command came with Android 15, and a vendor may leave it switched off.
    """
    command = ["cmd", "package", "get-package-storage-stats", package]
    return parse(phone.run(command, check=False).stdout)


def parse(text: str) -> AppStorage | None:
    sizes = {name: int(size) for name, size in SIZE.findall(text)}
    return AppStorage(**sizes) if sizes.keys() == {"code", "data", "cache"} else None
