"""The app's side of docs/protocol.md, as typed values."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from farm.errors import AppFailure
from farm.facts import Event, Graph, Library, Phase, Progress, Ran

VERSION = 1
Message = dict[str, Any]


@contextmanager
def well_formed(message: object) -> Iterator[None]:
    """Blames the test APK for a message that lacks a key or holds the wrong type."""
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise AppFailure(
            f"the test APK broke protocol {VERSION} ({error!r}) with: {str(message)[:200]}",
            "compare its adapter with docs/protocol.md",
            cause="protocol-error",
        ) from error


def parse_message(line: bytes) -> Message:
    with well_formed(line):
        message: Message = json.loads(line)
        if not isinstance(message["event"], str):
            raise TypeError("`event` is not a string")
        return message


def to_event(message: Message) -> Event | None:
    """None for an event that this version does not know."""
    with well_formed(message):
        match message["event"]:
            case "progress":
                return Progress(int(message["done"]), max(0, int(message.get("total") or 0)))
            case "phase":
                return Phase(str(message["name"]), float(message["seconds"]))
            case "ran":
                kinds = {"prompt": str, "seed": int, "steps": int, "precision": str}
                given = {key: message[key] for key in kinds if message.get(key) is not None}
                return Ran(**{key: kinds[key](value) for key, value in given.items()})
            case "library":
                devices = message.get("devices")
                names = None if devices is None else tuple(map(str, devices))
                return Library(str(message["name"]), str(message.get("version") or ""), names)
            case "graph":
                return Graph(
                    str(message["name"]),
                    str(message["action"]),
                    int(message.get("code") or 0),
                    str(message.get("file") or ""),
                    str(message.get("device") or ""),
                )
    return None
