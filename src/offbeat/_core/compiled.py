"""How every kernel is compiled and cached. Numba's private names are used in this file alone.

- `_cache` lets a kernel be compiled again when a function that it calls changes, or its cached file is damaged.
- `rtsys` spares a process that only loads kernels the import of Numba's compiler: a first `Monitor.update` takes 0.52 s
  of CPU time from the start of Python, against 0.69 s.
- `_nrt` drops reference counts: a `Monitor` judges 200,000 rows in 0.21 to 0.22 s, against 0.24 s.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])
_SEAL_BYTES = 16


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, counted: bool = True, **options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, counted: bool = True, **options: Any) -> Any:
    """Compile on first use, release the GIL, divide by zero as NumPy does, and cache on disk.

    One that neither makes nor returns an array can set `counted=False`, and then pays for no reference counts. Other
    options go to `numba.njit`.
    """
    if function is None:
        return partial(kernel, counted=counted, **options)
    dispatcher = _dispatcher(function, counted, nogil=True, **options)
    # Numba raises when no folder is writable. A read-only install then compiles in each process.
    with suppress(RuntimeError):
        dispatcher._cache = _CalleeAwareCache(function)
    return dispatcher


@overload
def helper(function: Function, /) -> Function: ...
@overload
def helper(*, counted: bool, **options: Any) -> Callable[[Function], Function]: ...
def helper(function: Any = None, /, *, counted: bool = True, **options: Any) -> Any:
    """A function for kernels to call. It has no compiled entry point for Python, so it compiles sooner.

    Called from Python, it runs as plain Python. The options are those of `kernel`.
    """
    if function is None:
        return partial(helper, counted=counted, **options)
    dispatcher = _dispatcher(function, counted, no_cpython_wrapper=True, **options)
    if isinstance(dispatcher, Dispatcher):  # It is not under NUMBA_DISABLE_JIT.
        dispatcher.__class__ = _Helper
    return dispatcher


def _dispatcher(function: Any, counted: bool, **options: Any) -> Any:
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=counted, **options)(function)


class _Helper(CPUDispatcher):  # type: ignore[misc]
    """Numba would jump to the entry point that was never compiled, and crash the interpreter."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.py_func(*arguments, **keywords)


class _CalleeAwareCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache notices an edit to a kernel's file, but not to the file of a function that it calls.

    It also runs whatever machine code it finds. Here each signature has one file, sealed by a checksum of the code
    and of all that went into it, so that a file that is stale, damaged or cut short is merely compiled again.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, SciPy's algebra too. Loading needs only its runtime."""
        rtsys.initialize(context)
        try:
            content = memoryview(self._file(signature, context.codegen()).read_bytes())
        except OSError:
            return None
        code, seal = content[:-_SEAL_BYTES], content[-_SEAL_BYTES:]
        return self._impl.rebuild(context, pickle.loads(code)) if seal == self._seal(code) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """On a full disk, the next process compiles the kernel again."""
        if self._impl.check_cachable(compiled):
            code = dumps(self._impl.reduce(compiled))
            with suppress(OSError), self._cache_file._open_for_write(self._file(signature, compiled.codegen)) as file:
                file.write(code + self._seal(code))

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = repr(self._index_key(str(list(map(str, signature))), codegen))
        return Path(self.cache_path, f"{self._impl.filename_base}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc")

    def _seal(self, code: bytes | memoryview) -> bytes:
        sources = repr((numba.__version__, sorted(_ingredients(self._py_func, set()))))
        return hashlib.sha256(sources.encode()).digest()[: _SEAL_BYTES - 4] + zlib.crc32(code).to_bytes(4)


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
