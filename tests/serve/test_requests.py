"""Inline commands, malformed requests and pipelines."""
import random
import socket
from concurrent.futures import ThreadPoolExecutor

from client import OK, Client, encode
from rig import Server


def test_inline_commands(client: Client) -> None:
    client.send(
        b"PING\r\n\r\n\n  bf.madd\tf  a \"b c\" 'd\\'e' \"\\x00\\n\" \"\"\n*0\r\nECHO 'a\\nb'\r\n"
    )
    assert [client.read() for _ in range(3)] == ["PONG", [1] * 5, b"a\\nb"]
    assert client("BF.MEXISTS", "f", "a", "b c", "d'e", "\0\n", "", "b") == [1] * 5 + [0]


def test_a_malformed_request_ends_only_its_connection(server: Server) -> None:
    for number, (request, problem) in enumerate({
        b"*x\r\n": b"invalid multibulk length",
        b"*" + b"9" * 30 + b"\r\n": b"invalid multibulk length",
        b"*1\r\n:1\r\n": b"expected '$'",
        b"*1\r\n$-1\r\n": b"invalid bulk length",
        b"*1\r\n$2\r\nPING\r\n": b"a bulk string is longer than it says",
        b'ECHO "a\r\n': b"unbalanced quotes in request",
        b'ECHO "a"b\r\n': b"unbalanced quotes in request",
    }.items()):
        client = server.connect()
        client.send(encode("BF.ADD", "f", number) + request + encode("BF.ADD", "f", "after"))
        assert client.read_to_end() == b":1\r\n-ERR Protocol error: %b\r\n" % problem
    assert server.connect()("BF.EXISTS", "f", "after") == 0


def test_the_body_of_a_web_request_is_not_run(server: Server) -> None:
    for head in b"POST / HTTP/1.1\r\n", b"PUT / HTTP/1.1\r\nHost: localhost\r\n":
        client = server.connect()
        client.send(head + b"\r\nBF.ADD f a\r\n")
        assert b":1" not in client.read_to_end()
    assert server.connect()("DBSIZE") == 0


def test_a_client_that_stops_sending_gets_its_replies(server: Server, client: Client) -> None:
    client.send(encode("BF.ADD", "f", "a") + encode("BF.ADD", "f", "cut")[:-1])
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_to_end() == b":1\r\n"
    assert server.connect()("BF.CARD", "f") == 1


def send_apart(client: Client, other: Client, pieces: list[bytes]) -> None:
    """A round trip of another client gives the server the time to read each piece alone."""
    for piece in pieces:
        client.send(piece)
        assert other("PING") == "PONG"


def test_a_pipeline_split_at_every_byte(server: Server, client: Client) -> None:
    other = server.connect()

    def pipeline(number: int) -> bytes:
        key = b"%03d" % number
        return (encode("BF.MADD", "f", key, key + b"\r\n$1\r\n") + b'BF.ADD f "%b"\r\n' % key
                + encode("BF.EXISTS", "f", key) + encode("ECHO", ""))

    assert client("BF.RESERVE", "f", 1e-9, 1000) == "OK"
    wanted = b"*2\r\n:1\r\n:1\r\n:0\r\n:1\r\n$0\r\n\r\n"
    for cut in range(len(pipeline(0))):
        data = pipeline(cut)
        pieces = [data[:cut], data[cut:]] if cut else [bytes([byte]) for byte in data]
        send_apart(client, other, pieces)
        assert b"".join(client.read_bytes() for _ in range(4)) == wanted, cut


class Model:
    """Exact sets, which filters with a rate of 1e-12 must match."""

    SMALL = 12  # the capacity of the filter that cannot grow

    def __init__(self, client: Client, seed: int) -> None:
        self.spell = client.spell
        self.random = random.Random(seed)
        self.sets: dict[str, set[int]] = {}
        self.name = "small"

    def add(self, keys: list[int]) -> list[str]:
        present, answers = self.sets[self.name], []
        for key in keys:
            if key not in present and self.name == "small" and len(present) == self.SMALL:
                return answers + ["-ERR non scaling filter is full"]
            answers.append("NO" if key in present else "YES")
            present.add(key)
        return answers

    def step(self) -> tuple[bytes, bytes]:
        """A request and its reply. Runs on one filter are common, as the server batches those."""
        if self.random.random() < 0.15:
            self.name = self.random.choice(["small", "grows", "grows2"])
        name = self.name
        if name not in self.sets:
            self.sets[name] = set()
            option = ["NONSCALING"] if name == "small" else []
            return encode("BF.RESERVE", name, 1e-12, self.SMALL, *option), OK
        command, = self.random.choices(
            ["BF.ADD", "BF.MADD", "BF.INSERT", "BF.EXISTS", "BF.MEXISTS", "BF.CARD", "BAD", "DEL"],
            [30, 20, 4, 20, 10, 3, 2, 1],
        )
        if command == "DEL":
            del self.sets[name]
            return encode(command, name), b":1\r\n"
        if command == "BF.CARD":
            return encode(command, name), b":%d\r\n" % len(self.sets[name])
        if command == "BAD":
            return encode("BF.ADD", name), self.spell(
                "-ERR wrong number of arguments for 'bf.add' command")
        single = command in ("BF.ADD", "BF.EXISTS")
        keys = self.random.choices(range(24 if name == "small" else 400),
                                   k=1 if single else self.random.randint(1, 9))
        if "EXISTS" in command:
            parts = ["YES" if key in self.sets[name] else "NO" for key in keys]
        else:
            parts = self.add(keys)
        words = [command, name, *["ITEMS"] * (command == "BF.INSERT"), *map(str, keys)]
        inline = self.random.random() < 0.1
        return (" ".join(words).encode() + b"\r\n" if inline else encode(*words),
                b"".join(map(self.spell, parts if single else [f"*{len(parts)}", *parts])))


def test_a_random_pipeline_agrees_with_a_model(server: Server, either: Client) -> None:
    model = Model(either, seed=2 + either.resp3)
    steps = [model.step() for _ in range(3000)]
    data = b"".join(request for request, _ in steps)
    cuts = [0, *sorted(model.random.sample(range(len(data)), 150)), len(data)]
    send_apart(either, server.connect(), [data[a:b] for a, b in zip(cuts, cuts[1:])])
    for number, (request, reply) in enumerate(steps):
        assert either.read_bytes() == reply, (number, request)


def test_racing_clients_have_one_winner_for_each_key(server: Server) -> None:
    keys = range(5000)

    def add(client: Client) -> list[int]:
        client.send(b"".join(encode("BF.INSERT", "f", "ERROR", 1e-12, "ITEMS", *keys[at:at + 100])
                             for at in keys[::100]))
        return [answer for _ in keys[::100] for answer in client.read()]

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(add, [server.connect() for _ in range(4)]))
    assert [sum(each) for each in zip(*answers)] == [1] * len(keys)
