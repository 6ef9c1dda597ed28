"""A fingerprint of a file's bytes, by which an index knows a file that was moved or touched."""

import hashlib
import os

import xxhash

# Up to this size, a file is read once, for both its checksum and its pixels.
_HELD_BYTES = 1 << 26


def checksum_of(file: str | bytes) -> int:
    """XXH3 of a file, given by its path or as its bytes: a signed 64-bit integer.

    Raises:
        OSError: The file cannot be read.
    """
    if isinstance(file, bytes):
        digest = xxhash.xxh3_64_digest(file)
    else:
        with open(file, "rb", buffering=0) as stream:
            digest = hashlib.file_digest(stream, xxhash.xxh3_64).digest()
    return int.from_bytes(digest, signed=True)


def bytes_if_small(path: str) -> bytes | None:
    with open(path, "rb", buffering=0) as file:
        return file.read() if os.fstat(file.fileno()).st_size <= _HELD_BYTES else None
