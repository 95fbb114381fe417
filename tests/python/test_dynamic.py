"""Dynamic filters. Their columns, Redis's refusal and Scrapy are in those topics' files."""

import io
import math
import multiprocessing
import pickle
import tempfile
import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import everbloom
from everbloom.compat import BloomFilter, ScalableBloomFilter

SIZINGS = [{}, {"capacity": 100}, {"ttl": "24h"}, {"capacity": 100, "ttl": "24h", "refresh": True}]


@pytest.fixture
def counts(store):
    with store.create("counts", kind="dynamic") as created:
        yield created


@pytest.mark.parametrize("sizing", SIZINGS)
def test_it_is_made_as_planned_and_as_the_tool_makes_it(store, tool, sizing):
    options = [f"--{key}" if value is True else f"--{key}={value}" for key, value in sizing.items()]
    tool("create", "f", "--kind=dynamic", *options)
    info = store.create("f", kind="dynamic", **sizing, exist_ok=True).info()
    plan = everbloom.plan(kind="dynamic", **sizing)
    assert (plan.name, plan.kind, plan.files) == ("", "dynamic", ())
    assert (info.capacity, info.refresh) == (sizing.get("capacity", 0), "refresh" in sizing)
    assert info.count_limit in ([0] if "ttl" in sizing else [3, 7, 15])
    assert (plan.peak_bytes > plan.bytes) == ("ttl" in sizing)
    for name in "kind capacity ttl refresh m k bytes count_limit stuck_keys".split():
        assert getattr(plan, name) == getattr(info, name)
    assert store.list() == [info]
    with pytest.raises(everbloom.MismatchError):
        store.create("f", **sizing | {"error_rate": 1e-4}, exist_ok=True)


@pytest.mark.parametrize("sizing", [{}, {"capacity": "1M", "fast": True}, {"ttl": 60}])
def test_other_kinds_are_planned_too(store, sizing):
    plan, info = everbloom.plan(**sizing), store.create("f", **sizing).info()
    assert (plan.kind, plan.bytes, plan.m, plan.fast) == (info.kind, info.bytes, info.m, info.fast)
    assert (plan.count_limit, info.count_limit, info.stuck_keys) == (0, 0, 0)


@pytest.mark.parametrize(
    "options, word",
    [
        ({"fast": True}, "fast"),
        ({"compact": True}, "compact"),
        ({"refresh": True}, "TTL"),
        ({"capacity": "auto"}, "sizes itself"),
        ({"capacity": "auto", "ttl": 60}, "sizes itself"),
        ({"ttl": 60, "error_rate": 1e-12}, "error rate"),
    ],
)
def test_options_that_do_not_apply_are_refused(store, options, word):
    for call in everbloom.plan, lambda **options: store.create("f", **options):
        with pytest.raises(everbloom.InvalidError, match=f"(?i){word}"):
            call(kind="dynamic", **options)
    assert store.list() == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizing", SIZINGS)
def test_it_is_never_full(store, sizing):
    made = store.create("f", error_rate=1e-9, kind="dynamic", **sizing, when_full="fail")
    assert all(made.add(key) for key in range(3000))
    assert all(made.add_many_if_absent(range(3000, 20_000)))
    made.load(range(20_000, 30_000))
    info = store.open("f").info()
    assert (len(made), info.over_capacity, len(info.files) > 1) == (30_000, False, True)
    assert all(made.remove_many(range(30_000))) and not made


KEYS = st.sampled_from(["", "a", b"b", 7, ("shop", 1), "é" * 40])
CALLS = st.tuples(
    st.sampled_from(["add", "add_if_absent", "remove", "grow"]),
    st.lists(KEYS, max_size=6),
    st.booleans(),
)
BATCHES = {"add": "add_many", "add_if_absent": "add_many_if_absent", "remove": "remove_many"}


@settings(max_examples=60)
@given(sizing=st.sampled_from(SIZINGS), calls=st.lists(CALLS, min_size=10, max_size=40))
def test_it_is_a_multiset(sizing, calls):
    """At this error rate, keys that the filter cannot tell apart are too rare to be met."""

    def expect(call, key):
        before = model[key]
        if call == "remove":
            model[key] = max(before - 1, 0)
            return before > 0
        if not before or (call == "add" and limit):
            model[key] = math.inf if limit and before >= limit else before + 1
        return not before

    with tempfile.TemporaryDirectory() as directory:
        made = everbloom.Store(directory).create(
            "f", error_rate=1e-9, kind="dynamic", **sizing, sync_on_close=False
        )
        model, limit, others = Counter(), made.info().count_limit, 0
        for call, keys, batched in calls:
            if call == "grow":
                assert all(made.add_many(range(100 + others, 400 + others)))
                others += 300
                continue
            keys = keys * 3  # to reach the limit
            one, many = getattr(made, call), getattr(made, BATCHES[call])
            answers = many(keys) if batched else [one(key) for key in keys]
            assert answers == [expect(call, key) for key in keys]
            assert made.key_counts(model) == [made.key_count(key) for key in model]
            assert made.key_counts(model) == list(model.values())
            assert made.check_many(model) == [times > 0 for times in model.values()]
        assert len(made) == len(+model) + others
        assert made.info().stuck_keys == list(model.values()).count(math.inf)
        made.close()


@pytest.mark.parametrize("sizing", [{}, {"capacity": 1000}, {"capacity": 1000, "error_rate": 0.01}])
def test_a_key_past_the_limit_stays(store, sizing):
    made = store.create("f", kind="dynamic", **sizing)
    limit = made.info().count_limit
    made.add_many(["at"] * limit + ["past"] * (limit + 1))
    assert made.key_counts(["at", "past", "none"]) == [limit, math.inf, 0]
    assert type(made.key_count("at")) is int
    assert made.remove_many(["at", "past"] * 20).count(True) == limit + 20
    assert (made.key_count("at"), made.key_count("past")) == (0, math.inf)
    assert made.info().stuck_keys == 1


def test_a_key_expires_or_is_removed_sooner(store):
    brief = store.create("brief", kind="dynamic", ttl=0.1)
    assert brief.add("a")
    time.sleep(0.2)
    assert brief.key_count("a") == 0 and brief.add("a")
    orders = store.create("orders", kind="dynamic", ttl="24h")
    assert orders.add_many("a a".split()) == [True, False] and orders.key_count("a") == 1
    assert orders.remove("a") and orders.add("a")


def test_on_other_kinds_if_absent_is_a_plain_add_and_counts_are_refused(store, seen):
    assert seen.add_if_absent("a") and seen.add_many_if_absent(["a", "b"]) == [False, True]
    counting = store.create("counting", 100, kind="counting")
    for call in counting.add_if_absent, seen.key_count:
        with pytest.raises(everbloom.UnsupportedError):
            call("a")
    for call in counting.add_many_if_absent, seen.key_counts:
        with pytest.raises(everbloom.UnsupportedError):
            call(["a"])
    assert not counting


@pytest.mark.parametrize("batched", [False, True])
def test_if_absent_warns_of_a_fixed_filters_capacity(store, batched):
    small = store.create("small", 100, 1e-9)
    with pytest.warns(everbloom.CapacityWarning) as caught:
        for key in range(101):
            small.add_many_if_absent([key]) if batched else small.add_if_absent(key)
    assert [warning.filename for warning in caught] == [__file__]


def test_misuse_is_an_error(store, counts):
    for name in "add_if_absent", "key_count", "add_many_if_absent", "key_counts":
        with pytest.raises(TypeError):
            getattr(counts, name)(["a", 1.5])
    for call in counts.add_many_if_absent, counts.key_counts:
        assert call([]) == []
        with pytest.raises(TypeError, match="iterable of keys"):
            call("a")
    reader = store.open("counts", read_only=True)
    assert reader.key_count("a") == 0
    with pytest.raises(everbloom.ReadOnlyError):
        reader.add_if_absent("a")
    for call in lambda: counts.merge(reader), lambda: store.grow("counts"):
        with pytest.raises(everbloom.Error, match="dynamic"):
            call()
    store.drop("counts")
    for error in everbloom.DroppedError, ValueError:
        for call, argument in (reader.key_count, "a"), (reader.key_counts, ["a"]):
            with pytest.raises(error):
                call(argument)
        reader.close()


def test_an_unclean_filter_removes_nothing_until_it_has_recovered(store, counts, tmp_path):
    counts.add("a")
    store.mirror(tmp_path / "copy")  # unclean, as it is taken under a live writer
    with pytest.warns(everbloom.UncleanWarning, match=r"remove\(\) fails until then"):
        copy = everbloom.Store(tmp_path / "copy").open("counts")
    with pytest.raises(everbloom.UncleanError):
        copy.remove("a")
    copy.sync(recovered=True)
    assert copy.remove("a") and "a" not in copy


def add_each_if_absent(shared):
    return sum(shared.add_if_absent(key) for key in range(3000))


def test_processes_share_it_through_pickles(store):
    shared = store.create("f", error_rate=1e-9, kind="dynamic")
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert 2900 < sum(pool.map(add_each_if_absent, [shared] * 3)) <= 3000
    assert all(shared.check_many(range(3000)))


def test_an_export_keeps_the_counts_and_is_no_pybloom_filter(store, counts):
    counts.add_many(["a", "a", "b"])
    counts.export(file := io.BytesIO())
    store.import_("copy", io.BytesIO(file.getvalue()))
    assert store.open("copy").key_counts(["a", "b", "c"]) == [2, 1, 0]
    for sort in BloomFilter, ScalableBloomFilter:
        with pytest.raises(ValueError, match="dynamic"):
            sort.fromfile(io.BytesIO(file.getvalue()))
        with pytest.raises(everbloom.MismatchError):
            sort(100, store=store, name="counts")


def test_pybloom_lives_add_counts_no_repeat_in_a_filter_that_took_its_name(store, counts):
    pickled = pickle.dumps(ScalableBloomFilter(store=store, name="visited"))
    store.rename("counts", "visited", replace=True)
    visited = pickle.loads(pickled)
    assert [visited.add("a") for _ in range(3)] == [False, True, True]
    assert counts.key_count("a") == 1
