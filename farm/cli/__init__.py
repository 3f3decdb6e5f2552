"""The `farm` command. Each command imports what it needs when it runs, so `--help` is quick."""

from __future__ import annotations

import sys

from farm.errors import FarmError


def main() -> None:
    from farm.cli.commands import app

    try:
        app(prog_name="farm")
    except FarmError as error:
        print(f"farm: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
