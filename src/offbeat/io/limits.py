"""The most that the reader takes. Each limit is checked before the memory for it is asked for."""

from offbeat._core.errors import OffbeatError

MAX_VALUES = 200_000_000  # held at once; a fleet that is read in batches may have any number
MAX_CELLS = 2 * MAX_VALUES  # times and names included
MAX_SERIES = 1_000_000
MAX_COLUMNS = 50_000
MAX_TEXT_BYTES = 4 * 2**30
MAX_LINE_BYTES = 4 * 2**20

# Tables of measurements shrink 3 to 30 times. Small files are exempt, since a constant column shrinks a thousandfold.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 32 * 2**20


def check(count: int, limit: int, what: str) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise OffbeatError(f"The input has {count:,} {what}, and the limit is {limit:,}; split it into smaller parts.")


def check_unpacked(packed: int, unpacked: int) -> None:
    """Refuse compressed data that grows past what any real table does."""
    check(unpacked, MAX_TEXT_BYTES, "bytes of text or more")
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise OffbeatError(
            f"The file unpacks to more than {MAX_EXPANSION} times its size; if it is a real table, unpack it first."
        )
