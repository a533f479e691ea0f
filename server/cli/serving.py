"""`serve`."""

from typing import Annotated

import typer

from .common import HERE, Folder, checked

commands = typer.Typer()

Port = Annotated[int, typer.Option(ge=1, le=65535, description="The port to listen on.")]


@commands.command()
def serve(
    folder: Folder = HERE,
    host: Annotated[str, typer.Option(description="The address to listen on.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(ge=1, description="Processes. One uses one core.")] = 1,
    watch: Annotated[
        bool, typer.Option("--watch", description="Reload when a project file changes.")
    ] = False,
    root_path: Annotated[str, typer.Option(description="The prefix that a proxy in front strips.")] = "",
    forwarded_allow_ips: Annotated[
        str | None, typer.Option(description="The proxies whose X-Forwarded-For and -Proto are trusted.")
    ] = None,
) -> None:
    """Serve a project."""
    loaded = checked(folder, serving=True, warn=True)
    from .. import serving

    options = serving.Options(
        str(loaded.project.folder), host, port, workers, watch, root_path, forwarded_allow_ips
    )
    serving.serve(loaded, options)
