"""Recognising input that begins with the lines that were read before a restart, so that none is judged twice."""

import zlib
from typing import Any, Literal

ReplayMatch = Literal["same", "other"]


class LineChecksums:
    """How many lines have been read, their checksum, and the checksum at each power of two.

    >>> first = LineChecksums()
    >>> first.add([b"a", b"b", b"c"])
    >>> LineChecksums().compare([b"a", b"b", b"c", b"d"], first), LineChecksums().compare([b"a", b"x", b"c"], first)
    ((3, 'same'), (2, 'other'))
    """

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self.lines: int = saved["lines"] if saved else 0
        self.checksum: int = saved["checksum"] if saved else 0
        self.marks: list[int] = list(saved["marks"]) if saved else []

    def to_json(self) -> dict[str, Any]:
        return {"lines": self.lines, "checksum": self.checksum, "marks": list(self.marks)}

    def add(self, lines: list[bytes]) -> None:
        while lines:
            mark = 1 << len(self.marks)
            taken, lines = lines[: mark - self.lines], lines[mark - self.lines :]
            self.lines += len(taken)
            self.checksum = zlib.crc32(b"\n".join(taken) + b"\n", self.checksum)
            if self.lines == mark:
                self.marks.append(self.checksum)

    def compare(self, lines: list[bytes], earlier: "LineChecksums") -> tuple[int, ReplayMatch | None]:
        """Add lines until they prove to be all of an earlier input or to differ from it. Returns how many it took."""
        used = 0
        while used < len(lines):
            goal = min(1 << len(self.marks), earlier.lines)
            taken = lines[used : used + goal - self.lines]
            self.add(taken)
            used += len(taken)
            if self.lines == earlier.lines:
                return used, "same" if self.checksum == earlier.checksum else "other"
            if self.marks != earlier.marks[: len(self.marks)]:
                return used, "other"
        return used, None
