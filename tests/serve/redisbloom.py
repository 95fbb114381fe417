"""Filters as RedisBloom keeps them, and a real Redis server to hold them."""
import gzip
import socket
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple, Optional, Sequence

import pytest

from client import PATIENCE, Client
from rig import wait_until

Chunks = list[tuple[int, bytes]]

TOP = Path(__file__).resolve().parents[2]
MULTIPLIER = 0xC6A4A7935BD1E995
HASHES = 5


def murmur(key: bytes, seed: int) -> int:
    """MurmurHash64A."""
    def times(number: int) -> int:
        return number * MULTIPLIER % 2**64

    whole = len(key) // 8 * 8
    state = seed ^ times(len(key))
    for (word,) in struct.iter_unpack("<Q", key[:whole]):
        state = times(state ^ times(times(word) ^ times(word) >> 47))
    if key[whole:]:
        state = times(state ^ int.from_bytes(key[whole:], "little"))
    state = times(state ^ state >> 47)
    return state ^ state >> 47


def probes(key: bytes, layer: bytearray) -> list[int]:
    start = murmur(key, MULTIPLIER)
    step = murmur(key, start)
    return [(start + i * step) % 2**64 % (8 * len(layer)) for i in range(HASHES)]


class Filter:
    """Full layers of these sizes in bytes, among which the keys are dealt out."""

    def __init__(self, keys: Sequence[bytes], *sizes: int) -> None:
        self.layers = [bytearray(size) for size in sizes]
        first = struct.pack("<QIII", len(keys), len(sizes), 5, 2)
        for number, layer in enumerate(self.layers):
            own = keys[number::len(sizes)]
            for bit in (bit for key in own for bit in probes(key, layer)):
                layer[bit // 8] |= 1 << bit % 8
            first += struct.pack("<QQQddIQB", len(layer), 8 * len(layer), len(own), 0.04,
                                 8 * len(layer) / len(own), HASHES, len(own), 0)
        self.chunks = [(1, first)]
        for layer in self.layers:
            self.chunks.append((self.chunks[-1][0] + len(layer), bytes(layer)))

    def __contains__(self, key: bytes) -> bool:
        return any(all(layer[bit // 8] >> bit % 8 & 1 for bit in probes(key, layer))
                   for layer in self.layers)


def real_file(name: str) -> bytes:
    """Made by RedisBloom itself. These are not part of the repository."""
    path = TOP.parent / "shared/data/foreign" / f"redisbloom-{name}"
    if path.exists():
        return path.read_bytes()
    if not Path(f"{path}.gz").exists():
        pytest.skip(f"{path.name} is absent")
    return gzip.decompress(Path(f"{path}.gz").read_bytes())


def real_chunks(version: str) -> Chunks:
    data, at, chunks = real_file(f"{version}.scandump"), 0, []
    while at < len(data):
        iterator, size = struct.unpack_from("<QQ", data, at)
        at += 16 + size
        chunks.append((iterator, data[at - size:at]))
    return chunks


class Redis(NamedTuple):
    client: Client
    socket: Path

    def hold(self, name: str, chunks: Chunks) -> None:
        bits = b"".join(data for _, data in chunks[1:])
        assert self.client("STAND-IN.SET", name, chunks[0][1], bits) == "OK"

    def dump(self, chunks: Chunks) -> bytes:
        self.hold("dumped", chunks)
        return bytes(self.client("DUMP", "dumped"))


@contextmanager
def start_redis(module: Optional[Path], directory: Path, *options: str) -> Iterator[Redis]:
    path = directory / "redis"
    with subprocess.Popen(
        ["redis-server", "--port", "0", "--unixsocket", path, "--save", "",
         *(["--loadmodule", module] if module else []), *options],
        cwd=directory, stdout=subprocess.DEVNULL,
    ) as process:
        try:
            connection = socket.socket(socket.AF_UNIX)
            wait_until(lambda: process.poll() is not None or connection.connect_ex(str(path)) == 0)
            assert process.poll() is None, "redis-server did not start"
            connection.settimeout(PATIENCE)
            client = Client(connection)
            yield Redis(client, path)
            client.close()
        finally:
            process.kill()
