"""Numbers as the tool's options have them: 1M, 24h, 0.01%."""

from . import _core
from ._errors import InvalidError

# For each option, its quantity and examples.
_OPTIONS = {
    "capacity": (_core.COUNT, "50000, 1M or auto"),
    "error_rate": (_core.RATE, "1e-6 or 0.01%"),
    "ttl": (_core.SECONDS, "90s, 30m, 12h or 7d"),
    "buffer": (_core.BYTES, "512M or 2G"),
    "max_bytes": (_core.BYTES, "512M or 2G"),
}


class BadNumberError(InvalidError, TypeError):
    """Also a TypeError, which earlier releases raised for any text."""


def number(option: str, value: float | str, called: str | None = None) -> float:
    """Pass a number through, and read a text. `called` names the option in an error."""
    if not isinstance(value, str):
        return value
    quantity, examples = _OPTIONS[option]
    try:
        return _core.parse(quantity, value.strip())
    except ValueError:
        raise BadNumberError(f"{called or option} must be like {examples}, not {value!r}") from None
