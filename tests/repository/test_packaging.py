"""An installed Clearfault runs its demo from any folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import ROOT, require
from support.server import Server


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that git would give, as they are now, in a repository of their own."""
    folder, git = tmp_path_factory.mktemp("repository"), require("git")
    for name in run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run(git, "init", cwd=folder)
    run(git, "add", ".", cwd=folder)
    run(git, "-c", "user.name=tests", "-c", "user.email=tests@example.com", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_serves_the_demo(repository, tmp_path, source):
    uv, venv = require("uv", Path(sys.executable).parent), tmp_path / "venv"
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, repository)
        [package] = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, "--constraint", ROOT / "constraints.txt", package)
    with Server(program=venv / "bin/clearfault", cwd=tmp_path) as demo:
        assert demo.invoke("warehouse", "get-stock", {"sku": "ANVIL-1"})["success"] is True
        assert demo.entity("list", "shop", "customer")["data"]
        assert "<title>" in demo.rest("GET", "/").text
        assert demo.rest("GET", "/openapi.json").status_code == 200
    run(venv / "bin/python", "-c", "from clearfault.client import APIError", cwd=tmp_path)
    run(venv / "bin/clearfault", "init", "starter", cwd=tmp_path)
    run(venv / "bin/clearfault", "check", "starter", cwd=tmp_path)
