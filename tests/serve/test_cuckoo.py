"""CF. commands on the filters that they make."""
import pytest

from client import Client
from rig import Rig

WRONGTYPE = "-WRONGTYPE Operation against a key holding the wrong kind of value"
STUCK = 2**32 - 1

each_kind = pytest.mark.parametrize("expansion", [1, 0], ids=["dynamic", "counting"])


@each_kind
def test_replies(rig: Rig, either: Client, expansion: int) -> None:
    either.talk(f"""
        CF.EXISTS c a -> NO
        CF.COUNT c a -> :0
        CF.DEL c a -> -Not found
        CF.INFO c -> -ERR not found
        CF.DEBUG c -> -ERR not found
        CF.INSERT c NOCREATE ITEMS a -> -ERR not found
        CF.RESERVE c 1000 BUCKETSIZE 4 MAXITERATIONS 20 EXPANSION {expansion} -> +OK
        CF.RESERVE c 1000 -> -ERR item exists
        CF.ADD c a -> YES
        CF.ADD c a -> YES
        CF.ADDNX c a -> NO
        CF.COUNT c a -> :2
        CF.DEL c a -> YES
        CF.EXISTS c a -> YES
        CF.DEL c a -> YES
        CF.EXISTS c a -> NO
        CF.DEL c a -> NO
        CF.ADDNX c a -> YES
        CF.INSERT c ITEMS b b -> *2 | YES | YES
        CF.INSERTNX c ITEMS b d d -> *3 | :0 | :1 | :0
        CF.MEXISTS c a b z -> *3 | YES | YES | NO
        TYPE c -> +MBbloomCF
    """)
    info = rig.info("c")
    items, size, rate = (3, 1, 2) if expansion else (4, 0, 0)
    either.talk(
        f"CF.INFO c -> MAP(8) | +Size | :{info['bytes']} | +Number of buckets | :{info['m']}"
        f" | +Number of filters | :1 | +Number of items inserted | :{items}"
        f" | +Number of items deleted | :0 | +Bucket size | :{size} | +Expansion rate | :{rate}"
        " | +Max iterations | :0"
    )
    assert either("CF.DEBUG", "c").decode() == (
        f"bktsize:{size} buckets:{info['m']} items:{items} deletes:0 filters:1 max_iterations:0 "
        f"expansion:{rate}"
    )


def test_a_bloom_filter_is_the_wrong_kind(client: Client) -> None:
    assert client("BF.ADD", "b", "a") == client("CF.EXISTS", "b", "a") == 1
    for command in "ADD b a", "DEL b a", "COUNT b a", "INFO b", "DEBUG b", "RESERVE b 10":
        client.talk(f"CF.{command} -> {WRONGTYPE}")


def test_bad_options(client: Client) -> None:
    top = 10**13
    client.talk(f"""
        CF.RESERVE f x -> -Bad capacity
        CF.RESERVE f 0 -> -Bad capacity
        CF.RESERVE f 7 BUCKETSIZE 4 -> -Capacity must be in the range [2 * BUCKETSIZE, {top}]
        CF.RESERVE f {top + 1} -> -Bad capacity
        CF.RESERVE f 999 BUCKETSIZE x -> -Couldn't parse BUCKETSIZE
        CF.RESERVE f 999 BUCKETSIZE 256 -> -BUCKETSIZE: value must be in the range [1, 255]
        CF.RESERVE f 9 MAXITERATIONS 0 -> -MAXITERATIONS: value must be in the range [1, 65535]
        CF.RESERVE f 9 EXPANSION -1 -> -EXPANSION: value must be in the range [0, 32768]
        CF.RESERVE f 9 EXPANSON 0 -> -ERR syntax error
        CF.INSERT f CAPACITY x ITEMS a -> -Bad capacity
        CF.INSERT f CAPACITY 0 ITEMS a -> -Bad capacity
        DBSIZE -> :0
        CF.RESERVE f 510 BUCKETSIZE 255 MAXITERATIONS 65535 EXPANSION 32768 -> +OK
        CF.RESERVE least 1 -> +OK
    """)


def test_it_starts_small_and_expands(rig: Rig, client: Client) -> None:
    assert (client("CF.ADD", "made", 0), client("CF.RESERVE", "reserved", 1000)) == (1, "OK")
    assert rig.info("made")["bytes"] == 8192
    keys = range(1, 20000)
    for name in "made", "reserved":
        assert client("CF.INSERT", name, "ITEMS", *keys) == [1] * len(keys)
        assert all(client("CF.MEXISTS", name, *keys))
        assert rig.info(name)["count_limit"] == 15


def test_one_that_may_not_expand_is_full_for_every_server(rig: Rig, either: Client) -> None:
    assert rig.serve().connect()("CF.RESERVE", "c", 2, "BUCKETSIZE", 1, "EXPANSION", 0) == "OK"
    either.talk(f"""
        CF.INSERT c ITEMS a b c -> *3 | YES | YES | {"#f" if either.resp3 else ":-1"}
        CF.ADD c c -> -Filter is full
        CF.INSERTNX c ITEMS a c -> *2 | :0 | :-1
        CF.DEL c a -> YES
        CF.ADD c c -> YES
        CF.MEXISTS c a b c -> *3 | NO | YES | YES
    """)


@each_kind
def test_a_stuck_item_leaves_the_count_alone(rig: Rig, client: Client, expansion: int) -> None:
    assert client("CF.RESERVE", "c", 100, "EXPANSION", expansion) == "OK"
    assert client("CF.INSERT", "c", "ITEMS", *["hot"] * 1000, *range(50)) == [1] * 1050
    count = rig.info("c")["count"]
    assert client("BF.MADD", "c", *["hot"] * 1000) == [0] * 1000
    assert all(client("CF.DEL", "c", "hot") for _ in range(100))
    assert (client("CF.COUNT", "c", "hot"), rig.info("c")["count"]) == (STUCK, count)


@each_kind
def test_it_loads_again(either: Client, expansion: int) -> None:
    either.talk(f"""
        CF.RESERVE f 100 EXPANSION {expansion} -> +OK
        CF.SCANDUMP f 0 -> *2 | :0 | NIL
        CF.INSERT f ITEMS a a -> *2 | YES | YES
    """)
    iterator, data = either("CF.SCANDUMP", "f", 0)
    while iterator:
        assert either("CF.LOADCHUNK", "copy", iterator, data) == "OK"
        iterator, data = either("CF.SCANDUMP", "f", iterator)
    assert data is None and either("CF.INFO", "copy") == either("CF.INFO", "f")
    assert [either("CF.DEL", "copy", "a") for _ in range(3)] == [1, 1, 0]
    either.talk("""
        CF.SCANDUMP f -1 -> -Invalid position
        CF.LOADCHUNK f x y -> -Invalid position
        CF.LOADCHUNK f 1 y -> -ERR item exists
        CF.LOADCHUNK f 2 y -> -Couldn't load chunk!
        BF.LOADCHUNK f 2 y -> -ERR invalid offset - no link found
        CF.LOADCHUNK new 1 y -> -Couldn't create filter!
    """)


def test_a_count_of_0_is_not_taken_for_an_empty_filter(rig: Rig, client: Client) -> None:
    rig.tool("add", "--create", "--kind", "counting", "--capacity", 100, "f", keys=["a"] * 20)
    rig.tool("remove", "f", keys=["a"] * 20)
    assert (client("BF.CARD", "f"), client("CF.SCANDUMP", "f", 0)[0]) == (0, 1)
