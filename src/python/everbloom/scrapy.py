"""A Scrapy duplicate filter that crawler processes share, and that outlasts them.

    DUPEFILTER_CLASS = "everbloom.scrapy.DupeFilter"
"""

from __future__ import annotations

import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.reactor import CallLaterOnce

from . import _units
from ._errors import Error, FullError, NotFoundError, UnsupportedError
from ._filter import Filter
from ._store import Store

__all__ = ["FAILED", "DupeFilter"]

FAILED = "everbloom_failed"  # the finish_reason of a crawl that its filter stopped

_logger = logging.getLogger(__name__)


def _number(settings: Any, name: str) -> float | None:
    value = settings.get(name)
    if value is None or value == "":
        return None
    if isinstance(value, timedelta) and name == "EVERBLOOM_TTL":
        return value.total_seconds()
    return _units.number(name.removeprefix("EVERBLOOM_").lower(), str(value), name)


def _open(settings: Any, name: str) -> Filter:
    auto = settings.get("EVERBLOOM_CAPACITY") == "auto"
    capacity = None if auto else _number(settings, "EVERBLOOM_CAPACITY") or None
    error_rate = _number(settings, "EVERBLOOM_ERROR_RATE")
    ttl = _number(settings, "EVERBLOOM_TTL") or None
    fast = settings.getbool("EVERBLOOM_FAST")
    kind: Any = settings.get("EVERBLOOM_KIND") or None
    when_full: Any = settings.get("EVERBLOOM_WHEN_FULL") or "warn"
    with Store(settings.get("EVERBLOOM_STORE")) as store:
        if not (auto or capacity or error_rate is not None or ttl or fast or kind):
            with suppress(NotFoundError):  # no sizing: take the filter as it is
                return store.open(name, when_full=when_full)
        return store.create(
            name,
            "auto" if auto else capacity,
            1e-6 if error_rate is None else error_rate,
            kind=kind,
            ttl=ttl,
            fast=fast,
            exist_ok=True,
            when_full=when_full,
        )


def _add_once(seen: Filter, key: str) -> bool:
    """A dynamic filter must not count each link to a page, or no remove would free that page."""
    try:
        return seen.add_if_absent(key)
    except UnsupportedError:  # a counting filter, perhaps swapped in since the last request
        return seen.add(key)


def _set_exit_status(sender: Crawler) -> None:
    """Scrapy's commands exit with 1 if a crawler ends with no spider, whatever its reason was."""
    sender.spider = None


class DupeFilter(RFPDupeFilter):
    """Lets a request through in the one crawler that comes upon it first.

    Scrapy would log an exception from here, lose the request and end as "finished". So a failure
    closes the spider instead, with the reason FAILED.
    """

    def __init__(self, seen: Filter, crawler: Crawler) -> None:
        debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        super().__init__(debug=debug, fingerprinter=crawler.request_fingerprinter)
        self.seen = seen
        self._crawler = crawler
        self._failure: Error | None = None
        self._stop_soon = CallLaterOnce(self._stop)  # not while the scheduler holds a request
        crawler.signals.connect(self._on_idle, signals.spider_idle)
        crawler.signals.connect(self._on_closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> DupeFilter:
        name = crawler.settings.get("EVERBLOOM_NAME") or crawler.spider.name
        try:
            seen = _open(crawler.settings, name)
        except (Error, ValueError) as error:
            if crawler.crawling:
                _logger.error("Cannot open the duplicate filter: %s", error)
                _set_exit_status(crawler)
            raise
        return cls(seen, crawler)

    @classmethod
    def from_spider(cls, spider: Spider) -> DupeFilter:
        """How scrapy-redis's scheduler makes its filter."""
        return cls.from_crawler(spider.crawler)

    def request_seen(self, request: Request) -> bool:
        # A full filter still knows its keys. Any other might take a time-out for each request.
        if self._failure is None or isinstance(self._failure, FullError):
            try:
                return not _add_once(self.seen, self.request_fingerprint(request))
            except Error as error:
                self._fail(error)
        # Queue it, once, but fetch no more: a queue that outlasts the crawl then loses no page.
        self._crawler.engine.pause()
        self._stop_soon.schedule()
        return bool(super().request_seen(request))

    def clear(self) -> None:
        """Forget every request. scrapy-redis calls this whenever it empties its queue."""
        try:
            with Store(self.seen._address[0]) as store:
                store.clear(self.seen.info().name)
        except Error as error:
            self._fail(error)

    def close(self, reason: str) -> None:
        try:
            self.seen.close()
        except Error as error:
            self._fail(error)

    def _fail(self, error: Error) -> None:
        if self._crawler.engine is None:
            raise error  # there is no crawl to stop
        if self._failure is None:
            _logger.error("The duplicate filter failed, so the crawl stops: %s", error)
            self._crawler.signals.connect(_set_exit_status, signals.engine_stopped)
        self._failure = error

    def _stop(self) -> None:
        engine = self._crawler.engine
        if engine.spider is None:
            return
        if not engine.running:  # still opening
            self._stop_soon.schedule(0.1)
        elif hasattr(engine, "close_spider_async"):  # Scrapy 2.14 deprecates the other
            deferred_from_coro(engine.close_spider_async(reason=FAILED))
        else:
            engine.close_spider(engine.spider, FAILED)

    def _on_idle(self) -> None:
        """Sync now: by the time of close(), the reason is already "finished"."""
        if self._failure is None:
            try:
                self.seen.sync()
                return
            except Error as error:
                self._fail(error)
        self._stop_soon.schedule()  # a spider that waits for more work overrules CloseSpider
        raise CloseSpider(FAILED)

    def _on_closed(self, reason: str) -> None:
        if not self.seen.closed:  # scrapy-redis never closes its filter
            self.close(reason)
        if self._failure is not None:
            self._crawler.stats.set_value("finish_reason", FAILED)
