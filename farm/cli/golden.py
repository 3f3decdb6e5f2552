"""`farm golden`: list, approve and prune."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import EXIT_FAILED, InputError

if TYPE_CHECKING:
    from farm.goldens.store import Key, Provenance
    from farm.matrix.schema import Matrix

app = typer.Typer(help="List, approve and prune golden images.", no_args_is_help=True)

MatrixOption = Annotated[
    Path | None, typer.Option("--matrix", help="The matrix file. By default, the project's.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change; change nothing.")]


@app.command("list")
def list_goldens(matrix_file: MatrixOption = None) -> None:
    """Show every golden, and those that are missing, stale or unused in any profile."""
    from farm.goldens.inventory import take_stock
    from farm.matrix.load import find_matrix

    matrix = find_matrix(matrix_file)
    entries = take_stock(matrix, _model_hash(matrix))
    for entry in entries:
        origin = _origin(entry.golden.provenance) if entry.golden else ""
        _row(entry.status, entry.key, origin, entry.note)
    typer.echo(f"{_tally(entry.status for entry in entries)} in {matrix.goldens}")


@app.command()
def approve(
    results: Annotated[
        Path | None, typer.Argument(help="A run's results folder. By default, the project's.")
    ] = None,
    matrix_file: MatrixOption = None,
    chip: Annotated[
        list[str] | None, typer.Option(help="Take this chip's images, not the reference chip's.")
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(help="Only tests whose id contains this text.")
    ] = None,
    image: Annotated[
        list[str] | None, typer.Option(help="Only the image whose SHA-256 starts with this.")
    ] = None,
    for_chip: Annotated[
        bool, typer.Option("--for-chip", help="Approve for that chip alone, with no drift allowed.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Keep the present goldens accepted as well.")
    ] = False,
    new_look: Annotated[
        bool,
        typer.Option(
            "--new-look", help="Accept images that are broken only against another model's goldens."
        ),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Make goldens from the images that a run saved. A broken image is refused."""
    from farm.goldens import sheet
    from farm.goldens.approval import Approval
    from farm.goldens.candidates import Selection, select
    from farm.matrix.chips import chip_id
    from farm.matrix.load import find_matrix
    from farm.project import default_results
    from farm.report.store import read_summary

    results = results or default_results(Path.cwd())
    matrix, summary = find_matrix(matrix_file), read_summary(results)
    folder = results if results.is_dir() else results.parent
    choice = Selection([chip_id(one) for one in chip or ()], test or (), image or (), for_chip)
    approval = Approval(matrix, add, new_look)
    decisions = approval.plan(select(summary, folder, matrix, choice))
    page = sheet.render(decisions)
    if not dry_run:
        approval.apply(decisions)
    for decision in decisions:
        made = decision.candidate.provenance
        _row(decision.action, made.key, _origin(made), decision.reason)
    _save_sheet(folder / "contact-sheet.html", page)
    ending = "; a dry run, so no golden was changed" if dry_run else f" in {matrix.goldens}"
    typer.echo(_tally(decision.action for decision in decisions) + ending)
    if any(decision.action == "refuse" for decision in decisions):
        raise typer.Exit(EXIT_FAILED)


@app.command()
def prune(matrix_file: MatrixOption = None, dry_run: DryRun = False) -> None:
    """Remove the goldens that no profile of the matrix uses."""
    from farm.goldens.inventory import unused
    from farm.goldens.store import Store
    from farm.matrix.load import find_matrix

    matrix = find_matrix(matrix_file)
    goldens = unused(matrix)
    for golden in goldens:
        try:
            if not dry_run:
                Store(matrix.goldens).remove(golden)
        except OSError as error:
            message = f"cannot remove {golden.path}: {error.strerror}"
            raise InputError(message, "Make the folder writable.") from error
        _row("unused", golden.provenance.key, _origin(golden.provenance), "")
    typer.echo(f"{len(goldens)} {'to remove' if dry_run else 'removed'} from {matrix.goldens}")


def _model_hash(matrix: Matrix) -> str:
    from farm.model.lock import read_lock

    lock = read_lock(matrix) if matrix.model.lock and matrix.model.lock.exists() else None
    return lock.model_hash if lock else ""


def _save_sheet(path: Path, page: str) -> None:
    from farm.storage import write_atomic

    try:
        write_atomic(path, page)
        typer.echo(f"Old beside new: {path}")
    except OSError as error:  # A results folder from CI may be read-only.
        typer.echo(f"No contact sheet: cannot write {path}: {error.strerror}", err=True)


def _origin(made: Provenance) -> str:
    scope = f"{made.for_chip} alone" if made.for_chip else f"shared, from {made.chip}"
    return f"{scope}{' (virtual)' * made.virtual}, build {made.version_code}, {made.sha256[:8]}"


def _row(word: str, key: Key, origin: str, note: str) -> None:
    prompt, seed, tier, steps, variant = key
    text = "".join(letter if letter.isprintable() else " " for letter in prompt)
    text = text if len(text) <= 40 else f"{text[:39]}…"
    origin = f"variant {variant}  {origin}" if variant else origin
    typer.echo(f'{word:8}{tier}  {steps:2} steps  seed {seed}  "{text}"  {origin}'.rstrip())
    if note:
        typer.echo(textwrap.indent(note, " " * 8))


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())
