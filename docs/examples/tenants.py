#!/usr/bin/env python3
"""Keep the keys of thousands of tenants apart, in one filter or in one filter each.

One filter is smaller, and a new tenant costs it nothing. With one each, a tenant can be counted,
limited and dropped. Either way a power cut can lose the adds since the last sync. Opening then
gives UncleanWarning, and cache_guard.py shows how to replay them.
"""

import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import everbloom

PREFIX = "tenant:"  # a filter's whole name may have 255 bytes


def label(tenant: str) -> str:
    """Escape a name. Tuples are joined by 0x1F, and a filter's name has no control character."""
    return quote(tenant, safe="")


class OneFilter:
    def __init__(self, store: everbloom.Store) -> None:
        self.filter = store.create("tenants", exist_ok=True)

    def add_many(self, rows: Iterable[tuple[str, str]]) -> list[bool]:
        """A batch may mix tenants. A key needs no escaping, as it is the last part."""
        return self.filter.add_many((label(tenant), key) for tenant, key in rows)

    def has(self, tenant: str, key: str) -> bool:
        return (label(tenant), key) in self.filter

    def close(self) -> None:
        self.filter.close()


class FilterEach:
    """Any number of processes may share the store. Give each thread its own FilterEach."""

    def __init__(self, store: everbloom.Store, limit: str = "2M") -> None:
        self.store, self.limit = store, limit
        self.filters: dict[str, everbloom.Filter] = {}

    def filter(self, tenant: str, create: bool = True) -> everbloom.Filter:
        """Making a filter waits for the disk, so add only for real tenants."""
        if tenant in self.filters:
            return self.filters[tenant]
        name = PREFIX + label(tenant)
        if create:
            # The default first size, 100,000 keys, would take 300 KB for the smallest tenant.
            each = self.store.create(
                name, 1000, kind="growing", exist_ok=True, max_bytes=self.limit, sync_on_close=False
            )
        else:
            each = self.store.open(name, max_bytes=self.limit, sync_on_close=False)
        self.filters[tenant] = each
        return each

    def prepare(self, tenants: Iterable[str]) -> None:
        """Wait for the disk once, and not at each filter's first add."""
        everbloom.begin_adds([self.filter(tenant) for tenant in tenants])

    def ask(self, tenant: str, keys: list[str], adding: bool) -> list[bool]:
        def call() -> list[bool]:
            each = self.filter(tenant, create=adding)
            return each.add_many(keys) if adding else each.check_many(keys)

        try:
            return call()
        except everbloom.DroppedError:  # not "absent": the tenant may be back, with new keys
            self.filters.pop(tenant).close()
            return call()

    def add_many(self, tenant: str, keys: Iterable[str]) -> list[bool]:
        """Past the limit it raises NoSpaceError, whose `results` has the keys that were new."""
        return self.ask(tenant, list(keys), adding=True)  # a second try needs the keys again

    def has(self, tenant: str, key: str) -> bool:
        try:
            return self.ask(tenant, [key], adding=False)[0]
        except everbloom.NotFoundError:  # the tenant has no filter now, so it has no keys
            return False

    def drop(self, tenant: str) -> None:
        self.store.drop(PREFIX + label(tenant))
        if tenant in self.filters:
            self.filters.pop(tenant).close()  # its disk space is held until then

    def close(self) -> None:
        while self.filters:
            self.filters.popitem()[1].close()
        self.store.sync()  # one wait for them all


def report(way: str, store: everbloom.Store, started: float) -> None:
    sizes = [file.stat().st_blocks * 512 for file in Path(store.location).iterdir()]
    seconds = time.monotonic() - started
    print(f"{way}: {sum(sizes) / 1e6:.1f} MB in {len(sizes)} files, filled in {seconds:.1f} s")


def main(directory: Path) -> None:
    orders = [f"order-{n}" for n in range(400_000)]
    keys = {f"shop-{rank}": orders[: 50_000 // rank] for rank in range(1, 2001)}
    sizes = [len(its) for its in keys.values()]
    print(f"{len(keys)} tenants with {min(sizes)} to {max(sizes)} keys, {sum(sizes)} in all")

    store, started = everbloom.Store(directory / "one"), time.monotonic()
    one = OneFilter(store)
    for tenant in keys:
        one.add_many((tenant, key) for key in keys[tenant])
    one.filter.sync()
    report("one filter", store, started)

    store, started = everbloom.Store(directory / "each"), time.monotonic()
    each = FilterEach(store)
    each.prepare(keys)
    for tenant in keys:
        each.add_many(tenant, keys[tenant])
    each.close()
    report("one each", store, started)
    print(f"one each at the default first size: {len(keys) * everbloom.plan().bytes / 1e6:.0f} MB")

    rows = [("shop-1", "order-30"), ("shop-2000", "order-30"), ("a\x1fb", "c"), ("a", "b\x1fc")]
    print(f"one filter, new in a batch of four tenants: {one.add_many(rows)}")
    print(f"one each, keys of shop-100: {len(each.filter('shop-100'))}")
    try:
        each.add_many("greedy", orders)
    except everbloom.NoSpaceError as error:
        print(f"one each, a tenant stopped by its limit after {sum(error.results)} keys")
    each.drop("shop-1")
    found = [each.has(tenant, "order-0") for tenant in ("shop-1", "shop-2")]
    print(f"one each, found in a dropped tenant and in its neighbour: {found}")
    one.close()
    each.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
