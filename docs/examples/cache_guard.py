#!/usr/bin/env python3
"""Keep a flood of ids that do not exist away from the cache and the database.

A false positive costs one cache miss and one query, which finds nothing. A false negative would
hide a real user, so a name is in the filter from before its row can be seen until after it is gone.
"""

import contextlib
import fcntl
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import redis

import everbloom


class Users:
    def __init__(self, directory, cache):
        self.cache = cache
        self.queries = 0
        self.lock = directory / "users.lock"
        self.db = sqlite3.connect(directory / "users.db")
        self.db.execute("PRAGMA synchronous = EXTRA")  # no power cut may bring a deleted row back
        # With one writer at a time and no id used twice, ids rise in the order of commits.
        self.db.execute(
            "CREATE TABLE IF NOT EXISTS users"
            " (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, profile TEXT)"
        )
        self.store = everbloom.Store(directory / "filters")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", everbloom.UncleanWarning)  # dealt with below
            self.known = self.store.create("users", kind="dynamic", exist_ok=True)
        self.replayed = self.replay(self.known)

    def replay(self, known):
        """An unclean filter needs this. So do a new one and one from a backup, which look clean."""
        mark, last, count = int(known.info().mark or 0), self.last_id(), 0
        rows = self.db.execute("SELECT name FROM users WHERE id > ?", (mark,))
        while batch := rows.fetchmany(10_000):
            # Even a name that is present: it may be a false positive, and leave with another name.
            count += len(known.add_many(name for (name,) in batch))
        known.sync(str(last), recovered=True)
        return count

    def last_id(self):
        return self.db.execute("SELECT coalesce(max(id), 0) FROM users").fetchone()[0]

    def checkpoint(self):
        """Call this now and then: it bounds the replay after a power cut."""
        self.known.sync(str(self.last_id()))

    @contextlib.contextmanager
    def locked(self, how):
        """Writers share this lock, so that no rebuild comes between the two steps of a write."""
        with open(self.lock, "w") as file:
            fcntl.flock(file, how)
            yield

    def register(self, profiles):
        with self.locked(fcntl.LOCK_SH):
            self.known.add_many(profiles.keys())
            with self.db:
                insert = "INSERT INTO users (name, profile) VALUES (?, ?)"
                self.db.executemany(insert, profiles.items())

    def delete(self, name):
        with self.locked(fcntl.LOCK_SH):
            with self.db:
                deleted = self.db.execute("DELETE FROM users WHERE name = ?", (name,)).rowcount
            self.cache.delete(name)
            if deleted:  # once, and never retried: a remove too many can hide another user
                with contextlib.suppress(everbloom.UncleanError):
                    self.known.remove(name)

    def rebuild(self):
        """Shed the names that crashes, rollbacks and replays left behind. Only writers wait."""
        with self.locked(fcntl.LOCK_EX):
            with contextlib.suppress(everbloom.NotFoundError):
                self.store.drop("users-new")  # of a rebuild that died
            with self.store.create("users-new", kind="dynamic") as fresh:
                self.replay(fresh)
            self.store.rename("users-new", "users", replace=True)

    def get(self, name):
        return self.get_unguarded(name) if name in self.known else None

    def get_unguarded(self, name):
        if (profile := self.cache.get(name)) is not None:
            return profile
        self.queries += 1
        row = self.db.execute("SELECT profile FROM users WHERE name = ?", (name,)).fetchone()
        if row:
            self.cache.set(name, row[0], ex=300)
        return row and row[0]

    def close(self):
        self.checkpoint()  # or the next start would count the latest names twice
        self.known.close()
        self.db.close()


@contextlib.contextmanager
def redis_server(directory):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    log = directory / "redis.log"
    log.touch()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
    with subprocess.Popen(["redis-server", *options], cwd=directory) as server:
        try:
            while "Ready to accept" not in log.read_text():
                if server.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            yield redis.Redis("127.0.0.1", port, decode_responses=True)
        finally:
            server.terminate()


def profiles(first, end):
    return {f"user-{number}": f"profile {number}" for number in range(first, end)}


def flood(users, get):
    users.queries = 0
    for number in range(10_000):
        get(f"nobody-{number}")
    return users.queries


def main(directory, cache):
    users = Users(directory, cache)
    users.register(profiles(0, 99_000))
    users.checkpoint()
    without, guarded = flood(users, users.get_unguarded), flood(users, users.get)
    print(f"queries for 10000 unknown ids: {without} without the filter, {guarded} with it")
    print(f"queries saved: {without - guarded}")

    # The worst that a power cut can do, staged: the filter loses every add since its last sync.
    filters, before = directory / "filters", directory / "before"
    shutil.copytree(filters, before)
    late = profiles(99_000, 100_000)
    users.register(late)
    users.close()
    filters.rename(directory / "lost")
    before.rename(filters)

    users = Users(directory, cache)
    print(f"rows replayed after losing unsynced adds: {users.replayed}")
    print(f"late users found: {sum(users.get(name) == late[name] for name in late)} of {len(late)}")

    gone = profiles(0, 20)
    for name in gone:
        users.delete(name)
    passing = sum(users.known.check_many(gone))
    print(f"deleted users that still pass the filter: {passing} of {len(gone)}")
    users.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, redis_server(Path(scratch)) as client:
        main(Path(scratch), client)
