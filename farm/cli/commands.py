"""The table of commands."""

from __future__ import annotations

import re
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from farm import optional

# In the order of `farm --help`. A command whose package has been removed is left out.
SECTIONS = {
    "Every day, beside pytest": {
        "review": "farm.tools.review.command:review",
        "doctor": "farm.tools.doctor.command:doctor",
        "golden": "farm.cli.golden:app",
        "history": "farm.cli.history:history",
        "report": "farm.cli.report:report",
    },
    "Setting up": {
        "init": "farm.cli.init:init",
        "ui": "farm.tools.record.command:app",
        "enrol": "farm.cli.enrol:enrol",
        "assets": "farm.cli.assets:app",
        "preflight": "farm.cli.preflight:preflight",
        "plan": "farm.cli.plan:plan",
        "schema": "farm.cli.schema:schema",
    },
    "Tools": {
        "explain": "farm.tools.explain.command:explain",
        "compare": "farm.cli.compare:compare",
        "bisect": "farm.tools.bisect.command:bisect",
        "trace": "farm.tools.trace.command:app",
        "probe": "farm.tools.probe.command:probe",
        "cache": "farm.tools.cache.command:app",
        "support": "farm.tools.support.command:support",
        "demo": "farm.demo.command:app",
    },
}
_SETTINGS = {
    "plan": {"ignore_unknown_options": True},
    "bisect": {"ignore_unknown_options": True, "allow_extra_args": True},
}
"""These pass what they do not know on to pytest."""


class _Group(TyperGroup):
    """Lists each command with its whole first sentence, where typer would cut that short."""

    def sections(self) -> dict[str, list[str]]:
        return {"Commands": list(self.commands)}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in self.sections().items():
            rows = [(name.ljust(width), self._first_sentence(name)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)

    def _first_sentence(self, name: str) -> str:
        text = " ".join((self.commands[name].help or "").split())
        return re.split(r"(?<=\.) (?=[A-Z])", text)[0]


class _TopGroup(_Group):
    def sections(self) -> dict[str, list[str]]:
        return {
            title: [name for name in names if name in self.commands]
            for title, names in SECTIONS.items()
        }


app = typer.Typer(
    cls=_TopGroup,
    help="Test on-device image generation across a matrix of phones. Run the tests with pytest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"dimensity-farm {version('dimensity-farm')}")
        raise typer.Exit


@app.callback()
def _group(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _add(name: str, target: str) -> None:
    command = optional.load(target)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name, cls=_Group)
    else:
        app.command(name, context_settings=_SETTINGS.get(name))(command)


for _section in SECTIONS.values():
    for _name, _target in _section.items():
        if optional.is_installed(_target):
            _add(_name, _target)
