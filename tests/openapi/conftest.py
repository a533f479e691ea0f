import sys
from pathlib import Path

import pytest

from clearfault.importers.writing import as_yaml
from clearfault.project.yaml12 import Document
from support.programs import free_port, running
from support.server import cli


@pytest.fixture(scope="session")
def import_into():
    """Runs the command. Gives its output and the connector file's content."""

    def run(project, source, name, *options):
        done = cli("import", "openapi", source, "--name", name, "--project", project, *options)
        assert done.returncode == 0, done.stdout + done.stderr
        written = project / "connectors" / f"{name}.connector.yaml"
        return done.stdout + done.stderr, Document(written.read_text()).data

    return run


@pytest.fixture(scope="session")
def connect():
    """Writes a project file that binds each connection under its connector's name."""

    def write(project, **connections):
        settings = {
            "connections": {name: {"connector": name} | each for name, each in connections.items()},
            "environments": {"dev": {name: name for name in connections}},
        }
        (project / "clearfault.yaml").write_text(as_yaml(settings))
        return project

    return write


@pytest.fixture(scope="session")
def shop_url():
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "shop:app", "--port", port, "--log-level", "warning"]
    with running(command, port, cwd=Path(__file__).parent):
        yield f"http://127.0.0.1:{port}"
