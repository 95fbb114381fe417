"""More filters than stay open, with few commits, syncs and descriptors."""
import signal
import struct
import time

import pytest

from client import Client, Error, encode
from rig import Rig, Server, locked, wait_until
from test_isolation import answered, result, send, start


def commits(rig: Rig) -> int:
    """LMDB's number for its last transaction."""
    with (rig.store / "catalog.mdb").open("rb") as catalog:
        pages = catalog.read(8192)
    return max(struct.unpack_from("Q", pages, page + 144)[0] for page in (0, 4096))


def for_each(client: Client, count: int, command: str, *words: object) -> list[object]:
    return client.pipeline([[command, f"f{i}", *map(str, words)] for i in range(count)])


def serve_filters(rig: Rig, count: int, *options: object, **variables: str) -> Server:
    """An earlier server has left them clean, so the first add to each needs a commit."""
    earlier = rig.serve()
    client = earlier.connect()
    # In a store of format version 1, locked() passes for release 1.0, which holds up every open.
    assert client("CF.RESERVE", "version 2", 100) == "OK"
    assert for_each(client, count, "BF.RESERVE", 0.0001, 100) == ["OK"] * count
    earlier.stop()
    return rig.serve("--sync-every", "1h", *options, **variables)


def test_a_new_filter_takes_one_commit(rig: Rig, client: Client) -> None:
    assert client("BF.ADD", "first", "a") == 1
    before = commits(rig)
    assert client("BF.RESERVE", "f", 0.01, 100) == "OK"
    assert [client("BF.ADD", name, "a") for name in "fg"] == [1, 1]
    assert commits(rig) - before == 2


@pytest.mark.parametrize("max_open", [40, 8], ids=["at rest", "closed"])
def test_a_filter_that_was_let_go_needs_neither_lock_nor_commit(rig: Rig, max_open: int) -> None:
    client = serve_filters(rig, 100, "--max-open", max_open).connect()
    synced = rig.info("f0")["last_sync"]
    assert for_each(client, 100, "BF.ADD", "a") == [1] * 100
    before = commits(rig)
    with locked(rig.store):
        for key in "bc":
            assert for_each(client, 100, "BF.MADD", "a", key) == [[0, 1]] * 100
    assert commits(rig) == before
    assert client.info("open_filters") == str(max_open)
    assert rig.info("f0")["last_sync"] == synced


def test_changes_to_filters_at_rest_show_at_once(rig: Rig) -> None:
    server = serve_filters(rig, 12, "--max-open", 3)
    client = server.connect()
    assert for_each(client, 12, "BF.ADD", "a") == [1] * 12
    assert client("PEXPIRE", "f5", 300) == 1
    assert for_each(client, 12, "BF.EXISTS", "b") == [0] * 12
    with open(f"/proc/{server.process.pid}/maps") as maps:
        assert sum(line.endswith(".seg\n") for line in maps) == 3
    rig.tool("drop", "f0")
    rig.tool("rename", "f1", "moved")
    rig.tool("clear", "f2")
    rig.tool("allow", "add", "f3", "--key", "a")
    rig.tool("add", "f4", keys=range(20000))  # and so it grows
    time.sleep(0.3)
    assert for_each(client, 7, "BF.EXISTS", "a") == [0, 0, 0, 0, 1, 0, 1]
    assert [client("BF.EXISTS", "moved", "a"), client("BF.EXISTS", "f4", 19999)] == [1, 1]


@pytest.mark.parametrize("count", [100, 300], ids=["one by one", "all at once"])
@pytest.mark.parametrize("max_open", [40, 1000])
def test_a_sync_covers_every_filter(rig: Rig, count: int, max_open: int) -> None:
    client = serve_filters(rig, count, "--max-open", max_open).connect()
    for key in "ab":
        time.sleep(0.005)
        before = time.time() - 0.002
        assert for_each(client, count, "BF.ADD", key) == [1] * count
        assert client("RENAME", "f1", "moved") == client("SAVE") == "OK"
        assert all(rig.info(name)["last_sync"] >= before for name in ("f0", "moved", "f99"))
        assert client("RENAME", "moved", "f1") == "OK"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_only_a_proper_stop_leaves_them_clean(rig: Rig, how: signal.Signals) -> None:
    server = serve_filters(rig, 300, "--max-open", 40)
    assert for_each(server.connect(), 300, "BF.ADD", "a") == [1] * 300
    server.stop(how)
    before = commits(rig)
    for name in "f0", "f299":  # the first add to a clean filter is a commit
        rig.tool("add", name, "--key", "b", "--no-sync")
    assert commits(rig) - before == (2 if how == signal.SIGTERM else 0)
    assert for_each(rig.serve().connect(), 300, "BF.EXISTS", "a") == [1] * 300


def test_the_first_sync_covers_the_adds_of_a_server_that_was_killed(rig: Rig) -> None:
    killed = rig.serve("--sync-every", "1h")
    assert killed.connect()("BF.ADD", "f", "a") == 1
    killed.stop(signal.SIGKILL)
    before = time.time() - 0.002
    assert rig.serve("--sync-every", "1h").connect()("SAVE") == "OK"
    assert (rig.info("f")["last_sync"] or 0) >= before


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_pipeline_of_first_adds_shares_commits(rig: Rig, in_transaction: bool) -> None:
    client = serve_filters(rig, 200).connect()
    before = commits(rig)
    adds = "; ".join(f"BF.EXISTS f{i} a; BF.ADD f{i} a; BF.ADD f{i} a" for i in range(200))
    if in_transaction:
        assert result(send(client, f"MULTI; {adds}; EXEC")) == [0, 1, 0] * 200
    else:
        send(client, adds)
        assert [client.read() for _ in range(600)] == [0, 1, 0] * 200
    assert commits(rig) - before <= 5  # it may come in pieces


def test_clients_share_a_commit_and_hold_up_nobody(rig: Rig) -> None:
    server = serve_filters(rig, 22)
    client = server.connect()
    assert client("BF.ADD", "f21", "a") == 1
    before = commits(rig)
    with locked(rig.store):
        first = start(server, "BF.ADD f20 a")
        others = [send(server.connect(), f"PING; BF.ADD f{i} a; ECHO x") for i in range(20)]
        assert [each.read() for each in others] == ["PONG"] * 20
        assert [client("BF.ADD", "f21", "b"), client("BF.EXISTS", "f0", "a")] == [1, 0]
        assert not answered(first, *others)
        others.pop().close()
    assert first.read() == 1
    assert [(each.read(), each.read()) for each in others] == [(1, b"x")] * 19
    assert commits(rig) - before == 2


def test_a_shared_commit_that_times_out(rig: Rig) -> None:
    server = serve_filters(rig, 2, EVERBLOOM_LOCK_TIMEOUT="1")
    plain, queued = server.connect(), server.connect()
    with locked(rig.store):
        send(plain, "BF.ADD f0 a; BF.EXISTS f0 a")
        send(queued, "MULTI; BF.ADD f1 a; EXEC")
        for reply in plain.read(), result(queued):
            assert isinstance(reply, Error) and "gave up after 1 s: the lock on" in reply
        assert plain.read() == 0
    assert [plain("BF.ADD", "f0", "a"), queued("BF.ADD", "f1", "a")] == [1, 1]


def test_first_adds_to_filters_that_go_meanwhile(rig: Rig) -> None:
    client = serve_filters(rig, 3).connect()
    send(client, "BF.ADD f0 a; DEL f1; BF.ADD f1 a; RENAME f2 g; BF.ADD f2 b; BF.ADD g c")
    assert [client.read() for _ in range(6)] == [1, 1, 1, "OK", 1, 1]
    assert [client("BF.MEXISTS", name, *"abc") for name in ("f1", "f2", "g")] == [
        [1, 0, 0], [0, 1, 0], [0, 0, 1]
    ]


def test_many_clients_at_once_under_the_usual_limit_on_descriptors(rig: Rig) -> None:
    server = rig.serve(under=["prlimit", "--nofile=1024"])
    clients = [server.connect() for _ in range(500)]
    assert clients[-1]("BF.ADD", "first", "a") == 1
    with locked(rig.store):
        for i, client in enumerate(clients):
            client.send(encode("BF.ADD", f"f{i % 400}", i))
        wait_until(lambda: len(list(rig.store.glob("*.tmp"))) >= 50)
        time.sleep(0.5)  # for as many more as will start
    assert [client.read() for client in clients] == [1] * 500
    assert clients[0]("DBSIZE") == 401


def test_more_open_filters_than_maps_are_refused(rig: Rig) -> None:
    assert "vm.max_map_count" in rig.refusal("--port", 0, "--max-open", "1e12")
