"""The recipes for tenants, a web app's block list, shipping a list, and Node."""

import functools
import http.server
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import threading
from http.client import IncompleteRead
from pathlib import Path
from types import SimpleNamespace

import pytest

import everbloom


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """The recipes find the tool and the library as they would installed ones."""
    build = Path(os.environ["EVERBLOOM"]).parent
    monkeypatch.setenv("PATH", str(build), prepend=":")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / ".libs"), prepend=":")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def examples(top):
    return top / "docs/examples"


@pytest.fixture
def load(examples):
    return lambda script: SimpleNamespace(**runpy.run_path(str(examples / script)))


@pytest.fixture
def site(tmp_path):
    """Serves a directory. With `cut` set, it hangs up that many bytes before a file's end."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            body = source.read()
            output.write(body[: len(body) - site.cut])

        def log_message(self, *arguments):
            pass

    site = SimpleNamespace(directory=tmp_path / "www", cut=0)
    site.directory.mkdir()
    handler = functools.partial(Handler, directory=site.directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield site
        server.shutdown()


def lines(done):
    return done.stdout.decode().splitlines()


def numbers(line):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", line)]


def names(first, end, form="{}"):
    return "".join(form.format(f"ads-{n}.example") + "\n" for n in range(first, end))


def test_tenants(run, examples):
    # In memory, as each of the 2,000 creates waits for the disk.
    done = run(sys.executable, examples / "tenants.py", TMPDIR="/dev/shm")
    assert done.stderr == b""
    given, one, each, default, batch, count, limit, dropped = lines(done)
    tenants, _, _, keys = numbers(given)
    assert tenants == 2000
    assert 2 * keys < numbers(one)[0] * 1e6 < 16 * keys
    assert 8192 * tenants < numbers(each)[0] * 1e6 < 16384 * tenants
    assert numbers(default)[0] > 20 * numbers(each)[0]
    assert batch.endswith("[False, True, True, True]")
    assert numbers(count) == [100, 500]
    assert 100_000 < numbers(limit)[0] < 400_000
    assert dropped.endswith("[False, True]")


def test_tenants_with_odd_names_stay_apart(load, store, tmp_path):
    recipe = load("tenants.py")
    rows = [("a\x1fb", "c"), ("a", "b\x1fc"), ("a%1Fb", "c"), ("é/\0", "c"), ("é/", "")]
    for new in True, False:  # the second time, as after a restart
        one, each = recipe.OneFilter(everbloom.Store(tmp_path / "one")), recipe.FilterEach(store)
        assert [one.has(*row) for row in rows] == [each.has(*row) for row in rows] == [not new] * 5
        assert one.add_many(rows) == [new] * 5
        assert [each.add_many(tenant, [key]) for tenant, key in rows] == [[new]] * 5
        one.close()
        each.close()
    assert all(info.last_sync for info in store.list())


def test_a_tenant_that_was_dropped_and_came_back_is_found(load, store):
    recipe = load("tenants.py")
    reader, writer, admin = (recipe.FilterEach(store) for _ in range(3))
    assert writer.add_many("shop", ["old"]) == [True] and reader.has("shop", "old")
    admin.drop("shop")
    assert not admin.has("shop", "old") and store.names() == []  # a check makes no filter
    assert writer.add_many("shop", iter(["new"])) == [True]
    assert reader.has("shop", "new") and not reader.has("shop", "old")


def test_url_blocklist(run, examples):
    monday, asked, blocked, *later = lines(run(sys.executable, examples / "url_blocklist.py"))
    assert numbers(asked)[-1] == numbers(blocked)[-1] > 0
    statuses = [" ".join(re.findall(r" (\d{3})\b", line)) for line in (monday, *later)]
    assert statuses == ["403 200 200", "200 403 200", "200 403 200", "503 503 503"]


def test_url_blocklist_on_odd_requests_and_a_download_cut_near_its_end(load, store, site):
    def status(query):
        said = []
        environ = {"QUERY_STRING": query.encode().decode("latin-1"), "wsgi.errors": io.StringIO()}
        app(environ, lambda status, headers: said.append(int(status[:3])))
        return said[0]

    recipe = load("url_blocklist.py")
    with pytest.raises(everbloom.NotFoundError):
        recipe.make_app(store.location)
    (site.directory / "list").write_text(names(0, 100, "||{}^") + "||bücher.example^\n", "utf-8")
    recipe.rebuild(store.location, f"{site.url}/list", 90)
    app = recipe.make_app(store.location)
    site.cut = 50  # too little for --at-least to see
    with pytest.raises(IncompleteRead):
        recipe.rebuild(store.location, f"{site.url}/list", 90)
    expected = {
        "url=https%3A%2F%2Fa.B%C3%BCcher.example%2F": 403,
        "url=https://bücher.example/": 403,
        "url=https://ads-99.example/%FF": 403,
        "url=https://news.example/": 200,
        "url=news.example&url=ads-1.example": 400,
        "url=https%253A%252F%252Fads-1.example": 400,
        "url=": 400,
        "": 400,
    }
    assert {query: status(query) for query in expected} == expected


needs_curl_and_jq = pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq"
)


@needs_curl_and_jq
def test_ship_list(run, examples):
    said = lines(run(examples / "ship_list.sh"))
    rounds = [line for line in said if "downloads" in line]
    machines = [re.findall(r"[abc]: ([^,]+),", line) for line in rounds]
    monday, tuesday, corrected = (machines[n][0] for n in (0, 4, 5))
    editions = [monday, monday, f"{monday} (failed)", f"{monday} (failed)", tuesday, corrected]
    assert machines == [[edition] * 3 for edition in editions]
    assert [monday[:10], tuesday[:10], corrected[:10]] == ["2026-03-02", *["2026-03-03"] * 2]
    assert tuesday != corrected
    assert [numbers(line)[-1] for line in rounds] == [3, 3, 6, 9, 12, 15]
    *listed, innocent, allowed = [line.split(": ")[1] for line in said if "reader" in line]
    assert listed == ["ads-1.example", "ads-1.example", "ads-30000.example"]
    assert innocent.startswith("innocent-") and allowed == "none"


@needs_curl_and_jq
def test_ship_list_hides_no_listed_name(examples, store, site, tmp_path):
    def ship(*arguments):
        variables = os.environ | {"EVERBLOOM_STORE": store.location}
        command = [examples / "ship_list.sh", *arguments]
        return subprocess.run(command, env=variables, capture_output=True).returncode == 0

    def publish(day, end):
        (tmp_path / "list").write_text(names(0, end))
        return ship("publish", day, tmp_path / "list", tmp_path / "allowed", "90", site.directory)

    def fetched():
        assert ship("fetch", site.url)
        with store.open("blocked", read_only=True) as blocked:
            assert all(blocked.check_hosts(names(0, 100).split()))
            assert blocked.allow_list() == [b"innocent.example"]
            return blocked.info()

    assert not ship("fetch", site.url) and store.names() == []
    (tmp_path / "allowed").write_text("innocent.example\nads-7.example\n")
    assert publish("monday", 100) and not publish("tuesday", 89)
    first = fetched()
    assert first.mark.startswith("monday-") and fetched().files == first.files
    os.remove(first.files[0])  # a machine that lost its copy gets it again
    assert fetched().mark == first.mark


@pytest.fixture
def node(top, run):
    modules = top / "build/node/node_modules"
    if not (modules / "koffi").is_dir():
        pytest.skip("needs the npm package koffi, which tools/test installs in build/node")
    return lambda *arguments: run("node", *arguments, NODE_PATH=str(modules))


def test_seen(node, examples):
    done = node(examples / "seen.js")
    keys, once, several, found = (numbers(line)[-1] for line in lines(done))
    assert several == 0 and found == keys == 20_000
    assert once >= keys - 2  # racing writers can leave a key with no winner


NODE_USER = r"""
const { Filter } = require(process.argv[1]), [store, copy] = process.argv.slice(2);
const failure = (call) => { try { call() } catch (error) { return error } };
const seen = new Filter(store, 'gesehen-é', { capacity: 200000, errorRate: 1e-9 });
const keys = ['é', '日本😀', '', 'a\0b', Buffer.from([9, 255, 0, 254]).subarray(1)];
const same = [Buffer.from('é'), Buffer.alloc(0), new Uint8Array([255, 0, 254])];
const many = Array.from({ length: 100000 }, (_, n) => `key-${n}`);
const said = {
  before: seen.hasMany(keys),
  added: keys.map((key) => seen.add(key)),
  same: same.map((key) => seen.add(key)),
  near: ['日本', 'a', Buffer.from([255]), Buffer.from([0xc3])].map((key) => seen.has(key)),
  batch: seen.addMany(['x', '', 'x', 'y']),
  none: seen.addMany([]),
  many: seen.addMany(many).filter(Boolean).length,
  python: new Filter(store, 'python').hasMany(['ü', 'u']),
  types: [42, null, 'a\ud83d'].map((key) => failure(() => seen.add(key)).name),
  options: [[store, 'x', { ttl: 1 }], [undefined, 'x', {}]].map(
    (given) => failure(() => new Filter(...given)).name),
};
seen.sync();
seen.close();
seen.close();
said.closed = failure(() => seen.has('é')).message;
said.errors = [
  () => new Filter(store, 'missing'),
  () => new Filter(store, 'python', { capacity: 7 }),
  () => new Filter(copy, 'python'),
  () => {
    const doomed = new Filter(store, 'doomed', {});
    require('child_process').execFileSync('everbloom', ['--store', store, 'drop', 'doomed']);
    doomed.has('a');
  },
].map(failure).map(({ code, message }) => [code, message]);
console.log(JSON.stringify(said));
"""


def test_seen_shares_its_keys_with_the_tool_and_python(node, examples, store, tool, tmp_path):
    with store.create("python") as python:
        python.add("ü")
        store.mirror(tmp_path / "copy")  # unclean, as it is taken under a live writer
    done = node("-e", NODE_USER, examples / "seen.js", store.location, tmp_path / "copy")
    said = json.loads(done.stdout)
    errors = said.pop("errors")
    assert said == {
        "before": [False] * 5,
        "added": [True] * 5,
        "same": [False] * 3,
        "near": [False] * 4,
        "batch": [True, False, False, True],
        "none": [],
        "many": 100_000,
        "python": [True, False],
        "types": ["TypeError"] * 3,
        "options": ["TypeError"] * 2,
        "closed": "the filter is closed",
    }
    assert [code for code, _ in errors] == [2, 4, 12, 6]  # not found, mismatch, unclean, dropped
    assert "missing" in errors[0][1] and "doomed" in errors[3][1]

    keys = ["é".encode(), "日本😀".encode(), b"", b"a\0b", b"\xff\0\xfe"]
    keys += [b"key-%d" % n for n in range(100_000)]
    (tmp_path / "keys").write_bytes(b"\n".join([*keys, b"never added\n"]))
    assert int(tool("check", "gesehen-é", "--raw", "--count", tmp_path / "keys")) == len(keys)
    with store.open("gesehen-é") as seen:
        assert (seen.info().capacity, seen.info().error_rate) == (200_000, 1e-9)
        assert all(seen.check_many(keys)) and len(seen) == len(keys) + 2
