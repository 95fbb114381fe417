"""BF.SCANDUMP and BF.LOADCHUNK."""
from typing import Any

import pytest

from client import Client
from rig import Rig, Server

KEYS = range(3000)
Chunks = list[tuple[int, bytes]]


@pytest.fixture
def server(rig: Rig) -> Server:
    return rig.serve("--max-request", "64K")  # which makes the chunks small


def dump(client: Client, name: str) -> Chunks:
    chunks = []
    iterator, data = client("BF.SCANDUMP", name, 0)
    while iterator:
        chunks.append((iterator, data))
        iterator, data = client("BF.SCANDUMP", name, iterator)
    assert data == b""
    return chunks


def load(client: Client, name: str, chunks: Chunks) -> list[Any]:
    return [client("BF.LOADCHUNK", name, *chunk) for chunk in chunks]


@pytest.fixture
def chunks(client: Client) -> Chunks:
    assert client("BF.RESERVE", "f", 1e-6, 30000) == "OK"
    assert all(client("BF.MADD", "f", *KEYS))
    made = dump(client, "f")
    assert len(made) > 3
    return made


def test_a_dump_loads_over_any_connections(server: Server, client: Client, chunks: Chunks) -> None:
    assert chunks[0][0] == 1
    for (before, _), (after, data) in zip(chunks, chunks[1:]):
        assert after == before + len(data)
    for chunk in chunks:
        assert client("EXISTS", "copy") == 0
        assert server.connect(3)("BF.LOADCHUNK", "copy", *chunk) == "OK"
    assert client("BF.MEXISTS", "copy", *KEYS, "other") == [1] * len(KEYS) + [0]
    assert client("BF.INFO", "copy") == client("BF.INFO", "f")


def test_a_dump_is_an_export(rig: Rig, chunks: Chunks) -> None:
    path = rig.directory / "f.evb"
    path.write_bytes(b"".join(data for _, data in chunks[1:]))
    rig.tool("import", "copy", path)
    assert rig.tool("check", "copy", "--count", keys=KEYS) == f"{len(KEYS)}\n"


def test_a_damaged_dump_makes_no_filter(client: Client, chunks: Chunks) -> None:
    for index, offset in (1, 0), (1, 100), (2, 5000), (-1, -1):
        damaged, data = list(chunks), bytearray(chunks[index][1])
        data[offset] ^= 1
        damaged[index] = chunks[index][0], bytes(data)
        assert load(client, "copy", damaged)[-1].startswith("ERR received bad data")
        assert client("EXISTS", "copy") == 0
    assert set(load(client, "copy", chunks)) == {"OK"}


def test_chunks_out_of_place(client: Client, chunks: Chunks) -> None:
    assert client("BF.SCANDUMP", "none", 0) == "ERR not found"
    assert client("BF.SCANDUMP", "f", 1).startswith("ERR not found")
    assert load(client, "copy", chunks[1:2]) == ["ERR not found"]
    assert load(client, "f", chunks[:1]) == ["ERR item exists"]
    assert client("BF.LOADCHUNK", "copy", 1, bytes(60)).startswith("ERR received bad data")
    end, last = chunks[-1]
    assert load(client, "copy", [chunks[0], chunks[2], *chunks[1:-1], (end + 1, last + b"x")]) == [
        "OK", "ERR invalid offset - no link found", *["OK"] * (len(chunks) - 2),
        "ERR invalid chunk - Too big for current filter",
    ]
    assert client("EXISTS", "copy") == 0


def test_the_limit_on_transfers(client: Client, chunks: Chunks) -> None:
    replies = [client("BF.LOADCHUNK", number, *chunks[0]) for number in range(17)]
    assert replies == ["OK"] * 16 + ["ERR 16 dumps and loads are already under way"]
    assert set(load(client, "0", chunks[1:])) == {"OK"}
    assert client("BF.LOADCHUNK", 16, *chunks[0]) == "OK"


def test_an_abandoned_dump_is_not_mixed_into_a_later_one(server: Server, client: Client) -> None:
    assert client("BF.ADD", "f", "early") == 1
    assert client("BF.SCANDUMP", "f", 0)[0] == 1
    assert client("BF.ADD", "f", "late") == 1
    chunks = [tuple(server.connect()("BF.SCANDUMP", "f", 0))]  # as from a pool of connections
    while chunks[-1][0]:
        chunks.append(tuple(client("BF.SCANDUMP", "f", chunks[-1][0])))
    assert set(load(client, "copy", chunks[:-1])) == {"OK"}
    assert client("BF.MEXISTS", "copy", "early", "late") == [1, 1]
