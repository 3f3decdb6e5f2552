"""`public-names.txt` lists what users' programs may rely on. A line is added, and never removed.

`python tests/formats/test_public_names.py` adds the new ones.
"""

import dataclasses
import inspect
import json
from pathlib import Path
from types import SimpleNamespace

import typer.main

import farm
from farm import errors
from farm.causes import CAUSES
from farm.cli.commands import app
from farm.matrix.editors import schema_text
from farm.plugin import cells, fixtures, options

LIST = Path(__file__).with_name("public-names.txt")
# The manual names these alone. The rest of a phone is the harness's.
PHONE = ("run", "read", "push", "pull")
INTERNAL = ("_", "model_", "default_cause", "exit_code", "fill", "key")


def parameters(name, function):
    yield name
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(listed):
        yield f"{name}({each.name}{'' if each.kind is each.KEYWORD_ONLY else f' at {place}'})"


def api():
    for name in farm.__all__:
        value = getattr(farm, name)
        if inspect.isfunction(value):
            yield from parameters(name, value)
            continue
        yield name
        members = PHONE if name == "Phone" else vars(value)
        if dataclasses.is_dataclass(value) and name != "Phone":
            members = [*members, *(field.name for field in dataclasses.fields(value))]
        for member in (*members, *getattr(value, "model_fields", ())):
            if not member.startswith(INTERNAL):
                found = vars(value).get(member)
                path = f"{name}.{member}"
                yield from parameters(path, found) if inspect.isfunction(found) else [path]


def commands(command, path):
    yield path
    yield from (f"{path} {flag}" for p in command.params for flag in p.opts if flag[0] == "-")
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{path} {name}")


def pytest_names():
    flags = []
    group = SimpleNamespace(addoption=lambda flag, **_: flags.append(f"pytest {flag}"))
    options.pytest_addoption(SimpleNamespace(getgroup=lambda *_: group))
    yield from flags
    yield from (f"marker {field.name}" for field in dataclasses.fields(cells._Marks))
    for name, value in vars(fixtures).items():
        if "pytest_fixture" in repr(value) and not name.startswith("_"):
            yield f"fixture {name}"


def matrix_keys(node, unseen, path=""):
    """A section that serves in several places is listed at the first."""
    if isinstance(node, list):
        for each in node:
            yield from matrix_keys(each, unseen, path)
    elif isinstance(node, dict):
        section = unseen.pop(node.get("$ref", "").rpartition("/")[2], None)
        yield from matrix_keys(section, unseen, path)
        for key, each in node.get("properties", {}).items():
            yield f"matrix {path}{key}"
            yield from matrix_keys(each, unseen, f"{path}{key}.")
        for key in ("anyOf", "oneOf", "allOf", "items", "additionalProperties"):
            yield from matrix_keys(node.get(key), unseen, path)


def current():
    schema = json.loads(schema_text())
    return {
        *(f"api {name}" for name in api()),
        *commands(typer.main.get_command(app), "farm"),
        *pytest_names(),
        *matrix_keys(schema, schema["definitions"]),
        *(f"cause {name}" for name in CAUSES),
        *(f"{name} {code}" for name, code in vars(errors).items() if name.startswith("EXIT_")),
    }


def test_no_public_name_has_gone_and_each_new_one_is_listed():
    listed, names = set(LIST.read_text().splitlines()), current()
    assert sorted(listed - names) == []
    assert sorted(names - listed) == []


if __name__ == "__main__":
    LIST.write_text("".join(f"{n}\n" for n in sorted({*LIST.read_text().splitlines(), *current()})))
