"""Sizing as Python users write it, turned into the fields of evb_options."""

import operator
from datetime import timedelta
from typing import Literal, get_args

from . import _core, _units
from ._errors import InvalidError

Kind = Literal["fixed", "growing", "counting", "expiring", "static", "dynamic"]  # evb_kind's order
Format = Literal["pybloom", "redisbloom", "guava", "guava-long", "guava-int", "go-bloom", "dcso"]
WhenFull = Literal["warn", "fail"]
Options = tuple[int, int, int, float, int, int]


def _whole(what: str, number: float, least: int) -> int:
    """C would wrap a number that is out of range, and takes 0 to mean "not given"."""
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if not isinstance(number, float) and least <= operator.index(number) < 2**64:
        return int(number)
    raise InvalidError(f"{what} must be a whole number from {least} to 2**64 - 1, not {number}")


def _milliseconds(ttl: float | str | timedelta) -> int:
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else _units.number("ttl", ttl)
    if not isinstance(seconds, (int, float)):
        raise TypeError(f"ttl must be seconds, text or a timedelta, not {type(ttl).__name__}")
    if not 0.1 <= seconds < 2**50:
        raise InvalidError(f"ttl must be from 0.1 seconds to ten years, not {ttl}")
    return round(seconds * 1000)


def _optional_bytes(option: str, size: float | str | None, least: int) -> int:
    if isinstance(size, str):
        size = _units.number(option, size) // 1  # 1.1G is no whole number of bytes
    return 0 if size is None else _whole(option, size, least)


def buffer_bytes(buffer: float | str | None) -> int:
    return _optional_bytes("buffer", buffer, 2**20)


def growth_limit(max_bytes: float | str | None) -> int:
    return _optional_bytes("max_bytes", max_bytes, 1)


def optional_rate(error_rate: float | str | None) -> float:
    """C takes 0 to mean "not given"."""
    rate = 0 if error_rate is None else _units.number("error_rate", error_rate)
    if error_rate is not None and rate == 0:
        raise InvalidError("the error rate must be at least 1e-15 and below 1, not 0")
    return rate


def open_flags(require_clean: bool, sync_on_close: bool, when_full: WhenFull) -> int:
    if when_full not in get_args(WhenFull):
        raise InvalidError(f"when_full must be 'warn' or 'fail', not {when_full!r}")
    return (
        (_core.CLEAN if require_clean else 0)
        | (0 if sync_on_close else _core.NO_SYNC)
        | (_core.FAIL_WHEN_FULL if when_full == "fail" else 0)
    )


def create_flags(refresh: bool, compact: bool, fast: bool, ignore_case: bool = False) -> int:
    return (
        (_core.REFRESH if refresh else 0)
        | (_core.COMPACT if compact else 0)
        | (_core.FAST if fast else 0)
        | (_core.IGNORE_CASE if ignore_case else 0)
    )


def pack(
    capacity: float | str | None,
    error_rate: float | str,
    kind: Kind | None,
    ttl: float | str | timedelta | None = None,
    seed: int | Literal["random"] = 0,
    flags: int = 0,
) -> Options:
    kinds = (None, *get_args(Kind))
    if kind not in kinds:
        raise InvalidError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    if capacity == "auto":
        if kind == "dynamic":
            raise InvalidError('a dynamic filter sizes itself: leave out capacity="auto"')
        if ttl is None:
            raise InvalidError('capacity="auto" needs a ttl; leave it out for a growing filter')
        capacity, flags = None, flags | _core.AUTO_CAPACITY
    return (
        kinds.index(kind),
        flags | (_core.RANDOM_SEED if seed == "random" else 0),
        0 if capacity is None else _whole("capacity", _units.number("capacity", capacity), 1),
        _units.number("error_rate", error_rate),
        0 if ttl is None else _milliseconds(ttl),
        0 if seed == "random" else _whole("seed", seed, 0),
    )
