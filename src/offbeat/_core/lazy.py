"""Imports that wait for their first use: public names, and the optional extras."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from offbeat._core.errors import OffbeatError


def exports(package: str, homes: Mapping[str, str | None]) -> Callable[[str], Any]:
    """A `__getattr__` for a package. `homes` gives the submodule that defines each name, or None for a submodule."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes[name] is None:
            return import_module(f"{package}.{name}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find


def require(extra: str, *modules: str, purpose: str) -> None:
    """Say how to install an extra if any of its modules is missing. `purpose` completes "To ..."."""
    if not all(map(find_spec, modules)):
        raise OffbeatError(f'To {purpose}, install the extra: run pip install ".[{extra}]" in your clone of offbeat.')
