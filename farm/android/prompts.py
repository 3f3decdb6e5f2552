"""Vendors' prompts during an install: notice them and, where that is allowed, confirm them.

The farm taps only the buttons that a dialog's entry names. It types nothing, and moves no switch.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass

from farm.android import activity, private_screen, vendor
from farm.android.hierarchy import Node
from farm.android.link import Overdue
from farm.android.phone import Phone
from farm.android.vendor import Dialog
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost
from farm.words import some

POLL = 0.3
RETAP_SECONDS = 2
"""A page may stay for a moment after its button was tapped."""
RESULT_SECONDS = 5
"""How long a result page may take to appear."""
STUCK_SECONDS = 20
"""How long a prompt may show another app's name before the farm gives up."""


class InstallRefused(FarmFault):
    default_cause = "install-refused"
    screenshot: bytes | None = None
    """A PNG, of the prompt if one was seen."""


@dataclass(frozen=True)
class PromptPolicy:
    names: Sequence[str] = ()
    """What a prompt may call the app: its package, and its label in each language."""
    dialogs: Sequence[Dialog] = ()
    """The user's own."""
    to_allow: str = "Confirm it on the phone."
    """What would let the farm confirm prompts. Empty when it may."""


class PromptWatch:
    """Watches the screen during one install."""

    def __init__(self, phone: Phone, policy: PromptPolicy) -> None:
        self._phone, self._policy = phone, policy
        self._props = phone.props()
        self._dialogs = [*policy.dialogs, *vendor.system_of(self._props).dialogs]
        self._automator = None
        if self._dialogs and not policy.to_allow:
            from farm.android.automator import Automator  # It costs each worker 5 MB.

            self._automator = Automator(phone)
        self.prompt = ""
        self._screenshot: bytes | None = None
        self._words: list[str] = []
        self._ticked = self._confirmed = self._has_result = False
        self._pause = Deadline(0)
        self._stuck: Deadline | None = None

    def commit(self, work: Callable[[], object], subject: str) -> None:
        """Run the command that commits the install. `subject` starts each message."""
        try:
            self._prepare()
            done = _in_background(work)
            while not wait([done], POLL).done:
                self._look()
            done.result()
            self._close_result()
        except FarmFault as error:
            overdue = isinstance(error, Overdue) and self._phone.alive()
            if not overdue and error.cause != "install-refused":
                raise
            raise self._refusal(error, subject) from None
        finally:
            if self._automator:
                self._automator.close()

    def _prepare(self) -> None:
        if self._automator is None:
            return
        # HyperOS denies after ten seconds, so the screen's reader starts before the prompt does.
        self._read()
        # A prompt that is there already belongs to another install.
        for _ in Deadline(RESULT_SECONDS).polls(POLL):
            if not self._showing()[1]:
                return
            self._back()
        fix = "Close it on the phone."
        raise InstallRefused("an earlier prompt of the installer is still on the screen", fix)

    def _showing(self) -> tuple[str, list[Dialog]]:
        front = activity.front_activity(self._phone) or ""
        return front, [dialog for dialog in self._dialogs if dialog.is_shown(front)]

    def _read(self, package: str = "") -> list[Node]:
        """A package's visible nodes. If the screen cannot be read, a person may still confirm."""
        try:
            nodes = self._automator.nodes() if self._automator else []
        except PhoneLost:
            raise
        except FarmFault as error:
            self._words = [f"it could not be read: {error.message}"]
            return []
        return [node for node in nodes if node.visible and node.package == package]

    def _look(self) -> None:
        front, dialogs = self._showing()
        if not dialogs:
            return
        nodes = self._read(dialogs[0].package)
        words = [node.words for node in nodes if node.words]
        if any(node.editable for node in nodes):
            self._note(front, words)
            raise InstallRefused(
                "the phone asks for a password, which the farm never types",
                "Turn off the password for installs in the phone's account or security settings.",
            )
        if not self._pause.expired:
            return
        if any(self._answer(dialog, nodes, words) for dialog in dialogs):
            self.prompt = front
        elif not self._confirmed:
            self._note(front, words)

    def _note(self, front: str, words: list[str]) -> None:
        """Keep what the prompt showed, since it is gone by the time that the install fails."""
        if front != self.prompt or (words and words != self._words):
            self._screenshot = self._take_screenshot()
        self.prompt, self._words = front, words or self._words

    def _answer(self, dialog: Dialog, nodes: list[Node], words: list[str]) -> bool:
        """Whether it tapped something."""
        if any(part in text for part in dialog.busy for text in words):
            return False
        box, button = _find(nodes, dialog.tick), _find(nodes, dialog.confirm)
        if dialog.names_app and not names_app(words, self._policy.names):
            if button and not self._confirmed:
                self._stuck = self._stuck or Deadline(STUCK_SECONDS)
            if self._stuck and self._stuck.expired and not self._confirmed:
                raise InstallRefused(
                    f"the prompt does not name the app ({some(self._policy.names)})",
                    "If it is this app's, add the name that it shows to `installs.names`. If it "
                    "shows none, add it to `installs.dialogs` with `names_app: false`.",
                )
            return False
        if box and not box.chosen and not (self._ticked and button and button.enabled):
            self._tap(box)
            self._ticked, self._pause = True, Deadline(RETAP_SECONDS / 4)
        elif button and button.enabled:
            self._tap(button)
            self._confirmed, self._has_result = True, bool(dialog.close)
            self._pause = Deadline(RETAP_SECONDS)
        else:
            return False
        return True

    def _tap(self, node: Node) -> None:
        assert self._automator
        try:
            self._automator.tap(*node.box.centre)
        except PhoneLost:
            raise
        except FarmFault as error:
            message = f"the phone does not let adb tap its prompt: {error.message}"
            raise InstallRefused(message, vendor.advice(self._props, "input")) from None

    def _close_result(self) -> None:
        """The app is installed, so a page that stays open is no reason to fail."""
        expected = self._has_result
        for _ in Deadline(RESULT_SECONDS).polls(POLL) if self._automator else ():
            dialogs = self._showing()[1]
            if not dialogs and not expected:
                return
            closers = [name for dialog in dialogs for name in dialog.close]
            if dialogs and (button := _find(self._read(dialogs[0].package), closers)):
                with suppress(InstallRefused):
                    self._tap(button)
                expected = False
        if self._automator and self._showing()[1]:
            self._back()

    def _back(self) -> None:
        self._phone.run(["input", "keyevent", "KEYCODE_BACK"], check=False)

    def _take_screenshot(self) -> bytes | None:
        with suppress(FarmFault):
            return private_screen.screenshot(self._phone)
        return None

    def _refusal(self, error: FarmFault, subject: str) -> InstallRefused:
        settings = vendor.advice(self._props, "install")
        if isinstance(error, InstallRefused):
            message, fix = f"{subject}: {error.message}", f"{error.fix} {settings}"
        else:
            late = isinstance(error, Overdue)
            message = f"{subject} by the deadline" if late else error.message
            fix = "" if late else error.fix
            if self.prompt and not self._confirmed:
                said = f" ({some(self._words, 12, ' | ')})" if self._words else ""
                message += f". Nobody confirmed the prompt {self.prompt}{said}"
                to_add = "Add its button to `installs.dialogs` in the matrix."
                fix = f"{self._policy.to_allow or to_add} These may also help: {settings}"
            elif self._confirmed:
                message += f", although the farm tapped the prompt {self.prompt}"
                fix = f"{vendor.advice(self._props, 'input')} {fix or settings}"
            elif late:
                message += f"; {self._showing()[0] or 'nothing'} is in front, and may be a prompt"
            fix = fix or settings
        refusal = InstallRefused(message, fix)
        refusal.screenshot = self._screenshot or self._take_screenshot()
        if self._automator and self.prompt and self._showing()[1]:
            self._back()
        return refusal


def names_app(texts: Iterable[str], names: Iterable[str]) -> bool:
    """Whether a text is one of the names, or holds one that is not part of a longer word."""

    def joins(character: str) -> bool:
        return character.isascii() and (character.isalnum() or character == "_")

    def holds(text: str, name: str) -> bool:
        before, found, after = text.casefold().partition(name.casefold())
        longer = joins(before[-1:] or " ") or joins(after.removeprefix(".")[:1] or " ")
        return bool(found) and not longer

    wanted = [" ".join(name.split()) for name in names if name.strip()]
    return any(holds(" ".join(text.split()), name) for text in texts for name in wanted)


def _find(nodes: Sequence[Node], names: Sequence[str]) -> Node | None:
    """The one node with the first of these names that fits. Two alike may be adverts."""
    for name in map(str.casefold, names):
        found = [n for n in nodes if name in (n.id.casefold(), n.words.strip().casefold())]
        found = [n for n in found if n.clickable and "Switch" not in n.kind]
        # A button and the text inside it may both carry the name.
        if found and all(found[0].box.holds(*node.box.centre) for node in found):
            return found[0]
    return None


def _in_background(work: Callable[[], object]) -> Future[object]:
    """On a daemon thread, so that an install that waits for ever does not hold up an exit."""
    done: Future[object] = Future()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name="install", daemon=True).start()
    return done
