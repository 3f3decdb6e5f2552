"""The file that `farm doctor --rehearse --save` writes, and its replay."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from farm.android.prompts import PromptPolicy
from farm.android.server import AdbServer
from farm.android.transcript import TranscriptPlayer, Writer
from farm.android.vendor import Dialog
from farm.errors import InputError
from farm.storage import write_atomic
from farm.tools.doctor.privacy import PHONE, Scrubber
from farm.tools.doctor.rehearsal import RehearsalOptions, RehearsalStep, rehearse

KIND, FORMAT = "dimensity-farm rehearsal", 1
MARK = re.compile(rb'"kind"\s*:\s*"%b"' % KIND.encode())
LARGEST = 64 * 1024**2

SavedPhone = dict[str, Any]


def describe(
    steps: Sequence[RehearsalStep],
    writer: Writer,
    options: RehearsalOptions,
    props: Mapping[str, str],
    secrets: Iterable[str],
) -> SavedPhone:
    """One phone's rehearsal, with nothing private in it."""
    scrubber = Scrubber(props, secrets, options.prompts.dialogs)
    to_allow = scrubber.without_secrets(options.prompts.to_allow)
    return {
        "options": asdict(replace(options, prompts=replace(options.prompts, to_allow=to_allow))),
        "steps": [
            {
                "name": step.name,
                "result": step.result,
                # A failure's message may quote the screen. A replay makes it again.
                "detail": step.detail if step.result == "worked" else "",
                "exchanges": [scrubber.exchange(each) for each in writer.sections[step.name]],
            }
            for step in steps
        ],
    }


def check_target(path: Path) -> None:
    """Only an earlier rehearsal may be overwritten."""
    if path.exists() and not is_rehearsal(path):
        raise InputError(f"{path} exists, and is not a saved rehearsal", "Name a new file.")


def is_rehearsal(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            # An editor may have sorted its keys, or saved it as UTF-16.
            return bool(MARK.search(file.read(LARGEST).replace(b"\0", b"")))
    except OSError:
        return False


def save(path: Path, phones: Sequence[SavedPhone]) -> None:
    text = json.dumps(
        {"kind": KIND, "format": FORMAT, "phones": phones}, indent=1, ensure_ascii=False
    )
    try:
        # Bytes that are not UTF-8 become JSON's escapes.
        write_atomic(path, f"{text}\n".encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Name another file.") from None


def load(path: Path) -> list[SavedPhone]:
    try:
        data = json.loads(path.read_bytes())
        kind, version, phones = data["kind"], data["format"], list(data["phones"])
    except (OSError, ValueError, TypeError, KeyError):
        kind = None
    if kind != KIND:
        fix = "Write one with `farm doctor --rehearse --save FILE`."
        raise InputError(f"{path} is not a saved rehearsal, or is cut short", fix)
    if version != FORMAT:
        message = f"{path} has format {version}, and this version reads {FORMAT}"
        raise InputError(message, "Upgrade dimensity-farm.")
    return phones


def replay(saved: SavedPhone) -> list[RehearsalStep]:
    """Rehearse with today's code against the saved replies. Nothing is sent anywhere."""
    prompts = saved["options"]["prompts"]
    dialogs = [Dialog(**dialog) for dialog in prompts["dialogs"]]
    policy = PromptPolicy(dialogs=dialogs, to_allow=prompts["to_allow"])
    player = TranscriptPlayer({step["name"]: step["exchanges"] for step in saved["steps"]})
    phone = AdbServer("127.0.0.1", 0).phone(PHONE)
    return rehearse(phone, player, RehearsalOptions(**saved["options"] | {"prompts": policy}))
