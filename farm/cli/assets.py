"""`farm assets`: the files that the app is expected to download."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import InputError

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix

app = typer.Typer(help="The model files that a phone must hold.", no_args_is_help=True)

_MOST_SHOWN = 20


@app.command()
def lock(
    source: Annotated[
        str | None,
        typer.Argument(help="The model's folder, zip file or URL. By default, the first source."),
    ] = None,
    matrix: Annotated[
        Path | None, typer.Option(help="The matrix. By default, the project's.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="The lock file. By default, the matrix's `model.lock`.")
    ] = None,
) -> None:
    """Write the size and hash of every published file of the model."""
    from farm.matrix.load import find_matrix
    from farm.project import find_project

    if source and "://" not in source:
        local = Path(source).expanduser()
        if not (local.is_dir() or (local.is_file() and local.suffix.lower() == ".zip")):
            fix = "Name the model's folder, its zip file or its URL."
            raise InputError(f"{source} is neither a folder nor a zip file.", fix)
        source = str(local)
    if source and not matrix and not find_project(Path.cwd()):
        _write(source, output or Path("assets.lock.json"), None)
        return
    loaded = find_matrix(matrix)
    path = output or loaded.model.lock or loaded.path.with_name("assets.lock.json")
    if not source and not loaded.model.sources:
        raise InputError(
            f"{loaded.path} names no `model.sources`.",
            "Name the model's folder or URL: `farm assets lock SOURCE`.",
        )
    if source and loaded.model.sources[:1] != (source,):
        model = loaded.model.model_copy(update={"sources": (source,), "listing": None})
        loaded = loaded.model_copy(update={"model": model})

    from farm.lab import Lab

    with Lab(loaded, phones=False) as lab:
        _write(lab.matrix.model.sources[0], path, lab.matrix)
    if loaded.model.lock is None:
        print(f"To use it, set `model.lock` to this file in {loaded.path.name}.")


def _write(source: str, path: Path, matrix: Matrix | None) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from farm.model.lock import read_contents
    from farm.model.survey import write_lock
    from farm.sizes import size_text

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Hashing", total=None)
        changes = write_lock(
            source,
            path,
            matrix.model.listing if matrix else None,
            matrix=matrix,
            progress=lambda size, total: bar.update(task, advance=size, total=total),
        )
    for kind, paths in vars(changes).items():
        for name in paths[:_MOST_SHOWN]:
            print(f"{kind:8}{name}")
        if len(paths) > _MOST_SHOWN:
            print(f"{kind:8}{len(paths) - _MOST_SHOWN} more")
    contents = read_contents(path)
    assets = contents.assets
    counts = ", ".join(f"{len(paths)} {kind}" for kind, paths in vars(changes).items() if paths)
    size = size_text(sum(asset.bytes for asset in assets))
    files = "1 file" if len(assets) == 1 else f"{len(assets)} files"
    print(f"{path}: {files}, {size} ({counts or 'no change'}).")
    if contents.revision:
        print(f"Locked revision {contents.revision}.")
    if any(details.compiled_for for details in contents.details.values()):
        print("Some compiled graphs are older than the model. `farm cache status` lists them.")
    archives = {details.archive for details in contents.details.values()}
    if any(name.endswith(".zip") and name not in archives for name in changes.added):
        print("If the app unpacks a zip file, list it under `model.archives` and lock again.")
    if changes.added:
        print("List any file that the app does not download under `model.optional`.")
