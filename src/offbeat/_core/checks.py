"""Checks of the arguments that many methods share, made before any compiled code runs."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar, get_args

from offbeat._core.errors import OffbeatError

SIGNS = {"up": (1.0,), "down": (-1.0,), "both": (1.0, -1.0)}

Function = TypeVar("Function", bound=Callable[..., Any])


def whole(value: float, name: str, least: int = 1) -> int:
    """A count of rows or passes."""
    if not isinstance(value, float | Real) or not value >= least or value % 1 != 0:
        raise OffbeatError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def fraction(value: float, name: str) -> float:
    """A probability or a share, strictly between 0 and 1."""
    if not isinstance(value, float | Real) or not 0 < value < 1:
        raise OffbeatError(f"{name} must lie between 0 and 1, not {value!r}.")
    return float(value)


def above(value: float, name: str, floor: float = 0.0, *, or_equal: bool = False) -> float:
    """A finite setting that must exceed `floor`."""
    if not isinstance(value, float | Real) or not floor <= float(value) < math.inf or (value == floor and not or_equal):
        bound = "at least" if or_equal else "above"
        raise OffbeatError(f"{name} must be a finite number, {bound} {floor:g}, not {value!r}.")
    return float(value)


def within(value: float, name: str, low: float, high: float) -> float:
    """A setting from `low` to `high`, both included."""
    if not isinstance(value, float | Real) or not low <= float(value) <= high:
        raise OffbeatError(f"{name} must lie between {low:.3g} and {high:.3g}, not {value!r}.")
    return float(value)


def signs(direction: str) -> tuple[float, ...]:
    """The signs of the departures that a direction watches."""
    if not isinstance(direction, str) or direction not in SIGNS:
        raise OffbeatError(f"direction must be 'up', 'down' or 'both', not {direction!r}.")
    return SIGNS[direction]


class _Omitted:
    def __repr__(self) -> str:
        return "..."


def spelled_out(function: Function) -> Function:
    """Show `help` each keyword behind `**options: Unpack[Keywords]`, as editors do. A default reads `...`."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=_Omitted(), annotation=annotation)
        for name, annotation in get_args(rest.annotation)[0].__annotations__.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
    return function
