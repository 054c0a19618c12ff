"""The `toolbind` command."""

import sys as _sys

from toolbind.kit import needs_extra as _needs_extra

__all__ = ["main"]


def main() -> None:
    """Run the command with the process's arguments, and exit."""
    try:
        with _needs_extra("cli", "typer"):
            from ._commands import app
    except ModuleNotFoundError as error:
        print(f"toolbind: {error}", file=_sys.stderr)
        raise SystemExit(2) from None
    app(prog_name="toolbind")
