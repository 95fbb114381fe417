"""The library's error codes, each as an `Error` that is also the nearest built-in exception."""

import errno
from typing import Any


class Error(Exception):
    """Any failure of the library. `results` holds what a batch or listing had done by then."""

    results: Any = None


class InvalidError(Error, ValueError):
    """A name or an option is not valid."""


class MismatchError(Error, ValueError):
    """The filter exists with other options, or two filters cannot be merged."""


class UnsupportedError(Error, NotImplementedError):
    """This kind of filter or store does not support the call."""


class NoMemoryError(Error, MemoryError):
    """Out of memory or address space."""


class StoreError(Error, OSError):
    """An operation on the store failed. Most causes have a subclass of their own."""


class NotFoundError(StoreError, FileNotFoundError):
    """No filter has this name."""

    errno = errno.ENOENT


class DroppedError(NotFoundError):
    """The filter was dropped while this handle was open."""


class ExistsError(StoreError, FileExistsError):
    """The name is taken."""

    errno = errno.EEXIST


class ReadOnlyError(StoreError, PermissionError):
    """The filter or store was opened read-only, or permission was denied."""

    errno = errno.EACCES


class NoSpaceError(StoreError):
    """The disk, a quota or the server's memory is full."""

    errno = errno.ENOSPC


class DamagedError(StoreError):
    """A file is missing, cut short or corrupt. Try Store.repair(), or restore a backup."""


class UncleanError(StoreError):
    """Keys added since the last sync may be missing, as after a power cut.

    Add them again, then call Filter.sync(recovered=True).
    """


class UnavailableError(StoreError, ConnectionError):
    """The server could not be reached in time."""


class OutcomeUnknownError(StoreError, ConnectionError):
    """The connection broke before some adds were answered, so they may or may not be stored."""


class FullError(StoreError):
    """A handle with when_full="fail" met a new key that the filter has no room for."""


class LockTimeoutError(StoreError, TimeoutError):
    """Another process held a lock for longer than $EVERBLOOM_LOCK_TIMEOUT."""

    errno = errno.ETIMEDOUT


class CapacityWarning(RuntimeWarning):
    """The filter holds more keys than its error rate was promised for."""


class UncleanWarning(RuntimeWarning):
    """Keys added since the last sync may be missing, as after a power cut.

    Add them again, then call Filter.sync(recovered=True).
    """


# By the EVB_ codes of everbloom.h, which never change.
_BY_CODE: dict[int, type[Error]] = {
    1: InvalidError,
    2: NotFoundError,
    3: ExistsError,
    4: MismatchError,
    5: ReadOnlyError,
    6: DroppedError,
    7: DamagedError,
    9: NoSpaceError,
    10: NoMemoryError,
    12: UncleanError,
    13: UnsupportedError,
    15: UnavailableError,
    16: OutcomeUnknownError,
    17: FullError,
    18: LockTimeoutError,
}

for _class in (Error, StoreError, CapacityWarning, UncleanWarning, *_BY_CODE.values()):
    _class.__module__ = "everbloom"  # the name to show in a traceback


def error_for(code: int, message: bytes) -> Error:
    return _BY_CODE.get(code, StoreError)(message.decode(errors="backslashreplace"))


# By the first letter of Arrow's format string.
_NOT_KEYS = {
    "efg": (
        "floats",
        "if these are integers that a null turned into floats, read them as a nullable type "
        '(in pandas, dtype="Int64"), as floats have lost the last digits of any above 2**53; '
        "otherwise format them as strings",
    ),
    "b": ("booleans", "cast them to integers or strings"),
    "t": ("dates or times", "format them as strings, or cast them to integers in a fixed unit"),
    "d": ("decimals", "cast them to integers or strings"),
    "+": ("nested values", "pass one flat column, or several to add_array() or check_array()"),
}


def column_error(arrow_format: str) -> TypeError:
    what, remedy = "this type", "cast it to integers, strings or binary"
    for letters, words in _NOT_KEYS.items():
        if arrow_format[:1] in letters:
            what, remedy = words
    return TypeError(f"a column of {what} cannot be keys: {remedy}")
