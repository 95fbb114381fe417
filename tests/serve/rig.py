"""Servers and the tool, on one store."""
import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence

from client import PATIENCE, Client, Word

EVERBLOOM = os.environ["EVERBLOOM"]


def wait_until(condition: Callable[[], object]) -> None:
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)


@contextmanager
def locked(store: Path) -> Iterator[None]:
    descriptor = os.open(store, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def assert_no_report(log: str) -> None:
    assert not re.search("Sanitizer|runtime error", log), log


class Server:
    def __init__(self, command: list[str], environment: dict[str, str], log_path: Path) -> None:
        self.log_path = log_path
        self.clients: list[Client] = []
        self.stopped = False
        self.address = ""
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def addresses(self) -> list[str]:
        return re.findall(r"serving .* on (.*)\n", self.log)

    @property
    def port(self) -> int:
        return int(self.address.removeprefix("127.0.0.1:"))

    def wait_for_address(self) -> None:
        wait_until(lambda: self.addresses or self.process.poll() is not None)
        assert self.addresses, self.log
        self.address = self.addresses[0]

    def dial(self, path: Optional[Path] = None) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
        connection.settimeout(PATIENCE)
        connection.connect(str(path) if path else ("127.0.0.1", self.port))
        if not path:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def connect(self, protocol: int = 2, over: Optional[socket.socket] = None) -> Client:
        client = Client(over or self.dial())
        self.clients.append(client)
        if protocol == 3:
            assert client("HELLO", 3)[b"proto"] == 3
            client.resp3 = True
        return client

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """With its clients still connected."""
        self.stopped = True
        self.process.send_signal(how)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            for client in self.clients:
                client.close()
        assert_no_report(self.log)
        assert status == (-how if how == signal.SIGKILL else 0), self.log


class Rig:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.store = directory / "store"
        self.servers: list[Server] = []
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("EVERBLOOM_")}
        self.environment["EVERBLOOM_STORE"] = str(self.store)
        # Otherwise each process sleeps for a second as it exits.
        self.environment["TSAN_OPTIONS"] = os.environ.get("TSAN_OPTIONS", "") + " atexit_sleep_ms=0"

    def launch(self, *options: object, under: Sequence[str] = (), **variables: str) -> Server:
        place = () if "--socket" in options else ("--port", "0")
        server = Server(
            [*under, EVERBLOOM, "serve", *place, *map(str, options)],
            self.environment | variables,
            self.directory / f"log{len(self.servers)}",
        )
        self.servers.append(server)
        return server

    def serve(self, *options: object, under: Sequence[str] = (), **variables: str) -> Server:
        server = self.launch(*options, under=under, **variables)
        server.wait_for_address()
        return server

    def run(
        self, *arguments: object, keys: Sequence[Word] = (), under: Sequence[str] = ()
    ) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run(
            [*under, EVERBLOOM, *map(str, arguments)],
            input="".join(f"{key!s}\n" for key in keys),
            env=self.environment, capture_output=True, text=True, timeout=PATIENCE,
        )
        assert_no_report(done.stderr)
        return done

    def tool(self, *arguments: object, keys: Sequence[Word] = ()) -> str:
        done = self.run(*arguments, keys=keys)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *options: object, under: Sequence[str] = ()) -> str:
        """What a server says that does not start."""
        done = self.run("serve", *options, under=under)
        assert done.returncode == 2 and "serving" not in done.stderr, done.stderr
        return done.stderr

    def info(self, name: str) -> Any:
        return json.loads(self.tool("info", name, "--json"))

    def names(self) -> list[str]:
        return [each["name"] for each in json.loads(self.tool("list", "--json"))]
