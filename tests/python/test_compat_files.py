"""everbloom.compat reads the files that the real pybloom_live writes."""

import copy
import gzip
import io
import os
import pickle
import re
import subprocess
import sys
import tracemalloc

import pytest

import everbloom
from everbloom import compat

KEYS = [*range(300), "é", b"raw", ("a", 1), None]
OTHERS = [f"other {number}" for number in range(3000)]
ATTRIBUTES = {
    "BloomFilter": ["count", "capacity", "error_rate", "num_bits", "num_slices", "bits_per_slice"],
    "ScalableBloomFilter": ["count", "capacity", "error_rate", "initial_capacity", "scale"],
}
OPTIONS = {"BloomFilter": (400, 0.001), "ScalableBloomFilter": (50, 0.001, 2)}


@pytest.fixture(params=ATTRIBUTES)
def kind(request):
    return request.param


@pytest.fixture
def cls(kind):
    return getattr(compat, kind)


@pytest.fixture
def old(pybloom, kind):
    return filled(getattr(pybloom, kind)(*OPTIONS[kind]), KEYS)


def filled(bloom, keys):
    for key in keys:
        bloom.add(key)
    return bloom


def saved(bloom):
    file = io.BytesIO()
    bloom.tofile(file)
    return io.BytesIO(file.getvalue())


def attributes(bloom, kind):
    return len(bloom), *(getattr(bloom, name) for name in ATTRIBUTES[kind])


def test_it_answers_as_the_old_library_does(cls, kind, old):
    bloom = cls.fromfile(saved(old))
    assert all(key in bloom for key in KEYS) and "raw" not in bloom
    assert [key in bloom for key in OTHERS] == [key in old for key in OTHERS]
    assert attributes(bloom, kind) == attributes(old, kind)
    for key in 1, "new", "new", *OTHERS[:60]:  # which makes the scalable one grow
        assert bloom.add(key) == old.add(key)
    assert attributes(bloom, kind) == attributes(old, kind)


def test_the_attributes_are_stored_as_the_format_says(cls, kind, old):
    stored = {
        "BloomFilter": '"num_slices": 10, "bits_per_slice": 576, "capacity": 400',
        "ScalableBloomFilter": '"scale": 2, "initial_capacity": 50',
    }
    mark = cls.fromfile(saved(old)).filter.info().mark
    assert mark == f'imported from pybloom_live: {{"error_rate": 0.001, {stored[kind]}}}'


def test_an_empty_filter(pybloom, cls, kind):
    old = getattr(pybloom, kind)(*OPTIONS[kind])
    bloom = cls.fromfile(saved(old))
    assert attributes(bloom, kind) == attributes(old, kind)
    assert [bloom.add("a"), bloom.add("a")] == [False, True]


def test_a_full_filter_grows(pybloom):
    bloom = compat.BloomFilter.fromfile(saved(filled(pybloom.BloomFilter(10), range(10))))
    assert all(key in filled(bloom, [key]) for key in OTHERS)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda bloom: bloom.copy(),
        lambda bloom: pickle.loads(pickle.dumps(bloom)),
        lambda bloom: type(bloom).fromfile(saved(bloom)),
    ],
)
def test_duplicates_keep_the_keys_and_the_attributes(cls, kind, old, duplicate):
    bloom = filled(cls.fromfile(saved(old)), ["new"])
    twin = duplicate(bloom)
    assert attributes(twin, kind) == attributes(bloom, kind)
    assert all(key in twin for key in [*KEYS, "new"])
    assert not twin.add("only there") and "only there" not in bloom


def test_it_combines_with_a_filter_of_its_options(cls, kind, old):
    bloom, other = cls.fromfile(saved(old)), filled(cls(*OPTIONS[kind]), [1, "x"])
    for union in bloom | other, other | bloom, bloom | other | bloom:
        assert all(key in union for key in [*KEYS, "x"]) and not union.add("y")
    if kind == "BloomFilter":
        assert [key in bloom & other for key in (1, 2, "x")] == [True, False, False]
    with pytest.raises(ValueError, match="same capacity"):
        bloom | cls(401)


def test_the_position_ends_where_the_old_library_leaves_it(cls, kind, old, tmp_path):
    contents = saved(old).getvalue()
    (tmp_path / "file").write_bytes(b"before" + contents + b"after")
    length = [len(contents)] if kind == "BloomFilter" else []
    for reader in type(old), cls:
        with open(tmp_path / "file", "rb") as file:
            file.read(6)
            assert 1 in reader.fromfile(file, *length)
            assert file.read() == b"after"


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_scalable_filters_share_a_file_again_once_saved(pybloom, opener, tmp_path):
    first = compat.ScalableBloomFilter.fromfile(saved(filled(pybloom.ScalableBloomFilter(), KEYS)))
    first.add("new")
    first.filter.allow_add(OTHERS[:3])
    with opener(tmp_path / "file", "wb") as file:
        first.tofile(file)
        file.write(b"between")
        filled(compat.ScalableBloomFilter(), ["second"]).tofile(file)
    with opener(tmp_path / "file", "rb") as file:
        assert "new" in compat.ScalableBloomFilter.fromfile(file)
        assert file.read(7) == b"between"
        assert "second" in compat.ScalableBloomFilter.fromfile(file)
        assert file.read() == b""


def test_a_cut_export_is_refused_wherever_it_ends(tmp_path):
    bloom = compat.ScalableBloomFilter()
    bloom.filter.allow_add(["a"])
    contents = saved(bloom).getvalue()
    for end in 8, 40, 80, 84, 200, -20, -9, -1:
        (tmp_path / "file").write_bytes(contents[:end])
        for file in tmp_path / "file", io.BytesIO(contents[:end]):
            with pytest.raises(ValueError, match="^cannot read the file: (?!filter)"):
                compat.ScalableBloomFilter.fromfile(file)


def bytes_written():
    with open("/proc/self/io") as counters:
        return int(dict(line.split(": ") for line in counters)["wchar"])


def test_each_step_writes_a_large_filter_once(pybloom, store, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(saved(pybloom.BloomFilter(2000000)).getvalue())
    for _ in "first start", "next start":
        before = bytes_written()
        with open(path, "rb") as file:
            bloom = compat.BloomFilter.fromfile(file, store=store, name="f")
        with open(tmp_path / "export", "wb") as file:
            bloom.tofile(file)
        compat.BloomFilter.fromfile(tmp_path / "export", store=store, name="f")
        assert bytes_written() - before < 3.5 * path.stat().st_size
    tracemalloc.start()
    bloom.copy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def test_an_error_names_what_users_have_instead(cls, old):
    for bad, cause in (
        (b"", "empty"),
        (pickle.dumps(old), "pickle"),
        (gzip.compress(saved(old).getvalue()), "gzip"),
    ):
        with pytest.raises(ValueError, match=cause):
            cls.fromfile(io.BytesIO(bad))


def test_bad_files_raise_value_error_and_make_nothing(cls, kind, old, store):
    contents = saved(old).getvalue()
    for bad in b"", contents[:20], contents[:45], contents[:-1], b"x" * 500, pickle.dumps(old):
        with pytest.raises(ValueError):
            cls.fromfile(io.BytesIO(bad), store=store, name="f")
    (other,) = ATTRIBUTES.keys() - {kind}
    with pytest.raises(ValueError, match=f"holds a {kind}"):
        getattr(compat, other).fromfile(saved(old), store=store, name="f")
    with pytest.raises(TypeError, match="name"):
        cls.fromfile(saved(old), store=store)
    assert store.list() == []


def test_a_name_keeps_later_adds_at_every_start(cls, kind, old, store):
    cls.fromfile(saved(old), store=store, name="f").add("first run")
    second = cls.fromfile(saved(old), store=store, name="f")
    second.add("second run")
    overwritten = saved(second)
    filled(second, OTHERS)
    third = cls.fromfile(overwritten, store=store, name="f")
    for bloom in third, cls(*OPTIONS[kind], store=store, name="f"):
        assert all(key in bloom for key in [*KEYS, "first run", "second run", *OTHERS])
        assert attributes(bloom, kind) == attributes(second, kind)


def test_a_name_with_something_else_is_left_alone(cls, kind, old, store):
    def refused(file, name, text):
        before = store.list()
        with pytest.raises(everbloom.MismatchError, match=text):
            cls.fromfile(file, store=store, name=name)
        assert store.list() == before

    shared = cls.fromfile(saved(old), store=store, name="f")
    refused(saved(filled(shared.copy(), ["only in the copy"])), "f", "lacks keys")
    store.create("other").close()
    refused(saved(old), "other", "not the one")
    unchanged = saved(old)
    refused(saved(filled(old, ["added by the old program"])), "f", "not the one")
    store.clear("f")
    refused(unchanged, "f", "not the one")


def test_a_name_for_a_filter_that_began_here(cls, kind, store):
    first = cls.fromfile(saved(filled(cls(*OPTIONS[kind]), ["a"])), store=store, name="f")
    file = saved(first)
    filled(first, range(300))
    again = cls.fromfile(file, store=store, name="f")
    assert "a" in again and 299 in again
    with pytest.raises(everbloom.MismatchError, match="lacks keys"):
        cls.fromfile(saved(filled(cls(*OPTIONS[kind]), ["b"])), store=store, name="f")


def test_processes_that_start_at_once_share_one_filter(kind, old, store, tmp_path):
    (tmp_path / "old").write_bytes(saved(old).getvalue())
    code = f"""
import sys
from everbloom.compat import {kind}
sys.stdin.read()
with open(sys.argv[1], "rb") as file:
    bloom = {kind}.fromfile(file, store=sys.argv[2], name="f")
print(*(key for key in range(290, 400) if not bloom.add(key)))
"""
    command = [sys.executable, "-c", code, tmp_path / "old", store.location]
    start, held = os.pipe()
    children = [subprocess.Popen(command, stdin=start, stdout=subprocess.PIPE) for _ in range(3)]
    os.close(start)
    os.close(held)
    won = [int(key) for child in children for key in child.communicate()[0].split()]
    assert [child.returncode for child in children] == [0] * 3
    assert sorted(won) == [key for key in range(290, 400) if key not in old]


def test_the_manuals_line_turns_a_pickle_into_a_file(cls, old, top, tmp_path, monkeypatch):
    page = (top / "docs/switching.md").read_text()
    (line,) = re.findall(r"^python -c '(.*pickle.*)'$", page, re.M)
    (tmp_path / "seen.pickle").write_bytes(pickle.dumps(old))
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "-c", line], check=True, env={"PYTHONPATH": ":".join(sys.path)})
    with open("seen.bloom", "rb") as file:
        bloom = cls.fromfile(file)
    assert all(key in bloom for key in KEYS)
