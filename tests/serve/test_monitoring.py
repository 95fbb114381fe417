"""What operators' tools are told, and what they show."""
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from http.client import HTTPConnection
from typing import Any

import pytest

from client import PATIENCE, Client, Error, encode
from rig import Rig, Server, locked, wait_until


def fill(rig: Rig, client: Client) -> dict[str, int]:
    """Gives the size of each filter's files."""
    assert client("BF.RESERVE", "large", 0.01, 1000000) == "OK"
    assert client("CF.RESERVE", "cuckoo", 20000) == "OK"
    for user in range(25):
        assert client("BF.ADD", f"user:{user}", "a") == 1
    assert client("EXPIRE", "user:1", 1000) == client("EXPIRE", "user:2", 3000) == 1
    return {each["name"]: sum(map(os.path.getsize, each["files"]))
            for each in json.loads(rig.tool("list", "--json"))}


def sections(client: Client, *words: str) -> list[str]:
    return re.findall(r"^# (\w+)\r$", client("INFO", *words).decode(), re.M)


def calls(client: Client, command: str) -> tuple[int, ...]:
    figures = dict(each.split("=") for each in client.info(f"cmdstat_{command}").split(","))
    return tuple(int(figures[name]) for name in ("calls", "rejected_calls", "failed_calls"))


def test_sections(client: Client) -> None:
    usual = "Server Clients Memory Persistence Stats Replication CPU Errorstats Cluster Keyspace"
    assert sections(client) == sections(client, "default") == usual.split()
    assert sections(client, "ALL") == sections(client, "everything")
    assert set(sections(client, "all")) == {*usual.split(), "Commandstats"}
    assert sections(client, "commandstats", "cpu", "cpu") == ["CPU", "Commandstats"]
    assert (client("INFO", "nothing"), client("INFO", "keyspace")) == (b"", b"# Keyspace\r\n")


def test_the_store_in_figures(rig: Rig, client: Client) -> None:
    sizes = fill(rig, client)
    keys, expires, ttl = (int(part.split("=")[1]) for part in client.info("db0").split(","))
    assert (keys, expires) == (27, 2) and 1900000 < ttl <= 2000000
    assert (client.info("used_memory"), client.info("maxmemory")) == (str(sum(sizes.values())), "0")
    assert client("MEMORY", "USAGE", "large", "SAMPLES", 0) == sizes["large"]
    rig.tool("drop", "large")
    assert client("PEXPIRE", "cuckoo", 1) == 1
    wait_until(lambda: client.info("expired_keys") == "1")
    assert (client.info("used_memory"), client("DBSIZE")) == (str(25 * 8192), 25)
    assert client.info("used_memory_human") == "200.00K"

    os.truncate(rig.store / "catalog.mdb", 100)
    assert client.info("catalog_readable") == "0" and b"used_memory:" not in client("INFO")
    assert isinstance(client("DBSIZE"), Error)
    rig.tool("repair")


def test_calls_and_errors_are_counted(client: Client) -> None:
    pipeline = [
        *["BF.ADD f a"] * 5, "BF.MADD f b c", "CF.EXISTS f a", "BF.EXISTS f a", "CF.ADD f a",
        *["BF.ADD \x01 a"] * 3, "BF.MADD \x01 a", "BF.INSERT g NOCREATE ITEMS a", "BF.ADD f", "GET",
        "MULTI", "BF.ADD f d", "BF.ADD \x01 a", "EXEC",
    ]
    client.pipeline([command.split() for command in pipeline])
    assert client.info("total_commands_processed") == "18"
    wanted = {"bf.add": (10, 1, 4), "bf.madd": (2, 0, 1), "bf.exists": (1, 0, 0),
              "cf.exists": (1, 0, 0), "cf.add": (1, 0, 1), "bf.insert": (1, 0, 1),
              "exec": (1, 0, 0)}
    assert {command: calls(client, command) for command in wanted} == wanted
    errors = "errorstat_ERR", "errorstat_WRONGTYPE", "total_error_replies"
    assert [client.info(field) for field in errors] == ["count=8", "count=1", "9"]


def test_a_wait_is_its_commands_time(rig: Rig, server: Server, client: Client) -> None:
    other = server.connect()
    assert client("BF.ADD", "f", "a") == 1
    with locked(rig.store):
        client.send(encode("BF.EXISTS", "f", "a") + encode("DEL", "f"))
        wait_until(lambda: b" cmd=del " in other("CLIENT", "LIST"))
        time.sleep(0.05)
    assert (client.read(), client.read()) == (1, 1)
    assert int(client.info("cmdstat_del").split(",")[1].removeprefix("usec=")) >= 50000


def test_replies(either: Client) -> None:
    either.talk("""
        ROLE -> *3 | $6 | master | :0 | *0
        MEMORY USAGE none -> NIL
        MEMORY USAGE none SAMPLES x -> -ERR value is not an integer or out of range
        MEMORY USAGE none SAMPLES -1 -> -ERR syntax error
        MEMORY USAGE none FAST -> -ERR syntax error
        CONFIG GET Data* databases save -> MAP(2) | $9 | databases | $1 | 1 | $4 | save | $4 | 10 1
        CONFIG GET requirepass -> MAP(0)
        SLOWLOG LEN -> :0
        SLOWLOG GET 1 -> *0
        LATENCY LATEST -> *0
        LATENCY HISTOGRAM -> MAP(0)
        BGSAVE NOW -> -ERR syntax error
        CLIENT LIST TYPE other -> -ERR Unknown client type 'other'
        CLIENT LIST ID 1 x -> -ERR Invalid client ID
        CLIENT LIST ALL -> -ERR syntax error
    """)
    for command in "CONFIG SET maxmemory 1", "MEMORY DOCTOR", "SLOWLOG RESET", "CLIENT KILL ID 1":
        assert either(*command.split()).startswith("ERR unknown subcommand")


def test_a_stranger_learns_nothing(rig: Rig) -> None:
    client = rig.serve("--read-only", EVERBLOOM_SERVE_PASSWORD="sesame").connect()
    for command in ("INFO, ROLE, CLIENT LIST, CONFIG GET *, MEMORY USAGE f, LASTSAVE, BGSAVE, "
                    "DBSIZE, SCAN 0, SLOWLOG LEN, LATENCY LATEST, HELLO, BF.ADD f a").split(", "):
        assert client(*command.split()).startswith("NOAUTH"), command


def listed(client: Client, *words: Any) -> list[dict[str, str]]:
    lines = client("CLIENT", "LIST", *words).decode().splitlines()
    return [dict(field.split("=") for field in line.split(" ")) for line in lines]


def test_client_list(rig: Rig) -> None:
    path = rig.directory / "a =b"
    server = rig.serve("--socket", path, "--port", 0)
    first, second = server.connect(3), server.connect(over=server.dial(path))
    first.talk("CLIENT SETNAME me -> +OK\nMULTI -> +OK\nPING -> +QUEUED")
    one, two = listed(second)
    assert one["addr"] == "%s:%d" % first.socket.getsockname() and one["laddr"] == server.address
    assert [one[field] for field in ("name", "flags", "multi", "resp")] == ["me", "x", "1", "3"]
    assert (two["addr"], two["flags"], two["cmd"]) == (f"{rig.directory}/a??b:0", "U", "client")
    assert [each["id"] for each in listed(second, "ID", 99, two["id"])] == [two["id"]]
    assert (len(listed(second, "TYPE", "normal")), listed(second, "TYPE", "pubsub")) == (2, [])
    first.send(encode("ECHO", "x" * 100000)[:50000])
    wait_until(lambda: listed(second)[0]["qbuf"] == "50000")
    assert int(listed(second)[0]["tot-mem"]) > 50000
    first.close()
    wait_until(lambda: len(listed(second)) == 1)


def test_bgsave_syncs_and_moves_lastsave(rig: Rig) -> None:
    client = rig.serve("--sync-every", "1h").connect()
    started = client("LASTSAVE")
    assert client("BF.ADD", "f", "a") == 1
    wait_until(lambda: time.time() > started + 1.01)
    assert client("LASTSAVE") == started
    assert client("BGSAVE", "SCHEDULE") == "Background saving started"
    wait_until(lambda: client.info("rdb_bgsave_in_progress") == "0")
    assert client("LASTSAVE") == int(client.info("rdb_last_save_time")) > started
    assert rig.info("f")["last_sync"] > started + 1


def test_redis_cli(rig: Rig, server: Server) -> None:
    sizes = fill(rig, server.connect())
    server.stop()
    server = rig.serve()
    catalog = (rig.store / "catalog.mdb").read_bytes()
    cli = ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port)]

    def run(*options: str) -> str:
        return subprocess.check_output([*cli, *options], text=True, timeout=PATIENCE)

    assert sorted(run("--scan").split()) == sorted(sizes)
    big, memory = run("--bigkeys"), run("--memkeys")
    assert "Sampled 27 keys" in big and "26 MBbloom--s" in big and "1 MBbloomCFs" in big
    assert re.search(rf"Biggest MBbloom-- found '?\"large\"'? has {sizes['large']} bytes", memory)
    assert f"1 MBbloomCFs with {sizes['cuckoo']} bytes" in memory
    assert server.connect().info("open_filters") == "0"
    assert (rig.store / "catalog.mdb").read_bytes() == catalog

    # It prints as it goes only to a terminal.
    terminal, its_end = os.openpty()
    with subprocess.Popen([*cli, "--stat"], stdout=its_end) as stat, open(terminal) as lines:
        os.close(its_end)
        try:
            keys, size, clients, blocked, requests, *_ = [next(lines) for _ in range(3)][2].split()
        finally:
            stat.kill()
    assert (keys, size, blocked) == ("27", f"{sum(sizes.values()) / 2**20:.2f}M", "0")
    assert int(clients) >= 2 and int(requests) > 3 * 27


def scrape(server: Server) -> dict[str, float]:
    if not shutil.which("prometheus-redis-exporter"):
        pytest.skip("needs prometheus-redis-exporter")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = server.log_path.with_suffix(".exporter")
    with log.open("w") as stream, subprocess.Popen(
        ["prometheus-redis-exporter", "-redis.addr", f"redis://{server.address}",
         "-web.listen-address", f"127.0.0.1:{port}", "-export-client-list",
         "-count-keys", "user:*", "-check-keys-batch-size", "10"],
        env={"PATH": os.environ["PATH"], "REDIS_PASSWORD": "sesame"}, stdout=stream, stderr=stream,
    ) as exporter:
        try:
            def listens() -> bool:
                assert exporter.poll() is None, log.read_text()
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            wait_until(listens)
            http = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            http.request("GET", "/metrics")
            text = http.getresponse().read().decode()
            http.close()
        finally:
            exporter.send_signal(signal.SIGKILL)
    assert not re.search("level=(error|warn)", log.read_text()), log.read_text()
    return {name: float(value) for name, value in re.findall(r"^redis_(.*) (\S+)$", text, re.M)}


def test_the_prometheus_exporter(rig: Rig) -> None:
    server = rig.serve("--max-size", "8M", EVERBLOOM_SERVE_PASSWORD="sesame")
    client = server.connect()
    assert client("AUTH", "sesame") == "OK"
    sizes = fill(rig, client)
    assert client("BF.RESERVE", "huge", 0.01, 10**8).startswith("OOM")
    wanted = {
        "up": 1, 'db_keys{db="db0"}': 27, 'db_keys_expiring{db="db0"}': 2,
        'keys_count{db="db0",key="user:*"}': 25, "memory_used_bytes": sum(sizes.values()),
        "memory_max_bytes": 8 << 20, "config_maxmemory": 8 << 20, "connected_clients": 2,
        'commands_total{cmd="bf.add"}': 25, 'commands_failed_calls_total{cmd="bf.reserve"}': 1,
        'errors_total{err="OOM"}': 1, "rdb_last_bgsave_status": 1,
        "rdb_last_save_timestamp_seconds": client("LASTSAVE"),
    }
    samples = scrape(server)
    assert {name: samples.get(name) for name in wanted} == wanted
    assert samples['commands_duration_seconds_total{cmd="bf.add"}'] > 0
    assert samples["cpu_user_seconds_total"] + samples["cpu_sys_seconds_total"] > 0
    assert any('role="master"' in name for name in samples)
    assert any(name.startswith("connected_client") and "redis_exporter" in name for name in samples)
    assert client.info("total_error_replies") == "1"  # so it sent nothing that was refused

    rig.tool("mirror", rig.directory / "copy")
    samples = scrape(rig.serve("--read-only", "--store", rig.directory / "copy",
                               EVERBLOOM_SERVE_PASSWORD="sesame"))
    assert samples['db_keys{db="db0"}'] == 27 and any('role="slave"' in name for name in samples)
    assert 0 <= samples['master_last_io_seconds_ago{master_host="",master_port=""}'] < PATIENCE
