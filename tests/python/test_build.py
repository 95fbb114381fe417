import itertools
import os
import signal

import pytest

import everbloom


@pytest.fixture
def old(store):
    """A filter that must come through the test whole, with no file left beside it."""
    with store.build("blocked", ["old"], error_rate=1e-9) as built:
        files = sorted(os.listdir(store.location))
        yield built
        assert built.check_many(["old", "1"]) == [True, False]
        assert sorted(os.listdir(store.location)) == files


@pytest.mark.parametrize("count", [0, 1, 16384, 200_000])
def test_every_key_is_found(store, count):
    keys = (str(i % count) for i in range(2 * count))
    with store.build("blocked", keys, buffer=2**20) as built:
        assert all(built.check_many(b"%d" % i for i in range(count)))
        assert sum(built.check_many(f"other {i}" for i in range(100_000))) < 30
        info = built.info()
        assert (info.kind, info.capacity, info.count, info.added) == ("static", count, count, 0)


def test_options_adds_and_replacement(store):
    with store.build("blocked", ["A"], error_rate=1e-9, ignore_case=True, seed=7) as first:
        assert first.add_many(["a", "b"]) == [False, True]
        assert (first.info().added, first.info().seed, first.info().error_rate) == (1, 7, 1e-9)
        with pytest.raises(everbloom.ExistsError):
            store.build("blocked", ["c"])
        store.build("blocked", ["c"], replace=True).close()
        assert first.check_many(["a", "b", "c"]) == [False, False, True]


@pytest.mark.parametrize("keys", ["1", b"1", 1, ["1", None]])
def test_what_is_no_list_of_keys(store, old, keys):
    with pytest.raises(TypeError):
        store.build("blocked", keys, replace=True)


@pytest.mark.parametrize("options", [{"buffer": 0}, {"buffer": -1}, {"error_rate": 2}])
def test_bad_options(store, old, options):
    with pytest.raises(everbloom.InvalidError):
        store.build("blocked", ["1"], replace=True, **options)


def test_an_iterable_that_raises_abandons_the_build(store, old):
    def keys():
        yield from map(str, range(200_000))
        raise ConnectionError

    with pytest.raises(ConnectionError):
        store.build("blocked", keys(), replace=True, buffer=2**20)


def test_ctrl_c_abandons_the_build(store, old):
    interrupt = map(str, map(os.kill, [os.getpid()], [signal.SIGINT]))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            store.build("blocked", itertools.chain(["1"], interrupt), replace=True)
    finally:
        signal.signal(signal.SIGINT, before)
