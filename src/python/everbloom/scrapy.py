"""A Scrapy duplicate filter that crawler processes share, and that outlasts them.

    DUPEFILTER_CLASS = "everbloom.scrapy.DupeFilter"
"""

from __future__ import annotations

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter

from ._filter import Filter
from ._store import Store

__all__ = ["DupeFilter"]


class DupeFilter(RFPDupeFilter):
    """Lets a request through in the one crawler that comes upon it first."""

    def __init__(self, seen: Filter, crawler: Crawler) -> None:
        debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        super().__init__(debug=debug, fingerprinter=crawler.request_fingerprinter)
        self.seen = seen

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> DupeFilter:
        settings = crawler.settings
        auto = settings.get("EVERBLOOM_CAPACITY") == "auto"
        with Store(settings.get("EVERBLOOM_STORE")) as store:
            seen = store.create(
                settings.get("EVERBLOOM_NAME") or crawler.spider.name,
                "auto" if auto else settings.getfloat("EVERBLOOM_CAPACITY") or None,
                settings.getfloat("EVERBLOOM_ERROR_RATE", 1e-6),
                ttl=settings.getfloat("EVERBLOOM_TTL") or None,
                fast=settings.getbool("EVERBLOOM_FAST"),
                exist_ok=True,
            )
        return cls(seen, crawler)

    def request_seen(self, request: Request) -> bool:
        return not self.seen.add(self.request_fingerprint(request))

    def close(self, reason: str) -> None:
        self.seen.close()
