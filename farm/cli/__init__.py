"""The `farm` command. Each command imports what it needs when it runs, so `--help` is quick."""

from __future__ import annotations

import sys
from pathlib import Path

from farm.errors import FarmError, InputError
from farm.redaction import WithoutSecrets


def main() -> None:
    from farm.cli.commands import app

    sys.stdout, sys.stderr = WithoutSecrets(sys.stdout), WithoutSecrets(sys.stderr)
    try:
        _require_a_folder()
        app(prog_name="farm")
    except FarmError as error:
        print(f"farm: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def _require_a_folder() -> None:
    try:
        Path.cwd()
    except FileNotFoundError:
        raise InputError("the working folder has been deleted", "cd to one that exists") from None
