"""`farm golden`: list, approve and prune."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import MatrixOption
from farm.errors import EXIT_FAILED, InputError
from farm.words import some

if TYPE_CHECKING:
    from farm.goldens.approval import Approval
    from farm.goldens.candidates import CandidateFilter
    from farm.goldens.golden import Key, Provenance
    from farm.goldens.plan import Decision

app = typer.Typer(help="List, approve and prune golden images.", no_args_is_help=True)

page_writers: list[Callable[[Approval, Path, Path], None]] = []
"""A tool adds one, to show a dry run's pictures. It takes the results and the file to write."""

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change; change nothing.")]


@app.command("list")
def list_goldens(matrix_file: MatrixOption = None) -> None:
    """Show every golden, and those that are missing, stale or unused in any profile."""
    from farm.goldens.inventory import list_entries
    from farm.goldens.store import JOURNAL
    from farm.matrix.load import find_matrix

    matrix = find_matrix(matrix_file)
    entries = list_entries(matrix)
    for entry in entries:
        origin = _origin(entry.golden.provenance) if entry.golden else ""
        _row(entry.status, entry.key, origin, entry.note)
    typer.echo(f"{_tally(entry.status for entry in entries)} in {matrix.goldens}")
    if (matrix.goldens / JOURNAL).exists():
        typer.echo("An approval was stopped, and counts in full. Run it again to tidy the folder.")


@app.command()
def approve(
    results: Annotated[
        Path | None,
        typer.Argument(help="A run's results folder or zip file. By default, the project's."),
    ] = None,
    matrix_file: MatrixOption = None,
    chip: Annotated[
        list[str] | None, typer.Option(help="Take this chip's images, not the reference chip's.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(help="Only tests whose id contains this text.")
    ] = None,
    image: Annotated[
        list[str] | None,
        typer.Option(
            help="Only the image whose SHA-256 starts with this. The ids that the report"
            " gives accept exactly those pictures, as `farm review` does."
        ),
    ] = None,
    for_chip: Annotated[
        bool, typer.Option("--for-chip", help="Approve for that chip alone, with no drift allowed.")
    ] = False,
    pin: Annotated[
        bool | None,
        typer.Option(
            "--pin/--no-pin",
            help="Pin each chip's own image that agrees with the shared golden, so that later"
            " builds must repeat it. By default, the matrix's pin_goldens decides.",
        ),
    ] = None,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Leave out images that failed against a golden.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Keep the present goldens accepted as well.")
    ] = False,
    new_look: Annotated[
        bool,
        typer.Option(
            "--new-look",
            help="Accept new tensors, and images that are broken only against another"
            " model's goldens.",
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="With --image: accept an unusual picture that the check wrongly calls damaged.",
        ),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Make goldens from the images that a run saved. A broken image is refused."""
    from farm.goldens.approval import Approval, only_writer
    from farm.goldens.candidates import ApprovalOptions, CandidateFilter, images_of
    from farm.goldens.saved_run import open_run
    from farm.matrix.chips import chip_id
    from farm.matrix.load import find_matrix
    from farm.project import default_results

    results, matrix = results or default_results(Path.cwd()), find_matrix(matrix_file)
    pins = matrix.pin_goldens if pin is None else pin
    chips = [chip_id(each) for each in chip or ()]
    choice = CandidateFilter(chips, test or (), image or (), for_chip, pins, only_new)
    _check_options(choice, pin, force)
    options = ApprovalOptions(add, new_look, force, bool(pin), choice.names_pictures, only_new)
    with open_run(results) as (summary, folder), nullcontext() if dry_run else only_writer(matrix):
        approval = Approval(matrix, images_of(summary, folder, matrix))
        decisions = approval.plan(choice.select(approval.images, matrix.reference_chip), options)
        if not dry_run:
            approval.apply(decisions)
        _say(approval, decisions)
        for write in page_writers if dry_run and results.is_dir() else ():
            with suppress(InputError):  # A results folder from CI may be read-only.
                write(approval, results, results / "contact-sheet.html")
    ending = "; a dry run, so no golden was changed" if dry_run else f" in {matrix.goldens}"
    typer.echo(_tally(decision.action for decision in decisions) + ending)
    if any(decision.action == "refuse" for decision in decisions):
        raise typer.Exit(EXIT_FAILED)


@app.command()
def prune(matrix_file: MatrixOption = None, dry_run: DryRun = False) -> None:
    """Remove the goldens that no profile of the matrix uses."""
    from farm.goldens.approval import change, only_writer
    from farm.goldens.inventory import unused
    from farm.matrix.load import find_matrix

    matrix = find_matrix(matrix_file)
    with nullcontext() if dry_run else only_writer(matrix):
        goldens = unused(matrix)
        if not dry_run:
            change(matrix, [], goldens)
    for golden in goldens:
        _row("unused", golden.provenance.key, _origin(golden.provenance), "")
    typer.echo(f"{len(goldens)} {'to remove' if dry_run else 'removed'} from {matrix.goldens}")


def _check_options(choice: CandidateFilter, pin: bool | None, force: bool) -> None:
    if pin and choice.for_chip:
        fix = "Use --pin for images that agree with the shared golden, and --for-chip for others."
        raise InputError("--pin and --for-chip do not go together", fix)
    if force and not choice.images:
        raise InputError("--force needs --image", "Look at each image, and name it by its hash.")
    if choice.names_pictures and pin is not None:
        raise InputError("a picture's id leaves pinning to the matrix", "Remove --pin or --no-pin.")


def _say(approval: Approval, decisions: list[Decision]) -> None:
    for decision in decisions:
        made = decision.candidate.provenance
        origin = _origin(made) + (", storing its trace" if decision.stores_trace else "")
        _row(decision.action, made.key, origin, decision.reason)
    for warning in approval.warnings(decisions):
        typer.echo(f"Warning: {warning}")


def _origin(made: Provenance) -> str:
    scope = f"{made.for_chip} alone" if made.for_chip else f"shared, from {made.chip}"
    scope = f"pin of {made.chip}" if made.pin else scope
    given = f"({some([*made.options, *made.inputs])})  " if made.variant else ""
    virtual = " (virtual)" if made.virtual else ""
    return f"{given}{scope}{virtual}, build {made.version_code}, {made.sha256[:8]}"


def _row(word: str, key: Key, origin: str, note: str) -> None:
    typer.echo(f"{word:9}{key}  {origin}".rstrip())
    if note:
        typer.echo(textwrap.indent(note, " " * 9))


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())
