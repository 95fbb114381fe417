"""Each limit gives a refusal, and leaves the other clients served."""
from contextlib import suppress

from client import Client, encode
from rig import Rig, Server, locked, wait_until

TOO_LARGE = b"-ERR Protocol error: the request is too large\r\n"
FEW_DESCRIPTORS = ["prlimit", "--nofile=64"]


def test_max_clients(rig: Rig) -> None:
    server = rig.serve("--max-clients", 2)
    first, second = server.connect(), server.connect()
    assert first("PING") == second("PING") == "PONG"
    assert server.connect().read_to_end() == b"-ERR max number of clients reached\r\n"
    second.close()
    wait_until(lambda: first.info("connected_clients") == "1")
    assert server.connect()("PING") == "PONG"


def test_max_request(rig: Rig) -> None:
    server = rig.serve("--max-request", "1K")
    word = b"x" * 1002
    assert len(encode("ECHO", word)) == 1025
    assert server.connect()("ECHO", word[1:]) == word[1:]
    # Most are refused by what they announce.
    for request in (encode("ECHO", word), b"*1\r\n$2000\r\n", b"*1000\r\n",
                    encode("BF.MADD", "f", *range(150)), encode("ECHO", word * 100)):
        client = server.connect()
        client.send(request)
        assert client.read_to_end() == TOO_LARGE

    client = server.connect()
    client.talk(f"""
        MULTI -> +OK
        BF.ADD f {"a" * 600} -> +QUEUED
        BF.ADD f {"b" * 600} -> -ERR the transaction is too large; see --max-request
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        DBSIZE -> :0
    """)


def test_the_longest_inline_command(client: Client) -> None:
    word = b"x" * (65536 - len(b"ECHO \n"))
    client.send(b"ECHO %b\n" % word)
    assert client.read() == word
    client.send(b"ECHO %bx" % word)
    assert client.read_to_end() == b"-ERR Protocol error: too big inline request\r\n"


def test_a_stranger_may_send_little(rig: Rig) -> None:
    server = rig.serve(EVERBLOOM_SERVE_PASSWORD="sesame")
    word = b"x" * 17000
    stranger, known = server.connect(), server.connect()
    stranger.send(encode("AUTH", word))
    assert stranger.read_to_end() == TOO_LARGE
    known.send(encode("AUTH", "sesame") + encode("ECHO", word))
    assert (known.read(), known.read()) == ("OK", word)


def send_until_closed(server: Server, request: bytes) -> None:
    client = server.connect()
    with suppress(ConnectionError):
        for _ in range(1000):
            client.send(request * (100000 // len(request)))
    wait_until(lambda: "see --max-output" in server.log)


def test_a_client_that_never_reads_is_closed(rig: Rig) -> None:
    server = rig.serve("--max-output", "256K")
    other = server.connect()
    send_until_closed(server, encode("ECHO", b"x" * 10000))
    wait_until(lambda: other.info("connected_clients") == "1")


def test_a_stranger_that_never_reads_is_closed_early(rig: Rig) -> None:
    server = rig.serve(EVERBLOOM_SERVE_PASSWORD="sesame")
    send_until_closed(server, encode("PING"))
    assert " kB of replies" in server.log


def test_slow_clients_hold_up_nobody(server: Server, client: Client) -> None:
    word = bytes(range(256)) * 4000
    late, halting = server.connect(), server.connect()
    halting.send(encode("PING")[:-3])
    late.send(encode("ECHO", word) * 12 + encode("BF.ADD", "f", "last"))
    wait_until(lambda: client("BF.EXISTS", "f", "last"))
    assert all([late.read() == word for _ in range(12)])
    assert late.read() == 1
    halting.send(b"G\r\n")
    assert halting.read() == "PONG"


def test_max_filter(rig: Rig) -> None:
    client = rig.serve("--max-filter", "1M").connect()
    for command in (
        ["BF.RESERVE", "f", "0.01", "10000000"],
        ["BF.RESERVE", "f", "0.01", "10000000", "TTL", "60"],
        ["BF.INSERT", "f", "CAPACITY", "10000000", "ITEMS", "a"],
        ["CF.RESERVE", "f", "10000000"],
        ["CF.INSERT", "f", "CAPACITY", "10000000", "ITEMS", "a"],
        ["BF.LOADCHUNK", "f", "1", "everbloom export of 2000000"],
    ):
        assert client(*command).startswith("ERR Insufficient memory to create filter"), command
    assert client("DBSIZE") == 0
    assert client("BF.RESERVE", "f", 0.01, 100000) == "OK"
    rig.tool("create", "large", "--capacity", "1M")
    assert client("BF.ADD", "large", "a") == 1


def test_more_filters_than_descriptors(rig: Rig) -> None:
    assert "file descriptors" in rig.refusal("--port", 0, "--max-clients", 33,
                                             under=FEW_DESCRIPTORS)
    server = rig.serve(under=FEW_DESCRIPTORS)
    client, *others = [server.connect() for _ in range(32)]
    assert all(each("PING") == "PONG" for each in others)
    assert client.info("maxclients") == "32"
    names = range(80)
    for name in names:
        assert client("BF.ADD", name, name) == 1
    for name in names:
        assert client("BF.MEXISTS", name, name, name + 1) == [1, 0]
    assert 0 < int(client.info("open_filters")) <= 16
    assert client("DBSIZE") == len(names)


def test_the_longest_pattern(client: Client) -> None:
    assert client("BF.ADD", "f", "a") == 1
    assert client("KEYS", "*" * 1024) == [b"f"]
    assert client("KEYS", "*" * 1025) == "ERR a pattern has at most 1024 bytes"
    assert client("BF.ADD", "a" * 255, "a") == 1
    assert client("KEYS", "*a" * 100 + "b") == []


def test_very_many_names(rig: Rig, client: Client) -> None:
    """A DEL that asked the store for each name would wait for its lock."""
    for name in "a", "b", "c", "é":
        assert client("BF.ADD", name, "a") == 1
    missing = [*range(20000), "", "a\0"]
    assert client("EXISTS", "é", *missing, *["a"] * 5000, "c") == 5002
    with locked(rig.store):
        assert client("DEL", *missing) == 0
    assert client("DEL", "é", *missing, *["a"] * 5000) == 2
    assert rig.names() == ["b", "c"]
