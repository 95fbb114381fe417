"""Stores with many filters, and a limit on a handle's growth."""

import os
import pickle
import shutil
import tempfile
import threading
import time
from datetime import timedelta

import pytest

import everbloom

MANY = 20_000 if os.environ.get("LONG_SWEEPS") else 2000

KEEP_OPEN = """
import resource, sys, everbloom
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
store = everbloom.Store(sys.argv[1])
filters = [store.create(str(number), 100, 1e-6) for number in range(int(sys.argv[2]))]
everbloom.begin_adds(filters)
print(sum(each.add(number) for number, each in enumerate(filters)))
"""


def commits(store):
    """Changes with each commit to the catalog."""
    with open(os.path.join(store.location, "catalog.mdb"), "rb") as file:
        return file.read(8192)


def is_clean(store, name):
    """A filter's first add makes a commit only if it was left clean."""
    before = commits(store)
    with store.open(name, sync_on_close=False) as opened:
        opened.add("probe")
    return commits(store) != before


@pytest.fixture
def in_memory():
    directory = tempfile.mkdtemp(dir="/dev/shm")
    yield everbloom.Store(directory)
    shutil.rmtree(directory)


def test_thousands_stay_open_on_few_descriptors_and_exit_leaves_them_clean(in_memory, python):
    assert python(KEEP_OPEN, in_memory.location, str(MANY)) == str(MANY)
    assert in_memory.totals().filters == MANY
    for number in 0, 31, 32, MANY - 1:
        assert number in in_memory.open(str(number), read_only=True)
        assert is_clean(in_memory, str(number))


def is_mapped(store):
    with open("/proc/self/maps") as maps:
        return any(store.location in line and ".seg" in line for line in maps)


def test_a_filter_rests_until_its_next_call(in_memory):
    with in_memory.create("seen", 100, 1e-6) as seen:
        seen.add("key")
        seen.rest()
        assert not is_mapped(in_memory)
        assert "key" in seen and is_mapped(in_memory)
    with pytest.raises(ValueError, match="closed"):
        seen.rest()


def test_a_rest_is_put_off_until_the_running_calls_end(in_memory):
    def export():
        seen._export(writing)
        os.close(writing)

    reading, writing = os.pipe()
    with in_memory.create("seen", 1_000_000) as seen, open(reading, "rb") as pipe:
        seen.add_many(list(range(500_000)))
        thread = threading.Thread(target=export)
        thread.start()
        pipe.read(1)  # the export has begun, and the pipe cannot hold the rest
        seen.rest()
        pipe.read()
        thread.join()
        assert not is_mapped(in_memory) and 0 in seen


def test_resting_is_safe_beside_other_threads_calls(in_memory):
    def check():
        answers.extend(all(seen.check_many(["key"] * 4000)) for _ in range(50))

    answers = []
    with in_memory.create("seen", 100, 1e-6) as seen:
        seen.add("key")
        threads = [threading.Thread(target=check) for _ in range(2)]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            seen.rest()
            time.sleep(0)
    assert answers == [True] * 100


def test_one_commit_begins_the_adds_and_one_sync_cleans_what_is_closed(in_memory):
    filters = [in_memory.create(name, 100, sync_on_close=False) for name in "abc"]
    everbloom.begin_adds(iter(filters))
    before = commits(in_memory)
    assert all([each.add("key") for each in filters]) and commits(in_memory) == before
    filters[0].close()
    assert not is_clean(in_memory, "a")
    in_memory.sync()
    assert is_clean(in_memory, "a") and not is_clean(in_memory, "b")


def test_begin_adds_refuses_what_cannot_be_added_to(store, seen):
    everbloom.begin_adds([])
    closed = store.open("seen")
    closed.close()
    before = commits(store)
    for other, error in [
        ("seen", TypeError),
        (closed, ValueError),
        (store.open("seen", read_only=True), everbloom.ReadOnlyError),
    ]:
        with pytest.raises(error):
            everbloom.begin_adds([seen, other])
    assert commits(store) == before
    seen.add("key")
    seen.close()  # at once, as no call still counts as running
    assert is_clean(store, "seen")
    with pytest.raises(everbloom.ReadOnlyError):
        everbloom.Store(store.location, read_only=True).sync()


def test_names_and_totals_agree_with_the_list(store):
    assert store.names() == [] and store.totals() == everbloom.Totals(0, 0, 0, None, 0)
    for name in "é", "b c", "a":
        store.create(name, 1000).close()
    store.set_deadline("a", timedelta(days=1))
    assert store.names() == [info.name for info in store.list()] == ["a", "b c", "é"]
    totals = store.totals()
    assert (totals.filters, totals.deadlines, totals.mean_deadline) == (3, 1, store.deadline("a"))
    assert totals.bytes == sum(info.bytes for info in store.list())
    store.rename("é", "e")
    assert store.totals().names_checksum != totals.names_checksum
    store.set_deadline("a", time.time() - 1)
    assert store.names() == ["b c", "e"] and store.totals().mean_deadline is None


@pytest.mark.parametrize("kind", ["growing", "dynamic"])
@pytest.mark.parametrize("add", ["add_many", "load"])
def test_max_bytes_stops_a_handle_and_its_pickle_from_growing_the_filter(store, kind, add):
    limited = store.create("f", 1000, kind=kind, max_bytes="100K")
    limited.add_many(range(1000))
    for handle in limited, pickle.loads(pickle.dumps(limited)), store.open("f", max_bytes=100_000):
        with pytest.raises(everbloom.NoSpaceError, match="may not grow"):
            getattr(handle, add)(range(1000, 200_000))
    assert len(limited.info().files) > 1 and limited.info().bytes <= 100 * 1024
    assert all(limited.check_many(range(1000)))
    store.open("f").add_many(range(200_000))
    assert all(limited.check_many(range(200_000)))


@pytest.mark.parametrize("max_bytes", [0, -1, 1.5, "much", 2**64, 4096])
def test_a_max_bytes_that_cannot_hold_makes_no_filter(store, max_bytes):
    with pytest.raises(everbloom.InvalidError, match="max_bytes"):
        store.create("f", exist_ok=True, max_bytes=max_bytes)
    assert store.names() == []
