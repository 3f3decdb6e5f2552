"""`farm support`: the support list for all chips, from history."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import MatrixOption
from farm.errors import EXIT_FAILED, FarmFault, InputError
from farm.report.text import legal, plural

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix
    from farm.tools.explain.user_report import UserReport
    from farm.tools.support.check import Render
    from farm.tools.support.history import TierEntry
    from farm.tools.support.listing import Reported, SupportList

_LARGEST_LIST = 4 * 1024**2
_FETCH_SECONDS = 60
_MOST_SHOWN = 40


def support(
    state: Annotated[
        Path | None, typer.Argument(help="The folder with the history. By default, the matrix's.")
    ] = None,
    matrix_file: MatrixOption = None,
    reports: Annotated[
        list[Path] | None, typer.Option(help="Show the users' reports in this folder, zip or file.")
    ] = None,
    template: Annotated[
        Path | None, typer.Option(help="A Jinja template for the app's own format.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="Write the list here: by the template, or else as JSON.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False,
    check: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Compare the list that is published at this URL, or in this file. Exit 1 if it"
            " is not what --output would write now.",
        ),
    ] = None,
    package: Annotated[
        str | None, typer.Option(help="Which app, if the history holds several.")
    ] = None,
) -> None:
    """Show or write the support list: each chip's and tier's status, and what it rests on."""
    from farm.goldens.versions import Versions
    from farm.history.store import History
    from farm.matrix.load import find_matrix
    from farm.model.lock import read_lock
    from farm.storage import write_atomic, writing
    from farm.tools.support.history import Validity
    from farm.tools.support.listing import build_list
    from farm.tools.support.template import Template

    if check is not None and (output or as_json):
        raise InputError("--check does not go with --output or --json", "Run the command twice.")
    matrix = find_matrix(matrix_file)
    settings, lock = matrix.support, read_lock(matrix)
    path = template or settings.template
    render = Template(path).render if path else None
    model = lock.model_hash if lock else ""
    validity = Validity(
        time.time(), settings.max_age, model, Versions(matrix).differ, matrix.pin_goldens
    )
    users = _read_reports(reports or list(filter(None, [settings.reports])), matrix)
    listed = build_list(matrix, History(state or matrix.state).path, validity, users, package)
    entries = [entry for chip in listed.chips.values() for entry in chip.tiers.values()]
    if not listed.package and not any(entry.build for entry in entries):
        typer.echo("No run on a real phone is recorded. Virtual phones verify nothing.", err=True)
    if check is not None:
        _check(check, listed, render)
        return
    if output:
        text = render(listed) if render else listed.model_dump_json(indent=1) + "\n"
        with writing(output, "Give another --output."):
            write_atomic(output, text)
    if as_json:
        typer.echo(listed.model_dump_json(indent=1))
    elif render and template and not output:
        typer.echo(render(listed), nl=False)
    else:
        typer.echo(legal("\n".join([*_table(listed), *([f"Wrote {output}"] if output else [])])))


def _read_reports(paths: Sequence[Path], matrix: Matrix) -> Sequence[UserReport]:
    if not paths:
        return ()
    from farm.tools.explain.pile import read_pile

    pile = read_pile(paths, matrix)
    if pile.unread:
        count = plural(len(pile.unread), "file")
        typer.echo(f"{count} could not be read; `farm explain` lists them.", err=True)
    return pile.reports


def _check(location: str, listed: SupportList, render: Render | None) -> None:
    from farm.model.sources.web import redact
    from farm.tools.support.check import differences

    lines = differences(_fetch(location), listed, render)
    if not lines:
        typer.echo(f"{redact(location)} is up to date.")
        return
    typer.echo(legal("\n".join(line[:200] for line in lines[:_MOST_SHOWN])))
    if len(lines) > _MOST_SHOWN:
        typer.echo(f"... and {len(lines) - _MOST_SHOWN} more lines")
    typer.echo(f"{redact(location)} is not what `farm support --output FILE` writes now.")
    typer.echo("  Fix: Publish that file. For a list in the app's own format, set a template.")
    raise typer.Exit(EXIT_FAILED)


def _fetch(location: str) -> str:
    from farm.clock import Deadline
    from farm.model.sources import web
    from farm.text import as_text, read_text

    if not web.is_url(location):
        return read_text(Path(location), _LARGEST_LIST)
    data = b""
    try:
        with web.request(location, _FETCH_SECONDS, headers={"Cache-Control": "no-cache"}) as reply:
            for chunk in web.body(reply, Deadline(_FETCH_SECONDS)):
                data += chunk
                if len(data) > _LARGEST_LIST:
                    message = f"{web.redact(location)} is over {_LARGEST_LIST >> 20} MB"
                    raise InputError(message, "Give the address of the support list itself.")
    except web.SourceError as error:
        raise FarmFault(error.message, "Check the address and this computer's network.") from None
    return as_text(data, web.redact(location))


def _table(listed: SupportList) -> Iterator[str]:
    for chip, entry in listed.chips.items():
        yield f"{chip}: {entry.status}"
        width = max(map(len, entry.tiers))
        for name, tier in entry.tiers.items():
            yield f"  {name:{width}}  {tier.status:8}  {_details(tier)}"
        if entry.reported:
            yield f"  users: {_reported(entry.reported)}"
    for name, reported in listed.other_reports.items():
        yield f"Users whose chip is not known ({name}): {_reported(reported)}"


def _details(tier: TierEntry) -> str:
    parts = [tier.reason]
    if tier.build and tier.age_days is not None:
        was = f"was {tier.was} on " if tier.was else ""
        parts.append(f"{was}build {tier.build.label}, {plural(tier.age_days, 'day')} ago")
    parts.append(tier.model and f"model {tier.model[:8]}")
    parts.append(tier.firmware)
    parts.append(f"not checked: {', '.join(tier.unchecked)}" if tier.unchecked else "")
    return "; ".join(filter(None, parts))


def _reported(reported: Reported) -> str:
    counts = {"worked": reported.outcomes.get("worked", 0)} | reported.causes
    said = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return plural(reported.count, "report") + (f" ({said})" if said else "")
