"""Numbers as the tool's options have them: 1M, 24h, 0.01%."""

import re

from ._errors import InvalidError

# For each option, the units as patterns, and examples. M in a time could mean months.
_OPTIONS: dict[str, tuple[dict[str, float], str]] = {
    "capacity": ({"": 1, "k": 1e3, "m": 1e6, "[gb]": 1e9, "t": 1e12}, "50000, 1M or auto"),
    "error_rate": ({"": 1, "%": 0.01}, "1e-6 or 0.01%"),
    "ttl": (
        {"s?": 1, "(?-i:m)s": 0.001, "(?-i:m)": 60, "h": 3600, "d": 86400},
        "90s, 30m, 12h or 7d",
    ),
    "buffer": (
        {"": 1, "k(ib)?": 2**10, "m(ib)?": 2**20, "g(ib)?": 2**30, "kb": 1e3, "mb": 1e6, "gb": 1e9},
        "512M or 2G",
    ),
}


class BadNumberError(InvalidError, TypeError):
    """Also a TypeError, which earlier releases raised for any text."""


def number(option: str, value: float | str, called: str | None = None) -> float:
    """Pass a number through, and read a text. `called` names the option in an error."""
    if not isinstance(value, str):
        return value
    from decimal import Decimal  # slow to import, and seldom needed

    units, examples = _OPTIONS[option]
    for unit, size in units.items():
        if match := re.fullmatch(f"([0-9_.e+-]+) ?{unit}", value.strip(), re.I | re.A):
            try:
                return float(Decimal(match[1]) * Decimal(str(size)))  # in binary, 4.1M is not whole
            except ArithmeticError:
                break
    raise BadNumberError(f"{called or option} must be like {examples}, not {value!r}")
