"""From a file's bytes to UTF-8 text with plain line ends."""

import gzip
import io
import zlib

from offbeat._core.errors import OffbeatError
from offbeat.io import limits

_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 2**22
_SAMPLE_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def unpacked(content: bytes) -> bytes:
    """The content of gzip data, refused as soon as it outgrows the limits. Other bytes pass through."""
    if not content.startswith(_GZIP):
        return content
    source, whole = io.BytesIO(content), io.BytesIO()
    try:
        with gzip.open(source) as packed:
            while whole.write(packed.read(_BLOCK_BYTES)):
                limits.check_unpacked(source.tell(), whole.tell())
    except (OSError, EOFError, zlib.error):
        raise OffbeatError("The gzip file is damaged or cut short.") from None
    return whole.getvalue()


def as_utf8(content: bytes, notes: list[str]) -> bytes:
    """UTF-8, UTF-16 or Windows-1252 text, as UTF-8 without a byte-order mark."""
    from charset_normalizer import from_bytes

    # Columns of digits are no prose, so the library gets no sample to rate: the first encoding that fits is taken.
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or _is_binary(str(match)):
        raise OffbeatError("This is not an xlsx or Parquet file, nor text in UTF-8, UTF-16 or Windows-1252.")
    if match.encoding == "cp1252":
        notes.append("The file is not UTF-8, and was read as Windows-1252.")
    text = content if match.encoding == "utf_8" and not match.bom else match.output()  # Spares a large file a copy.
    return text if b"\n" in text[:_SAMPLE_BYTES] else text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE_BYTES]
    return sample.count("\0") > len(sample) / 4
