import multiprocessing
import os
import pickle
import runpy
import signal
import threading

import pytest

import everbloom
from everbloom.compat import BloomFilter

PASSWORD = "correct-horse"


@pytest.fixture
def server(top, tmp_path):
    start = runpy.run_path(str(top / "docs/examples/cache_guard.py"))["redis_server"]
    with start(tmp_path) as client:
        client.config_set("requirepass", PASSWORD)
        yield client


@pytest.fixture
def url(server):
    return f"redis://:{PASSWORD}@127.0.0.1:{server.connection_pool.connection_kwargs['port']}"


def add_three(shared):
    return shared.add_many(["a", "b", "c"])


def test_redis_refuses_a_static_filter(url, server, store, tmp_path):
    with pytest.raises(everbloom.UnsupportedError, match="static"):
        everbloom.Store(url).build("blocked", ["a"])
    store.build("blocked", ["a"]).export(tmp_path / "export")
    with pytest.raises(everbloom.UnsupportedError, match="static"):
        everbloom.Store(url).import_("blocked", tmp_path / "export")
    assert server.dbsize() == 0


def test_a_filter_lives_in_redis(url, server):
    store = everbloom.Store(url)
    with store.create("seen", 1000) as seen:
        assert [seen.add("é"), seen.add(b"\xc3\xa9"), "é" in seen] == [True, False, True]
        assert seen.check_many(["é", "e"]) == [True, False]
        assert len(seen) == 1
    assert [info.name for info in store.list()] == ["seen"] and server.dbsize() > 0
    assert "é" in BloomFilter(1000, 1e-4, store=url, name="seen")


def test_the_tool_warns_of_each_new_fast_filter(url, run):
    def warnings(*arguments):
        done = run(os.environ["EVERBLOOM"], *arguments, EVERBLOOM_STORE=url)
        return done.stderr.count(b"release 1.0 cannot use it")

    fast = ("--capacity", "1000", "--fast")
    assert warnings("create", "plain", "--capacity", "1000") == 0
    assert warnings("create", "a", *fast) == 1
    assert warnings("create", "a", "--if-missing", *fast) == 0
    assert [warnings("add", "b", "--create", "--key", "k", *fast) for _ in range(2)] == [1, 0]
    store = everbloom.Store(url)
    assert store.format_version == 1 and store.open("b").info().fast and "k" in store.open("b")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pickled_handle_connects_again(url, method):
    seen = everbloom.Store(url).create("seen", 1000)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(add_three, [seen, seen]) == [[True] * 3, [False] * 3]
    assert "a" in seen


def test_a_url_from_the_environment_travels_in_the_pickle(url, monkeypatch, tmp_path):
    monkeypatch.setenv("EVERBLOOM_STORE", url)
    pickled = pickle.dumps(everbloom.Store().create("seen", 1000))
    monkeypatch.setenv("EVERBLOOM_STORE", str(tmp_path))
    assert pickle.loads(pickled).add("a")


def test_the_password_is_never_shown(url, server):
    store = everbloom.Store(url)
    seen = store.create("seen", 1000)
    shown = [store, store.location, seen, seen.info()]
    for bad in url, url.replace(PASSWORD, PASSWORD + "x"), url + "x", "rediss" + url[5:]:
        with pytest.raises(everbloom.Error) as raised:
            everbloom.Store(bad).open("missing")
        shown.append(raised.value)
    assert PASSWORD not in repr(shown)


def test_a_dead_server_is_an_error_not_an_absent_key(url, server):
    seen = everbloom.Store(url).create("seen", 1000, sync_on_close=False)
    server.shutdown(nosave=True)
    with pytest.raises(ConnectionError) as raised:
        "a" in seen
    assert PASSWORD not in str(raised.value)


def test_waiting_for_the_server_releases_the_gil(url, server):
    seen = everbloom.Store(url).create("seen", 1000)
    pid = server.info()["process_id"]
    os.kill(pid, signal.SIGSTOP)
    wake = threading.Timer(0.05, os.kill, (pid, signal.SIGCONT))  # which needs the GIL
    wake.start()
    assert seen.add("a")
    wake.join()
