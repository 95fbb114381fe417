#!/usr/bin/env python3
"""Accept each order once, however often and on however many web workers it is submitted.

A new order skips the look-up, and a repeat is refused without taking the database's write lock.
A false positive costs one look-up. It never refuses an order, because "maybe seen" is not trusted.
An order that fails is taken out of the filter, so the next try is new again.
"""

import collections
import contextlib
import http.client
import http.server
import multiprocessing
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import everbloom

WORKERS, ORDERS, CLICKS = 4, 25, 8


class Declined(Exception):
    pass


def charge(card):
    if card == "empty":
        raise Declined


def submit(recent, db, order, card):
    """Return whether this submission is the one that placed the order."""
    is_new = recent.add(order)
    if not is_new and db.execute("SELECT 1 FROM orders WHERE id = ?", (order,)).fetchall():
        return False
    # New, a false positive, or the first submission has yet to commit or has died. The primary
    # key settles it, as it does for a repeat that comes after the filter has forgotten.
    try:
        with db:
            if placed := db.execute("INSERT OR IGNORE INTO orders VALUES (?)", (order,)).rowcount:
                charge(card)
    except Exception:
        if is_new:  # else the entry is another submission's, or even another order's
            recent.remove(order)
        raise
    return bool(placed)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_PUT(self):
        order, card = self.path.removeprefix("/orders/"), self.headers["Card"]
        try:
            status = 201 if submit(self.server.recent, self.server.db, order, card) else 409
        except Declined:
            status = 402
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Server(http.server.HTTPServer):
    request_queue_size = 64

    def work(self, database):
        self.db = sqlite3.connect(database, timeout=60)  # unlike the filter, it cannot cross a fork
        self.serve_forever()


def click_at_once(port, order, card="good"):
    together = threading.Barrier(CLICKS)

    def click(_):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            together.wait()
            connection.request("PUT", f"/orders/{order}", headers={"Card": card})
            return connection.getresponse().status

    with ThreadPoolExecutor(CLICKS) as pool:
        return collections.Counter(pool.map(click, range(CLICKS)))


def main(directory):
    database = directory / "orders.db"
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders (id TEXT PRIMARY KEY)")
    store = everbloom.Store(directory / "filters")
    recent = store.create("orders", kind="dynamic", ttl="24h", exist_ok=True)

    with recent, Server(("127.0.0.1", 0), Handler) as server:
        server.recent = recent
        fork = multiprocessing.get_context("fork").Process
        workers = [fork(target=server.work, args=(database,)) for _ in range(WORKERS)]
        for worker in workers:
            worker.start()
        try:
            results = [click_at_once(server.server_port, f"order-{n}") for n in range(ORDERS)]
            once = results.count({201: 1, 409: CLICKS - 1})
            print(f"orders accepted exactly once in {CLICKS} submissions: {once} of {ORDERS}")

            recent.add("unlucky")  # to a worker, the same as a false positive
            accepted = click_at_once(server.server_port, "unlucky")[201]
            print(f"submissions accepted of an order that was a false positive: {accepted}")

            declined = click_at_once(server.server_port, "retried", card="empty")[402]
            accepted = click_at_once(server.server_port, "retried")[201]
            print(f"submissions declined: {declined}, then accepted with another card: {accepted}")
        finally:
            for worker in workers:
                worker.terminate()
                worker.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
