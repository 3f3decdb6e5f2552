"""A phone's log, followed into a file for as long as a run lasts.

Nothing is filtered here: kills, crash dumps and ANRs are written by other processes. So the file
holds other apps' lines. It loses its name once it is open, so that no killed run leaves it behind.
"""

from __future__ import annotations

import contextlib
import os
import re
import threading
import uuid
import weakref
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from farm.android.phone import Phone, Stream
from farm.errors import FarmFault, PhoneLost

# The uid tells the app's children, and its crash dumps, from other apps.
LOGCAT = ["logcat", "-b", "main,system,crash", "-v", "threadtime,uid"]
SWITCHED_OFF = re.compile(r"Unable to open log device|(?i:logcat read failure)")
SWITCH_ON = "turn it on in Developer options, under 'Logger buffer sizes'"
STAMP = re.compile(r"[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}")
TAG = "dimensity-farm"
MARKER = re.compile(rf" {TAG} *: (sync [0-9a-f]{{32}})$")
# Stamps are a little out of order, so a resumed stream starts some lines back and skips repeats.
OVERLAP, REMEMBERED = 100, 5000
COMMAND_SECONDS, MARKER_SECONDS, CATCH_UP_SECONDS, RETRY_SECONDS = 5.0, 1.0, 3.0, 0.2


class LogCapture:
    """Across a reconnect or a reboot, no line that the phone still holds is lost or doubled."""

    def __init__(self, phone: Phone, path: Path) -> None:
        self.path = path
        self.breaks = 0  # How many times the link was lost; up to date after `mark` or `since`.
        self._down = False
        self._phone = replace(phone, timeout=min(phone.timeout, COMMAND_SECONDS))
        self._thread = threading.Thread(target=self._follow, name="logcat", daemon=True)
        self._stopped = threading.Event()
        self._arrived = threading.Condition()
        self._recent: deque[str] = deque(maxlen=REMEMBERED)
        self._markers: deque[str] = deque(maxlen=100)
        self._markers_work = True
        self._stream: Stream | None = None
        self._boot = ""
        self._off = False
        self._size = 0
        self._write_error: OSError | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Follow the log from now on. An image can be judged without one, so it may be off."""
        self._boot = self._phone.boot_id()
        self._recent.extend(self._last_line())
        if self._off:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            weakref.finalize(self, os.close, self._file)
            self.path.unlink()
        except OSError as error:
            raise self._unwritable(error) from error
        self._thread.start()

    @property
    def gaps(self) -> tuple[str, ...]:
        """Why there is no log at all, if there is none. Up to date after `mark` or `since`."""
        if self._off:
            return (f"the phone's log is switched off: {SWITCH_ON}",)
        if not self._recent and not self._down:
            return (f"the phone's log is empty, even of the farm's own lines: {SWITCH_ON}",)
        return ()

    def mark(self) -> int:
        """A place in the log, after every line logged so far."""
        self._catch_up()
        return self._size

    def since(self, mark: int) -> str:
        """The lines after a mark. From a lost phone, those that arrived."""
        self._catch_up()
        return self.arrived(mark)[0]

    def arrived(self, mark: int) -> tuple[str, int]:
        """The whole lines that have arrived after a mark, and the new mark. It asks nothing."""
        if self._write_error:
            raise self._unwritable(self._write_error)
        end = self._size
        if end <= mark:
            return "", mark
        try:
            return os.pread(self._file, end - mark, mark).decode(errors="replace"), end
        except OSError as error:
            raise self._unwritable(error) from error

    def stop(self) -> None:
        self._stopped.set()
        if self._stream:
            self._stream.close()
        if self._thread.is_alive():
            self._thread.join(1)  # If it is still opening a frozen phone, it ends by itself.

    def _catch_up(self) -> None:
        if self._stopped.is_set() or not self._thread.is_alive():
            return
        with self._through_faults():
            token = f"sync {uuid.uuid4().hex}"
            if self._markers_work:
                sent = self._phone.run(["log", "-p", "i", "-t", TAG, token], check=False).code == 0
                if sent and self._wait_for(token, self._markers, MARKER_SECONDS):
                    return
            # Some phones drop the shell's log lines. The log's own last line serves instead.
            last = self._last_line()
            if all(self._wait_for(line, self._recent, CATCH_UP_SECONDS) for line in last):
                self._markers_work = token in self._markers

    @contextlib.contextmanager
    def _through_faults(self) -> Iterator[None]:
        try:
            yield
        except PhoneLost:
            with self._arrived:
                self.breaks += not self._down
                self._down = True
        except (FarmFault, EOFError):
            pass  # logcat ends by itself when its reader falls behind, or logd restarts.

    def _wait_for(self, item: str, among: deque[str], seconds: float) -> bool:
        with self._arrived:
            return self._arrived.wait_for(lambda: item in among, seconds)

    def _last_line(self) -> list[str]:
        """The last entry, which has several lines if its message does."""
        try:
            lines = self._phone.run([*LOGCAT, "-d", "-t", "1"]).stdout.split("\n")
        except FarmFault as fault:
            if self._thread.is_alive() or not SWITCHED_OFF.search(fault.message):
                raise
            self._off, lines = True, []
        return [line.removesuffix("\r") for line in lines if STAMP.match(line)]

    def _follow(self) -> None:
        try:
            while not self._stopped.is_set():
                with self._through_faults():
                    self._follow_once()
                self._stopped.wait(RETRY_SECONDS)
        except OSError as error:
            self._write_error = error

    def _follow_once(self) -> None:
        if (boot := self._phone.boot_id()) != self._boot:
            self._boot = boot
            with self._arrived:
                self._recent.clear()
        seen = Counter(self._recent)
        stamps = [line[:18] for line in list(self._recent)[-OVERLAP:]]
        with self._phone.stream([*LOGCAT, *(["-T", min(stamps)] if stamps else [])]) as stream:
            self._stream, self._down = stream, False
            while not self._stopped.is_set():
                line = stream.readline(1)
                if line is None or not STAMP.match(line):
                    continue
                if seen.get(line):
                    seen[line] -= 1
                else:
                    self._keep(line)

    def _keep(self, line: str) -> None:
        marker = MARKER.search(line)
        if not marker:
            data = f"{line}\n".encode()
            # After a short write, as on a full disk, the next one raises the error.
            written = 0
            while written < len(data):
                written += os.write(self._file, data[written:])
            self._size += written
        with self._arrived:
            self._down = False
            self._recent.append(line)
            if marker:
                self._markers.append(marker[1])
            self._arrived.notify_all()

    def _unwritable(self, error: OSError) -> FarmFault:
        return FarmFault(
            f"{self._phone.serial}: cannot keep its log in {self.path}: {error.strerror}",
            "Check that folder's free space and permissions.",
        )
