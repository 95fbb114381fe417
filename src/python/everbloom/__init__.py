"""Bloom filters in memory-mapped files, shared between processes and kept across restarts.

    seen = everbloom.Store("filters").create("seen", capacity=10**6, exist_ok=True)
    if seen.add(url):
        fetch(url)
"""

from ._core import VERSION as __version__
from ._core import host_name
from ._errors import (
    CapacityWarning,
    DamagedError,
    DroppedError,
    Error,
    ExistsError,
    FullError,
    InvalidError,
    LockTimeoutError,
    MismatchError,
    NoMemoryError,
    NoSpaceError,
    NotFoundError,
    OutcomeUnknownError,
    ReadOnlyError,
    StoreError,
    UnavailableError,
    UncleanError,
    UncleanWarning,
    UnsupportedError,
)
from ._filter import Filter, Info, begin_adds
from ._store import Finding, Store, Totals, plan

__all__ = [
    "CapacityWarning",
    "DamagedError",
    "DroppedError",
    "Error",
    "ExistsError",
    "Filter",
    "Finding",
    "FullError",
    "Info",
    "InvalidError",
    "LockTimeoutError",
    "MismatchError",
    "NoMemoryError",
    "NoSpaceError",
    "NotFoundError",
    "OutcomeUnknownError",
    "ReadOnlyError",
    "Store",
    "StoreError",
    "Totals",
    "UnavailableError",
    "UncleanError",
    "UncleanWarning",
    "UnsupportedError",
    "__version__",
    "begin_adds",
    "host_name",
    "plan",
]
