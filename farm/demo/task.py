"""What the parts of the app share: one piece of work, and the way that it fails."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field


class AppError(Exception):
    """What the app would show its user. `code` is the runtime's result, if it gave one."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Task:
    """`emit` takes the events of docs/protocol.md. Setting `cancelled` ends the work."""

    emit: Callable[[dict[str, object]], object] = lambda event: None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def report(self, event: str, **facts: object) -> None:
        if self.cancelled.is_set():
            raise AppError("Cancelled.")
        self.emit({"event": event, **facts})
