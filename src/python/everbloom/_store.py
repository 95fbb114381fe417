"""A directory or a Redis server that holds named filters."""

from __future__ import annotations

import builtins
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from . import _columns, _core, _files, _options
from ._errors import Error, ExistsError, InvalidError, NotFoundError, UnsupportedError
from ._filter import Filter, Info


class _Default(float):
    """Tells an error rate that was left out from the same one given."""


_DEFAULT_ERROR_RATE = _Default(1e-4)
_DEFAULT_OPTIONS = _options.pack(None, _DEFAULT_ERROR_RATE, None)
_CONDITIONS = {
    None: 0,
    "unset": _core.IF_NO_DEADLINE,
    "set": _core.IF_DEADLINE,
    "later": _core.IF_LATER,
    "earlier": _core.IF_EARLIER,
}
_YEAR_2001 = 10**9  # a smaller number of seconds was meant as a duration


class Finding(NamedTuple):
    """What verify() or repair() found or did. `name` is None if it is about no one filter."""

    name: str | None
    message: str


@dataclass(frozen=True)
class Totals:
    """A store's filters, added up. `bytes` includes those that are past their deadlines."""

    filters: int
    bytes: int
    deadlines: int
    mean_deadline: float | None
    names_checksum: int


class Store:
    """A place that holds named filters: Store("filters"), or Store("redis://host").

    A directory is made when its first filter is. A Redis URL starts with redis://, rediss:// (TLS)
    or unix://. With no location, the store is $EVERBLOOM_STORE if that is set, or else `everbloom`
    under the XDG data directory (~/.local/share).
    """

    def __init__(self, location: _files.Path | None = None, *, read_only: bool = False) -> None:
        given = None if location is None else os.fsencode(location)
        flags = _core.READ_ONLY if read_only else 0
        self._handle, self._location, self._remote = _core.open_store(given, flags)
        self._read_only = read_only
        # Unlike the location, this keeps the password, for a pickled handle to connect with.
        self._address = self._location
        if self._remote:
            self._address = os.environ["EVERBLOOM_STORE"] if given is None else os.fsdecode(given)

    @property
    def location(self) -> str:
        """The absolute path, or the URL without its password."""
        return self._location

    @property
    def format_version(self) -> int:
        """The version of the file format that a program must support to use this store."""
        return _core.store_format(self._open_handle())

    @property
    def may_evict(self) -> bool:
        """Whether a full Redis server may delete parts of filters, under an allkeys- policy."""
        return _core.store_may_evict(self._open_handle())

    def create(
        self,
        name: str,
        capacity: float | str | None = None,
        error_rate: float | str = _DEFAULT_ERROR_RATE,
        *,
        kind: _options.Kind | None = None,
        ttl: float | str | timedelta | None = None,
        refresh: bool = False,
        compact: bool = False,
        fast: bool = False,
        ignore_case: bool = False,
        seed: int | Literal["random"] = 0,
        exist_ok: bool = False,
        require_clean: bool = False,
        sync_on_close: bool = True,
        when_full: _options.WhenFull = "warn",
        max_bytes: float | str | None = None,
    ) -> Filter:
        """Make a filter and open it.

            store.create("seen")                               # grows as keys come
            store.create("ids", capacity="10M")                # is fixed in size
            store.create("rows", kind="dynamic")               # can remove keys
            store.create("orders", kind="dynamic", ttl="24h")  # also forgets them after a day

        A `ttl` (in seconds, if a number) with no `kind` makes an expiring filter, which Redis can
        hold too. With capacity="auto", its size adapts to how many keys come.

        `exist_ok` opens an existing filter if it has the same options. If you give none of the
        options that describe a filter, it opens any filter of that name.

        Numbers may be written as for the tool: capacity="1M", ttl="24h", error_rate="0.01%".
        An add through this handle raises NoSpaceError rather than grow the filter past `max_bytes`.
        """
        wanted = _options.create_flags(refresh, compact, fast, ignore_case)
        options = _options.pack(capacity, error_rate, kind, ttl, seed, wanted)
        flags = _options.open_flags(require_clean, sync_on_close, when_full)
        limit = _options.growth_limit(max_bytes)
        if exist_ok and error_rate is _DEFAULT_ERROR_RATE and options == _DEFAULT_OPTIONS:
            with suppress(NotFoundError):
                return self._attach(name, flags, limit)
            with suppress(ExistsError):  # a rival made it first
                return self._attach(name, flags, limit, options)
            return self._attach(name, flags, limit)
        return self._attach(name, flags | (_core.IF_MISSING if exist_ok else 0), limit, options)

    def build(
        self,
        name: str,
        keys: Iterable[_columns.Key] | _columns.Columns,
        *,
        error_rate: float | str = 1e-4,
        ignore_case: bool = False,
        seed: int | Literal["random"] = 0,
        replace: bool = False,
        buffer: float | str | None = None,
    ) -> Filter:
        """Make a static filter from a whole list, and open it. An exception abandons the build.

        The list is an iterable of keys, a column, or an iterable of columns.
        Keys that do not fit in `buffer` bytes of memory go to temporary files in the store.
        """
        flags = _core.IGNORE_CASE if ignore_case else 0
        _core.build(
            self._open_handle(),
            name,
            _columns.sources(keys),
            _options.pack(None, error_rate, "static", None, seed, flags),
            _options.buffer_bytes(buffer),
            replace,
            len(os.sched_getaffinity(0)),
        )
        return self._attach(name, 0)

    def open(
        self,
        name: str,
        *,
        read_only: bool = False,
        require_clean: bool = False,
        sync_on_close: bool = True,
        when_full: _options.WhenFull = "warn",
        max_bytes: float | str | None = None,
    ) -> Filter:
        """Open an existing filter.

        If it may have lost recent keys, as after a power cut, this gives an UncleanWarning, or
        with `require_clean` raises UncleanError.
        """
        flags = _options.open_flags(require_clean, sync_on_close, when_full)
        flags |= _core.READ_ONLY if read_only else 0
        return self._attach(name, flags, _options.growth_limit(max_bytes))

    def list(self) -> builtins.list[Info]:
        """Describe every filter. If one is unreadable, the error has the rest as `results`."""
        found: builtins.list[Info] = []
        try:
            _core.list_filters(self._open_handle(), lambda fields: found.append(Info(**fields)))
        except Error as error:
            error.results = found
            raise
        return found

    def names(self) -> builtins.list[str]:
        """Return the sorted names in a local store. This opens no filter, so it is fast."""
        return _core.list_names(self._open_handle()).split("\0")[:-1]

    def totals(self) -> Totals:
        """Add up a local store's filters. Asking again is quick until the store changes."""
        filters, size, deadlines, mean_ms, checksum = _core.store_totals(self._open_handle())
        return Totals(filters, size, deadlines, mean_ms / 1000 or None, checksum)

    def sync(self) -> None:
        """Write the finished adds of every filter in a local store to disk."""
        _core.store_sync(self._open_handle())

    def drop(self, name: str) -> None:
        """Delete a filter. Its open handles raise DroppedError."""
        _core.drop(self._open_handle(), name)

    def clear(self, name: str) -> None:
        """Empty a filter. It keeps its options, and loses its mark, allow-list and deadline."""
        _core.clear(self._open_handle(), name)

    def grow(self, name: str) -> None:
        """Turn a fixed filter into a growing one. It may be in use, and you need not have its keys.

        It keeps the error rate that it has reached, and new keys add at most the rate that it was
        made with. So grow it before it is over its capacity.
        """
        _core.grow(self._open_handle(), name)

    def rename(
        self, old: str, new: str, *, replace: bool = False, keep_deadline: bool = False
    ) -> None:
        """Rename a filter. With `replace`, handles on `new` use it from their next call."""
        _core.rename(self._open_handle(), old, new, replace, keep_deadline)

    def set_deadline(
        self,
        name: str,
        when: datetime | timedelta | float,
        *,
        only_if: Literal["unset", "set", "later", "earlier"] | None = None,
    ) -> bool:
        """Make a whole filter expire: at a datetime, after a timedelta, or at seconds since 1970.

        From then on it is not found, and its name is free. Returns whether `only_if` held.
        """
        if only_if not in _CONDITIONS:
            raise InvalidError(f"only_if must be unset, set, later or earlier, not {only_if!r}")
        return _core.set_deadline(
            self._open_handle(), name, _deadline_ms(when), _CONDITIONS[only_if]
        )

    def clear_deadline(self, name: str) -> bool:
        """Let a filter stay for ever. Returns whether it had a deadline."""
        return _core.clear_deadline(self._open_handle(), name)

    def deadline(self, name: str) -> float | None:
        """Return when a filter expires, in seconds since 1970, or None if it never does."""
        return _core.deadline(self._open_handle(), name) / 1000 or None

    def drop_due(self, name: str | None = None) -> builtins.list[str]:
        """Drop the filters whose deadlines have passed, or just this one, and return their names.

        An error has the names so far as `results`.
        """
        dropped: builtins.list[str] = []
        try:
            _core.drop_due(self._open_handle(), name, dropped.append)
        except Error as error:
            error.results = dropped
            raise
        return dropped

    def import_(
        self,
        name: str,
        file: _files.Path | _files.Readable,
        *,
        from_: _options.Format | None = None,
        error_rate: float | str | None = None,
        keys: Iterable[_columns.Key] = (),
        replace: bool = False,
    ) -> None:
        """Make a filter from an export or, with `from_`, from another library's. It may be gzipped.

        Another library's filter keeps the error rate that it had, and grows as new keys come. They
        add at most `error_rate`. The old program may have encoded its keys differently, so give a
        few `keys` that it added: the import fails unless it finds them all.
        """
        _core.require_batch(keys)
        known = tuple(keys)
        rate = _options.optional_rate(error_rate)
        if from_ is None and (known or rate):
            raise InvalidError("error_rate and keys are for another library's filter: give from_")
        with _files.reading(file, stream_pipes=from_ is None) as fd:
            if from_ is None:
                _core.import_(self._open_handle(), name, fd, replace)
            else:
                _core.import_from(self._open_handle(), name, fd, replace, from_, rate, known)

    def mirror(self, directory: _files.Path) -> int:
        """Copy the store to `directory`, or update that copy. Returns the bytes that changed."""
        return _core.mirror(self._open_handle(), os.fsencode(directory))

    def verify(self, name: str | None = None) -> builtins.list[Finding]:
        """Look for damage in one filter, or in all. A DamagedError lists it in `results`."""
        return self._examine(name, repair=False)

    def repair(self) -> builtins.list[Finding]:
        """Rebuild the store's list of filters, delete leftover files, and return what was done.

        If something is beyond repair, DamagedError has the findings as `results`.
        """
        return self._examine(None, repair=True)

    def close(self) -> None:
        """Free the store. Its open filters keep working."""
        self._handle = None

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<everbloom.Store {self._location!r}>"

    def __getstate__(self) -> tuple[str, bool]:
        return self._address, self._read_only

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Store.__init__(self, state[0], read_only=state[1])

    def _open_handle(self) -> object:
        handle = self._handle
        if handle is None:
            raise ValueError("the store is closed")
        return handle

    def _examine(self, name: str | None, repair: bool) -> builtins.list[Finding]:
        try:
            return _findings(_core.examine(self._open_handle(), name, repair))
        except Error as error:
            error.results = _findings(error.results)
            raise

    def _attach(
        self, name: str, flags: int, max_bytes: int = 0, options: _options.Options | None = None
    ) -> Filter:
        if not isinstance(name, str):
            raise TypeError(f"a filter's name must be str, not {type(name).__name__}")
        if max_bytes and self._remote:  # before a filter is made
            raise UnsupportedError("max_bytes needs a local store")
        if max_bytes and options and (first := _core.plan(options)["bytes"]) > max_bytes:
            raise InvalidError(f"the filter would start at {first} bytes, which is over max_bytes")
        handle = Filter(self._open_handle(), name, flags, self._remote, options)
        if max_bytes:
            handle._limit_growth(max_bytes)
        handle._max_bytes = max_bytes
        handle._address = self.__getstate__()
        handle._flags = flags & ~_core.IF_MISSING
        handle._location = self._location
        handle._name = name
        handle._warn_of_state(stacklevel=3)
        return handle


def plan(
    capacity: float | str | None = None,
    error_rate: float | str = 1e-4,
    *,
    kind: _options.Kind | None = None,
    ttl: float | str | timedelta | None = None,
    refresh: bool = False,
    compact: bool = False,
    fast: bool = False,
) -> Info:
    """Describe the filter that Store.create() would make, touching nothing. Its name is empty."""
    flags = _options.create_flags(refresh, compact, fast)
    return Info(**_core.plan(_options.pack(capacity, error_rate, kind, ttl, flags=flags)))


def _deadline_ms(when: datetime | timedelta | float) -> int:
    if isinstance(when, timedelta):
        return max(int((time.time() + when.total_seconds()) * 1000), 1)
    if isinstance(when, datetime):
        return max(round(when.timestamp() * 1000), 1)
    if not isinstance(when, (int, float)):
        raise TypeError(
            f"a deadline must be a datetime, a timedelta or a number, not {type(when).__name__}"
        )
    if not _YEAR_2001 <= when < 2**53:
        raise InvalidError(
            f"as a number, a deadline is seconds since 1970, from 10**9 to 2**53, not {when}; "
            "for a time from now, give a timedelta"
        )
    return round(when * 1000)


def _findings(text: str) -> list[Finding]:
    fields = text.split("\0")
    return [Finding(name or None, message) for name, message in zip(fields[::2], fields[1::2])]
