"""The part of a file that an HTTP request asks for."""

from __future__ import annotations

from werkzeug.http import parse_range_header


def asked_range(header: str | None, size: int) -> range | None:
    """None means the whole file. An empty range lies past the end, and must be refused."""
    asked = parse_range_header(header)
    if asked is None or asked.units != "bytes" or len(asked.ranges) != 1:
        return None
    return range(size)[slice(*asked.ranges[0])]
