import multiprocessing
import os
import pickle
import re
import runpy
import signal
import socket
import subprocess
import tempfile
import threading
import time

import pytest

import everbloom
from everbloom.compat import BloomFilter

PASSWORD = "correct-horse"


@pytest.fixture
def server(top, tmp_path, monkeypatch):
    monkeypatch.setenv("EVERBLOOM_REDIS_TIMEOUT", "4")  # two tests wait it out
    start = runpy.run_path(str(top / "docs/examples/cache_guard.py"))["redis_server"]
    with start(tmp_path) as client:
        client.config_set("requirepass", PASSWORD)
        yield client


@pytest.fixture
def url(server):
    return f"redis://:{PASSWORD}@127.0.0.1:{server.connection_pool.connection_kwargs['port']}"


@pytest.fixture
def tls_url(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /O=test".split()
    files = "-keyout", key, "-out", certificate
    subprocess.run(["openssl", *request, "-addext=subjectAltName=IP:127.0.0.1", *files], check=True)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    server.config_set("tls-cert-file", str(certificate), "tls-key-file", str(key))
    server.config_set("tls-auth-clients", "no", "tls-port", port)
    monkeypatch.setenv("EVERBLOOM_REDIS_CA", str(certificate))
    return f"rediss://:{PASSWORD}@127.0.0.1:{port}/2"


@pytest.fixture
def unix_url():
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        path = f"{directory}/socket"
        options = "--port", "0", "--unixsocket", path, "--save", "", "--requirepass", PASSWORD
        with subprocess.Popen(["redis-server", *options], stdout=subprocess.PIPE) as server:
            try:
                assert any(b"ready to accept" in line.lower() for line in server.stdout)
                yield f"unix://:{PASSWORD}@{path}?db=2"
            finally:
                server.terminate()


@pytest.fixture(params=["url", "tls_url", "unix_url"])
def any_url(request):
    return request.getfixturevalue(request.param)


def test_a_client_certificate(tls_url, server, run, tmp_path, monkeypatch):
    certificate = str(tmp_path / "certificate")
    server.config_set("tls-ca-cert-file", certificate, "tls-auth-clients", "yes")
    with pytest.raises(everbloom.Error, match="wants a client certificate"):
        everbloom.Store(tls_url)
    monkeypatch.setenv("EVERBLOOM_REDIS_CERT", certificate)
    monkeypatch.setenv("EVERBLOOM_REDIS_KEY", str(tmp_path / "key"))
    assert everbloom.Store(tls_url).create("seen", 1000).add("a")
    found = run(os.environ["EVERBLOOM"], "--store", tls_url, "check", "seen", "--key", "a")
    assert found.stdout == b"a\n"


def add_three(shared):
    return shared.add_many(["a", "b", "c"])


def test_redis_refuses_a_static_filter(url, server, store, tmp_path):
    with pytest.raises(everbloom.UnsupportedError, match="static"):
        everbloom.Store(url).build("blocked", ["a"])
    store.build("blocked", ["a"]).export(tmp_path / "export")
    with pytest.raises(everbloom.UnsupportedError, match="static"):
        everbloom.Store(url).import_("blocked", tmp_path / "export")
    assert server.dbsize() == 0


def test_redis_refuses_what_only_a_local_store_has(url, server):
    store = everbloom.Store(url)
    for call in store.sync, store.totals, store.names, lambda: store.create("f", max_bytes="1G"):
        with pytest.raises(everbloom.UnsupportedError):
            call()
    assert server.dbsize() == 0
    everbloom.begin_adds([store.create("f", 100)])


def test_a_filter_lives_in_redis(url, server):
    store = everbloom.Store(url)
    with store.create("seen", 1000) as seen:
        assert [seen.add("é"), seen.add(b"\xc3\xa9"), "é" in seen] == [True, False, True]
        assert seen.check_many(["é", "e"]) == [True, False]
        assert len(seen) == 1
    assert [info.name for info in store.list()] == ["seen"] and server.dbsize() > 0
    assert "é" in BloomFilter(1000, 1e-4, store=url, name="seen")


def test_fromfile_compares_the_file_with_a_name_in_redis(url, tmp_path):
    private = BloomFilter(1000)
    private.add("a")
    private.tofile(tmp_path / "file")
    BloomFilter.fromfile(tmp_path / "file", store=url, name="seen").add("b")
    assert "b" in BloomFilter.fromfile(tmp_path / "file", store=url, name="seen")
    private.add("c")
    private.tofile(tmp_path / "file")
    with pytest.raises(everbloom.MismatchError, match="lacks keys"):
        BloomFilter.fromfile(tmp_path / "file", store=url, name="seen")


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


def test_the_tool_warns_of_an_eviction_policy(url, server, run, tmp_path):
    def warnings(*arguments):
        done = run(os.environ["EVERBLOOM"], *arguments, EVERBLOOM_STORE=url)
        return done.stderr.count(b"allkeys-")

    server.config_set("maxmemory-policy", "volatile-lru")
    assert warnings("create", "a", "--capacity", "1000") == 0
    server.config_set("maxmemory-policy", "allkeys-lru")
    assert warnings("create", "b", "--capacity", "1000") == 1
    assert [warnings("add", "c", "--create", "--key", "k") for _ in range(2)] == [1, 0]
    assert warnings("export", "a", tmp_path / "export") == 0
    assert warnings("import", "d", tmp_path / "export") == 1


def test_metrics_claim_only_what_redis_knows(any_url, run):
    store = everbloom.Store(any_url)
    began = time.time()
    with store.create("seen", 1000, 1e-6) as seen:
        add_three(seen)
        size = seen.info().bytes
    text = run(os.environ["EVERBLOOM"], "--store", any_url, "metrics").stdout.decode()
    found = re.findall(r'^everbloom_(\w+){filter="seen"} (.*)$', text, re.MULTILINE)
    gauges = {name: float(value) for name, value in found}
    assert began - 1 < gauges.pop("last_sync_timestamp_seconds") <= time.time()
    assert gauges.pop("error_rate") < 1e-6
    assert gauges == {  # and no "unclean", as a failover would go unseen
        "readable": 1,
        "keys": 3,
        "capacity_keys": 1000,
        "over_capacity": 0,
        "size_bytes": size,
        "target_error_rate": 1e-6,
        "added_keys": 0,
        "allowed_keys": 0,
    }


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pickled_handle_connects_again(any_url, method):
    seen = everbloom.Store(any_url).create("seen", 1000)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(add_three, [seen, seen]) == [[True] * 3, [False] * 3]
    assert "a" in seen


def test_a_url_from_the_environment_travels_in_the_pickle(url, monkeypatch, tmp_path):
    monkeypatch.setenv("EVERBLOOM_STORE", url)
    pickled = pickle.dumps(everbloom.Store().create("seen", 1000))
    monkeypatch.setenv("EVERBLOOM_STORE", str(tmp_path))
    assert pickle.loads(pickled).add("a")


def test_the_store_label_has_no_password(any_url, run):
    store = everbloom.Store(any_url)
    store.create("seen", 1000).close()
    done = run(os.environ["EVERBLOOM"], "--store", any_url, "metrics", "--store-label")
    text = done.stdout.decode()
    assert f'{{filter="seen",store="{store.location}"}}' in text and PASSWORD not in text


def test_the_password_is_never_shown(any_url):
    url = any_url
    store = everbloom.Store(url)
    seen = store.create("seen", 1000)
    shown = [store, store.location, seen, seen.info()]
    for bad in url, url.replace(PASSWORD, PASSWORD + "x"), url + "x", "x" + url:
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


def test_the_store_tells_of_an_eviction_policy(url, server):
    store = everbloom.Store(url)
    assert not store.may_evict
    server.config_set("maxmemory-policy", "allkeys-lru")
    assert store.may_evict


def test_dynamic_filters_are_refused_and_if_absent_is_a_plain_add(url):
    store = everbloom.Store(url)
    with pytest.raises(everbloom.UnsupportedError, match="dynamic"):
        store.create("f", kind="dynamic")
    fixed = store.create("f", 100)
    assert fixed.add_if_absent("a") and fixed.add_many_if_absent(["a", "b"]) == [False, True]
    with pytest.raises(everbloom.UnsupportedError):
        fixed.key_count("a")
