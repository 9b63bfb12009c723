"""A checksum of a whole netCDF file, after the end of what HDF5 reads.

HDF5's own checksums cover numbers, and not names, attributes or the index of chunks. Other readers
ignore the seal, and HDF5 drops it when a tool changes the file in place.
"""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

_MARK = b"worldkit sha256 "
_LENGTH = len(_MARK) + 32
# By the version of HDF5's superblock, where it says how long the file is.
_END_AT = {0: 40, 1: 44, 2: 28, 3: 28}


def _seal_of(file: BinaryIO, size: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(0)
    while size and (block := file.read(min(size, 2**20))):
        digest.update(block)
        size -= len(block)
    return _MARK + digest.digest()


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(_seal_of(file, path.stat().st_size))


def is_damaged(file: BinaryIO) -> bool:
    """Whether it has a seal, or the room for one, that does not fit. Older files have neither."""
    head, size = file.read(64), file.seek(0, os.SEEK_END) - _LENGTH
    if size < len(head):
        return False
    file.seek(size)
    last, at = file.read(), _END_AT.get(head[8], 0)
    sealed = last.startswith(_MARK) or int.from_bytes(head[at : at + 8], "little") == size
    return sealed and last != _seal_of(file, size)
