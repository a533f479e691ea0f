import re
import subprocess
import sys

import pytest

from support.programs import ROOT


@pytest.mark.parametrize("state", ["sqlite", "postgres"])
def test_sagas_settle_truthfully_through_a_pause_and_a_kill(state, request):
    where = ["--postgres", request.getfixturevalue("postgres").database()] if state == "postgres" else []
    command = [
        sys.executable,
        ROOT / "bench/crash.py",
        "--sagas",
        "24",
        "--rounds",
        "2",
        "--seed",
        "3",
        *where,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    interrupted = re.findall(r"(?:in doubt|sent again): (\d+)", done.stdout)
    assert sum(map(int, interrupted)) > 0
