"""Changes to a phone that must be undone.

The way back is written on the phone before each change, so any later process, on any host, can
undo what a killed run left behind.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from farm.android import files
from farm.android.phone import FARM_DIR, MissingFile, Output, Phone
from farm.android.replies import ALLOW_SHELL
from farm.errors import FarmFault, InputError
from farm.storage import parse_versioned

JOURNAL = f"{FARM_DIR}/undo"

Command = Sequence[str]


class _WayBack(BaseModel):
    format: Literal[1] = 1
    commands: Sequence[Command]
    may_lapse: bool


def get(phone: Phone, namespace: str, key: str) -> str | None:
    value = phone.run(["settings", "get", namespace, key]).stdout.strip()
    return None if value == "null" else value


def put(phone: Phone, namespace: str, key: str, value: str) -> bool:
    """Set a value until `restore`. False if the phone does not let the shell set it."""
    before = get(phone, namespace, key)
    if before == value:
        return True
    back = ["delete", namespace, key] if before is None else ["put", namespace, key, before]
    argv = ["settings", "put", namespace, key, value]
    return change(phone, f"{namespace}.{key}", argv, [["settings", *back]]).code == 0


def change(
    phone: Phone, name: str, command: Command, back: Sequence[Command], *, may_lapse: bool = False
) -> Output:
    """Journal `back`, then run `command`. An earlier entry stays: it knows the owner's value.

    `may_lapse` says that the change can end by itself, so that a refusal of `back` is not an error.
    """
    path = f"{JOURNAL}/{name}.json"
    first = files.presence(phone, path) == "absent"
    if first:
        entry = _WayBack(commands=back, may_lapse=may_lapse)
        phone.push(entry.model_dump_json().encode(), f"{JOURNAL}/{name}.tmp")
        files.rename(phone, f"{JOURNAL}/{name}.tmp", path)
    output = phone.run(command, check=False)
    if output.code and first:
        forget(phone, name)
    return output


def forget(phone: Phone, name: str) -> None:
    """Drop the entry for a change that did not happen."""
    phone.run(["rm", "-rf", f"{JOURNAL}/{name}.json"])


def undo(phone: Phone, name: str) -> None:
    path = f"{JOURNAL}/{name}.json"
    try:
        fix = "Check that setting by hand, and remove the file."
        entry = parse_versioned(phone.read(path), _WayBack, path, what="an undo record", fix=fix)
    except MissingFile:
        return
    except InputError as error:
        message = f"{phone.serial}: cannot undo a change: {error.message}"
        raise FarmFault(message, error.fix) from None
    for command in filter(None, entry.commands):
        output = phone.run(command, check=False)
        if output.code and not entry.may_lapse:
            raise FarmFault(f"{phone.serial}: cannot restore {name}: {output.brief}", ALLOW_SHELL)
    forget(phone, name)


def restore(phone: Phone) -> None:
    """Undo every change, whichever run made it. One that fails does not stop the others."""
    names = [name[:-5] for name in files.listdir(phone, JOURNAL) if name.endswith(".json")]
    _undo_all(phone, names)


@contextlib.contextmanager
def undoing(phone: Phone, *names: str) -> Iterator[None]:
    """Undo these changes on the way out. After an error, what cannot be undone stays journalled."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(FarmFault):
            _undo_all(phone, names)
        raise
    _undo_all(phone, names)


def _undo_all(phone: Phone, names: Sequence[str]) -> None:
    errors = []
    for name in names:
        try:
            undo(phone, name)
        except FarmFault as error:
            if error.cause == "phone-lost":
                raise
            errors.append(error)
    if errors:
        raise errors[0]
