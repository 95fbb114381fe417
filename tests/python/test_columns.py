"""Columns of the real NumPy, pandas, Polars and PyArrow. tests/python/run says where from."""

import io
import random
import tracemalloc
import warnings

import pytest

import everbloom

np, pd, pl, pa = map(pytest.importorskip, ["numpy", "pandas", "polars", "pyarrow"])

WORDS = ["", "a", "é€😀", "a\0b", "twelve bytes", "thirteen byte", "x" * 300, "a"]
ROWS = [*WORDS, None, *(f"row number {n}" if n % 7 else None for n in range(9000))]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def encoded(rows):
    return [None if row is None else row.encode() for row in rows]


def chunks(array):
    return pa.chunked_array([array[:3], array[3:3], array[3:5000], array[5000:]])


def masked(rows, dtype):
    filled = ["hidden" if row is None else row for row in rows]
    return np.ma.array(filled, dtype, mask=[row is None for row in rows])


TEXT = {
    "arrow string": pa.array,
    "arrow large string": lambda rows: pa.array(rows, pa.large_string()),
    "arrow string view": lambda rows: pa.array(rows, pa.string_view()),
    "arrow binary": lambda rows: pa.array(encoded(rows)),
    "arrow large binary": lambda rows: pa.array(encoded(rows), pa.large_binary()),
    "arrow binary view": lambda rows: pa.array(encoded(rows), pa.binary_view()),
    "arrow dictionary": lambda rows: pa.array(rows).dictionary_encode(),
    "arrow null in dictionary": lambda rows: pa.array(rows).dictionary_encode("encode"),
    "arrow chunks": lambda rows: chunks(pa.array(rows)),
    "arrow dictionaries": lambda rows: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (rows[:20], rows[20:])]
    ),
    "polars string": pl.Series,
    "polars binary": lambda rows: pl.Series(encoded(rows)),
    "polars categorical": lambda rows: pl.Series(rows, dtype=pl.Categorical),
    "polars enum": lambda rows: pl.Series(rows, dtype=pl.Enum(sorted(set(rows) - {None}))),
    "polars object": lambda rows: pl.Series(rows, dtype=pl.Object),
    "polars chunks": lambda rows: pl.Series(rows[:20]).append(pl.Series(rows[20:])),
    "pandas default": pd.Series,
    "pandas object": lambda rows: pd.Series(rows, dtype=object),
    "pandas python string": lambda rows: pd.Series(rows, dtype="string[python]"),
    "pandas arrow string": lambda rows: pd.Series(rows, dtype="string[pyarrow]"),
    "pandas categorical": lambda rows: pd.Series(rows, dtype="category"),
    "pandas object categories": lambda rows: pd.Series(
        pd.Categorical(rows, pd.Index(sorted(set(rows) - {None}), object))
    ),
    "numpy masked U": lambda rows: masked(rows, "U"),
    "numpy masked swapped U": lambda rows: masked(rows, ">U300"),
    "numpy masked S": lambda rows: masked(encoded(rows), "S"),
    "numpy masked object": lambda rows: masked(rows, object),
}


def as_list(answers):
    if isinstance(answers, (pa.Array, pa.ChunkedArray)):
        answers.validate(full=True)
        return answers.to_pylist()
    values = answers.to_list() if isinstance(answers, pl.Series) else answers.tolist()
    return [None if value is pd.NA else value for value in values]


def assert_keys(seen, column, keys):
    """The column's rows are just these keys, in a filter that was empty."""
    firsts = {key: row for row, key in reversed(list(enumerate(keys))) if key is not None}
    assert as_list(seen.check_array(column)) == [None if key is None else False for key in keys]
    answers = seen.add_array(column)
    assert isinstance(answers, pa.Array if isinstance(column, pa.Array) else type(column))
    assert as_list(answers) == [
        None if key is None else firsts[key] == row for row, key in enumerate(keys)
    ]
    assert all(seen.check_many(firsts)) and len(seen) == len(firsts)
    assert as_list(seen.check_array(column)) == [None if key is None else True for key in keys]


@pytest.mark.parametrize("part", [slice(None), slice(3, -5), slice(1, 8), slice(4, 4)], ids=str)
@pytest.mark.parametrize("sort", TEXT)
def test_text(seen, sort, part):
    assert_keys(seen, TEXT[sort](ROWS)[part], ROWS[part])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.repeat(array[::-1], 3)[::-3],
        lambda array: np.frombuffer(b"-" + array.tobytes(), array.dtype, offset=1),
        lambda array: array.astype(object),
        lambda array: pa.array(np.tile(array, 2))[len(array):],
        lambda array: pa.array(array).dictionary_encode(),
        pl.Series,
        pd.Series,
        lambda array: pd.Series(array, dtype="category"),
    ],
)
def test_an_integer_is_its_decimal_text(seen, dtype, convert):
    limits, draw = np.iinfo(dtype), random.Random(1)
    edges = [sign * 10**power + by for sign in (1, -1) for power in range(20) for by in (-1, 0, 1)]
    drawn = [draw.randint(limits.min, limits.max) >> draw.randrange(64) for _ in range(500)]
    numbers = [n for n in [limits.min, limits.max, *edges, *drawn] if limits.min <= n <= limits.max]
    assert_keys(seen, convert(np.array(numbers, dtype)), list(map(str, numbers)))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**62 + 1, None, -1]),
        pl.Series([2**62 + 1, None, -1]),
        pl.Series([2**62 + 1, None, -1], dtype=pl.Int128),
        pd.Series([2**62 + 1, None, -1], dtype="Int64"),
        pd.Series([2**62 + 1, None, -1], dtype="int64[pyarrow]"),
        pd.Series([2**62 + 1, float("nan"), -1], dtype=object),
        pd.Series(pd.Categorical.from_codes([0, -1, 1], [2**62 + 1, -1])),
        np.ma.array([2**62 + 1, 0, -1], mask=[0, 1, 0]),
    ],
)
def test_integers_with_a_null_stay_exact(seen, column):
    assert_keys(seen, column, [str(2**62 + 1), None, "-1"])


@pytest.mark.parametrize(
    "column, keys",
    [
        (pa.array([b"zz", b"a\0", None, b"\0\0"], pa.binary(2))[1:], [b"a\0", None, b"\0\0"]),
        (np.array([b"a\0", b"\0\0"], "V2"), [b"a\0", b"\0\0"]),
        (np.array([b"a\0", b"\0b"]), [b"a", b"\0b"]),
        (np.array(["y" * 300_000, "é"] * 3), ["y" * 300_000, "é"] * 3),
        (np.array(WORDS, "T"), WORDS),
        (np.broadcast_to(5, 3), ["5"] * 3),
        (pd.Series([("a", 1), b"b", np.int8(3)]), ["a\x1f1", "b", "3"]),
        (pa.nulls(2), [None, None]),
        (pl.Series([None, None]), [None, None]),
        (pd.Series([None, None], dtype="category"), [None, None]),
        (pd.Series(pd.Categorical.from_codes([-1, 1], [1.5, "a"])), [None, "a"]),
        (pa.chunked_array([], pa.int8()), []),
    ],
)
def test_other_columns(seen, column, keys):
    assert_keys(seen, column, keys)


@pytest.mark.filterwarnings("ignore:.*chararray:DeprecationWarning")
def test_a_row_of_a_chararray_is_the_key_that_its_item_is(seen):
    column = np.char.array(["a ", " b"])
    seen.add_array(column)
    assert column[0] in seen and column[1] in seen and len(seen) == 2


def test_a_numpy_type_from_another_package_is_not_taken_for_bytes(seen):
    rational = pytest.importorskip("numpy._core._rational_tests").rational
    with pytest.raises(TypeError, match="cast it"):
        seen.add_array(np.array([rational(1, 2)]))


@pytest.mark.parametrize("category", ["x" * 1000, ("x" * 1000, 1)], ids=["text", "tuple"])
def test_a_category_is_not_copied_for_each_row(seen, category):
    column = pd.Series(pd.Categorical.from_codes(np.arange(50_000) % 2, ["y", category]))
    before = pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    seen.add_array(column)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak + pa.default_memory_pool().total_bytes_allocated() - before < 100 * len(column)
    assert category in seen and len(seen) == 2


def test_a_null_is_false_in_a_plain_numpy_array(seen):
    column = np.array(["a", None, float("nan"), pd.NA], object)
    for answers in seen.add_array(column), seen.check_array(column):
        assert answers.dtype == bool and answers.tolist() == [True, False, False, False]
    assert len(seen) == 1


def test_answers_select_rows(seen):
    frame = pd.DataFrame({"id": ["a", "a", None, "b"]}, index=[9, 3, 3, 1])
    answers = seen.add_array(frame["id"])
    assert answers.name == "id" and frame[answers].index.tolist() == [9, 1]
    assert seen.check_array(pd.Series([1])).dtype == bool
    frame = pl.DataFrame({"id": ["a", "c", None]})
    answers = seen.add_array(frame["id"])
    assert answers.name == "id" and frame.filter(answers).rows() == [("c",)]
    table = pa.table({"id": ["c", None, "d"]})
    assert table.filter(seen.add_array(table["id"])).to_pydict() == {"id": ["d"]}


def test_any_arrow_library_will_do(seen):
    class Foreign:
        __arrow_c_array__ = pa.array(["a", None, "a"]).__arrow_c_array__

    assert pa.array(seen.add_array(Foreign())).to_pylist() == [True, None, False]


def test_numpy_integers_are_keys_but_its_booleans_are_not(seen):
    assert seen.add_many([np.uint64(2**64 - 1), str(2**64 - 1)]) == [True, False]
    for key in np.True_, np.float32(1), np.datetime64(1, "s"), np.timedelta64(1, "s"):
        with pytest.raises(TypeError):
            seen.add(key)


@pytest.mark.parametrize(
    "column, words",
    [
        (pd.Series([1, None]), "floats.*Int64"),
        (pd.Series([1.0], dtype="Float64"), "floats"),
        (pd.Series([1.5], dtype="category"), "floats"),
        (pd.Series(["a", 1.0]), "not float"),
        (np.ones(1, "f2"), "floats"),
        (pl.Series([1.0]), "floats"),
        (pa.array([1.0]).dictionary_encode(), "floats"),
        (np.ones(1, bool), "booleans"),
        (pd.Series([True, None], dtype="boolean"), "booleans"),
        (pa.array([True]), "booleans"),
        (np.zeros(1, "M8[s]"), "dates"),
        (pd.Series(pd.date_range("2020", periods=1, tz="UTC")), "dates"),
        (pl.Series([1], dtype=pl.Date), "dates"),
        (pa.array([1], pa.decimal128(5)), "decimals"),
        (pa.array([1], pa.bool8()), "cast it"),
        (pl.Series([[1]]), "nested"),
        (np.zeros(1, "i4,i4"), "nested"),
        (pa.table({"a": [1]}), "one flat column"),
        (pd.DataFrame({"a": [1]}), "one flat column"),
        (np.zeros((2, 2), int), "one dimension"),
    ],
)
def test_what_cannot_be_keys(store, seen, column, words):
    for call in seen.add_array, seen.check_array, seen.load, lambda keys: store.build("b", keys):
        with pytest.raises(TypeError, match=words):
            call(column)
    assert [info.count for info in store.list()] == [0]


@pytest.mark.parametrize("sort", TEXT)
def test_several_columns_are_the_tuples_of_their_rows(seen, sort):
    orders = [None if row % 11 == 0 else row % 50 - 25 for row in range(len(ROWS))]
    columns = TEXT[sort](ROWS), chunks(pa.array(orders)), np.array(["é"] * len(ROWS))
    keys = [None if None in row else (*row, "é") for row in zip(ROWS, orders)]
    assert as_list(seen.check_array(*columns)) == [key and False for key in keys]
    answers = seen.add_array(*columns)
    assert isinstance(answers, type(seen.check_array(columns[0])))
    assert as_list(answers) == [key and True for key in keys]
    assert all(seen.check_many(filter(None, keys))) and len(seen) == len(set(keys) - {None})


def test_several_long_columns_are_checked_on_every_core(seen):
    shops, orders = np.arange(300_000) % 7, np.arange(300_000)
    assert seen.add_array(shops[::5], orders[::5]).all()
    assert (seen.check_array(shops, orders) == (orders % 5 == 0)).all()


def test_several_columns_agree_with_the_tool(seen, tool, tmp_path):
    frame = pd.DataFrame({"shop": ["a", "a", "b"], "order": [1, 2, 1]})
    frame[:2].to_csv(tmp_path / "orders.csv", index=False)
    tool("add", "seen", "--column", "shop", "--column", "order", tmp_path / "orders.csv")
    assert seen.check_array(frame["shop"], frame["order"]).tolist() == [True, True, False]


def test_columns_that_do_not_go_together_add_nothing(seen):
    with pytest.raises(ValueError, match="differ in length"):
        seen.add_array(np.arange(3), np.arange(4))
    with pytest.raises(ValueError, match="indexes"):
        seen.add_array(pd.Series([1, 2]), pd.Series([1, 2])[::-1])
    with pytest.raises(TypeError, match="floats"):
        seen.add_array(np.arange(3), np.zeros(3))
    with pytest.raises(TypeError, match="16"):
        seen.add_array(*[np.arange(3)] * 17)
    assert len(seen) == 0


def test_a_list_is_no_column(seen):
    with pytest.raises(TypeError, match="add_many"):
        seen.add_array([1])


def test_a_column_with_a_bad_row_adds_nothing(seen):
    with pytest.raises(ValueError, match="row 9000 .*surrogate"):
        seen.add_array(np.array([*map(str, range(9000)), "\ud800"]))
    for position in -1, 1:
        positions = pa.array([0] * 9000 + [position], pa.int8())
        with pytest.raises(ValueError, match="row 9000 .*dictionary"):
            seen.add_array(pa.DictionaryArray.from_arrays(positions, ["a"], safe=False))
    assert len(seen) == 0


def test_a_full_filter_says_which_rows_it_took(store):
    keys = [None if n % 10 == 0 else n for n in range(20_000)]
    small = store.create("small", 5000, 1e-9, when_full="fail")
    with pytest.raises(everbloom.FullError) as raised:
        small.add_array(pl.Series(keys))
    won = raised.value.results.to_list()
    assert won == [None if key is None else key in small for key in keys]
    assert won.count(True) == len(small) == 5000


def test_passing_the_capacity_warns_the_caller(store):
    with pytest.warns(everbloom.CapacityWarning) as caught:
        store.create("small", 100).add_array(np.arange(200))
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(), pytest.raises(everbloom.CapacityWarning) as raised:
        warnings.simplefilter("error")
        store.create("other", 100, 1e-9).add_array(np.arange(200))
    assert raised.value.results.all()


@pytest.mark.parametrize("rows", [9000, 300_000])
def test_a_failed_check_never_answers_absent(store, seen, rows):
    store.drop("seen")
    with pytest.raises(everbloom.DroppedError, match="seen") as checking:
        seen.check_array(np.arange(rows))
    with pytest.raises(everbloom.DroppedError) as adding:
        seen.add_array(np.arange(rows))
    assert (checking.value.results.sum(), adding.value.results.sum()) == (rows, 0)
    seen.close()
    with pytest.raises(ValueError, match="closed"):
        seen.check_array(np.arange(rows))


def test_a_long_column_keeps_its_order(seen):
    numbers = np.arange(300_001)
    seen.add_array(numbers[::7])
    column = chunks(pa.array(numbers, mask=numbers % 11 == 0))
    assert seen.check_array(column).equals(
        pa.chunked_array([pa.array(numbers % 7 == 0, mask=numbers % 11 == 0)])
    )


def test_no_object_is_made_for_a_row_and_no_column_is_kept(seen):
    before = pa.total_allocated_bytes()
    column = chunks(pa.array(np.arange(100_000)).cast(pa.string()))
    tracemalloc.start()
    seen.check_array(column)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * len(column)
    del column
    assert pa.total_allocated_bytes() <= before


@pytest.mark.parametrize("sort", ["arrow chunks", "polars string", "pandas categorical"])
def test_build_and_load_take_columns(store, seen, sort):
    keys = set(ROWS) - {None}
    column = TEXT[sort](ROWS)
    with store.build("built", column) as built:
        assert all(built.check_many(keys)) and built.info().capacity == len(keys)
    seen.load(part for part in (column, np.arange(5)))
    assert all(seen.check_many([*keys, *range(5)])) and "None" not in seen


@pytest.mark.parametrize("from_", ["guava-long", "guava-int", "guava"])
def test_an_imported_filter_answers_a_column_as_it_does_each_key(store, from_):
    words = random.Random(1).randbytes(8 * 64)
    store.import_("f", io.BytesIO(b"\1\1\0\0\0\x40" + words), from_=from_)  # of one probe
    seen = store.open("f")
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        numbers = [limits.min, limits.min + 1, *range(1, 100), limits.max - 1, limits.max]
        expected = [number in seen for number in numbers]
        assert 0 < sum(expected) < len(numbers)
        array = np.array(numbers, dtype)
        for column in array, array.astype("U"), pa.array(array), pl.Series(array), pd.Series(array):
            assert as_list(seen.check_array(column)) == expected
    absent = [number not in seen for number in range(500)]
    assert as_list(seen.add_array(np.arange(500))) == absent


@pytest.mark.parametrize("column", [np.array, pd.Series, pl.Series, pa.array])
def test_a_dynamic_filter_counts_rows_unless_added_if_absent(store, column):
    counts = store.create("counts", error_rate=1e-9, kind="dynamic")
    rows = column([*range(9000)] * 2)
    for add, new, times in (counts.add_array_if_absent, 9000, 1), (counts.add_array, 0, 3):
        assert np.asarray(add(rows)).tolist() == [True] * new + [False] * (18_000 - new)
        assert counts.key_counts(range(9000)) == [times] * 9000
    counts.add_array_if_absent(rows, rows)
    assert counts.key_count((5, 5)) == 1
    with pytest.raises(everbloom.UnsupportedError):
        store.create("counting", 10, kind="counting").add_array_if_absent(rows)
