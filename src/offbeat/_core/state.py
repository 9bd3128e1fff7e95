"""Saved state: arrays plus JSON in one zip archive, as `numpy.savez` writes it. Loading never runs code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat._core.errors import OffbeatError
from offbeat._core.files import PathLike, atomic

QUICKLY_COMPRESSED = 2_000_000  # bytes
FORMAT = 2
"""Every earlier format is read too. Only a monitor's records have changed, and `live.migration` converts those."""
_FACTS = "facts"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError, OSError, TokenError)


class State(NamedTuple):
    """Plain data and named arrays.

    >>> State.from_bytes(State({"rows": 3}, {"level": np.ones(2)}).to_bytes(), "The state")
    State(facts={'rows': 3}, arrays={'level': array([1., 1.])})
    """

    facts: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    def joined(self, other: "State") -> "State":
        return State(self.facts | other.facts, {**self.arrays, **other.arrays})

    def save(self, path: PathLike) -> None:
        """Replace the file whole, or leave it as it was."""
        with atomic(path) as temporary, temporary.open("wb") as file:
            self._write(file, compressed=sum(array.nbytes for array in self.arrays.values()) <= QUICKLY_COMPRESSED)

    def to_bytes(self, *, compressed: bool = False) -> bytes:
        self._write(file := io.BytesIO(), compressed=compressed)
        return file.getvalue()

    @classmethod
    def load(cls, path: PathLike) -> "State":
        try:
            file = Path(path).expanduser().open("rb")
        except OSError as error:
            raise OffbeatError(f"Cannot read {path}: {error.strerror or error}.") from None
        with file:
            return cls._read(file, str(path))

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "State":
        """`name` is what an error calls it."""
        return cls._read(io.BytesIO(content), name)

    def _write(self, file: IO[bytes], *, compressed: bool = False) -> None:
        text = json.dumps({"format": FORMAT, **self.facts})
        write = np.savez_compressed if compressed else np.savez
        arrays: dict[str, Any] = {_FACTS: np.frombuffer(text.encode(), np.uint8), **self.arrays}
        write(file, **arrays)

    @classmethod
    def _read(cls, file: IO[bytes], name: str) -> "State":
        """The archive's checksums reveal damage."""
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                facts = json.loads(archive[_FACTS].tobytes())
                version = facts.pop("format")
                is_known = version in range(1, FORMAT + 1)
                names = archive.files if is_known else []
                arrays = {key: archive[key] for key in names if key != _FACTS}
        except _DAMAGE:
            raise OffbeatError(f"{name} is damaged, or was not saved by offbeat.") from None
        if not is_known:
            raise OffbeatError(
                f"{name} is in format {version}, but this version of offbeat reads formats up to {FORMAT}: "
                "use the newer version that saved it."
            )
        return cls(facts, arrays)
