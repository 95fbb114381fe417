"""Verify, repair, mirror and bulk loading."""

import os

import pytest

import everbloom


def test_verify_names_the_damaged_filter(store, seen):
    (file,) = store.create("cut", 1000).info().files
    assert store.verify() == []
    os.truncate(file, 100)
    assert store.verify("seen") == []
    with pytest.raises(everbloom.DamagedError) as raised:
        store.verify()
    assert {finding.name for finding in raised.value.results} == {"cut"}
    assert all(finding.message for finding in raised.value.results)
    with pytest.raises(everbloom.NotFoundError):
        store.verify("missing")


def test_repair_rebuilds_a_lost_catalog(tmp_path):
    with everbloom.Store(tmp_path) as store, store.create("seen", 1000) as seen:
        seen.add("a")
    for file in tmp_path.glob("catalog*"):
        file.unlink()
    with everbloom.Store(tmp_path) as store:
        assert "seen" in [finding.name for finding in store.repair()]
        with pytest.warns(everbloom.UncleanWarning):  # its last sync went with the catalog
            assert "a" in store.open("seen")
        assert store.verify() == []


def test_mirror_copies_what_changed(store, seen, tmp_path):
    seen.add("a")
    seen.close()
    assert store.mirror(tmp_path / "copy") > 0
    assert store.mirror(tmp_path / "copy") == 0
    assert "a" in everbloom.Store(tmp_path / "copy", read_only=True).open("seen")
    other = everbloom.Store(tmp_path / "other")
    other.create("f").close()
    with pytest.raises(everbloom.MismatchError):
        other.mirror(tmp_path / "copy")


@pytest.mark.parametrize("kind", ["fixed", "counting", "growing"])
def test_load_adds_every_key(store, kind):
    with store.create("loaded", 200_000, kind=kind) as loaded:
        loaded.load(range(150_000), buffer=2**20)
        loaded.load([("a", 1), "b"])
        assert all(loaded.check_many([*map(str, range(150_000)), "a\x1f1", "b"]))


def test_load_reports_failures(store, seen):
    with pytest.raises(ZeroDivisionError):
        seen.load(1 // number for number in (1, 0))
    with pytest.raises(TypeError, match="put it in a list"):
        seen.load("abc")
    with pytest.raises(everbloom.ReadOnlyError):
        store.open("seen", read_only=True).load(["a"])
    with pytest.warns(everbloom.CapacityWarning):
        store.create("small", 100).load(range(1000))


def test_a_load_outlasts_close(store, seen):
    def keys():
        yield "a"
        seen.close()
        yield "b"

    seen.load(keys())
    assert store.open("seen").check_many(["a", "b"]) == [True, True]
