"""Stand-ins for pybloom_live's BloomFilter and ScalableBloomFilter.

As there, a key is any object, taken by its str(), and add() returns True if it was there already.
Given a `name`, and a `store` unless the default will do, a filter is shared and durable.
"""

from __future__ import annotations

import io
import math
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any, ClassVar, TypeVar, cast

from . import _core, _files, _saved
from ._errors import ExistsError, MismatchError, UncleanError, UnsupportedError
from ._filter import Filter
from ._options import Kind
from ._scratch import Scratch
from ._store import Store

__all__ = ["BloomFilter", "ScalableBloomFilter"]

_Self = TypeVar("_Self", bound="_Base")
_Rule = Callable[[Iterable[bool]], bool]
_Where = Store | _files.Path | None


def _private(make: Callable[[Store, str], Filter]) -> Filter:
    scratch = Scratch()
    made = make(Store(f"{scratch.path}/store"), "private")
    made._scratch = scratch
    return made


def _store_for(store: _Where, name: str | None) -> Store | None:
    if name is not None:
        return store if isinstance(store, Store) else Store(store)
    if store is not None:
        raise TypeError("a filter in a store needs a name")
    return None


def _import_privately(import_: Callable[[Store, str], None]) -> Filter:
    def load(store: Store, name: str) -> Filter:
        import_(store, name)
        return store.open(name, sync_on_close=False)

    return _private(load)


def _copy_of(filter: Filter) -> Filter:
    with tempfile.TemporaryFile() as file:
        filter.export(file)
        file.seek(0)
        return _import_privately(lambda store, name: store.import_(name, file))


def _share(store: Store, name: str, saved: _saved.Saved, private: Filter | None) -> Filter:
    """Give the name to the saved filter, unless it has it from an earlier run or a rival."""
    with suppress(ExistsError):
        saved.import_(store, name)
        return store.open(name)
    if private is None:
        private = _import_privately(saved.import_)
    shared = store.open(name)
    if _identity(shared) != _identity(private):
        problem = "is not the one in the file"
    elif _is_within(private, shared):
        return shared
    else:
        problem = "lacks keys that the file has"
    shared.close()
    raise MismatchError(
        f"filter {name!r} exists, and {problem}: use another name, or drop it, which loses the "
        "keys that only it has"
    )


def _is_within(filter: Filter, other: Filter) -> bool:
    """For filters of one identity, which covers the bits of an old part."""
    if not other.info().files:  # on Redis
        other = _copy_of(other)
    ours, theirs = filter.info(), other.info()
    pairs = list(zip(ours.files, theirs.files))[1 if ours.imported_from else 0:]
    return len(ours.files) <= len(theirs.files) and all(_saved.is_within(*pair) for pair in pairs)


def _identity(filter: Filter) -> tuple[object, ...]:
    info = filter.info()
    if info.imported_from:
        return info.imported_from, info.old_part_checksum
    kind = "fixed" if info.grown else info.kind
    return kind, info.capacity, info.error_rate, info.seed, info.ignore_case


class _Base(_core.Compat):
    _kind: ClassVar[Kind]
    _size_name: ClassVar[str]  # of the attribute with the size that it was made for
    _original: _saved.Attributes = {}  # what pybloom_live's file said, if it came from one

    def _create(self, capacity: float, error_rate: float, store: _Where, name: str | None) -> None:
        def create(store: Store, name: str, shared: bool = False) -> Filter:
            size = math.ceil(capacity)
            return store.create(
                name, size, error_rate, kind=self._kind, exist_ok=True, sync_on_close=shared
            )

        if not (shared := _store_for(store, name)) or name is None:
            self._bind(_private(create))
            return
        self._bind(create(shared, name, True))
        if (info := self.filter.info()).imported_from:  # the library takes that for any size
            original = _saved.from_mark(info.mark)
            asked = {self._size_name: capacity, "error_rate": error_rate}
            self._original = original if self._size_name in original else asked

    def _load(self, f: _files.Readable, n: int, store: _Where, name: str | None) -> None:
        shared = _store_for(store, name)
        with closing(_saved.Saved(f, n, scalable=self._kind == "growing")) as saved:
            private = None if saved.attributes else _import_privately(saved.import_)
            original = saved.attributes if private is None else self._examine_export(private)
            if original and self._size_name not in original:
                other = "ScalableBloomFilter" if self._kind == "fixed" else "BloomFilter"
                raise ValueError(f"the file holds a {other} of pybloom_live: use that class")
            if shared and name is not None:
                self._bind(_share(shared, name, saved, private))
            else:
                self._bind(_import_privately(saved.import_) if private is None else private)
        if original:
            self._original = original
            if self.filter.info().mark is None:
                with suppress(UncleanError):
                    self.filter.sync(_saved.as_mark(original))

    def _examine_export(self, loaded: Filter) -> _saved.Attributes:
        info = loaded.info()
        if not info.imported_from and info.kind != self._kind:
            raise ValueError(f"the file holds a {info.kind} filter, not a {self._kind} one")
        return _saved.from_mark(info.mark)

    def _exported(self) -> bytes:
        buffer = io.BytesIO()
        self.filter.export(buffer)
        return buffer.getvalue()

    def _combined(self, kind: type[_Self], rule: _Rule, other: _Base) -> _Self:
        """An empty filter like this one, in front of copies of both operands."""
        result = kind.__new__(kind)
        result._create(self._size, self.filter.info().error_rate, None, None)
        vars(result).update(vars(self), _rule=rule, _parts=(self.copy(), other.copy()))
        return result

    def _require_alike(self, other: _Base) -> None:
        if not isinstance(other, _Base) or other._kind != self._kind:
            raise TypeError(f"cannot combine {type(self).__name__} and {type(other).__name__}")
        if (self._size, self.error_rate) != (other._size, other.error_rate):
            raise ValueError("both filters must have the same capacity and error rate")

    @property
    def _size(self) -> int:
        return math.ceil(self._original.get(self._size_name) or self.filter.info().capacity)

    @property
    def _merges(self) -> bool:
        """Whether all its keys are in one fixed filter."""
        return not isinstance(self, _Combined) and self.filter.info().kind == "fixed"

    @property
    def _is_shared(self) -> bool:
        return not hasattr(self.filter, "_scratch")

    def _in_place(self, operator: str) -> Any:
        """Python's fallback, `a = a | b`, would quietly leave a private filter in `a`."""
        if self._is_shared:
            raise UnsupportedError(
                f"{operator} cannot change this shared filter in place: add the keys one by one"
            )
        return NotImplemented

    def __ior__(self: _Self, other: _Base) -> _Self:
        if not self._is_shared or not self._merges or not getattr(other, "_merges", True):
            return cast(_Self, self._in_place("|="))
        self._require_alike(other)
        self.filter.merge(other.copy().filter)
        return self

    def __iand__(self: _Self, other: _Base) -> _Self:
        return cast(_Self, self._in_place("&="))

    @property
    def error_rate(self) -> float:
        return self._original.get("error_rate") or self.filter.info().error_rate

    @property
    def count(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self.filter)

    def copy(self: _Self) -> _Self:
        """Return a private filter with the same keys."""
        return _restore(type(self), _copy_of(self.filter), vars(self))

    def tofile(self, f: _files.Writable) -> None:
        """Write the filter to a binary file, as Filter.export() does."""
        self.filter.export(f)
        if self._is_shared and self.filter.info().files:
            self.filter.sync()  # or a power cut could leave the file with keys that it lacks

    @classmethod
    def fromfile(
        cls: type[_Self],
        f: _files.Readable | _files.Path,
        n: int = -1,
        *,
        store: _Where = None,
        name: str | None = None,
    ) -> _Self:
        """Read a filter that tofile() wrote, here or in pybloom_live, from at most `n` bytes.

        A `name` makes it shared and durable. If that filter has the name already, it is opened,
        with the keys added since. If another has it, MismatchError is raised.
        """
        if isinstance(f, (str, bytes, os.PathLike)):
            with open(f, "rb") as file:
                return cls.fromfile(file, n, store=store, name=name)
        self = cls.__new__(cls)
        self._load(f, n, store, name)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A private filter is gone with its process, so its pickle must hold the bits.
        contents = self.filter if self._is_shared else self._exported()
        return _restore, (type(self), contents, vars(self))


def _restore(cls: type[_Self], contents: bytes | Filter, attributes: dict[str, Any]) -> _Self:
    self = cls.__new__(cls)
    vars(self).update(attributes)
    if isinstance(contents, bytes):
        self._load(io.BytesIO(contents), -1, None, None)
    else:
        self._bind(contents)
    return self


class BloomFilter(_Base):
    """A filter of one size. Once it holds more than `capacity` keys, add() raises IndexError.

    One that came from pybloom_live's file grows instead.
    """

    _kind = "fixed"
    _size_name = "capacity"

    def __init__(
        self,
        capacity: float,
        error_rate: float = 0.001,
        *,
        store: _Where = None,
        name: str | None = None,
    ) -> None:
        self._create(capacity, error_rate, store, name)

    @property
    def capacity(self) -> int:
        return self._size

    @property
    def num_bits(self) -> int:
        if "bits_per_slice" in self._original:
            return self.num_slices * int(self._original["bits_per_slice"])
        return self.filter.info().m

    @property
    def num_slices(self) -> int:
        return int(self._original.get("num_slices") or self.filter.info().k)

    @property
    def bits_per_slice(self) -> int:
        return self.num_bits // self.num_slices

    def union(self, other: BloomFilter) -> BloomFilter:
        """Return a private filter with the keys of both."""
        self._require_alike(other)
        if not (self._merges and other._merges):
            return self._combined(_CombinedFixed, any, other)
        result = self.copy()
        result.filter.merge(other.copy().filter)  # a copy, as `other` may be in Redis
        return result

    def intersection(self, other: BloomFilter) -> BloomFilter:
        """Return a private filter with the keys that both have."""
        self._require_alike(other)
        return self._combined(_CombinedFixed, all, other)

    __or__ = union
    __and__ = intersection


class ScalableBloomFilter(_Base):
    """A filter that grows as keys come. It grows fourfold, whatever the `mode`."""

    SMALL_SET_GROWTH = 2
    LARGE_SET_GROWTH = 4
    _kind = "growing"
    _size_name = "initial_capacity"
    scale = LARGE_SET_GROWTH

    def __init__(
        self,
        initial_capacity: float = 100,
        error_rate: float = 0.001,
        mode: int = LARGE_SET_GROWTH,
        *,
        store: _Where = None,
        name: str | None = None,
    ) -> None:
        self._create(initial_capacity, error_rate, store, name)
        self.scale = mode

    def _load(self, f: _files.Readable, n: int, store: _Where, name: str | None) -> None:
        super()._load(f, n, store, name)
        self.scale = int(self._original.get("scale", self.scale))

    @property
    def initial_capacity(self) -> int:
        return self._size

    @property
    def capacity(self) -> int:
        """The keys that it has room for before it grows again, at least."""
        info = self.filter.info()
        if self._original:  # as pybloom_live would have grown
            needed, room, step = len(self) and max(len(self), info.capacity), 0, self._size
            while room < needed:
                room, step = room + step, step * max(self.scale, 1)
            return room
        return max(info.count, sum(info.capacity << 2 * step for step in range(len(info.files))))

    def union(self, other: ScalableBloomFilter) -> ScalableBloomFilter:
        """Return a private filter with the keys of both."""
        self._require_alike(other)
        if self.scale != other.scale:
            raise ValueError("both filters must have the same mode")
        return self._combined(_CombinedScalable, any, other)

    __or__ = union


class _Combined(_Base):
    """A union or intersection that cannot be made bit by bit, so both operands are asked."""

    _rule: _Rule
    _parts: tuple[_Base, _Base]  # never changed, so copies may share them

    def _inherits(self, key: object) -> bool:
        return self._rule(key in part for part in self._parts)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._inherits(key)

    def add(self, key: object, skip_check: bool = False) -> bool:
        return not skip_check if self._inherits(key) else super().add(key, skip_check)

    def __len__(self) -> int:
        sizes = [len(part) for part in self._parts]
        return super().__len__() + (sum(sizes) if self._rule is any else min(sizes))

    def tofile(self, f: _files.Writable) -> None:
        raise UnsupportedError(
            "this union or intersection is made of several filters, so tofile() cannot save it: "
            "pickle it instead"
        )


class _CombinedFixed(_Combined, BloomFilter):
    pass


class _CombinedScalable(_Combined, ScalableBloomFilter):
    pass
