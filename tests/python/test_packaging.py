"""The ways to install. `run` has covered the sdist and the wheel in getting here."""

import importlib.metadata
import shutil
import sys
from pathlib import Path

import pytest

import everbloom

USE = """
import everbloom.compat
bloom = everbloom.compat.BloomFilter(10)
print(everbloom.__file__, bloom.add(1), 1 in bloom)
"""


@pytest.fixture
def checkout(top, tmp_path):
    copy = tmp_path / "checkout"
    for folder in "include", "src", "docs":
        shutil.copytree(top / folder, copy / folder)
    for file in "pyproject.toml", "LICENSE":
        shutil.copy(top / file, copy)
    return copy


@pytest.mark.parametrize("from_git", [False, True])
def test_pip_installs_and_leaves_the_checkout_as_it_was(checkout, tmp_path, run, python, from_git):
    if from_git:
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in ["init"], ["add", "."], [*identity, "commit", "-m", "Add everything"]:
            run("git", *command, cwd=checkout, GIT_CONFIG_GLOBAL="/dev/null")
    before = sorted(checkout.rglob("*"))
    site = tmp_path / "site"
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", site]
    source = f"git+{checkout.as_uri()}" if from_git else checkout
    run(sys.executable, "-m", *install, source, CFLAGS="-O0 -g0")
    assert python(USE, PYTHONPATH=str(site)) == f"{site}/everbloom/__init__.py False True"
    assert sorted(checkout.rglob("*")) == before


def test_the_wheel_is_whole_and_on_the_stable_abi(run):
    package = Path(everbloom.__file__).parent
    assert (package / "py.typed").exists()
    assert "Tag: cp310-abi3-" in importlib.metadata.distribution("everbloom").read_text("WHEEL")
    assert importlib.metadata.version("everbloom") == everbloom.__version__
    assert b"everbloom" not in run("readelf", "--dynamic", package / "_core.abi3.so").stdout
    exported = run("nm", "--dynamic", "--defined-only", package / "_core.abi3.so").stdout
    assert exported.split()[2::3] == [b"PyInit__core"]


def test_users_get_the_types(run, tmp_path):
    (tmp_path / "user.py").write_text(
        "import everbloom\n"
        "seen = everbloom.Store('s').open('seen')\n"
        "answers: list[bool] = seen.add_many(['a', b'b'])\n"
        "seen.add_many([1, ('a', 2)])\n"
        "seen.add(1.5)  # type: ignore[arg-type]\n"
    )
    checked = run(sys.executable, "-m", "mypy", "--strict", "user.py", cwd=tmp_path)
    assert b"Success" in checked.stdout
