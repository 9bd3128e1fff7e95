"""Units written beside numbers, and the factors between them."""

import re

_PREFIXES = {"": 1.0, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "K": 1e3}
_PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
_SECONDS = {
    spelling: seconds
    for spellings, seconds in {
        "ns": 1e-9,
        "μs us": 1e-6,
        "ms": 1e-3,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "week weeks": 604_800,
    }.items()
    for spelling in spellings.split()
}
_BASES = (
    "B|b|bit|bits|bytes|bps|Bps|W|Wh|Wp|V|VA|var|A|Ah|Hz|Pa|bar|barg|psi|psig|g|t|m|l|L|J|N|Nm|S|Ω|rpm|ppm|ppb|dB|dBm|"
    "lx|lux|ft|lb|lbs|mph|kph|gpm|cfm|C|F|req|rps|qps|ops|iops|fps|bpm|pcs|%RH|%rH"
)
_KNOWN = re.compile(
    rf"(?:{'|'.join(_PREFIXES)})(?: ?(?:{_BASES}))?[23]?(?:/\w+)?|[%‰$€£¥₹]|[°o]\s?[CF]?|deg ?[CF]?|EUR|USD"
)
_COUNTED = ("k", "K", "M", "G", "T", "Mil", "Bil", "Tri", "Ki", "Mi", "Gi", "Ti")


def is_unit(text: str) -> bool:
    """Whether a text is a common unit, as opposed to the tail of a name such as 5xx."""
    return text in _SECONDS or bool(_KNOWN.fullmatch(text))


def factor(unit: str, target: str) -> float | None:
    """How many of `target` make one `unit`; None if they measure different things.

    >>> factor("MB", "kB"), factor("min", "s"), factor("K", ""), factor("°F", "°C")
    (1000.0, 60.0, 1000.0, None)
    """
    if unit == target:
        return 1.0
    if unit in _SECONDS and target in _SECONDS:
        return _SECONDS[unit] / _SECONDS[target]
    if "" in (unit, target) and unit + target not in _COUNTED:
        return None
    sizes = _sizes(target)
    return next((size / sizes[base] for base, size in _sizes(unit).items() if base in sizes), None)


def _sizes(unit: str) -> dict[str, float]:
    """Each way to split a unit into a prefix and a base, as the base and the prefix's size."""
    longest_first = sorted((prefix for prefix in _PREFIXES if unit.startswith(prefix)), key=len, reverse=True)
    return {unit.removeprefix(prefix).strip(): _PREFIXES[prefix] for prefix in longest_first}
