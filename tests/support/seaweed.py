"""A second real S3 server: SeaweedFS on loopback, which checks signatures as moto does not."""

import json
import os
import random
import socket
import subprocess
from contextlib import contextmanager, suppress

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from programs import provided
from s3 import OFFLINE

from project import wait_for

KEY, SECRET, READER = "made-up-writer", "made-up-secret", "made-up-reader"
BUCKET = "lab"
SERVICES = ("master", "volume", "filer", "s3")


def free_ports(count):
    """Below those that the system hands out, so that no other test takes one meanwhile."""
    found = []
    for port in random.Random().sample(range(20_000, 30_000), 200):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.append(port)
    return iter(found[:count])


@contextmanager
def serving(folder):
    """Yields the variables that reach its bucket."""
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for key, actions in [(KEY, ["Admin", "Read", "Write", "List"]), (READER, ["Read", "List"])]
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    free = free_ports(2 * len(SERVICES))
    ports = {f"{name}.port{kind}": next(free) for name in SERVICES for kind in ("", ".grpc")}
    command = [provided("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"]
    command += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    command += ["-master.volumeSizeLimitMB=64", "-master.peers=none", "-volume.max=20"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    config = Config(retries={"max_attempts": 0}, proxies={})
    client = botocore.session.Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=config,
    )

    def takes_an_object():
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")

    place = {"cwd": folder, "env": {"HOME": str(folder), "PATH": os.defpath}}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT, **place) as server,
    ):
        try:
            wait_for(takes_an_object, 120)
            keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
            yield OFFLINE | keys | {"AWS_ENDPOINT_URL": endpoint}
        finally:
            server.kill()
