"""Stand-ins for pybloom_live's BloomFilter and ScalableBloomFilter.

As there, a key is any object, taken by its str(), and add() returns True if it was there already.
Given a `name`, and a `store` unless the default will do, a filter is shared and durable.
"""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, cast

from . import _core, _files
from ._errors import DamagedError, UnsupportedError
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


class _Base(_core.Compat):
    _kind: ClassVar[Kind]

    def _create(self, capacity: float, error_rate: float, store: _Where, name: str | None) -> None:
        def create(store: Store, name: str, shared: bool = False) -> Filter:
            size = math.ceil(capacity)
            return store.create(
                name, size, error_rate, kind=self._kind, exist_ok=True, sync_on_close=shared
            )

        if name is not None:
            self._bind(create(store if isinstance(store, Store) else Store(store), name, True))
        elif store is None:
            self._bind(_private(create))
        else:
            raise TypeError("a filter in a store needs a name")

    def _load(self, file: _files.Readable) -> None:
        def load(store: Store, name: str) -> Filter:
            store.import_(name, file)
            return store.open(name, sync_on_close=False)

        try:
            self._bind(_private(load))
        except DamagedError as error:
            hint = "if pybloom_live wrote this, its keys must be added again"
            raise ValueError(f"{error}; {hint}") from error
        if (kind := self.filter.info().kind) != self._kind:
            raise ValueError(f"the file holds a {kind} filter, not a {self._kind} one")

    def _exported(self) -> bytes:
        buffer = io.BytesIO()
        self.filter.export(buffer)
        return buffer.getvalue()

    def _combined(self, kind: type[_Self], rule: _Rule, other: _Base) -> _Self:
        """An empty filter like this one, in front of copies of both operands."""
        result = kind.__new__(kind)
        result._create(self.filter.info().capacity, self.error_rate, None, None)
        vars(result).update(vars(self), _rule=rule, _parts=(self.copy(), other.copy()))
        return result

    def _require_alike(self, other: _Base) -> None:
        if not isinstance(other, _Base) or other._kind != self._kind:
            raise TypeError(f"cannot combine {type(self).__name__} and {type(other).__name__}")
        ours, theirs = self.filter.info(), other.filter.info()
        if (ours.capacity, ours.error_rate) != (theirs.capacity, theirs.error_rate):
            raise ValueError("both filters must have the same capacity and error rate")

    @property
    def _is_shared(self) -> bool:
        return not hasattr(self.filter, "_scratch")

    def _in_place(self, operator: str) -> Any:
        """Python's fallback, `a = a | b`, would quietly leave a private filter in `a`."""
        if self._is_shared:
            raise UnsupportedError(f"{operator} cannot change this shared filter: add the keys")
        return NotImplemented

    def __ior__(self: _Self, other: _Base) -> _Self:
        if not self._is_shared or self._kind != "fixed" or isinstance(other, _Combined):
            return cast(_Self, self._in_place("|="))
        self._require_alike(other)
        self.filter.merge(other.copy().filter)
        return self

    def __iand__(self: _Self, other: _Base) -> _Self:
        return cast(_Self, self._in_place("&="))

    @property
    def error_rate(self) -> float:
        return self.filter.info().error_rate

    @property
    def count(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self.filter)

    def copy(self: _Self) -> _Self:
        """Return a private filter with the same keys."""
        return _restore(type(self), self._exported(), vars(self))

    def tofile(self, f: _files.Writable) -> None:
        """Write the filter to a binary file, as Filter.export() does."""
        self.filter.export(f)

    @classmethod
    def fromfile(cls: type[_Self], f: _files.Readable, n: int = -1) -> _Self:
        """Read a private filter from the next `n` bytes of a binary file, or all the rest."""
        self = cls.__new__(cls)
        self._load(io.BytesIO(f.read(n)) if n > 0 else f)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A private filter is gone with its process, so its pickle must hold the bits.
        contents = self.filter if self._is_shared else self._exported()
        return _restore, (type(self), contents, vars(self))


def _restore(cls: type[_Self], contents: bytes | Filter, attributes: dict[str, Any]) -> _Self:
    self = cls.__new__(cls)
    vars(self).update(attributes)
    if isinstance(contents, bytes):
        self._load(io.BytesIO(contents))
    else:
        self._bind(contents)
    return self


class BloomFilter(_Base):
    """A filter of one size. Once it holds more than `capacity` keys, add() raises IndexError."""

    _kind = "fixed"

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
        return self.filter.info().capacity

    @property
    def num_bits(self) -> int:
        return self.filter.info().m

    @property
    def num_slices(self) -> int:
        return self.filter.info().k

    @property
    def bits_per_slice(self) -> int:
        return self.num_bits // self.num_slices

    def union(self, other: BloomFilter) -> BloomFilter:
        """Return a private filter with the keys of both."""
        self._require_alike(other)
        if isinstance(self, _Combined) or isinstance(other, _Combined):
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

    @property
    def initial_capacity(self) -> int:
        return self.filter.info().capacity

    @property
    def capacity(self) -> int:
        """The keys that it has room for before it grows again, at least."""
        info = self.filter.info()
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
        raise UnsupportedError("this union or intersection is several filters: pickle it instead")


class _CombinedFixed(_Combined, BloomFilter):
    pass


class _CombinedScalable(_Combined, ScalableBloomFilter):
    pass
