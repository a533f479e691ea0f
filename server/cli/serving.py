"""`serve` and `demo`."""

from typing import Annotated

import typer

from .common import HERE, Folder, checked

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


@commands.command()
def serve(
    folder: Folder = HERE,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes. One uses one core.")] = 1,
    watch: Annotated[bool, typer.Option("--watch", help="Reload when a project file changes.")] = False,
    root_path: Annotated[str, typer.Option(help="The prefix that a proxy in front strips.")] = "",
    forwarded_allow_ips: Annotated[
        str | None, typer.Option(help="The proxies whose X-Forwarded-For and -Proto are trusted.")
    ] = None,
) -> None:
    """Serve a project."""
    loaded = checked(folder, serving=True, warn=True)
    from .. import serving

    options = serving.Options(
        str(loaded.project.folder), host, port, workers, watch, root_path, forwarded_allow_ips
    )
    serving.serve(loaded, options)
