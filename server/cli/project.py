"""`check`, `schema` and `explain`."""

from typing import Annotated

import typer

from .common import HERE, Folder, checked

commands = typer.Typer()


@commands.command()
def check(folder: Folder = HERE) -> None:
    """Print every mistake in a project's files. It needs no secrets and no network."""
    from ..loading import load

    project, flows, _, diagnostics = load(folder, serving=False)
    for diagnostic in diagnostics:
        print(diagnostic)
    if errors := sum(diagnostic.severity == "error" for diagnostic in diagnostics):
        print(_counted(errors, "error"))
        raise typer.Exit(1)
    found = {"connector": project.connectors, "connection": project.connections, "flow": flows}
    print(f"OK: {', '.join(_counted(len(named), noun) for noun, named in found.items())}")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@commands.command()
def schema(folder: Folder = HERE) -> None:
    """Print a project's GraphQL schema."""
    project, flows, drivers, _ = checked(folder)
    from graphql import print_schema

    from ...schema.build import build_schema

    print(print_schema(build_schema(project, flows, drivers)))


@commands.command()
def explain(
    code: Annotated[str, typer.Argument(description="Such as rate-limit, NOT_FOUND or V1315.")],
) -> None:
    """Explain an error code or a diagnostic code."""
    from ...project.values import as_text
    from ...resolvers import listings

    for entry in listings.explain(code):
        print(f"{entry.pop('code')}: {entry.pop('description')}")
        for key, value in entry.items():
            if value is not None:
                print(f"  {key:<12} {as_text(value)}")
