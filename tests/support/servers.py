"""Real servers on loopback: ours, MinIO and Temporal's."""

import contextlib
import json
import os
import socket
import subprocess
import time

import requests


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(stock, *arguments, **variables):
    """`channel serve`. Yields the process, with `url`, `base`, `condarc` and `log`."""
    command = stock.command("channel", "serve", "--port", "0", "--json", *arguments)
    log = stock.root / "server.log"
    with (
        log.open("w") as errors,
        running(
            command, env=stock.env | variables, stdout=subprocess.PIPE, stderr=errors
        ) as server,
    ):
        said = json.loads(server.stdout.readline())
        server.url, server.condarc, server.log = said["url"], said["condarc"], log
        server.base = server.url.rpartition("/")[0]
        yield server
    assert "Traceback" not in log.read_text()


@contextlib.contextmanager
def minio(conda, folder):
    """Yields the variables that reach its one bucket, `lab`."""
    (folder / "data/lab").mkdir(parents=True)
    address, user, password = f"127.0.0.1:{free_port()}", "publisher", "minio-secret-key"
    settings = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "HOME": str(folder)}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    program = conda.provision(["minio-server"]) / "bin/minio"
    command = [program, "server", "--quiet", "--address", address, folder / "data"]

    def is_ready():
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"http://{address}/minio/health/cluster", timeout=60).ok

    with running(command, env=os.environ | settings, stdout=subprocess.DEVNULL):
        wait_until(is_ready)
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
        }


@contextlib.contextmanager
def temporal(conda, folder, port):
    """Its state is in `folder`, so that it can be started again."""
    program = conda.provision(["temporalio-cli"]) / "bin/temporal"
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    command += ["--db-filename", folder / "temporal.db", "--log-level", "never"]
    env = os.environ | {"HOME": str(folder)}
    with running(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        assert any("Server:" in line for line in server.stdout)
        yield server
