"""Writing files so that a crash leaves the old content or the new, and an input is never lost."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from offbeat._core.errors import OffbeatError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that cannot be written or is an input under any name. Call it before long work."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise OffbeatError(f"Cannot write {target}: it is a folder.")
    if not target.parent.is_dir():
        raise OffbeatError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    sources = (Path(source).expanduser() for source in inputs)
    if target.is_file() and any(source.exists() and target.samefile(source) for source in sources):
        raise OffbeatError(f"{target} is an input, so it will not be overwritten; choose another name for the output.")


@contextmanager
def atomic(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(path).expanduser()
    try:
        check_output(target, inputs)
        if target.exists() and not target.is_file():
            # A pipe or a device such as /dev/stdout must be written to, not replaced.
            yield target
        else:
            with _replacing(target.resolve()) as temporary:
                yield temporary
    except OSError as error:
        raise OffbeatError(f"Cannot write {target}: {error.strerror or error}.") from error


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    temporary = target.with_name(f".offbeat-{secrets.token_hex(8)}{target.suffix}")
    temporary.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
