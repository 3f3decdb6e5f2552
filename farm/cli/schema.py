"""`farm schema`: the matrix's JSON Schema."""

from __future__ import annotations

import typer


def schema() -> None:
    """Print the matrix's JSON Schema, for editors."""
    from farm.matrix.editors import schema_text

    typer.echo(schema_text(), nl=False)
