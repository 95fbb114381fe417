"""EXPIRE, TTL and PERSIST, which are about a whole filter."""
import signal
import time

import pytest

from client import Client
from rig import Rig, wait_until


def test_replies(either: Client) -> None:
    either.talk("""
        TTL f -> :-2
        EXPIRE f 100 -> :0
        PERSIST f -> :0
        BF.ADD f a -> YES
        TTL f -> :-1
        PERSIST f -> :0
        EXPIRE f x -> -ERR value is not an integer or out of range
        EXPIRE f 9223372036854775807 -> -ERR invalid expire time in 'expire' command
        EXPIRE f 5000 XX -> :0
        EXPIRE f 5000 GT -> :0
        EXPIRE f 5000 NX -> :1
        EXPIRE f 9000 NX -> :0
        EXPIRE f 9000 LT -> :0
        PEXPIRE f 9000000 GT -> :1
    """)
    assert 8000 < either("TTL", "f") <= 9000
    assert 8000000 < either("PTTL", "f") <= 9000000
    either.talk("""
        PERSIST f -> :1
        PTTL f -> :-1
        EXPIREAT f 1 -> :1
        EXISTS f -> :0
    """)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_deadlines_outlast_a_restart_and_a_rename(rig: Rig, how: signal.Signals) -> None:
    server = rig.serve()
    client = server.connect()
    for name in "kept", "persisted", "old", "replaced", "due":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
    client.talk("""
        PERSIST persisted -> :1
        RENAME old new -> +OK
        BF.ADD old a -> YES
        BF.ADD plain a -> YES
        RENAME plain replaced -> +OK
    """)

    def check(client: Client) -> None:
        assert all(4000 < client("TTL", name) <= 5000 for name in ("kept", "new"))
        assert [client("TTL", name) for name in ("persisted", "old", "replaced")] == [-1] * 3

    check(client)
    assert client("PEXPIRE", "due", 100) == 1
    server.stop(how)
    time.sleep(0.1)
    client = rig.serve().connect()
    check(client)
    client.talk("""
        BF.EXISTS due a -> NO
        BF.ADD due a -> YES
        TTL due -> :-1
    """)


def test_a_filter_that_is_due_goes_unasked(rig: Rig, client: Client) -> None:
    client.talk("""
        BF.ADD stays a -> YES
        BF.ADD goes a -> YES
        PEXPIRE goes 20 -> :1
    """)
    wait_until(lambda: rig.names() == ["stays"])


def test_a_later_filter_does_not_inherit_a_deadline(rig: Rig, client: Client) -> None:
    for name in "deleted", "dropped":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
    assert client("DEL", "deleted") == 1
    rig.tool("drop", "dropped")
    for name in "deleted", "dropped":
        assert (client("BF.ADD", name, "a"), client("TTL", name)) == (1, -1)


def test_a_deadline_set_after_the_tool_renamed_a_filter(rig: Rig) -> None:
    server = rig.serve()
    client = server.connect()
    assert (client("BF.ADD", "old", "a"), client("EXPIRE", "old", 5000)) == (1, 1)
    rig.tool("rename", "old", "new")
    client.talk("""
        TTL new -> :-1
        EXPIRE new 9000 -> :1
        BF.ADD old a -> YES
        EXPIRE old 5000 -> :1
    """)
    server.stop()
    client = rig.serve().connect()
    assert 4000 < client("TTL", "old") <= 5000 and 8000 < client("TTL", "new") <= 9000
