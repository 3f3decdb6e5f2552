"""`farm explain`: the phone and the causes in what users send."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import InputError

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix
    from farm.tools.explain.files import Unread


def explain(
    files: Annotated[
        list[Path], typer.Argument(help="Logs, reports and getprop dumps: files, folders or zips.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    package: Annotated[
        str, typer.Option(help="The app's package. Other apps' crashes and kills are ignored.")
    ] = "",
    matrix: Annotated[
        Path | None, typer.Option(help="A matrix whose chips and log patterns apply too.")
    ] = None,
    group: Annotated[
        bool | None,
        typer.Option(
            help="Group the reports by chip, firmware, build and cause. This is the default for"
            " a folder, and for a zip of several reports unless --json is given.",
            show_default=False,
        ),
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the groups to this HTML page.")] = None,
    facts: Annotated[
        bool,
        typer.Option(
            "--facts",
            help="Show what the matrix's app.log_facts find, or else the shipped sets.",
        ),
    ] = False,
) -> None:
    """Name the phone and the causes in a log or a user's report, or group many reports."""
    settings, package = None, package.strip()
    if matrix:
        from farm.matrix.load import load_matrix

        settings = load_matrix(matrix)
    if html and (facts or group is False):
        raise InputError("--html writes groups of reports", "Leave out --facts and --no-group.")
    if facts:
        _show_facts(files, settings, package, as_json)
    elif group or html or (group is None and any(_is_pile(path, as_json) for path in files)):
        _show_pile(files, settings, package, as_json, html)
    else:
        _show_each(files, settings, package, as_json)


def _is_pile(path: Path, as_json: bool) -> bool:
    from farm.tools.explain.files import texts_in

    if path.is_dir():
        return True
    # Scripts read a zip's JSON as a list of its files.
    if as_json or not path.is_file() or not zipfile.is_zipfile(path):
        return False
    return sum(1 for _ in texts_in(path)) > 1


def _show_each(files: list[Path], matrix: Matrix | None, package: str, as_json: bool) -> None:
    from farm.tools.explain.files import Unread
    from farm.tools.explain.pile import read_each
    from farm.tools.explain.render import report_json, report_text

    read = list(read_each(files, matrix, package))
    reports = [each for each in read if not isinstance(each, Unread)]
    if reports and as_json:
        typer.echo(json.dumps(list(map(report_json, reports)), indent=2))
    elif reports:
        typer.echo("\n\n".join(map(report_text, reports)))
    _refuse([each for each in read if isinstance(each, Unread)])


def _show_pile(
    files: list[Path], matrix: Matrix | None, package: str, as_json: bool, html: Path | None
) -> None:
    from farm.outputs import write_output
    from farm.tools.explain.pile import read_pile
    from farm.tools.explain.render import is_pile_page, pile_html, pile_json, pile_text

    pile = read_pile(files, matrix, package)
    if html:
        write_output(html, pile_html(pile, html.parent), is_pile_page)
    typer.echo(json.dumps(pile_json(pile), indent=2) if as_json else pile_text(pile))
    if not pile.reports:
        names = ", ".join(map(str, files))
        raise InputError(f"{names}: no report could be read", "Give reports saved as text.")


def _show_facts(files: list[Path], matrix: Matrix | None, package: str, as_json: bool) -> None:
    from farm.diagnosis.log_facts import with_all_runtimes
    from farm.tools.explain.files import Unread, texts_in
    from farm.tools.explain.patterns import facts_text, found_facts

    settings = matrix.app.log_facts if matrix else with_all_runtimes(None)
    if matrix and not any(value for _, value in settings):
        message = f"{matrix.path} has no app.log_facts"
        raise InputError(message, "Add them, or leave out --matrix to try the shipped sets.")
    found, unread = [], []
    for text in (each for path in files for each in texts_in(path)):
        if isinstance(text, Unread):
            unread.append(text)
            continue
        try:
            found.append(found_facts(text, settings, package))
        except InputError as error:
            unread.append(Unread(text.name, error.message, error.fix))
    if found:
        typer.echo(json.dumps(found, indent=2) if as_json else "\n\n".join(map(facts_text, found)))
    _refuse(unread)


def _refuse(unread: list[Unread]) -> None:
    from farm.tools.explain.user_report import one_line

    errors = [InputError(one_line(f"{each.file}: {each.why}", 1500), each.fix) for each in unread]
    if errors:
        raise InputError("\n".join(map(str, errors)))
