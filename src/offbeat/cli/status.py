"""Exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    """What a command returns. One that returns None is done."""

    DONE = 0
    FOUND = 1
    """Something was found under `--check`."""
    BAD_INPUT = 2
    PARTLY_FAILED = 3
    """Done, but some series failed."""
    CRASHED = 70
    """A fault in offbeat itself. Python's own status for that, 1, would read as FOUND."""
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    """Both as a shell reports a death by the signal: 128 plus its number."""
