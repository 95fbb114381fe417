"""An open filter. The calls that take keys are inherited from C."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from . import _columns, _core, _files, _options
from ._errors import CapacityWarning, Error, UncleanWarning
from ._options import Kind


@dataclass(frozen=True, kw_only=True)
class Info:
    """A filter's options and state at one moment. Times are in seconds.

    Some fields need a word:

    m, k: how many bits or slots the filter has, and how many of them a key uses.
    allowed: how many keys are on the allow-list.
    mark: the text last saved with Filter.sync().
    unclean: keys added after the last sync may be missing, as after a power cut.
    past_cliff: the file is too large for the kernel to buffer its writes, so adds are very slow.
    added: how many keys were added to a static filter after it was built.
    deadline: when the whole filter expires.
    old_part_*: these describe what the filter held before it was grown or imported.
    count_limit: a key that is added more often than this may become impossible to remove.
    stuck_keys: how many keys that has happened to.
    """

    name: str
    kind: Kind
    capacity: int
    error_rate: float
    ttl: float | None
    seed: int
    compact: bool
    ignore_case: bool
    refresh: bool
    m: int
    k: int
    bytes: int
    files: tuple[str, ...]
    count: int
    allowed: int
    estimated_count: int
    fill: float
    current_error_rate: float
    mark: str | None
    last_sync: float | None
    unclean: bool
    sync_failed: bool
    over_capacity: bool
    past_cliff: bool
    fast: bool = False  # last and optional, for code that builds or unpacks release 1.0's fields
    added: int = 0
    auto_capacity: bool = False
    grown: bool = False
    old_part_count: int = 0
    deadline: float | None = None
    imported_from: str | None = None
    old_part_error_rate: float = 0.0
    old_part_checksum: int = 0
    old_part_two_hashes: bool = False
    peak_bytes: int = 0
    count_limit: int = 0
    stuck_keys: int = 0


class Filter(_core.Filter):
    """An open filter, from Store.create() or Store.open(). Threads and forks may share it."""

    __slots__ = (
        "_address", "_flags", "_location", "_max_bytes", "_name", "_scratch", "__weakref__"
    )
    _address: tuple[str, bool]  # the arguments that open its store again
    _flags: int
    _location: str
    _max_bytes: int  # 0 for no limit
    _name: str
    _scratch: object  # a temporary store's directory, which lasts as long as this

    @property
    def name(self) -> str:
        """The filter's current name, which changes if the filter is renamed."""
        return self.info().name

    def info(self, *, read_bits: bool = False) -> Info:
        """Describe the filter. `read_bits` reads all of it, to measure its fill and error rate."""
        return self._info_and_advice(bool(read_bits))[0]

    def add_array(self, column: _columns.Column, *more: _columns.Column) -> Any:
        """add() each row of a NumPy, pandas, Polars or Arrow column, in order.

        Returns a column of booleans from the same library. A null is not added; its answer is
        null, or False if that column cannot hold nulls.
        With more columns, a row's key is the tuple of its cells.
        """
        return self._ask((column, *more), adding=True)

    def add_array_if_absent(self, column: _columns.Column, *more: _columns.Column) -> Any:
        """add_if_absent() each row of a column, as add_array() does."""
        return self._ask((column, *more), adding=True, if_absent=True)

    def check_array(self, column: _columns.Column, *more: _columns.Column) -> Any:
        """Return `key in self` for each row of a column, as add_array() does."""
        return self._ask((column, *more), adding=False)

    def load(
        self, keys: Iterable[_columns.Key] | _columns.Columns, *, buffer: float | str | None = None
    ) -> None:
        """Add many keys to a large filter quickly, without saying which were new.

        `keys` is an iterable of keys, a column, or an iterable of columns. They are sorted in
        `buffer` bytes of memory first. After an exception, some of them may have been added.
        """
        self._load(_columns.sources(keys), _options.buffer_bytes(buffer))
        if not self.closed and self.info().over_capacity:
            self._warn_of_overflow(stacklevel=2)

    def sync(self, mark: str | None = None, *, recovered: bool = False) -> None:
        """Write every finished add to disk, then save `mark`, such as "line=5000".

        A power cut can lose the keys added after the last sync, and the filter is then "unclean".
        Add them again, starting from info().mark, then call sync(recovered=True).
        """
        self._sync(mark, recovered)

    def export(self, file: _files.Path | _files.Writable) -> None:
        """Write the filter, with its mark and allow-list, to a path or a binary file."""
        if isinstance(file, (str, bytes, os.PathLike)):
            # A link to a file that is still to come stays a link.
            self._export_file(os.fsencode(file if os.path.exists(file) else os.path.realpath(file)))
        else:
            with _files.writing(file) as fd:
                self._export(fd)

    def __enter__(self) -> Filter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed " if self.closed else ""
        return f"<{state}everbloom.Filter {self._name!r} in {self._location!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (*self._address, self.name, self._flags, self._max_bytes)

    def _info_and_advice(self, read_bits: bool = False) -> tuple[Info, int]:
        fields, advice = self._describe(read_bits)
        self._name = fields["name"]
        return Info(**fields), advice

    def _ask(
        self, columns: tuple[_columns.Column, ...], adding: bool, if_absent: bool = False
    ) -> Any:
        parts, to_booleans = _columns.read_parts(columns)
        try:
            answers = self._ask_column(parts, adding, if_absent)
        except Exception as error:  # a warning that was made an error has results too
            if isinstance(partial := getattr(error, "results", None), bytearray):
                setattr(error, "results", to_booleans(partial))
            raise
        return to_booleans(answers)

    def _warn_of_state(self, stacklevel: int) -> None:
        info, advice = self._info_and_advice()
        if info.unclean:
            start = f", reading your input from its mark ({info.mark!r})" if info.mark else ""
            removes = "; remove() fails until then, and no earlier remove may be repeated"
            warnings.warn(
                f"filter {info.name!r} is unclean: keys added after its last sync may be missing, "
                f"as after a power cut; add them again{start}, then call sync(recovered=True)"
                f"{removes if info.count_limit else ''}",
                UncleanWarning,
                stacklevel + 1,
            )
        if info.over_capacity:
            self._warn_of_overflow(stacklevel + 1)
        elif advice & _core.RATE_MISSED and info.imported_from:
            warnings.warn(
                f"filter {info.name!r} was overfull when it was imported, so its error rate is at "
                f"least {info.old_part_error_rate:.2g}; rebuild it if you have its keys",
                CapacityWarning,
                stacklevel + 1,
            )
        elif advice & _core.RATE_MISSED:
            warnings.warn(
                f"filter {info.name!r} was overfull when it grew, and growing does not undo that: "
                f"its error rate is {info.current_error_rate:.2g}, not {info.error_rate:g}; "
                "rebuild the filter from its keys",
                CapacityWarning,
                stacklevel + 1,
            )

    def _warn_of_overflow(self, stacklevel: int = 1) -> None:
        try:
            details = _overflow_details(*self._info_and_advice())
        except (Error, ValueError):  # dropped or closed since; the add must still give its answer
            details = ""
        warnings.warn(
            f"filter {self._name!r} is past its capacity{details}", CapacityWarning, stacklevel + 1
        )


def begin_adds(filters: Iterable[Filter]) -> None:
    """Prepare many filters for adds in one step. This is optional, and only saves time.

    The first add to a filter waits for a write to disk. This does one write for them all.
    """
    _core.begin_adds(tuple(filters))


def _overflow_details(info: Info, advice: int) -> str:
    if advice & _core.RATE_MISSED:
        rate = f"its error rate is now {info.current_error_rate:.2g}, not {info.error_rate:g}"
    else:
        rate = "more keys will cost accuracy, as its error rate is about to rise"
    if advice & _core.TRY_GROW:
        remedy = "call Store.grow() to stop the rate from rising, or rebuild the filter larger"
    elif advice & _core.TRY_AUTO_CAPACITY:
        remedy = 'replace it with a larger one, or one with capacity="auto"'
    else:
        remedy = "replace it with a larger one"
    return f": {rate}; {remedy}"


def _reopen(address: str, read_only: bool, name: str, flags: int, max_bytes: int = 0) -> Filter:
    from ._store import Store  # which imports this module

    return Store(address, read_only=read_only)._attach(name, flags, max_bytes)
