"""Transactions and commands on several names are one step to other clients."""
import select
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from client import Client, Error, encode
from rig import Rig, Server, locked, wait_until


def send(client: Client, commands: str) -> Client:
    client.send(b"".join(encode(*command.split()) for command in commands.split("; ")))
    return client


def start(server: Server, commands: str) -> Client:
    """Returns once the server has begun on them, as it takes its clients in order."""
    client, later = server.connect(), server.connect()
    assert client("PING") == later("PING") == "PONG"
    send(client, commands)
    for _ in range(3):
        time.sleep(0.01)
        assert later("PING") == "PONG"
    return client


def result(client: Client) -> Any:
    """Of a transaction, or of one command."""
    reply = client.read()
    while reply in ("OK", "QUEUED"):
        reply = client.read()
    return reply


def answered(*clients: Client) -> bool:
    return bool(select.select([client.socket for client in clients], [], [], 0)[0])


@pytest.fixture
def server(rig: Rig) -> Server:
    """An add to any other filter than these waits for the store's lock."""
    made = rig.serve("--allow-flush")
    client = made.connect()
    assert [client("BF.ADD", name, "old") for name in "fgh"] == [1] * 3
    return made


def test_nobody_sees_or_enters_the_middle(rig: Rig, server: Server, client: Client) -> None:
    with locked(rig.store):
        first = start(server, "MULTI; BF.ADD f a; BF.CARD g; BF.ADD new a; BF.ADD f b; "
                              "BF.CARD g; EXEC")
        waiting = [start(server, commands) for commands in (
            "BF.MEXISTS f a b", "BF.ADD g a", "EXISTS h new", "DBSIZE", "KEYS n*",
            "MULTI; BF.EXISTS h old; BF.CARD f; EXEC",
        )]
        # Neither it nor those who wait for it hold up anybody else.
        assert client("BF.EXISTS", "g", "old") == client("BF.ADD", "h", "a") == 1
        assert result(send(client, "MULTI; BF.ADD h b; BF.EXISTS h b; EXEC")) == [1, 1]
        assert not answered(first, *waiting)
    assert result(first) == [1, 1, 1, 1, 1]
    assert [result(each) for each in waiting] == [[1, 1], 1, 2, 4, [b"new"], [1, 3]]


def test_a_transaction_waits_for_a_command_under_way(rig: Rig, server: Server) -> None:
    with locked(rig.store):
        dropping = start(server, "DEL f")
        assert server.connect()("BF.EXISTS", "f", "old") == 1
        transaction = start(server, "MULTI; BF.EXISTS f old; EXEC")
    assert (result(dropping), result(transaction)) == (1, [0])


@pytest.mark.parametrize("command", ["DEL f g", "RENAME g other", "FLUSHALL"])
def test_a_command_on_several_names_is_one_step(rig: Rig, server: Server, command: str) -> None:
    with locked(rig.store):
        start(server, command)
        check = start(server, "BF.EXISTS g old")
    assert check.read() == 0


def test_racing_clients_all_finish_and_see_whole_steps(server: Server) -> None:
    def refill(client: Client, names: str) -> None:
        for _ in range(40):
            send(client, f"MULTI; DEL {names}; BF.MADD f old; BF.MADD g old; EXEC")
            assert result(client) == [2, [1], [1]]

    clients = [server.connect() for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(refill, clients[0], "f g"), pool.submit(refill, clients[1], "g f")]
        while not all(writer.done() for writer in writers):
            send(clients[2], "BF.EXISTS f old; EXISTS f g; DBSIZE")
            assert [clients[2].read() for _ in range(3)] == [1, 2, 3]
        for writer in writers:
            writer.result()


def test_no_filter_expires_in_the_middle(rig: Rig, server: Server, client: Client) -> None:
    assert [client("PEXPIRE", name, 700) for name in "fgh"] == [1] * 3
    assert [client("BF.ADD", name, "old") for name in "fgh"] == [0] * 3  # which needs the lock
    with locked(rig.store):
        send(client, "MULTI; BF.ADD f a; EXISTS g h; BF.ADD new a; BF.MEXISTS f old a; "
                     "EXPIRE f 1000; DEL g; EXISTS g; BF.ADD h a; EXEC")
        time.sleep(1.3)
    assert result(client) == [1, 2, 1, [1, 1], 1, 1, 0, 1]
    client.talk("""
        BF.MEXISTS f old a -> *2 | YES | YES
        EXISTS g h -> :0
    """)
    wait_until(lambda: len({file.name.split("-")[0] for file in rig.store.glob("*.seg")}) == 2)


def test_waits_do_not_add_up(rig: Rig) -> None:
    server = rig.serve(EVERBLOOM_LOCK_TIMEOUT="1")
    client = server.connect()
    assert client("BF.ADD", "f", "old") == 1
    padding = "; ".join(["DEL f " + "x" * 200] * 150)  # more than the server reads at once
    with locked(rig.store):
        queued = [start(server, "MULTI; DEL g; EXEC") for _ in range(4)]
        send(client, f"DEL f; BF.ADD new a; BF.EXISTS f old; {padding}; MULTI; DEL f; EXEC")
        assert "gave up after 1 s" in client.read()
        assert "not tried" in client.read() and client.read() == 1
        assert all("not tried" in client.read() for _ in range(150))
        assert result(client).startswith("EXECABORT")
        assert client("BF.ADD", "f", "a") == 1
        # The second gets its turn just before its own wait ends, and the rest give up.
        outcomes = [result(each) for each in queued]
        assert all("gave up" in str(outcome) for outcome in outcomes)
        assert sum(isinstance(outcome, Error) for outcome in outcomes) >= 2
    assert client("DEL", "f") == 1


def test_too_many_replies_do_not_cut_a_transaction_short(rig: Rig) -> None:
    server = rig.serve("--max-output", "4K")
    send(server.connect(), "MULTI; BF.ADD f a; COMMAND; COMMAND; BF.ADD f b; EXEC")
    wait_until(lambda: "see --max-output" in server.log)
    assert server.connect()("BF.MEXISTS", "f", "a", "b") == [1, 1]
