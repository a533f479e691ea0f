"""A throwaway S3 server on loopback: SeaweedFS, which checks signatures and has conditional writes."""

import json
import os
import subprocess
from contextlib import contextmanager

import httpx

from .programs import eventually, free_port, require, running

BUCKET, ACCESS_KEY, SECRET_KEY = "files", "access-key-of-the-tests", "secret-key-of-the-tests"


@contextmanager
def s3_server(folder):
    """Yields the endpoint of a server that has one empty bucket, and keeps its data in `folder`.

    In its first 15 seconds it holds back every write but the first.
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
    with (
        (folder / "log").open("w") as log,
        running(
            command, ports["s3.port"], cwd=folder, env=env, stdout=log, stderr=subprocess.STDOUT
        ) as process,
    ):
        try:
            bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/"
            eventually(lambda: httpx.post(bucket, trust_env=False).is_success)
            yield f"http://127.0.0.1:{ports['s3.port']}"
        finally:
            process.kill()  # an orderly stop takes ten seconds
