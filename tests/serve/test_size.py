"""--max-size, and --max-filter as a filter grows."""
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from client import Client, Error, Word
from redisbloom import Filter
from rig import Rig, wait_until

SMALLEST = 8192


def is_oom(reply: Any) -> bool:
    return isinstance(reply, Error) and reply.startswith("OOM ")


def on_disk(rig: Rig) -> int:
    return sum(path.stat().st_size for path in rig.store.glob("*.seg"))


def test_a_full_store_makes_nothing_and_does_the_rest(rig: Rig) -> None:
    client = rig.serve("--max-size", 3 * SMALLEST).connect()
    assert client("BF.ADD", "f", "a") == client("CF.ADD", "c", "a") == client("BF.ADD", "g", "a")
    for command in (
        "BF.ADD n a, BF.MADD n a, BF.INSERT n ITEMS a, BF.RESERVE n 0.01 10, CF.RESERVE n 10, "
        "BF.RESERVE n 0.01 10 TTL 60, CF.ADD n a, CF.ADDNX n a, CF.INSERT n ITEMS a"
    ).split(", "):
        assert is_oom(client(*command.split())), command
    assert is_oom(client("BF.LOADCHUNK", "n", 1, "everbloom export of 5000"))
    client.talk("""
        BF.RESERVE f 0.01 10 -> -ERR item exists
        BF.MADD f a b -> *2 | NO | YES
        BF.EXISTS n a -> NO
        CF.ADD c b -> YES
        CF.DEL c a -> YES
        RENAME g h -> +OK
        EXPIRE h 100 -> :1
    """)
    assert client.info("used_memory") == client.info("maxmemory") == str(on_disk(rig))

    rig.tool("drop", "h")
    assert client("BF.ADD", "n", "a") == 1
    assert client("PEXPIRE", "n", 1) == 1
    wait_until(lambda: client("BF.ADD", "m", "a") == 1)
    assert client("DEL", "m") == 1
    rig.tool("create", "other", "--capacity", 10)
    assert is_oom(client("BF.ADD", "n", "a"))


@pytest.mark.parametrize("limit", ["--max-size", "--max-filter"])
@pytest.mark.parametrize("making", [
    "add --create --kind growing --capacity 100",
    "add --create --kind dynamic",
    "add --create --kind dynamic --ttl 1h",
    "add --create --ttl 1h --capacity auto",
    "build",
    "imported",
    "grown",
])
def test_growth_stops_and_replies_tell_what_was_added(rig: Rig, making: str, limit: str) -> None:
    if making == "imported":
        first = rig.serve().connect()
        for chunk in Filter([b"old"], 96).chunks:
            assert first("BF.LOADCHUNK", "f", *chunk) == "OK"
    elif making == "grown":
        rig.tool("add", "f", "--create", "--capacity", 100, keys=["old"])
        rig.tool("grow", "f")
    else:
        rig.tool(*making.split(), "f", "--error-rate", 1e-6, keys=["old"])
    most = on_disk(rig) + 30000
    client = rig.serve(limit, most).connect()
    start = "OOM " if limit == "--max-size" else "ERR Insufficient memory to grow"
    keys = map(str, itertools.count())
    while not isinstance(client("BF.MADD", "f", *itertools.islice(keys, 999))[-1], Error):
        assert on_disk(rig) <= most

    # A dynamic filter still has slots for some.
    commands: list[list[Word]] = [
        ["BF.MADD", "f", "old", next(keys), next(keys)] for _ in range(200)
    ]
    before = client("BF.CARD", "f")
    told = {}
    for command, replies in zip(commands, client.pipeline(commands)):
        assert replies[0] == 0 and (len(replies) == 3 or replies[-1].startswith(start))
        told |= dict(zip(command[2:], [*replies, Error("not reached")]))
    made = [int(not isinstance(reply, Error)) for reply in told.values()]
    assert client("BF.MEXISTS", "f", *told) == made and 0 in made
    assert client("BF.CARD", "f") - before == list(told.values()).count(1)
    assert on_disk(rig) <= most


def test_cuckoo_commands_in_a_filter_that_may_not_grow(rig: Rig) -> None:
    client = rig.serve("--max-size", SMALLEST).connect()
    replies = client("CF.INSERT", "c", "ITEMS", *range(1500), 0)
    refused = [key for key in range(1500) if is_oom(replies[key])]
    assert refused and replies[-1] == 1 and client("CF.COUNT", "c", 0) == 2
    assert client("CF.MEXISTS", "c", *range(1500)) == [reply == 1 for reply in replies[:-1]]
    assert is_oom(client("CF.ADD", "c", refused[0]))
    client.pipeline([["CF.DEL", "c", key] for key in range(refused[0])])
    assert client("CF.ADD", "c", refused[0]) == 1


def test_a_ttl_needs_room_until_it_is_at_its_peak(rig: Rig) -> None:
    client = rig.serve("--max-size", "64K").connect()
    keys = itertools.count()

    def add(name: str) -> Any:
        time.sleep(0.02)
        return client("BF.ADD", name, next(keys))

    assert is_oom(client("BF.RESERVE", "f", 0.01, 20000, "TTL", 1, "NONSCALING"))
    for name in "young", "steady":
        assert client("BF.RESERVE", name, 0.01, 100, "TTL", 0.1, "NONSCALING") == "OK"
    peak = rig.info("steady")["peak_bytes"]
    wait_until(lambda: add("steady") == 1 and client("MEMORY", "USAGE", "steady") == peak)
    while client("BF.RESERVE", f"rest {on_disk(rig)}", 0.01, 10) == "OK":
        pass
    assert is_oom(add("young"))
    assert {add("steady") for _ in range(12)} <= {0, 1}  # through several time steps
    assert on_disk(rig) <= 65536 and client("DEL", "steady") == add("young") == 1


def test_max_filter_lets_a_sized_ttl_filter_rotate(rig: Rig) -> None:
    rig.tool("create", "f", "--ttl", "200ms", "--capacity", 10000)
    client = rig.serve("--max-filter", "1K").connect()
    first, keys = on_disk(rig), itertools.count()
    while on_disk(rig) == first:
        assert client("BF.ADD", "f", next(keys)) in (0, 1)
        time.sleep(0.01)


def test_loads_are_counted_to_the_page(rig: Rig) -> None:
    source = rig.serve("--store", rig.directory / "source").connect()
    assert len(source("BF.MADD", "ours", *range(9000))) == 9000
    ours = [source("BF.SCANDUMP", "ours", 0)]
    while ours[-1][0]:
        ours.append(source("BF.SCANDUMP", "ours", ours[-1][0]))
    theirs = Filter([b"a"], 18000).chunks
    assert {source("BF.LOADCHUNK", "theirs", *chunk) for chunk in theirs} == {"OK"}
    for name, chunks in ("ours", ours[:-1]), ("theirs", theirs):
        needed = on_disk(rig) + source("MEMORY", "USAGE", name)
        short, enough = (rig.serve("--max-size", needed - less).connect() for less in (1, 0))
        assert any([is_oom(short("BF.LOADCHUNK", name, *chunk)) for chunk in chunks])
        assert {enough("BF.LOADCHUNK", name, *chunk) for chunk in chunks} == {"OK"}
        assert on_disk(rig) == needed


@pytest.mark.parametrize("standing", [0, 1100], ids=["small", "large"])
def test_racing_clients_fill_it_and_no_more(rig: Rig, standing: int) -> None:
    most = (standing + 40) * SMALLEST
    server = rig.serve("--max-size", most)
    client = server.connect()
    client.pipeline([["BF.RESERVE", f"s{number}", 0.01, 10] for number in range(standing)])

    def race(racer: Client) -> None:
        for turn in range(30):
            racer("BF.MADD", f"{id(racer)} {turn % 5}", *range(turn * 1500, (turn + 1) * 1500))
            racer("BF.ADD", f"shared {turn % 2}", "a")
            racer("DEL", f"shared {turn % 2}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(race, [server.connect() for _ in range(4)]))
    assert on_disk(rig) <= most
    while client("BF.ADD", f"rest {on_disk(rig)}", "a") == 1:
        pass
    assert most - SMALLEST < on_disk(rig) <= most

    names = client("KEYS", "* [0-4]")
    for ending in ["DEL", names[0]], ["EXPIRE", names[1], 0], ["RENAME", names[2], names[3]]:
        assert client(*ending) in (1, "OK")
        assert client("BF.ADD", f"after {ending[0]}", "a") == 1
    assert client("DEL", "after DEL", "after EXPIRE") == 2
    rig.tool("create", "other", "--capacity", "1M")
    wait_until(lambda: client("DEL", "n") in (0, 1) and is_oom(client("BF.ADD", "n", "a")))
