"""EXPIRE, TTL and PERSIST, which are about a whole filter."""
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from client import Client, encode
from rig import Rig, Server, locked, wait_until

SWEEP = 0.6  # seconds in which the server has looked for filters that are due


def ids(store: Path) -> set[str]:
    """Of the filters that have files, which the tool would not show if they were due."""
    return {file.name.split("-")[0] for file in store.glob("*.seg")}


def test_replies(either: Client) -> None:
    either.talk("""
        TTL f -> :-2
        EXPIRETIME f -> :-2
        EXPIRE f 100 -> :0
        PERSIST f -> :0
        BF.ADD f a -> YES
        TTL f -> :-1
        PERSIST f -> :0
        EXPIRE f x -> -ERR value is not an integer or out of range
        EXPIRE f 9223372036854775807 -> -ERR invalid expire time in 'expire' command
        EXPIRE f 5000 XX -> :0
        EXPIRE f 5000 GT -> :0
        EXPIRE f 5000 NX -> :1
        EXPIRE f 9000 NX -> :0
        EXPIRE f 9000 LT -> :0
        PEXPIRE f 9000000 GT -> :1
    """)
    assert 8000 < either("TTL", "f") <= 9000
    assert 8000000 < either("PTTL", "f") <= 9000000
    either.talk("""
        PERSIST f -> :1
        PTTL f -> :-1
        PEXPIRETIME f -> :-1
        PEXPIREAT f 32503680000500 -> :1
        PEXPIRETIME f -> :32503680000500
        EXPIRETIME f -> :32503680001
        EXPIREAT f 1 -> :1
        EXISTS f -> :0
    """)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_deadlines_outlast_a_restart_and_a_rename(rig: Rig, how: signal.Signals) -> None:
    server = rig.serve()
    client = server.connect()
    for name in "kept", "persisted", "old", "replaced", "due":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
    client.talk("""
        PERSIST persisted -> :1
        RENAME old new -> +OK
        BF.ADD old a -> YES
        BF.ADD plain a -> YES
        RENAME plain replaced -> +OK
    """)

    def check(client: Client) -> None:
        assert all(4000 < client("TTL", name) <= 5000 for name in ("kept", "new"))
        assert [client("TTL", name) for name in ("persisted", "old", "replaced")] == [-1] * 3

    check(client)
    assert client("PEXPIRE", "due", 100) == 1
    server.stop(how)
    time.sleep(0.1)
    client = rig.serve().connect()
    check(client)
    client.talk("""
        BF.EXISTS due a -> NO
        BF.ADD due a -> YES
        TTL due -> :-1
    """)


def test_a_filter_that_is_due_goes_unasked(rig: Rig, client: Client) -> None:
    client.talk("""
        BF.ADD stays a -> YES
        BF.ADD goes a -> YES
        PEXPIRE goes 20 -> :1
    """)
    wait_until(lambda: len(ids(rig.store)) == 1)
    assert rig.names() == ["stays"]


def test_a_later_filter_does_not_inherit_a_deadline(rig: Rig, client: Client) -> None:
    for name in "deleted", "dropped":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
    assert client("DEL", "deleted") == 1
    rig.tool("drop", "dropped")
    for name in "deleted", "dropped":
        assert (client("BF.ADD", name, "a"), client("TTL", name)) == (1, -1)


def test_a_deadline_set_after_the_tool_renamed_a_filter(rig: Rig) -> None:
    server = rig.serve()
    client = server.connect()
    assert (client("BF.ADD", "old", "a"), client("EXPIRE", "old", 5000)) == (1, 1)
    rig.tool("rename", "old", "new")
    client.talk("""
        TTL new -> :-1
        EXPIRE new 9000 -> :1
        BF.ADD old a -> YES
        EXPIRE old 5000 -> :1
    """)
    server.stop()
    client = rig.serve().connect()
    assert 4000 < client("TTL", "old") <= 5000 and 8000 < client("TTL", "new") <= 9000


def test_a_filter_that_is_swapped_in_while_the_server_waits_stays(rig: Rig, server: Server) -> None:
    client = server.connect()
    assert (client("BF.ADD", "f", "old"), client("PEXPIRE", "f", 200)) == (1, 1)
    with locked(rig.store):
        time.sleep(0.2 + SWEEP)
        server.process.send_signal(signal.SIGSTOP)  # so that the build gets the lock first
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
    try:
        rig.tool("build", "f", "--replace", keys=["new"])
    finally:
        server.process.send_signal(signal.SIGCONT)
    client.talk("""
        BF.EXISTS f new -> YES
        TTL f -> :-1
    """)
    server.stop()
    assert rig.names() == ["f"]


def test_a_rename_and_back_by_the_tool_ends_the_deadline(rig: Rig, client: Client) -> None:
    assert (client("BF.ADD", "a", "key"), client("EXPIRE", "a", 5000)) == (1, 1)
    rig.tool("rename", "a", "b")
    assert client("TTL", "b") == -1
    rig.tool("rename", "b", "a")
    assert client("TTL", "a") == -1


def test_a_kill_in_a_rename_keeps_the_deadline(rig: Rig) -> None:
    server = rig.serve()
    client = server.connect()
    assert (client("BF.ADD", "a", "key"), client("EXPIRE", "a", 5000)) == (1, 1)
    for round_ in range(25):
        client.send((encode("RENAME", "a", "b") + encode("RENAME", "b", "a")) * 200)
        time.sleep(0.002 + round_ / 5000)
        server.stop(signal.SIGKILL)
        server = rig.serve()
        client = server.connect()
        gone, left = sorted(client("TTL", name) for name in "ab")
        assert gone == -2 and 4000 < left <= 5000


def test_a_rename_on_a_full_disk_keeps_the_deadline(rig: Rig) -> None:
    rig.store.mkdir()
    mount = f'mount -t tmpfs -o size=1m none "{rig.store}" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*on_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    server = rig.serve(under=on_small_disk)
    client = server.connect()
    assert (client("BF.ADD", "a", "key"), client("EXPIRE", "a", 5000)) == (1, 1)
    filler = Path(f"/proc/{server.process.pid}/root{rig.store}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(1 << 20))
    assert client("RENAME", "a", "b") == "OK"
    assert 4000 < client("TTL", "b") <= 5000


def test_a_mirror_has_the_deadlines(rig: Rig, client: Client) -> None:
    copy = rig.directory / "copy"
    for name in "kept", "persisted", "due":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
    rig.tool("mirror", copy)
    standby = rig.serve(EVERBLOOM_STORE=str(copy)).connect()
    assert all(4000 < standby("TTL", name) <= 5000 for name in ("kept", "persisted", "due"))

    assert (client("PERSIST", "persisted"), client("PEXPIRE", "due", 100)) == (1, 1)
    rig.servers[0].stop()
    rig.tool("mirror", copy)
    time.sleep(0.1 + SWEEP)
    standby.talk("""
        TTL persisted -> :-1
        TTL due -> :-2
        BF.EXISTS due a -> NO
        DEL due -> :0
        DBSIZE -> :2
    """)
    assert ids(copy) == ids(rig.store)
    rig.tool("mirror", copy)  # which a write to the copy would have made fail

    assert standby("PERSIST", "kept") == 1  # promotes it
    wait_until(lambda: len(ids(copy)) == 2)


def test_one_of_many_servers_sets_the_first_deadline(rig: Rig) -> None:
    rig.tool("create", "f")
    clients = [rig.serve().connect() for _ in range(3)]
    assert [client("TTL", "f") for client in clients] == [-1] * 3
    with ThreadPoolExecutor() as pool:
        with locked(rig.store):
            replies = pool.map(lambda client: client("EXPIRE", "f", 5000, "NX"), clients)
            time.sleep(0.1)
        assert sorted(replies) == [0, 0, 1]
    assert all(4000 < client("TTL", "f") <= 5000 for client in clients)


def test_the_tool_shows_the_deadline(rig: Rig, client: Client) -> None:
    assert client("BF.ADD", "f", "a") == 1
    assert rig.info("f")["deadline"] is None and "deadline" not in rig.tool("info", "f").split()
    assert client("PEXPIREAT", "f", 32503680000500) == 1
    assert rig.info("f")["deadline"] == 32503680000.5
    assert '"deadline": 32503680000.5' in rig.tool("list", "--json")
    assert "deadline            3000-01-01 00:00:00 UTC\n" in rig.tool("info", "f")
    assert client("PEXPIREAT", "f", 2**63 - 1) == 1
    assert client("PTTL", "f") > 2**62 and "292278994-08-17" in rig.tool("info", "f")


def leave_file(rig: Rig, name: str, seconds: float, suffix: str = "", says: str = "") -> Path:
    """As the server of release 1.1 does."""
    file = rig.store / "deadlines" / (Path(rig.info(name)["files"][0]).name[:16] + suffix)
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"{int((time.time() + seconds) * 1000)} {says or name}\n")
    return file


def test_the_files_of_release_1_1_are_taken_over(rig: Rig) -> None:
    kept = ["with space", "cleared", "renamed", "draft", "cut"]
    for name in *kept, "due", "dropped":
        rig.tool("add", "--create", name, keys=["a"])
    leave_file(rig, "with space", 5000)
    for name in "due", "cleared", "dropped":
        leave_file(rig, name, -1)
    leave_file(rig, "renamed", -1, says="draft")
    leave_file(rig, "draft", -1, suffix=".new")
    leave_file(rig, "cut", -1).write_text("17")
    rig.tool("clear", "cleared")
    rig.tool("drop", "dropped")

    server = rig.serve()
    client = server.connect()
    assert not (rig.store / "deadlines").exists()
    assert 4000 < client("TTL", "with space") <= 5000
    assert [client("TTL", name) for name in kept[1:]] == [-1] * 4
    assert client("EXISTS", "due", "dropped") == 0
    assert server.log.count("warning") == 1 and "holds no deadline" in server.log
    wait_until(lambda: len(ids(rig.store)) == len(kept))


def test_of_a_file_and_the_catalog_the_later_deadline_holds(rig: Rig) -> None:
    server = rig.serve()
    client = server.connect()
    for name in "longer", "shorter", "passed":
        assert (client("BF.ADD", name, "a"), client("EXPIRE", name, 5000)) == (1, 1)
        leave_file(rig, name, -1 if name == "shorter" else 9000)
    assert client("PEXPIRE", "passed", 300) == 1
    server.stop()
    time.sleep(0.3)
    client = rig.serve().connect()
    assert [round(client("TTL", name), -3) for name in ("longer", "shorter", "passed")] == [
        9000, 5000, 9000
    ]


def test_a_takeover_that_is_cut_short_loses_nothing(rig: Rig) -> None:
    names = [f"f{number}" for number in range(30)]
    for name in names:
        rig.tool("create", name, "--capacity", 10)
    files = [leave_file(rig, name, 5000) for name in names]
    with locked(rig.store):
        assert "gave up" in rig.refusal("--port", 0, under=["env", "EVERBLOOM_LOCK_TIMEOUT=1"])
    while left := sum(file.exists() for file in files):
        server = rig.launch()
        while sum(file.exists() for file in files) == left:
            assert server.process.poll() is None, server.log
        server.stop(signal.SIGKILL)
    client = rig.serve().connect()
    assert all(4000 < client("TTL", name) <= 5000 for name in names)


def test_files_in_a_mirror_are_not_taken_over(rig: Rig) -> None:
    """They are from before it was a mirror, and its source may have ended those deadlines."""
    copy = rig.directory / "copy"
    rig.tool("add", "--create", "f", keys=["a"])
    rig.tool("mirror", copy)
    leave_file(rig, "f", -1).parent.rename(copy / "deadlines")
    server = rig.serve(EVERBLOOM_STORE=str(copy))
    assert server.connect()("TTL", "f") == -1 and "mirror" in server.log.split("serving")[0]
    assert not (copy / "deadlines").exists()
    rig.tool("mirror", copy)
