"""`import sql` and `import openapi`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common import HERE, ProjectOption

if TYPE_CHECKING:
    from ...importers.writing import Imported

commands = typer.Typer(
    description="Write a connector file from a database or an OpenAPI document.", no_args_is_help=True
)


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise typer.BadParameter("use letters, digits, '-' and '_'")
    return name


Name = Annotated[str, typer.Option(description="The connector's name.", callback=_name)]


@commands.command()
def sql(
    url: Annotated[
        str, typer.Argument(description="sqlite:///shop.db, relative to the project, or postgresql://...")
    ],
    name: Name,
    project: ProjectOption = HERE,
) -> None:
    """Write a connector with an entity for each table and view."""
    from ...importers.sql import import_sql

    _write(import_sql(url, name, project), name, project)


@commands.command()
def openapi(
    source: Annotated[
        str, typer.Argument(metavar="FILE_OR_URL", description="Swagger 2.0, or OpenAPI 3.0 or 3.1.")
    ],
    name: Name,
    project: ProjectOption = HERE,
    only: Annotated[
        list[str] | None, typer.Option(description="A tag or an operation. It may be repeated.")
    ] = None,
) -> None:
    """Write a connector with an action for each operation."""
    from ...importers.openapi import import_openapi

    _write(import_openapi(source, name, only or []), name, project)


def _write(imported: "Imported", name: str, folder: Path) -> None:
    """Standard output is the YAML to add, and nothing else."""
    from ...importers.writing import as_yaml, write_connector

    path = write_connector(folder, imported.connector)
    counts = [
        f"{kind}: {len(imported.connector[kind])}"
        for kind in ("actions", "entities")
        if kind in imported.connector
    ]
    typer.echo(f"Wrote {path} ({', '.join(counts)})", err=True)
    for reason in imported.skipped:
        typer.echo(f"Skipped: {reason}", err=True)
    print("# Add this to clearfault.yaml")
    connection = {"connector": name} | imported.connection
    print(as_yaml({"connections": {name: connection}, "environments": {"dev": {name: name}}}), end="")
