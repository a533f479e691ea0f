"""What several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..loading import Loaded

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", description="The project's folder.")]
ProjectOption = Annotated[Path, typer.Option("--project", metavar="DIR", description="The project's folder.")]
HERE = Path()


def checked(folder: Path, *, serving: bool = False, warn: bool = False) -> "Loaded":
    """The project. If it has an error, this prints the diagnostics and exits."""
    from ...project.diagnostics import has_errors
    from ..loading import load

    loaded = load(folder, serving=serving)
    for diagnostic in loaded.diagnostics:
        if warn or diagnostic.severity == "error":
            print(diagnostic, file=sys.stderr)
    if has_errors(loaded.diagnostics):
        raise typer.Exit(1)
    return loaded
