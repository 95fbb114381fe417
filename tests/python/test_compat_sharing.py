"""What everbloom.compat does beyond pybloom_live, or unlike it."""

import io
import os
import pickle
import subprocess
import sys

import pytest

import everbloom
from everbloom.compat import BloomFilter, ScalableBloomFilter

START = "import atexit, os, sys; from everbloom.compat import *\n"


@pytest.mark.parametrize("cls", [BloomFilter, ScalableBloomFilter])
def test_a_store_and_a_name_share_a_filter(store, python, cls):
    python(START + f"{cls.__name__}(100, store=sys.argv[1], name='ids').add(1)", store.location)
    bloom = cls(100, store=store, name="ids")
    assert 1 in bloom and "1" in store.open("ids")
    pickle.loads(pickle.dumps(bloom)).add(2)
    bloom.copy().add(3)
    assert 2 in bloom and 3 not in bloom
    with pytest.raises(everbloom.MismatchError):
        cls(200, store=store, name="ids")


def test_an_operator_in_place_leaves_a_shared_filter_shared(store):
    bloom, other = BloomFilter(100, store=store, name="ids"), BloomFilter(100)
    other.add("a")
    bloom |= other
    bloom.add("b")
    assert store.open("ids").check_many(["a", "b"]) == [True, True]
    assert bloom.filter.name == "ids"
    with pytest.raises(NotImplementedError, match="shared"):
        bloom &= other
    scalable = ScalableBloomFilter(store=store, name="more")
    with pytest.raises(NotImplementedError, match="shared"):
        scalable |= ScalableBloomFilter()
    other |= bloom
    assert "b" in other


def test_a_name_alone_means_the_default_store(store, monkeypatch):
    monkeypatch.setenv("EVERBLOOM_STORE", store.location)
    BloomFilter(100, name="ids").add("a")
    assert "a" in store.open("ids")
    with pytest.raises(TypeError, match="name"):
        BloomFilter(100, store=store)


def test_a_full_shared_filter_takes_keys_again_once_cleared(store):
    bloom = BloomFilter(1, store=store, name="ids")
    with pytest.raises(IndexError):
        for key in "abc":
            bloom.add(key)
    store.clear("ids")
    assert bloom.add("c") is False


def test_the_filter_underneath_outlives_its_compat_object():
    underneath = ScalableBloomFilter().filter
    assert all(underneath.add_many(["a", "b"]))
    underneath.add_many(map(str, range(20_000)))
    assert len(underneath.info().files) > 1


def test_foreign_files_are_refused():
    with pytest.raises(ValueError, match="pybloom_live"):
        BloomFilter.fromfile(io.BytesIO(bytes(5000)))
    file = io.BytesIO()
    ScalableBloomFilter().tofile(file)
    with pytest.raises(ValueError, match="growing"):
        BloomFilter.fromfile(io.BytesIO(file.getvalue()))
    with pytest.raises(NotImplementedError, match="pickle"):
        (BloomFilter(10) & BloomFilter(10)).tofile(file)


def test_misuse_of_init_raises():
    with pytest.raises(ValueError, match="__init__"):
        "a" in BloomFilter.__new__(BloomFilter)
    with pytest.raises(TypeError, match="once"):
        BloomFilter(10).__init__(10)


def test_private_filters_leave_no_files_or_descriptors(python, tmp_path):
    code = """
kept = BloomFilter(10)
descriptors = len(os.listdir("/proc/self/fd"))
for _ in range(5):
    ScalableBloomFilter().add("a")
print(len(os.listdir("/proc/self/fd")) - descriptors, len(os.listdir(os.environ["TMPDIR"])))
"""
    assert python(START + code, TMPDIR=str(tmp_path)) == "0 1"
    assert os.listdir(tmp_path) == []


def test_the_next_process_clears_up_after_a_killed_one(python, tmp_path):
    code = START + "bloom = BloomFilter(10); os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(os.listdir(tmp_path)) == 1
    python(START + "BloomFilter(10)", TMPDIR=str(tmp_path))
    assert os.listdir(tmp_path) == []


def test_a_private_filter_lasts_while_a_forked_child_has_it(python, tmp_path):
    code = """
bloom = ScalableBloomFilter()
bloom.add("before")
parent_is_gone, held_by_parent = os.pipe()
if os.fork() == 0:
    os.close(held_by_parent)
    os.read(parent_is_gone, 1)
    for number in range(20_000):
        bloom.add(number)
    print("before" in bloom, len(bloom.filter.info().files) > 1)
"""
    assert python(START + code, TMPDIR=str(tmp_path)) == "True True"
    assert os.listdir(tmp_path) == []


def test_an_exit_handler_can_save_a_private_filter(python, tmp_path):
    code = """
atexit.register(lambda: bloom.tofile(sys.argv[1]))
bloom = BloomFilter(10)
bloom.add("a")
"""
    python(START + code, tmp_path / "saved")
    with open(tmp_path / "saved", "rb") as file:
        assert "a" in BloomFilter.fromfile(file)
