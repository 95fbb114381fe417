#!/usr/bin/env python3
"""Check URLs against a block list in a pre-forked web app, and rebuild the list under load.

GET /?url=PERCENT-ENCODED-URL answers 403 if its host or a parent domain is listed, else 200.
A check that fails answers 503, so let through only a 200. To serve it, with or without --preload:

    python3 -m gunicorn --workers 4 'url_blocklist:make_app("/var/lib/filters")'
"""

import collections
import contextlib
import http.client
import multiprocessing
import subprocess
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

import everbloom


def make_app(store: str) -> Callable[..., list[bytes]]:
    # Opened once: the handle crosses a fork and follows every rebuild. With no list, this raises.
    blocked = everbloom.Store(store, read_only=True).open("blocked")

    def app(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
        # WSGI gives bytes as Latin-1. Taken as text, an international name would not match.
        urls = urllib.parse.parse_qs(environ["QUERY_STRING"], encoding="latin-1").get("url", [])
        try:
            if len(urls) != 1 or not urls[0].lower().startswith(("http://", "https://")):
                status = "400 Bad Request"  # a text with no host would never be blocked
            elif blocked.check_host(urls[0].encode("latin-1")):
                status = "403 Forbidden"
            else:
                status = "200 OK"
        except everbloom.Error as error:  # damaged, or dropped: after a drop, build and restart
            print(error, file=environ["wsgi.errors"])
            status = "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain"), ("Cache-Control", "no-store")])
        return [f"{status}\n".encode()]

    return app


def rebuild(store: str, source: str, at_least: int) -> None:
    """Swap in the Adblock or hosts file at a URL, or raise and leave the old list."""
    # Not a pipe, where a cut looks like the end. read() raises if it gets less than was promised.
    with urllib.request.urlopen(source, timeout=60) as reply, tempfile.NamedTemporaryFile() as file:
        file.write(reply.read())
        file.flush()
        # Only --at-least can catch a list that its server has cut, so keep it near the real size.
        # The rate is low because each label of a host is another chance of a false positive.
        options = ["--at-least", str(at_least), "--format", "blocklist", "--error-rate", "1e-6"]
        command = ["everbloom", "--store", store, "build", "blocked", "--replace", *options]
        subprocess.run([*command, file.name], check=True)


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


def ask(port: int, url: str) -> int:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/?" + urllib.parse.urlencode({"url": url}))
        return connection.getresponse().status


def main(directory: Path) -> None:
    store = str(directory / "filters")
    monday, tuesday, cut = (directory / name for name in ("monday", "tuesday", "cut"))
    monday.write_text("".join(f"0.0.0.0 ads-{n}.example\n" for n in range(20_000)))
    tuesday.write_text("".join(f"||ads-{n}.example^\n" for n in range(10_000, 30_000)))
    cut.write_text(monday.read_text()[:100_000])
    rebuild(store, monday.as_uri(), 19_000)

    with make_server("127.0.0.1", 0, make_app(store), handler_class=QuietHandler) as server:
        port, fork = server.server_port, multiprocessing.get_context("fork").Process
        workers = [fork(target=server.serve_forever, daemon=True) for _ in range(4)]
        for worker in workers:
            worker.start()

        def show(when: str) -> None:
            hosts = "cdn.Ads-1.example", "ads-29999.example", "news.example"
            print(f"{when}:", ", ".join(f"{h} {ask(port, f'https://{h}/x')}" for h in hosts))

        show("Monday's list")
        answers: collections.Counter[int] = collections.Counter()
        with ThreadPoolExecutor(1) as builder, ThreadPoolExecutor(4) as clients:
            for day in [monday, tuesday] * 5:
                build = builder.submit(rebuild, store, day.as_uri(), 19_000)
                while not build.done():
                    urls = [f"https://ads-{n}.example/" for n in range(10_000, 20_000, 500)]
                    answers.update(clients.map(lambda url: ask(port, url), urls))
                build.result()
        print(f"requests for hosts on both lists, during 10 rebuilds: {sum(answers.values())}")
        print(f"of those, blocked: {answers[403]}")
        show("Tuesday's list")
        with contextlib.suppress(subprocess.CalledProcessError):
            rebuild(store, cut.as_uri(), 19_000)
        show("after a cut download")
        everbloom.Store(store).drop("blocked")
        show("with the list dropped")
        for worker in workers:
            worker.terminate()
            worker.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
