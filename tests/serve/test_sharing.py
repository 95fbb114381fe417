"""Other processes on the server's store."""
import os
import select

import pytest

from client import Client, Error, encode
from rig import Rig, Server, locked


@pytest.mark.parametrize("making", [
    "add --create --capacity 1000",
    "add --create --capacity 1000 --fast",
    "add --create --capacity 1000 --compact --ignore-case",
    "add --create --kind growing",
    "add --create --kind counting --capacity 1000",
    "add --create --ttl 1h --capacity 1000",
    "add --create --ttl 1h --capacity auto --refresh",
    "build",
])
def test_every_kind_is_served(rig: Rig, client: Client, making: str) -> None:
    rig.tool(*making.split(), "f", keys=["a", "b"])
    client.talk(f"""
        BF.MEXISTS f a b c A -> *4 | YES | YES | NO | {"YES" if "case" in making else "NO"}
        BF.CARD f -> :2
        BF.MADD f a c -> *2 | NO | YES
        TYPE f -> +{"MBbloomCF" if "counting" in making else "MBbloom--"}
    """)
    assert rig.tool("check", "f", keys=["a", "c", "d"]) == "a\nc\n"


def test_changes_by_the_tool_are_followed(rig: Rig, client: Client) -> None:
    def present(name: str) -> str:
        return "".join(key for key in "abcd" if client("BF.EXISTS", name, key))

    assert client("BF.ADD", "f", "a") == 1
    rig.tool("add", "f", keys=["b"])
    assert present("f") == "ab"
    rig.tool("allow", "add", "f", keys=["b"])
    assert present("f") == "a"

    rig.tool("add", "--create", "next", keys=["c"])
    assert present("next") == "c"
    rig.tool("rename", "next", "f", "--replace")
    assert (present("f"), present("next")) == ("c", "")
    rig.tool("build", "f", "--replace", keys=["d"])
    assert present("f") == "d"

    rig.tool("rename", "f", "g")
    assert client("BF.ADD", "f", "a") == 1
    assert (present("f"), present("g")) == ("a", "d")

    rig.tool("clear", "f")
    assert client("BF.ADD", "f", "b") == 1
    assert rig.tool("check", "f", keys=["a", "b"]) == "b\n"

    rig.tool("drop", "f")
    rig.tool("drop", "g")
    assert (present("g"), client("EXISTS", "g")) == ("", 0)
    assert client("BF.ADD", "f", "b") == 1
    assert rig.names() == ["f"]


def test_the_tool_grows_a_full_filter(rig: Rig, client: Client) -> None:
    client.talk("""
        BF.RESERVE f 0.000001 1 NONSCALING -> +OK
        BF.MADD f a b -> *2 | YES | -ERR non scaling filter is full
    """)
    rig.tool("grow", "f")
    client.talk("BF.MADD f a b -> *2 | NO | YES")


def test_a_damaged_filter_is_an_error_and_never_absent(rig: Rig, client: Client) -> None:
    rig.tool("add", "--create", "f", keys=["a"])
    os.truncate(rig.store / rig.info("f")["files"][0], 100)
    client.send(encode("BF.EXISTS", "f", "a") * 2 + encode("BF.ADD", "f", "a") * 2)
    assert [type(client.read()) for _ in range(4)] == [Error] * 4
    client.talk("""
        EXISTS f -> :1
        KEYS * -> *1 | $1 | f
        DEL f -> :1
        BF.ADD f a -> YES
    """)


def test_waiting_for_the_store_holds_up_nobody_else(rig: Rig, server: Server) -> None:
    other = server.connect()
    assert other("BF.ADD", "open", "a") == 1
    waiting = [server.connect() for _ in range(4)]
    with locked(rig.store):
        for number, each in enumerate(waiting):
            each.send(encode("BF.ADD", f"new{number}", "a"))
            assert other("PING") == "PONG"
            each.send(encode("ECHO", number))
        assert other("BF.MADD", "open", "a", "b") == [0, 1]
        assert server.connect()("BF.EXISTS", "open", "b") == 1
        assert select.select([each.socket for each in waiting], [], [], 0)[0] == []
        waiting.pop().close()
    for number, each in enumerate(waiting):
        assert (each.read(), each.read()) == (1, b"%d" % number)


def test_a_wait_for_the_store_ends_with_an_error(rig: Rig) -> None:
    rig.tool("create", "first")
    client = rig.serve(EVERBLOOM_LOCK_TIMEOUT="1").connect()
    with locked(rig.store):
        assert "gave up after 1 s" in client("BF.ADD", "f", "a")
    assert client("BF.ADD", "f", "a") == 1
