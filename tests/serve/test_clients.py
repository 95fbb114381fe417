"""Clients that people use."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

from client import PATIENCE
from rig import Rig, Server

HERE = Path(__file__).parent


@pytest.fixture
def server(rig: Rig) -> Server:
    return rig.serve(EVERBLOOM_SERVE_PASSWORD="sesame")


def run(*command: object, text: str = "") -> str:
    done = subprocess.run(
        list(map(str, command)), input=text, env=os.environ | {"REDISCLI_AUTH": "sesame"},
        capture_output=True, text=True, timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_redis_cli(rig: Rig, server: Server) -> None:
    cli = "redis-cli", "-h", "127.0.0.1", "-p", server.port
    assert run(*cli, "BF.MADD", "f", "a", "a") == "1\n0\n"
    assert run(*cli, "-3", "--no-raw", "BF.EXISTS", "f", "a") == "(true)\n"
    assert run(*cli, text="BF.ADD f b\nBF.CARD f\n") == "1\n2\n"
    lines = "".join(f"BF.ADD piped {key}\r\n" for key in range(2000))
    assert "errors: 0, replies: 2000" in run(*cli, "--pipe", text=lines)
    assert sorted(run(*cli, "--scan").split()) == ["f", "piped"]
    assert rig.tool("check", "piped", "--count", keys=range(2000)) == "2000\n"


def test_redis_py(rig: Rig, server: Server) -> None:
    run(sys.executable, HERE / "with_redis_py.py", server.port, 2)
    assert rig.names() == ["copy", "counted", "seen"]


def test_redis_py_in_resp3(rig: Rig, server: Server) -> None:
    if not os.environ.get("FRAMES_PYTHON"):
        pytest.skip("FRAMES_PYTHON names no interpreter with a redis-py that speaks RESP3")
    run(os.environ["FRAMES_PYTHON"], HERE / "with_redis_py.py", server.port, 3)
    assert rig.names() == ["copy", "counted", "seen"]


def test_node_redis(rig: Rig, server: Server) -> None:
    run("node", HERE / "with_node_redis.js", server.port)
    assert rig.names() == ["counted", "seen"]
