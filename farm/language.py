"""Text for people, in their language. The catalogues are in `locale/`.

Give each function one whole sentence, as a literal with named fields:

    _("{chip} is not verified.").format(chip=chip)

What is stored stays English, and is translated when it is shown: mark a constant with `later`,
and keep a sentence that has fields as a `Phrase`.
"""

from __future__ import annotations

import functools
import gettext
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Language = Literal["en", "zh-CN"]
CATALOGUES = Path(__file__).with_name("locale")
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")

_chosen: Language | None = None


def use(language: Language | None) -> None:
    """Sets this process's language. None leaves it to the locale."""
    global _chosen
    _chosen = language


def current() -> Language:
    if _chosen:
        return _chosen
    locale = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "")
    return "zh-CN" if locale.startswith("zh") else "en"


@functools.cache
def catalogue(language: Language) -> gettext.NullTranslations:
    return gettext.translation("farm", CATALOGUES, [language.replace("-", "_")], fallback=True)


def _(text: str) -> str:
    # To gettext, the empty text means the catalogue's header.
    return catalogue(current()).gettext(text) if text else ""


def ngettext(one: str, many: str, count: int) -> str:
    return catalogue(current()).ngettext(one, many, count)


def later(text: str) -> str:
    """Marks English text for the catalogue. Pass it to `_` when it is shown."""
    return text


@dataclass(frozen=True)
class Phrase:
    """A sentence that can be stored. `str()` gives English, and `shown()` the user's language."""

    text: str
    fields: dict[str, str] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return self._filled(self.text)

    def shown(self) -> str:
        return self._filled(_(self.text))

    def _filled(self, text: str) -> str:
        # Text without fields may be a user's, and its braces are then only braces.
        return text.format_map(self.fields) if self.fields else text


def phrase(text: str, /, **fields: object) -> Phrase:
    """Marks the text for the catalogue. Fields are names and numbers: they are not translated."""
    return Phrase(text, {name: str(value) for name, value in fields.items()})
