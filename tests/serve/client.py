"""A client that shows the server's exact bytes."""
import socket
from typing import Any, Sequence, Union

Word = Union[bytes, str, int, float]

OK = b"+OK\r\n"
PATIENCE = 30  # seconds after which a test has hung


class Error(str):
    """An error reply, without its mark."""


def encode(*words: Word) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%b\r\n" % (len(p), p) for p in parts)


class Client:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.stream = connection.makefile("rb")
        self.resp3 = False

    def close(self) -> None:
        self.stream.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def _read(self, seen: bytearray) -> Any:
        line = self.stream.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError(f"the connection ended after {bytes(seen + line)[-200:]!r}")
        seen += line
        mark, text = line[:1], line[1:-2].decode(errors="replace")
        if line in (b"_\r\n", b"$-1\r\n"):
            return None
        if mark == b"$":
            data = self.stream.read(int(text) + 2)
            seen += data
            assert data[int(text):] == b"\r\n"
            return data[:-2]
        if mark == b"*":
            return [self._read(seen) for _ in range(int(text))]
        if mark == b"%":
            return {self._read(seen): self._read(seen) for _ in range(int(text))}
        if mark == b"#":
            return {"t": True, "f": False}[text]
        return {b"+": str, b"-": Error, b":": int}[mark](text)

    def read(self) -> Any:
        return self._read(bytearray())

    def read_bytes(self) -> bytes:
        """One reply, as it was sent."""
        seen = bytearray()
        self._read(seen)
        return bytes(seen)

    def read_to_end(self) -> bytes:
        return self.stream.read()

    def __call__(self, *words: Word) -> Any:
        self.send(encode(*words))
        return self.read()

    def pipeline(self, commands: Sequence[Sequence[Word]]) -> list[Any]:
        self.send(b"".join(encode(*command) for command in commands))
        return [self.read() for _ in commands]

    def info(self, field: str) -> str:
        lines = self("INFO", "all").decode().split("\r\n")
        return str(dict(line.split(":", 1) for line in lines if ":" in line)[field])

    def talk(self, script: str) -> None:
        """Each line is `command -> reply`, with " | " for each CRLF inside the reply.

        YES, NO, NIL and MAP(n) stand for what differs between the protocols.
        """
        for line in script.strip().splitlines():
            command, reply = line.strip().split(" -> ")
            self.send(encode(*command.split()))
            wanted = b"".join(self.spell(part) for part in reply.split(" | "))
            assert (command, self.read_bytes()) == (command, wanted)

    def spell(self, part: str) -> bytes:
        if part.startswith("MAP("):
            pairs = int(part[4:-1])
            part = f"%{pairs}" if self.resp3 else f"*{2 * pairs}"
        forms = {"YES": (":1", "#t"), "NO": (":0", "#f"), "NIL": ("$-1", "_")}
        return forms.get(part, (part, part))[self.resp3].encode() + b"\r\n"
