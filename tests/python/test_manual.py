"""The manual's examples do what it says, and its links lead somewhere.

A `console` block has commands and their exact output, and a page's blocks share one shell.
A `python` block can be run. Those marked `py` or `sh` are fragments.
"""

import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
PAGES = sorted([TOP / "README.md", *TOP.glob("docs/**/*.md")])
SHOWN_DIRECTORY = "/home/you"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


@pytest.fixture
def shell(tmp_path):
    """Types commands into one bash, in an empty home, and returns what each printed."""
    programs, home = tmp_path / "bin", tmp_path / "home"
    programs.mkdir()
    home.mkdir()
    (programs / "everbloom").symlink_to(os.environ["EVERBLOOM"])
    (programs / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (programs / "python3").chmod(0o755)
    variables = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(home)}
    for name in "EVERBLOOM_STORE", "XDG_DATA_HOME":
        variables.pop(name, None)

    def shell(commands):
        script = "trap 'jobs -p | xargs -r kill; wait' EXIT\n"
        script += "".join(f"{command}\nprintf '\\0'\n" for command in commands)
        done = subprocess.run(
            ["bash", "-c", script], cwd=home, env=variables, timeout=120, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        return done.stdout.replace(str(home.resolve()), SHOWN_DIRECTORY).split("\0")[:-1]

    shell.home = home
    return shell


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_commands_print_what_is_shown(shell, page):
    saved = re.findall(r"Save this as `(.*?)`:\n\n```\w+\n(.*?)^```", page.read_text(), re.M | re.S)
    for name, program in saved:
        (shell.home / name).write_text(program)
    steps = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]
    commands = [step.split("\n")[0] for step in steps]
    assert [f"{typed}\n{output}" for typed, output in zip(commands, shell(commands))] == steps


def test_the_readmes_jobs(shell, tmp_path):
    rows = re.findall(r"^\| ([A-Z][\w ]*\S*) \| (`.*`) \|", (TOP / "README.md").read_text(), re.M)
    jobs = {job: re.findall("`(.*?)`", commands) for job, commands in rows}
    urls = "https://a.example/\nhttps://x.ads.example/\n"
    (shell.home / "urls.txt").write_text(urls * 2)
    (shell.home / "ids.txt").write_text("41\n42\n41\n")
    (shell.home / "easylist.txt").write_text("[Adblock Plus 2.0]\n||ads.example^\n")
    (shell.home / "seen.bloom").symlink_to(TOP / "tests/samples/foreign/pybloom-sha256")

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    serve, ask = jobs["Replace RedisBloom"]
    assert serve == "everbloom serve &" and "-p 6380" in ask
    jobs["Replace RedisBloom"] = [
        f"exec 3< <(exec everbloom serve --port {port} 2>&1); read -ru 3; server=$!",
        ask.replace("6380", str(port)) + "; kill $server; wait $server",
    ]
    with runpy.run_path(str(TOP / "docs/examples/cache_guard.py"))["redis_server"](tmp_path) as it:
        own = f"redis://127.0.0.1:{it.connection_pool.connection_kwargs['port']} "
        (share,) = jobs["Share between machines"]
        assert "redis://localhost " in share
        jobs["Share between machines"] = [share.replace("redis://localhost ", own)]
        printed = {job: "".join(shell(commands)) for job, commands in jobs.items()}

    assert re.fullmatch(r"everbloom: filter 'old' has about 20 keys .*\n",
                        printed.pop("Keep the filter you have"), re.S)
    assert re.fullmatch(r".*warning: .* version 2.*\n41\n42\n",
                        printed.pop("Delete or expire keys"))
    assert printed == {
        "De-duplicate": urls,
        "Guard a database": "42\n",
        "Keep a block list": "https://x.ads.example/\n" * 2,
        "Replace RedisBloom": "1\n",
        "Share between machines": urls,
    }
    afterwards = ["orders --key 41 --key 42", "old --key 19", "fruit --key apple"]
    assert shell(f"everbloom check {each}" for each in afterwards) == ["41\n", "19\n", "apple\n"]


def test_the_readmes_program(shell):
    (shell.home / "seen.py").write_text("".join(blocks(TOP / "README.md", "python")))
    assert shell(["python3 seen.py"] * 2) == ["new\n", "seen before\n"]


def test_the_python_pages_examples(shell):
    (shell.home / "page.py").write_text("".join(blocks(TOP / "docs/python.md", "python")))
    assert shell(["python3 page.py && everbloom --store filters check urls --key key"]) == ["key\n"]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    links = [(page, to) for page in PAGES for to in re.findall(r"\]\((?!http)(.*?)\)", prose(page))]
    assert len(links) > 100
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), f"{page}: {link}"
