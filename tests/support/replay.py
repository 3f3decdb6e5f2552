"""Plays a saved rehearsal back to today's code. Nothing is sent anywhere."""

import re
import threading
from collections import defaultdict

from farm.android.phone import Stream
from farm.android.prompts import PromptPolicy
from farm.android.server import AdbServer
from farm.android.vendor import Dialog
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.tools.doctor.privacy import PHONE
from farm.tools.doctor.rehearsal import Rehearsal, RehearsalOptions
from farm.tools.doctor.transcript import ERRORS, TranscribedPhone

NONCE = re.compile(r"\b[0-9a-f]{32}\b")
STALL_SECONDS = 3


def replay(saved):
    """The steps. One that asks what the record does not hold is `our bug`, with NotRecorded."""
    prompts = saved["options"]["prompts"]
    dialogs = [Dialog(**dialog) for dialog in prompts["dialogs"]]
    policy = PromptPolicy(dialogs=dialogs, to_allow=prompts["to_allow"])
    player = TranscriptPlayer({step["name"]: step["exchanges"] for step in saved["steps"]})
    phone = ReplayedPhone(AdbServer("127.0.0.1", 0), PHONE, transcript=player)
    rehearsal = Rehearsal(phone, RehearsalOptions(**saved["options"] | {"prompts": policy}))
    return [*rehearsal.try_parts(threading.Event()), *rehearsal.tidy()]


class NotRecorded(Exception):
    """A replay was asked for something that its record does not hold."""


class TranscriptPlayer:
    """Gives each request its recorded replies in turn, and then the last one again."""

    def __init__(self, sections):
        self._sections = sections
        self._current = []
        self._queues = {}
        self._unasked = set()
        self._nonces = {}
        self._progress = threading.Condition()

    def begin(self, section):
        current, queues = self._sections.get(section, []), defaultdict(list)
        for exchange in current:
            queues[_key(exchange["request"])].append(exchange)
        for queue in queues.values():
            while len(queue) > 1 and queue[-1]["reply"] == queue[-2]["reply"]:
                queue.pop()
        with self._progress:
            self._current, self._queues = current, dict(queues)
            self._unasked = {id(exchange) for queue in queues.values() for exchange in queue}

    def exchange(self, request, ask):
        with self._progress:
            exchange = self._take(request)
            recorded, asked = (NONCE.findall(" ".join(r)) for r in (exchange["request"], request))
            self._nonces.update(zip(recorded, asked, strict=True))
            self._unasked.discard(id(exchange))
            self._progress.notify_all()
            self._hold(exchange)
        reply = exchange["reply"]
        if "error" in reply:
            kind = ERRORS[reply["error"]]
            if issubclass(kind, FarmFault):
                raise kind(reply["message"], cause=reply["cause"])
            raise kind(reply["message"])
        if "stdout" in reply:
            return reply | {"stdout": self.adapt(reply["stdout"]) or reply["stdout"]}
        return reply

    def adapt(self, text):
        """A recorded line as it would read now. None while what caused it is yet to come."""
        if any(nonce not in self._nonces for nonce in NONCE.findall(text)):
            return None
        return NONCE.sub(lambda found: self._nonces[found[0]], text)

    def _take(self, request):
        key = _key(request)
        if queue := self._queues.get(key):
            return queue.pop(0) if len(queue) > 1 else queue[0]
        # A background thread's request may have fallen into another section.
        for section in self._sections.values():
            for exchange in section:
                if _key(exchange["request"]) == key:
                    return exchange
        raise NotRecorded(f"the record has no reply to: {' '.join(request)}")

    def _hold(self, exchange):
        """An install answers only after its prompt was tapped, so wait for what overlapped it."""
        end = next((at for at, each in enumerate(self._current) if each is exchange), 0)
        awaited = set(map(id, self._current[max(0, end - exchange.get("overlaps", 0)) : end]))
        patience, left = Deadline(STALL_SECONDS), awaited & self._unasked
        while left and not patience.expired:
            self._progress.wait(patience.left)
            if left != (left := awaited & self._unasked):
                patience = Deadline(STALL_SECONDS)


def _key(request):
    """Without what differs from run to run: random names, and the size of the APK."""
    return re.sub(r"-S [0-9]+|-[0-9a-f]{6}\.png", "", NONCE.sub("", " ".join(request)))


class ReplayedPhone(TranscribedPhone):
    def stream(self, argv):
        return _ReplayedStream(self.transcript.exchange(["stream", *argv], None), self.transcript)


class _ReplayedStream(Stream):
    def __init__(self, reply, player):
        self._reply, self._player = reply, player
        self.code, self._closed, self._read = None, False, 0

    def close(self):
        self._closed = True

    def readline(self, timeout):
        lines = self._reply["lines"]
        for _ in Deadline(timeout).polls(0.01):
            if self._read == len(lines):
                self.code = self._reply["code"]
            if self._closed or self.code is not None:
                raise EOFError
            waiting = lines[self._read : self._read + 1]
            if waiting and (line := self._player.adapt(waiting[0])) is not None:
                self._read += 1
                return line
        return None
