"""SCAN's pages and its guarantee."""
from typing import Iterable, Iterator

from client import Client, Word, encode
from rig import Rig, Server

NAMES = [b"f%d" % number for number in range(120)]


def make(client: Client, names: Iterable[bytes]) -> None:
    for name in names:
        assert client("BF.RESERVE", name, 0.01, 10) == "OK"


def pages(client: Client, *options: Word, cursor: bytes = b"0") -> Iterator[list[bytes]]:
    while True:
        cursor, names = client("SCAN", cursor, *options)
        assert 0 <= int(cursor) < 2**31
        yield names
        if cursor == b"0":
            return


def test_pages(client: Client) -> None:
    assert list(pages(client)) == [[]]
    make(client, NAMES)
    assert client("CF.ADD", "f7c", "a") == 1
    assert [len(page) for page in pages(client)] == [10] * 12 + [1]
    assert [len(page) for page in pages(client, "COUNT", 100)] == [100, 21]
    assert sorted(sum(pages(client, "COUNT", 1), [])) == sorted(NAMES + [b"f7c"])
    for options in ("MATCH", "*c"), ("TYPE", "MBbloomCF"), ("MATCH", "f7*", "TYPE", "mbbloomcf"):
        found = list(pages(client, *options))
        assert (len(found), sum(found, [])) == (13, [b"f7c"])
    client.talk(f"""
        SCAN {2**62} -> *2 | $1 | 0 | *0
        SCAN 0 COUNT {2**63 - 1} MATCH f7c -> *2 | $1 | 0 | *1 | $3 | f7c
        SCAN 0 COUNT x -> -ERR value is not an integer or out of range
        SCAN 0 COUNT -> -ERR syntax error
    """)


def test_names_of_one_hash_share_a_page(client: Client) -> None:
    seen: dict[int, bytes] = {}
    for name in (b"%x" % (number * 2654435761) for number in range(1, 10**6)):
        value = 14695981039346656037
        for byte in name:
            value = (value ^ byte) * 1099511628211 % 2**64
        twin = seen.setdefault((value ^ value >> 32) % 2**31, name)
        if twin != name:
            break
    make(client, [twin, name, *NAMES[:5]])
    assert sorted([twin, name]) in list(pages(client, "COUNT", 1))


def test_what_stays_is_returned_whatever_else_changes(server: Server, client: Client) -> None:
    staying, leaving = NAMES[:60], NAMES[60:]
    make(client, NAMES)
    other = server.connect()
    found: list[bytes] = []
    gone: set[bytes] = set()
    for number, page in enumerate(pages(client, "COUNT", 4)):
        assert not gone & set(page)
        found += page
        if leaving:
            dropped, renamed = leaving.pop(), leaving.pop()
            other.send(encode("DEL", dropped) + encode("RENAME", renamed, f"r{number}"))
            assert (other.read(), other.read()) == (1, "OK")
            gone |= {dropped, renamed}
            make(other, [b"n%d" % number])
        if number % 3 == 0:  # another scan begins
            assert len(sum(pages(other, "COUNT", 50), [])) == other("DBSIZE")
    assert set(found) >= set(staying) and len(found) == len(set(found))


def test_a_cursor_outlasts_the_server(rig: Rig, server: Server, client: Client) -> None:
    make(client, NAMES)
    cursor, first = client("SCAN", 0, "COUNT", 50)
    assert client("DEL", *first[:20]) == 20
    server.stop()
    assert sorted(sum(pages(rig.serve().connect(), cursor=cursor), first)) == sorted(NAMES)
