"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, release the GIL, divide by zero as NumPy does, and cache on disk.

    Options go to `numba.njit`.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Numba raises when no folder is writable. A read-only install then compiles in each process.
    with suppress(RuntimeError):
        dispatcher._cache = _CalleeAwareCache(function)
    return dispatcher


@overload
def helper(function: Function, /) -> Function: ...
@overload
def helper(*, counted: bool, **options: Any) -> Callable[[Function], Function]: ...
def helper(function: Any = None, /, *, counted: bool = True, **options: Any) -> Any:
    """A function that only kernels call. It has no Python entry point, so it compiles sooner.

    Calling it from Python crashes the interpreter: test its `py_func`, or the kernel that uses it. One that neither
    makes nor returns an array can set `counted=False`, and then pays for no reference counts on each call.
    """
    compiler = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=counted, **options)
    return compiler if function is None else compiler(function)


class _CalleeAwareCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache notices an edit to a kernel's file, but not to the file of a function that it calls."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, SciPy's algebra too. Loading needs only its runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), tuple(sorted(_ingredients(self._py_func, set())))


def _ingredients(function: FunctionType, seen: set[FunctionType]) -> set[str]:
    """The sources and constants that are compiled into a function, through all of its callees."""
    seen.add(function)
    found = {_digest(function.__code__.co_filename)}
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, Dispatcher) and value.py_func not in seen:
            found |= _ingredients(value.py_func, seen)
        elif isinstance(value, _Intrinsic):
            found.add(_digest(value._defn.__code__.co_filename))
        elif isinstance(value, int | float | tuple):
            found.add(f"{name}={value!r}")
    return found


@cache
def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
