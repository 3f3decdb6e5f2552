"""The recorder's page: what it shows, and what its buttons do."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from werkzeug.wrappers import Request, Response

from farm import language
from farm.android import private_screen
from farm.android.hierarchy import Box, Node
from farm.drivers.ui.describe import inventory
from farm.drivers.ui.windows import TouchLost
from farm.errors import FarmError, InputError
from farm.language import _, later
from farm.redaction import hide
from farm.tools.record.finishing import finish
from farm.tools.record.saving import save, step_line
from farm.tools.record.session import RecordingSession

_FILES = {"": ("page.html", "text/html"), "page.js": ("page.js", "text/javascript")}
_BUSY_SECONDS = 0.5
_WORDS = {
    "title": later("Record the steps"),
    "download": later("1. Get the model"),
    "download_help": later("Click through the app's first launch, and wait until it can draw."),
    "generate": later("2. Make one image"),
    "generate_help": later(
        "Mark the tier, prompt, seed and steps as you meet them. Start the image, wait for it, "
        "and have the app save it."
    ),
    "tools": later("The next click is"),
    "tap": later("A tap"),
    "long_press": later("A long press"),
    "tier": later("The tier"),
    "prompt": later("The prompt"),
    "seed": later("The seed"),
    "steps": later("The step count"),
    "text": later("Other text"),
    "wait": later("Something to wait for"),
    "text_help": later("The text to type, or the values of a slider that shows no number"),
    "controls": later("On the screen"),
    "back": later("Back"),
    "up": later("Scroll up"),
    "down": later("Scroll down"),
    "ready": later("The model is ready"),
    "undo": later("Undo"),
    "replay": later("Replay"),
    "save": later("Check and save"),
    "close": later("Close"),
    "tiers": later("Tiers (click one to leave it out)"),
    "counts": later("Step counts"),
    "installed": later("The app was already installed, so it may not show its download."),
    "reinstall": later("Reinstall"),
    "reinstall_help": later("This deletes the app's data on the phone, and the steps so far."),
    "saved": later("Saved. The steps made these images after a restart."),
    "ended": later("The recorder has ended."),
}


class Command(BaseModel):
    do: Literal[
        "click", "back", "up", "down", "ready", "undo", "replay", "save",
        "drop", "reinstall", "close",
    ]  # fmt: skip
    tool: Literal["tap", "long_press", "tier", "prompt", "seed", "steps", "text", "wait"] = "tap"
    text: str = ""
    words: str = ""
    box: Box = Box()


class RecorderPage:
    def __init__(self, session: RecordingSession) -> None:
        self._session = session
        self._phone_is_ours = threading.Lock()
        self._images: list[bytes] = []
        self._notes: list[str] = []
        self.on_close: Callable[[], None] = lambda: None

    def answer(self, path: str, request: Request) -> Response:
        try:
            return self._answer(path, request)
        except ValidationError as error:
            return _json({"problem": error.errors()[0]["msg"]}, 400)
        except (FarmError, TouchLost) as error:
            return _json({"problem": str(error)})

    def _answer(self, path: str, request: Request) -> Response:
        if path in _FILES:
            name, kind = _FILES[path]
            return Response(Path(__file__).with_name(name).read_bytes(), mimetype=kind)
        if path == "words":
            return _json({"language": language.current()} | {k: _(v) for k, v in _WORDS.items()})
        if path == "screen.png":
            return Response(private_screen.screenshot(self._session.phone), mimetype="image/png")
        if image := {f"{n}.png": data for n, data in enumerate(self._images)}.get(path):
            return Response(image, mimetype="image/png")
        if path == "state":
            return _json(self._state())
        if path == "do" and request.method == "POST":
            command = Command.model_validate_json(request.get_data())
            with self._phone_is_ours:
                self._session.status = ""
                self._do(command)
            return _json({})
        return Response("No such page.\n", 404)

    def _state(self) -> dict[str, object]:
        session, recording = self._session, self._session.recording
        if not self._phone_is_ours.acquire(timeout=_BUSY_SECONDS):
            return {"busy": session.status}
        problem = ""
        try:
            nodes = session.look()
        except (FarmError, TouchLost) as error:
            nodes, problem = [], str(error)
        finally:
            self._phone_is_ours.release()
        return {
            "trouble": problem,
            "controls": [
                {"role": role, "words": _name(node), "box": node.box, "enabled": node.enabled}
                for role, node in inventory(nodes)
            ],
            "has_model": recording.has_model,
            "was_installed": session.was_installed,
            "download": list(map(step_line, recording.download_steps())),
            "generate": list(map(step_line, recording.generate_steps())),
            "parts": recording.parts,
            "tiers": recording.tiers,
            "counts": recording.counts,
            "images": len(self._images),
            "notes": self._notes,
        }

    def _do(self, command: Command) -> None:
        session, recording = self._session, self._session.recording
        self._images, self._notes = [], []
        match command.do:
            case "click":
                session.click(self._clicked(command), command.tool, command.text)
            case "up" | "down":
                session.scroll(forward=command.do == "down")
            case "ready":
                recording.has_model = True
            case "drop":
                kept = [tier for tier in recording.tiers if tier != command.words]
                recording.tiers = kept or recording.tiers
            case "save":
                recorded = finish(session)
                self._notes = save(session.matrix.path, recorded)
                self._images, session.saved = [tier.image for tier in recorded.tiers], True
            case "close":
                self.on_close()
            case name:
                getattr(session, name)()

    def _clicked(self, command: Command) -> Node:
        """The page may be a moment behind the phone."""
        for _role, node in inventory(self._session.look()):
            if (node.box, _name(node)) == (command.box, command.words):
                return node
        raise InputError(_("The screen has changed. Click again."))


def _name(node: Node) -> str:
    """A field's text is left out: it may be a password."""
    words = node.hint if node.editable else "" if node.slides or node.is_bar else node.words
    return words or node.id.rpartition("/")[2] or node.kind.rpartition(".")[2]


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(hide(value)), status, mimetype="application/json")
