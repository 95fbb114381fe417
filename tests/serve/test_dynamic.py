"""Dynamic filters that the tool made."""
import pytest

from client import Client, encode
from rig import Rig, Server


@pytest.fixture(autouse=True)
def dynamic(rig: Rig) -> None:
    rig.tool("create", "f", "--kind", "dynamic")


def test_bloom_commands_count_no_repeats(either: Client) -> None:
    either.talk("""
        BF.ADD f a -> YES
        BF.ADD f a -> NO
        BF.MADD f a b b -> *3 | NO | YES | NO
        BF.INSERT f NOCREATE ITEMS a b -> *2 | NO | NO
        BF.CARD f -> :2
        CF.COUNT f a -> :1
        CF.DEL f b -> YES
        BF.MEXISTS f a b -> *2 | YES | NO
    """)
    either.send(encode("BF.ADD", "f", "c") * 50)
    assert sum(either.read() for _ in range(50)) == either("CF.COUNT", "f", "c") == 1


def test_cuckoo_commands(rig: Rig, either: Client) -> None:
    either.talk("""
        CF.ADD f a -> YES
        CF.ADD f a -> YES
        CF.ADDNX f a -> NO
        CF.COUNT f a -> :2
        CF.DEL f a -> YES
        CF.EXISTS f a -> YES
        CF.DEL f a -> YES
        CF.DEL f a -> NO
        CF.COUNT f a -> :0
        CF.ADDNX f a -> YES
        CF.INSERT f ITEMS b b -> *2 | YES | YES
        CF.INSERTNX f ITEMS b d d -> *3 | :0 | :1 | :0
        CF.MEXISTS f a b z -> *3 | YES | YES | NO
        TYPE f -> +MBbloomCF
        SCAN 0 TYPE MBbloomCF -> *2 | $1 | 0 | *1 | $1 | f
    """)
    assert rig.tool("count", "f", keys=["a", "b", "d"]) == "1\ta\n2\tb\n1\td\n"


def test_a_count_is_never_too_low(client: Client) -> None:
    assert all(client("CF.INSERT", "f", "ITEMS", *["a"] * 100))
    assert client("CF.COUNT", "f", "a") == 2**32 - 1
    assert client("CF.COUNT", "missing", "a") == 0


def test_with_a_ttl_one_delete_is_enough(rig: Rig, client: Client) -> None:
    rig.tool("create", "t", "--kind", "dynamic", "--ttl", "1h")
    client.talk("""
        CF.INSERT t ITEMS a a -> *2 | YES | YES
        CF.COUNT t a -> :1
        CF.DEL t a -> YES
        BF.ADD t a -> YES
    """)


@pytest.mark.parametrize("sizing", ["", "--capacity 100", "--ttl 1h", "--ttl 1h --capacity 100"])
def test_it_grows_and_loads_again(rig: Rig, server: Server, sizing: str) -> None:
    client = server.connect(3)
    rig.tool("create", "g", "--kind", "dynamic", "--error-rate", 1e-9, *sizing.split())
    first = client("BF.INFO", "g")["Capacity"]
    assert first == 100 if "capacity" in sizing else first > 100
    keys = range(5000)
    assert all(client("BF.MADD", "g", *keys))
    info, bloom, cuckoo = rig.info("g"), client("BF.INFO", "g"), client("CF.INFO", "g")
    assert bloom["Capacity"] >= len(keys)
    for reply in bloom, cuckoo:
        assert reply["Number of items inserted"] == len(keys)
        assert reply["Number of filters"] == len(info["files"]) > 1
        assert (reply["Size"], reply["Expansion rate"]) == (info["bytes"], 2)

    iterator, data = client("BF.SCANDUMP", "g", 0)
    while iterator:
        assert client("BF.LOADCHUNK", "copy", iterator, data) == "OK"
        iterator, data = client("BF.SCANDUMP", "g", iterator)
    assert client("BF.INFO", "copy") == bloom
    assert client("CF.DEL", "copy", 0)
    assert client("BF.MEXISTS", "copy", *keys) == [key > 0 for key in keys]


def test_deletes_wait_for_recovery(rig: Rig) -> None:
    rig.tool("add", "f", keys=["a"])
    (rig.store / "catalog.mdb").unlink()
    rig.tool("repair")
    client = rig.serve().connect()
    assert "unclean" in client("CF.DEL", "f", "a")
    rig.tool("sync", "f", "--recovered")
    assert [client("CF.DEL", "f", "a") for _ in range(2)] == [1, 0]
