import fcntl
import os
import pickle

import pytest

import everbloom


def numbers(start, stop):
    return [str(number) for number in range(start, stop)]


def test_when_full_fail_refuses_new_keys_until_the_filter_grows(store):
    small = store.create("small", 1000, 1e-9, when_full="fail")
    with pytest.raises(everbloom.FullError, match="small") as raised:
        small.add_many(numbers(0, 1500))
    assert raised.value.results == [True] * 1000 + [False] * 500
    assert not any(small.check_many(numbers(1000, 1500)))
    for handle in small, store.open("small", when_full="fail"), pickle.loads(pickle.dumps(small)):
        assert handle.add("0") is False
        with pytest.raises(everbloom.FullError):
            handle.add("new")

    assert (store.format_version, small.info().grown) == (1, False)
    store.grow("small")
    assert small.add_many(numbers(0, 9000)) == [False] * 1000 + [True] * 8000
    info = store.create("small", 1000, 1e-9, exist_ok=True).info()
    assert (info.kind, info.grown, info.old_part_count, info.count) == ("growing", True, 1000, 9000)
    assert store.format_version == 2


def test_bad_requests_are_refused(store):
    with pytest.raises(everbloom.InvalidError, match="when_full"):
        store.create("f", when_full="stop")
    with pytest.raises(everbloom.InvalidError, match="ttl"):
        store.create("f", "auto")
    assert store.list() == []
    store.create("counts", 10, kind="counting")
    with pytest.raises(everbloom.UnsupportedError):
        store.grow("counts")
    with pytest.raises(everbloom.NotFoundError):
        store.grow("f")


def test_auto_capacity(store, tool):
    assert store.create("events", "auto", ttl=3600).info().auto_capacity
    assert not store.create("plain", ttl=3600).info().auto_capacity
    tool("create", "events", "--ttl", "1h", "--capacity", "auto", "--if-missing")
    with pytest.raises(everbloom.MismatchError):
        store.create("events", ttl=3600, exist_ok=True)


def test_the_warning_gives_a_rate_only_above_the_target(store):
    small = store.create("small", 100)
    with pytest.warns(everbloom.CapacityWarning, match="more keys will cost.*grow"):
        small.add_many(numbers(0, 150))
    small.add_many(numbers(150, 100_000))
    with pytest.warns(everbloom.CapacityWarning, match=r"is now (1|0\.9\d), not 0\.0001"):
        store.open("small")
    store.grow("small")
    with pytest.warns(everbloom.CapacityWarning, match="overfull when it grew"):
        store.open("small")


def test_a_held_lock_ends_in_a_timeout(store, seen, python):
    code = """
import everbloom, sys
try:
    everbloom.Store(sys.argv[1]).create("other")
except everbloom.LockTimeoutError as error:
    print(isinstance(error, TimeoutError))
"""
    directory = os.open(store.location, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        assert python(code, store.location, EVERBLOOM_LOCK_TIMEOUT="1") == "True"
    finally:
        os.close(directory)
