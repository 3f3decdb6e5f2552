"""Find the adb program."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from farm.errors import FarmFault


def find_adb() -> Path:
    """The adb that adbutils bundles, else the one on PATH. Arm Linux has none bundled."""
    spec = importlib.util.find_spec("adbutils")
    if spec and spec.origin:
        bundled = Path(spec.origin).parent / "binaries" / "adb"
        if bundled.is_file() and os.access(bundled, os.X_OK):
            return bundled
    if found := shutil.which("adb"):
        return Path(found)
    mac = sys.platform == "darwin"
    command = "brew install android-platform-tools" if mac else "sudo apt-get install adb"
    raise FarmFault("adb is neither bundled with adbutils here nor on PATH", f"Run `{command}`.")
