"""Moving a filter from RedisBloom: by its chunks, by RESTORE, and by a real server's MIGRATE."""
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator

import pytest

from client import PATIENCE, Client, Word, encode
from redisbloom import TOP, Chunks, Filter, Redis, real_chunks, real_file, start_redis
from rig import EVERBLOOM, Rig, Server, locked, wait_until

KEYS = [b"key %d" % number for number in range(300)]
ASKED = KEYS + [b"other %d" % number for number in range(700)]
OLD = Filter(KEYS, 96, 104, 112)
STALE = Filter(KEYS[:30], 96, 104, 112)
ANSWERS = [key in OLD for key in ASKED]
BUSY = "BUSYKEY Target key name already exists."
IN_THE_WAY = "another load of this name got in the way"
CHECKSUM = "ERR DUMP payload version or checksum are wrong"


@pytest.fixture(scope="session")
def module() -> Iterator[Path]:
    if not (shutil.which("redis-server") and shutil.which("cc")):
        pytest.skip("needs redis-server and cc")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:  # /dev/shm may be noexec
        path = Path(directory, "stand_in.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", path, TOP / "tests/serve/stand_in.c"],
                       check=True)
        yield path


@pytest.fixture
def redis(module: Path, rig: Rig) -> Iterator[Redis]:
    with start_redis(module, rig.directory) as started:
        yield started


@pytest.fixture(scope="session")
def payload(module: Path, tmp_path_factory: pytest.TempPathFactory) -> bytes:
    with start_redis(module, tmp_path_factory.mktemp("r")) as redis:
        return redis.dump(OLD.chunks)


def load(client: Client, name: str, chunks: Chunks) -> list[Any]:
    return [client("BF.LOADCHUNK", name, *chunk) for chunk in chunks]


def migrate(redis: Redis, server: Server, key: str, *options: Word) -> Any:
    return redis.client("MIGRATE", "127.0.0.1", server.port, key, 0, PATIENCE * 1000, *options)


def assert_moved(client: Client, name: str) -> None:
    assert client("BF.MEXISTS", name, *ASKED) == ANSWERS
    assert client("BF.CARD", name) == len(KEYS)


def noise(size: int) -> Filter:
    """One that LZF cannot shrink."""
    made = Filter(KEYS, size)
    bits = int.from_bytes(made.layers[0], "little") | random.Random(1).getrandbits(8 * size)
    made.chunks[1] = made.chunks[1][0], bits.to_bytes(size, "little")
    return made


def test_chunks_load_over_any_connections(server: Server, client: Client) -> None:
    assert len(KEYS) < sum(ANSWERS) < len(ASKED) / 2  # so false positives are compared too
    for chunk in OLD.chunks:
        assert client("EXISTS", "f") == 0
        assert server.connect(3)("BF.LOADCHUNK", "f", *chunk) == "OK"
    assert_moved(client, "f")
    assert load(client, "f", OLD.chunks[:2]) == [
        "ERR item exists", "ERR invalid offset - no link found"
    ]


@pytest.mark.parametrize("in_multi", [False, True])
def test_a_pipeline_that_passes_on_the_empty_chunk(client: Client, in_multi: bool) -> None:
    commands = [encode("BF.LOADCHUNK", "f", *chunk) for chunk in [*OLD.chunks, (0, b"")]]
    if in_multi:
        commands = [encode("MULTI"), *commands, encode("EXEC")]
    client.send(b"".join(commands))
    replies = [client.read() for _ in commands]
    assert (replies[-1] if in_multi else replies) == ["OK"] * 5
    assert_moved(client, "f")


def test_an_unfinished_load_does_not_look_done(client: Client) -> None:
    assert load(client, "f", [(0, b"")]) == ["ERR not found"]
    assert load(client, "f", [*OLD.chunks[:2], OLD.chunks[3], (0, b"")]) == [
        "OK", "OK", "ERR invalid offset - no link found",
        "ERR the load is not finished: it has had 96 of 312 bytes",
    ]
    assert client("DBSIZE") == 0
    assert client("BF.ADD", "f", "early") == 1  # a writer that did not wait
    assert load(client, "f", OLD.chunks[2:]) == ["OK", "ERR item exists"]


@pytest.mark.parametrize("first", [OLD.chunks[0][1], b"everbloom export of 312", b"bad"],
                         ids=["redisbloom", "export", "bad"])
def test_chunks_after_a_refused_first_one_join_no_load(server: Server, first: bytes) -> None:
    """As from a loop around redis-cli that is run again, and goes on after an error."""
    def send(chunks: Chunks) -> list[Any]:
        return [server.connect()("BF.LOADCHUNK", "f", *chunk) for chunk in chunks]

    assert send(STALE.chunks[:2]) == ["OK", "OK"]
    refusal, *rest = send([(1, first), *OLD.chunks[1:]])
    assert refusal.startswith("ERR") and rest == ["ERR not found"] * 3
    assert send(OLD.chunks) == ["OK"] * 4
    assert_moved(server.connect(), "f")


def test_a_load_that_was_ended_joins_no_later_one(server: Server, client: Client) -> None:
    deleted, refused = server.connect(), server.connect()
    assert load(refused, "f", [(1, b"bad")]) != ["OK"]
    for name in "f", "f", "g":
        assert load(deleted, name, STALE.chunks[:2]) == ["OK", "OK"]
    assert client("DEL", "f") == 0
    assert load(client, "f", OLD.chunks[:2]) == ["OK", "OK"]
    for other in deleted, refused:
        assert all(IN_THE_WAY in reply for reply in load(other, "f", STALE.chunks[2:]))
    assert load(client, "f", OLD.chunks[2:]) == load(deleted, "g", STALE.chunks[2:]) == ["OK"] * 2
    assert_moved(client, "f")

    assert client("DEL", "f") == 1
    assert load(deleted, "f", OLD.chunks) == ["OK"] * 4


def test_racing_loads_are_never_mixed(server: Server, client: Client) -> None:
    versions = [Filter(KEYS[start::3], 400, 408, 416) for start in range(3)]

    def keep_loading(version: Filter) -> None:
        own = server.connect()
        for name in range(60):
            own("DEL", name)
            load(own, str(name), version.chunks)

    with ThreadPoolExecutor() as pool:
        list(pool.map(keep_loading, versions))
    whole = [[key in version for key in KEYS] for version in versions]
    assert all(client("BF.MEXISTS", name, *KEYS) in whole for name in client("KEYS", "*"))


def test_an_abandoned_load_is_given_up(rig: Rig) -> None:
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries or re.search(b"__[at]san_init", Path(EVERBLOOM).read_bytes()):
        pytest.skip("needs faketime, and a build without sanitizers")
    clock = rig.directory / "clock"
    clock.write_text("+00")
    server = rig.serve(LD_PRELOAD=str(libraries[0]), FAKETIME_TIMESTAMP_FILE=str(clock),
                       FAKETIME_NO_CACHE="1")
    slow, client = server.connect(), server.connect()
    assert load(slow, "f%s", STALE.chunks[:2]) == ["OK", "OK"]
    with clock.open("r+") as file:  # in place, so that it is never empty
        file.write("+61")
    wait_until(lambda: "giving up the load of 'f%s', which has had 96 of 312 bytes" in server.log)
    wait_until(lambda: load(client, "f%s", OLD.chunks[:2]) == ["OK", "OK"])
    assert IN_THE_WAY in load(slow, "f%s", STALE.chunks[2:3])[0]


def test_first_chunks_that_are_refused(rig: Rig) -> None:
    client = rig.serve("--max-filter", "64K").connect()
    first = OLD.chunks[0][1]
    cuckoo = struct.pack("<QQQQHHH", 1, 4, 0, 1, 2, 20, 1)
    for bad in first[:-1], first + b"\0", b"", cuckoo:
        assert client("BF.LOADCHUNK", "f", 1, bad).startswith("ERR received bad data")
    assert "cuckoo filters cannot be loaded" in client("CF.LOADCHUNK", "f", 1, cuckoo)
    assert "--max-filter" in client("BF.LOADCHUNK", "f", *Filter(KEYS, 65544).chunks[0])
    for name in b"", b"a\r\n", b"\xff":
        assert "a filter's name" in client("BF.LOADCHUNK", name, 1, first)
    assert client("CF.LOADCHUNK", "f", 9, bytes(8)) == "ERR not found"
    assert client("DBSIZE") == 0


def test_a_moved_filter_is_like_any_other(rig: Rig, client: Client) -> None:
    assert set(load(client, "f", OLD.chunks)) == {"OK"}
    client.talk("""
        TYPE f -> +MBbloom--
        TTL f -> :-1
        BF.INFO f CAPACITY -> *1 | :300
        BF.INFO f ITEMS -> *1 | :300
        BF.INFO f EXPANSION -> *1 | :4
    """)
    assert client("BF.DEBUG", "f")[0] == b"size:300"
    assert not any(client("BF.MADD", "f", *KEYS))
    more = range(150000)
    count = len(KEYS) + sum(client("BF.MADD", "f", *more))
    assert len(more) * 0.7 < count == client("BF.CARD", "f") <= client("BF.INFO", "f")[1]
    assert rig.info("f")["count"] == count

    chunks = [tuple(client("BF.SCANDUMP", "f", 0))]
    while chunks[-1][0]:
        chunks.append(tuple(client("BF.SCANDUMP", "f", chunks[-1][0])))
    assert set(load(client, "copy", chunks)) == {"OK"}
    assert client("BF.DEBUG", "copy") == client("BF.DEBUG", "f")
    assert all(client("BF.MEXISTS", "copy", *KEYS, *more[::50]))


def test_restore_and_replace(server: Server, client: Client, payload: bytes) -> None:
    other = server.connect()
    assert other("CF.ADD", "f", "old") == other("EXPIRE", "f", 1000) == 1
    assert client("RESTORE", "f", 0, payload) == BUSY
    assert client("RESTORE", "f", 0, payload[:-1], "REPLACE").startswith(CHECKSUM)
    assert other("CF.EXISTS", "f", "old") == 1
    assert client("RESTORE-ASKING", "f", 0, payload, "replace", "IDLETIME", 5) == "OK"
    assert (other("TYPE", "f"), other("TTL", "f")) == ("MBbloom--", -1)
    assert_moved(other, "f")


def test_restore_in_a_transaction(client: Client, payload: bytes) -> None:
    assert b"new" not in OLD
    assert client("MULTI") == "OK"
    for command in (["BF.ADD", "f", "new"], ["RESTORE", "f", 0, payload],
                    ["RESTORE", "f", 0, payload, "REPLACE", "FREQ", 255],
                    ["BF.MEXISTS", "f", "new", KEYS[0]]):
        assert client(*command) == "QUEUED"
    assert client("EXEC") == [1, BUSY, "OK", [0, 1]]


def test_restore_with_a_deadline(rig: Rig, client: Client, payload: bytes) -> None:
    at_ms = int(time.time() * 1000) + 9_000_000
    assert client("RESTORE", "relative", 5_000_000, payload) == "OK"
    assert client("RESTORE", "absolute", at_ms, payload, "ABSTTL") == "OK"
    assert client("RESTORE", "never", 0, payload, "ABSTTL") == "OK"
    assert 4900 < client("TTL", "relative") <= 5000
    assert 8900 < client("TTL", "absolute") <= 9000
    assert client("TTL", "never") == -1

    assert client("RESTORE", "never", 1000, payload, "ABSTTL") == BUSY
    assert client("RESTORE", "past", 1000, payload[1:], "ABSTTL").startswith("ERR")
    for name in "past", "never":
        assert client("RESTORE", name, 1000, payload, "ABSTTL", "REPLACE") == "OK"
        assert client("EXISTS", name) == 0
    assert rig.names() == ["absolute", "relative"]


def test_restore_has_the_errors_of_redis(redis: Redis, client: Client, payload: bytes) -> None:
    assert client("BF.ADD", "taken", "a") == 1 and redis.client("SET", "taken", "a") == "OK"
    for line in ("f x", "f -1", "taken -1", "taken 0 NOW", "f 0 IDLETIME", "f 0 IDLETIME x",
                 "f 0 IDLETIME -1", "f 0 FREQ 256", "f 0 FREQ -1", "f 0 FREQ 1 IDLETIME 1",
                 "f 0 IDLETIME 1 FREQ 1"):
        name, ttl, *options = line.split()
        command = "RESTORE", name, ttl, payload, *options
        assert client(*command) == redis.client(*command) != "OK"
    for bad in b"", payload[:100], payload[:100] + bytes([payload[100] ^ 1]) + payload[101:]:
        assert redis.client("RESTORE", "f", 0, bad) == CHECKSUM
        assert client("RESTORE", "f", 0, bad).startswith(CHECKSUM)
    assert "invalid expire time" in client("RESTORE", "f", 2**63 - 1, payload)
    assert "a filter's name" in client("RESTORE", "", 0, payload)
    assert client("KEYS", "*") == [b"taken"]


def test_a_restore_that_waits_holds_up_nobody(rig: Rig, server: Server, payload: bytes) -> None:
    mover, other = server.connect(), server.connect()
    assert other("BF.ADD", "busy", "a") == 1
    with locked(rig.store):
        mover.send(encode("RESTORE", "f", 0, payload))
        assert all(other("BF.EXISTS", "busy", "a") for _ in range(200))
    assert mover.read() == "OK"


def test_migrate(rig: Rig, redis: Redis) -> None:
    server = rig.serve(EVERBLOOM_SERVE_PASSWORD="sesame")
    client = server.connect()
    assert client("AUTH", "sesame") == "OK"
    redis.hold("a", OLD.chunks)
    redis.hold("b", noise(40000).chunks)  # more than a stranger may send
    assert redis.client("EXPIRE", "a", 5000) == 1
    assert "NOAUTH" in migrate(redis, server, "a", "COPY")
    assert migrate(redis, server, "", "COPY", "AUTH", "sesame", "KEYS", "a", "b") == "OK"
    assert_moved(client, "a")
    assert all(client("BF.MEXISTS", "b", *KEYS))
    assert 4900 < client("TTL", "a") <= 5000 and client("TTL", "b") == -1

    redis.hold("b", OLD.chunks)
    assert BUSY in migrate(redis, server, "b", "AUTH2", "default", "sesame")
    assert migrate(redis, server, "b", "REPLACE", "AUTH2", "default", "sesame") == "OK"
    assert redis.client("KEYS", "*") == [b"a"]
    server.stop(how=signal.SIGKILL)  # Redis has deleted its copy
    assert_moved(rig.serve().connect(), "b")


def test_migrate_refuses_other_values(redis: Redis, server: Server, client: Client) -> None:
    assert redis.client("SET", "text", "a") == "OK" and redis.client("HSET", "hash", "a", "b") == 1
    assert re.search("Bad data format.*string", migrate(redis, server, "text"))
    assert re.search("Bad data format.*hash", migrate(redis, server, "hash"))
    assert (redis.client("DBSIZE"), client("DBSIZE")) == (2, 0)


def test_migrate_meets_the_limits(rig: Rig, redis: Redis) -> None:
    server = rig.serve("--max-request", "64K", "--max-filter", "1M")
    client = server.connect()
    redis.hold("long", noise(8 << 20).chunks)  # more than the sockets hold
    redis.hold("sparse", Filter(KEYS, 1 << 19, 1 << 19, 8).chunks)
    redis.hold("fits", Filter(KEYS, 1 << 19).chunks)
    refusal = migrate(redis, server, "", "KEYS", "long", "fits")
    assert re.search("--max-request.*BF.SCANDUMP", refusal)
    assert "--max-filter" in migrate(redis, server, "sparse")
    assert sorted(redis.client("KEYS", "*")) == [b"long", b"sparse"]
    assert client("KEYS", "*") == [b"fits"] and all(client("BF.MEXISTS", "fits", *KEYS))


def test_a_payload_that_is_too_large_is_never_run(rig: Rig) -> None:
    server = rig.serve("--max-request", "1K")
    client = server.connect()
    large = encode("RESTORE", "f", 0, encode("BF.ADD", "inside", "a") * 40, "REPLACE")
    stream = encode("BF.ADD", "g", "a") + large + encode("MULTI") + large + encode("EXEC")
    for step in 1, 7, len(stream):
        for at in range(0, len(stream), step):
            client.send(stream[at:at + step])
        replies = [str(client.read())[:9] for _ in range(5)]
        assert replies == [str(int(step == 1)), "ERR the r", "OK", "ERR the r", "EXECABORT"]
    assert client("KEYS", "*") == [b"g"]
    client.send(large[:large.rindex(b"$7")] + b"PING\r\n")
    assert client.read_to_end().endswith(b"\r\n-ERR Protocol error: expected '$'\r\n")

    client = server.connect()  # which counts characters where it should count bytes
    client.send(encode("RESTORE", "f", 0, bytes(2000))[:-2] + b"..DEL g\r\nQUIT\r\n")
    assert client.read_to_end().endswith(b"a bulk string is longer than it says\r\n")


def test_the_documented_loop(rig: Rig, redis: Redis, server: Server, client: Client) -> None:
    text = (TOP / "docs/switching.md").read_text()
    (loop,) = [block for block in re.findall("```py\n(.*?)```", text, re.S) if "LOADC" in block]
    loop = loop.replace("port=6379", f"unix_socket_path='{redis.socket}'")
    loop = loop.replace("port=6380", f"host='127.0.0.1', port={server.port}")
    assert loop.count(str(redis.socket)) == loop.count(f"port={server.port}") == 1
    redis.hold("seen", OLD.chunks)
    assert redis.client("EXPIRE", "seen", 5000) == 1
    subprocess.run([sys.executable, "-c", loop], check=True, timeout=PATIENCE)
    assert_moved(client, "seen")
    assert 4900 < client("TTL", "seen") <= 5000


def test_the_loop_in_node_redis(redis: Redis, server: Server, client: Client) -> None:
    redis.hold("seen", OLD.chunks)
    subprocess.run(["node", TOP / "tests/serve/move_with_node_redis.js", redis.socket,
                    str(server.port)], check=True, timeout=PATIENCE)
    assert_moved(client, "seen")
    assert client("KEYS", "*") == [b"seen"]


@pytest.mark.parametrize("version", ["1.0.3", "2.0.3", "2.8.17", "8.8.0-scaled", "8.8.0-sparse"])
def test_real_filters(rig: Rig, client: Client, version: str) -> None:
    present = {*range(2000), *map(int, real_file(f"{version}.false-positives").split())}
    assert client("RESTORE", "restored", 0, real_file(f"{version}.dump")) == "OK"
    assert set(load(client, "loaded", real_chunks(version))) == {"OK"}
    endings = "", "é", "日本", "😀", ""
    keys = [f"{i}/{'x' * (i % 37)}{endings[i % 5]}" for i in range(102000)]
    for name in "restored", "loaded":
        found = rig.tool("check", name, keys=keys).splitlines()
        assert {int(key.split("/")[0]) for key in found} == present
        assert client("BF.MEXISTS", name, *keys[:4000]) == [i in present for i in range(4000)]
        assert client("BF.CARD", name) == struct.unpack_from("<Q", real_chunks(version)[0][1])[0]


def test_a_real_cuckoo_filter_is_refused(client: Client) -> None:
    assert "cuckoo" in client("RESTORE", "f", 0, real_file("8.8.0-cuckoo.dump"))
    assert client("DBSIZE") == 0


def test_the_stand_in_saves_what_redisbloom_does(redis: Redis) -> None:
    trailer = 10  # the version of Redis's format, and the checksum
    dumped = redis.dump(real_chunks("8.8.0-scaled"))
    assert dumped[:-trailer] == real_file("8.8.0-scaled.dump")[:-trailer]


def test_restore_within_max_size(rig: Rig, redis: Redis, client: Client) -> None:
    sparse, larger = (redis.dump(Filter(KEYS, size).chunks) for size in (400000, 500000))
    assert len(sparse) < 50000  # it is compressed, so its size is not known beforehand
    assert client("RESTORE", "f", 0, sparse) == "OK"
    size = client("MEMORY", "USAGE", "f")
    assert rig.serve("--max-size", 2 * size - 1).connect()("RESTORE", "g", 0, sparse)[:4] == "OOM "
    client = rig.serve("--max-size", 2 * size).connect()
    assert client("RESTORE", "g", 0, sparse) == "OK"
    assert client("RESTORE", "g", 0, larger, "REPLACE")[:4] == "OOM "
    assert client("RESTORE", "g", 0, sparse, "REPLACE") == "OK"
    assert client("RESTORE", "g", 0, redis.dump(OLD.chunks), "REPLACE") == "OK"
    assert client("RESTORE", "f", 0, larger, "REPLACE") == "OK"
    assert client("BF.MEXISTS", "f", *KEYS) == [1] * len(KEYS)
