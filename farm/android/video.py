"""A recording of the screen's last minutes. It is extra evidence, so nothing here raises."""

from __future__ import annotations

import itertools
import threading
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

from farm import clock
from farm.android import private_screen, settings
from farm.android.phone import FARM_DIR, Phone, Stream
from farm.clock import Deadline
from farm.errors import FarmFault

FOLDER = f"{FARM_DIR}/video"
CHANGE = "video"
PART_SECONDS = 120
"""Before Android 14, screenrecord stops after 180 s at most. So it records in parts."""
SHORT_SECONDS = 20
"""A last part that is shorter may have missed the fault, so the one before is kept too."""
BIT_RATE = 400_000
LARGEST = 12 * 1024**2
"""Twice what the bit rate gives. An encoder may exceed it."""
COMMAND_SECONDS = 10


@dataclass(frozen=True)
class _Part:
    path: str
    began: float


class Recording:
    def __init__(self, phone: Phone) -> None:
        self._phone = replace(phone, timeout=min(phone.timeout, COMMAND_SECONDS))
        self._prefix = f"{FOLDER}/{uuid.uuid4().hex}"
        self._parts: deque[_Part] = deque()
        self._stream: Stream | None = None
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._record, name="video", daemon=True)
        self._started = False
        self.private = ""
        """What the screen showed, if `keep` gave nothing because of that."""

    def start(self) -> None:
        private_screen.begin(self._phone)
        with suppress(FarmFault):
            # Journalled, so that a killed run leaves no recording on the phone.
            settings.change(self._phone, CHANGE, ["mkdir", "-p", FOLDER], [["rm", "-rf", FOLDER]])
            self._started = True
            self._thread.start()

    def keep(self) -> dict[str, bytes]:
        """Stop, and return the MP4s by name: `video`, and perhaps `video before`."""
        videos = []
        with suppress(FarmFault):
            self.private = private_screen.shown(self._phone, since_begin=True)
        if self._started and not self.private:
            self._finish()
            for part in reversed(list(self._parts)):
                if data := self._read(part):
                    videos.append(data)
                    if clock.now() - part.began >= SHORT_SECONDS:
                        break
        self.drop()
        return dict(zip(("video", "video before"), videos, strict=False))

    def drop(self) -> None:
        if self._started:
            self._started = False
            self._ending.set()
            if self._stream:
                self._stream.close()
            self._thread.join(COMMAND_SECONDS)
            with suppress(FarmFault):
                settings.undo(self._phone, CHANGE)

    def _record(self) -> None:
        with suppress(FarmFault):
            for number in itertools.count():
                self._parts.append(_Part(f"{self._prefix}-{number}.mp4", clock.now()))
                if not self._record_part(self._parts[-1]) or self._ending.is_set():
                    return
                if len(self._parts) > 1:
                    self._phone.run(["rm", "-f", self._parts.popleft().path])

    def _record_part(self, part: _Part) -> bool:
        """False where screenrecord is absent, fails or ends at once."""
        limits = ["--bit-rate", str(BIT_RATE), "--time-limit", str(PART_SECONDS)]
        with self._phone.stream(["screenrecord", *limits, part.path]) as stream, suppress(EOFError):
            self._stream = stream
            while self._started:
                stream.readline(0.2)
        return stream.code == 0 and clock.now() - part.began >= PART_SECONDS / 2

    def _finish(self) -> None:
        """screenrecord writes an MP4's index only as it exits."""
        self._ending.set()
        signalled: set[str] = set()
        with suppress(FarmFault):
            for _ in Deadline(COMMAND_SECONDS).polls(0.1):
                if not self._thread.is_alive():
                    return
                # By our own file's name, since vendors' recorders are called screenrecord too.
                found = self._phone.run(["pgrep", "-f", self._prefix], check=False).stdout.split()
                # A second signal would end it before it has written the index.
                if new := [pid for pid in found if pid.isdecimal() and pid not in signalled]:
                    self._phone.run(["kill", "-INT", *new], check=False)
                    signalled.update(new)

    def _read(self, part: _Part) -> bytes | None:
        with suppress(FarmFault, ValueError):
            if int(self._phone.run(["stat", "-c", "%s", part.path]).stdout) <= LARGEST:
                data = self._phone.read(part.path)
                return data if is_whole(data) else None
        return None


def is_whole(mp4: bytes) -> bool:
    """Whether its boxes fill it exactly, and one is the index, without which nothing plays it."""
    at, kinds = 0, set()
    while at + 8 <= len(mp4):
        size = int.from_bytes(mp4[at : at + 4])
        size = int.from_bytes(mp4[at + 8 : at + 16]) if size == 1 else size or len(mp4) - at
        kinds.add(mp4[at + 4 : at + 8])
        at += max(size, 8)
    return at == len(mp4) and b"moov" in kinds
