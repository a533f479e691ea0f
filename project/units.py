"""Durations, sizes and counts as people write them in a project file."""

import re
from typing import Annotated

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_AMOUNT = re.compile(r"\s*(\d{1,15}(?:\.\d+)?)\s*([a-z]*)\s*")


def _amount(value: object, units: dict[str, float] | dict[str, int], form: str) -> float:
    match = _AMOUNT.fullmatch(str(value).lower())
    if not match or match[2] not in units or float(match[1]) == 0:
        raise ValueError(f"must be {form}")
    return float(match[1]) * units[match[2]]


def parse_duration(value: object) -> float:
    """In seconds. A bare number is refused: half of its writers would mean milliseconds."""
    return _amount(value, _SECONDS, "a duration above zero with its unit, such as 500ms, 30s, 5m, 24h or 7d")


def parse_size(value: object) -> int:
    return int(_amount(value, _BYTES, "a size above zero, such as 512KiB or 4MiB"))


def parse_count(value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,17}", str(value)):
        raise ValueError("must be a whole number above zero")
    return int(str(value))


Duration = Annotated[float, parse_duration]
Size = Annotated[int, parse_size]
Count = Annotated[int, parse_count]
