"""The real EasyList and EasyPrivacy, from Debian's package of uBlock Origin."""

import ipaddress
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import everbloom

LISTS = sorted(Path("/usr/share/mozilla/extensions").glob("*/uBlock0*/**/easylist/easy*.txt"))
pytestmark = pytest.mark.skipif(len(LISTS) < 2, reason="needs webext-ublock-origin-firefox")


def read_adblock(path):
    """The domains that it blocks whole, the sites that it only tidies, and its other rules."""
    domains, tidied, others = [], set(), 0
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.strip() or line.startswith(("!", "[Adblock")):
            continue
        if page := re.match(r"([^/|^$]*)#[@?$]*#", line):
            tidied.update(site for site in page[1].split(",") if re.fullmatch(r"[\w.-]+", site))
        pattern, _, options = line.partition("$")
        whole = re.fullmatch(r"\|\|([\w-]+(?:\.[\w-]+)*)(\^\|?)?", pattern)
        with suppress(ValueError, TypeError):
            ipaddress.ip_address(whole[1])
            whole = None
        if whole and (whole[2] or "." in whole[1]) and options in ("", "all", "important"):
            domains.append(whole[1].lower())
        else:
            others += 1
    return domains, tidied, others


def is_under(host, domains):
    labels = host.split(".")
    return any(".".join(labels[start:]) in domains for start in range(len(labels)))


@pytest.mark.parametrize("path", LISTS, ids=[path.stem for path in LISTS])
def test_just_the_whole_domains_are_taken(run, seen, store, path):
    domains, _, others = read_adblock(path)
    assert len(domains) > 10_000 and others > 5000
    done = run(os.environ["EVERBLOOM"], "--store", store.location, "check", "seen", "--absent",
               "--format", "blocklist", path)
    assert done.stdout.decode().split() == domains
    assert f"skipped {others:,} rules" in done.stderr.decode()


@contextmanager
def running(*command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_every_way_to_ask_is_right_while_the_list_is_rebuilt(store, tool, run, top, tmp_path):
    redis = pytest.importorskip("redis")
    program, libraries = tmp_path / "check_hosts", Path(os.environ["EVERBLOOM"]).parent / ".libs"
    run("cc", top / "tests/python/check_hosts.c", f"-I{top}/include", f"-L{libraries}",
        f"-Wl,-rpath,{libraries}", "-leverbloom", "-o", program)
    domains, tidied, _ = read_adblock(LISTS[0])
    hosts = [f"cdn.{domain}" for domain in domains[::40]] + sorted(tidied)[::10]
    hosts += ["youtube.com", "www.amazon.com", "a.moved.example", "a.xn--bcher-kva.example"]
    # Each wildcard list blocks a.moved.example, by another name.
    wildcards = [tmp_path / "monday", tmp_path / "tuesday"]
    wildcards[0].write_text("*.moved.example\n*.bücher.example\n*.monday.example\n", "utf-8")
    wildcards[1].write_text("*.a.moved.example\r\n.BÜCHER.example\r\n", "utf-8")
    listed = {*domains, "moved.example", "xn--bcher-kva.example"}
    wanted = [is_under(host.lower(), listed) for host in hosts]
    assert wanted[-4:] == [False, False, True, True]
    urls = [f"https://{host.title()}/a?b" for host in hosts[:-1]] + ["https://a.Bücher.example/"]
    (tmp_path / "urls").write_text("".join(f"{url}\n" for url in urls), "utf-8")

    def build(turn):
        tool("build", "blocked", "--replace", "--at-least", "10k", "--error-rate", "1e-9",
             "--format", "blocklist", LISTS[0], wildcards[turn % 2])

    def ask_in_c(url):
        in_c.stdin.write(url + "\n")
        return {"1\n": True, "0\n": False}[in_c.stdout.readline()]

    def ask_everyone():
        assert blocked.check_hosts(urls) == wanted
        assert [blocked.check_host(url) for url in urls] == wanted
        assert [ask_in_c(url) for url in urls] == wanted
        printed = tool("check", "blocked", "--domains", tmp_path / "urls").split()
        assert printed == [url for url, is_blocked in zip(urls, wanted) if is_blocked]
        assert client.execute_command("BF.MEXISTS", "blocked", domains[0], "youtube.com") == [1, 0]

    build(0)
    serve = os.environ["EVERBLOOM"], "--store", store.location, "serve", "--port", "0"
    with running(*serve) as server, running(program, store.location, "blocked") as in_c:
        port = re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1]
        with redis.Redis("127.0.0.1", port) as client, store.open("blocked") as blocked:
            for turn in range(1, 9):
                with ThreadPoolExecutor() as pool:
                    building = pool.submit(build, turn)
                    ask_everyone()
                    while not building.done():
                        ask_everyone()
                building.result()
                on_monday = turn % 2 == 0
                assert blocked.check_host("a.monday.example") == on_monday
                assert ask_in_c("a.monday.example") == on_monday
                key = everbloom.host_name("Monday.example")
                assert client.execute_command("BF.EXISTS", "blocked", key) == on_monday
