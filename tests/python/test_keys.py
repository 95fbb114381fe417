import enum
import json

import pytest

import everbloom

BATCH_CALLS = ["add_many", "check_many", "remove_many", "allow_add", "allow_remove"]
ADD_IN_ANOTHER_PROCESS = """
import everbloom, sys
print(everbloom.Store(sys.argv[1]).open("seen").add("\\xe9"))
"""


def test_add_says_new_once(seen):
    assert "a" not in seen
    assert seen.add("a") is True
    assert seen.add("a") is False
    assert "a" in seen
    assert len(seen) == 1


def test_text_bytes_and_the_command_line_share_a_key(seen, tool):
    tool("add", "seen", "--key", b"\xc3\xa9")
    assert seen.add_many(["é", b"\xc3\xa9", b"\xe9", "e\u0301"]) == [False, False, True, True]
    seen.add("ü")
    assert tool("check", "seen", "--key", b"\xc3\xbc") == "ü\n"


def test_keys_do_not_depend_on_the_hash_seed(store, seen, python):
    answers = [python(ADD_IN_ANOTHER_PROCESS, store.location, PYTHONHASHSEED=n) for n in "012"]
    assert answers == ["True", "False", "False"]
    assert "é" in seen


def test_every_byte_of_a_key_counts(seen):
    keys = ["", "\0", "a", "a\0", "a\0b", " a", "a\n", "A", "x" * 10**6, "x" * 10**6 + "y"]
    assert all(seen.add_many(keys))
    assert all(key.encode() in seen for key in keys)


def test_subclasses_of_str_and_bytes_are_keys(seen):
    class Colour(str, enum.Enum):
        RED = "red"

    class Digest(bytes):
        pass

    assert seen.add_many([Colour.RED, "red", Digest(b"red")]) == [True, False, False]


def test_an_integer_is_its_decimal_text(seen):
    class Level(int, enum.Enum):
        HIGH = 3

    assert all(seen.add(key) for key in [0, -42, 10**30, Level.HIGH])
    assert all(seen.check_many(["0", "-42", "1" + "0" * 30, "3"]))
    assert seen.allow_add([-42]) == [True] and seen.allow_list() == [b"-42"]
    assert -42 not in seen and 0 in seen


def test_a_tuple_is_its_parts_joined(seen):
    assert seen.add_many([("é", 1, b"\0"), ("", ""), ("a",)]) == [True] * 3
    assert all(seen.check_many(["é\x1f1\x1f\0", "\x1f", "a"]))
    assert ("é", "1", "\0") in seen and ("é1", "\0") not in seen
    for bad in (), ("a", None), ("a", True), ("a", 1.0), ("a", ("b",)):
        with pytest.raises(TypeError):
            seen.add(bad)


def test_a_tuple_given_as_the_batch_is_several_keys(seen):
    assert seen.add_many(("a", 1)) == [True, True]
    assert ("a", 1) not in seen


@pytest.mark.parametrize("key", [True, 1.0, None, ["a"], bytearray(b"a"), memoryview(b"a")])
def test_other_types_are_refused(seen, key):
    for call in seen.add, seen.remove, seen.__contains__, lambda key: seen.check_many([key]):
        with pytest.raises(TypeError, match=f"str or bytes, not {type(key).__name__}"):
            call(key)


@pytest.mark.parametrize("bad, error", [(7.0, TypeError), ("\ud800", UnicodeEncodeError)])
def test_a_batch_with_a_bad_key_adds_nothing(seen, bad, error):
    with pytest.raises(error):
        seen.add_many([*map(str, range(20_000)), bad])
    assert len(seen) == 0


def test_an_iterator_that_fails_adds_nothing(seen):
    with pytest.raises(ZeroDivisionError):
        seen.add_many(str(1 / number) for number in (1, 0))
    assert len(seen) == 0


@pytest.mark.parametrize("call", BATCH_CALLS)
@pytest.mark.parametrize("bare", ["abc", "", b"abc", b"", bytearray(), memoryview(b"abc")])
def test_a_bare_string_is_not_a_batch(seen, call, bare):
    with pytest.raises(TypeError, match="put it in a list"):
        getattr(seen, call)(bare)


@pytest.mark.parametrize("container", [list, tuple, iter, dict.fromkeys])
def test_a_batch_is_any_iterable(seen, container):
    assert seen.add_many(container([])) == []
    assert seen.add_many(container(["a", b"b"])) == [True, True]
    assert seen.check_many(container(["b", "c", b"a"])) == [True, False, True]


def test_a_failed_call_never_answers_absent(store, seen):
    store.drop("seen")
    with pytest.raises(everbloom.DroppedError):
        "a" in seen
    with pytest.raises(everbloom.DroppedError) as checking:
        seen.check_many(["a", "b"])
    with pytest.raises(everbloom.DroppedError) as adding:
        seen.add_many(["a", "b"])
    assert (checking.value.results, adding.value.results) == ([True, True], [False, False])


def test_calls_keep_no_reference_to_their_keys(seen):
    alive = set()

    class Key(str):
        def __init__(self, text):
            alive.add(id(self))

        def __del__(self):
            alive.remove(id(self))

    seen.add(Key("a"))
    seen.add_many([Key("b"), Key("c")])
    with pytest.raises(TypeError):
        seen.check_many([Key("d"), None])
    assert not alive


def test_real_domains_agree_with_the_command_line(top, store, tool):
    path = top.parent / "shared/data/disposable_email_blocklist.conf"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    domains = path.read_text().split()
    tool("add", "domains", "--create", "--capacity", "10000", path)
    with store.open("domains") as loaded:
        assert all(loaded.check_many(domains))
        assert len(loaded) == json.loads(tool("info", "domains", "--json"))["count"] > 8000
