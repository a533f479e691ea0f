"""A throwaway S3 server on loopback: SeaweedFS, which checks signatures and has conditional writes."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import httpx

from .programs import eventually, free_port, require, running

BUCKET, ACCESS_KEY, SECRET_KEY = "files", "access-key-of-the-tests", "secret-key-of-the-tests"
# No option shortens this, and a write that comes sooner backs off until well after it.
WARM_UP_SECONDS = 15.5


@contextmanager
def s3_server(folder):
    """A server that has one empty bucket, and keeps its data in `folder`.

    Yields a function that waits until it takes writes, and gives its endpoint.
    """
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{protocol}": free_port() for part in parts for protocol in ("", ".grpc")}
    options = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": folder,
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 16,
        "volume.minFreeSpace": 0,
        "s3": "true",
        "s3.config": "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [require("weed"), "-logtostderr", "server", *(f"-{k}={v}" for k, v in options.items())]
    env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # a second volume would take ten seconds
    warm_at = time.monotonic() + WARM_UP_SECONDS
    with (
        (folder / "log").open("w") as log,
        running(
            command, ports["s3.port"], cwd=folder, env=env, stdout=log, stderr=subprocess.STDOUT
        ) as process,
    ):
        try:
            bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/"
            eventually(lambda: httpx.post(bucket, trust_env=False).is_success)

            def endpoint():
                time.sleep(max(warm_at - time.monotonic(), 0))
                return f"http://127.0.0.1:{ports['s3.port']}"

            yield endpoint
        finally:
            process.kill()  # an orderly stop takes ten seconds
