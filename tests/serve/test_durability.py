"""What a kill leaves, and when adds go to disk."""
import signal
import time

import pytest

from client import Client, encode
from rig import Rig, wait_until


def test_acknowledged_adds_survive_a_kill(rig: Rig) -> None:
    server = rig.serve("--sync-every", "1h")
    client = server.connect()
    acknowledged: dict[str, list[int]] = {"grows": [], "counts": []}
    for round_ in range(3):
        batches = [range(at, at + 50) for at in range(round_ * 10000, (round_ + 1) * 10000, 50)]
        client.send(b"".join(
            encode("BF.MADD", "grows", *keys) + encode("CF.INSERT", "counts", "ITEMS", *keys)
            for keys in batches
        ))
        for keys in batches[:20 + 30 * round_]:  # the rest are in flight
            for name in acknowledged:
                assert set(client.read()) <= {0, 1}
                acknowledged[name] += keys
        server.stop(signal.SIGKILL)
        server = rig.serve("--sync-every", "1h")
        client = server.connect()
        for name, added in acknowledged.items():
            assert client("BF.MEXISTS", name, *added) == [1] * len(added)
    rig.tool("verify")


def add_later(client: Client, key: str) -> float:
    """Returns a time that is after every sync so far, and not after any sync of this key."""
    time.sleep(0.005)
    before = time.time() - 0.002  # a sync's time is cut to milliseconds
    assert client("BF.ADD", "f", key) == 1
    return before


def last_sync(rig: Rig) -> float:
    return rig.info("f")["last_sync"] or 0.0


def test_sync_at_the_interval(rig: Rig) -> None:
    rig.tool("create", "f")
    client = rig.serve("--sync-every", "50ms").connect()
    for key in "ab":
        before = add_later(client, key)
        wait_until(lambda: last_sync(rig) >= before)


@pytest.mark.parametrize("how", ["SAVE", "SIGTERM", "SIGINT"])
def test_sync_on_demand(rig: Rig, how: str) -> None:
    rig.tool("create", "f")
    server = rig.serve("--sync-every", "1h")
    client = server.connect()
    before = add_later(client, "a")
    assert last_sync(rig) < before
    if how == "SAVE":
        assert client("SAVE") == "OK"
    else:
        server.stop(signal.Signals[how])
    assert last_sync(rig) >= before


@pytest.mark.parametrize("capacity", ["1k", "1M"])
def test_save_covers_a_filter_that_made_way_for_others(rig: Rig, capacity: str) -> None:
    rig.tool("create", "f", "--capacity", capacity)
    client = rig.serve("--sync-every", "1h", under=["prlimit", "--nofile=64"]).connect()
    before = add_later(client, "a")
    for name in range(20):
        assert client("BF.ADD", name, "a") == 1
    assert client("SAVE") == "OK"
    assert last_sync(rig) >= before
