"""Putting names from files and phones into a matrix, so that they stay text."""

from __future__ import annotations

from farm.printable import printable


def quoted(text: str) -> str:
    """A YAML string that loads as `text`, with no variable expanded in it."""
    escaped = (
        char if char.isprintable() else f"\\U{ord(char):08x}"
        for char in text.replace("\\", "\\\\").replace('"', '\\"').replace("${", "$${")
    )
    return f'"{"".join(escaped)}"'


def remark(text: str) -> str:
    return "# " + printable(text)


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
