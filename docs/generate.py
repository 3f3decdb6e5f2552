"""Writes the manual's references for matrix keys and commands from the source.

python docs/generate.py
"""

import json
from pathlib import Path

import typer.main

from farm.cli.commands import SECTIONS, app
from farm.matrix.editors import schema_text

DOCS = Path(__file__).parent
MARK = "<!-- docs/generate.py writes all below from the source. -->\n"
_SIZES = {"free_memory": "2GB", "page_size": "4KB", "max_age": "30 days", "quarantine": "6h"}


def keys():
    schema = json.loads(schema_text())
    sections, shown = [("", schema)], set()
    while sections:
        path, section = sections.pop(0)
        yield f"\n### `{path}`\n" if path else "\n### Top level\n"
        inner = []
        for key, field in section["properties"].items():
            yield _key(key, field)
            for name in _references(field):
                if name not in shown and schema["definitions"][name]["properties"]:
                    shown.add(name)
                    inner.append((f"{path}.{key}".lstrip("."), schema["definitions"][name]))
        sections[:0] = inner


def _key(key, field):
    default = field.get("default")
    if default in (None, False, 0) or isinstance(default, list):
        head = f"- `{key}`"
    else:
        head = (
            f"- `{key}` ({_SIZES.get(key, str(default).lower() if default is True else default)})"
        )
    text = " ".join(field.get("description", "").split())
    return f"{head}: {text}" if text else head


def _references(value):
    if isinstance(value, dict):
        if "$ref" in value:
            yield value["$ref"].rpartition("/")[2]
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _references(each)


def commands():
    top = typer.main.get_command(app)
    for title, names in SECTIONS.items():
        yield f"\n## {title}"
        for name in names:
            yield from _command(f"farm {name}", top.commands[name])


def _command(name, command):
    for own, each in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {own}", each)
    if hasattr(command, "commands"):
        return
    arguments = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
    options = [p.opts[0] for p in command.params if p.param_type_name == "option" and not p.hidden]
    summary = " ".join(command.help.partition("\n\n")[0].split())
    listed = f" Options: `{'`, `'.join(options)}`." if options else ""
    yield f"\n**`{' '.join([name, *arguments])}`** {summary}{listed}"


def pages():
    """Each page's whole text. What stands above the mark is kept."""
    for name, lines in (("matrix.md", keys()), ("commands.md", commands())):
        head = (DOCS / name).read_text().partition(MARK)[0]
        yield DOCS / name, head + MARK + "\n".join(lines) + "\n"
    yield DOCS / "matrix.schema.json", schema_text()


if __name__ == "__main__":
    for path, text in list(pages()):
        path.write_text(text)
