"""The same requests go to us and to a real Redis."""
import random
import shutil
from typing import Iterator

import pytest

from client import Client
from redisbloom import start_redis
from rig import Rig


@pytest.fixture
def redis(rig: Rig) -> Iterator[Client]:
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with start_redis(None, rig.directory) as started:
        yield started.client


def test_patterns(client: Client, redis: Client) -> None:
    draw = random.Random(22)
    names = {"".join(draw.choices("aab1!^-]\\[*?é", k=draw.randint(1, 3))) for _ in range(60)}
    for name in names | {"a1", "a!", "a2"}:
        assert (client("BF.ADD", name, "a"), redis("SET", name, "a")) == (1, "OK")
    pieces = [*(bytes([byte]) for byte in b"aab1!^--]]\\[[***??\0\xc3\xa9"), b"[^", b"[a-", b"-]"]
    patterns = [b"".join(draw.choices(pieces, k=draw.randint(0, 6))) for _ in range(600)]
    matched = 0
    for pattern in b"a[!1]", b"a[^1]", b"a[2-1]", b"??", *patterns:
        wanted = sorted(redis("KEYS", pattern))
        assert (pattern, client("KEYS", pattern)) == (pattern, wanted)
        matched += bool(wanted)
    assert matched > 100
    assert client("SCAN", 0, "MATCH", "a[!1]", "COUNT", 1000)[1] == [b"a!", b"a1"]


def test_transactions_and_deadlines(client: Client, redis: Client) -> None:
    assert (client("BF.ADD", "f", "a"), redis("SET", "f", "a")) == (1, "OK")
    for command in (
        "EXEC x, MULTI, DEL f, EXEC x, EXEC, EXISTS f, MULTI, MULTI x, EXEC, MULTI, DISCARD x, "
        "EXEC, MULTI, MULTI, EXISTS f f, EXEC, EXPIRE f 9 NX GT, EXPIRE f 9 GT LT, EXPIRETIME f, "
        "EXPIRETIME g, PEXPIREAT f 32503680000499, EXPIRETIME f, PEXPIREAT f 32503680000500, "
        "EXPIRETIME f, PEXPIRETIME f, MULTI, EXPIRE f -1, EXISTS f, DEL f, EXEC"
    ).split(", "):
        assert (command, client(*command.split())) == (command, redis(*command.split()))
