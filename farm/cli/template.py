"""The files that a new project starts from. A wheel carries a copy of the repository's own."""

from __future__ import annotations

import shutil
from pathlib import Path

from farm.errors import InputError

PYTEST_INI = "[pytest]\ntestpaths = suites\n"
_COMMON = ("conftest.py", "suites/*.py")
_DEMO = ("device_matrix.yaml", "demo/*.apk", "demo/*.json", "golden/**/*")


def demo_project(dest: Path) -> Path:
    """Write the whole demo project into `dest`."""
    return write_project(dest, (*_COMMON, *_DEMO), {})


def write_project(dest: Path, patterns: tuple[str, ...], texts: dict[str, str]) -> Path:
    source = _source()
    copies = {
        str(path.relative_to(source)): path
        for pattern in patterns
        for path in source.glob(pattern)
        if path.is_file()
    }
    texts = {"pytest.ini": PYTEST_INI, **texts}
    if taken := sorted(name for name in (*copies, *texts) if (dest / name).exists()):
        raise InputError(
            f"{dest} already holds {', '.join(taken[:3])}; nothing was written",
            "name an empty or new folder",
        )
    try:
        (dest / "golden").mkdir(parents=True, exist_ok=True)
        for name, path in copies.items():
            (dest / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, dest / name)
        for name, text in texts.items():
            (dest / name).write_text(text, encoding="utf-8")
        with (dest / ".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write("\nfarm-results*/\n.farm/\n")
    except OSError as error:
        raise InputError(f"cannot write {dest}: {error.strerror}", "name another folder") from error
    return dest


def _source() -> Path:
    package = Path(__file__).parent.parent
    packaged = package / "_project"
    return packaged if packaged.is_dir() else package.parent
