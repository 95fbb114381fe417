import json
import runpy
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import everbloom

YEAR_3000 = 32503680000


def test_a_time_a_duration_or_seconds(store, seen, tool):
    assert store.deadline("seen") is None and seen.info().deadline is None
    for when in datetime(3000, 1, 1, tzinfo=timezone.utc), YEAR_3000:
        assert store.set_deadline("seen", when) is True
        assert store.deadline("seen") == YEAR_3000
        assert seen.info().deadline == store.list()[0].deadline == YEAR_3000
        assert json.loads(tool("info", "seen", "--json"))["deadline"] == YEAR_3000
        assert (store.clear_deadline("seen"), store.clear_deadline("seen")) == (True, False)
    store.set_deadline("seen", timedelta(hours=1))
    assert 3000 < store.deadline("seen") - time.time() <= 3600


@pytest.mark.parametrize("when", [3600, 0, -1, True, float("nan"), float("inf"), 2**64])
def test_a_number_that_is_no_time_drops_nothing(store, seen, when):
    with pytest.raises(everbloom.InvalidError, match="timedelta"):
        store.set_deadline("seen", when)
    assert store.deadline("seen") is None


def test_other_misuse(store, seen):
    with pytest.raises(TypeError, match="not str"):
        store.set_deadline("seen", "tomorrow")
    with pytest.raises(everbloom.InvalidError, match="only_if"):
        store.set_deadline("seen", YEAR_3000, only_if="nx")
    with pytest.raises(everbloom.NotFoundError):
        store.set_deadline("other", YEAR_3000)


def test_conditions(store, seen):
    steps = [
        ("set", 0, False), ("later", 0, False), ("unset", 5, True), ("unset", 6, False),
        ("later", 4, False), ("earlier", 4, True), ("earlier", 6, False), ("later", 6, True),
        ("set", 1, True),
    ]
    for only_if, seconds, holds in steps:
        assert store.set_deadline("seen", YEAR_3000 + seconds, only_if=only_if) is holds
        assert (store.deadline("seen") == YEAR_3000 + seconds) is holds


def test_a_rename_keeps_it_only_if_asked(store, seen):
    store.set_deadline("seen", YEAR_3000)
    store.rename("seen", "moved", keep_deadline=True)
    assert store.deadline("moved") == YEAR_3000
    store.rename("moved", "seen")
    assert store.deadline("seen") is None


def test_filters_that_are_due_are_hidden_and_then_dropped(store, seen):
    for name in "abc":
        store.create(name, capacity=10).close()
        store.set_deadline(name, timedelta(0))
    store.set_deadline("seen", YEAR_3000)
    assert [info.name for info in store.list()] == ["seen"]
    with pytest.raises(everbloom.NotFoundError, match="deadline has passed"):
        store.open("a")
    assert (store.drop_due("b"), store.drop_due("seen")) == (["b"], [])
    assert (store.drop_due(), store.drop_due()) == (["a", "c"], [])
    assert len(list(Path(store.location).glob("*.seg"))) == 1


def test_redis_refuses_them_by_name(top, tmp_path):
    with runpy.run_path(str(top / "docs/examples/cache_guard.py"))["redis_server"](tmp_path) as it:
        store = everbloom.Store(f"redis://127.0.0.1:{it.connection_pool.connection_kwargs['port']}")
        store.create("seen", capacity=10).close()
        for call in (
            lambda: store.set_deadline("seen", YEAR_3000),
            lambda: store.clear_deadline("seen"),
            lambda: store.deadline("seen"),
            lambda: store.drop_due(),
            lambda: store.rename("seen", "moved", keep_deadline=True),
        ):
            with pytest.raises(everbloom.UnsupportedError, match="deadline.*Redis"):
                call()
        assert [info.name for info in store.list()] == ["seen"]
