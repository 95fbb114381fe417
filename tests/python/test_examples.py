import re
import runpy
import signal
import sqlite3
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

import everbloom


@pytest.fixture
def numbers_printed(top, run):
    def numbers_printed(script):
        done = run(sys.executable, top / "docs/examples" / script)
        assert done.stderr == b""
        return [int(number) for number in re.findall(rb"\d+", done.stdout)]

    return numbers_printed


def test_cache_guard(numbers_printed):
    printed = numbers_printed("cache_guard.py")
    ids, without, guarded, saved, replayed, found, late, passing, deleted = printed
    assert without == ids == guarded + saved
    assert guarded < ids * 0.003
    assert replayed == found == late == 1000
    assert (passing, deleted) == (0, 20)


class Cache(dict):
    def set(self, name, value, ex):
        self[name] = value

    def delete(self, name):
        self.pop(name, None)


@pytest.fixture
def guard(top, tmp_path):
    recipe = SimpleNamespace(**runpy.run_path(str(top / "docs/examples/cache_guard.py")))
    recipe.start = lambda: recipe.Users(tmp_path, Cache())
    return recipe


def test_cache_guard_mends_an_unclean_filter(guard, store, tool, tmp_path):
    (tmp_path / "filters").symlink_to(store.location)
    store.create("other", 10)
    users = guard.start()
    users.register(guard.profiles(0, 10))
    users.checkpoint()
    tool("mirror", tmp_path / "copy")  # unclean, as it is taken under a live writer
    users.register(guard.profiles(10, 15))
    users.delete("user-0")
    users.delete("user-1")
    users.register(guard.profiles(1, 2))
    users.close()
    (tmp_path / "filters").unlink()
    (tmp_path / "copy").rename(tmp_path / "filters")
    assert everbloom.Store(tmp_path / "filters").list()[1].unclean

    users = guard.start()
    assert users.replayed == 6 and all(users.known.check_many(guard.profiles(1, 15)))
    assert (users.known.info().unclean, users.known.info().mark) == (False, "16")
    # The lost removes cost only a query each, and the replay counted a name that was present.
    assert users.known.key_counts(["user-0", "user-1"]) == [1, 2] and users.get("user-0") is None
    users.delete("user-14")
    assert "user-14" not in users.known


def test_cache_guard_removes_once_and_only_after_a_commit(guard):
    users = guard.start()
    users.register({"ann": "a", "bob": "b"})
    with pytest.raises(sqlite3.IntegrityError):
        users.register({"cat": "c", "ann": "again"})
    assert users.known.key_counts(["ann", "cat"]) == [2, 1] and users.get("ann") == "a"
    for name in "ann", "ann", "cat":
        users.delete(name)
    assert users.known.key_counts(["ann", "cat"]) == [1, 1] and users.get("ann") is None

    users.db.executescript(  # a reference that fails only at the commit
        "PRAGMA foreign_keys = ON; CREATE TABLE posts"
        " (author REFERENCES users (name) DEFERRABLE INITIALLY DEFERRED);"
        "INSERT INTO posts VALUES ('bob')"
    )
    with pytest.raises(sqlite3.IntegrityError):
        users.delete("bob")
    assert users.get("bob") == "b"
    users.close()
    assert guard.start().known.key_count("bob") == 1


KILLED_GUARD = """
import os, pathlib, runpy, sys, types
recipe, directory, work, step = sys.argv[1:]
cache = types.SimpleNamespace(delete=lambda name: None)
users = runpy.run_path(recipe)["Users"](pathlib.Path(directory), cache)

def kill_at_step(frame, event, argument):
    if f"{event} {getattr(argument, '__name__', '')}" == step:
        os.kill(os.getpid(), 9)

sys.setprofile(kill_at_step)
eval(work)
"""


@pytest.mark.parametrize(
    "work, step, rows",
    [
        ("users.register({'bob': 'b'})", "c_call add_many", {"ann": "a"}),
        ("users.register({'bob': 'b'})", "c_return executemany", {"ann": "a"}),
        ("users.delete('ann')", "c_return execute", {"ann": "a"}),
        ("users.delete('ann')", "c_call remove", {}),
        ("users.rebuild()", "c_call rename", {"ann": "a"}),
    ],
)
def test_cache_guard_hides_no_row_after_a_kill(guard, top, tmp_path, work, step, rows):
    users = guard.start()
    users.register({"ann": "a"})
    users.checkpoint()
    script = top / "docs/examples/cache_guard.py"
    killed = subprocess.run([sys.executable, "-c", KILLED_GUARD, script, tmp_path, work, step])
    assert killed.returncode == -signal.SIGKILL
    assert dict(users.db.execute("SELECT name, profile FROM users")) == rows
    names = ["ann", "bob"]
    assert users.known.check_many(names) == [True, step == "c_return executemany"]
    assert [users.get(name) for name in names] == [rows.get(name) for name in names]
    users.rebuild()
    assert users.known.key_counts(names) == [name in rows for name in names]


@pytest.mark.parametrize("step", ["c_return add_many", "c_call remove"])
def test_cache_guard_hides_no_row_when_a_rebuild_meets_a_write(guard, step):
    """Without the lock, the new filter would miss the add, or get a remove of the old row."""

    def rebuild():
        other = guard.start()
        if step == "c_call remove":
            other.register({"ann": "back"})
        other.rebuild()

    def meet(frame, event, argument):
        if f"{event} {getattr(argument, '__name__', '')}" == step:
            sys.setprofile(None)
            rival.start()
            rival.join(0.3)  # in vain, if it waits as it must

    users, rival = guard.start(), threading.Thread(target=rebuild)
    if step == "c_call remove":
        users.register({"ann": "a"})
    sys.setprofile(meet)
    users.delete("ann") if step == "c_call remove" else users.register({"ann": "back"})
    rival.join()
    assert users.get("ann") == "back" and users.known.key_count("ann") == 1


def test_duplicate_orders(numbers_printed):
    clicks, once, orders, unlucky, declined, retried = numbers_printed("duplicate_orders.py")
    assert once == orders == 25
    assert (unlucky, declined, retried) == (1, clicks, 1)


def test_duplicate_orders_releases_only_what_it_won(top, store):
    recipe = SimpleNamespace(**runpy.run_path(str(top / "docs/examples/duplicate_orders.py")))
    recent, db = store.create("orders", kind="dynamic", ttl="24h"), sqlite3.connect(":memory:")
    db.execute("CREATE TABLE orders (id TEXT PRIMARY KEY)")
    recent.add("taken")  # by a submission that is under way, or that died before its commit
    for order in "mine", "taken":
        with pytest.raises(recipe.Declined):
            recipe.submit(recent, db, order, "empty")
    assert recent.check_many(["mine", "taken"]) == [False, True]
    for order in "mine", "taken":
        assert [recipe.submit(recent, db, order, "good") for _ in range(2)] == [True, False]
        assert not recipe.submit(recent, db, order, "empty") and order in recent


def test_crawler(numbers_printed):
    before, after, distinct, pages, twice = numbers_printed("crawler.py")
    assert before > 0 and after > 0
    assert before + after == distinct == pages
    assert twice == 0


def test_daily_parquet(numbers_printed):
    pytest.importorskip("polars")
    read, ids, written, ids_written = numbers_printed("daily_parquet.py")
    assert read > ids == written == ids_written


KILLED_RUN = """
import os, pathlib, runpy, sys, everbloom
recipe, directory, step = sys.argv[1], pathlib.Path(sys.argv[2]), sys.argv[3]
deduplicate = runpy.run_path(recipe)["deduplicate"]

def kill_at_step(frame, event, argument):
    if f"{event} {frame.f_code.co_name}" == step:
        os.kill(os.getpid(), 9)

sys.setprofile(kill_at_step)
deduplicate(directory / "inbox", directory / "outbox", everbloom.Store(directory / "store"))
"""


@pytest.mark.parametrize("step", ["call publish", "call rename", "return publish", "lost filter"])
def test_daily_parquet_survives_a_kill(top, store, tmp_path, step):
    pl = pytest.importorskip("polars")
    script = top / "docs/examples/daily_parquet.py"
    deduplicate = runpy.run_path(str(script))["deduplicate"]
    inbox, outbox = tmp_path / "inbox", tmp_path / "outbox"
    inbox.mkdir()

    def arrive(day, ids):
        pl.DataFrame({"id": ids}).write_parquet(inbox / f"{day}.parquet")

    arrive("03-02", ["a", "b", "a", None])
    deduplicate(inbox, outbox, store)
    arrive("03-01", ["b", "c", None, None, "d"])  # late
    if step == "lost filter":
        store.drop("ids")
    else:
        killed = subprocess.run([sys.executable, "-c", KILLED_RUN, script, tmp_path, step])
        assert killed.returncode == -signal.SIGKILL
    arrive("03-03", ["d", "e", "a"])
    arrive("03-04", ["e"])
    for _ in range(2):
        deduplicate(inbox, outbox, store)
        written = [pl.read_parquet(path)["id"].to_list() for path in sorted(outbox.glob("0*"))]
        assert written == [["a", "b", None], ["c", None, None, "d"], ["e"], []]


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({}, ("spider", "growing", 100_000, 1e-6, None)),
        ({"NAME": "n", "CAPACITY": "1e3", "ERROR_RATE": "0.01"}, ("n", "fixed", 1000, 0.01, None)),
        ({"TTL": "60", "CAPACITY": 50}, ("spider", "expiring", 50, 1e-6, 60)),
        ({"FAST": "True", "CAPACITY": 50}, ("spider", "fixed", 50, 1e-6, None)),
    ],
)
def test_scrapy_settings_size_the_filter(store, settings, expected):
    from scrapy import Request, Spider
    from scrapy.utils.test import get_crawler

    from everbloom.scrapy import DupeFilter

    settings = {f"EVERBLOOM_{name}": value for name, value in settings.items()}
    crawler = get_crawler(Spider, {"EVERBLOOM_STORE": store.location, **settings})
    crawler.spider = SimpleNamespace(name="spider")
    dupes = DupeFilter.from_crawler(crawler)
    requests = [Request(f"http://127.0.0.1/?{query}") for query in ("a=1&b=2", "b=2&a=1", "a=2")]
    assert [dupes.request_seen(request) for request in requests] == [False, True, False]
    dupes.close("finished")
    (info,) = store.list()
    assert (info.name, info.kind, info.capacity, info.error_rate, info.ttl) == expected
    assert info.fast == ("EVERBLOOM_FAST" in settings)
