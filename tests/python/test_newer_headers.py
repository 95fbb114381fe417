"""A wheel that was built with a later Python's headers must work on this one."""

import shutil
import sys

import pytest

# None, True and False are immortal from 3.12 on, and its headers take no references to them.
COUNT_REFERENCES = """
import gc, sys, everbloom, everbloom.compat

def use(store):
    bloom = everbloom.compat.BloomFilter(10)
    assert (bloom.add("a"), bloom.add("a"), "a" in bloom) == (False, True, True)
    with store.create("f", capacity=10) as seen:
        assert seen.add_many(["a", "a"]) == [True, False]
        seen.sync()
        seen.info()
    store.drop("f")

def counts():
    gc.collect()
    return [sys.getrefcount(constant) for constant in (None, True, False)]

with everbloom.Store(sys.argv[1]) as store:
    use(store)
    before = counts()
    for _ in range(200):
        use(store)
    print(max(old - new for old, new in zip(before, counts())))
"""


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba for the headers")
@pytest.mark.parametrize("minor", [12, 15])
def test_a_build_with_later_headers_works_here(minor, top, tmp_path, run, python):
    if sys.version_info >= (3, minor):
        pytest.skip("this Python is no older than the headers")
    later, site = tmp_path / "later", tmp_path / "site"
    run("micromamba", "create", "-y", "-p", later, "-c", "conda-forge", f"python=3.{minor}")
    (headers,) = later.glob(f"include/python3.{minor}*")
    guard = tmp_path / "guard.h"
    guard.write_text(f'#include <patchlevel.h>\n_Static_assert(PY_MINOR_VERSION == {minor}, "");\n')
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", site]
    run(sys.executable, "-m", *install, top, CFLAGS=f"-O0 -g0 -I{headers} -include {guard}")

    assert python("import everbloom; print(everbloom.__file__)", PYTHONPATH=str(site)).startswith(
        str(site)
    )
    # The interpreter's caches move the counts a little; a lost reference moves them by 200.
    assert int(python(COUNT_REFERENCES, tmp_path / "store", PYTHONPATH=str(site))) < 100
    tests = [top / "tests/python" / f"test_{name}.py" for name in ("filter", "keys")]
    pytest_there = ["pytest", "-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    run(sys.executable, "-m", *pytest_there, *tests, PYTHONPATH=str(site))
