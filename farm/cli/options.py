"""What several commands take on their command line."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix

MatrixOption = Annotated[
    Path | None, typer.Option("--matrix", help="The matrix file. By default, the project's.")
]


def matrix_if_any(path: Path | None) -> Matrix | None:
    from farm.matrix.load import find_matrix
    from farm.project import find_project

    return find_matrix(path) if path or find_project(Path.cwd()) else None
