"""Plain image files against one another, for `farm compare`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from farm.errors import InputError
from farm.images import heatmap
from farm.images.compare import ImageVerdict, judge
from farm.images.decode import MAX_BYTES, SUFFIXES, BadImage, Pixels, decode
from farm.matrix.thresholds import Thresholds
from farm.storage import write_atomic


@dataclass(frozen=True)
class Pair:
    name: str
    golden: Path | None
    actual: Path | None


def pair_up(golden: Path, actual: Path) -> list[Pair]:
    """Two files, or the images of two folders and their subfolders, by name."""
    for path in (golden, actual):
        if not path.exists():
            raise InputError(f"{path} does not exist", "Name two images or two folders.")
    if golden.is_dir() != actual.is_dir():
        raise InputError(
            f"one of {golden} and {actual} is a folder and the other is not",
            "Name two images or two folders.",
        )
    if not golden.is_dir():
        return [Pair(actual.name, golden, actual)]
    goldens, actuals = _images(golden), _images(actual)
    if not goldens and not actuals:
        raise InputError(
            f"neither {golden} nor {actual} holds an image",
            f"Images are found by their endings: {' '.join(SUFFIXES)}.",
        )
    return [Pair(name, goldens.get(name), actuals.get(name)) for name in sorted(goldens | actuals)]


def judge_pair(pair: Pair, limits: Thresholds) -> ImageVerdict:
    if pair.actual is None:
        return ImageVerdict(
            "broken", "missing", "there is a golden of this name, and no image to judge"
        )
    try:
        actual = _load(pair.actual)
    except BadImage as error:
        return ImageVerdict("broken", error.cause, f"{error.message}. {error.fix}".strip(". "))
    try:
        golden = _load(pair.golden) if pair.golden else None
    except BadImage as error:
        return ImageVerdict(
            "broken", error.cause, f"the golden: {error.message}. {error.fix}".strip(". ")
        )
    return judge(golden, actual, limits)


def save_heatmap(pair: Pair, folder: Path) -> None:
    if pair.golden is None or pair.actual is None:
        return
    try:
        picture = heatmap.render(_load(pair.golden), _load(pair.actual))
        write_atomic(folder / f"{pair.name}.heatmap.png", picture)
    except BadImage:  # The verdict has said so, and there is nothing to draw.
        return
    except OSError as error:
        message = f"cannot write to {folder}: {error.strerror}"
        raise InputError(message, "Give --heatmaps a folder that you can write to.") from error


def _images(folder: Path) -> dict[str, Path]:
    """Hidden files are left out: macOS leaves a `._name.png` beside each file that it copies."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): folder / name
        for name in names
        if name.suffix.lower() in SUFFIXES and not any(part[0] == "." for part in name.parts)
    }


def _load(path: Path) -> Pixels:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadImage(f"the file is over {MAX_BYTES >> 20} MB", cause="too-large")
        return decode(path.read_bytes())
    except OSError as error:
        raise BadImage(f"cannot read {path}: {error.strerror}") from error
