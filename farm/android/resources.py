"""An APK's resource table: the values behind a manifest's references, in every language.

pyaxmlparser cannot read the sparse and compact tables that newer build tools write. The layout is
in Android's ResourceTypes.h.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

_STRINGS, _PACKAGE, _TYPE = 0x0001, 0x0200, 0x0201
_UTF8 = 0x100
_SPARSE, _SHORT_OFFSETS = 1, 2
_COMPLEX, _COMPACT = 1, 8
_REFERENCES, _STRING, _BOOLEAN, _INTEGERS = (0x01, 0x07), 0x03, 0x12, (0x10, 0x11)
_MOST_REFERENCES = 8


def values(tables: Sequence[bytes], resource: int, depth: int = 0) -> list[str]:
    """Its value in each configuration of each table. A damaged table gives what it can."""
    found = []
    for table in tables if depth < _MOST_REFERENCES else ():
        try:
            for kind, data in _entries(memoryview(table), resource):
                if kind in _REFERENCES:
                    found += values(tables, data, depth + 1)
                elif kind == _STRING:
                    found.append(_string(memoryview(table), data))
                elif kind == _BOOLEAN:
                    found.append("true" if data else "false")
                elif kind in _INTEGERS:
                    found.append(str(data))
        except (struct.error, ValueError, IndexError):
            continue
    return list(dict.fromkeys(filter(None, found)))


def _children(parent: memoryview, wanted: int) -> Iterator[memoryview]:
    (start,) = struct.unpack_from("<2xH", parent)
    while start < len(parent):
        kind, size = struct.unpack_from("<H2xI", parent, start)
        if kind == wanted:
            yield parent[start : start + size]
        start += max(size, 8)


def _entries(table: memoryview, resource: int) -> Iterator[tuple[int, int]]:
    """Each value's kind and data. An id is a package, a type and an index."""
    for package in _children(table, _PACKAGE):
        for chunk in _children(package, _TYPE) if package[8] == resource >> 24 else ():
            if chunk[8] != (resource >> 16) & 0xFF:
                continue
            if (start := _place(chunk, resource & 0xFFFF)) is None:
                continue
            size, flags, data = struct.unpack_from("<HHI", chunk, start)
            if flags & _COMPACT:
                yield flags >> 8, data
            elif not flags & _COMPLEX:
                yield struct.unpack_from("<3xBI", chunk, start + size)


def _place(chunk: memoryview, index: int) -> int | None:
    """Where an entry starts, if this configuration has it."""
    header, flags, count, first = struct.unpack_from("<2xH5xB2xII", chunk)
    if flags & _SPARSE:
        places = dict(struct.iter_unpack("<HH", chunk[header : header + 4 * count]))
        return first + 4 * places[index] if index in places else None
    if index >= count:
        return None
    if flags & _SHORT_OFFSETS:
        (words,) = struct.unpack_from("<H", chunk, header + 2 * index)
        return None if words == 0xFFFF else first + 4 * words
    (offset,) = struct.unpack_from("<I", chunk, header + 4 * index)
    return None if offset == 0xFFFFFFFF else first + offset


def _string(table: memoryview, index: int) -> str:
    pool, *_ = _children(table, _STRINGS)
    header, flags, first = struct.unpack_from("<2xH12xII", pool)
    start = first + struct.unpack_from("<I", pool, header + 4 * index)[0]
    if not flags & _UTF8:
        units, start = _length(pool, start, 2)
        return str(pool[start : start + 2 * units], "utf-16-le", "replace")
    size, start = _length(pool, _length(pool, start, 1)[1], 1)
    # An emoji is stored as two halves, each in UTF-8.
    halves = str(pool[start : start + size], "utf-8", "surrogatepass")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _length(pool: memoryview, start: int, width: int) -> tuple[int, int]:
    """A length, and where it ends. It has a second unit if the first has its top bit set."""
    first = int.from_bytes(pool[start : start + width], "little")
    second = int.from_bytes(pool[start + width : start + 2 * width], "little")
    top = 1 << (8 * width - 1)
    if first & top:
        return (first - top) << (8 * width) | second, start + 2 * width
    return first, start + width
