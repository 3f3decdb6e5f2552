"""Amounts of bytes in messages."""

from __future__ import annotations


def size_text(size: float) -> str:
    """In units of 1024, as in the matrix."""
    for power, unit in ((3, "GB"), (2, "MB"), (1, "KB")):
        if size >= 1024**power:
            return f"{size / 1024**power:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} bytes"
