import re
import runpy
import signal
import subprocess
import sys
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
    ids, without, guarded, saved, replayed, found, late = numbers_printed("cache_guard.py")
    assert without == ids == guarded + saved
    assert guarded < ids * 0.003
    assert replayed == found == late == 1000


def test_cache_guard_mends_an_unclean_filter(top, store, tool, tmp_path):
    recipe = SimpleNamespace(**runpy.run_path(str(top / "docs/examples/cache_guard.py")))
    (tmp_path / "filters").symlink_to(store.location)
    store.create("other", 10)
    users = recipe.Users(tmp_path, cache=None)
    users.register(recipe.profiles(0, 10))
    users.checkpoint()
    tool("mirror", tmp_path / "copy")  # unclean, as it is taken under a live writer
    users.register(recipe.profiles(10, 15))
    users.close()
    (tmp_path / "filters").unlink()
    (tmp_path / "copy").rename(tmp_path / "filters")
    assert everbloom.Store(tmp_path / "filters").list()[1].unclean

    users = recipe.Users(tmp_path, cache=None)
    assert users.replayed == 5 and all(users.known.check_many(recipe.profiles(0, 15)))
    assert (users.known.info().unclean, users.known.info().mark) == (False, "15")


def test_duplicate_orders(numbers_printed):
    _, accepted_once, orders, unlucky_accepted = numbers_printed("duplicate_orders.py")
    assert accepted_once == orders == 25
    assert unlucky_accepted == 1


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
