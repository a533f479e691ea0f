"""The `clearfault` command. Each command imports what it needs, so that the others start quickly."""

import gc
import sys
from io import TextIOWrapper
from typing import cast

import typer

from ...errors.entry import AppError
from ...errors.redact import Redactor
from . import importing, project, serving, starting, state

app = typer.Typer(
    description="A GraphQL gateway that gives every back-end failure one name, one category and one shape.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (starting.commands, serving.commands, project.commands, state.commands):
    app.add_typer(commands)
app.add_typer(importing.commands, name="import")
app.add_typer(state.tokens, name="token")


def main() -> None:
    gc.disable()  # loading makes nothing to collect; a server turns it on again
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # it is often redirected to a file
    try:
        app()
    except AppError as error:
        entry = error.entry
        near = (entry.hint or {}).get("didYouMean")
        lines = [
            f"{entry.code}: {entry.message}",
            error.private,
            near and f"Did you mean {' or '.join(near)}?",
        ]
        sys.exit(Redactor().text("\n  ".join(filter(None, lines))))
    except OSError as error:
        sys.exit(f"storage-error: {error}")
