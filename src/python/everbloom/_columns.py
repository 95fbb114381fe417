"""Columns of NumPy, pandas, Polars and Arrow: what C reads of them, and booleans of their sort.

None of these is imported here. Whoever has such a column has imported its library.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal, NamedTuple, SupportsIndex

from . import _core
from ._errors import column_error

Key = str | bytes | SupportsIndex | tuple[str | bytes | SupportsIndex, ...]
Column = Any
Columns = Any  # one, or an iterable of them
ToBooleans = Callable[[bytearray], Any]

_BATCH_KEYS = 16384
_NULL = 2  # an answer is 0, 1 or this
_ARROW_FORMATS = {"f": "g", "b": "b", "M": "t", "m": "t"}  # of NumPy's kinds that are refused


class Source(NamedTuple):
    """The argument of open_column() in C."""

    form: Literal["numpy", "objects", "array", "stream", "categorical"]
    details: object
    mask: bytes | None = None  # a byte a row, not 0 for a null


class ArrowBooleans:
    """Answers that any Arrow library can import."""

    def __init__(self, answers: bytearray) -> None:
        self._answers = answers

    def __len__(self) -> int:
        return len(self._answers)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _core.arrow_booleans(self._answers)


def _is(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _is_column(value: object) -> bool:
    return (
        _is(value, "numpy", "ndarray")
        or _is(value, "pandas", "Series")
        or hasattr(value, "__arrow_c_array__")
        or hasattr(value, "__arrow_c_stream__")
    )


def _objects(values: Iterable[object]) -> Source:
    return Source("objects", (tuple(values), getattr(sys.modules.get("pandas"), "NA", None)))


def _masked(source: Source, nulls: Any) -> Source:
    return source._replace(mask=nulls.tobytes()) if nulls.any() else source


def _from_arrow(column: Any) -> Source:
    if hasattr(column, "__arrow_c_array__"):
        return Source("array", column.__arrow_c_array__())
    return Source("stream", column.__arrow_c_stream__())


def _from_numpy(array: Any) -> Source:
    dtype = array.dtype
    if array.ndim != 1:
        raise TypeError(f"a column must have one dimension, not {array.ndim}")
    if dtype.names is not None:
        raise column_error("+")
    if _is(array, "numpy.ma", "MaskedArray"):
        nulls = sys.modules["numpy.ma"].getmaskarray(array)
        return _objects(array.tolist()) if dtype == "O" else _masked(_from_numpy(array.data), nulls)
    if dtype.kind in "OT":  # only NumPy's own C functions can read 'T', its StringDType
        return _objects(array.tolist())
    if any(sort.__name__ == "chararray" for sort in type(array).__mro__):  # importing it warns
        return _objects(array)  # its items lack the trailing spaces that its memory has
    # Types from other packages, such as bfloat16, may have the kind 'V' too.
    if dtype.kind not in "iuSU" and not issubclass(dtype.type, sys.modules["numpy"].void):
        raise column_error(_ARROW_FORMATS.get(dtype.kind, "?"))
    address = array.__array_interface__["data"][0]
    layout = len(array), array.strides[0], dtype.itemsize, dtype.kind, not dtype.isnative
    return Source("numpy", (array, address, *layout))


def _from_categorical(values: Any) -> Source:
    """Read only the categories in use, as a slice keeps all those of the whole column."""
    pandas = sys.modules["pandas"]
    positions, used = pandas.factorize(values.codes)
    if (last := used.max(initial=-1)) < 0:
        return _objects([None] * len(values))
    used[used < 0] = last  # any will do for the nulls, which are masked
    categories = values.categories.array.take(used)
    if isinstance(categories, getattr(pandas.arrays, "ArrowExtensionArray", ())):
        array = categories.__arrow_array__().combine_chunks()
        encoded = _is(array, "pyarrow", "DictionaryArray")
        dictionary = _from_arrow(array.dictionary_decode() if encoded else array)
    else:
        dictionary = _from_pandas(categories)
    details = _from_numpy(positions).details, dictionary.form, dictionary.details
    return _masked(Source("categorical", details), values.codes < 0)


def _from_pandas(values: Any) -> Source:
    pandas, numpy = sys.modules["pandas"], sys.modules["numpy"]
    if isinstance(values, pandas.Categorical):
        return _from_categorical(values)
    if isinstance(values, getattr(pandas.arrays, "ArrowExtensionArray", ())):
        return _from_arrow(values.__arrow_array__())
    if isinstance(values, pandas.arrays.IntegerArray):
        integers = values.to_numpy(values.dtype.numpy_dtype, na_value=0)
        return _masked(_from_numpy(integers), values.isna())
    if values.dtype.kind in _ARROW_FORMATS:
        raise column_error(_ARROW_FORMATS[values.dtype.kind])
    return _from_numpy(numpy.asarray(values))


def _from_polars(series: Any) -> Source:
    if str(series.dtype) == "Object":  # which it would export as the objects' addresses
        return _objects(series.to_list())
    if str(series.dtype) in ("Int128", "UInt128"):  # which Arrow lacks
        series = series.cast(str)
    return _from_arrow(series)


def _to_numpy(answers: bytearray, like: Any) -> Any:
    numpy = sys.modules["numpy"]
    codes = numpy.frombuffer(answers, "u1")
    if _is(like, "numpy.ma", "MaskedArray"):
        return numpy.ma.MaskedArray(codes == 1, codes == _NULL)
    return codes == 1


def _to_pandas(answers: bytearray, like: Any) -> Any:
    pandas = sys.modules["pandas"]
    codes = sys.modules["numpy"].frombuffer(answers, "u1")
    values = codes == 1
    if getattr(like.dtype, "na_value", None) is pandas.NA or _NULL in answers:
        values = pandas.arrays.BooleanArray(values, codes == _NULL)
    return pandas.Series(values, index=like.index, name=like.name, copy=False)


def _to_arrow(answers: bytearray, like: Any) -> Any:
    booleans = ArrowBooleans(answers)
    if _is(like, "polars", "Series"):
        return sys.modules["polars"].Series(booleans).alias(like.name)
    if _is(like, "pyarrow", "Array"):
        return sys.modules["pyarrow"].array(booleans)
    if _is(like, "pyarrow", "ChunkedArray"):
        return sys.modules["pyarrow"].chunked_array([sys.modules["pyarrow"].array(booleans)])
    return booleans


def read(column: Column) -> tuple[Source, ToBooleans]:
    """Return what C reads, and what makes booleans of the column's sort from its answers."""
    if _is(column, "numpy", "ndarray"):
        return _from_numpy(column), lambda answers: _to_numpy(answers, column)
    if _is(column, "pandas", "Series"):
        return _from_pandas(column.array), lambda answers: _to_pandas(answers, column)
    if _is(column, "pandas", "DataFrame"):
        raise column_error("+")
    if not _is_column(column):
        raise TypeError(
            "expected a NumPy array, a pandas or Polars Series, or an Arrow array, not "
            f"{type(column).__name__}; add_many() and check_many() take any iterable"
        )
    source = _from_polars(column) if _is(column, "polars", "Series") else _from_arrow(column)
    return source, lambda answers: _to_arrow(answers, column)


def read_parts(columns: tuple[Column, ...]) -> tuple[list[Source], ToBooleans]:
    """read() each column of a key. The booleans are of the first one's sort."""
    indexes = [column.index for column in columns if _is(column, "pandas", "Series")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError("the Series have different indexes, so their rows may not line up")
    parts = [read(column) for column in columns]
    return [source for source, _ in parts], parts[0][1]


def sources(keys: Iterable[Key] | Columns) -> Iterator[Source]:
    """Take keys, a column or an iterable of columns, a part at a time."""
    _core.require_batch(keys)
    return _parts(iter([keys] if _is_column(keys) else keys))


def _parts(items: Iterator[Any]) -> Iterator[Source]:
    for first in items:
        if _is_column(first):
            yield read(first)[0]
        else:
            yield Source("objects", (tuple(chain([first], islice(items, _BATCH_KEYS - 1))),))
