"""From a YAML file to a checked `Matrix`, or to an error with the line, the key and the fix."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from farm import language, redaction
from farm.errors import InputError
from farm.matrix import checks, document, secrets, shorthand
from farm.matrix.defaults import fill_defaults
from farm.matrix.document import Mistake
from farm.matrix.schema import Matrix
from farm.matrix.section import BadValue, Section, suggest
from farm.text import read_text

MAX_BYTES = 1024**2
_SHOWN = 5
_SHAPES = {
    "model_type": ("this should hold keys and values", "Write each as `key: value`, indented."),
    "dict_type": ("this should hold keys and values", "Write each as `key: value`, indented."),
    "string_type": ("this should be one piece of text", "Quote text that holds ': ', [ or {."),
    "int": ("this should be a whole number", "Write digits only."),
    "float": ("this should be a number", "Write digits, with a point for a fraction."),
    "bool": ("this should be true or false", "Write one of the two."),
}


def load_matrix(path: Path) -> Matrix:
    file = Path(path).expanduser().absolute()
    text = read_text(Path(path).expanduser(), MAX_BYTES)
    file = file.parent.resolve() / file.name
    tree: Any = None
    found: Iterable[Mistake]
    try:
        tree = _parse(text)
        tree = shorthand.spell_out(tree)
        _refuse_filled_keys(tree)
        matrix = fill_defaults(Matrix.model_validate(tree, context=file.parent), file)
        redaction.register(secrets.secrets_of(matrix, document.variables(text)))
        found = checks.mistakes(matrix)
    except Mistake as mistake:
        found = [mistake]
    except ValidationError as error:
        found = map(_mistake, error.errors(include_url=False))
    if shown := list(itertools.islice(found, _SHOWN)):
        raise _error(path, tree, shown, secrets.possible_secrets(tree, document.variables(text)))
    language.use(matrix.language)
    return matrix


def find_matrix(path: Path | None) -> Matrix:
    """The matrix at `path`, or that of the project around the working folder."""
    if path is not None:
        return load_matrix(path)
    from farm.project import find_project

    project = find_project(Path.cwd())
    if project is None:
        raise InputError(
            f"{Path.cwd()} is not in a farm project",
            "Pass --matrix FILE, or start a project with `farm init`.",
        )
    return load_matrix(project.matrix)


def locate(matrix: Matrix, key: str) -> str:
    """`file:line` of a dotted key such as `app.apk` or `app.upgrade_from.1`, for a message."""
    try:
        tree = shorthand.spell_out(_parse(read_text(matrix.path, MAX_BYTES)))
    except (Mistake, InputError):
        return str(matrix.path)
    return f"{matrix.path}:{_follow(tree, re.findall(r'[^][.]+', key))}"


def _parse(text: str) -> Any:
    keys = {name for section in Section.__subclasses__() for name in section.model_fields}
    tree = document.parse(text, keys)
    if not isinstance(tree, dict):
        fix = "A matrix has the keys app, model and chips. `farm init` writes one."
        raise Mistake("the file is empty" if document.is_null(tree) else "not a matrix", fix)
    version = shorthand.child(tree, "format")
    if isinstance(version, str) and re.fullmatch("[2-9]|[1-9][0-9]+", version):
        message = f"format {version} is newer than this version reads"
        raise Mistake(message, "Upgrade dimensity-farm.", line=shorthand.line_of(version))
    return document.expand(tree)


def _refuse_filled_keys(tree: Any) -> None:
    """The loader sets these, so a value in the file would be dropped without a word."""
    child = shorthand.child
    places: list[tuple[Any, tuple[str, ...]]] = [(tree, ("path",))]
    for group, at, key in (
        (child(tree, "chips"), ("chips",), "id"),
        (child(tree, "profiles"), ("profiles",), "name"),
        (child(child(tree, "model"), "tiers"), ("model", "tiers"), "name"),
    ):
        if isinstance(group, dict):
            places += [(entry, (*at, name, key)) for name, entry in group.items()]
    for entry, place in places:
        if child(entry, place[-1]) is not None:
            raise Mistake("the farm sets this key itself", "Remove it.", at=place)


def _mistake(error: ErrorDetails) -> Mistake:
    at, kind = error["loc"], error["type"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, BadValue):
        return Mistake(str(cause), cause.fix, at=at if cause.key is None else (*at, cause.key))
    if kind == "missing":
        return Mistake("missing", f"Add `{at[-1]}:` with its value.", at=at)
    if kind == "literal_error":
        choices = re.findall(r"[\w-]+", error["ctx"]["expected"].replace(" or ", " "))
        fix = suggest(str(error["input"]), choices)
        return Mistake(f"{error['input']!r} is not a choice here", fix, at=at)
    if shape := _SHAPES.get(kind) or _SHAPES.get(kind.partition("_")[0]):
        return Mistake(*shape, at=at)
    message = str(cause or error["msg"]).replace("Input should", "this should")
    return Mistake(message, "Change the value; `farm schema` lists what each key takes.", at=at)


def _follow(tree: Any, at: Iterable[str | int]) -> int:
    """The line of the last key on the path that the file has."""
    line = 1
    for step in at:
        if isinstance(tree, list) and str(step).isdecimal() and int(step) < len(tree):
            tree = tree[int(step)]
            line = shorthand.line_of(tree) or line
        elif (key := shorthand.find_key(tree, str(step))) is not None:
            tree, line = tree[key], key.line or line
        elif not str(step).isdecimal():
            break
    return line


def _error(
    path: Path, tree: Any, mistakes: list[Mistake], hidden: Sequence[redaction.Secret]
) -> InputError:
    def lines() -> Iterator[str]:
        for mistake in mistakes:
            key = "".join(f"[{s}]" if isinstance(s, int) else f".{s[:80]}" for s in mistake.at)
            place = f"{path}:{mistake.line or _follow(tree, mistake.at)}"
            message = redaction.hide_in_text(mistake.message, hidden)[:400]
            yield ": ".join(filter(None, [place, key[1:], message]))

    *earlier, last = lines()
    before = [f"{text}\n  Fix: {m.fix}\n" for text, m in zip(earlier, mistakes, strict=False)]
    return InputError("".join(before) + last, mistakes[-1].fix)
