"""The file that `farm doctor --rehearse --save` writes. The project's tests replay it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from farm.errors import InputError
from farm.storage import read_versioned, write_atomic
from farm.tools.doctor.privacy import Scrubber
from farm.tools.doctor.rehearsal import RehearsalOptions
from farm.tools.doctor.steps import RehearsalStep
from farm.tools.doctor.transcript import Transcript

SavedPhone = dict[str, Any]


class _SavedRehearsal(BaseModel):
    kind: Literal["dimensity-farm rehearsal"]
    format: Literal[1] = 1
    phones: list[SavedPhone]


def describe(
    steps: Sequence[RehearsalStep],
    transcript: Transcript,
    options: RehearsalOptions,
    props: Mapping[str, str],
    secrets: Iterable[str],
) -> SavedPhone:
    """One phone's rehearsal, with nothing private in it."""
    scrubber = Scrubber(props, secrets, options.prompts.dialogs)
    to_allow = scrubber.without_secrets(options.prompts.to_allow)

    def detail(step: RehearsalStep) -> str:
        if step.result == "worked":
            return str(step.detail)
        # Another failure's message may quote an installer's screen. A replay makes it again.
        return scrubber.text(str(step.detail)) if step.result == "our bug" else ""

    return {
        "options": asdict(replace(options, prompts=replace(options.prompts, to_allow=to_allow))),
        "steps": [
            {
                "name": step.name,
                "result": step.result,
                "detail": detail(step),
                "exchanges": list(map(scrubber.exchange, transcript.sections.get(step.name, ()))),
            }
            for step in steps
        ],
    }


def check_target(path: Path) -> None:
    """Only an earlier rehearsal may be overwritten."""
    if path.exists():
        load(path)


def save(path: Path, phones: list[SavedPhone]) -> None:
    saved = _SavedRehearsal(kind="dimensity-farm rehearsal", phones=phones)
    text = json.dumps(dict(saved), indent=1, ensure_ascii=False)
    try:
        # Bytes that are not UTF-8 become JSON's escapes.
        write_atomic(path, f"{text}\n".encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Name another file.") from None


def load(path: Path) -> list[SavedPhone]:
    fix = "Name a new file."
    return read_versioned(path, _SavedRehearsal, what="a saved rehearsal", fix=fix).phones
