"""Which of a matrix's values are secret. `farm.redaction` keeps them out of all output."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, unquote_plus

from pydantic import BaseModel

from farm.matrix.app import AppSettings
from farm.matrix.document import Mistake
from farm.matrix.schema import Matrix
from farm.redaction import SHORTEST, Secret

_SECRET_NAME = re.compile(
    r"(?i)(?:token|secret|pass(?:word|wd|code)|apikey|credentials?|signature|authorization"
    r"|(?<![a-z])(?:key|pass|pwd|pin|auth|sig|cookie))(?![a-z])"
)
_URL = re.compile(
    r"[A-Za-z][\w+.-]*://(?:(?P<user>[^/?#]*|[^/:]*:(?!\d*/).*)@)?[^/?#]*(?P<rest>.*)"
)
_PUBLIC_KEYS = ("revision", "ref", "branch", "version", "filepath", "download", "recursive")
"""Keys of a URL's query that say which file is wanted."""
_PHONE_PATH = re.compile(r"/(?:data|sdcard|storage|system|vendor)/")


def secrets_of(matrix: Matrix, variables: Mapping[str, str]) -> tuple[Secret, ...]:
    """`variables` are those that the matrix used, with their values."""
    model, sent = matrix.model, _sent(matrix.app)
    sources = [text for _, text in _values([model.sources, model.listing])]
    texts = [text for _, text in sent] + [_without_host(url) for url in sources if _URL.match(url)]
    # These name the cells and the goldens, so they are in every report by design.
    public = " ".join(text for _, text in _values([list(model.tiers), model.tiers, model.prompts]))

    found = list(_of_variables(variables, texts, public))
    for key, text in sent:
        if _SECRET_NAME.search(key) and not any(each.value in text for each in found):
            found.append(Secret(text.removeprefix("Bearer ")))
    for text in (*sources, *(text for _, text in sent)):
        found += _in_url(text)
    return _usable([each for each in found if each.value not in public])


def possible_secrets(tree: object, variables: Mapping[str, str]) -> tuple[Secret, ...]:
    """For a matrix with a mistake, where it is not known which value goes where."""
    found = [each for name, value in variables.items() for each in _of_variable(name, value)]
    return _usable(found + [each for _, text in _values(tree) for each in _in_url(text)])


def _sent(app: AppSettings) -> list[tuple[str, str]]:
    """What a step types, a route sends, or a program or a user's own driver is given."""
    command = app.command and (app.command.args, app.command.env, app.command.download)
    routes = app.http and [value for key, value in app.http if key not in ("start", "port")]
    steps = _values([app.ui, app.http and app.http.start])
    typed = [(key, text) for key, text in steps if key == "type"]
    return [*typed, *_values([routes, command, app.settings, app.option_defaults])]


def _of_variables(variables: Mapping[str, str], sent: list[str], public: str) -> Iterator[Secret]:
    for name, value in variables.items():
        if _SECRET_NAME.search(name):
            _refuse_if_public(name, value, public)
        elif _PHONE_PATH.match(value) or not _is_sent(value, sent):
            continue
        yield from _of_variable(name, value)


def _is_sent(value: str, sent: list[str]) -> bool:
    forms = {value, _without_host(value)} - {"", "/"}
    return any(form in text for form in forms for text in sent)


def _without_host(url: str) -> str:
    """A source's host is no secret: reports must say which one is down."""
    return _URL.sub(r"\g<user>\g<rest>", url)


def _usable(found: list[Secret]) -> tuple[Secret, ...]:
    """The first label for each value. A placeholder stands for a value of the request."""
    first = {each.value: each for each in reversed(found)}
    long_enough = (each for each in first.values() if len(each.value) >= SHORTEST)
    return tuple(each for each in long_enough if not re.search(r"\{[\w.-]+\}", each.value))


def _refuse_if_public(name: str, value: str, public: str) -> None:
    if len(value) >= 2 * SHORTEST and value in public:
        raise Mistake(
            f"${{{name}}} is in a prompt or a tier, which goldens and reports show",
            "Put a secret under app.option_defaults, or in the step or route that needs it. "
            "If it is not secret, rename the variable.",
            at=("model",),
        )


def _of_variable(name: str, value: str) -> Iterator[Secret]:
    """A log shows each line of a value by itself, and a server may echo the token alone."""
    for line in value.splitlines():
        yield Secret(line.strip().removeprefix("Bearer "), f"${{{name}}}")
    if (url := _URL.match(value)) and len(url["rest"]) > 3 * SHORTEST:
        yield Secret(url["rest"], f"/${{{name}}}")


def _in_url(text: str) -> Iterator[Secret]:
    """The password and the query's values. A route's path has only a query."""
    url = _URL.search(text)
    if url and url["user"]:
        user, _, password = url["user"].partition(":")
        yield from (Secret(unquote(password or user)), Secret(password or user))
        basic = f"{unquote(user)}:{unquote(password)}".encode(errors="replace")
        yield Secret(base64.b64encode(basic).decode())
    rest = url["rest"] if url else text if text.startswith("/") else ""
    for pair in re.split("[?;&#]", rest)[1:]:
        key, _, value = pair.partition("=")
        if _SECRET_NAME.search(key) or (url and key.lower() not in _PUBLIC_KEYS):
            # A short value, such as `true`, is hidden only beside its key.
            alone = len(value) >= (SHORTEST if _SECRET_NAME.search(key) else 2 * SHORTEST)
            forms = (value, unquote(value), unquote_plus(value)) if alone else (pair,)
            yield from map(Secret, forms)


def _values(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number in the settings, with the key that holds it."""
    if isinstance(value, BaseModel | dict):
        for name, item in dict(value).items():
            yield from _values(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _values(item, key)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield key, str(value)
