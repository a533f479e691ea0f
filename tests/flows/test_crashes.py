import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from support.programs import ROOT

CRASH = [sys.executable, ROOT / "bench/crash.py", "--sagas", "24", "--rounds", "2", "--seed", "3"]


def crash(where):
    return subprocess.run([*CRASH, *where], capture_output=True, text=True, timeout=240)


def test_sagas_settle_truthfully_through_a_pause_and_a_kill_on_sqlite_and_postgresql(postgres):
    with ThreadPoolExecutor() as pool:  # each spends most of its time waiting
        for done in pool.map(crash, [[], ["--postgres", postgres.database()]]):
            assert done.returncode == 0, done.stdout + done.stderr
            interrupted = re.findall(r"(?:in doubt|sent again): (\d+)", done.stdout)
            assert sum(map(int, interrupted)) > 0, done
