"""A checksum at the end of a file, where netCDF's readers pass over it.

netCDF checks its own structure but not the values, so a damaged byte would be read as a draw.
"""

import os
import zlib
from pathlib import Path

MARK = b"\ncogfit crc32 "
LENGTH = len(MARK) + 8
BLOCK = 2**24


def seal(path: Path) -> None:
    """Append the checksum."""
    trailer = _trailer(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(trailer)


def intact(path: Path) -> bool:
    """False if the file has a checksum that does not match."""
    with path.open("rb") as file:
        size = file.seek(max(file.seek(0, os.SEEK_END) - LENGTH, 0))
        trailer = file.read()
    return not trailer.startswith(MARK) or trailer == _trailer(path, size)


def _trailer(path: Path, size: int) -> bytes:
    total = 0
    with path.open("rb") as file:
        for start in range(0, size, BLOCK):
            total = zlib.crc32(file.read(min(BLOCK, size - start)), total)
    return MARK + b"%08x" % total
