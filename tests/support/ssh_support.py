"""A board for tests: Debian's sshd on loopback, with its own keys and its own home for Skerry."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

SSHD = "/usr/sbin/sshd"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Relay:
    """A cable to a port, which a test can cut."""

    def __init__(self, port):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self.port = self._server.getsockname()[1]
        self.carries = True  # If not, what is sent is lost, and no end is told
        self.bytes_sent = 0
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._server.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._ends += [near, far]
                for ends in ((near, far, 1), (far, near, 0)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, counted):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.bytes_sent += counted * len(data)
                if self.carries:
                    sink.sendall(data)
            if self.carries:
                sink.shutdown(socket.SHUT_WR)

    def cut(self):
        """Ends the present connections. New ones work."""
        while self._ends:
            with self._ends.pop() as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        self.cut()


class Board:
    """`device` names it, for a program that has `env`. `wrapper` is a command that starts sshd."""

    device = "ssh:board"

    def __init__(self, folder, wrapper=()):
        if not (os.path.exists(SSHD) and shutil.which("ssh")):
            pytest.skip("needs openssh-server and openssh-client, which `./dev test` installs")
        self.folder = folder
        self.cache = folder / "cache"
        for path in (self.cache, folder / "bin"):
            path.mkdir(parents=True)
        for name in ("host", "user", "stranger"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(command, check=True)
        port = free_port()
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv XDG_CACHE_HOME={self.cache}\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        command = [SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        self._server = subprocess.Popen([*wrapper, *command])
        wait_until(lambda: self._server.poll() is not None or is_listening(port))
        assert self._server.poll() is None, (folder / "sshd.log").read_text()
        self.relay = Relay(port)

        # OpenSSH finds its config by the account, and not by HOME.
        (folder / "known_hosts").write_text("board " + (folder / "host.pub").read_text())
        (folder / "config").write_text(
            f"Host stranger\n IdentityFile {folder}/stranger\n"
            f"Host !stranger *\n IdentityFile {folder}/user\n"
            f"Host impostor\n HostKeyAlias impostor\n"
            f"Host *\n HostName 127.0.0.1\n Port {self.relay.port}\n User {getpass.getuser()}\n"
            f" HostKeyAlias board\n UserKnownHostsFile {folder}/known_hosts\n"
            f" IdentitiesOnly yes\n IdentityAgent none\n KexAlgorithms curve25519-sha256\n"
        )
        ssh = folder / "bin/ssh"
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        ssh.chmod(0o755)
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def processes(self):
        """The ids of Skerry's processes on the board."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if os.fsencode(self.cache / "skerry/board/programs") in path.read_bytes():
                    found.append(int(path.parent.name))
        return found

    def close(self):
        self.relay.close()
        self._server.terminate()
        self._server.wait()
