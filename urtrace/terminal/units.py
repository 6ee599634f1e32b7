"""Units: times and sizes, written for a person."""

UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SIZES = {"TiB": 1 << 40, "GiB": 1 << 30, "MiB": 1 << 20, "KiB": 1 << 10}


def duration(nanoseconds: int, unit: str = "auto") -> str:
    """Rounded in a unit that suits it, or exact if a unit is given."""
    if unit != "auto":
        return f"{nanoseconds / UNITS[unit]:.{len(str(UNITS[unit])) - 1}f}{unit}"
    if nanoseconds < 10**3:
        return f"{nanoseconds}ns"
    name = "us" if nanoseconds < 10**6 else "ms" if nanoseconds < 10**9 else "s"
    return f"{nanoseconds / UNITS[name]:.1f}{name}"


def size(count: int) -> str:
    unit = next((unit for unit, least in _SIZES.items() if count >= least), None)
    return f"{count / _SIZES[unit]:.1f}{unit}" if unit else f"{count}B"
