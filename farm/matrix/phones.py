"""The matrix's sections about phones: their install prompts, and those in a shared lab."""

from __future__ import annotations

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from farm.matrix.section import BadValue, Section, tidy
from farm.matrix.values import Seconds, Text

ADB_PORT = 5555


def _phone_address(value: str) -> str:
    """Cloud services hand out the whole command, so that is taken too."""
    text = re.sub(r"^(?:adb +connect +|tcp:/*)", "", tidy(value))
    match = re.fullmatch(
        r"([\w.-]*[^\W\d][\w.-]*|[0-9.]{7,}|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?", text
    )
    if not match or not 0 < int(match[2] or ADB_PORT) < 65536:
        raise BadValue(f"{value!r} is not a phone's address", "Write host:port.")
    return f"{match[1].lower()}:{match[2] or ADB_PORT}"


def _stf_url(value: str) -> str:
    fix = "Give the address of STF's web page, such as https://stf.example.com."
    try:
        parts = urlsplit(tidy(value))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # No message repeats the value, which may hold a secret.
    if not usable:
        raise BadValue("this is not an http(s) URL", fix)
    if parts.username is not None or parts.query:
        raise BadValue("the URL holds a password or a query", fix)
    return f"{parts.scheme}://{parts.netloc}{re.sub(r'(/api/v1)?/*$', '', parts.path, count=1)}"


def _variable(value: str) -> str:
    name = tidy(value).strip("${}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or re.search(r"[0-9a-fA-F]{24}", name):
        raise BadValue(
            "this is not the name of an environment variable",
            "Put the token in a variable such as STF_TOKEN, and write only that name here.",
        )
    return name


PhoneAddress = Annotated[Text, AfterValidator(_phone_address)]


class InstallDialog(Section):
    """One page of a vendor's installer. A button is named by its whole text or its whole id."""

    package: Text
    """The app that shows the page."""
    activities: tuple[Text, ...] = ()
    """The ends of its activities' names. By default, any activity of that package."""
    confirm: tuple[Text, ...] = ()
    """The button that lets the install go on, in each language."""
    tick: tuple[Text, ...] = ()
    """A check box that must be ticked before that button works."""
    busy: tuple[Text, ...] = ()
    """Parts of texts that mean "wait", such as a virus scan's."""
    close: tuple[Text, ...] = ()
    """The button that closes the result page."""
    names_app: bool = True
    """Whether the page shows the app's name. If so, it is confirmed only for the app under test."""

    @model_validator(mode="after")
    def _is_an_installer(self) -> Self:
        if self.package.endswith(".settings"):
            raise BadValue(
                "the farm never taps in Settings", "Change that setting by hand.", key="package"
            )
        if not (self.confirm or self.close):
            raise BadValue("this dialog has no button", "Add `confirm` or `close`.")
        return self


class Installs(Section):
    """What to do when a vendor's system asks before an install."""

    confirm: bool = False
    """Confirm the prompt for the farm's own installs, on phones that are enrolled."""
    dialogs: tuple[InstallDialog, ...] = ()
    """Your own dialogs, which are tried before the built-in ones."""
    names: tuple[Text, ...] = ()
    """Other names that a prompt may give the app, besides its package and its labels."""


class StfSettings(Section):
    """A DeviceFarmer STF that lends phones for the chips that no attached phone has."""

    url: Annotated[Text, AfterValidator(_stf_url)]
    token_variable: Annotated[Text, AfterValidator(_variable)] = "STF_TOKEN"
    """The environment variable that holds the access token."""
    phones: Annotated[int, Field(ge=1, le=64)] = 1
    """The most phones of one chip that a run books at a time."""
    idle: Annotated[Seconds, Field(ge=1)] = 300
    """STF takes a phone back after this long without a command, as when a run is killed."""
