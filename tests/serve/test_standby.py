"""--read-only, on a mirror and through its promotion."""
import os
import time
from pathlib import Path

import redis

from client import Client
from rig import Rig

READONLY = "READONLY You can't write against a read only replica."


def contents(store: Path) -> dict[Path, tuple[int, bytes]]:
    return {path: (path.stat().st_mtime_ns, path.read_bytes() if path.is_file() else b"")
            for path in [store, *store.rglob("*")]}


def test_every_write_is_refused(rig: Rig) -> None:
    rig.tool("add", "f", "--create", "--kind", "dynamic", keys=["a"])
    client = rig.serve("--read-only", "--allow-flush").connect()
    writes = {name.decode(): abs(words) for name, words, flags, *_ in client("COMMAND")
              if flags == ["write"]}
    assert {"bf.add", "cf.del", "del", "expire", "flushall", "persist", "restore"} < set(writes)
    for name, words in writes.items():
        assert client(name, *["f"] * (words - 1)) == READONLY, name
    client.talk(f"""
        MULTI -> +OK
        BF.EXISTS f a -> +QUEUED
        BF.ADD f b -> -{READONLY}
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        MULTI -> +OK
        CF.MEXISTS f a b -> +QUEUED
        EXEC -> *1 | *2 | YES | NO
    """)
    assert client.info("errorstat_READONLY") == f"count={len(writes) + 1}"


def test_it_hides_what_is_due_and_changes_nothing(rig: Rig) -> None:
    writer = rig.serve()
    client = writer.connect()
    for name in "f", "due":
        assert client("CF.ADD", name, "a") == 1
    writer.stop()
    old_deadline = rig.store / "deadlines" / Path(rig.info("f")["files"][0]).name[:16]
    server = rig.serve("--read-only", "--sync-every", "10ms")
    reader = server.connect()
    assert reader("CF.EXISTS", "due", "a") == 1
    writer = rig.serve()
    assert writer.connect()("PEXPIRE", "due", 1) == 1
    writer.stop()  # as a rule, before it has looked for filters that are due
    old_deadline.parent.mkdir()
    old_deadline.write_text("1 f\n")
    before = contents(rig.store)

    later = rig.serve("--read-only")
    assert "do not hold under --read-only" in later.log
    for client in reader, later.connect():
        client.talk("""
            CF.EXISTS due a -> NO
            CF.COUNT due a -> :0
            BF.CARD due -> :0
            BF.INFO due -> -ERR not found
            BF.SCANDUMP due 0 -> -ERR not found
            EXISTS due f -> :1
            TYPE due -> +none
            TTL due -> :-2
            MEMORY USAGE due -> NIL
            KEYS * -> *1 | $1 | f
            SCAN 0 -> *2 | $1 | 0 | *1 | $1 | f
            DBSIZE -> :1
            SAVE -> +OK
            BGSAVE -> +Background saving started
        """)
        assert client.info("db0") == "keys=1,expires=0,avg_ttl=0"
        assert client("CF.SCANDUMP", "f", 0)[0] == 1
    time.sleep(0.6)  # a server that may write would have swept by now
    server.stop()
    later.stop()
    assert contents(rig.store) == before


def test_it_needs_no_write_permission(rig: Rig) -> None:
    rig.tool("add", "f", "--create", keys=["a"])
    for path in contents(rig.store):
        path.chmod(path.stat().st_mode & ~0o222)
    as_reader = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    server = rig.serve("--read-only", under=as_reader if os.geteuid() == 0 else [])
    client = server.connect()
    assert (client("BF.EXISTS", "f", "a"), client("DBSIZE"), client("SAVE")) == (1, 1, "OK")
    server.stop()
    assert all("serving" in line for line in server.log.splitlines())

    # An add that was refused leaves nothing to sync.
    server = rig.serve(under=as_reader if os.geteuid() == 0 else [])
    client = server.connect()
    assert "read-only" in client("BF.ADD", "f", "b") and client("SAVE") == "OK"
    server.stop()
    rig.store.chmod(0o700)


def test_it_follows_the_passes(rig: Rig, client: Client) -> None:
    copy = rig.directory / "copy"
    server = rig.serve("--read-only", "--store", copy)
    standby = server.connect()
    assert (standby("BF.EXISTS", "f", 0), standby("DBSIZE")) == (0, 0)
    assert standby("SCAN", 0) == [b"0", []] and not copy.exists()
    assert b"master_last_io_seconds_ago" not in standby("INFO")
    for keys in range(10), range(10, 9000), range(9000, 9010):  # it grows in the second
        client("BF.MADD", "f", *keys)
        client("CF.INSERT", "c", "ITEMS", *keys)
        rig.tool("mirror", copy)
        for name in "fc":
            assert set(standby("BF.MEXISTS", name, *range(keys.stop))) == {1}
    assert (client("RENAME", "c", "d"), client("EXPIRE", "f", 100)) == ("OK", 1)
    rig.tool("mirror", copy)
    assert standby("KEYS", "*") == [b"d", b"f"] and 0 < standby("TTL", "f") <= 100
    assert standby("CF.EXISTS", "c", 0) == 0

    os.utime(copy / "catalog.mdb", (0, time.time() - 1000))
    assert rig.run("--store", rig.directory / "missing", "mirror", copy).returncode == 2
    assert 1000 <= int(standby.info("master_last_io_seconds_ago")) < 1100
    rig.tool("mirror", copy)  # with nothing to copy
    with redis.Redis("127.0.0.1", server.port) as usual:
        info = usual.info("replication")
        assert (info["role"], info["slave_read_only"], info["store_is_mirror"]) == ("slave", 1, 1)
        assert info["master_last_io_seconds_ago"] < 100
        assert usual.role() == [b"slave", b"", 0, b"unknown", -1]
    assert standby("HELLO", 3)[b"role"] == b"replica" and "is a mirror" not in server.log


def test_a_master_on_a_mirror_takes_passes_until_it_writes(rig: Rig, client: Client) -> None:
    copy = rig.directory / "copy"
    assert client("BF.ADD", "f", "a") == 1
    rig.tool("mirror", copy)
    master = rig.serve("--store", copy).connect()
    assert (master("BF.EXISTS", "f", "b"), master("SAVE")) == (0, "OK")
    assert client("BF.ADD", "f", "b") == 1
    rig.tool("mirror", copy)
    assert master("BF.MADD", "f", "b", "c") == [0, 1]
    assert "will not mirror" in rig.run("mirror", copy).stderr


def test_promotion(rig: Rig, client: Client) -> None:
    copy = rig.directory / "copy"
    rig.tool("add", "idle", "--create", keys=["a"])
    assert client("BF.ADD", "f", "a") == client("CF.ADD", "c", "a") == 1
    rig.tool("mirror", copy)
    assert client("BF.ADD", "f", "late") == 1
    standby = rig.serve("--read-only", "--store", copy)
    assert standby.connect()("BF.MEXISTS", "f", "a", "late") == [1, 0]
    standby.stop()

    server = rig.serve("--store", copy)
    promoted = server.connect()
    assert "is a mirror" in server.log and promoted("ROLE")[0] == b"master"
    assert "unclean" in promoted("CF.DEL", "c", "a")
    assert promoted("BF.MADD", "f", "a", "late") == [0, 1]
    assert rig.tool("--store", copy, "sync", "--all", "--recovered") == "c\nf\n"
    assert promoted("CF.DEL", "c", "a") == 1
    assert promoted.info("store_is_mirror") == "0"
    server.stop()
    assert "will not mirror" in rig.run("mirror", copy).stderr
    rig.tool("--store", copy, "mirror", rig.directory / "next")
    assert "is a mirror" not in rig.serve("--store", copy).log
