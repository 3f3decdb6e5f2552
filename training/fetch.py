"""Fetch and reduce what data/sources.tsv lists, and check each result's hash. Needs git.

    python training/fetch.py DATA

It clones each repository into DATA/clones, unless it is there, and writes DATA/pictures.
"""

import hashlib
import io
import subprocess
import sys
from pathlib import Path

from lists import rows
from PIL import Image


def original(clones: Path, row: dict[str, str]) -> bytes:
    clone = clones / row["repository"]
    if not clone.exists():
        address = f"https://github.com/{row['repository']}"
        subprocess.run(["git", "clone", "--bare", "--filter=blob:none", address, clone], check=True)
    return subprocess.check_output(["git", "-C", clone, "show", f"{row['commit']}:{row['path']}"])


def prepared(data: bytes, change: str) -> Image.Image:
    image = Image.open(io.BytesIO(data))
    match change.split():
        case ["on", "white"]:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        case ["crop", *box]:
            image = image.crop(tuple(map(int, box)))
        case ["reduce", side, *saved]:
            image = image.convert("RGB")
            image.thumbnail((int(side), int(side)), Image.LANCZOS)
            if saved:
                image.save(file := io.BytesIO(), saved[0], quality=int(saved[1]))
                image = Image.open(file)
    return image.convert("RGB")


def fetch(data: Path, row: dict[str, str]) -> str:
    """The start of the SHA-256 of a picture's pixels, or of the decoder's file."""
    content = original(data / "clones", row)
    if row["name"].endswith(".pth"):
        (data / row["name"]).write_bytes(content)
    else:
        image = prepared(content, row["change"])
        image.save(data / "pictures" / f"{row['name']}.png", compress_level=0)
        content = image.tobytes()
    return hashlib.sha256(content).hexdigest()[:12]


def main(data: Path) -> None:
    (data / "pictures").mkdir(parents=True, exist_ok=True)
    if changed := [row["name"] for row in rows("sources") if fetch(data, row) != row["sha256"]]:
        sys.exit(f"Not as listed: {' '.join(changed)}. Use the versions in requirements.txt.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
