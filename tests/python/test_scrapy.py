"""Real crawls by Scrapy's own command, of a site on loopback."""

import http.server
import re
import runpy
import subprocess
import sys
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest

import everbloom

PAGES = list(range(8))

SPIDER = '''
import scrapy
from scrapy.core.scheduler import BaseScheduler
from scrapy.exceptions import DontCloseSpider
from scrapy.utils.misc import load_object


class Site(scrapy.Spider):
    name = "site"

    def start_requests(self):
        if self.settings.getbool("WAIT_FOR_WORK"):  # as scrapy-redis's spiders do
            self.crawler.signals.connect(self.wait, scrapy.signals.spider_idle)
        yield scrapy.Request(self.settings["ENTRANCE"])

    async def start(self):
        for request in self.start_requests():
            yield request

    def wait(self):
        raise DontCloseSpider

    def parse(self, response):
        yield from response.follow_all(css="a")


class LikeScrapyRedis(BaseScheduler):
    """Makes the calls on a filter that scrapy-redis, which Debian lacks, makes, and no others."""

    def open(self, spider):
        self.spider, self.waiting = spider, []
        self.dupes = load_object(spider.settings["DUPEFILTER_CLASS"]).from_spider(spider)
        if spider.settings.getbool("SCHEDULER_FLUSH_ON_START"):
            self.dupes.clear()

    def close(self, reason):
        if not self.spider.settings.getbool("SCHEDULER_PERSIST"):
            self.dupes.clear()

    def enqueue_request(self, request):
        if self.dupes.request_seen(request):
            self.dupes.log(request, self.spider)
            return False
        self.waiting.append(request)
        return True

    def next_request(self):
        return self.waiting.pop() if self.waiting else None

    def has_pending_requests(self):
        return bool(self.waiting)
'''
SCRAPY_REDIS = "SCHEDULER=site_spider.LikeScrapyRedis"


class Page(http.server.BaseHTTPRequestHandler):
    """Links to the first page and the next. The last has no links."""

    def do_GET(self):
        page = int(self.path[1:])
        self.server.fetched.append(page)
        self.server.events.pop(page, lambda: None)()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        links = f'<a href="/0"></a><a href="/{page + 1}"></a>' if page < PAGES[-1] else "<p>"
        self.wfile.write(links.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def crawl(store, tmp_path):
    """Returns the status, the reason, the pages and the errors. `at` has a function for a page."""
    (tmp_path / "site_spider.py").write_text(SPIDER)

    def crawl(*settings, at=()):
        site.fetched, site.events = [], dict(at)
        settings = (
            "DUPEFILTER_CLASS=everbloom.scrapy.DupeFilter",
            f"EVERBLOOM_STORE={store.location}",
            f"ENTRANCE=http://127.0.0.1:{site.server_port}/0",
            "HTTPPROXY_ENABLED=0",
            "TELNETCONSOLE_ENABLED=0",
            *settings,
        )
        command = [sys.executable, "-m", "scrapy", "runspider", "site_spider.py"]
        command += [f"--set={setting}" for setting in settings]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        print(done.stderr)
        reason = re.search(r"'finish_reason': '(\w+)'", done.stderr)
        errors = re.findall(r"\] (?:ERROR|CRITICAL): (.*)", done.stderr)
        return done.returncode, reason and reason[1], site.fetched, errors

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        crawl.site = f"http://127.0.0.1:{site.server_port}"
        yield crawl
        site.shutdown()


def assert_failed(result, pages, why):
    status, reason, fetched, errors = result
    assert (status, reason, fetched) == (1, "everbloom_failed", pages)
    assert len(errors) == 1 and why in errors[0]


def test_a_crawl_goes_on_from_pybloom_lives_filter(crawl, store, pybloom, tmp_path):
    from scrapy import Request
    from scrapy.utils.request import fingerprint

    old = pybloom.ScalableBloomFilter()
    for page in PAGES[5:]:
        old.add(fingerprint(Request(f"{crawl.site}/{page}")).hex())
    with open(tmp_path / "old", "wb") as file:
        old.tofile(file)
    store.import_("site", tmp_path / "old", from_="pybloom")
    assert crawl("REQUEST_FINGERPRINTER_IMPLEMENTATION=2.7") == (0, "finished", PAGES[:5], [])
    assert len(store.open("site")) == len(PAGES)


def test_scrapy_redis_keeps_and_clears_the_filter(crawl, store):
    settings = SCRAPY_REDIS, "EVERBLOOM_CAPACITY=1M"
    assert crawl(*settings, "SCHEDULER_PERSIST=1") == (0, "finished", PAGES, [])
    (info,) = store.list()
    assert (info.count, info.capacity, info.last_sync is None) == (len(PAGES), 10**6, False)
    assert crawl(*settings, "SCHEDULER_FLUSH_ON_START=1") == (0, "finished", PAGES, [])
    assert store.list()[0].count == 0


@pytest.mark.parametrize(
    "page, settings",
    [
        (3, []),
        (PAGES[-1], []),  # only the sync is left to fail
        (PAGES[-1], [SCRAPY_REDIS, "WAIT_FOR_WORK=1"]),
    ],
)
def test_a_dropped_filter_stops_the_crawl(crawl, store, page, settings):
    result = crawl(*settings, at={page: lambda: store.drop("site")})
    assert_failed(result, PAGES[: page + 1], "dropped")


def test_a_full_filter_stops_the_crawl_and_loses_no_page(crawl, store):
    settings = "EVERBLOOM_CAPACITY=4", "EVERBLOOM_WHEN_FULL=fail", "JOBDIR=job"
    assert_failed(crawl(*settings), PAGES[:4], "full")
    store.grow("site")
    assert crawl(*settings) == (0, "finished", PAGES[4:], [])


def test_a_redis_store_is_cleared_and_its_loss_stops_the_crawl(crawl, top, tmp_path, monkeypatch):
    monkeypatch.setenv("EVERBLOOM_REDIS_TIMEOUT", "1")
    start = runpy.run_path(str(top / "docs/examples/cache_guard.py"))["redis_server"]
    with start(tmp_path) as client:
        address = f"127.0.0.1:{client.connection_pool.connection_kwargs['port']}"
        settings = f"EVERBLOOM_STORE=redis://{address}", "EVERBLOOM_CAPACITY=1k"
        with everbloom.Store(f"redis://{address}").create("site", 1000, 1e-6) as other:
            other.add("old")
            assert crawl(*settings, SCRAPY_REDIS) == (0, "finished", PAGES, [])
            assert other.add("old")  # cleared, under a handle that stayed open
        assert_failed(crawl(*settings, at={3: client.shutdown}), PAGES[:4], address)


@pytest.mark.parametrize("settings", [[], [SCRAPY_REDIS]])
def test_a_filter_that_does_not_open_stops_the_crawl(crawl, store, settings):
    store.create("site", 10).close()
    status, reason, fetched, errors = crawl("EVERBLOOM_CAPACITY=20", *settings)
    assert (status, fetched) == (1, []) and reason != "finished"
    assert errors[0].startswith("Cannot open the duplicate filter")


@pytest.fixture
def dupe_filter(store):
    from scrapy import Spider
    from scrapy.crawler import Crawler
    from scrapy.settings import Settings

    from everbloom.scrapy import DupeFilter

    def dupe_filter(**settings):
        settings = {f"EVERBLOOM_{name.upper()}": value for name, value in settings.items()}
        crawler = Crawler(Spider, Settings({"EVERBLOOM_STORE": store.location, **settings}))
        crawler.spider = SimpleNamespace(name="site")
        return DupeFilter.from_crawler(crawler)

    return dupe_filter


@pytest.mark.parametrize(
    "settings",
    [
        {"capacity": "4.1M", "error_rate": "0.1%"},
        {"capacity": "2_500", "error_rate": "1e-3", "ttl": "1.5h"},
        {"capacity": "0.00001b", "error_rate": ".02", "ttl": "500ms"},
        {"capacity": "3 K", "error_rate": "7%", "ttl": "30m"},
        {"capacity": "auto", "error_rate": "0.01", "ttl": "7d"},
        {"kind": "dynamic", "error_rate": "0.01", "ttl": "7d"},
    ],
)
def test_settings_mean_what_the_tools_options_do(dupe_filter, store, tool, settings):
    tool("create", "tool", *(f"--{key.replace('_', '-')}={settings[key]}" for key in settings))
    dupe_filter(**settings).close("finished")
    ours, tools = [(i.kind, i.capacity, i.error_rate, i.ttl, i.m) for i in store.list()]
    assert ours == tools


@pytest.mark.parametrize("ttl", [90, "90", 90.0, timedelta(seconds=90)])
def test_a_ttl_needs_no_unit(dupe_filter, ttl):
    assert dupe_filter(capacity=1e3, ttl=ttl).seen.info().ttl == 90


@pytest.mark.parametrize(
    "name, value",
    [("capacity", text) for text in ("lots", "1MB", "1.5", "-1", "1..2", "1e9999999", "M")]
    + [("ttl", "1M"), ("ttl", "1w"), ("error_rate", "1k"), ("when_full", "stop"), ("kind", "x")],
)
def test_a_bad_setting_is_named(dupe_filter, store, name, value):
    with pytest.raises(everbloom.InvalidError, match=f"(?i){name}"):
        dupe_filter(**{name: value})
    assert store.list() == []


def test_without_sizing_any_filter_is_taken(dupe_filter, store):
    store.create("site", 10, 0.01).close()
    assert dupe_filter().seen.info().capacity == 10


def test_outside_a_crawl_a_failure_is_raised(dupe_filter, store):
    dupes = dupe_filter()
    store.drop("site")
    with pytest.raises(everbloom.DroppedError):
        dupes.clear()


def test_a_dynamic_filter_counts_a_page_once_so_one_remove_frees_it(crawl, store):
    from scrapy import Request
    from scrapy.utils.request import fingerprint

    settings = ["REQUEST_FINGERPRINTER_IMPLEMENTATION=2.7"]
    assert crawl(*settings, "EVERBLOOM_KIND=dynamic") == (0, "finished", PAGES, [])
    first = fingerprint(Request(f"{crawl.site}/0")).hex()  # which nearly every page links to
    with store.open("site") as seen:
        assert seen.key_count(first) == 1 and seen.remove(first)
    assert crawl(*settings) == (0, "finished", [0], [])


def test_a_counting_filter_still_serves(dupe_filter, store):
    from scrapy import Request

    store.create("site", 10, kind="counting").close()
    dupes = dupe_filter()
    assert [dupes.request_seen(Request("http://127.0.0.1/")) for _ in range(2)] == [False, True]
