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
    """Named filters in a directory, which the first of them makes, or on Redis.

    A Redis URL starts with redis://, rediss:// (TLS) or unix://.
    With no location it is $EVERBLOOM_STORE, else `everbloom` under the XDG data directory.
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
        """What a program needs to use the store at all: 1, as release 1.0 has, or more."""
        return _core.store_format(self._open_handle())

    @property
    def may_evict(self) -> bool:
        """Whether a Redis master has an allkeys- policy, which can evict parts of filters."""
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
        """Make a filter and open it. `exist_ok` accepts an existing one with the same options.

        With no sizing at all, `exist_ok` accepts any filter of that name.
        By default it is expiring with a `ttl` (seconds), else fixed with a capacity, else growing.
        kind="dynamic" can remove keys, expires them one by one with a `ttl`, and needs no capacity.
        With capacity="auto", an expiring filter's size follows the flow of keys.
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
        """Open a filter. An unclean one warns, or with `require_clean` raises UncleanError."""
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
        """The names in a local store, sorted. It reads only the catalog, so it is fast."""
        return _core.list_names(self._open_handle()).split("\0")[:-1]

    def totals(self) -> Totals:
        """Add up a local store's filters. Asking again is quick until the store changes."""
        filters, size, deadlines, mean_ms, checksum = _core.store_totals(self._open_handle())
        return Totals(filters, size, deadlines, mean_ms / 1000 or None, checksum)

    def sync(self) -> None:
        """Put every finished add to any filter of a local store on disk."""
        _core.store_sync(self._open_handle())

    def drop(self, name: str) -> None:
        """Delete a filter. Its open handles raise DroppedError."""
        _core.drop(self._open_handle(), name)

    def clear(self, name: str) -> None:
        """Swap in an empty filter with the same options, and no mark, allow-list or deadline."""
        _core.clear(self._open_handle(), name)

    def grow(self, name: str) -> None:
        """Turn a fixed filter into a growing one, under its users and without its keys.

        Its error rate is then at most the old part's plus the one it was made with.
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
        """Make a whole filter end: at a time, after a timedelta, or at seconds since 1970.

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
        """When a filter ends, in seconds since 1970."""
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

        Such a filter grows, and new keys add `error_rate` to the old part's rate. No file says how
        its keys became bytes, so give a few `keys` that are in it: an absent one is an error.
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
        """Bring the copy in `directory` up to date, durably. Returns the bytes that changed."""
        return _core.mirror(self._open_handle(), os.fsencode(directory))

    def verify(self, name: str | None = None) -> builtins.list[Finding]:
        """Check the catalog and one filter, or all. DamagedError has the findings as `results`."""
        return self._examine(name, repair=False)

    def repair(self) -> builtins.list[Finding]:
        """Rebuild a damaged catalog, delete what dead processes left, and return what was done.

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
            raise InvalidError(f"the filter would start at {first} bytes, past its max_bytes")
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
