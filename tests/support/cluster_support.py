"""Real servers for tests, on loopback: SeaweedFS's S3 gateway, and a Ray cluster."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ssh_support import free_port, is_listening, wait_until
from support import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "skerry"
KEY_ID, SECRET = "AKIAOFTHETESTSONLY00", "secret/of+the-tests-only-0123456789abcdef"
CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def private_network():
    """This thread, and what it starts, see a loopback of their own and nothing else."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual:
        if not shutil.which("ip") or libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("needs iproute2 and a network namespace: run as root, or in `unshare -rn`")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


def processes_with(variable):
    """The id and command line of each process that was started with `NAME=VALUE`."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(variable) in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
    return found


def secrets_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [f for f in files if any(key.encode() in f.read_bytes() for key in (KEY_ID, SECRET))]


class S3:
    """Has the bucket `lab`. A client with `env` may do all; the key `reader` may not write."""

    def __init__(self, folder):
        s3fs = pytest.importorskip("s3fs", reason="`./dev test --full` installs s3fs")
        weed = shutil.which("weed", path=f"{CACHE}/seaweedfs/bin:{os.environ['PATH']}")
        if not weed:
            pytest.skip("needs SeaweedFS, which `./dev test --full` installs if it has micromamba")
        users = {KEY_ID: ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": may}
            for key, may in users.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        kinds = ("master", "volume", "filer", "s3")
        ports = {f"{kind}.port{grpc}": free_port() for kind in kinds for grpc in ("", ".grpc")}
        command = [weed, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += [f"-{name}={port}" for name, port in ports.items()]
        with open(folder / "log", "w") as log:
            self._server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.env = {
            "SKERRY_PYTHON": sys.executable,  # The one that has s3fs
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        try:
            wait_until(lambda: self._server.poll() is not None or is_listening(ports["s3.port"]))
            assert self._server.poll() is None, (folder / "log").read_text()
            self.files = s3fs.S3FileSystem(
                key=KEY_ID, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
            )
            self.files.mkdir("lab")
        except BaseException:
            self.close()
            raise

    def close(self):
        self._server.kill()
        self._server.wait()


class Cluster:
    """A head that runs no job, and workers that see the folder `hidden` as empty.

    Start it in a `private_network`, since Ray listens on whatever address it finds.
    """

    def __init__(self, folder, hidden, env=None):
        self.folder, self._hidden, self.nodes = folder, hidden, {}
        self.address = f"127.0.0.1:{free_port()}"
        self.client_address = f"ray://127.0.0.1:{free_port()}"
        self.env = {
            "SKERRY_PYTHON": sys.executable,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "disabled",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "1000",
            "RAY_memory_monitor_refresh_ms": "0",
            "SPT_NOENV": "1",  # Else a worker's title overwrites what `processes_with` reads
        }
        self._node_env = (env or {}) | {
            "HOME": str(folder),
            "PYTHONPATH": str(ROOT / "build/release/python"),
            "TMPDIR": str(folder),
        }
        # Without this file, a head asks the clouds' metadata services where it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self._start(
            "head",
            *("--head", "--num-cpus=0", "--include-dashboard=false", "--no-monitor"),
            *("--disable-usage-stats", f"--temp-dir={folder}"),
            f"--port={self.address.rpartition(':')[2]}",
            f"--ray-client-server-port={self.client_address.rpartition(':')[2]}",
        )

    @classmethod
    @contextlib.contextmanager
    def started(cls, hidden, env):
        # Not in pytest's folder, which is hidden, and too deep for a socket's name.
        with (
            tempfile.TemporaryDirectory(prefix="ray") as folder,
            contextlib.closing(cls(Path(folder), hidden, env)) as cluster,
        ):
            yield cluster

    def add_worker(self, name, cpus=2, gpus=0, **env):
        script = 'mount -t tmpfs none "$0" && exec "$@"'
        wrapper = ["unshare", "-m", "sh", "-c", script, self._hidden]
        flags = [f"--address={self.address}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"]
        self._start(name, *flags, wrapper=wrapper, **env)

    def _start(self, name, *flags, wrapper=(), **env):
        command = [*wrapper, Path(sys.executable).with_name("ray"), "start", *flags]
        command += ["--node-ip-address=127.0.0.1", f"--node-name={name}"]
        command += ["--object-store-memory=200000000", "--min-worker-port=0", "--max-worker-port=0"]
        command += ["--dashboard-agent-listen-port=0"]
        self.nodes[name] = f"{self.folder}/{name}"
        env = os.environ | self.env | self._node_env | env | {"TEST_NODE": self.nodes[name]}
        with open(self.folder / f"{name}.log", "w+") as log:
            done = subprocess.run(command, env=env, cwd=self.folder, stdout=log, stderr=log)
            if done.returncode != 0:
                self.close()
                pytest.fail(Path(log.name).read_text())

    def processes(self, name):
        return processes_with(f"TEST_NODE={self.nodes[name]}")

    def running(self, verb):
        """A node's name for each process of the program that runs this command."""
        return [
            name
            for name in self.nodes
            for line in self.processes(name).values()
            if line[0].endswith("bin/skerry") and line[1] == verb
        ]

    def kill(self, name):
        """As a power cut does."""
        while found := self.processes(name):
            for ending in (signal.SIGSTOP, signal.SIGKILL):
                for process in found:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(process, ending)
        del self.nodes[name]

    def close(self):
        for name in list(self.nodes):
            self.kill(name)
